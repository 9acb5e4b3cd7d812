"""One inbox and one owner: how a window's model is kept to a single thread."""

import queue
from collections.abc import Callable


class Inbox:
    """A queue of calls that any thread may post, and that one thread, the owner, makes in order."""

    def __init__(self, wake: Callable[[], object] = lambda: None) -> None:
        """`wake` is called after each post, for an owner that does not wait in `pump`."""
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._wake = wake

    def post(self, call: Callable[[], object]) -> None:
        self._calls.put(call)
        self._wake()

    def pump(self, wait_s: float | None = 0) -> None:
        """Make the calls that have come, waiting up to `wait_s` for the first. With None, wait until one does."""
        while True:
            try:
                call = self._calls.get(timeout=wait_s)
            except queue.Empty:
                return
            call()
            wait_s = 0
