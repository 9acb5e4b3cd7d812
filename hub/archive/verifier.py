"""Decoding what arrives, in other processes, so that a bad codestream cannot bring the server down."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from queue import LifoQueue

import numpy as np

from shared.errors import CodestreamError, UnreachableError
from shared.imaging import codestream
from shared.imaging.pictures import Shape
from shared.runtime.workers import Worker, WorkerDiedError
from shared.wire.protocol import sha256

_TIMEOUT_S = 120
_LARGE_BYTES = 2_000_000  # originals, which take seconds and must not hold up a first look
# An unfinished picture is decoded at 1/32 of its size. That still parses every packet, in a few milliseconds.
_QUICK_LEVEL = 5
_DECODER_BYTES = 200_000_000  # address space for its threads
_DECODER_BYTES_A_PIXEL = 12
QUICK_WORKERS = min(os.cpu_count() or 1, 4)


class Verifier:
    """Checks that layers decode to the picture that they claim to be."""

    def __init__(self) -> None:
        self._slow, self._quick = Worker(low_priority=True), [Worker() for _ in range(QUICK_WORKERS)]
        # The last to be used is the next, so a process starts only when all before it are busy.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._quick:
            self._idle.put(worker)

    def warm_up(self) -> None:
        self._quick[-1].run(_TIMEOUT_S, _decode, b"", 0, False, 0)

    def verify(
        self, layers: list[bytes], shape: Shape, in_full: bool, pixels_sha256: str | None = None
    ) -> None:
        codestream.check(layers, shape)
        data = codestream.join(layers)
        level = 0 if in_full or pixels_sha256 else _QUICK_LEVEL
        job = (_decode, data, level, pixels_sha256 is not None, shape.rows * shape.columns)
        with nullcontext(self._slow) if len(data) > _LARGE_BYTES else self._quick_worker() as worker:
            try:
                digest = worker.run(_TIMEOUT_S, *job)
            except (WorkerDiedError, CodestreamError, MemoryError):  # the fault may be that process's
                worker.replace()
                try:
                    digest = worker.run(_TIMEOUT_S, *job)
                except WorkerDiedError as error:  # a lack of memory kills it too, so this proves nothing
                    raise UnreachableError("The hub's decoder stopped while it checked a picture.") from error
        if digest != pixels_sha256:
            raise CodestreamError("The lossless picture differs from the original.")

    def close(self) -> None:
        for worker in (self._slow, *self._quick):
            worker.close()

    @contextmanager
    def _quick_worker(self) -> Iterator[Worker]:
        worker = self._idle.get()
        try:
            yield worker
        finally:
            self._idle.put(worker)


def _decode(data: bytes, level: int, with_digest: bool, pixel_count: int) -> str | None:
    try:
        pixels = codestream.decode(data, level) if data else None
    except CodestreamError:
        # OpenJPEG reports a lack of memory as it does bad data. This raises MemoryError if that was the cause.
        np.empty(_DECODER_BYTES + pixel_count * _DECODER_BYTES_A_PIXEL, np.uint8)
        raise
    return sha256(pixels) if with_digest else None
