"""A folder that a digitizer's software writes to. Its files are left as they are.

It is polled, since a network share often gives no notice of a change.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from shared.errors import InputError
from shared.files import is_image
from shared.wire.protocol import sha256
from spoke.clinic import Clinic
from spoke.settings import Folder
from spoke.sources import Arrival, Deliver
from spoke.tables import taken_files

_POLL_S = 0.25
_REST_PER_LISTING = 10  # a folder of many years' films then takes a tenth of a core at most
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload")


class WatchedFolder:
    def __init__(self, clinic: Clinic, settings: Folder) -> None:
        self._database, self._settings = clinic.database, settings
        self.path = clinic.folder / settings.path.expanduser()
        self.is_idle = False
        """Every file that was there at the last look has been dealt with."""

    def check(self) -> None:
        try:
            os.scandir(self.path).close()
        except OSError as error:
            raise InputError(f"The watched folder {self.path} cannot be opened: {error.strerror}.") from error

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        with self._database.read() as connection:
            taken = set(connection.scalars(sa.select(taken_files.c.sha256)))
        first_seen: dict[str, float] = {}
        while not stop.is_set():
            self.check()
            started_at = time.monotonic()
            new = {
                stamp: file for file in _files(self.path) if (stamp := _stamp(file)) and stamp not in taken
            }
            pause_s = max(_POLL_S, _REST_PER_LISTING * (time.monotonic() - started_at))
            first_seen = {stamp: first_seen.get(stamp, started_at) for stamp in new}
            self.is_idle = not new
            for stamp, file in new.items():
                is_settled = started_at - first_seen[stamp] >= self._settings.settle_s
                if is_settled and not stop.is_set() and _stamp(file) == stamp and not _is_being_written(file):
                    self._take(file, stamp, deliver)
                    taken.add(stamp)
            stop.wait(pause_s)

    def _take(self, file: Path, stamp: str, deliver: Deliver) -> None:
        """A refused file is tried again when it changes, and one that cannot be opened at the next start."""
        try:
            is_film = is_image(file)
        except InputError:
            is_film = True  # delivering it reports the reason
        if is_film:
            with suppress(InputError):
                deliver(Arrival(file, self._settings, str(file)))
        if os.access(file, os.R_OK):
            with self._database.write() as connection:
                connection.execute(taken_files.insert().prefix_with("OR IGNORE"), {"sha256": stamp})


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith((".", "~")) and not name.lower().endswith(_UNFINISHED):
                yield Path(parent, name)


def _stamp(file: Path) -> str | None:
    try:
        status = file.stat()
    except OSError:  # renamed or removed since it was listed
        return None
    return sha256(os.fsencode(f"{file}|{status.st_size}|{status.st_mtime_ns}")) if file.is_file() else None


def _is_being_written(file: Path) -> bool:
    """A writer may set a file's size first and then stall, so a steady size is not proof."""
    try:
        with file.open("rb") as opened:
            if sys.platform == "linux":
                import fcntl

                # A read lease is refused while anyone has the file open for writing (fcntl(2)).
                fcntl.fcntl(
                    opened, fcntl.F_SETSIG, signal.SIGURG
                )  # the default, SIGIO, would end the process
                fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except PermissionError:  # Windows' sharing violation; on Linux, another user's file, which gives no lease
        return sys.platform == "win32"
    except OSError:  # a file system without leases
        return False
    return False
