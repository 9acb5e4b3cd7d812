"""The pictures of a case: mammograms, regions cut from them, and pages of documents.

Each travels as one layered codestream.
"""

from datetime import date
from enum import StrEnum
from typing import Annotated, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from shared.imaging.geometry import Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.views import ViewLabel
from shared.record import Id, Record, new_id, one_line

MAX_PIXELS = 100_000_000  # a 24 x 30 cm film at 40 µm has 45 million
MAX_SIDE = 65_535  # DICOM's Rows and Columns are 16-bit
MIN_SIDE = 32
MAX_IMAGES = 40

Uid = Annotated[str, StringConstraints(pattern=r"^[0-9.]{0,64}$")]
Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


class Stage(StrEnum):
    """How much of a picture has arrived, in order."""

    RECEIVING = "receiving"
    FIRST_LOOK = "first_look"
    PREVIEW = "preview"
    COMPLETE = "complete"
    ORIGINAL = "original"

    @property
    def rank(self) -> int:
        return list(Stage).index(self)

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    def reaches(self, other: "Stage") -> bool:
        return self.rank >= other.rank


class Shape(NamedTuple):
    rows: int
    columns: int
    bits: int


class Received(Record):
    """What the hub holds of one picture."""

    layers: int = 0
    size_bytes: int = 0
    stage: Stage = Stage.RECEIVING
    lossless: bool = False


class Provenance(Record):
    """What an image derived from a DICOM source must carry on from it."""

    study_uid: Uid = ""
    accession: Annotated[str, one_line(16)] = ""
    sop_class_uid: Uid = ""
    sop_instance_uid: Uid = ""
    was_lossy: bool = False
    lossy_ratios: tuple[float, ...] = Field((), max_length=16)
    lossy_methods: tuple[Annotated[str, one_line(16)], ...] = Field((), max_length=16)
    magnification: float = Field(1.0, gt=0)
    manufacturer: Annotated[str, one_line(64)] = ""
    detector_type: Annotated[str, one_line(16)] = ""
    intensity_relationship: Annotated[str, one_line(16)] = ""
    intensity_sign: int | None = Field(None, ge=-1, le=1)
    burned_in_annotation: bool = True
    signed: bool = False
    """The source's values are two's complement. Here they are raised by half their range."""


class Picture(Record):
    id: Id
    rows: int = Field(gt=0, le=MAX_SIDE)
    columns: int = Field(gt=0, le=MAX_SIDE)

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        if self.rows * self.columns > MAX_PIXELS:
            raise ValueError("the picture has too many pixels")
        return self

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def whole(self) -> Box:
        return Box(x=0, y=0, width=self.columns, height=self.rows)


class Image(Picture):
    """A mammogram. All that sets how it first looks is measured on the original, so it never shifts."""

    label: ViewLabel
    greyscale: Greyscale
    spacing: Spacing | None = None
    digital: bool = False
    hanging: Orientation
    """The turn from the stored pixels to the conventional position."""
    breast: Box
    auto_window: Window
    budget_bytes: int = Field(gt=0)
    """The most that its layers take, when complete."""
    pixels_sha256: Digest
    prior_date: date | None = None
    """Set for a film from an earlier exam."""
    replaces: Id | None = None
    provenance: Provenance | None = None

    def ratio(self, size_bytes: int) -> float:
        return raw_bytes(self.rows * self.columns, self.greyscale.bits_stored) / size_bytes


class Purpose(StrEnum):
    CAD = "cad"
    REQUEST = "request"
    ORIGINAL = "original"


class Region(Record):
    """A part of an image, or all of it, cut from the original. It has the image's grey scale."""

    id: Id
    image: Id
    box: Box
    purpose: Purpose

    @classmethod
    def original_of(cls, image: Image) -> Self:
        return cls(id=new_id(), image=image.id, box=image.whole, purpose=Purpose.ORIGINAL)


class Page(Picture):
    """One page of a report, in 8-bit grey."""

    title: Annotated[str, one_line(100)] = ""
    number: int = Field(1, ge=1)


def raw_bytes(pixel_count: int, bits_stored: int) -> float:
    """What ratios are counted against. An 8-bit file counts as the 12-bit scan that it was made from."""
    return pixel_count * max(12, bits_stored) / 8
