"""TIFF, PNG, JPEG and PGM: files that hold pixels and little else."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from shared.errors import InputError
from shared.files.compressed import check_whole, coding_of, decompress, grey_of
from shared.files.profile import Profile, significant_bits, to_density
from shared.files.source import ImageFile, check_size, is_possible
from shared.imaging.geometry import ORIENTATIONS, Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import MAX_IMAGES, Provenance
from shared.imaging.views import label_in

# 72 and 96 dpi are what programs write when they do not know. No film is digitized coarser than this.
_COARSEST_MM = 0.25
_FINEST_MM = 0.005
_EXIF_TURNS = dict(zip((1, 2, 4, 3, 5, 6, 8, 7), ORIENTATIONS, strict=True))

_JPEG_FAMILY = {
    7,
    33003,
    33004,
    33005,
    34712,
}  # TIFF's numbers for JPEG and JPEG 2000, either of which may be exact
_OTHER_LOSSY = {6: "ISO_10918_1", 34892: "ISO_10918_1"}


class _Raster(NamedTuple):
    samples: NDArray
    dpi: tuple[float, float] | None = None
    exif_orientation: int | None = None
    white_is_zero: bool = False
    page: int | None = None
    page_name: str = ""
    lossy_method: str = ""
    coded_bytes: int = 0


Decoder = Callable[[Path], Iterator[_Raster]]


def decoder_for(start: bytes) -> Decoder | None:
    """By a file's first bytes, since names and extensions are often wrong."""
    return next((decode for magic, decode in _DECODERS.items() if start.startswith(magic)), None)


def read_plain(path: Path, decode: Decoder, profile: Profile) -> Iterator[ImageFile]:
    """Yield each image of a file that is not DICOM."""
    for raster in decode(path):
        turn = _EXIF_TURNS.get(raster.exif_orientation or 1, ORIENTATIONS[0])
        grey = np.ascontiguousarray(turn.apply(_grey(path, raster.samples)))
        pixels, bits = significant_bits(grey, profile.bits)
        inverse = raster.white_is_zero != (profile.polarity == "negative")
        if profile.response == "light":
            pixels, bits = to_density((1 << bits) - 1 - pixels if inverse else pixels, bits)
            inverse = False
        dpi = raster.dpi[::-1] if raster.dpi and turn.transpose else raster.dpi
        spacing = (
            Spacing.square(profile.pixel_size_mm) if profile.pixel_size_mm else _spacing(dpi, pixels.shape)
        )
        # One name cannot label several films.
        label = label_in(raster.page_name if raster.page else path.name)
        mammogram = Mammogram(pixels, Greyscale(bits_stored=bits, inverse=inverse), spacing, label)
        is_stated = profile.polarity != "auto" or profile.response == "light"
        yield ImageFile(
            path, mammogram, provenance=_losses(raster), polarity_stated=is_stated, page=raster.page
        )


def _losses(raster: _Raster) -> Provenance | None:
    if not raster.lossy_method:
        return None
    ratio = raster.samples.shape[0] * raster.samples.shape[1] * raster.samples.itemsize / raster.coded_bytes
    return Provenance(
        was_lossy=True, lossy_ratios=(round(ratio, 1),), lossy_methods=(raster.lossy_method,), attributes={}
    )


def _spacing(dpi: tuple[float, float] | None, shape: tuple[int, ...]) -> Spacing | None:
    if not dpi or not all(25.4 / _COARSEST_MM < dots <= 25.4 / _FINEST_MM for dots in dpi):
        return None
    spacing = Spacing(row_mm=25.4 / dpi[1], column_mm=25.4 / dpi[0])
    return spacing if is_possible(spacing, shape) else None


def _grey(path: Path, samples: NDArray) -> NDArray:
    if samples.dtype not in (np.uint8, np.uint16):
        # Programs that lack an unsigned 16-bit type save the same values in a signed or wider one.
        if samples.dtype.kind not in "iu" or samples.min() < 0 or samples.max() > 65535:
            raise InputError(f"{path} does not hold 8- to 16-bit grey levels. Save it as 16-bit greyscale.")
        samples = samples.astype(np.uint16)
    return grey_of(samples)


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
                _tiff_losses(tiff, page),
                sum(page.databytecounts),
            )


def _tiff_losses(tiff: tifffile.TiffFile, page: tifffile.TiffPage) -> str:
    if page.compression not in _JPEG_FAMILY:
        return _OTHER_LOSSY.get(page.compression, "")
    tiff.filehandle.seek(page.dataoffsets[0])
    return coding_of(tiff.filehandle.read(page.databytecounts[0])).lossy_method


def _png(path: Path) -> Iterator[_Raster]:
    with PngImagePlugin.PngImageFile(path) as header:
        check_size(path, header.height, header.width)
        # Pillow would cut 16-bit colour to 8 bits, and would decode the file again to look for late EXIF.
        orientation = header.getexif().get(ExifTags.Base.Orientation) if "exif" in header.info else None
        yield _Raster(imagecodecs.png_decode(path.read_bytes()), header.info.get("dpi"), orientation)


def _jpeg(path: Path) -> Iterator[_Raster]:
    data = path.read_bytes()
    coding = check_whole(path, data)
    losses: dict[str, Any] = {"lossy_method": coding.lossy_method, "coded_bytes": len(data)}
    if coding.bits > 8 or coding.is_jpeg_ls:  # beyond Pillow
        yield _Raster(decompress(path, data), **losses)
        return
    with JpegImagePlugin.JpegImageFile(path) as image:
        image.draft("L", None)
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        yield _Raster(np.asarray(image.convert("L")), image.info.get("dpi"), orientation, **losses)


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
