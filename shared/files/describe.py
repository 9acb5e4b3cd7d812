"""From a file that has been read to an image of a case: its description and its layers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.dicom.orientation import Directions, hanging_for
from shared.errors import InputError
from shared.files import ImageFile
from shared.imaging import codestream
from shared.imaging.breast import find_breast
from shared.imaging.geometry import MIRROR, Box, Orientation, Spacing
from shared.imaging.greyscale import Greyscale, Window
from shared.imaging.pictures import Digest, Image, Provenance, Stage, raw_bytes
from shared.imaging.views import Laterality, ViewLabel
from shared.imaging.windowing import tissue_window
from shared.record import Record, new_id
from shared.wire.protocol import Policy, sha256

MIN_BUDGET_BYTES = 100_000

# The running share of an image's budget at each layer. The steps between stages let the picture sharpen.
LAYERS = (
    (0.04, Stage.FIRST_LOOK),
    (0.10, Stage.FIRST_LOOK),
    (0.20, Stage.PREVIEW),
    (0.40, Stage.PREVIEW),
    (0.70, Stage.PREVIEW),
    (1.00, Stage.COMPLETE),
)


class Layered(NamedTuple):
    layers: list[bytes]
    """One for each of LAYERS."""
    lossless: bool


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

    def hanging(self, label: ViewLabel | None) -> Orientation:
        """By the DICOM tag where it fits the view, and otherwise by where the chest wall is."""
        if label is None:
            return self.upright
        tagged = hanging_for(label, self.directions) if self.directions else None
        return tagged or hanging_from(self.upright, label)

    def image(self, label: ViewLabel) -> Image:
        """With the budget of the default ratio."""
        budget = _budget(self.rows * self.columns, self.greyscale.bits_stored, Policy().ratio)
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
    )


def describe(source: ImageFile) -> Image:
    """For a file that must say its own side and view."""
    if source.mammogram.label is None:
        raise InputError(
            f"{source.name} does not say its side and view. Put them in its name, like LCC or right_mlo."
        )
    return measure(source).image(source.mammogram.label)


def hanging_from(upright: Orientation, label: ViewLabel) -> Orientation:
    """From a turn that puts the chest wall on the left, which is where a left breast's hangs."""
    return upright.then(MIRROR) if label.side is Laterality.RIGHT else upright


def budget_bytes(image: Image, ratio: float) -> int:
    return _budget(image.rows * image.columns, image.greyscale.bits_stored, ratio)


def compress(pixels: NDArray, image: Image) -> Layered:
    """Within the image's budget, and losslessly if that fits."""
    bits = image.greyscale.bits_stored
    totals = [int(share * image.budget_bytes) for share, _ in LAYERS]
    layers = codestream.encode(pixels, bits, totals)
    # Lossless coding needs more than the lossy coder's finest step does, so it can fit only where that did.
    if sum(map(len, layers)) < 0.98 * image.budget_bytes:
        exact = codestream.encode(pixels, bits, [*totals[:-1], None], reversible=True)
        if sum(map(len, exact)) <= image.budget_bytes:
            return Layered(exact, lossless=True)
    return Layered(layers, lossless=False)


def _budget(pixel_count: int, bits_stored: int, ratio: float) -> int:
    return max(MIN_BUDGET_BYTES, int(raw_bytes(pixel_count, bits_stored) / ratio))
