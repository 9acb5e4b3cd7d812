"""A folder that a digitizer's software writes to. Its files are left as they are.

It is polled, since a network share often gives no notice of a change.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sa

from shared.errors import InputError
from shared.files import is_image
from shared.wire.protocol import sha256
from spoke.clinic import Clinic
from spoke.settings import Folder
from spoke.sources import Arrival, Deliver
from spoke.tables import notices, taken_files

_POLL_S = 0.25
_RETRY_S = 5.0
_REST_PER_LISTING = 10  # a folder of many years' films then takes a tenth of a core at most
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload")
_GENERIC_READ, _FILE_SHARE_READ, _OPEN_EXISTING, _SHARING_VIOLATION = 0x8000_0000, 1, 3, 32  # Win32


class WatchedFolder:
    """A source that takes each film that appears in a folder, once."""

    def __init__(
        self, clinic: Clinic, settings: Folder, tell: Callable[[str], object] = lambda _: None
    ) -> None:
        """`tell` hears that something is skipped, in words that name no file."""
        self._tell = tell
        self._database, self._settings = clinic.database, settings
        self.path = clinic.folder / settings.path.expanduser()
        self._reported: dict[Path, str] | None = None
        self.is_idle = False
        """Every file that was there at the last look has been dealt with."""

    def check(self) -> None:
        try:
            os.scandir(self.path).close()
        except OSError as error:
            raise InputError(f"The watched folder {self.path} cannot be opened: {error.strerror}.") from error

    def skipped(self) -> dict[Path, str]:
        """Return each subfolder or file that is passed over and might hold films, with a sentence on why."""
        skipped: dict[Path, str] = {}
        for file in _files(self.path, skipped):
            if not os.access(file, os.R_OK):
                skipped[file] = f"{file} cannot be read."
        return skipped

    def run(self, deliver: Deliver, stop: threading.Event) -> None:
        with self._database.read() as connection:
            taken = set(connection.scalars(sa.select(taken_files.c.sha256)))
        due_at: dict[str, float] = {}
        failing: dict[str, str] = {}
        while not stop.is_set():
            self.check()
            started_at = time.monotonic()
            skipped: dict[Path, str] = {}
            listed = _files(self.path, skipped)
            new = {stamp: file for file in listed if (stamp := _stamp(file, skipped)) and stamp not in taken}
            pause_s = max(_POLL_S, _REST_PER_LISTING * (time.monotonic() - started_at))
            due_at = {stamp: due_at.get(stamp, started_at + self._settings.settle_s) for stamp in new}
            failing = {stamp: words for stamp, words in failing.items() if stamp in new}
            self._report(skipped | {new[stamp]: words for stamp, words in failing.items()})
            self.is_idle = new.keys() == failing.keys()
            for stamp, file in new.items():
                is_due = started_at >= due_at[stamp] and not stop.is_set()
                if is_due and _stamp(file, {}) == stamp and not _is_being_written(file):
                    if reason := self._take(file, stamp, deliver):
                        failing[stamp] = f"{file} cannot be read: {reason}. Trying again."
                        due_at[stamp] = time.monotonic() + _RETRY_S
                    else:
                        taken.add(stamp)
            stop.wait(pause_s)

    def _take(self, file: Path, stamp: str, deliver: Deliver) -> str | None:
        """Return why a file cannot be read just now. One that is refused is tried again only when it changes."""
        try:
            file.open("rb").close()
            if _may_be_film(file):
                deliver(Arrival(file, self._settings, str(file)))
        except (InputError, OSError, MemoryError) as error:
            cause = error.__cause__ if isinstance(error, InputError) else error
            if isinstance(cause, MemoryError):
                return "this computer is short of memory"
            if isinstance(cause, OSError) and cause.errno:  # a decoder's own OSError has none
                return cause.strerror
        with self._database.write() as connection:
            connection.execute(taken_files.insert().prefix_with("OR IGNORE"), {"sha256": stamp})
        return None

    def _report(self, skipped: dict[Path, str]) -> None:
        """Keep the technologist's notices to what is skipped now. One that has been read is not repeated."""
        if skipped == self._reported:
            return
        prefix = f"skipped in {str(self.path)!a}: "
        now = [prefix + ascii(str(path)) for path in skipped]
        with self._database.write() as connection:
            ours = notices.c.subject.startswith(prefix, autoescape=True)
            connection.execute(notices.delete().where(ours, notices.c.subject.not_in(now)))
            for path, words in skipped.items() - (self._reported or {}).items():
                row = {"subject": prefix + ascii(str(path)), "text": words.encode(errors="replace").decode()}
                connection.execute(notices.insert().prefix_with("OR REPLACE"), row)
        if skipped.keys() - (self._reported or {}).keys():
            self._tell(
                "A watched folder has a linked subfolder or something unreadable. `spoke check` says which."
            )
        self._reported = skipped


def _may_be_film(file: Path) -> bool:
    try:
        return is_image(file)
    except InputError:
        return True  # delivering it reports the reason


def _files(folder: Path, skipped: dict[Path, str]) -> Iterator[Path]:
    """A linked subfolder is not followed: it may lead anywhere, such as to years of other patients' films."""

    def note(error: OSError) -> None:
        skipped[Path(error.filename)] = f"The folder {error.filename} cannot be opened: {error.strerror}."

    for parent, folders, names in os.walk(folder, onerror=note):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for link in (path for name in folders if (path := Path(parent, name)).is_symlink()):
            skipped[link] = (
                f"{link} is a link to a folder, and is not watched. Add it to `folders` in settings.toml."
            )
        for name in sorted(names):
            if not name.startswith((".", "~")) and not name.lower().endswith(_UNFINISHED):
                yield Path(parent, name)


def _stamp(file: Path, skipped: dict[Path, str]) -> str | None:
    try:
        status = file.stat()
    except OSError as error:
        if os.path.islink(file) or not isinstance(error, FileNotFoundError):  # noqa: PTH114 (it never raises)
            skipped[file] = f"{file} cannot be read: {error.strerror}."
        return None
    return sha256(os.fsencode(f"{file}|{status.st_size}|{status.st_mtime_ns}")) if file.is_file() else None


def _is_being_written(file: Path) -> bool:
    """A writer may set a file's size first and then stall, so a steady size is not proof."""
    if sys.platform == "win32":
        import ctypes
        from ctypes import wintypes

        # Python's own open() shares the file with writers. One that shares it with readers alone is refused.
        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateFileW.restype = wintypes.HANDLE
        handle = kernel.CreateFileW(
            str(file), wintypes.DWORD(_GENERIC_READ), _FILE_SHARE_READ, None, _OPEN_EXISTING, 0, None
        )
        if handle == wintypes.HANDLE(-1).value:
            return ctypes.get_last_error() == _SHARING_VIOLATION
        kernel.CloseHandle(wintypes.HANDLE(handle))
    elif sys.platform == "linux":
        import fcntl

        try:
            with file.open("rb") as opened:
                # A read lease is refused while anyone has the file open for writing (fcntl(2)).
                fcntl.fcntl(opened, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would end the process
                fcntl.fcntl(opened, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:  # another user's file gives no lease, and nor do some file systems
            return isinstance(error, BlockingIOError)
    return False
