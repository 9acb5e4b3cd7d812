"""The small classifiers, as plain numbers that are stored in JSON."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Features
from shared.imaging.marks import Grade
from shared.record import Record


def as_matrix(rows: Sequence[Features], names: Sequence[str]) -> NDArray[np.float64]:
    """Return a row for each candidate and a column for each of `names`."""
    return np.array([[row[name] for name in names] for row in rows], float).reshape(len(rows), len(names))


def sigmoid(logit: NDArray | float) -> NDArray:
    """Turn log odds into a chance, without overflow."""
    return 0.5 + 0.5 * np.tanh(np.divide(logit, 2))


class Linear(Record):
    """A linear discriminant, or a logistic regression's logit."""

    weights: dict[str, float]
    offset: float

    def __call__(self, rows: Sequence[Features]) -> NDArray[np.float64]:
        return as_matrix(rows, list(self.weights)) @ list(self.weights.values()) + self.offset


class Perceptron(Record):
    """One hidden layer of tanh units, each a linear function of the features. Gives a logit."""

    hidden: tuple[Linear, ...]
    weights: tuple[float, ...]
    offset: float

    def __call__(self, rows: Sequence[Features]) -> NDArray[np.float64]:
        return np.array(self.weights) @ np.tanh([unit(rows) for unit in self.hidden]) + self.offset


class Split(Record):
    """Three networks, each for a third of the masses as ranked by one feature (Zheng and others, 2001)."""

    index: str
    limits: tuple[float, float]
    networks: tuple[Perceptron, Perceptron, Perceptron]

    def __call__(self, rows: Sequence[Features]) -> NDArray[np.float64]:
        group = np.digitize([row[self.index] for row in rows], self.limits)
        return sigmoid(np.choose(group, [network(rows) for network in self.networks]))


class Calibration(Record):
    """Turns a scheme's score into the chance that a mark is a lesion, and says which marks are shown."""

    slope: float
    offset: float
    threshold: float
    medium: float = 0.7
    high: float = 0.9
    """The least chance of each grade. Marks from `threshold` up to `medium` are of low grade."""

    def grade(self, chance: float) -> Grade | None:
        """Return the grade of a mark that is shown, or None."""
        if chance < self.threshold:
            return None
        if chance >= self.high:
            return Grade.HIGH
        return Grade.MEDIUM if chance >= self.medium else Grade.LOW

    def chance(self, score: float) -> float:
        return float(sigmoid(self.slope * score + self.offset))
