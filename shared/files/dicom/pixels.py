"""A DICOM image's stored values. Where the header and the codestream disagree, the codestream is believed."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import generate_fragments, parse_basic_offsets
from pydicom.pixels import apply_color_lut, pixel_array

from shared.dicom.values import decimals, items, number, numbers, term, values
from shared.errors import InputError
from shared.files.compressed import Coding, coding_of, decompress, grey_of
from shared.files.dicom.greyscale import signed_offset
from shared.files.source import check_size

_JPEG_FAMILY = {*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes}
_READABLE = {*_JPEG_FAMILY, *uid.UncompressedTransferSyntaxes, uid.RLELossless}


def read_pixels(path: Path, header: Dataset) -> tuple[NDArray, float]:
    """Return the grey pixels, and what one step of theirs is in the terms of the header's windows.

    The header is brought into line with what the codestream says of its depth and of its losses.
    """
    if (syntax := header.file_meta.TransferSyntaxUID) not in _READABLE:
        raise InputError(
            f"{path} is compressed as {syntax.name}, which is not supported. Save it uncompressed."
        )
    check_size(path, header.Rows, header.Columns)
    data = pydicom.dcmread(path, force=True, specific_tags=["PixelData"])
    if "PixelData" not in data:
        raise EOFError
    if syntax in _JPEG_FAMILY:
        # pydicom's plug-ins lack 12-bit JPEG, use one core, and may abort the process on damaged data.
        frame = _only_frame(data.PixelData)
        pixels, coding = decompress(path, frame), coding_of(frame)
        if pixels.shape[:2] != (header.Rows, header.Columns):
            raise InputError(f"{path} has pixels of another size than its header states. Export it again.")
        _flag_loss(header, coding, len(frame))
        pixels, scale = _fit_depth(header, grey_of(pixels), coding.bits)
    else:
        pixels, scale = _native(header, data), 1
    if term(header, "PhotometricInterpretation") == "PALETTE COLOR":
        pixels = grey_of(apply_color_lut(pixels, header))
        header.BitsStored = 8 * pixels.itemsize
    bits = max(8, header.BitsStored)
    kind: Any = np.uint8 if bits == 8 else np.uint16
    return (pixels.astype(kind) + kind(signed_offset(header))) & kind((1 << bits) - 1), scale


def _native(header: Dataset, data: Dataset) -> NDArray:
    data.update(header.group_dataset(0x0028))
    data.file_meta, data.NumberOfFrames = header.file_meta, 1
    pixels: NDArray = pixel_array(data, correct_unused_bits=False, allow_excess_frames=False)
    # Older equipment puts its bits at the high end of the word, which pydicom would cut off.
    if (unused := (header.get("HighBit") or 0) + 1 - header.BitsStored) > 0:
        pixels = pixels >> unused
    return grey_of(pixels)


def _only_frame(encapsulated: bytes) -> bytes:
    """All of the fragments, whatever the table of offsets claims."""
    buffer = io.BytesIO(encapsulated)
    parse_basic_offsets(buffer)
    return b"".join(generate_fragments(buffer))


def _flag_loss(header: Dataset, coding: Coding, size_bytes: int) -> None:
    if coding.lossy_method and term(header, "LossyImageCompression") != "01":
        raw_bytes = header.Rows * header.Columns * header.BitsAllocated / 8
        header.LossyImageCompression, header.LossyImageCompressionMethod = "01", coding.lossy_method
        header.LossyImageCompressionRatio = decimals([round(raw_bytes / size_bytes, 1)])


def _fit_depth(header: Dataset, pixels: NDArray, coded_bits: int) -> tuple[NDArray, float]:
    """For a codestream whose values pass Bits Stored: masking its high bits would turn it to noise."""
    stated, top = max(8, header.BitsStored), (1 << max(8, header.BitsStored)) - 1
    if coded_bits <= stated or signed_offset(header) or pixels.max() <= top or _has_stray_bits(pixels, top):
        return pixels, 1
    shift = min(16, coded_bits) - stated
    # The file's windows may be meant for either depth.
    is_window_deep = _window_middle(header) > top
    if not is_window_deep and not (pixels & ((1 << shift) - 1)).any():
        return pixels >> shift, 1
    header.BitsAllocated, header.BitsStored = 16, stated + shift
    is_stretched = not is_window_deep and np.percentile(pixels[::4, ::4], 95) > 2 * top
    return pixels, 1 / (1 << shift) if is_stretched else 1


def _has_stray_bits(pixels: NDArray, top: int) -> bool:
    """Bits that belong to the image carry a small step past `top`, which masking would make a leap."""
    rows = pixels[:: max(1, len(pixels) // 128)].astype(int)
    leaps = (np.abs(np.diff(rows & top)) > top / 2) & (np.abs(np.diff(rows)) < top / 2)
    return bool(leaps.mean() < 0.001)


def _window_middle(header: Dataset) -> float:
    curves = [values(item, "LUTDescriptor") for item in items(header, "VOILUTSequence")]
    middles = [
        *numbers(header, "WindowCenter"),
        *(first + (count or 65536) / 2 for count, first, _ in curves),
    ]
    slope, intercept = number(header, "RescaleSlope") or 1, number(header, "RescaleIntercept") or 0
    return (middles[0] - intercept) / slope if middles else 0
