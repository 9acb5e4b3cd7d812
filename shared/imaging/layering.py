"""How many bytes an image gets, and how they are cut into layers."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.imaging import allocation, codestream, packets, specks
from shared.imaging.air import find_air
from shared.imaging.breast import find_breast
from shared.imaging.mammogram import Mammogram
from shared.imaging.packets import Cut, Ladder
from shared.imaging.pictures import Image, LayerPlan, Shortfall, Stage, raw_bytes
from shared.imaging.speck_errors import SpeckErrors, SpeckSample

MIN_BUDGET_BYTES = 100_000
LEAST_RATIO = 25
"""An image that needs more than its ratio to be readable gets more, down to this one."""

# The running share of an image's budget at each early layer. The step between stages lets the picture sharpen.
EARLY_LAYERS = ((0.038, Stage.FIRST_LOOK), (0.10, Stage.FIRST_LOOK), (0.195, Stage.PREVIEW))
_UNMEASURED_LAYERS = (*EARLY_LAYERS, (0.40, Stage.PREVIEW), (0.70, Stage.PREVIEW), (1.00, Stage.COMPLETE))
_RUNGS_TO_COMPLETE = 6  # from the preview, in equal ratios
_FINE_ENOUGH = 2.4  # a ladder that fills this many budgets was coded finely enough
_FULL = 0.98
_PREVIEW_RUNG = len(EARLY_LAYERS)
_COMPLETE_RUNG = _PREVIEW_RUNG + _RUNGS_TO_COMPLETE
_LABEL_DETAIL_MM = 0.21  # lettering away from the breast is legible in pixels of this size
_MOST_DISPLACED = 0.06  # of the budget: what the weighting may push out of the complete image


class Layered(NamedTuple):
    """A picture's layers, and what they amount to."""

    layers: list[bytes]
    lossless: bool
    stages: Sequence[Stage] = ()
    """What an image reaches with each layer."""
    plan: LayerPlan | None = None


def budget_bytes(pixel_count: int, bits_stored: int, ratio: float) -> int:
    """Return what an image's layers may take at this compression ratio."""
    return max(MIN_BUDGET_BYTES, int(raw_bytes(pixel_count, bits_stored) / ratio))


def compress(pixels: NDArray, image: Image) -> Layered:
    """Return an image's layers, with one that ends where it meets the speck standard. They never vary."""
    if image.spacing is None:
        return _unmeasured(pixels, image, Shortfall.NO_PIXEL_SIZE)
    mammogram = Mammogram(pixels, image.greyscale, image.spacing)
    breast = find_breast(mammogram)
    tissue = specks.deep_tissue(breast.mask, pixels.shape, image.spacing)
    if not tissue.any() or max(pixels.shape) > packets.MAX_SIDE:
        return _unmeasured(pixels, image, Shortfall.NO_TISSUE)
    bits, budget = image.greyscale.bits_stored, image.budget_bytes
    most = max(budget, budget_bytes(pixels.size, bits, LEAST_RATIO))
    air = find_air(mammogram, breast)
    sample = SpeckSample(pixels, image.spacing, tissue, seed=int(image.pixels_sha256, 16))
    ladder = Ladder(
        air.smoothed(pixels), bits, _rungs(budget, most), _FINE_ENOUGH * budget, sample.quantizer_gain()
    )
    if ladder.size_bytes < budget and (exact := _lossless(pixels, image)):
        return exact
    errors = sample.errors(ladder)
    in_breast = np.concatenate([band.covers(air.may_be_tissue, image.shape) for band in ladder.bands])
    pixel_mm = max(image.spacing.row_mm, image.spacing.column_mm)
    can_wait = ~in_breast
    for band in ladder.bands:
        can_wait[band.blocks] &= pixel_mm * 2**band.level < _LABEL_DETAIL_MM
    return _measured(ladder, _readable(ladder, errors, in_breast, budget), can_wait, budget, most)


def _rungs(budget: int, most: int) -> list[int]:
    """Running totals: the early layers, then equal ratios through the budget to past the most allowed."""
    preview = EARLY_LAYERS[-1][0]
    ratio = (1 / preview) ** (1 / _RUNGS_TO_COMPLETE)
    count = _RUNGS_TO_COMPLETE + math.ceil(math.log(1.05 * max(most / budget, _FINE_ENOUGH), ratio))
    shares = [share for share, _ in EARLY_LAYERS] + [preview * ratio**step for step in range(1, count + 1)]
    return [int(share * budget) for share in shares]


def _readable(ladder: Ladder, errors: SpeckErrors, in_breast: NDArray[np.bool_], budget: int) -> Cut | None:
    """The cut that meets the standard. Labels and film edges need no more in it than the preview gave them."""

    def up_to(rung: int) -> Cut | None:
        return allocation.weighted_cut(
            ladder, errors, _PREVIEW_RUNG, np.where(in_breast, rung, _PREVIEW_RUNG)
        )

    if (cut := allocation.early_cut(ladder, errors, _PREVIEW_RUNG)) is not None:
        return cut
    if (cut := up_to(ladder.top)) is None:
        return None
    sizes = ladder.lengths(cut)
    displaced = np.maximum(sizes - ladder.lengths(_COMPLETE_RUNG), 0).sum()
    if (
        sizes.sum() < budget
        and displaced > _MOST_DISPLACED * budget
        and (within := up_to(_COMPLETE_RUNG)) is not None
    ):
        return within
    return cut


def _measured(
    ladder: Ladder, readable: Cut | None, can_wait: NDArray[np.bool_], budget: int, most: int
) -> Layered:
    """The code-blocks that `can_wait` get nothing before the last layer."""
    early = range(1, _PREVIEW_RUNG + 1)
    cuts = [np.where(can_wait, 0, rung) for rung in early if readable is None or rung < readable.max()]
    readable = None if readable is None else np.where(can_wait, 0, readable)
    stages = [stage for _, stage in EARLY_LAYERS[: len(cuts)]]
    if readable is None or allocation.estimated_bytes(ladder, [*cuts, readable]) > most:
        return _planned(_ending_at(ladder, cuts, cuts[-1], most), stages, Shortfall.BYTE_LIMIT)
    # Complete holds all but a little of what it would without the weighting, even if that takes more bytes.
    both = allocation.estimated_bytes(ladder, [*cuts, readable, np.maximum(readable, _COMPLETE_RUNG)])
    size_bytes = min(max(budget, both - _MOST_DISPLACED * budget), most)
    if allocation.estimated_bytes(ladder, [*cuts, readable]) > _FULL * size_bytes:
        return _planned(_ending_at(ladder, cuts, readable, size_bytes), stages)
    return _planned(_ending_at(ladder, [*cuts, readable], readable, size_bytes), [*stages, Stage.READABLE])


def _ending_at(ladder: Ladder, cuts: list[Cut], least: Cut, size_bytes: float) -> list[bytes]:
    """The layers of `cuts`, and a last one that holds `least` and whatever else fits in `size_bytes`."""
    aim = size_bytes
    while True:
        last = allocation.filled(ladder, cuts, least, aim)
        layers = ladder.layers([*cuts, last])
        excess = sum(map(len, layers)) - size_bytes
        if excess <= 0 or np.array_equal(last, least):
            return layers
        aim -= excess + 0.002 * size_bytes


def _unmeasured(pixels: NDArray, image: Image, shortfall: Shortfall) -> Layered:
    totals = [int(share * image.budget_bytes) for share, _ in _UNMEASURED_LAYERS]
    layers = codestream.encode(pixels, image.greyscale.bits_stored, totals)
    if sum(map(len, layers)) < _FULL * image.budget_bytes and (exact := _lossless(pixels, image)):
        return exact
    return _planned(layers, [stage for _, stage in _UNMEASURED_LAYERS[:-1]], shortfall)


def _lossless(pixels: NDArray, image: Image) -> Layered | None:
    """None unless it fits the budget. It can only where the lossy coder's finest step did, which needs less."""
    totals = [int(share * image.budget_bytes) for share, _ in _UNMEASURED_LAYERS[:-1]]
    layers = codestream.encode(pixels, image.greyscale.bits_stored, [*totals, None], reversible=True)
    if sum(map(len, layers)) > image.budget_bytes:
        return None
    return _planned(layers, [stage for _, stage in _UNMEASURED_LAYERS[:-1]])._replace(lossless=True)


def _planned(layers: list[bytes], before_last: list[Stage], shortfall: Shortfall | None = None) -> Layered:
    stages, totals = [*before_last, Stage.COMPLETE], list(accumulate(map(len, layers)))
    readable = next(
        total for total, stage in zip(totals, stages, strict=True) if stage.reaches(Stage.READABLE)
    )
    plan = LayerPlan(readable_bytes=readable, complete_bytes=totals[-1], shortfall=shortfall)
    return Layered(layers, False, stages, plan)
