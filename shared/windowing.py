"""From stored values to grey levels on a screen (DICOM PS3.3 C.11.2)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.greyscale import Greyscale, VoiLut, Window
from shared.mammogram import Mammogram

# Tissue this dark is the skin line, which may fade; the top keeps calcifications short of white.
_TISSUE_PERCENTILES = (2.0, 99.9)
_HEADROOM = 0.08


def tissue_window(image: Mammogram, mask: NDArray[np.bool_]) -> Window:
    """A window from the statistics of the breast alone. `mask` may be coarser than the image."""
    size = (mask.shape[1] * 2, mask.shape[0] * 2)
    sample = cv2.resize(image.pixels, size, interpolation=cv2.INTER_NEAREST_EXACT)
    inside = mask.repeat(2, axis=0).repeat(2, axis=1) & ~is_padding(sample, image.greyscale)
    brightness = image.brightness(sample[inside] if inside.any() else sample)
    dark, bright = np.percentile(brightness, _TISSUE_PERCENTILES)
    margin = max((bright - dark) * _HEADROOM, 1)
    edges = np.array([dark - margin, bright + margin])
    low, high = np.sort(
        rescale(image.greyscale.maximum - edges if image.greyscale.inverse else edges, image.greyscale)
    )
    return Window(center=round((low + high) / 2, 1), width=round(high - low, 1), function="LINEAR_EXACT")


def grey_table(greyscale: Greyscale, voi: Window | VoiLut, invert: bool = False) -> NDArray[np.uint8]:
    """The screen's grey for each stored value. Padding is black either way."""
    stored = np.arange(256 if greyscale.bits_stored == 8 else 65536)
    values = rescale(np.minimum(stored, greyscale.maximum), greyscale)
    shade = _look_up(values, voi) if isinstance(voi, VoiLut) else _apply_window(values, voi)
    if greyscale.inverse != invert:
        shade = 1 - shade
    return np.where(is_padding(stored, greyscale), 0, np.rint(shade * 255)).astype(np.uint8)


def apply_table(pixels: NDArray, table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return cv2.LUT(pixels, table)


def rescale(stored: NDArray, greyscale: Greyscale) -> NDArray[np.float64]:
    return stored * greyscale.slope + greyscale.intercept


def is_padding(stored: NDArray, greyscale: Greyscale) -> NDArray[np.bool_]:
    low, high = greyscale.padding or (1, 0)
    return (stored >= low) & (stored <= high)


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
