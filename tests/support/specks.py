"""The speck measure itself: plant specks in an image, compress it, and see what became of them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shared.imaging import codestream, specks
from shared.imaging.breast import find_breast

PITCH_MM = 4.0
LINE_MM = 2.0


def scattered(mammogram, chance, pitch_mm=PITCH_MM):
    """Rows and columns deep in the tissue, at least half of `pitch_mm` apart and on no grid."""
    shape, spacing = np.array(mammogram.pixels.shape), mammogram.spacing
    tissue = specks.deep_tissue(find_breast(mammogram).mask, shape, spacing)
    down, across = (round(pitch_mm / each) for each in (spacing.row_mm, spacing.column_mm))
    places = np.mgrid[: shape[0] - 2 * down : down, : shape[1] - 2 * across : across].reshape(2, -1).T
    places += chance.integers((down, across)) + chance.integers((down // 2, across // 2), size=places.shape)
    return chance.permutation(places[tissue[tuple((places * tissue.shape // shape).T)]])


def responses(pixels, places, kernels):
    """To one square filter at every place, or to one for each."""
    side = kernels.shape[-1]
    patches = sliding_window_view(pixels, (side, side))[tuple((places - side // 2).T)]
    return (patches * kernels).sum(axis=(1, 2))


class Planted:
    """A copy of a mammogram's pixels with test objects in it. `groups` are (places, objects, filters)."""

    def __init__(self, mammogram, groups):
        self._groups = groups
        sign, top = -1 if mammogram.greyscale.inverse else 1, mammogram.greyscale.maximum
        self.pixels = mammogram.pixels.copy()
        for places, objects, _ in groups:
            reach = objects.shape[-1] // 2
            each = np.broadcast_to(objects, (len(places), *objects.shape[-2:]))
            for (y, x), shape in zip(places, each, strict=True):
                patch = self.pixels[y - reach : y + reach + 1, x - reach : x + reach + 1]
                patch[:] = np.clip(np.rint(patch + sign * shape), 0, top)

    def errors(self, decoded):
        """For each group, the change in each object's contrast as a share of it, either way."""
        pairs = (
            [responses(pixels, places, filters) for pixels in (self.pixels, decoded)]
            for places, _, filters in self._groups
        )
        return [np.abs(after - before) / np.maximum(np.abs(before), 1e-6) for before, after in pairs]


def plant_specks(mammogram, seed, pitch_mm=PITCH_MM):
    """One group for each size of the standard."""
    chance, groups = np.random.default_rng(seed), []
    places, sample = scattered(mammogram, chance, pitch_mm), scattered(mammogram, chance, 1.0)[:8000]
    for index, size in enumerate(specks.STANDARD):
        speck = specks.Speck(size.width_mm, mammogram.spacing)
        contrast = speck.contrast(responses(mammogram.pixels, sample, speck.filter.astype(np.float32)))
        shape = np.outer(*speck.centre) * speck.gain * contrast
        groups.append((places[index :: len(specks.STANDARD)], shape, speck.filter))
    return Planted(mammogram, groups)


def plant_lines(mammogram, seed):
    """Like spicules: as wide and as faint as the specks, 2 mm long at half height, at any angle."""
    chance, groups, spacing = np.random.default_rng(seed), [], mammogram.spacing
    places, sample = scattered(mammogram, chance, 1.5 * PITCH_MM), scattered(mammogram, chance, 1.0)[:1500]
    reach = round(LINE_MM / min(spacing.row_mm, spacing.column_mm))
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1].astype(np.float32)
    down, across = down * spacing.row_mm, across * spacing.column_mm
    turn = np.linspace(0, np.pi, 24, endpoint=False, dtype=np.float32)[:, None, None] + chance.random()
    along, aside = down * np.sin(turn) + across * np.cos(turn), down * np.cos(turn) - across * np.sin(turn)
    for index, size in enumerate(specks.STANDARD):
        line, surround = (
            0.5 ** ((2 * along / LINE_MM) ** 2 + (2 * aside / width) ** 2)
            for width in (size.width_mm, 3 * size.width_mm)
        )
        filters = line / line.sum((1, 2), keepdims=True) - surround / surround.sum((1, 2), keepdims=True)
        grain = responses(mammogram.pixels, sample, filters[np.arange(len(sample)) % len(turn)])
        contrast = specks.TIMES_THE_GRAIN * 1.4826 * np.median(np.abs(grain - np.median(grain)))
        lines = line * contrast / (line * filters).sum((1, 2), keepdims=True)
        chosen = places[index :: len(specks.STANDARD)]
        angles = np.arange(len(chosen)) % len(turn)
        groups.append((chosen, lines[angles], filters[angles]))
    return Planted(mammogram, groups)


def decode_at(layered, stage):
    """The picture as it is when it reaches this stage."""
    count = next(index for index, each in enumerate(layered.stages, 1) if each.reaches(stage))
    return codestream.decode(codestream.join(layered.layers[:count]))
