"""Decoding what arrives, in other processes, so that a bad codestream cannot bring the server down."""

from shared import codestream
from shared.errors import CodestreamError, UnreachableError
from shared.pictures import Shape
from shared.protocol import sha256
from shared.workers import Worker, WorkerDiedError

_TIMEOUT_S = 120
_LARGE_BYTES = 2_000_000  # originals, which take seconds and must not hold up a first look
# An unfinished picture is decoded at an eighth of its size. That still parses every packet, in a tenth of the time.
_QUICK_HALVINGS = 3


class Verifier:
    def __init__(self) -> None:
        self._workers = {False: Worker(), True: Worker(low_priority=True)}
        self._closed = False

    def warm_up(self) -> None:
        self._workers[False].run(_TIMEOUT_S, _decode, b"", 0, False)

    def verify(
        self, layers: list[bytes], shape: Shape, in_full: bool, pixels_sha256: str | None = None
    ) -> None:
        codestream.check(layers, shape)
        data = codestream.join(layers)
        job = (_decode, data, 0 if in_full or pixels_sha256 else _QUICK_HALVINGS, pixels_sha256 is not None)
        for _ in range(2):  # a worker may die of something other than its job
            try:
                digest = self._workers[len(data) > _LARGE_BYTES].run(_TIMEOUT_S, *job)
            except WorkerDiedError:
                continue
            if digest != pixels_sha256:
                raise CodestreamError("The lossless picture differs from the original.")
            return
        if self._closed:
            raise UnreachableError("The hub is stopping.")
        raise CodestreamError("The JPEG 2000 data stops the decoder.")

    def close(self) -> None:
        self._closed = True
        for worker in self._workers.values():
            worker.close()


def _decode(data: bytes, halvings: int, with_digest: bool) -> str | None:
    pixels = codestream.decode(data, halvings) if data else None
    return sha256(pixels) if with_digest else None
