"""From a file that has been read to an image of a case: its description and its layers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared import codestream
from shared.breast import find_breast
from shared.dicom.orientation import hanging_for
from shared.errors import InputError
from shared.files import Source
from shared.geometry import MIRROR, Orientation
from shared.pictures import Image, Stage, raw_bytes
from shared.protocol import Policy, sha256
from shared.record import new_id
from shared.views import Label, Side
from shared.windowing import tissue_window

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


def describe(source: Source, label: Label | None = None) -> Image:
    """Measure how the image is to be hung and windowed. `label` outranks the file's; the ratio is the default."""
    mammogram = source.mammogram
    if (label := label or mammogram.label) is None:
        raise InputError(
            f"{source.path} does not say its side and view. Put them in its name, like LCC or right_mlo."
        )
    breast = find_breast(mammogram)
    if breast.negative and source.provenance is None:  # DICOM says its polarity; other files cannot
        greyscale = mammogram.greyscale.model_copy(update={"inverse": not mammogram.greyscale.inverse})
        mammogram = replace(mammogram, greyscale=greyscale)
    tagged = hanging_for(label, source.directions) if source.directions else None
    rows, columns = mammogram.pixels.shape
    return Image(
        id=new_id(),
        rows=rows,
        columns=columns,
        label=label,
        greyscale=mammogram.greyscale,
        spacing=mammogram.spacing,
        digital=mammogram.digital,
        hanging=tagged or hanging_from(breast.upright, label),
        breast=breast.box,
        auto_window=tissue_window(mammogram, breast.mask),
        budget_bytes=_budget(rows * columns, mammogram.greyscale.bits_stored, Policy().ratio),
        pixels_sha256=sha256(np.ascontiguousarray(mammogram.pixels)),
        provenance=source.provenance,
    )


def hanging_from(upright: Orientation, label: Label) -> Orientation:
    """From a turn that puts the chest wall on the left, which is where a left breast's hangs."""
    return upright.then(MIRROR) if label.side is Side.RIGHT else upright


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
