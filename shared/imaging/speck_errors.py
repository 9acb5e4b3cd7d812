"""What each rung of a ladder would do to test specks, worked out without compressing any.

The wavelet transform and the speck's filter are both linear. So a speck's error is a sum over the few
coefficients near it in each band: what the quantizer does to tissue plus speck, weighted by the filter. The
quantizer is that of the real code-block at that place. `benchmarks/readable.py` checks this against planted specks.
"""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from shared.imaging.geometry import Spacing
from shared.imaging.packets import BLOCK_SIDE, Band, Cut, Ladder
from shared.imaging.specks import STANDARD, Speck

_PLACES, _ROWS, _OFFSETS = 2048, 256, 8
_REACH = 3  # coefficients each way
_PERIOD = 64  # of the coarsest band's grid
_MARGIN_PIXELS = 4 * _PERIOD
_NEGLIGIBLE = 2e-4  # of the filter's energy
_ALIGNED_LEVEL = 2  # where the finer specks cost most bytes, from 40 to 100 µm
_LEAST_GAIN = 0.75  # or up to twice that; a higher one has more bit planes to code
_HARMLESS = 0.2  # of the error allowed


def _taps(*from_centre: float) -> NDArray:
    return np.array([*from_centre[:0:-1], *from_centre], np.float32)


# The 9/7 wavelet's low and high filters (ISO 15444-1 table J.5).
_ANALYSIS = (
    _taps(0.602949018, 0.266864118, -0.078223267, -0.016864118, 0.026748757),
    _taps(1.115087052, -0.591271763, -0.057543526, 0.091271763),
)
_SYNTHESIS = (
    _taps(1.115087052, 0.591271763, -0.057543526, -0.091271763),
    _taps(0.602949018, -0.266864118, -0.078223267, 0.016864118, 0.026748757),
)


class SpeckErrors:
    """The change in each test speck's contrast, as a share of its limit. Arrays end in size, then place."""

    def __init__(self, by_band: dict[Band, NDArray], blocks: dict[Band, NDArray], rounding: NDArray) -> None:
        self._by_band, self._blocks = by_band, blocks
        self.rounding = rounding
        """What rounding to whole grey levels adds."""

    def in_band(self, band: Band, rungs: NDArray) -> NDArray:
        """Return what the band adds for each row of rungs, which has one for each of its code-blocks."""
        at = rungs[:, self._blocks[band]] * _PLACES + np.arange(_PLACES)
        return np.stack([each.take(at) for each in self._by_band[band]], axis=1)

    def at(self, cut: Cut) -> NDArray:
        """Return the errors at this cut."""
        return sum((self.in_band(band, cut[None, band.blocks])[0] for band in self._by_band), self.rounding)


class SpeckSample:
    """Random places in an image's tissue, which is a coarse mask, and the specks that would stand there."""

    def __init__(self, pixels: NDArray, spacing: Spacing, tissue: NDArray[np.bool_], seed: int) -> None:
        chance = np.random.default_rng(seed)
        rows, inside = _sample_rows(tissue, pixels.shape, chance)
        candidates = np.flatnonzero(inside)
        row_of, x = np.divmod(
            candidates[_spread(_PLACES, len(candidates), chance).astype(int)], inside.shape[1]
        )
        x = _at_each_offset(x, pixels.shape[1], np.lexsort((chance.random(_PLACES), rows[row_of] % _OFFSETS)))
        self._pixels, self._places = pixels, np.array([rows[row_of], x])
        self._specks = [Speck(size.width_mm, spacing) for size in STANDARD]
        self._contrasts = []
        allowed = []
        for size, speck in zip(STANDARD, self._specks, strict=True):
            responses = speck.responses(pixels, rows)
            self._contrasts.append(speck.contrast(responses[inside][::4]))
            allowed.append(
                size.limit
                * np.maximum(np.abs(self._contrasts[-1] + responses[row_of, x]), self._contrasts[-1] / 20)
            )
        self._allowed = np.array(allowed, np.float32)
        self._rounding = np.array([chance.normal(0, speck.rounding, _PLACES) for speck in self._specks])

    def quantizer_gain(self) -> float:
        """Return what to divide the quantizer's steps by, so that one of them is the size of a speck's coefficient.

        Bit planes halve the step, and the standard mostly falls between two of them. On this grid it falls
        near one, which saves about 3% of the bytes. Scaling rounds the pixels again, so quiet ones are left alone.
        """
        speck, contrast = self._specks[0], self._contrasts[0]
        coefficient = _Probe(speck, contrast, _ALIGNED_LEVEL).coefficient(_ALIGNED_LEVEL)
        gain = _LEAST_GAIN * 2 ** (-math.log2(coefficient * _LEAST_GAIN) % 1)
        return gain if speck.rounding / gain < _HARMLESS * STANDARD[0].limit * contrast else 1.0

    def errors(self, ladder: Ladder) -> SpeckErrors:
        """Return what the image's ladder would do to these specks."""
        places, levels = self._places, ladder.bands[0].level
        probes = [_Probe(*each, levels) for each in zip(self._specks, self._contrasts, strict=True)]
        by_band = {
            each: np.zeros((len(STANDARD), ladder.top + 1, _PLACES), np.float32) for each in ladder.bands
        }
        blocks = {band: _blocks_at(band, places) for band in ladder.bands}
        for band, coefficients in _coefficients_near(self._pixels, places, ladder.bands):
            at = band.first + blocks[band]
            for size, probe in enumerate(probes):
                if probe.matters_in(band):
                    spots, weights = probe.near(band, places)
                    values = (coefficients + spots) / np.float32(band.step)
                    steps = _by_rung(values, weights, ladder.planes[at], ladder.passes[:, at])
                    by_band[band][size] = steps * band.step / self._allowed[size]
        return SpeckErrors(by_band, blocks, (self._rounding / self._allowed).astype(np.float32))


def typical(errors: NDArray) -> NDArray:
    """Return the median size of the errors along the last axis, steadied by averaging the values near it."""
    count = errors.shape[-1]
    return np.sort(np.abs(errors))[..., round(0.4 * count) : round(0.6 * count)].mean(axis=-1)


class _Probe:
    """One size of speck and its filter in each band, for each place that it can have on the bands' grids."""

    def __init__(self, speck: Speck, contrast: float, levels: int) -> None:
        self._height = np.float32(contrast * speck.gain)
        self._spot = [_profiles(each, _ANALYSIS, levels) for each in speck.centre]
        self._centre = [_profiles(each, _SYNTHESIS, levels) for each in speck.centre]
        self._surround = [_profiles(each, _SYNTHESIS, levels) for each in speck.surround]
        self._energy = float((speck.filter**2).sum())

    def near(self, band: Band, places: NDArray) -> tuple[NDArray, NDArray]:
        """The speck's coefficients around each place, and the filter's response to an error in each."""
        return self._near(band.level, band.high_down, band.high_across, places)

    def coefficient(self, level: int) -> float:
        """The size of the speck's coefficients at this level, weighted by what each adds to its contrast."""
        spots, weights = self._near(level, False, True, np.mgrid[: 2**level, : 2**level].reshape(2, -1))
        return float(np.average(np.abs(spots), weights=spots * weights))

    def _near(
        self, level: int, high_down: bool, high_across: bool, places: NDArray
    ) -> tuple[NDArray, NDArray]:
        down, across = places % _PERIOD
        spot, centre, surround = (
            vertical[level - 1, int(high_down)][:, None, down]
            * horizontal[level - 1, int(high_across)][None, :, across]
            for vertical, horizontal in (self._spot, self._centre, self._surround)
        )
        return self._height * spot, centre - surround

    def matters_in(self, band: Band) -> bool:
        _, weights = self.near(band, np.tile(np.arange(_PERIOD), (2, 1)))
        # A coefficient's synthesis function has a norm of about its band's spacing, halved for each high side.
        norm = 2.0 ** (band.level - band.high_down - band.high_across)
        return bool((weights**2).sum() / _PERIOD / norm**2 > _NEGLIGIBLE * self._energy)


def _sample_rows(
    tissue: NDArray[np.bool_], shape: tuple[int, ...], chance: np.random.Generator
) -> tuple[NDArray, NDArray[np.bool_]]:
    """Rows spread over the tissue at random offsets, and which of their pixels are in it."""
    cells = np.flatnonzero(tissue.any(axis=1))
    spread = _spread(_ROWS, len(cells), chance)
    chosen = cells[spread.astype(int)]
    rows = ((chosen + spread % 1) * shape[0] / tissue.shape[0]).astype(int)
    rows = _at_each_offset(
        rows, shape[0], chance.permuted(np.arange(_ROWS).reshape(-1, _OFFSETS), axis=1).ravel()
    )
    return rows, tissue[chosen][:, np.arange(shape[1]) * tissue.shape[1] // shape[1]]


def _spread(count: int, stop: int, chance: np.random.Generator) -> NDArray:
    """One random number in each of `count` equal parts of the range."""
    return (np.arange(count) + chance.random(count)) * stop / count


def _at_each_offset(positions: NDArray, stop: int, order: NDArray) -> NDArray:
    """Moved a little, so that in this order they take each offset on the wavelets' grid in turn.

    A speck's error depends twofold on that offset, so leaving it to chance would need many more specks.
    """
    return np.minimum(positions - positions % _OFFSETS + np.argsort(order) % _OFFSETS, stop - 1)


def _blocks_at(band: Band, places: NDArray) -> NDArray:
    down, across = (places >> band.level) // BLOCK_SIDE
    return np.ravel_multi_index((down, across), band.grid, mode="clip")


def _halves(rows: NDArray, taps: Sequence[NDArray]) -> list[NDArray]:
    """The low and the high half of each row's wavelet transform."""
    return [cv2.filter2D(rows, -1, each[None])[:, high::2] for high, each in enumerate(taps)]


def _profiles(profile: NDArray, taps: Sequence[NDArray], levels: int) -> NDArray:
    """A profile's coefficients around its centre: by level, low or high, coefficient, and the centre's offset."""
    start = _PERIOD * (len(profile) // _PERIOD + 5)
    centres, low = start + np.arange(_PERIOD), np.zeros((_PERIOD, 2 * start), np.float32)
    np.put_along_axis(low, centres[:, None] + np.arange(len(profile)) - len(profile) // 2, profile, axis=1)
    found = []
    for level in range(1, levels + 1):
        low, high = _halves(low, taps)
        window = (centres[:, None] >> level) + np.arange(-_REACH, _REACH + 1)
        found.append([np.take_along_axis(half, window, axis=1).T for half in (low, high)])
    return np.array(found)


def _coefficients_near(
    pixels: NDArray, places: NDArray, bands: Sequence[Band]
) -> Iterator[tuple[Band, NDArray]]:
    """Each detail band's coefficients around each place, from the patch of the level above that makes them."""
    top, left = corner = np.maximum(places.min(axis=1) - _MARGIN_PIXELS, 0) // _PERIOD * _PERIOD
    bottom, right = places.max(axis=1) + _MARGIN_PIXELS
    low, reach = pixels[top:bottom, left:right], 2 * _REACH + 6
    side, window = 2 * reach + 1, slice(reach // 2 - _REACH, reach // 2 + _REACH + 1)
    transforms = [half[:, window] for half in _halves(np.eye(side, dtype=np.float32), _ANALYSIS)]
    for level in range(1, bands[0].level + 1):
        down, across = (places - corner[:, None]) >> level << 1
        padded = cv2.copyMakeBorder(low, reach, reach, reach, reach, cv2.BORDER_REFLECT_101)
        patches = sliding_window_view(padded, (side, side))[down, across].astype(np.float32)
        for band in (each for each in bands[1:] if each.level == level):
            values = transforms[band.high_down].T @ patches @ transforms[band.high_across]
            yield band, np.ascontiguousarray(values.transpose(1, 2, 0))
        low = cv2.sepFilter2D(low, cv2.CV_32F, _ANALYSIS[0], _ANALYSIS[0])[::2, ::2].copy()


def _by_rung(values: NDArray, weights: NDArray, planes: NDArray, passes: NDArray) -> NDArray:
    """The filter's response to the quantizer's error in `values`, which are in steps, at each rung."""
    sizes, weights = np.abs(values), weights * np.sign(values)
    lost = (sizes * weights).sum(axis=(0, 1))
    kept = np.zeros(passes.shape, np.float32)
    for rung in range(1, len(passes)):
        kept[rung] = kept[rung - 1]
        changed = np.flatnonzero(passes[rung] != passes[rung - 1])
        decoded = _decoded(sizes.take(changed, axis=2), planes[changed], passes[rung, changed])
        kept[rung, changed] = np.einsum("ijk,ijk->k", decoded, weights.take(changed, axis=2))
    return kept - lost


def _decoded(sizes: NDArray, planes: NDArray, passes: NDArray) -> NDArray:
    """What a decoder makes of these magnitudes after so many coding passes (ISO 15444-1 D.3 and E.1.1.2).

    After the first plane's one pass, each has three: neighbours of what is significant, refinement, the rest.
    """
    whole, extra = np.divmod(passes - 1, 3)
    unit = np.exp2(planes - 1 - whole).astype(np.float32)
    units = sizes / unit
    significant = units >= 1
    beside = significant.copy()
    for grown in (beside, beside.swapaxes(0, 1)):
        before = grown.copy()
        grown[1:] |= before[:-1]
        grown[:-1] |= before[1:]
    is_finer = (significant & (extra == 2)) | (beside & ~significant & (extra > 0))
    scale = is_finer + np.float32(1)
    index = np.floor(units * scale)
    return (index + np.float32(0.5) * (index > 0)) / scale * unit
