"""What an image is. Admission, captions, hanging, CAD and export all follow from this one value."""

from enum import StrEnum
from pathlib import Path

from shared.errors import InputError


class ImageKind(StrEnum):
    """What an image is, by its file's own attributes. The value is what messages and captions call it."""

    MAMMOGRAM = "mammogram"
    """A true 2D view, digital or film."""
    SYNTHETIC = "synthetic 2D"
    """Computed from tomosynthesis. It stands in for a true view where there is none."""
    CONTRAST = "contrast subtraction"
    """It shows where iodine was taken up, not the tissue, so it never stands in for a view."""
    RAW = "raw"
    """FOR PROCESSING. It waits for its processed twin and joins no case."""
    DOCUMENT = "document"
    TOMOSYNTHESIS = "tomosynthesis"
    QUALITY_CONTROL = "quality control"
    OTHER = "other"
    """Another modality or body part, a specimen, a report."""

    @property
    def is_view(self) -> bool:
        """Whether it can be an image of a case."""
        return self in (ImageKind.MAMMOGRAM, ImageKind.SYNTHETIC, ImageKind.CONTRAST)

    @property
    def fills_slot(self) -> bool:
        """Whether it counts as the view that its label names: in a standard slot, or as one that was ordered."""
        return self in (ImageKind.MAMMOGRAM, ImageKind.SYNTHETIC)

    @property
    def rank(self) -> int:
        """Of two images with one label, the lower takes the slot."""
        return list(ImageKind).index(self)

    @property
    def caption(self) -> str:
        """Empty for a true view."""
        return "" if self is ImageKind.MAMMOGRAM else self.value


class NotAViewError(InputError):
    """A sound file that is no view of a breast. It is passed over with this note, and holds back nothing."""

    def __init__(self, note: str, kind: ImageKind = ImageKind.OTHER, path: Path | None = None) -> None:
        super().__init__(note)
        self.kind, self.path = kind, path
