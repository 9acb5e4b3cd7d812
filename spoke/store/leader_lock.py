"""Work that one process at a time does for a data folder, while any others stand by."""

import contextlib
import threading
from pathlib import Path

from filelock import FileLock, Timeout

_LOOK_EVERY_S = 0.5


class LeaderLock:
    """A file lock that picks one of the processes that have a data folder open."""

    def __init__(self, lock_file: Path) -> None:
        self._lock = FileLock(lock_file, mode=0o600, thread_local=False)

    @property
    def is_ours(self) -> bool:
        return self._lock.is_locked

    def try_to_take(self) -> bool:
        with contextlib.suppress(Timeout):
            self._lock.acquire(blocking=False)
        return self.is_ours

    def stand_by(self, stop: threading.Event) -> bool:
        """True once the lock is this process's, and False if `stop` is set first."""
        while not self.try_to_take():
            if stop.wait(_LOOK_EVERY_S):
                return False
        return True

    def give_up(self) -> None:
        self._lock.release(force=True)
