"""TIFF, PNG, JPEG and PGM: files that hold pixels and little else."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from shared.errors import InputError
from shared.files.compressed import decompress, jpeg_frame
from shared.files.profile import Profile, significant_bits, to_density
from shared.files.source import ImageFile, check_size
from shared.imaging.geometry import ORIENTATIONS, Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import MAX_IMAGES
from shared.imaging.views import label_in

# 72 and 96 dpi are what programs write when they do not know. No film is digitized coarser than this.
_COARSEST_MM = 0.25
_FINEST_MM = 0.005
_EXIF_TURNS = dict(zip((1, 2, 4, 3, 5, 6, 8, 7), ORIENTATIONS, strict=True))

# A damaged file gets one message, from here.
tifffile.logger().disabled = True
logging.getLogger("imagecodecs").disabled = True
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class _Raster(NamedTuple):
    samples: NDArray
    dpi: tuple[float, float] | None = None
    exif_orientation: int | None = None
    white_is_zero: bool = False
    page: int | None = None
    page_name: str = ""


Decoder = Callable[[Path], Iterator[_Raster]]


def decoder_for(start: bytes) -> Decoder | None:
    """By a file's first bytes, since names and extensions are often wrong."""
    return next((decode for magic, decode in _DECODERS.items() if start.startswith(magic)), None)


def read_plain(path: Path, decode: Decoder, profile: Profile) -> Iterator[ImageFile]:
    for raster in decode(path):
        turn = _EXIF_TURNS.get(raster.exif_orientation or 1, ORIENTATIONS[0])
        grey = np.ascontiguousarray(turn.apply(_grey(path, raster.samples)))
        pixels, bits = significant_bits(grey, profile.bits)
        inverse = raster.white_is_zero != (profile.polarity == "negative")
        if profile.response == "light":
            pixels, bits = to_density((1 << bits) - 1 - pixels if inverse else pixels, bits)
            inverse = False
        dpi = raster.dpi[::-1] if raster.dpi and turn.transpose else raster.dpi
        spacing = Spacing.square(profile.pixel_size_mm) if profile.pixel_size_mm else _spacing(dpi)
        # One name cannot label several films.
        label = label_in(raster.page_name if raster.page else path.name)
        mammogram = Mammogram(pixels, Greyscale(bits_stored=bits, inverse=inverse), spacing, label)
        is_stated = profile.polarity != "auto" or profile.response == "light"
        yield ImageFile(path, mammogram, polarity_stated=is_stated, page=raster.page)


def _spacing(dpi: tuple[float, float] | None) -> Spacing | None:
    if not dpi or not all(25.4 / _COARSEST_MM < dots <= 25.4 / _FINEST_MM for dots in dpi):
        return None
    return Spacing(row_mm=25.4 / dpi[1], column_mm=25.4 / dpi[0])


def _grey(path: Path, samples: NDArray) -> NDArray:
    if samples.dtype not in (np.uint8, np.uint16):
        # Programs that lack an unsigned 16-bit type save the same values in a signed or wider one.
        if samples.dtype.kind not in "iu" or samples.min() < 0 or samples.max() > 65535:
            raise InputError(f"{path} does not hold 8- to 16-bit grey levels. Save it as 16-bit greyscale.")
        samples = samples.astype(np.uint16)
    if samples.ndim == 2:
        return samples
    if samples.shape[2] < 3:
        return samples[..., 0]
    return cv2.cvtColor(np.ascontiguousarray(samples[..., :3]), cv2.COLOR_RGB2GRAY)


def _tiff(path: Path) -> Iterator[_Raster]:
    with tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        largest = max(page.imagelength * page.imagewidth for page in pages)
        # Pages that say so, or are under a tenth of the size, are thumbnails.
        films = [
            page
            for page in pages
            if page.imagelength * page.imagewidth * 10 > largest and not page.is_reduced
        ] or pages[:1]
        if len(films) > MAX_IMAGES:
            raise InputError(f"{path} holds {len(films)} images, and a case takes {MAX_IMAGES}.")
        for page in films:
            check_size(path, page.imagelength, page.imagewidth)
            if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > tiff.filehandle.size:
                raise EOFError
        for number, page in enumerate(films, 1):
            samples = page.asarray()
            if page.axes.startswith("S"):
                samples = np.moveaxis(samples, 0, -1)
            if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
                samples = page.colormap.T[samples]
            has_unit = page.resolutionunit != tifffile.RESUNIT.NONE
            yield _Raster(
                samples,
                page.get_resolution(tifffile.RESUNIT.INCH) if has_unit else None,
                page.tags.valueof("Orientation"),
                page.photometric == tifffile.PHOTOMETRIC.MINISWHITE,
                number if len(films) > 1 else None,
                str(page.tags.valueof("PageName", "")),
            )


def _png(path: Path) -> Iterator[_Raster]:
    with PngImagePlugin.PngImageFile(path) as header:
        check_size(path, header.height, header.width)
        # Pillow would cut 16-bit colour to 8 bits, and would decode the file again to look for late EXIF.
        orientation = header.getexif().get(ExifTags.Base.Orientation) if "exif" in header.info else None
        yield _Raster(imagecodecs.png_decode(path.read_bytes()), header.info.get("dpi"), orientation)


def _jpeg(path: Path) -> Iterator[_Raster]:
    data = path.read_bytes()
    _, bits = jpeg_frame(path, data)
    if bits > 8:  # beyond Pillow
        yield _Raster(decompress(path, data))
        return
    with JpegImagePlugin.JpegImageFile(path) as image:
        image.draft("L", None)
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        yield _Raster(np.asarray(image.convert("L")), image.info.get("dpi"), orientation)


def _pgm(path: Path) -> Iterator[_Raster]:
    with PpmImagePlugin.PpmImageFile(path) as header:
        check_size(path, header.height, header.width)
    # Pillow would stretch 12-bit values to 16.
    samples = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_ANYDEPTH)
    if samples is None:
        raise EOFError
    yield _Raster(samples)


_DECODERS: dict[bytes, Decoder] = {
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], _tiff),
    b"\x89PNG": _png,
    b"\xff\xd8\xff": _jpeg,
    **{kind + space: _pgm for kind in (b"P2", b"P5", b"P6") for space in (b"\n", b"\r", b" ")},
}
