"""A test pattern for a monitor's grey scale, sharpness and size."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter

from hub.workstation.display.viewer import DisplayArea
from shared.ui.images import to_qimage

_STEPS = 16
_FAINT = 4  # grey levels between a patch and the square within it
_WORDS = (
    "Each of the 16 patches should show its inner square, and the ramp no bands.\n"
    "Each grating should be crisp. The bar should measure 100 mm."
)


def paint_pattern(painter: QPainter, glass: DisplayArea) -> None:
    """Paint the pattern over the whole of a display area."""
    unit = max(4, min(glass.width, glass.height) // 8)
    left, top = glass.width // 2 - 2 * unit, glass.height // 2 - 7 * unit // 2
    painter.fillRect(0, 0, glass.width, glass.height, QColor(96, 96, 96))
    for step, grey in enumerate(np.linspace(0, 255, _STEPS).astype(int).tolist()):
        patch = QRect(left + step % 4 * unit, top + step // 4 * unit, unit, unit)
        inner = grey + (_FAINT if grey < 128 else -_FAINT)
        painter.fillRect(patch, QColor(grey, grey, grey))
        painter.fillRect(patch.adjusted(*[unit // 3] * 2, *[-unit // 3] * 2), QColor(inner, inner, inner))
    ramp = np.linspace(0, 255.99, 4 * unit).astype(np.uint8)
    painter.drawImage(left, top + 4 * unit + unit // 4, to_qimage(np.tile(ramp, (unit // 2, 1))))
    for across in (unit // 8, glass.width - unit - unit // 8):
        for down in (unit // 8, glass.height - unit - unit // 8):
            painter.drawImage(across, down, to_qimage(_gratings(unit // 2)))
    bar = round(100 * glass.px_per_mm)
    painter.fillRect(
        (glass.width - bar) // 2, top + 5 * unit + unit // 4, bar, unit // 12, Qt.GlobalColor.white
    )
    painter.setPen(Qt.GlobalColor.white)
    painter.drawText(QRect(0, top + 11 * unit // 2, glass.width, unit), Qt.AlignmentFlag.AlignCenter, _WORDS)


def _gratings(side: int) -> np.ndarray:
    """Lines one and two pixels wide, both ways."""
    fine, coarse = (
        np.tile(np.arange(side) // width % 2 * 255, (side, 1)).astype(np.uint8) for width in (1, 2)
    )
    return np.block([[fine, fine.T], [coarse.T, coarse]])
