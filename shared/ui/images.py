"""From NumPy to Qt."""

import numpy as np
from numpy.typing import NDArray
from PySide6.QtGui import QImage


def to_qimage(pixels: NDArray[np.uint8]) -> QImage:
    """Grey (rows x columns) or BGRA (rows x columns x 4). The image shares the array, and keeps it alive."""
    pixels = np.ascontiguousarray(pixels)
    kind = QImage.Format.Format_Grayscale8 if pixels.ndim == 2 else QImage.Format.Format_RGB32
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind)
