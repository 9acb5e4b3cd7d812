"""Where the layers of pictures are kept: a folder or an S3 bucket, each under its own SHA-256."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Protocol

from hub.settings import S3Settings
from shared.wire.protocol import sha256


class DamagedLayerError(OSError):
    """What the store gives back does not have the hash that it is named by."""


class UnreadableLayerError(OSError):
    """One file cannot be read just now, which proves nothing about it or the others."""


class Blobs(Protocol):
    """A store of files by hash. Failures are OSErrors, and FileNotFoundError for a blob that is not there."""

    def put(self, data: bytes) -> str: ...

    def has(self, digest: str) -> bool: ...

    def get(self, digest: str) -> bytes: ...


class Bucket:
    """Blobs in an S3 bucket."""

    def __init__(self, settings: S3Settings) -> None:
        from obstore.store import S3Store  # a hub on one machine need not load it

        self._name = settings.bucket
        self._store = S3Store(
            settings.bucket,
            endpoint=str(settings.endpoint).rstrip("/"),
            region=settings.region,
            access_key_id=settings.access_key,
            secret_access_key=settings.secret_key.get_secret_value(),
            client_options={"allow_http": settings.endpoint.scheme == "http", "timeout": "120s"},
            # Spokes try again by themselves, so a long wait here would only hide the failure.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )

    def put(self, data: bytes) -> str:
        digest = sha256(data)
        with self._translated():
            self._store.put(digest, data, use_multipart=False)
        return digest

    def has(self, digest: str) -> bool:
        with self._translated(), suppress(FileNotFoundError):
            return bool(self._store.head(digest))
        return False

    def get(self, digest: str) -> bytes:
        with self._translated():
            return bytes(self._store.get(digest).bytes())

    @contextmanager
    def _translated(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except BaseError as error:
            raise OSError(f"The bucket {self._name} cannot be used: {str(error).splitlines()[0]}") from error


def read_checked(blobs: Blobs, digest: str) -> bytes:
    """Return a blob that matches its hash, or raise DamagedLayerError."""
    for _ in range(2):  # one bad reading may be the fault of a network or of memory
        try:
            data = blobs.get(digest)
        except OSError as error:
            if isinstance(error, FileNotFoundError) or error.errno is None:  # the second is a whole bucket's
                raise
            raise UnreadableLayerError(error.strerror) from error
        if sha256(data) == digest:
            return data
    raise DamagedLayerError(f"The stored layer {digest} is damaged. Run `telemammo hub verify`.")
