"""Layered JPEG 2000: each prefix of a picture's layers is itself a picture.

A layer is one tile-part (ISO 15444-1 A.4.2), and the first also carries the main header. So the
layers join without being parsed, and any decoder reads the result.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.errors import CodestreamError
from shared.imaging import openjpeg
from shared.imaging.pictures import Shape

_SOC, _SIZ, _COD, _QCD, _COM, _SOT, _SOD, _EOC = (
    bytes([0xFF, code]) for code in (0x4F, 0x51, 0x52, 0x5C, 0x64, 0x90, 0x93, 0xD9)
)
# Each of these starts after its segment's marker and length.
_SIZ_FIELDS = struct.Struct(">H8IHBBB")
_COD_FIELDS = struct.Struct(">BBHBBBBBB")
_SOT_FIELDS = struct.Struct(">HIBB")
_TILE_PART_HEADER_BYTES = 14
_RESOLUTIONS = 7
_HEADROOM = 4
_MANTISSA = 2048
_CODE_BLOCK_64 = 4  # the exponent, less two


class Quantizer(NamedTuple):
    """One band's finest step, less the band's gain, and its number of bit planes (ISO 15444-1 E.1)."""

    step: float
    planes: int


class Packets(NamedTuple):
    """A header and each layer's packets, with a marker after each packet's own header."""

    header: bytes
    bodies: list[bytes]
    contrast: float
    """The share of the picture's contrast about mid-grey that they hold. `with_steps_times` restores it."""


def encode(
    pixels: NDArray, bits: int, layer_bytes: Sequence[int | None], reversible: bool = False
) -> list[bytes]:
    """Return layers whose running totals stay within `layer_bytes`. Reversible ones ending in None are lossless."""
    if not reversible and (budget := layer_bytes[-1]):
        headroom = _HEADROOM * budget
        return _lossy_layers(pixels, bits, [*layer_bytes, headroom], 0.96 * headroom, marked=False)[0][:-1]
    return _layers(pixels, bits, layer_bytes, reversible, marked=False)


def encode_packets(
    pixels: NDArray, bits: int, layer_bytes: Sequence[int], full_bytes: float, gain: float
) -> Packets:
    """Return the packets of these layers. `full_bytes` is well beyond what will mostly be used of them.

    The quantizer's steps are OpenJPEG's own divided by `gain`, unless every bit plane would then fit in `full_bytes`.
    """
    (first, *rest), contrast = _lossy_layers(pixels, bits, layer_bytes, full_bytes, marked=True, gain=gain)
    start = _segments(first)[_SOT] - 4 + _TILE_PART_HEADER_BYTES
    bodies = [first[start:], *(layer[_TILE_PART_HEADER_BYTES:] for layer in rest)]
    return Packets(first[:start], bodies, contrast)


def quantizers(header: bytes) -> list[Quantizer]:
    """Return each band's quantizer, in the codestream's order (ISO 15444-1 A.6.4)."""
    bits, at = header[_depth_at(header)] + 1, _segments(header)[_QCD]
    guard_bits, count = header[at] >> 5, (int.from_bytes(header[at - 2 : at]) - 3) // 2
    fields = (divmod(each, _MANTISSA) for each in struct.unpack_from(f">{count}H", header, at + 1))
    return [
        Quantizer(2.0 ** (bits - exponent) * (1 + mantissa / _MANTISSA), guard_bits + exponent - 1)
        for exponent, mantissa in fields
    ]


def with_steps_times(header: bytes, factor: float) -> bytes:
    """Return the header with each band's step multiplied. That may change how many bit planes a band has."""
    bits, at, changed = header[_depth_at(header)] + 1, _segments(header)[_QCD] + 1, bytearray(header)
    for band, quantizer in enumerate(quantizers(header)):
        fraction, power = math.frexp(quantizer.step * factor)
        mantissa = min(round((2 * fraction - 1) * _MANTISSA), _MANTISSA - 1)
        struct.pack_into(">H", changed, at + 2 * band, (bits - power + 1) * _MANTISSA + mantissa)
    return bytes(changed)


def assemble(header: bytes, bodies: Sequence[bytes]) -> list[bytes]:
    """Return the layers that hold these packets, which have no markers, under a header from `encode_packets`."""
    head, at = bytearray(header[:-_TILE_PART_HEADER_BYTES]), _segments(header)[_COD]
    _, order, _, *others = _COD_FIELDS.unpack_from(head, at)
    _COD_FIELDS.pack_into(head, at, 0, order, len(bodies), *others)
    first, *rest = (
        _SOT + b"\0\x0a" + _SOT_FIELDS.pack(0, _TILE_PART_HEADER_BYTES + len(body), index, 0) + _SOD + body
        for index, body in enumerate(bodies)
    )
    return [bytes(head) + first, *rest]


def join(layers: Sequence[bytes]) -> bytes:
    """Return a whole, standard codestream from a picture's first layers."""
    head = bytearray(layers[0])
    struct.pack_into(">H", head, _segments(head)[_COD] + 2, len(layers))
    return b"".join([head, *layers[1:], _EOC])


def decode(codestream: bytes, level: int = 0) -> NDArray:
    """Return the pixels, with each side halved `level` times (rounding up), or as often as the picture allows."""
    levels = _COD_FIELDS.unpack_from(codestream, _segments(codestream)[_COD])[4]
    return openjpeg.decompress(codestream, min(level, levels))


def as_signed(codestream: bytes) -> bytes:
    """The same data, read as two's complement: every value falls by half the range (ISO 15444-1 G.1)."""
    return _with_depth(codestream, codestream[_depth_at(codestream)] | 0x80)


def check(layers: Sequence[bytes], shape: Shape) -> None:
    """Refuse layers not laid out as `encode` does it for `shape`, before a decoder sets memory aside."""
    try:
        segments = _segments(layers[0])
        size = _SIZ_FIELDS.unpack_from(layers[0], segments[_SIZ])
        style, order, _, _, levels, width, height, _, _ = _COD_FIELDS.unpack_from(layers[0], segments[_COD])
        tile_parts = [layers[0][segments[_SOT] - 4 :], *layers[1:]]
        headers = [(part[:4], *_SOT_FIELDS.unpack_from(part, 4), part[12:14]) for part in tile_parts]
    except struct.error as error:
        raise CodestreamError("The JPEG 2000 data is cut short.") from error
    whole = (shape.columns, shape.rows, 0, 0)
    if size[1:] != (*whole, *whole, 1, shape.bits - 1, 1, 1):
        raise CodestreamError(f"The JPEG 2000 data is not {shape.columns} x {shape.rows}, {shape.bits} bits.")
    expected = [(_SOT + b"\0\x0a", 0, len(part), index, 0, _SOD) for index, part in enumerate(tile_parts)]
    coding = (style, order, width, height)
    if headers != expected or coding != (0, 0, _CODE_BLOCK_64, _CODE_BLOCK_64) or levels >= _RESOLUTIONS:
        raise CodestreamError("The JPEG 2000 data is not one tile-part a layer.")


def _lossy_layers(
    pixels: NDArray,
    bits: int,
    layer_bytes: Sequence[int | None],
    full_bytes: float,
    marked: bool,
    gain: float = 1.0,
) -> tuple[list[bytes], float]:
    """The layers, and the share of the contrast that they hold, which is 1 for a gain of 1."""
    # OpenJPEG codes every bit plane and then throws most away. Leaving out those that hold only grain is a third
    # faster. Passing `full_bytes` shows that the layers in use ran out of bytes well before the planes did.
    if (scale := gain * 0.5 ** _bits_of_grain(pixels)) != 1:
        if scale * 2**bits > 2**16:
            scale /= 2
        depth = bits + math.ceil(math.log2(scale))
        offset = (2**depth - scale * 2**bits) / 2
        scaled = cv2.addWeighted(
            pixels, scale, pixels, 0, offset, dtype=cv2.CV_8U if depth <= 8 else cv2.CV_16U
        )
        first, *rest = layers = _layers(scaled, depth, layer_bytes, False, marked)
        if sum(map(len, layers)) > full_bytes:
            # Quantization steps are relative to the depth (ISO 15444-1 E.1.1), so this restores whole bits.
            return [_with_depth(first, bits - 1), *rest], scale * 2.0 ** (bits - depth)
    return _layers(pixels, bits, layer_bytes, False, marked), 1.0


def _layers(
    pixels: NDArray, bits: int, layer_bytes: Sequence[int | None], reversible: bool, marked: bool
) -> list[bytes]:
    resolutions = min(_RESOLUTIONS, min(pixels.shape).bit_length())
    data = bytearray(openjpeg.compress(pixels, bits, layer_bytes, resolutions, reversible, marked))
    starts = []
    position = _segments(data)[_SOT] - 4
    while data[position : position + 2] == _SOT:
        starts.append(position)
        tile, length, index, _ = _SOT_FIELDS.unpack_from(data, position + 4)
        _SOT_FIELDS.pack_into(data, position + 4, tile, length, index, 0)  # 0: any number may follow
        position += length
    return [bytes(data[start:end]) for start, end in pairwise([0, *starts[1:], position])]


def _bits_of_grain(pixels: NDArray) -> int:
    """How many low bits come to under half the usual step between neighbours. One more costs 0.1 dB."""
    steps = np.abs(np.diff(pixels[::64].astype(np.int32)))
    return max(0, int(np.log2(np.median(steps[steps > 0]))) - 1) if steps.any() else 0


def _depth_at(data: bytes) -> int:
    return _segments(data)[_SIZ] + _SIZ_FIELDS.size - 3


def _with_depth(data: bytes, ssiz: int) -> bytes:
    at = _depth_at(data)
    return data[:at] + bytes([ssiz]) + data[at + 1 :]


def _segments(data: bytes | bytearray) -> dict[bytes, int]:
    """Where the fields of each main header segment, and of the first tile-part, begin."""
    found = list(_walk(data))
    if [marker for marker, _ in found if marker != _COM] != [_SIZ, _COD, _QCD, _SOT]:
        raise CodestreamError("The JPEG 2000 header is damaged.")
    return dict(found)


def _walk(data: bytes | bytearray) -> Iterator[tuple[bytes, int]]:
    position = 2
    for _ in range(5 if data[:2] == _SOC else 0):
        if position + _TILE_PART_HEADER_BYTES > len(data):
            return
        marker = bytes(data[position : position + 2])
        yield marker, position + 4
        if marker == _SOT:
            return
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
