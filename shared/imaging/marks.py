"""What CAD says about an image. Places are in the source file's pixels."""

from enum import StrEnum

from pydantic import Field

from shared.imaging.geometry import Point
from shared.record import Record


class MarkKind(StrEnum):
    MASS = "mass"
    CALCIFICATIONS = "calcifications"


class Partner(Record):
    """The same finding in the other view, as positions in the exam's images and in that image's marks."""

    image: int = Field(ge=0)
    mark: int = Field(ge=0)


class Mark(Record):
    kind: MarkKind
    x: float
    y: float
    score: float = Field(ge=0, le=1)
    shown: bool
    """Whether the score reaches the threshold at which clinics show marks."""
    outline: tuple[Point, ...] = Field((), max_length=64)
    calcifications: tuple[Point, ...] = Field((), max_length=256)
    partner: Partner | None = None


class CadFindings(Record):
    """The marks on one image, highest score first."""

    marks: tuple[Mark, ...] = Field((), max_length=64)
    nipple: Point | None = None
