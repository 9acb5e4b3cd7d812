"""Decoding what arrives, in other processes, so that a bad codestream cannot bring the server down."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from queue import LifoQueue

from shared.errors import CodestreamError, UnreachableError
from shared.imaging import codestream
from shared.imaging.pictures import Shape
from shared.runtime.workers import Worker, WorkerDiedError
from shared.wire.protocol import sha256

_TIMEOUT_S = 120
_LARGE_BYTES = 2_000_000  # originals, which take seconds and must not hold up a first look
# An unfinished picture is decoded at 1/32 of its size. That still parses every packet, in a few milliseconds.
_QUICK_LEVEL = 5
QUICK_WORKERS = min(os.cpu_count() or 1, 4)


class Verifier:
    def __init__(self) -> None:
        self._slow, self._quick = Worker(low_priority=True), [Worker() for _ in range(QUICK_WORKERS)]
        # The last to be used is the next, so a process starts only when all before it are busy.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._quick:
            self._idle.put(worker)
        self._closed = False

    def warm_up(self) -> None:
        self._quick[-1].run(_TIMEOUT_S, _decode, b"", 0, False)

    def verify(
        self, layers: list[bytes], shape: Shape, in_full: bool, pixels_sha256: str | None = None
    ) -> None:
        codestream.check(layers, shape)
        data = codestream.join(layers)
        job = (_decode, data, 0 if in_full or pixels_sha256 else _QUICK_LEVEL, pixels_sha256 is not None)
        for _ in range(2):  # a worker may die of something other than its job
            try:
                with nullcontext(self._slow) if len(data) > _LARGE_BYTES else self._quick_worker() as worker:
                    digest = worker.run(_TIMEOUT_S, *job)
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
        for worker in (self._slow, *self._quick):
            worker.close()

    @contextmanager
    def _quick_worker(self) -> Iterator[Worker]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)


def _decode(data: bytes, level: int, with_digest: bool) -> str | None:
    pixels = codestream.decode(data, level) if data else None
    return sha256(pixels) if with_digest else None
