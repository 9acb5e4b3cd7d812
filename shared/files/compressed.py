"""JPEG, JPEG-LS and JPEG 2000 data, as DICOM and plain files hold it."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray

from shared.files.source import check_size

_JPEG = b"\xff\xd8"
_LOSSLESS, _JPEG_LS = 0xC3, 0xF7
_START_OF_FRAME = (0xC0, 0xC1, 0xC2, _LOSSLESS, 0xC9, 0xCA, _JPEG_LS)  # ITU T.81 B.1; the last is T.87's
_START_OF_SCAN, _CODING_STYLE = 0xDA, 0x52
_SIZ = b"\xff\x4f\xff\x51"

# imagecodecs loads a codec on first use, and keeps a stub for good if memory is short just then.
for _codec in ("deflate", "jpeg2k", "jpeg8", "jpegls", "lzw", "png", "zlib"):
    getattr(imagecodecs, f"{_codec}_decode")


class Coding(NamedTuple):
    """What a codestream's own header says."""

    rows: int
    columns: int
    bits: int
    components: int
    lossy_method: str
    """DICOM's term for it, or empty if nothing need have been lost."""
    is_jpeg_ls: bool = False


def coding_of(data: bytes) -> Coding:
    """Return what a codestream says of itself, without decoding it."""
    if not data.startswith(_JPEG):
        start = data.index(_SIZ)  # ITU T.800 A.5.1 and A.6.1
        columns, rows = struct.unpack_from(">II", data, start + 8)
        components, depth = struct.unpack_from(">HB", data, start + 40)
        is_reversible = data[_find(data, start + 2, (_CODING_STYLE,)) + 13]
        return Coding(rows, columns, (depth & 0x7F) + 1, components, "" if is_reversible else "ISO_15444_1")
    frame = _find(data, 2, _START_OF_FRAME)
    bits, rows, columns, components = struct.unpack_from(">BHHB", data, frame + 4)
    marker = data[frame + 1]
    if marker not in (_LOSSLESS, _JPEG_LS):
        return Coding(rows, columns, bits, components, "ISO_10918_1")
    scan = _find(data, frame, (_START_OF_SCAN,))
    is_near = marker == _JPEG_LS and data[scan + 5 + 2 * data[scan + 4]]
    return Coding(rows, columns, bits, components, "ISO_14495_1" if is_near else "", marker == _JPEG_LS)


def check_whole(path: Path, data: bytes) -> Coding:
    """Return its coding, once it is known to be whole and within the limits, whatever a file's header says."""
    coding = coding_of(data)
    check_size(path, coding.rows, coding.columns)
    if data.startswith(_JPEG):
        if data.rfind(b"\xff\xd9") < _find(data, 2, _START_OF_FRAME):  # libjpeg would fill the rest with grey
            raise EOFError
    elif not data.rstrip(b"\0\xff").endswith(b"\xff\xd9") and not data.endswith(b"\xff\xd9", 0, -1):
        raise EOFError
    return coding


def decompress(path: Path, data: bytes) -> NDArray:
    """Return a codestream's samples, in the colour space that they were coded in."""
    coding = check_whole(path, data)
    if not data.startswith(_JPEG):
        return imagecodecs.jpeg2k_decode(data, numthreads=os.cpu_count())
    if coding.is_jpeg_ls:
        return imagecodecs.jpegls_decode(data)
    space = "RGB" if coding.components == 3 else None  # libjpeg's guess at it is often wrong for DICOM
    return imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)


def grey_of(samples: NDArray) -> NDArray:
    """Return the grey of an image that is stored as colour, or that has an alpha channel."""
    if samples.ndim == 2:
        return samples
    spread = samples[::8, ::8, :3].reshape(-1, min(3, samples.shape[2])).std(axis=0)
    if samples.shape[2] < 3 or spread[1:].max() < spread[0] / 8:  # luminance, and two flat colour differences
        return samples[..., 0]
    return cv2.cvtColor(np.ascontiguousarray(samples[..., :3]), cv2.COLOR_RGB2GRAY)


def _find(data: bytes, position: int, markers: tuple[int, ...]) -> int:
    while (marker := data[position + 1]) not in markers:
        position += 1 if marker == 0xFF else 2 + int.from_bytes(data[position + 2 : position + 4])
    return position
