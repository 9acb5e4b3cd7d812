"""Dealing a JPEG 2000 picture's coded data out to other layers, without coding it again.

OpenJPEG fills layers by squared error alone. It is asked for many, the rungs of a ladder, and this module
reads from their packet headers (ISO 15444-1 B.10) how far each code-block has come at each rung. A cut gives
every code-block a rung of its own, and rising cuts are written as the layers of a standard codestream.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.imaging import codestream
from shared.imaging.codestream import Quantizer

BLOCK_SIDE = 64
MAX_SIDE = 2**15
"""Beyond this a resolution has several precincts, and so several packets a layer."""

Cut = NDArray[np.int64]
"""A rung for each code-block. At rung 0 it has nothing."""

_END_OF_HEADER = b"\xff\x92"
_NEVER = 1 << 20
_FIRST_LENGTH_BITS = 3
# Table B.4: each field that is all ones leads on to the next.
_PASS_COUNT_BITS = (1, 1, 2, 5, 7)


@dataclass(frozen=True, eq=False)
class Band:
    """One sub-band of the wavelet transform, and where its code-blocks are among the picture's."""

    level: int
    """1 is the finest."""
    high_down: bool
    high_across: bool
    grid: tuple[int, int]
    """Its code-blocks, down and across."""
    first: int
    step: float
    """The quantizer's finest, in grey levels."""
    planes: int

    @property
    def blocks(self) -> slice:
        return slice(self.first, self.first + math.prod(self.grid))

    def covers(self, mask: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """Return which code-blocks reach into a coarse mask of an image of this shape."""
        for axis, count in enumerate(self.grid):
            cells = mask.shape[axis]
            starts = np.arange(count) * (BLOCK_SIDE << self.level) * cells // shape[axis]
            mask = np.logical_or.reduceat(mask, np.minimum(starts, cells - 1), axis)
        return mask.ravel()


class Ladder:
    """A picture's code-blocks, coded at rungs of these running totals by `codestream.encode_packets`."""

    def __init__(
        self, pixels: NDArray, bits: int, rung_bytes: Sequence[int], full_bytes: float, gain: float
    ) -> None:
        header, bodies, contrast = codestream.encode_packets(pixels, bits, rung_bytes, full_bytes, gain)
        self._header = codestream.with_steps_times(header, 1 / contrast)
        self.bands = list(_bands(pixels.shape, codestream.quantizers(self._header)))
        self.top = len(bodies)
        self.size_bytes = sum(map(len, bodies))
        count = self.bands[-1].blocks.stop
        self._each = np.arange(count)
        self._data = [b""] * count
        self.planes = np.zeros(count, np.int64)
        """The bit planes that each code-block has."""
        self.passes, self._lengths = np.zeros((2, self.top + 1, count), np.int64)
        """The coding passes that each code-block has at each rung."""
        self._read(bodies, list(_bands(pixels.shape, codestream.quantizers(header))))

    def level_cut(self, rung: int) -> Cut:
        return np.full(len(self._each), rung)

    def lengths(self, cut: Cut | int) -> NDArray:
        """Return each code-block's bytes at this cut."""
        return self._lengths[cut, self._each]

    def band_bytes(self, band: Band, rungs: NDArray) -> NDArray:
        """Return the band's bytes for each row of rungs, which has one for each of its code-blocks."""
        return np.take_along_axis(self._lengths[:, band.blocks], rungs, axis=0).sum(axis=1)

    def layers(self, cuts: Sequence[Cut]) -> list[bytes]:
        """Return a layer for each of these rising cuts, laid out as `codestream.encode` does it."""
        passes = np.array([self.passes[cut, self._each] for cut in (0, *cuts)])
        lengths = [each.tolist() for each in (self.lengths(0), *map(self.lengths, cuts))]
        first_layers = np.where(passes[-1] > 0, (passes[1:] == 0).sum(axis=0), _NEVER)
        bits = _BitWriter()
        inclusion = {
            band: _TagTree.writing(first_layers[band.blocks], band.grid, bits) for band in self.bands
        }
        zeros = {
            band: _TagTree.writing(band.planes - self.planes[band.blocks], band.grid, bits)
            for band in self.bands
        }
        length_bits = [_FIRST_LENGTH_BITS] * len(self._data)
        bodies = []
        for layer, added in enumerate(np.diff(passes, axis=0).tolist()):
            body, starts, stops = [], lengths[layer], lengths[layer + 1]
            had = passes[layer].tolist()
            for resolution in _resolutions(self.bands):
                bits.put(1)
                pieces = []
                for band in resolution:
                    for block, y, x in _candidates(band, had, inclusion[band], layer):
                        if had[block]:
                            bits.put(added[block] > 0)
                        else:
                            zeros[band].value(y, x)
                        if added[block]:
                            pieces.append(self._data[block][starts[block] : stops[block]])
                            bits.put_passes(added[block])
                            length_bits[block] = bits.put_length(
                                len(pieces[-1]), added[block], length_bits[block]
                            )
                body += [bits.flush(), *pieces]
            bodies.append(b"".join(body))
        return codestream.assemble(self._header, bodies)

    def _read(self, bodies: Sequence[bytes], bands: list[Band]) -> None:
        bits = _BitReader()
        inclusion = {band: _TagTree(band.grid, bits.next_bit) for band in bands}
        zeros = {band: _TagTree(band.grid, bits.next_bit) for band in bands}
        length_bits = [_FIRST_LENGTH_BITS] * len(self._data)
        passes = [0] * len(self._data)
        for layer, body in enumerate(bodies):
            position = 0
            for resolution in _resolutions(bands):
                end = body.index(_END_OF_HEADER, position)
                bits.load(body[position:end])
                position = end + len(_END_OF_HEADER)
                for band in resolution if bits.take(1) else ():
                    for block, y, x in _candidates(band, passes, inclusion[band], layer):
                        if not passes[block]:
                            self.planes[block] = band.planes - zeros[band].value(y, x)
                        elif not bits.next_bit():
                            continue
                        added = bits.take_passes()
                        length_bits[block] += bits.take_ones()
                        length = bits.take(length_bits[block] + added.bit_length() - 1)
                        self._data[block] += body[position : position + length]
                        passes[block] += added
                        position += length
            self.passes[layer + 1], self._lengths[layer + 1] = passes, list(map(len, self._data))


def _resolutions(bands: list[Band]) -> list[list[Band]]:
    return [bands[max(0, stop - 3) : stop] for stop in range(1, len(bands) + 1, 3)]


def _bands(shape: tuple[int, ...], quantizers: Sequence[Quantizer]) -> Iterator[Band]:
    """In the codestream's order: the low band, then three for each level from the coarsest (B.5)."""
    levels, first = len(quantizers) // 3, 0
    details = [(False, True), (True, False), (True, True)]
    kinds = [(levels, (False, False)), *((level, high) for level in range(levels, 0, -1) for high in details)]
    for (level, highs), (step, planes) in zip(kinds, quantizers, strict=True):
        down, across = (
            math.ceil(math.ceil((side - high * 2 ** (level - 1)) / 2**level) / BLOCK_SIDE)
            for side, high in zip(shape, highs, strict=True)
        )
        yield Band(level, *highs, (down, across), first, step * 2 ** sum(highs), planes)
        first += down * across


def _candidates(
    band: Band, passes: list[int], inclusion: "_TagTree", layer: int
) -> Iterator[tuple[int, int, int]]:
    """The code-blocks that earlier layers hold, and those that this one is the first to, with row and column."""
    down, across = band.grid
    for y in range(down):
        x, start = 0, band.first + y * across
        while x < across:
            if passes[start + x] or not (absent := inclusion.at_least(y, x, layer + 1)):
                yield start + x, y, x
                x += 1
            else:
                x += absent


class _TagTree:
    """A grid of numbers, coded as a pyramid of minima (B.10.2). Reading and writing walk it alike.

    `settles(node, value)` reads or writes the bit that says whether a node has that value, or a greater one.
    """

    def __init__(self, grid: tuple[int, int], settles: Callable[[int, int], bool]) -> None:
        self._settles = settles
        self._levels: list[tuple[int, int, int]] = []
        count = 0
        for shift in range((max(grid) - 1).bit_length(), -1, -1):
            down, across = (math.ceil(side / 2**shift) for side in grid)
            self._levels.append((shift, count, across))
            count += down * across
        self._least, self._settled = [0] * count, [False] * count

    @classmethod
    def writing(cls, leaves: NDArray, grid: tuple[int, int], bits: "_BitWriter") -> "_TagTree":
        level = leaves.reshape(grid)
        values = level.ravel().tolist()
        while level.size > 1:
            for axis in (0, 1):
                level = np.minimum.reduceat(level, np.arange(0, level.shape[axis], 2), axis)
            values = level.ravel().tolist() + values
        return cls(grid, lambda node, value: bits.put(values[node] == value))

    def at_least(self, y: int, x: int, threshold: int) -> int:
        """How many leaves in a row from this one are now known to reach `threshold`; 0 if it is below."""
        value, least, settled = 0, self._least, self._settled
        for shift, start, across in self._levels:
            node = start + (y >> shift) * across + (x >> shift)
            if not settled[node]:
                value = max(value, least[node])
                while value < threshold and not self._settles(node, value):
                    value += 1
                least[node] = value
                if value >= threshold:
                    return (1 << shift) - x % (1 << shift)
                settled[node] = True
            value = least[node]
        return 0

    def value(self, y: int, x: int) -> int:
        self.at_least(y, x, _NEVER)
        _, start, across = self._levels[-1]
        return self._least[start + y * across + x]


class _BitReader:
    def load(self, header: bytes) -> None:
        """A byte after 0xFF holds seven bits (B.10.1)."""
        first, *rest = (
            f"{int.from_bytes(run):0{8 * len(run)}b}" for run in re.split(b"(?<=\xff)", header) if run
        )
        self._bits, self._at = first + "".join(run[1:] for run in rest), 0

    def next_bit(self, *_: int) -> bool:
        self._at += 1
        return self._bits[self._at - 1] == "1"

    def take(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def take_ones(self) -> int:
        start, self._at = self._at, self._bits.index("0", self._at) + 1
        return self._at - start - 1

    def take_passes(self) -> int:
        passes = 1
        for width in _PASS_COUNT_BITS:
            passes += (field := self.take(width))
            if field < 2**width - 1:
                break
        return passes


class _BitWriter:
    def __init__(self) -> None:
        self._bits: list[str] = []

    def put(self, bit: int) -> bool:
        self._bits.append("1" if bit else "0")
        return bool(bit)

    def put_passes(self, passes: int) -> None:
        left = passes - 1
        for width in _PASS_COUNT_BITS:
            field = min(left, 2**width - 1)
            self._bits.append(f"{field:0{width}b}")
            if field < 2**width - 1:
                break
            left -= field

    def put_length(self, length: int, passes: int, length_bits: int) -> int:
        """Return the code-block's `length_bits`, raised if this length needs more (B.10.7.1)."""
        width = length_bits + passes.bit_length() - 1
        more = max(0, length.bit_length() - width)
        self._bits.append(f"{'1' * more}0{length:0{width + more}b}")
        return length_bits + more

    def flush(self) -> bytes:
        bits, header, at, width = "".join(self._bits), bytearray(), 0, 8
        while at < len(bits) or width == 7:  # a header may not end in 0xFF
            header.append(int(bits[at : at + width].ljust(width, "0"), 2))
            at, width = at + width, 7 if header[-1] == 0xFF else 8
        self._bits.clear()
        return bytes(header)
