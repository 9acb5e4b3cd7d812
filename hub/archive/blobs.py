"""Where the layers of pictures are kept: a folder or an S3 bucket, each under its own SHA-256."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Protocol

from hub.settings import S3Settings
from shared.wire.protocol import sha256

_PROBE = b"ready"


class DamagedLayerError(OSError):
    """What the store gives back does not have the hash that it is named by."""


class UnreadableLayerError(OSError):
    """One file cannot be read just now, which proves nothing about it or the others."""


class Blobs(Protocol):
    """A store of files by hash. Failures are OSErrors, and FileNotFoundError for a blob that is not there."""

    def put(self, data: bytes) -> str: ...

    def has(self, digest: str) -> bool: ...

    def get(self, digest: str) -> bytes: ...

    def check(self) -> None:
        """Raise unless it can be expected to take a write."""


class Bucket:
    """Blobs in an S3 bucket."""

    def __init__(self, settings: S3Settings) -> None:
        from obstore.store import S3Store  # a hub on one machine need not load it

        self._name, self._took_last_write = settings.bucket, False
        keys = {
            "access_key_id": settings.access_key,
            "secret_access_key": settings.secret_key.get_secret_value(),
        }
        # obstore takes from AWS_* variables whatever it is not told, so it is told all that decides where
        # requests go and whose they are.
        self._store = S3Store(
            settings.bucket,
            aws_endpoint_url_s3=str(settings.endpoint).rstrip("/"),
            region=settings.region,
            virtual_hosted_style_request=False,
            s3_express=False,
            skip_signature=False,
            credential_provider=lambda: {**keys, "token": None, "expires_at": None},  # type: ignore[arg-type]
            checksum_algorithm="SHA256",  # Object Lock refuses a write without one
            client_options={"allow_http": settings.endpoint.scheme == "http", "timeout": "120s"},
            # Spokes try again by themselves, so a long wait here would only hide the failure.
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
        )

    def put(self, data: bytes) -> str:
        digest = sha256(data)
        try:
            with self._translated():
                self._store.put(digest, data, use_multipart=False)
        except OSError:
            self._took_last_write = False
            raise
        self._took_last_write = True
        return digest

    def check(self) -> None:
        """Write at first and after a failed write, and else read: a versioned bucket keeps every write."""
        if not (self._took_last_write and self.has(sha256(_PROBE))):
            self.put(_PROBE)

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
