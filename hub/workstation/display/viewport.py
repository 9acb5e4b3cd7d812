"""The one transform from a sheet's pixels to a monitor's. Pixels, marks, ruler and magnifier all use it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hub.workstation.display.sheets import Sheet
from shared.imaging.geometry import Box, Orientation, Point, Spacing
from shared.imaging.views import Laterality

_SWEEP_OVERLAP = 0.06  # so that a cluster on a tile's edge is whole in the next


class Rect(NamedTuple):
    """A rectangle in a monitor's own pixels, whatever the desktop's scaling."""

    x: int
    y: int
    width: int
    height: int

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def holds(self, point: Point) -> bool:
        return 0 <= point[0] - self.x < self.width and 0 <= point[1] - self.y < self.height

    def overlap(self, other: "Rect") -> "Rect | None":
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Rect(x, y, width, height) if width > 0 and height > 0 else None


class Framing(NamedTuple):
    """A zoom and pan in the breast's own terms, so that it shows the mirror-image place in the other breast."""

    magnification: float
    """Millimetres on the glass for one in the breast: 1 is true size."""
    depth_mm: float = 0
    """From the chest wall, at the edge of the frame where the chest wall hangs."""
    down_mm: float = 0
    """From the middle of the breast, at the middle of the frame."""


@dataclass(frozen=True, eq=False)
class Mount:
    """A sheet, turned, in a frame: all of the transform but zoom and pan."""

    sheet: Sheet
    turn: Orientation
    subject: Box
    """What is fitted to the frame."""
    frame: Rect
    px_per_mm: float
    """Of the glass."""

    @property
    def to_mm(self) -> NDArray[np.float64]:
        return _to_mm(self.sheet.spacing, self.sheet.picture.shape, self.sheet.hanging, self.turn)

    @cached_property
    def extent_mm(self) -> tuple[float, float, float, float]:
        return extent_mm(self.sheet, self.turn, self.subject)

    @property
    def fitted(self) -> float:
        _, _, width, height = self.extent_mm
        return min(self.frame.width / width, self.frame.height / height) / self.px_per_mm

    @property
    def native(self) -> float:
        """The magnification that gives each image pixel a screen pixel."""
        return 1 / (min(self.sheet.spacing.row_mm, self.sheet.spacing.column_mm) * self.px_per_mm)

    def tiles(self) -> list[Framing]:
        """Native framings that together cover the subject, down and up in turn from the chest wall out."""
        _, _, width, height = self.extent_mm
        across, down = (side / (self.native * self.px_per_mm) for side in self.frame[2:])
        downs = [start + (min(down, height) - height) / 2 for start in _starts(height, down)]
        return [
            Framing(self.native, depth, each)
            for column, depth in enumerate(_starts(width, across))
            for each in (downs[::-1] if column % 2 else downs)
        ]


@dataclass(frozen=True, eq=False)
class Viewport:
    """A mounted sheet at one zoom and pan."""

    mount: Mount
    framing: Framing

    @property
    def px_per_mm(self) -> float:
        """Of the breast."""
        return self.framing.magnification * self.mount.px_per_mm

    @property
    def zoom(self) -> float:
        """Screen pixels for one of the image."""
        return self.framing.magnification / self.mount.native

    @cached_property
    def matrix(self) -> NDArray[np.float64]:
        left, top, width, height = self.mount.extent_mm
        across = self._wall_share
        anchor_mm = (
            left + across * width + self._outward * self.framing.depth_mm,
            top + height / 2 + self.framing.down_mm,
        )
        matrix = np.diag([self.px_per_mm, self.px_per_mm, 1]) @ self.mount.to_mm
        # In whole pixels, so that 1:1 is the stored values themselves and panning never blurs.
        matrix[:2, 2] = np.rint(matrix[:2, 2] + self._anchor - self.px_per_mm * np.array(anchor_mm))
        return matrix

    def to_screen(self, point: Point) -> Point:
        x, y, _ = self.matrix @ (*point, 1)
        return float(x), float(y)

    def to_source(self, point: Point) -> Point:
        x, y, _ = np.linalg.solve(self.matrix, (*point, 1))
        return float(x), float(y)

    def rect_of(self, box: Box) -> Rect:
        return Rect(*(round(each) for each in _bounds(self.matrix, box)))

    def panned(self, dx: float, dy: float) -> Framing:
        """Some of the film always stays in the frame."""
        frame, film = self.mount.frame, self.rect_of(self.mount.sheet.whole)
        keep = min(*frame[2:], *film[2:]) / 4
        dx = min(max(dx, frame.x + keep - film.x - film.width), frame.x + frame.width - keep - film.x)
        dy = min(max(dy, frame.y + keep - film.y - film.height), frame.y + frame.height - keep - film.y)
        magnification, depth, down = self.framing
        return Framing(magnification, depth - self._outward * dx / self.px_per_mm, down - dy / self.px_per_mm)

    def magnified(self, magnification: float, about: Point) -> Framing:
        """What is at `about` on the screen stays there."""
        change = 1 / self.px_per_mm - 1 / (magnification * self.mount.px_per_mm)
        across, down = (np.subtract(about, self._anchor) * change).tolist()
        return Framing(
            magnification, self.framing.depth_mm + self._outward * across, self.framing.down_mm + down
        )

    @property
    def _wall_share(self) -> float:
        """How far across the frame the chest wall hangs. A page is centred."""
        return {None: 0.5, Laterality.RIGHT: 1}.get(self.mount.sheet.side, 0)

    @property
    def _outward(self) -> int:
        return -1 if self.mount.sheet.side is Laterality.RIGHT else 1

    @property
    def _anchor(self) -> Point:
        frame = self.mount.frame
        return frame.x + self._wall_share * frame.width, frame.centre[1]


def extent_mm(sheet: Sheet, turn: Orientation, subject: Box) -> tuple[float, float, float, float]:
    """Return the subject's left, top, width and height, as hung."""
    return _bounds(_to_mm(sheet.spacing, sheet.picture.shape, sheet.hanging, turn), subject)


@lru_cache(512)  # each frame asks several times for every sheet on the screen
def _to_mm(
    spacing: Spacing, shape: tuple[int, int], hanging: Orientation, turn: Orientation
) -> NDArray[np.float64]:
    (rows, columns), matrix = shape, hanging.then(turn).matrix((1, 1))
    size_mm = np.array([columns * spacing.column_mm, rows * spacing.row_mm])
    return np.diag([*np.abs(matrix[:2, :2]) @ size_mm, 1]) @ matrix @ np.diag([1 / columns, 1 / rows, 1])


def _bounds(matrix: NDArray, box: Box) -> tuple[float, float, float, float]:
    (x0, x1), (y0, y1), _ = (
        matrix @ [[box.x, box.x + box.width], [box.y, box.y + box.height], [1, 1]]
    ).tolist()
    return min(x0, x1), min(y0, y1), abs(x1 - x0), abs(y1 - y0)


def _starts(length: float, tile: float) -> list[float]:
    spare = max(0, length - tile)
    return np.linspace(0, spare, 1 + math.ceil(spare / (tile * (1 - _SWEEP_OVERLAP)))).tolist()
