"""Places on an image, and the eight ways that it can lie.

There is one frame: the source file's pixels, x to the right and y down from the top left corner.
Pixel (i, j) covers [i, i + 1) x [j, j + 1), so its centre is at (i + 0.5, j + 0.5).
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from shared.record import Record

Point = tuple[float, float]


class Spacing(Record):
    """The size of a pixel in the breast. `row_mm` is the distance between rows."""

    row_mm: float = Field(gt=0)
    column_mm: float = Field(gt=0)

    @classmethod
    def square(cls, size_mm: float) -> "Spacing":
        return cls(row_mm=size_mm, column_mm=size_mm)


class Box(Record):
    """An upright rectangle of whole pixels."""

    x: int = Field(ge=0)
    y: int = Field(ge=0)
    width: int = Field(gt=0)
    height: int = Field(gt=0)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def holds(self, x: float, y: float) -> bool:
        return 0 <= x - self.x < self.width and 0 <= y - self.y < self.height

    def encloses(self, other: "Box") -> bool:
        return self.holds(other.x, other.y) and self.holds(
            other.x + other.width - 1, other.y + other.height - 1
        )

    @classmethod
    def clipped(cls, left: float, top: float, right: float, bottom: float, shape: tuple[int, ...]) -> "Box":
        """The whole pixels, at least one, that these edges enclose in an image of `shape`."""
        rows, columns = shape
        x, y = int(np.clip(left, 0, columns - 1)), int(np.clip(top, 0, rows - 1))
        width = int(np.clip(np.ceil(right), x + 1, columns)) - x
        height = int(np.clip(np.ceil(bottom), y + 1, rows)) - y
        return cls(x=x, y=y, width=width, height=height)


class Orientation(Record):
    """A turn of an image: transpose first, then mirror left to right, then top to bottom."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def apply(self, pixels: NDArray) -> NDArray:
        """A turned view of `pixels`; nothing is copied."""
        turned = pixels.T if self.transpose else pixels
        return turned[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]

    def matrix(self, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """The 3 x 3 map from (x, y, 1) in an image of `shape` to the same place in the turned image."""
        rows, columns = shape[::-1] if self.transpose else shape
        mirror = np.eye(3)
        if self.flip_x:
            mirror[0] = -1, 0, columns
        if self.flip_y:
            mirror[1] = 0, -1, rows
        return mirror[:, [1, 0, 2]] if self.transpose else mirror

    @property
    def mirrors(self) -> bool:
        """Whether it shows a film from the other face, which no rotation does."""
        return self.transpose ^ self.flip_x ^ self.flip_y

    def then(self, other: "Orientation") -> "Orientation":
        """This turn followed by `other`."""
        flip_x, flip_y = (self.flip_y, self.flip_x) if other.transpose else (self.flip_x, self.flip_y)
        return Orientation(
            transpose=self.transpose != other.transpose,
            flip_x=flip_x != other.flip_x,
            flip_y=flip_y != other.flip_y,
        )

    def inverse(self) -> "Orientation":
        if not self.transpose:
            return self
        return Orientation(transpose=True, flip_x=self.flip_y, flip_y=self.flip_x)


ORIENTATIONS = tuple(
    Orientation(transpose=transpose, flip_x=flip_x, flip_y=flip_y)
    for transpose, flip_y, flip_x in product((False, True), repeat=3)
)
MIRROR = Orientation(flip_x=True)
UPSIDE_DOWN = Orientation(flip_y=True)
QUARTER_TURN = Orientation(transpose=True, flip_x=True)  # clockwise
