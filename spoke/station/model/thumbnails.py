"""Reduced pictures of the clinic's own originals."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.files.describe import ImageProperties
from shared.imaging.greyscale import Window
from shared.imaging.pictures import Image
from shared.imaging.windowing import apply_table, grey_table, rescale
from spoke.store.originals import OriginalStore

Thumbnails = dict[str, NDArray[np.uint8] | None]
"""By the digest of the pixels. None stands for an original that is gone, and one that is not made yet is left out."""

_KEPT = 300  # a day's exams, in about 100 MB
_PATIENCE_S = 0.1


class ThumbnailCache:
    """Makes thumbnails beside the session's thread, since an original that rests compressed takes long to read."""

    def __init__(self, store: OriginalStore) -> None:
        self._store, self._workers = store, ThreadPoolExecutor(2, "thumbnails")
        self._made: dict[str, tuple[int, Future[NDArray[np.uint8] | None]]] = {}
        """Each with its side, the least lately wanted first."""

    def get(self, wanted: Sequence[tuple[Image | ImageProperties, int]]) -> Thumbnails:
        """Return those that are ready soon, each at least as large as asked. A film in no case is waited for."""
        started = []
        for picture, side in wanted:
            is_loose = isinstance(picture, ImageProperties)
            known = self._made.pop(picture.pixels_sha256, None)
            if known is None or known[0] < side or (is_loose and _is_missing(known[1])):
                side = max(side, known[0] if known else 0)
                known = side, self._workers.submit(thumbnail, self._store, picture, side)
                started.append((known[1], is_loose))
            self._made[picture.pixels_sha256] = known
        wait([each for each, is_loose in started if is_loose])
        wait([each for each, _ in started], _PATIENCE_S)
        for digest in list(self._made)[:-_KEPT]:
            del self._made[digest]
        ready = {picture.pixels_sha256: self._made[picture.pixels_sha256][1] for picture, _ in wanted}
        for digest, each in ready.items():
            if each.done() and each.exception():  # such as a short lack of memory: it is tried again
                del self._made[digest]
        return {
            digest: each.result() for digest, each in ready.items() if each.done() and not each.exception()
        }

    def close(self) -> None:
        self._workers.shutdown(cancel_futures=True)


def _is_missing(made: Future[NDArray[np.uint8] | None]) -> bool:
    return made.done() and (made.exception() is not None or made.result() is None)


def thumbnail(
    store: OriginalStore, picture: Image | ImageProperties, side: int, whole_range: bool = False
) -> NDArray[np.uint8] | None:
    """Return a stored original reduced to `side` pixels, or None once it has left this disk."""
    try:
        pixels = store.open(picture).pixels
    except FileNotFoundError:
        return None
    return reduce_to_grey(pixels, picture, side, whole_range)


def reduce_to_grey(
    pixels: NDArray, picture: Image | ImageProperties, side: int, whole_range: bool = False
) -> NDArray[np.uint8]:
    """Return stored pixels as square, grey ones that are not yet turned.

    The whole range of grey shows a film's label, which the tissue's window may wash out.
    """
    extent = np.array(pixels.shape, float)
    if picture.spacing:
        extent *= picture.spacing.row_mm, picture.spacing.column_mm
    rows, columns = np.maximum(np.rint(extent * side / extent.max()), 1).astype(int).tolist()
    step = max(1, min(pixels.shape[0] // rows, pixels.shape[1] // columns) // 2)
    sample = np.ascontiguousarray(pixels[::step, ::step])
    window = picture.auto_window
    if whole_range:
        low, high = rescale(np.array([sample.min(), sample.max()]), picture.greyscale)
        window = Window(center=(low + high) / 2, width=max(high - low, 1))
    grey = apply_table(sample, grey_table(picture.greyscale, window))
    return cv2.resize(grey, (columns, rows), interpolation=cv2.INTER_AREA)
