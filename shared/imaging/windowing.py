"""From stored values to grey levels on a screen (DICOM PS3.3 C.11.2)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.greyscale import Greyscale, VoiLut, Window
from shared.imaging.mammogram import Mammogram

# Chosen by eye on DDSM films. A sigmoid clips nothing, so the skin line and calcifications in dense tissue both stay.
_SKIN_PERCENTILE, _SKIN_SHADE, _DARKEST_SKIN_SHADE = 2.0, 0.05, 0.025
_DENSE_PERCENTILE, _DENSE_SHADE = 99.5, 0.88
_TYPICAL_SHADES = (0.35, 0.52)  # where the median of the breast's inside may fall
_RIM = 0.03  # of the image's longer side: the thin edge of the breast, and glare along the chest wall

# As shares of the grey scale: how far lossy coding moves flat padding, and padding beside an edge.
_AIR_DRIFT, _AIR_RINGING = 0.004, 0.04


def tissue_window(image: Mammogram, mask: NDArray[np.bool_]) -> Window:
    """A window from the statistics of the breast alone. `mask` may be coarser than the image."""
    greyscale, mask = image.greyscale, mask.repeat(2, axis=0).repeat(2, axis=1)
    sample = cv2.resize(image.pixels, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    brightness = image.brightness(sample)
    mask &= ~is_padding(sample, greyscale)
    rim = np.ones((2 * round(_RIM * max(mask.shape)) + 1,) * 2, np.uint8)
    core = cv2.erode(mask.view(np.uint8), rim, borderValue=0).view(bool)
    tissue = brightness[mask] if mask.any() else brightness
    inside = brightness[core] if core.sum() > 0.1 * tissue.size else tissue
    skin = np.percentile(tissue, _SKIN_PERCENTILE)
    typical, dense = np.percentile(inside, (50, _DENSE_PERCENTILE))

    # The curve is a straight line in log odds: through skin and dense tissue, unless that misplaces the median.
    low, high = _log_odds(_SKIN_SHADE), _log_odds(_DENSE_SHADE)
    per_odds = max(dense - skin, 1) / (high - low)
    darkest, lightest = map(_log_odds, _TYPICAL_SHADES)
    middle = np.clip(low + (typical - skin) / per_odds, darkest, lightest)
    per_odds = max(per_odds, (typical - skin) / (middle - _log_odds(_DARKEST_SKIN_SHADE)))
    center = typical - middle * per_odds
    center = rescale(greyscale.maximum - center if greyscale.inverse else center, greyscale)
    return Window(center=float(center), width=float(4 * per_odds * greyscale.slope), function="SIGMOID")


def window_like(voi: Window | VoiLut) -> Window:
    """For a maker's curve, the sigmoid through its quarter points, so that adjusting starts from the same look."""
    if isinstance(voi, Window):
        return voi
    rising = np.maximum.accumulate(voi.entries)
    quarters = rising[0] + np.array([0.25, 0.75]) * (rising[-1] - rising[0])
    low, high = (voi.first_value + np.searchsorted(rising, quarters)).tolist()
    return Window(center=(low + high) / 2, width=2 * max(high - low, 1) / _log_odds(0.75), function="SIGMOID")


def grey_table(greyscale: Greyscale, voi: Window | VoiLut, invert: bool = False) -> NDArray[np.uint8]:
    """The screen's grey for each stored value. Padding is black either way."""
    stored = np.arange(greyscale.maximum + 1)
    shades = shade(rescale(stored, greyscale), voi)
    if greyscale.inverse != invert:
        shades = 1 - shades
    table = np.where(is_padding(stored, greyscale), 0, np.rint(shades * 255)).astype(np.uint8)
    return table if greyscale.bits_stored == 8 else np.pad(table, (0, 65536 - len(table)), "edge")


def shade(values: NDArray, voi: Window | VoiLut) -> NDArray:
    """Return where rescaled values fall between black (0) and white (1), before any inversion."""
    return _look_up(values, voi) if isinstance(voi, VoiLut) else _apply_window(values, voi)


def window_on_stored(window: Window, slope: float, intercept: float) -> Window:
    """Return the window on stored values that does what `window` does on rescaled ones, mirrored if they fall."""
    edge = 1 if window.function == "LINEAR" else 0  # its ends are half a step in (PS3.3 C.11.2.1.2.1)
    center = (window.center - edge / 2 - intercept) / slope + edge / 2
    return window.model_copy(
        update={"center": center, "width": max(1, (window.width - edge) / abs(slope) + edge)}
    )


def find_air(pixels: NDArray, greyscale: Greyscale) -> NDArray[np.uint8]:
    """255 on the padding, even after lossy coding has moved its values. Specks of that value in tissue are 0."""
    assert greyscale.padding
    low, high = greyscale.padding
    flat, ringing = (
        cv2.inRange(pixels, low - share * greyscale.maximum, high + share * greyscale.maximum)
        for share in (_AIR_DRIFT, _AIR_RINGING)
    )
    kernel = np.ones((7, 7), np.uint8)
    body = cv2.morphologyEx(flat, cv2.MORPH_OPEN, kernel)
    _, areas = cv2.connectedComponents(body)
    at_edge = np.zeros(areas.max() + 1, np.uint8)
    at_edge[np.concatenate([areas[0], areas[-1], areas[:, 0], areas[:, -1]])] = 255
    body &= at_edge[areas]  # a saturated clip or calcification is enclosed by tissue
    return cv2.dilate(cv2.morphologyEx(body, cv2.MORPH_CLOSE, kernel, iterations=3), kernel) & ringing


def apply_table(pixels: NDArray, table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the screen's greys for stored values, by a table from `grey_table`."""
    return cv2.LUT(pixels, table)


def rescale(stored: NDArray, greyscale: Greyscale) -> NDArray[np.float64]:
    """Return stored values in the terms that windows are given in."""
    return stored * greyscale.slope + greyscale.intercept


def is_padding(stored: NDArray, greyscale: Greyscale) -> NDArray[np.bool_]:
    """Return which stored values are padding rather than picture."""
    low, high = greyscale.padding or (1, 0)
    return (stored >= low) & (stored <= high)


def _log_odds(shade: float) -> float:
    return float(np.log(shade / (1 - shade)))


def _apply_window(values: NDArray, window: Window) -> NDArray:
    if window.function == "SIGMOID":
        return (1 + np.tanh(2 * (values - window.center) / window.width)) / 2
    if window.function == "LINEAR_EXACT":
        return np.clip((values - window.center) / window.width + 0.5, 0, 1)
    return np.clip((values - window.center + 0.5) / max(window.width - 1, 1e-6) + 0.5, 0, 1)


def _look_up(values: NDArray, lut: VoiLut) -> NDArray:
    entries = np.array(lut.entries)
    positions = np.clip(values - lut.first_value, 0, len(entries) - 1).astype(int)
    return np.clip(entries[positions] / ((1 << lut.bits) - 1), 0, 1)
