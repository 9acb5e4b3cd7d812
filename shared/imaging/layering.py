"""How many bytes an image gets, and how they are cut into layers."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from shared.imaging import codestream
from shared.imaging.pictures import Image, LayerPlan, Stage, raw_bytes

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
    """A picture's layers, and what they amount to."""

    layers: list[bytes]
    lossless: bool
    stages: Sequence[Stage] = ()
    """What an image reaches with each layer."""
    plan: LayerPlan | None = None


def budget_bytes(pixel_count: int, bits_stored: int, ratio: float) -> int:
    """Return the most that an image's layers may take at this compression ratio."""
    return max(MIN_BUDGET_BYTES, int(raw_bytes(pixel_count, bits_stored) / ratio))


def compress(pixels: NDArray, image: Image) -> Layered:
    """Within the image's budget, and losslessly if that fits."""
    bits = image.greyscale.bits_stored
    totals = [int(share * image.budget_bytes) for share, _ in LAYERS]
    layers = codestream.encode(pixels, bits, totals)
    # Lossless coding needs more than the lossy coder's finest step does, so it can fit only where that did.
    if sum(map(len, layers)) < 0.98 * image.budget_bytes:
        exact = codestream.encode(pixels, bits, [*totals[:-1], None], reversible=True)
        if sum(map(len, exact)) <= image.budget_bytes:
            return Layered(exact, True, [stage for _, stage in LAYERS])
    return Layered(layers, False, [stage for _, stage in LAYERS])
