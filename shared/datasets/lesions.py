"""The rows of the tables that free-response analysis reads: lesions, and anyone's marks."""

from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from shared.datasets.tables import LOWER
from shared.imaging.marks import MarkKind
from shared.record import Record


class LesionRow(Record):
    """A row of `lesions.csv`. The box is in the file's pixels."""

    file: str
    kind: Annotated[MarkKind, LOWER]
    x: float
    y: float
    width: float = Field(gt=0)
    height: float = Field(gt=0)
    pathology: Annotated[str, LOWER] = ""
    subtlety: int = Field(0, ge=0, le=5)
    """From 1, subtle, to 5, obvious; 0 if not rated."""
    description: Annotated[str, LOWER] = ""

    @property
    def corners(self) -> NDArray[np.float64]:
        return np.array([[self.x, self.y], [self.x + self.width, self.y + self.height]])

    @property
    def needs_mark(self) -> bool:
        """False for the coarse, vascular and like calcifications that a radiologist passed without recall."""
        return self.kind == MarkKind.MASS or self.pathology != "benign_without_callback"

    @property
    def fine(self) -> bool:
        """Whether it is described as one of the types of calcification that may mean cancer."""
        return any(
            word in self.description for word in ("pleomorphic", "amorphous", "punctate", "fine_linear")
        )

    def holds(self, places: ArrayLike) -> NDArray[np.bool_]:
        low, high = self.corners
        return np.all((low <= places) & (places <= high), axis=-1)


class MarkRow(Record):
    """A row of a table of CAD marks. The place is in the file's pixels."""

    file: str
    kind: Annotated[MarkKind, LOWER]
    x: float
    y: float
    score: float = Field(ge=0, le=1)
    shown: bool = True
