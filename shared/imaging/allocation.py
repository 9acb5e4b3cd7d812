"""Choosing cuts through a ladder: the cheapest that meets the speck standard, and the best for some bytes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shared.imaging.packets import Band, Cut, Ladder
from shared.imaging.speck_errors import SpeckErrors, typical

AIM = 0.85
"""The share of each limit that a cut is aimed at.

At the limits themselves fine lines fare worse than on the reference film at 75:1. This also puts an estimate's
errors on the side of more bytes.
"""

_HEADER_BYTES = 2.0  # for each code-block in each layer that adds to it
_GOLDEN = 0.6180339887
_PRICES = (-4.0, 7.0)  # of error, in the bytes of the cut that the search starts from, as powers of two
_WORSE_SIZE = 8  # the norm that blends the sizes' errors into about the worse of them


class _Options(NamedTuple):
    """The ways to cut one band, a row each."""

    rungs: NDArray
    size_bytes: NDArray
    errors: NDArray


def early_cut(ladder: Ladder, errors: SpeckErrors, last_rung: int) -> Cut | None:
    """Return the first cut in order of squared error that meets the standard, if one does by `last_rung`."""
    for rung in range(1, last_rung + 1):
        if meets_standard(errors, cut := ladder.level_cut(rung)):
            before = ladder.level_cut(max(1, rung - 1))
            return _bisect(before, cut, lambda each: meets_standard(errors, each))[1]
    return None


def weighted_cut(ladder: Ladder, errors: SpeckErrors, least: int, most: Cut) -> Cut | None:
    """Return about the smallest cut from rung `least` up to `most` that meets the standard, if any does.

    This weights the bands for this one image: each is cut where its bytes and the specks' error, at a
    price, add up to least. The price is raised until the standard is met.
    """
    if not meets_standard(errors, most):
        return None
    options = [_options(ladder, errors, band, least, most[band.blocks]) for band in ladder.bands]
    before, after, (low, high) = ladder.level_cut(least), most, _PRICES
    unit, chosen = float(ladder.lengths(least).sum()), [0] * len(options)
    for _ in range(8):
        middle = (low + high) / 2
        _choose(chosen, options, errors.rounding, unit * 2**middle)
        cut = np.concatenate([each.rungs[row] for each, row in zip(options, chosen, strict=True)])
        if meets_standard(errors, cut):
            high, after = middle, min(after, cut, key=lambda each: ladder.lengths(each).sum())
        else:
            low, before = middle, cut
    return _bisect(before, after, lambda each: meets_standard(errors, each))[1]


def meets_standard(errors: SpeckErrors, cut: Cut) -> bool:
    return bool(typical(errors.at(cut)).max() <= AIM)


def filled(ladder: Ladder, cuts: Sequence[Cut], least: Cut, size_bytes: float) -> Cut:
    """Return `least`, raised in order of squared error until it and `cuts` before it take about `size_bytes`."""

    def is_over(cut: Cut) -> bool:
        return estimated_bytes(ladder, [*cuts, cut]) > size_bytes

    before = least
    for rung in range(1, ladder.top + 1):
        if is_over(cut := np.maximum(least, rung)):
            return _bisect(before, cut, is_over)[0]
        before = cut
    return before


def estimated_bytes(ladder: Ladder, cuts: Sequence[Cut]) -> float:
    """Return about what the layers of these cuts take."""
    lengths = np.array([ladder.lengths(0), *map(ladder.lengths, cuts)])
    return float(lengths[-1].sum() + _HEADER_BYTES * np.count_nonzero(np.diff(lengths, axis=0)))


def _options(ladder: Ladder, errors: SpeckErrors, band: Band, least: int, most: NDArray) -> _Options:
    """Every code-block at one rung, or as near as the rungs come to one coding pass of one bit plane.

    The second kind treats quiet tissue like noisy tissue, which squared error does not.
    """
    passes_left = np.maximum(3 * ladder.planes[band.blocks] - 2, 0) - ladder.passes[:, band.blocks]
    level = [np.full(len(most), rung) for rung in range(least, ladder.top + 1)]
    left = np.arange(np.percentile(passes_left[least], 90), -1, -1)[:, None, None]
    even = np.abs(passes_left - left.round() + 0.1).argmin(axis=1)
    rungs = np.clip(np.vstack([*level, even]), least, most)
    size_bytes, distinct = np.unique(ladder.band_bytes(band, rungs), return_index=True)
    return _Options(rungs[distinct], size_bytes, errors.in_band(band, rungs[distinct]))


def _choose(chosen: list[int], options: Sequence[_Options], rounding: NDArray, price_bytes: float) -> None:
    """Give each band in turn its cheapest option beside the others', finest first, and again."""
    total = sum((each.errors[row] for each, row in zip(options, chosen, strict=True)), rounding)
    for at in [*reversed(range(len(options)))] * 2:
        totals = total - options[at].errors[chosen[at]] + options[at].errors
        error = np.linalg.norm(typical(totals), _WORSE_SIZE, axis=1)
        chosen[at] = int(np.argmin(options[at].size_bytes + price_bytes * error))
        total = totals[chosen[at]]


def _bisect(before: Cut, after: Cut, holds: Callable[[Cut], bool]) -> tuple[Cut, Cut]:
    """The cuts either side of where `holds` begins to, as code-blocks from all over move from one to the other."""
    turn = np.arange(len(before)) * _GOLDEN % 1
    low, high = 0.0, 1.0
    for _ in range(9):
        middle = (low + high) / 2
        low, high = (low, middle) if holds(np.where(turn < middle, after, before)) else (middle, high)
    return np.where(turn < low, after, before), np.where(turn < high, after, before)
