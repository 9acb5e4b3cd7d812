"""Fitting the small classifiers: stepwise discriminants, logistic regressions and perceptrons."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import Tensor

from cad.candidates import Features
from cad.classifiers import Linear, Perceptron, as_matrix
from shared.errors import InputError

F_TO_ENTER, F_TO_REMOVE = 3.84, 2.71
"""The customary limits of stepwise selection: p = 0.05 and 0.10."""
TOLERANCE = 0.01
"""A feature is not entered if those already chosen explain all but this much of its variance."""


class FeatureTable:
    """Standardised features, with which rows are true."""

    def __init__(
        self, rows: Sequence[Features], truth: Sequence[bool] | NDArray, names: Sequence[str]
    ) -> None:
        self.names, self.truth = np.array(names), np.array(truth, bool)
        if min(self.truth.sum(), (~self.truth).sum()) < 2:
            raise InputError("There are too few labelled lesions to train on. Add films, in both views.")
        values = as_matrix(rows, names)
        self.mean, self.scale = values.mean(axis=0), values.std(axis=0) + 1e-9
        self.values = (values - self.mean) / self.scale

    def linear(self, columns: Sequence[int] | NDArray, weights: NDArray, offset: float) -> Linear:
        """The same function of the features as they were before standardising."""
        weights = weights / self.scale[columns]
        named = dict(zip(self.names[columns].tolist(), weights.tolist(), strict=True))
        return Linear(weights=named, offset=float(offset - weights @ self.mean[columns]))


def discriminant(table: FeatureTable, columns: Sequence[int] | None = None) -> Linear:
    """Fisher's, scaled to unit variance within the classes and zero midway between them."""
    columns = range(len(table.names)) if columns is None else columns
    true, false = table.values[table.truth][:, columns], table.values[~table.truth][:, columns]
    centred = np.vstack([true - true.mean(axis=0), false - false.mean(axis=0)])
    weights = np.linalg.lstsq(centred.T @ centred, true.mean(axis=0) - false.mean(axis=0))[0]
    weights /= (centred @ weights).std()
    return table.linear(list(columns), weights, -weights @ (true.mean(axis=0) + false.mean(axis=0)) / 2)


def stepwise_discriminant(table: FeatureTable) -> Linear:
    """Enter and remove features by their F statistic on Wilks' lambda until none is left to move."""
    count, last = table.values.shape
    both = np.c_[table.values, (table.truth - table.truth.mean()) / table.truth.std()]
    correlation = both.T @ both / count

    def unexplained(target: int, given: list[int]) -> float:
        fitted = np.linalg.solve(correlation[np.ix_(given, given)], correlation[given, target])
        return max(correlation[target, target] - correlation[target, given] @ fitted, 1e-12)

    def f_statistic(column: int, others: list[int]) -> float:
        # With two classes, Wilks' lambda is the share of the label's variance left by a regression.
        return (count - len(others) - 2) * (
            unexplained(last, others) / unexplained(last, [*others, column]) - 1
        )

    chosen: list[int] = []
    for _ in range(2 * last):
        entries = {c: f_statistic(c, chosen) for c in range(last) if unexplained(c, chosen) > TOLERANCE}
        if not entries or (chosen and max(entries.values()) < F_TO_ENTER):
            break
        chosen.append(max(entries, key=entries.__getitem__))
        stays = {c: f_statistic(c, [other for other in chosen if other != c]) for c in chosen}
        if len(chosen) > 1 and min(stays.values()) < F_TO_REMOVE:
            chosen.remove(min(stays, key=stays.__getitem__))
    return discriminant(table, chosen)


def logistic(table: FeatureTable) -> Linear:
    fitted = LogisticRegression(max_iter=1000).fit(table.values, table.truth)
    return table.linear(np.arange(len(table.names)), fitted.coef_[0], fitted.intercept_[0])


class _Population:
    """Perceptrons trained side by side, each on its own features and with its own number of hidden units."""

    def __init__(self, uses: NDArray, hidden: NDArray, rng: Generator) -> None:
        self.uses = torch.tensor(uses[:, :, None], dtype=torch.float32)
        self.units = torch.tensor(np.arange(hidden.max()) < hidden[:, None], dtype=torch.float32)[:, :, None]
        size, inputs, width = *uses.shape, hidden.max()
        shapes = (size, inputs, width), (size, 1, width), (size, width, 1), (size, 1, 1)
        self.parameters = [
            torch.tensor(rng.normal(0, 0.2, s), dtype=torch.float32).requires_grad_() for s in shapes
        ]

    def __call__(self, values: Tensor) -> Tensor:
        first, first_offset, second, second_offset = self.parameters
        return (
            torch.tanh(values @ (first * self.uses) + first_offset) @ (second * self.units) + second_offset
        )[..., 0]

    def train(self, values: NDArray, truth: NDArray, rng: Generator, steps: int) -> "_Population":
        """Every batch is half true, as in Zheng's training. Weight decay limits overfitting."""
        optimizer = torch.optim.Adam(self.parameters, lr=0.02, weight_decay=2e-3)
        inputs, labels = torch.tensor(values, dtype=torch.float32), torch.arange(256) < 128
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / steps)
            rows = np.r_[rng.choice(np.flatnonzero(truth), 128), rng.choice(np.flatnonzero(~truth), 128)]
            logits = self(inputs[rows])
            optimizer.zero_grad()
            torch.nn.functional.softplus(torch.where(labels, -logits, logits)).mean(dim=1).sum().backward()
            optimizer.step()
        return self


def perceptron(table: FeatureTable, hidden: int, rng: Generator, uses: NDArray | None = None) -> Perceptron:
    uses = np.ones(len(table.names), bool) if uses is None else uses
    trained = _Population(uses[None], np.array([hidden]), rng).train(table.values, table.truth, rng, 300)
    first, first_offset, second, second_offset = (each[0].detach().numpy() for each in trained.parameters)
    units = [table.linear(np.flatnonzero(uses), first[uses, i], first_offset[0, i]) for i in range(hidden)]
    return Perceptron(hidden=tuple(units), weights=second[:, 0].tolist(), offset=second_offset.item())


def evolved_perceptron(table: FeatureTable, rng: Generator, generations: int, size: int = 40) -> Perceptron:
    """Choose the features and the number of hidden units with a genetic algorithm.

    Zheng's fitness was the Az on the training regions. Here a third of them, drawn afresh each generation,
    are held back for it, which keeps the search from rewarding overfitting.
    """
    genes = rng.random((size, len(table.names) + 4)) < 0.4
    order = np.argsort(table.truth, kind="stable")
    for _ in range(generations):
        held = np.zeros(len(order), bool)
        for group in np.split(order, [(~table.truth).sum()]):
            held[rng.permutation(group)[::3]] = True
        population = _Population(*_decode(genes), rng).train(table.values[~held], table.truth[~held], rng, 50)
        scores = population(torch.tensor(table.values[held], dtype=torch.float32)).detach().numpy()
        fitness = np.array([roc_auc_score(table.truth[held], each) for each in scores])
        best = genes[fitness.argmax()]
        rivals = rng.integers(size, size=(2, size))
        parents = genes[np.where(fitness[rivals[0]] > fitness[rivals[1]], *rivals)]
        # One-point crossover at the paper's rate of 0.6. A shorter run needs more mutation than 0.001.
        cut = np.where(rng.random(size) < 0.6, rng.integers(genes.shape[1], size=size), 0)
        genes = np.where(np.arange(genes.shape[1]) < cut[:, None], np.roll(parents, 1, axis=0), parents)
        genes ^= rng.random(genes.shape) < 0.01
        genes[0] = best
    uses, hidden = _decode(genes[:1])
    return perceptron(table, int(hidden[0]), rng, uses[0])


def _decode(genes: NDArray) -> tuple[NDArray, NDArray]:
    """A gene for each feature, and four for the number of hidden units."""
    return genes[:, :-4], 1 + genes[:, -4:] @ (8, 4, 2, 1)
