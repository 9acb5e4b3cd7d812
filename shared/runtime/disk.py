"""Private folders, and files that are whole and on disk before anyone is told so."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shared.errors import InputError
from shared.wire.protocol import sha256


def private_folder(path: Path) -> Path:
    """Return a folder that only its owner can open, making it if need be."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.chmod(0o700)
    except OSError as error:
        raise InputError(f"The data folder {path} cannot be used: {error.strerror}.") from error
    return path


def write_durably(path: Path, data: bytes | memoryview | Iterator[bytes]) -> None:
    """Write a file that its owner alone can read. After a crash the file is the old one or the new one."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(data if isinstance(data, Iterator) else [data])
            file.flush()
            os.fsync(descriptor)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    _sync_folder(path.parent)


class BlobFolder:
    """Files named by their own SHA-256."""

    def __init__(self, root: Path) -> None:
        self.root = private_folder(root)

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest

    def put(self, data: bytes | memoryview, digest: str | None = None) -> str:
        """`digest` spares hashing data whose SHA-256 has just been taken."""
        digest = digest or sha256(data)
        path = self.path(digest)
        if not path.parent.exists():
            path.parent.mkdir(mode=0o700, exist_ok=True)
            _sync_folder(self.root)
        write_durably(path, data)
        return digest

    def check(self) -> None:
        """Raise an OSError unless the folder takes a write."""
        self.put(b"ready")

    def has(self, digest: str) -> bool:
        return self.path(digest).exists()

    def get(self, digest: str) -> bytes:
        return self.path(digest).read_bytes()


def _sync_folder(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals the rename
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
