"""Small pictures of the clinic's own originals."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.files.describe import ImageProperties
from shared.imaging.greyscale import Window
from shared.imaging.pictures import Image
from shared.imaging.windowing import apply_table, grey_table, rescale
from spoke.store.originals import OriginalStore


def thumbnail(
    store: OriginalStore, picture: Image | ImageProperties, side: int, whole_range: bool = False
) -> NDArray[np.uint8] | None:
    """With square pixels, not yet turned. None once the original has left this disk.

    The whole range of grey shows a film's label, which the tissue's window may wash out.
    """
    try:
        pixels = store.open(picture).pixels
    except FileNotFoundError:
        return None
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
