"""What an image's stored values mean (DICOM PS3.3 C.7.6.3 and C.11.2)."""

from itertools import accumulate
from typing import Literal

from pydantic import Field

from shared.record import Record


class Window(Record):
    """A range of rescaled values to spread from black to white, before any inversion."""

    center: float
    width: float = Field(gt=0)
    function: Literal["LINEAR", "LINEAR_EXACT", "SIGMOID"] = "LINEAR"
    name: str = Field("", max_length=64)


class VoiLut(Record):
    """A maker's grey curve. It is kept as steps between entries, which deflate ten times better."""

    first_value: int = Field(ge=-32768, le=65535)
    bits: int = Field(ge=8, le=16)
    steps: tuple[int, ...] = Field(min_length=1, max_length=65536)
    name: str = Field("", max_length=64)

    @property
    def entries(self) -> list[int]:
        return list(accumulate(self.steps))


class Greyscale(Record):
    """How an image's stored values become grey levels."""

    bits_stored: int = Field(ge=8, le=16)
    inverse: bool = False
    """True when low values are shown white (MONOCHROME1, or a negative)."""
    slope: float = Field(1.0, gt=0)
    intercept: float = 0.0
    padding: tuple[int, int] | None = None
    """The lowest and highest stored value that is padding rather than picture."""
    windows: tuple[Window, ...] = Field((), max_length=16)
    luts: tuple[VoiLut, ...] = Field((), max_length=16)

    @property
    def maximum(self) -> int:
        return (1 << self.bits_stored) - 1
