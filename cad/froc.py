"""Free-response analysis. A hit is a mark whose centre is in a lesion's box; every other mark is false."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cad.dataset import LabelledImage
from shared.datasets.lesions import LesionRow
from shared.imaging.marks import Mark, MarkKind

UNMARKED = -np.inf


@dataclass(frozen=True)
class FrocTally:
    """How marks of one kind fared on a set of images."""

    women: NDArray[np.intp]
    """For each image, its woman's number."""
    breasts: NDArray[np.intp]
    lesions: list[LesionRow]
    lesion_image: NDArray[np.intp]
    lesion_score: NDArray[np.float64]
    """The score of each lesion's best hit."""
    lesion_shown: NDArray[np.bool_]
    false_image: NDArray[np.intp]
    false_score: NDArray[np.float64]
    """Highest first."""
    false_shown: NDArray[np.bool_]

    @classmethod
    def of(
        cls, cases: Sequence[LabelledImage], marks: Mapping[str, Sequence[Mark]], kind: MarkKind
    ) -> "FrocTally":
        lesions, found, false = [], [], []
        for image, case in enumerate(cases):
            own = [mark for mark in marks.get(case.file, ()) if mark.kind == kind]
            needed = [lesion for lesion in case.lesions_of(kind) if lesion.needs_mark]
            for lesion in needed:
                hits = [mark for mark in own if lesion.holds((mark.x, mark.y))]
                lesions.append(lesion)
                found.append(
                    (image, max((m.score for m in hits), default=UNMARKED), any(m.shown for m in hits))
                )
            false += [(image, m.score, m.shown) for m in own if not any(e.holds((m.x, m.y)) for e in needed)]
        false.sort(key=lambda row: -row[1])
        women = _number([case.patient for case in cases])
        breasts = _number([(case.patient, case.exam, case.label.side) for case in cases])
        return cls(women, breasts, lesions, *_columns(found), *_columns(false))

    @property
    def normal(self) -> NDArray[np.bool_]:
        """Which images have no lesion of this kind."""
        return np.bincount(self.lesion_image, minlength=len(self.women)) == 0

    def targets(self, chosen: NDArray[np.bool_], by_breast: bool, values: NDArray) -> tuple[NDArray, NDArray]:
        """The woman and the value of each chosen lesion, or the best value of each breast that has one."""
        images = self.lesion_image[chosen]
        if not by_breast:
            return self.women[images], values[chosen]
        _, first, breast = np.unique(self.breasts[images], return_index=True, return_inverse=True)
        best = np.full(len(first), UNMARKED)
        np.maximum.at(best, breast, values[chosen])
        return self.women[images[first]], best

    def sensitivity(
        self, chosen: NDArray, by_breast: bool, rates: Sequence[float]
    ) -> Callable[[NDArray], NDArray]:
        """The share found at each rate of false marks per image, given how often each woman counts."""
        women, scores = self.targets(chosen, by_breast, self.lesion_score)

        def measure(weights: NDArray) -> NDArray:
            spent = np.cumsum(weights[self.women[self.false_image]])
            first_too_many = np.searchsorted(
                spent, np.multiply(rates, weights[self.women].sum()), side="right"
            )
            limits = np.append(self.false_score, UNMARKED)[first_too_many]
            return _mean(scores[:, None] > limits, weights[women])

        return measure

    def figure_of_merit(self) -> Callable[[NDArray], NDArray]:
        """JAFROC's: the chance that a lesion outscores the best false mark on a normal image.

        A set with no normal image uses the false marks of all its images instead, which is JAFROC-1.
        """
        worst = np.full(len(self.women), UNMARKED)
        np.maximum.at(worst, self.false_image, self.false_score)
        images = np.flatnonzero(self.normal if self.normal.any() else ~self.normal)
        images = images[np.argsort(worst[images])]
        below, up_to = (np.searchsorted(worst[images], self.lesion_score, side) for side in ("left", "right"))

        def measure(weights: NDArray) -> NDArray:
            beaten = np.r_[0, np.cumsum(weights[self.women[images]])]
            wins = (beaten[below] + beaten[up_to]) / 2 / (beaten[-1] or np.nan)
            return _mean(wins[:, None], weights[self.women[self.lesion_image]])

        return measure

    def region_az(self) -> float | None:
        """The area under the ROC curve of lesions that were candidates against false candidates."""
        true, false = self.lesion_score[self.lesion_score > UNMARKED], self.false_score[::-1]
        if not len(true) or not len(false):
            return None
        return float(np.mean([np.searchsorted(false, true, side) for side in ("left", "right")]) / len(false))

    def bootstrap(self, measure: Callable[[NDArray], NDArray], draws: int = 1000) -> NDArray[np.float64]:
        """Rows of (value, low, high): 95% intervals from resampling women, whose films are related."""
        count = self.women.max() + 1
        resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), draws)
        low, high = np.nanpercentile([measure(weights) for weights in resamples], (2.5, 97.5), axis=0)
        return np.c_[measure(np.ones(count)), low, high]


def _mean(rows: NDArray, weights: NDArray) -> NDArray:
    return weights @ rows / (weights.sum() or np.nan)


def _number(keys: Sequence[object]) -> NDArray[np.intp]:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def _columns(rows: Sequence[tuple[int, float, bool]]) -> tuple[NDArray, NDArray, NDArray]:
    table = np.array(rows, float).reshape(-1, 3)
    return table[:, 0].astype(np.intp), table[:, 1], table[:, 2].astype(bool)
