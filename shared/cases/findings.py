"""What a reader draws on a mammogram. Places are in the source file's pixels."""

from enum import StrEnum

from pydantic import Field

from shared.imaging.geometry import Point
from shared.imaging.views import ViewLabel
from shared.record import Id, Record

MAX_FINDINGS = 60
MAX_RULERS = 4


class FindingKind(StrEnum):
    """What a finding looks like. It is a description, and no assessment."""

    MASS = "mass"
    CALCIFICATIONS = "calcifications"
    ASYMMETRY = "asymmetry"
    DISTORTION = "distortion"
    OTHER = "other"


class Figure(StrEnum):
    """The shape that points a finding out."""

    ELLIPSE = "ellipse"
    ARROW = "arrow"


class Sector(StrEnum):
    """A part of the breast: a quadrant, the centre, or the half that one view alone can tell."""

    UPPER_OUTER = "upper outer"
    UPPER_INNER = "upper inner"
    LOWER_OUTER = "lower outer"
    LOWER_INNER = "lower inner"
    CENTRAL = "central"
    UPPER = "upper"
    LOWER = "lower"
    OUTER = "outer"
    INNER = "inner"


class Position(Record):
    """Where in its breast a finding lies. What is not known is None. The side is always its image's."""

    sector: Sector | None = None
    clock: int | None = Field(None, ge=1, le=12)
    """As seen facing the patient."""
    nipple_mm: float | None = Field(None, ge=0, le=500)


class Finding(Record):
    """An ellipse or an arrow on one image."""

    id: Id
    number: int = Field(ge=1, le=999)
    """What people call it. Findings with one number are linked: they are one lesion, seen in several views."""
    image: Id
    kind: FindingKind = FindingKind.OTHER
    figure: Figure
    start: Point
    """A corner of the box around an ellipse, whose axes are the image's; or an arrow's tail."""
    end: Point
    """The opposite corner, or the arrow's tip."""
    rulers: tuple[tuple[Point, Point], ...] = Field((), max_length=MAX_RULERS)
    nipple: Point | None = None
    """On the same image. Without it, CAD's serves."""
    from_cad: bool = False
    """The reader accepted a CAD mark."""
    confirmed: Position | None = None
    """The position as the reader confirmed or corrected it."""

    @property
    def point(self) -> Point:
        """The place that is meant: an ellipse's centre or an arrow's tip."""
        if self.figure is Figure.ARROW:
            return self.end
        return (self.start[0] + self.end[0]) / 2, (self.start[1] + self.end[1]) / 2


class Target(Record):
    """The finding that a part of a decision is about."""

    finding: Id
    view: ViewLabel | None = None
    """The ordered view that is aimed at it. None stands for ultrasound, further views or work-up."""


def unconfirmed(findings: dict[str, Finding], image: str) -> dict[str, Finding]:
    """Return the findings less each confirmed position that rested on how `image` was labelled and hung."""
    numbers = {each.number for each in findings.values() if each.image == image}
    return {
        key: each.model_copy(update={"confirmed": None}) if each.number in numbers else each
        for key, each in findings.items()
    }
