"""What the mass network is taught: crops of films, half of them around a mass."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cad.dataset import LabelledImage
from cad.masses.heatmap import (
    PIXEL_MM,
    STRIDE,
    TYPICAL_RADIUS_MM,
    TestTimeAugmentation,
    heat_map_peaks,
    network_input,
)
from cad.models import Network
from cad.preprocessing import Plane, PreprocessedImage
from cad.training.augment import add_patch, lift_patch, random_pose, retone, simulated_mass, with_tissue
from cad.training.fitting import Run, as_network, fit
from cad.training.mass_network import MassNetwork, convnext, resnet
from shared.imaging.marks import MarkKind

log = logging.getLogger(__name__)

BACKBONES = ((resnet, 8e-4), (resnet, 8e-4), (convnext, 6e-4))
"""Each with its learning rate, by the fold left out. Unlike networks make unlike mistakes, which average out."""
CROPS = ((0.55, 160, 12), (0.87, 192, 9), (1.0, 288, 5))
"""(Until this share of the schedule, crop side, films a batch). Small crops show the most masses for the
work; the last, large ones accustom the network to the context that it has on a whole film."""


def train_mass_network(cases: list[LabelledImage], fold: int, checkpoint: Path, steps: int) -> nn.Module:
    """Train on every fold of `cases` but one, whose scores are then fit to stack on."""
    torch.manual_seed(fold)
    task = MassTask(
        [MassExample.of(case) for case in cases if case.fold != fold],
        [MassExample.of(case) for case in cases if case.fold == fold],
    )
    (backbone, rate), reviews = BACKBONES[fold], (0.15, 0.375, 0.625)
    return fit(
        MassNetwork(backbone()), task, checkpoint, steps=steps, learning_rate=rate, reviews=reviews, seed=fold
    )


@dataclass(frozen=True, eq=False)
class MassExample:
    """One training film, and where its masses are."""

    plane: Plane
    masses: NDArray[np.float64]
    """Rows of (x, y, half width, half height) in the plane's pixels."""

    @classmethod
    def of(cls, case: LabelledImage) -> "MassExample":
        film = PreprocessedImage(case.read())
        boxes = [film.from_source(each.corners) / PIXEL_MM for each in case.lesions_of(MarkKind.MASS)]
        masses = [[*box.mean(axis=0), *np.ptp(box, axis=0) / 2] for box in boxes]
        return cls(film.plane(PIXEL_MM), np.array(masses).reshape(-1, 4))

    def clear_of_masses(self, places: NDArray, reach: float) -> NDArray[np.bool_]:
        offsets = np.abs(places[:, None] - self.masses[:, :2])
        return ~np.all(offsets <= reach * self.masses[:, 2:], axis=2).any(axis=1)

    def somewhere(self, depth_mm: float, rng: Generator) -> NDArray:
        """A place clear of masses and, if the breast has room, this far under the skin."""
        places = rng.random((40, 2)) * self.plane.mask.shape[::-1]
        deep = self.plane.depth_mm[self.plane.index(places * PIXEL_MM)] > depth_mm
        return places[np.argmax(deep + 0.5 * self.clear_of_masses(places, 2.5))]


class MassTask:
    """Teaches the mass network from crops around masses and around its own mistakes."""

    def __init__(self, examples: list[MassExample], validation: list[MassExample]) -> None:
        self.examples, self.validation = examples, validation
        self.donors = [example for example in examples if len(example.masses)]
        self.hard: dict[int, Tensor] = {}

    def batch(self, progress: float, rng: Generator) -> Sequence[NDArray]:
        side, films = next((side, films) for until, side, films in CROPS if progress <= until)
        crops = [
            crop for i in rng.integers(len(self.examples), size=films) for crop in self._crops(i, side, rng)
        ]
        return [np.stack(part) for part in zip(*crops, strict=True)]

    def loss(self, network: Run, batch: Sequence[Tensor]) -> Tensor:
        """A focal loss in which each mass counts once, whatever its size, plus the error in its radius."""
        images, targets = batch
        logit, radius = network(images.permute(0, 3, 1, 2))[0].unbind(1)
        centre, elsewhere, true_radius = targets.unbind(1)
        chance = logit.sigmoid()
        missed = -centre * (1 - chance) * functional.logsigmoid(logit)
        false = -elsewhere * chance**2 * functional.logsigmoid(-logit)
        return (missed + false + 0.5 * centre * (radius - true_radius).abs()).sum() / (len(images) / 2)

    def _crops(self, index: int, side: int, rng: Generator) -> list[tuple[NDArray, NDArray]]:
        """One crop around a mass, and one around a likely mistake or any other place."""
        example = self.examples[index]
        tissue, masses = example.plane.tissue.copy(), example.masses
        if not len(masses) or rng.random() < 0.25:
            masses = np.vstack([masses, self._add_mass(example, tissue, rng)])
            mass = masses[-1]
        else:
            mass = rng.choice(masses)
        other = example.somewhere(0, rng)
        if len(hard := self.hard.get(int(index), ())) and rng.random() < 0.65:
            peaks = np.asarray(hard)
            weight = np.exp(peaks[:, 2] - peaks[:, 2].max())
            other = rng.choice(peaks, p=weight / weight.sum())[:2]
        elif rng.random() < 0.3:  # normal tissue is moved too, so that a seam is no sign of a mass
            donor, other = self.examples[rng.integers(len(self.examples))], example.somewhere(10, rng)
            add_patch(tissue, lift_patch(donor.plane, donor.somewhere(18, rng), mass[2:], rng) * 0.8, other)
        image = network_input(retone(with_tissue(example.plane, tissue), rng))
        return [_crop(image, masses, place, side, rng) for place in (mass[:2], other)]

    def _add_mass(self, example: MassExample, tissue: NDArray, rng: Generator) -> NDArray:
        """Put another woman's mass, or a simulated one, into `tissue`."""
        donor = self.donors[rng.integers(len(self.donors))]
        mass, place = rng.choice(donor.masses), example.somewhere(10, rng)
        radius = np.sqrt(mass[2:].prod())
        clear_of_skin = donor.plane.depth_mm[donor.plane.index(mass[:2] * PIXEL_MM)] > 1.8 * radius * PIXEL_MM
        patch = lift_patch(donor.plane, mass[:2], mass[2:], rng)
        half, core = len(patch) // 2, max(1, int(radius / 2))
        dense = patch[half - core : half + core, half - core : half + core].mean() > 0.05
        if clear_of_skin and dense and rng.random() < 0.9:
            patch *= rng.uniform(0.65, 1.1)
        else:
            radius = rng.uniform(4, 13) / PIXEL_MM
            patch = simulated_mass(radius, rng) * rng.uniform(0.1, 0.3)
        add_patch(tissue, patch, place)
        return np.r_[place, radius, radius]

    def mine_hard_examples(self, module: nn.Module) -> None:
        network = as_network(module)
        for index, example in enumerate(self.examples):
            peaks = _peaks(network, example)
            self.hard[index] = torch.from_numpy(peaks[example.clear_of_masses(peaks[:, :2], 1.5)])
        if self.validation:
            log.info(
                "films of the fold left out with a mass found, at 0.25, 0.5 and 1 false marks a film: %s",
                self._sensitivity(network),
            )

    def _sensitivity(self, network: Network) -> NDArray:
        found: list[float] = []
        false: list[float] = []
        for example in self.validation:
            peaks = _peaks(network, example)
            clear = example.clear_of_masses(peaks[:, :2], 1)
            false.extend(peaks[clear, 2])
            if len(example.masses):
                found.append(peaks[~clear, 2].max(initial=-np.inf))
        ranks = (np.array([0.25, 0.5, 1]) * len(self.validation)).astype(int)
        return np.mean(
            np.array(found)[:, None] > np.sort(false)[::-1].take(ranks, mode="clip"), axis=0
        ).round(3)


def _peaks(network: Network, example: MassExample) -> NDArray:
    """Rows of (x, y, logit) on a whole film, in the plane's pixels."""
    peaks = heat_map_peaks(example.plane, [network], 7, [TestTimeAugmentation()])
    return np.c_[peaks[:, :2] / PIXEL_MM, peaks[:, 3]]


def _crop(
    image: NDArray, masses: NDArray, place: NDArray, side: int, rng: Generator
) -> tuple[NDArray, NDArray]:
    """A crop, and for each cell its weight as a centre, its weight as no mass, and the mass's log radius."""
    # Masses in a screening set are small. Where there has been no screening, some are twice the size.
    zoom = np.exp(rng.uniform(-0.25, 0.25) if rng.random() < 0.92 else rng.uniform(0.25, 0.7))
    pose = random_pose(place, side, zoom, rng)
    gain = np.exp(rng.normal(0, (0.08, 0.15, 0.15))).astype(np.float32)
    crop = cv2.transform(cv2.warpAffine(image, pose, (side, side)), np.diag(gain))
    steps = np.arange(STRIDE / 2 - 0.5, side, STRIDE)
    cells = cv2.transform(np.dstack(np.meshgrid(steps, steps)), cv2.invertAffineTransform(pose)) + 0.5
    centre, elsewhere, radius = target = np.zeros((3, *cells.shape[:2]), np.float32)
    elsewhere[:] = 1
    for mass in masses:
        radii = np.maximum(mass[2:], 1.5 * STRIDE / zoom)
        reach2 = np.sum(((cells - mass[:2]) / radii) ** 2, axis=-1)
        core = np.exp(-reach2 / (2 * 0.3**2)) * (reach2 < 0.6**2)
        whole = 0.86 * 2 * np.pi * 0.3**2 * radii.prod() * (zoom / STRIDE) ** 2  # the sum of an uncut core
        centre += core / whole
        elsewhere *= np.clip((np.sqrt(reach2) - 0.5) / 0.8, 0, 1) ** 2
        radius[core > 0] = np.log(np.sqrt(mass[2:].prod()) * zoom * PIXEL_MM / TYPICAL_RADIUS_MM)
    return crop, target
