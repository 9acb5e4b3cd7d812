"""TIFF, PNG, JPEG and PGM: files that hold pixels and little else."""

import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from shared.errors import InputError
from shared.files.source import Source, check_size
from shared.geometry import ORIENTATIONS, Spacing
from shared.greyscale import Greyscale
from shared.mammogram import Mammogram
from shared.views import Label, read_name

# 72 and 96 dpi are what programs write when they do not know. No film is digitized coarser than this.
_COARSEST_MM = 0.25
_FINEST_MM = 0.005
_EXIF_TURNS = dict(zip((1, 2, 4, 3, 5, 6, 8, 7), ORIENTATIONS, strict=True))


class _Raster(NamedTuple):
    samples: NDArray
    dpi: tuple[float, float] | None = None
    exif_orientation: int | None = None
    white_is_zero: bool = False


def decoder_for(start: bytes) -> Callable[[Path], _Raster] | None:
    """By a file's first bytes, since names and extensions are often wrong."""
    return next((decode for magic, decode in _DECODERS.items() if start.startswith(magic)), None)


def read_plain(path: Path, decode: Callable[[Path], _Raster], spacing: Spacing | None) -> Source:
    raster = decode(path)
    if raster.samples.dtype.kind != "u" or raster.samples.itemsize > 2:
        raise InputError(f"{path} does not hold 8- to 16-bit grey levels. Save it as 16-bit greyscale.")
    turn = _EXIF_TURNS.get(raster.exif_orientation or 1, ORIENTATIONS[0])
    pixels, bits = _significant_bits(np.ascontiguousarray(turn.apply(_grey(raster.samples))))
    if spacing is None and raster.dpi and min(raster.dpi) > 0:
        column_mm, row_mm = (25.4 / dpi for dpi in (raster.dpi[::-1] if turn.transpose else raster.dpi))
        if all(_FINEST_MM <= size < _COARSEST_MM for size in (row_mm, column_mm)):
            spacing = Spacing(row_mm=row_mm, column_mm=column_mm)
    side, view, modifiers = read_name(path.stem)
    label = Label(side=side, view=view, modifiers=modifiers) if side and view else None
    greyscale = Greyscale(bits_stored=bits, inverse=raster.white_is_zero)
    return Source(path, Mammogram(pixels, greyscale, spacing, label))


def _grey(samples: NDArray) -> NDArray:
    if samples.ndim == 2:
        return samples
    if samples.shape[2] < 3:
        return samples[..., 0]
    return cv2.cvtColor(np.ascontiguousarray(samples[..., :3]), cv2.COLOR_RGB2GRAY)


def _significant_bits(pixels: NDArray) -> tuple[NDArray, int]:
    """Find a scanner's 8, 12 or 14 bits at either end of a 16-bit file."""
    if pixels.itemsize == 1:
        return pixels, 8
    levels = np.flatnonzero(cv2.calcHist([pixels], [0], None, [65536], [0, 65536]))
    if levels[-1] < 1 << 12:
        return pixels, 12
    for bits in (8, 12, 14):
        top = levels >> (16 - bits)
        shifted = levels == top << (16 - bits)
        stretched = np.abs(levels - top * 65535 / ((1 << bits) - 1)) <= 1
        if shifted.all() or (stretched.all() and len(np.unique(top)) == len(levels)):
            return (pixels >> (16 - bits)).astype(np.uint8 if bits == 8 else np.uint16), bits
    return pixels, 14 if levels[-1] < 1 << 14 else 16


def _tiff(path: Path) -> _Raster:
    with tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        page = max(pages, key=lambda page: page.size)
        # Pages under a quarter of the size are thumbnails.
        if (films := sum(other.size * 4 > page.size for other in pages)) > 1:
            raise InputError(f"{path} holds {films} images. Save each view as a file of its own.")
        check_size(path, page.imagelength, page.imagewidth)
        if any(
            at + size > tiff.filehandle.size
            for at, size in zip(page.dataoffsets, page.databytecounts, strict=True)
        ):
            raise EOFError
        samples = page.asarray()
        if page.axes.startswith("S"):
            samples = np.moveaxis(samples, 0, -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = page.colormap.T[samples]
        has_unit = page.resolutionunit != tifffile.RESUNIT.NONE
        return _Raster(
            samples,
            page.get_resolution(tifffile.RESUNIT.INCH) if has_unit else None,
            page.tags.valueof("Orientation"),
            page.photometric == tifffile.PHOTOMETRIC.MINISWHITE,
        )


def _png(path: Path) -> _Raster:
    with PngImagePlugin.PngImageFile(path) as header:
        check_size(path, header.height, header.width)
        # Pillow would cut 16-bit colour to 8 bits, and would decode the file again to look for late EXIF.
        orientation = header.getexif().get(ExifTags.Base.Orientation) if "exif" in header.info else None
        return _Raster(imagecodecs.png_decode(path.read_bytes()), header.info.get("dpi"), orientation)


def _jpeg(path: Path) -> _Raster:
    data = path.read_bytes()
    position = 2
    while data[position + 1] not in (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA):  # start of frame, ITU T.81 B.1
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    bits, rows, columns = struct.unpack_from(">BHH", data, position + 4)
    check_size(path, rows, columns)
    if bits > 8:  # beyond Pillow; and this decoder does not notice a missing end
        if b"\xff\xd9" not in data[position:]:
            raise EOFError
        return _Raster(imagecodecs.jpeg8_decode(data))
    with JpegImagePlugin.JpegImageFile(path) as image:
        image.draft("L", None)
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        return _Raster(np.asarray(image.convert("L")), image.info.get("dpi"), orientation)


def _pgm(path: Path) -> _Raster:
    with PpmImagePlugin.PpmImageFile(path) as header:
        check_size(path, header.height, header.width)
    # Pillow would stretch 12-bit values to 16.
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH)
    if samples is None:
        raise EOFError
    return _Raster(samples)


_DECODERS = {
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], _tiff),
    b"\x89PNG": _png,
    b"\xff\xd8\xff": _jpeg,
    **dict.fromkeys([b"P2", b"P5", b"P6"], _pgm),
}
