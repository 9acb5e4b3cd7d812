"""What the cluster network is taught.

Single calcifications are not labelled, so they are learnt from simulated ones. A labelled lesion says only
that a cluster lies somewhere in its box, so the box is scored by its best cell.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cad.clusters.contrast import CLUSTER_STRIDE, PIXEL_MM, SPECK_STRIDE, speck_contrast
from cad.clusters.scheme import FINE_ENOUGH_MM
from cad.dataset import LabelledImage
from cad.models import Network
from cad.preprocessing import PreprocessedImage, blur
from cad.training.augment import random_pose
from cad.training.fitting import Run, as_network, fit
from cad.training.networks import ClusterNetwork
from cad.training.specks import add_benign, add_calcifications, add_flaws, cluster_places, fade_out
from shared.errors import InputError
from shared.imaging.marks import MarkKind

log = logging.getLogger(__name__)

SIDE = 160
COARSE_FILMS = 400
"""Coarser films still show skin, film edges and fibres. This many are used, as if their pixels were finer."""


class ClusterSource(Enum):
    """What a training example shows."""

    CLUSTER = auto()
    BENIGN = auto()
    """Coarse, vascular and like calcifications."""
    MASS = auto()
    FILM = auto()
    COARSE_FILM = auto()


BATCH = {
    ClusterSource.MASS: 10,
    ClusterSource.BENIGN: 4,
    ClusterSource.FILM: 4,
    ClusterSource.COARSE_FILM: 5,
    ClusterSource.CLUSTER: 9,
}
SIMULATED_SHARE = 0.2
"""Of the windows with no calcifications of their own, this share get a simulated cluster."""


@dataclass(frozen=True, eq=False)
class ClusterExample:
    """A piece of tissue at the cluster network's pixel size."""

    source: ClusterSource
    tissue: NDArray[np.float32]
    mask: NDArray[np.bool_]
    minable: bool = True
    """False around a cancer, where the network's best finds are often real but unlabelled."""


def is_fine(case: LabelledImage) -> bool:
    return max(case.spacing.row_mm, case.spacing.column_mm) <= FINE_ENOUGH_MM


def examples_of(case: LabelledImage) -> list[ClusterExample]:
    film = PreprocessedImage(case.read())
    if not is_fine(case):
        plane = film.plane(film.pixel_mm * 0.85)
        return [ClusterExample(ClusterSource.COARSE_FILM, plane.tissue, plane.mask)]
    plane = film.plane(PIXEL_MM)
    examples = []
    for lesion in case.lesions_of(MarkKind.CALCIFICATIONS):
        corners = np.sort(film.from_source(lesion.corners), axis=0) + np.array([[-1.5], [1.5]])
        (top, bottom), (left, right) = plane.index(corners)
        box = slice(top, bottom + 1), slice(left, right + 1)
        fine = lesion.fine or not lesion.description
        if fine == lesion.needs_mark:  # the rest are ambiguous
            examples.append(
                ClusterExample(
                    ClusterSource.CLUSTER if fine else ClusterSource.BENIGN,
                    plane.tissue[box],
                    plane.mask[box],
                )
            )
    if case.lesions_of(MarkKind.CALCIFICATIONS):
        return examples
    if film.size_mm.max() > 100:
        return [ClusterExample(ClusterSource.FILM, plane.tissue, plane.mask)]
    return [
        ClusterExample(
            ClusterSource.MASS,
            plane.tissue,
            plane.mask,
            all(e.pathology != "malignant" for e in case.lesions),
        )
    ]


def train_cluster_network(cases: list[LabelledImage], fold: int, checkpoint: Path, steps: int) -> nn.Module:
    """Train on every fold of `cases` but one, whose scores are then fit to calibrate on."""
    calcified = {case.patient for case in cases if case.lesions_of(MarkKind.CALCIFICATIONS)}
    fine = [case for case in cases if is_fine(case)]
    coarse = [
        case for case in cases if case.patient not in calcified and case.fold != fold and not is_fine(case)
    ]
    taught = [case for case in fine if case.fold != fold] + coarse[:: len(coarse) // COARSE_FILMS + 1]
    torch.manual_seed(fold)
    task = ClusterTask(
        [example for case in taught for example in examples_of(case)],
        [example for case in fine if case.fold == fold for example in examples_of(case)],
    )
    reviews = (0.08, 0.2, 0.35, 0.5, 0.65, 0.8)
    return fit(
        ClusterNetwork(), task, checkpoint, steps=steps, learning_rate=2e-3, reviews=reviews, seed=fold
    )


class ClusterTask:
    """Teaches the cluster network from windows on real lesions, on simulated ones, and on its own mistakes."""

    def __init__(self, examples: list[ClusterExample], validation: list[ClusterExample]) -> None:
        self.examples, self.validation = examples, validation
        self.hard: dict[int, Tensor] = {}
        self.pools = {source: [i for i, e in enumerate(examples) if e.source == source] for source in BATCH}
        if not self.pools[ClusterSource.CLUSTER] or not (
            self.pools[ClusterSource.MASS] or self.pools[ClusterSource.FILM]
        ):
            raise InputError(
                f"Training for calcifications needs images of {FINE_ENOUGH_MM} mm or finer, with and without "
                "clusters. Add some, or pass --kind mass."
            )

    def batch(self, progress: float, rng: Generator) -> Sequence[NDArray]:
        windows: list[tuple[NDArray, ...]] = []
        backdrop = np.zeros((SIDE, SIDE), np.float32)
        for source, count in BATCH.items():
            pool = self.pools[source] or self.pools[ClusterSource.MASS] or self.pools[ClusterSource.FILM]
            for index in self._draw(pool, count, rng):
                # Other tissue fills in around a small crop, of either class, so that its size tells nothing.
                windows.append(window := self._window(index, backdrop * (rng.random() < 0.7), rng))
                if self.examples[index].source == ClusterSource.MASS and not window[1].any():
                    backdrop = window[0]
        return [np.stack(part) for part in zip(*windows, strict=True)]

    def loss(self, network: Run, batch: Sequence[Tensor]) -> Tensor:
        images, cluster, speck, no_speck = batch
        speck_logit, logit = (output[:, 0] for output in network(images[:, None]))
        chance = speck_logit.sigmoid()
        speck_loss = -speck * (1 - chance) * functional.logsigmoid(speck_logit)
        speck_loss -= no_speck * chance**2 * functional.logsigmoid(-speck_logit)
        inside = logit.masked_fill(cluster < 1, -30).logsumexp(dim=(1, 2))[(cluster == 1).any(dim=(1, 2))]
        outside = logit.masked_fill(cluster > 0, -30).logsumexp(dim=(1, 2))
        # The floors bound what a wrong label can cost: some lesions are unseen, and some unlabelled.
        missed, false = -torch.log(0.03 + inside.sigmoid()), -torch.log(0.01 + (-outside).sigmoid())
        return (missed.sum() + 2 * false.sum() + 0.15 * speck_loss.sum()) / len(images)

    def _draw(self, pool: list[int], count: int, rng: Generator) -> list[int]:
        """At random; but of two examples without a cluster, the one that fools the network more."""
        first, second = rng.choice(pool, (2, count)).tolist()
        if self.examples[pool[0]].source == ClusterSource.CLUSTER or not self.hard:
            return first
        return [
            b if self.examples[b].minable and self.hard[b][0, 2] > self.hard[a][0, 2] else a
            for a, b in zip(first, second, strict=True)
        ]

    def _window(self, index: int, backdrop: NDArray, rng: Generator) -> tuple[NDArray, ...]:
        """The input; cells that hold a cluster (1) or may (0.5); fine cells that hold a speck, or none."""
        example = self.examples[index]
        pose = random_pose(self._place(index, rng), SIDE, np.exp(rng.uniform(-0.2, 0.3)), rng)
        tissue = cv2.warpAffine(example.tissue, pose, (SIDE, SIDE), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        seen = cv2.warpAffine(example.mask.view(np.uint8), pose, (SIDE, SIDE), flags=cv2.INTER_NEAREST).view(
            bool
        )
        grain = 1.25 * float(np.abs(tissue - blur(tissue, 2)).mean())
        cluster = np.zeros((SIDE // CLUSTER_STRIDE,) * 2, np.float32)
        places = np.empty((0, 2))
        if example.source == ClusterSource.CLUSTER:
            cluster[:] = np.where(_cells(seen, CLUSTER_STRIDE) > 0.2, 1, 0.5)
        elif example.source != ClusterSource.BENIGN and seen.mean() > 0.5 and rng.random() < SIMULATED_SHARE:
            centre = rng.uniform(45, SIDE - 45, 2)
            places, seen = cluster_places(centre, rng), np.ones_like(seen)
            cells = (np.indices(cluster.shape)[::-1].transpose(1, 2, 0) + 0.5) * CLUSTER_STRIDE
            cluster[np.linalg.norm(cells[:, :, None] - places, axis=-1).min(axis=-1) < 40] = 0.5
            cluster[np.linalg.norm(cells - places.mean(axis=0), axis=-1) < 20] = 1
        elif rng.random() < 0.25:
            places = rng.uniform(8, SIDE - 8, (rng.integers(1, 3), 2))  # one or two are no cluster
        elif rng.random() < 0.3:
            seen = seen & _small_box(rng)
        places = np.array([p for p in places.clip(0, SIDE - 1) if seen[int(p[1]), int(p[0])]]).reshape(-1, 2)
        add_calcifications(tissue, places, grain, rng)
        with_benign = rng.random() < 0.12
        if with_benign:
            add_benign(tissue, grain, rng)
        if not cluster.any() and rng.random() < 0.15:
            tissue = fade_out(tissue, grain, rng)
        if rng.random() < 0.25:
            add_flaws(tissue, grain, rng)
        image = np.where(seen, speck_contrast(_rescan(tissue, grain, rng)), backdrop)
        speck = np.zeros((SIDE // SPECK_STRIDE,) * 2, np.float32)
        speck[tuple((places[:, ::-1] // SPECK_STRIDE).astype(int).T)] = 1
        unlabelled = (
            example.source in (ClusterSource.CLUSTER, ClusterSource.BENIGN)
            or not example.minable
            or with_benign
        )
        no_speck = (1 - cv2.dilate(speck, np.ones((3, 3), np.uint8))) * (not unlabelled)
        return image * np.float32(np.exp(rng.normal(0, 0.1))), cluster, speck, no_speck

    def _place(self, index: int, rng: Generator) -> NDArray:
        example = self.examples[index]
        size = np.array(example.mask.shape[::-1])
        lesion = example.source == ClusterSource.CLUSTER
        if (
            index in self.hard
            and example.minable
            and size.max() > 90
            and rng.random() < (0.9 if lesion else 0.6)
        ):
            peaks = np.asarray(self.hard[index])
            weight = np.exp((peaks[:, 2] - peaks[0, 2]) * (1 if lesion else 0.5))
            return rng.choice(peaks, p=weight / weight.sum())[:2]
        places = size / 2 + rng.uniform(-0.5, 0.5, (20, 2)) * np.maximum(size - SIDE / 2, 0) * (not lesion)
        return places[np.argmax(example.mask[tuple(places[:, ::-1].astype(int).T)])]

    def mine_hard_examples(self, module: nn.Module) -> None:
        network = as_network(module)
        self.hard = {i: torch.from_numpy(_peaks(network, example)) for i, example in enumerate(self.examples)}
        best = np.array([_peaks(network, example)[0, 2] for example in self.validation])
        true = np.array([example.source == ClusterSource.CLUSTER for example in self.validation], bool)
        if true.any() and not true.all():
            found = np.mean(best[true, None] > np.percentile(best[~true], (98, 95, 90)), axis=0).round(3)
            log.info(
                "clusters found in the fold left out, with 2, 5 and 10%% of other crops marked: %s", found
            )


def _cells(values: NDArray, stride: int) -> NDArray:
    rows, columns = values.shape
    return values.reshape(rows // stride, stride, columns // stride, stride).mean(axis=(1, 3))


def _small_box(rng: Generator) -> NDArray[np.bool_]:
    corners = cv2.boxPoints(
        (rng.uniform(50, 110, 2).tolist(), rng.uniform(35, 120, 2).tolist(), rng.uniform(0, 90))
    )
    return cv2.fillConvexPoly(np.zeros((SIDE, SIDE), np.uint8), corners.astype(np.int32), 1).view(bool)


def _rescan(tissue: NDArray, grain: float, rng: Generator) -> NDArray:
    """As a noisier, a coarser or a sharpening machine would have recorded it."""
    if rng.random() < 0.4:
        noise = rng.standard_normal(tissue.shape, np.float32)
        tissue = tissue + blur(noise, rng.uniform(0.2, 0.7)) * grain * rng.uniform(0, 1)
    if rng.random() < 0.2:
        coarse = cv2.resize(tissue, (int(SIDE / rng.uniform(1.1, 2)),) * 2, interpolation=cv2.INTER_AREA)
        tissue = cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    if rng.random() < 0.12:  # the dark rim of a breast spans few grey levels, and JPEG leaves blocks there
        step = grain * rng.uniform(0.5, 2.5) + 1e-6
        grey = np.clip((tissue - tissue.mean()) / step + 128, 0, 255).astype(np.uint8)
        packed = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(75, 99))])[1]
        tissue = np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE), np.float32) * np.float32(step)
    if rng.random() < 0.3:
        tissue = tissue + (tissue - blur(tissue, rng.uniform(1, 5))) * rng.uniform(0, 1.5)
    return tissue


def _peaks(network: Network, example: ClusterExample) -> NDArray[np.float64]:
    """Rows of (x, y, logit), best first: a few for a crop, more for a film."""
    padding = [(0, -size % 64) for size in example.mask.shape]
    image = np.pad(speck_contrast(example.tissue) * example.mask, padding)
    logit = network(image[None])[1][0]
    logit = np.where(_cells(np.pad(example.mask, padding), CLUSTER_STRIDE) > 0.2, logit, -30).astype(
        np.float32
    )
    rows, columns = np.nonzero(logit == cv2.dilate(logit, np.ones((5, 5), np.uint8)))
    best = np.argsort(-logit[rows, columns])[: 3 + example.mask.size // 30_000]
    return np.c_[(np.c_[columns, rows] + 0.5) * CLUSTER_STRIDE, logit[rows, columns]][best].astype(float)
