"""From a file that has been read to an image of a case: what is measured on it, and how it hangs."""

from dataclasses import replace

import numpy as np

from shared.dicom.orientation import Directions, hanging_for
from shared.errors import InputError
from shared.files import ImageFile
from shared.imaging.breast import find_breast
from shared.imaging.geometry import MIRROR, Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.kinds import ImageKind
from shared.imaging.layering import budget_bytes
from shared.imaging.pictures import Digest, Image, Provenance
from shared.imaging.views import Laterality, ViewLabel
from shared.imaging.windowing import tissue_window
from shared.record import Record, new_id
from shared.wire.protocol import DEFAULT_RATIO, sha256


class ImageProperties(Record):
    """All that can be measured of an image before anyone says its side and view."""

    rows: int
    columns: int
    greyscale: Greyscale
    spacing: Spacing | None
    digital: bool
    breast: Box
    auto_window: Window
    pixels_sha256: Digest
    provenance: Provenance | None
    label: ViewLabel | None
    """What its file says."""
    upright: Orientation
    directions: Directions | None
    kind: ImageKind = ImageKind.MAMMOGRAM
    implant: bool | None = None
    pixel_aspect: float = 1.0

    def hanging(self, label: ViewLabel | None) -> Orientation:
        """By the DICOM tag where it fits the view, and otherwise by where the chest wall is."""
        if label is None:
            return self.upright
        tagged = hanging_for(label, self.directions) if self.directions else None
        return tagged or hanging_from(self.upright, label)

    def image(self, label: ViewLabel, ratio: float) -> Image:
        """Return the image as it joins a case, with a new id and its byte budget at `ratio`."""
        budget = budget_bytes(self.rows * self.columns, self.greyscale.bits_stored, ratio)
        fields = {"id": new_id(), "label": label, "hanging": self.hanging(label), "budget_bytes": budget}
        return Image.model_validate(dict(self) | fields)


def measure(source: ImageFile) -> ImageProperties:
    """Find how the image lies, whether it is a negative, and its window."""
    mammogram = source.mammogram
    breast = find_breast(mammogram)
    if breast.negative and not source.polarity_stated:
        greyscale = mammogram.greyscale.model_copy(update={"inverse": not mammogram.greyscale.inverse})
        mammogram = replace(mammogram, greyscale=greyscale)
    rows, columns = mammogram.pixels.shape
    return ImageProperties(
        rows=rows,
        columns=columns,
        greyscale=mammogram.greyscale,
        spacing=mammogram.spacing,
        digital=mammogram.digital,
        breast=breast.box,
        auto_window=tissue_window(mammogram, breast.mask),
        pixels_sha256=sha256(np.ascontiguousarray(mammogram.pixels).data),
        provenance=source.provenance,
        label=mammogram.label,
        upright=breast.upright,
        directions=source.directions,
        kind=mammogram.kind,
        implant=mammogram.implant,
        pixel_aspect=mammogram.pixel_aspect,
    )


def describe(source: ImageFile, ratio: float = DEFAULT_RATIO) -> Image:
    """For a file that must say its own side and view."""
    if source.mammogram.label is None:
        raise InputError(
            f"{source.name} does not say its side and view. Put them in its name, like LCC or right_mlo."
        )
    return measure(source).image(source.mammogram.label, ratio)


def hanging_from(upright: Orientation, label: ViewLabel) -> Orientation:
    """From a turn that puts the chest wall on the left, which is where a left breast's hangs."""
    return upright.then(MIRROR) if label.side is Laterality.RIGHT else upright
