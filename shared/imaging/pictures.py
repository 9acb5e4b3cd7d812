"""The pictures of a case: mammograms, regions cut from them, and pages of documents.

Each travels as one layered codestream.
"""

from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, StringConstraints, model_validator

from shared.imaging.film_check import FilmWarning
from shared.imaging.geometry import Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.kinds import ImageKind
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
    READABLE = "readable"
    """Faint calcifications keep their contrast, by the measure in `shared.imaging.specks`."""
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


ReleaseStage = Literal[Stage.READABLE, Stage.COMPLETE]


class Shortfall(StrEnum):
    """Why an image is called readable once complete, though it has not been shown to meet the standard."""

    NO_PIXEL_SIZE = "no_pixel_size"
    NO_TISSUE = "no_tissue"
    BYTE_LIMIT = "byte_limit"

    @property
    def words(self) -> str:
        return {
            Shortfall.NO_PIXEL_SIZE: "fine detail not checked: no pixel size",
            Shortfall.NO_TISSUE: "fine detail not checked: too little tissue",
            Shortfall.BYTE_LIMIT: "faint specks may be blurred: the most bytes allowed fall short",
        }[self]


class LayerPlan(Record):
    """The running size at which an image reaches each of its last two stages."""

    readable_bytes: int = Field(gt=0)
    complete_bytes: int = Field(gt=0)
    shortfall: Shortfall | None = None


class Shape(NamedTuple):
    """A picture's size and depth."""

    rows: int
    columns: int
    bits: int


class Received(Record):
    """What the hub holds of one picture."""

    layers: int = 0
    size_bytes: int = 0
    stage: Stage = Stage.RECEIVING
    lossless: bool = False
    plan: LayerPlan | None = None
    """Only a mammogram has one, and not if it was compressed without being measured."""


class Provenance(Record):
    """What an image's copies must carry on from its source: a DICOM object, or a plain file that was lossy."""

    study_uid: Uid = ""
    accession: Annotated[str, one_line(16)] = ""
    issuer: Annotated[str, one_line(64)] = ""
    """Of the Patient ID."""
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
    attributes: (
        dict[Annotated[str, one_line(64)], Annotated[str, StringConstraints(max_length=1024)]] | None
    ) = Field(None, max_length=64)
    """Sex, times, descriptions and technique, by DICOM keyword. None if they were not read."""


class Picture(Record):
    """Anything that travels as one codestream."""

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
    """What its layers take at the site's ratio. They take more only if it needs more to be readable."""
    pixels_sha256: Digest
    prior_date: date | None = None
    """Set for a film from an earlier exam."""
    replaces: Id | None = None
    provenance: Provenance | None = None
    kind: ImageKind = ImageKind.MAMMOGRAM
    implant: bool | None = None
    """The file's Breast Implant Present. None where it does not say."""
    pixel_aspect: float = Field(1.0, ge=0.1, le=10)
    """A pixel's height over its width, for an image with no `spacing`. `aspect` holds for any image."""

    stored_mirrored: bool | None = None
    """Whether its DICOM tags or its source's profile say that it is stored mirrored. None if that was not noted."""
    face_down: bool = False
    """The technologist has seen it as scanned, and says that it was face down."""
    with_markers: Box | None = None
    """Encloses the breast, the lead markers and the labels."""
    repeat_reason: Annotated[str, one_line(200)] = ""
    """Why it repeats a view that the patient has already."""
    overruled: tuple[FilmWarning, ...] = Field((), max_length=len(FilmWarning))
    """The warnings in spite of which it was sent under its label."""

    @property
    def is_mirrored(self) -> bool:
        """Whether it hangs mirrored for no reason but to fit its label."""
        if self.stored_mirrored is None and self.provenance:
            return False
        return self.hanging.mirrors != bool(self.stored_mirrored)

    @property
    def fit_box(self) -> Box:
        """What fitting it to a viewport must show."""
        return self.with_markers or self.whole

    @property
    def cautions(self) -> list[str]:
        """What its caption must tell the reader about how it came to be this view."""
        mirrored = "mirrored to fit its label" + (" (scanned face down)" if self.face_down else "")
        return [
            *([mirrored] if self.is_mirrored else []),
            *([f"repeated: {self.repeat_reason}"] if self.repeat_reason else []),
            *self.overruled,
        ]

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return self.spacing.row_mm / self.spacing.column_mm if self.spacing else self.pixel_aspect

    @property
    def was_lossy(self) -> bool:
        """Whether its source had already lost detail, so that no copy of it may be called lossless."""
        return bool(self.provenance and self.provenance.was_lossy)

    @property
    def name(self) -> str:
        """Its label, and its kind unless it is a true view: `LCC synthetic 2D`."""
        return f"{self.label} {self.kind.caption}".strip()

    def ratio(self, size_bytes: int) -> float:
        return raw_bytes(self.rows * self.columns, self.greyscale.bits_stored) / size_bytes


def by_slot(images: Iterable[Image]) -> dict[ViewLabel, Image]:
    """Return the image that stands for each label: the first true view, or else the first synthetic one."""
    slots: dict[ViewLabel, Image] = {}
    for image in sorted(images, key=lambda image: image.kind.rank):
        if image.kind.fills_slot:
            slots.setdefault(image.label, image)
    return slots


class Purpose(StrEnum):
    """Why a region was cut."""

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
