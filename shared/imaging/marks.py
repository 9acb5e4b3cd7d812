"""What CAD says about an image. Places are in the source file's pixels."""

from enum import StrEnum

from pydantic import Field

from shared.imaging.geometry import Point
from shared.record import Record


class MarkKind(StrEnum):
    """What a mark points to."""

    MASS = "mass"
    CALCIFICATIONS = "calcifications"


class Grade(StrEnum):
    """How rarely a normal exam gets a mark as strong as this one. It is not a chance of cancer."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"


class Partner(Record):
    """The same finding in the other view, as positions in the exam's images and in that image's marks."""

    image: int = Field(ge=0)
    mark: int = Field(ge=0)


class Mark(Record):
    """One place that CAD, or a reader study's table of cues, points to."""

    kind: MarkKind
    x: float
    y: float
    score: float = Field(ge=0, le=1)
    """For ranking and analysis. Screens show `grade`."""
    shown: bool
    """Whether the score reaches the threshold at which clinics show marks."""
    outline: tuple[Point, ...] = Field((), max_length=64)
    calcifications: tuple[Point, ...] = Field((), max_length=256)
    partner: Partner | None = None
    grade: Grade | None = None
    """None under the threshold, and where the mark's maker gave none."""


class CadFindings(Record):
    """The marks on one image, highest score first."""

    marks: tuple[Mark, ...] = Field((), max_length=64)
    nipple: Point | None = None
    """None where its place is uncertain, so that nothing is measured from it."""
