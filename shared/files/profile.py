"""What a device's pixel values mean, where its files cannot say."""

from typing import Annotated, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, ConfigDict, Field

from shared.dicom.character_sets import CharacterSet
from shared.record import Record

PIXEL_SIZES_MM = (0.005, 1.0)
ANY_CASE = BeforeValidator(lambda word: str(word).lower())
_DENSITY_BITS = 12  # 850 levels for each unit of optical density, about what a laser digitizer gives


class Profile(Record):
    """How to read one source's files. A DICOM file states its own polarity, bits and response."""

    model_config = ConfigDict(extra="forbid")

    polarity: Annotated[Literal["auto", "positive", "negative"], ANY_CASE] = "auto"
    """Positive when dense tissue is shown white, as on a light box."""
    bits: int | None = Field(None, ge=8, le=16)
    response: Annotated[Literal["density", "light"], ANY_CASE] = "density"
    """What values are in proportion to: the film's optical density, or the light that it lets through."""
    pixel_size_mm: float | None = Field(None, ge=PIXEL_SIZES_MM[0], le=PIXEL_SIZES_MM[1])
    face_down: bool = False
    """Its films are always scanned face down, so they come mirrored."""
    character_set: CharacterSet | None = None
    """Of text in DICOM files that declare none."""


def significant_bits(pixels: NDArray, stated: int | None) -> tuple[NDArray, int]:
    """Find a scanner's 8 to 14 bits at either end of a 16-bit file."""
    if pixels.itemsize == 1:
        return pixels, 8
    levels = np.flatnonzero(cv2.calcHist([pixels], [0], None, [65536], [0, 65536]))
    # A negative made in 16 bits has all of its unused high bits set.
    for bits in [stated] if stated else (12, 14):
        if levels[-1] < 1 << bits or levels[0] >= 65536 - (1 << bits):
            return _narrowed(pixels & ((1 << bits) - 1), bits)
    for bits in [stated] if stated else (8, 12, 14):
        top, unused = np.divmod(levels, 1 << (16 - bits))
        stretched = np.abs(levels - top * 65535 / ((1 << bits) - 1)) <= 1
        if stated or np.ptp(unused) == 0 or (stretched.all() and len(np.unique(top)) == len(levels)):
            return _narrowed(pixels >> (16 - bits), bits)
    return pixels, 16


def to_density(light: NDArray, bits: int) -> tuple[NDArray, int]:
    """Values that are even in optical density, as compression and CAD expect. Clear film stays high."""
    levels = np.minimum(np.arange(1 << 8 * light.itemsize), (1 << bits) - 1)
    table = np.rint(np.log2(levels + 1) / bits * ((1 << _DENSITY_BITS) - 1)).astype(np.uint16)
    return table[light], _DENSITY_BITS


def _narrowed(pixels: NDArray, bits: int) -> tuple[NDArray, int]:
    return pixels.astype(np.uint8) if bits == 8 else pixels, bits
