"""JPEG, JPEG-LS and JPEG 2000 data, as DICOM and plain files hold it."""

import os
import struct
from pathlib import Path

import imagecodecs
from numpy.typing import NDArray

from shared.files.source import check_size

_START_OF_FRAME = (0xC0, 0xC1, 0xC2, 0xC3, 0xC9, 0xCA, 0xF7)  # ITU T.81 B.1; the last is T.87's
_JPEG_LS = 0xF7
_SIZ = b"\xff\x4f\xff\x51"


def jpeg_frame(path: Path, data: bytes) -> tuple[int, int]:
    """The frame's marker and its bits, once the data is known to be whole and within the limits."""
    position = 2
    while (marker := data[position + 1]) not in _START_OF_FRAME:
        position += 1 if marker == 0xFF else 2 + int.from_bytes(data[position + 2 : position + 4])
    bits, rows, columns = struct.unpack_from(">BHH", data, position + 4)
    check_size(path, rows, columns)
    if data.rfind(b"\xff\xd9") < position:  # libjpeg would fill what is missing with grey
        raise EOFError
    return marker, bits


def decompress(path: Path, data: bytes) -> NDArray:
    """Sizes are checked on the data's own word, which a damaged file's header may not match."""
    if data.startswith(b"\xff\xd8"):
        marker, _ = jpeg_frame(path, data)
        return imagecodecs.jpegls_decode(data) if marker == _JPEG_LS else imagecodecs.jpeg8_decode(data)
    columns, rows = struct.unpack_from(">II", data, data.index(_SIZ) + 8)
    check_size(path, rows, columns)
    if not data.rstrip(b"\0\xff").endswith(b"\xff\xd9") and not data.endswith(b"\xff\xd9", 0, -1):
        raise EOFError
    return imagecodecs.jpeg2k_decode(data, numthreads=os.cpu_count())
