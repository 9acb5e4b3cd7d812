"""What reading a file gives, and the limits on it."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from shared.cases.patients import Identity
from shared.dicom.orientation import Directions
from shared.errors import InputError
from shared.files.profile import PIXEL_SIZES_MM
from shared.imaging.geometry import Spacing
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import MAX_PIXELS, MAX_SIDE, MIN_SIDE, Provenance

_LONGEST_MM = 500  # the largest film is 35 x 43 cm


@dataclass(frozen=True, eq=False)
class ImageFile:
    """One image as it was read, with what its file says about it."""

    path: Path
    mammogram: Mammogram
    patient: Identity | None = None
    exam_date: date | None = None
    provenance: Provenance | None = None
    """Present for DICOM, and for a plain file that was lossy."""
    directions: Directions | None = None
    for_processing: bool = False
    header: bytes | None = None
    """A grey DICOM file less its pixels."""
    polarity_stated: bool = False
    """By DICOM tags or a profile. Otherwise the image may be a negative."""
    face_down: bool = False
    """Its source's profile says that films are always scanned face down."""
    page: int | None = None
    """Counted from 1, in a file of several images."""

    @property
    def name(self) -> str:
        return f"{self.path}, page {self.page}" if self.page else str(self.path)


def is_possible(spacing: Spacing, shape: tuple[int, ...]) -> bool:
    """Return whether a pixel size gives the image a size that a film or a detector can have."""
    sizes_mm = spacing.row_mm, spacing.column_mm
    longest_mm = max(shape[0] * sizes_mm[0], shape[1] * sizes_mm[1])
    return (
        longest_mm <= _LONGEST_MM
        and min(sizes_mm) >= PIXEL_SIZES_MM[0]
        and max(sizes_mm) < 10 * min(sizes_mm)
    )


def check_size(path: Path, rows: int, columns: int) -> None:
    """Called with a header's word, before any pixel is decoded."""
    if rows * columns > MAX_PIXELS or max(rows, columns) > MAX_SIDE:
        raise InputError(
            f"{path} is {columns} x {rows} pixels, over the limit of {MAX_PIXELS // 10**6} megapixels and "
            f"{MAX_SIDE} a side. Scan it at 40 to 100 µm."
        )
    if min(rows, columns) < MIN_SIDE:
        raise InputError(f"{path} is only {columns} x {rows} pixels: too small to be a mammogram.")
