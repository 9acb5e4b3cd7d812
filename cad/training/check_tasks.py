"""What the two networks of the film check are taught."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from cad.check.film import PIXEL_MM
from cad.check.marker import READINGS, STRIP, words_on
from cad.check.view import thumbnail
from cad.dataset import LabelledImage
from cad.preprocessing import Plane, PreprocessedImage
from cad.training.augment import retone
from cad.training.fitting import Run, fit, runner
from cad.training.markers import drawn_words
from cad.training.networks import SmallClassifier
from shared.imaging.views import View, ViewLabel

log = logging.getLogger(__name__)

NO_SIDE = READINGS.index(None)


@dataclass(frozen=True, eq=False)
class CheckExample:
    """What the check sees of one labelled film."""

    label: ViewLabel
    plane: Plane
    words: list[NDArray[np.float32]]

    @classmethod
    def of(cls, case: LabelledImage) -> "CheckExample":
        film = PreprocessedImage(replace(case.read(), label=None))
        return cls(case.label, film.plane(2 * PIXEL_MM), words_on(film))


def train_view_network(examples: list[CheckExample], checkpoint: Path, steps: int) -> nn.Module:
    """Return a network that gives the logit of an MLO view."""
    torch.manual_seed(0)
    task = ViewTask([each for each in examples if each.label.view in (View.CC, View.MLO)])
    return fit(SmallClassifier(2, 1), task, checkpoint, steps=steps, learning_rate=3e-3, reviews=(), seed=0)


def train_marker_network(examples: list[CheckExample], checkpoint: Path, steps: int) -> nn.Module:
    """Return a network that gives a logit for each of `READINGS`."""
    torch.manual_seed(0)
    network, task = SmallClassifier(1, len(READINGS)), MarkerTask(examples, drawn=5 * steps + 100)
    return fit(
        network,
        task,
        checkpoint,
        steps=steps,
        learning_rate=4e-3,
        reviews=(0.25, 0.4, 0.55, 0.7, 0.85),
        seed=0,
    )


class ViewTask:
    """Teaches CC against MLO, on breasts that are retoned, trimmed, leant and turned over."""

    def __init__(self, examples: list[CheckExample]) -> None:
        self.examples = examples
        self.hard: dict[int, Tensor] = {}

    def batch(self, progress: float, rng: Generator) -> Sequence[NDArray]:
        drawn = [self.examples[i] for i in rng.integers(len(self.examples), size=24)]
        oblique = np.array([0.99 if each.label.view is View.MLO else 0.01 for each in drawn], np.float32)
        return np.stack([_varied(each.plane, rng) for each in drawn]), oblique

    def loss(self, network: Run, batch: Sequence[Tensor]) -> Tensor:
        images, oblique = batch
        return functional.binary_cross_entropy_with_logits(network(images)[0][:, 0], oblique)

    def mine_hard_examples(self, module: nn.Module) -> None:
        """Every film is drawn equally often."""


def _varied(plane: Plane, rng: Generator) -> NDArray:
    small = thumbnail(retone(plane, rng) if rng.random() < 0.5 else plane)
    rows, columns = small.shape[1:]
    pose = cv2.getRotationMatrix2D((0, rows / 2), rng.normal(0, 3), 1)
    pose[:, :2] *= np.exp(rng.uniform(-0.05, 0.15, (2, 1)))
    pose[:, 2] += rng.uniform(-4, 0), rng.uniform(-8, 2)
    posed = [cv2.warpAffine(each, pose, (columns, rows), borderMode=cv2.BORDER_REPLICATE) for each in small]
    return np.stack(posed)[:, :: rng.choice([-1, 1])]


class MarkerTask:
    """Teaches drawn markers first, then also the words on real films.

    A film's label says its side, but not which word shows it or whether any does. So a real word is taught as
    that side only once the network reads it so. Otherwise it could learn the side from how a marker is cut off.
    """

    def __init__(self, examples: list[CheckExample], drawn: int) -> None:
        rng = np.random.default_rng(0)
        made = [word for _ in range(drawn) for word in drawn_words(rng)]
        self.drawn = np.array([word for word, _ in made], np.float32)
        self.drawn_readings = np.array([READINGS.index(side) for _, side in made])
        self.real = np.array([word for each in examples for word in each.words] or self.drawn[:0], np.float32)
        self.sides = np.array([READINGS.index(each.label.side) for each in examples for _ in each.words], int)
        self.hard: dict[int, Tensor] = {}
        """Under 0, which of the real words the network reads as their film's side."""

    def batch(self, progress: float, rng: Generator) -> Sequence[NDArray]:
        drawn = rng.integers(len(self.drawn), size=26)
        real = rng.integers(max(len(self.real), 1), size=22 if len(self.real) else 0)
        allowed = np.eye(len(READINGS), dtype=bool)[np.r_[self.drawn_readings[drawn], self.sides[real]]]
        allowed[len(drawn) :, NO_SIDE] = ~np.asarray(self.hard[0])[real] if self.hard else True
        words = np.stack([_jiggled(word, rng) for word in (*self.drawn[drawn], *self.real[real])])
        return words[:, None], allowed

    def loss(self, network: Run, batch: Sequence[Tensor]) -> Tensor:
        words, allowed = batch
        return -torch.log(0.003 + (network(words)[0].softmax(dim=1) * allowed).sum(dim=1)).mean()

    @torch.no_grad()
    def mine_hard_examples(self, module: nn.Module) -> None:
        if len(self.real):
            batches = torch.from_numpy(self.real)[:, None].split(256)
            chances = torch.cat([runner(module)(batch)[0] for batch in batches]).softmax(dim=1).cpu()
            own, other = (chances[np.arange(len(self.sides)), side] for side in (self.sides, 1 - self.sides))
            self.hard = {0: (own > 0.3) & (own > 4 * other)}
            log.info("words read as their film's side: %d of %d", self.hard[0].sum(), len(self.real))


def _jiggled(word: NDArray, rng: Generator) -> NDArray:
    pose = cv2.getRotationMatrix2D((STRIP[0] / 2, STRIP[1] / 2), rng.normal(0, 3), rng.uniform(0.88, 1.08))
    pose[:, 2] += rng.normal(0, 1, 2)
    down, across = rng.choice([-1, 1], 2)
    return cv2.warpAffine(word, pose, STRIP)[::down, ::across] * np.float32(rng.uniform(0.8, 1.2))
