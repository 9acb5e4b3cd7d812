"""Which monitors to read on."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect
from PySide6.QtGui import QGuiApplication, QScreen


class Monitor(NamedTuple):
    """A screen, real or made up."""

    area: QRect
    """On the desktop."""
    pixels: float = 0
    screen: QScreen | None = None


def side_by_side(width: int, height: int, count: int = 2) -> list[Monitor]:
    """Return monitors that need not exist, for pictures and measurements."""
    return [Monitor(QRect(at * width, 0, width, height)) for at in range(count)]


def detect() -> list[Monitor]:
    """Return every monitor there is."""
    if QGuiApplication.platformName() == "offscreen":
        return side_by_side(1280, 1600)
    return [
        Monitor(
            each.availableGeometry() & each.geometry(),
            each.size().width() * each.size().height() * each.devicePixelRatio() ** 2,
            each,
        )
        for each in QGuiApplication.screens()
    ]


def for_reading(monitors: Sequence[Monitor]) -> list[Monitor]:
    """Return the best two, portrait ones first, from left to right."""
    return sorted(_ranked(monitors)[:2], key=lambda each: (each.area.x(), each.area.y()))


def for_worklist(monitors: Sequence[Monitor]) -> Monitor | None:
    """Return the best of those that show no images."""
    return next(iter(_ranked(monitors)[2:]), None)


def _ranked(monitors: Sequence[Monitor]) -> list[Monitor]:
    """Mirrored monitors count once."""
    apart = {(each.area.x(), each.area.y()): each for each in sorted(monitors, key=lambda each: each.pixels)}
    return sorted(apart.values(), key=lambda each: (each.area.height() > each.area.width(), each.pixels))[
        ::-1
    ]


def overview_position(monitors: Sequence[Monitor], swapped: bool) -> int:
    """Return the overview's monitor. The selected view gets the better one or, as in Pittsburgh, the left."""
    if len(monitors) == 1:
        return 0
    return int(monitors[1].pixels <= monitors[0].pixels) ^ swapped
