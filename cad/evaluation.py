"""The figures of `cad evaluate`, for a scheme or for a table of anyone's marks."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cad.dataset import LabelledImage
from cad.froc import FrocTally
from shared.datasets.lesions import MarkRow
from shared.datasets.tables import read_table
from shared.errors import InputError
from shared.imaging.marks import Mark, MarkKind
from shared.record import Record

RATES = (0.25, 0.5, 1.0, 2.0)
"""False marks per image."""

Marks = Mapping[str, Sequence[Mark]]
"""By each image's `file` in `images.csv`."""


class Estimate(Record):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Sensitivity(Record):
    """How many of one group of lesions were found, by breast or by lesion."""

    group: str
    by: str
    count: int
    at_rate: dict[float, Estimate]
    shown: float
    """The share found by the marks that are shown."""


class EvaluationReport(Record):
    """The figures for one kind of mark on one labelled folder."""

    kind: MarkKind
    women: int
    images: int
    normal_images: int
    false_shown_per_image: float
    shown_per_normal_image: float | None
    jafroc: Estimate | None
    region_az: float | None
    sensitivity: list[Sensitivity]


def read_marks(path: Path, cases: Sequence[LabelledImage]) -> Marks:
    marks = defaultdict(list)
    for row in read_table(path, MarkRow):
        marks[row.file].append(Mark(**row.model_dump(exclude={"file"})))
    if unknown := marks.keys() - {case.file for case in cases}:
        raise InputError(f"{path} has a mark on {min(unknown)}, which images.csv does not list.")
    return marks


def write_marks(path: Path, marks: Marks) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(MarkRow.model_fields), extrasaction="ignore")
        table.writeheader()
        table.writerows({"file": name} | mark.model_dump() for name, own in marks.items() for mark in own)


def report(cases: Sequence[LabelledImage], marks: Marks, kind: MarkKind) -> EvaluationReport:
    outcome = FrocTally.of(cases, marks, kind)
    normal, shown_on = outcome.normal, outcome.false_image[outcome.false_shown]
    return EvaluationReport(
        kind=kind,
        women=len({case.patient for case in cases}),
        images=len(cases),
        normal_images=normal.sum(),
        false_shown_per_image=len(shown_on) / len(cases),
        shown_per_normal_image=normal[shown_on].sum() / normal.sum() if normal.any() else None,
        jafroc=_estimates(outcome.bootstrap(outcome.figure_of_merit()))[0] if outcome.lesions else None,
        region_az=outcome.region_az(),
        sensitivity=[
            _sensitivity(outcome, group, chosen, by)
            for group, chosen in _groups(outcome, cases)
            if chosen.any()
            for by in ("breast", "lesion")
        ],
    )


def _groups(outcome: FrocTally, cases: Sequence[LabelledImage]) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    lesions = outcome.lesions
    yield "all", np.ones(len(lesions), bool)
    yield (
        "fine, clustered",
        np.array([each.fine and "clustered" in each.description for each in lesions], bool),
    )
    for name, ratings in (("1-2", (1, 2)), ("3", (3,)), ("4-5", (4, 5))):
        yield f"subtlety {name}", np.isin([lesion.subtlety for lesion in lesions], ratings)
    densities = np.array([cases[image].density for image in outcome.lesion_image])
    for density in sorted(set(densities.tolist()) - {""}):
        yield f"density {density}", densities == density
    pathologies = [lesion.pathology.removesuffix("_without_callback") for lesion in lesions]
    for values in (pathologies, [cases[image].exam for image in outcome.lesion_image]):
        for name in sorted(set(values) - {""}):
            yield name, np.array(values) == name


def _sensitivity(outcome: FrocTally, group: str, chosen: NDArray, by: str) -> Sensitivity:
    estimates = _estimates(outcome.bootstrap(outcome.sensitivity(chosen, by == "breast", RATES)))
    _, shown = outcome.targets(chosen, by == "breast", outcome.lesion_shown)
    at_rate = dict(zip(RATES, estimates, strict=True))
    return Sensitivity(group=group, by=by, count=len(shown), at_rate=at_rate, shown=shown.mean())


def _estimates(rows: NDArray) -> list[Estimate]:
    return [Estimate(value=value, low=low, high=high) for value, low, high in rows.round(4).tolist()]


def plot(path: Path, cases: Sequence[LabelledImage], marks: Marks, kinds: Sequence[MarkKind]) -> None:
    """FROC curves with their 95% bands, a panel for each kind."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5 * len(kinds), 4.2), layout="constrained")
    rates = np.linspace(0, max(RATES), 161)
    for axes, kind in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        outcome = FrocTally.of(cases, marks, kind)
        for by in ("breast", "lesion") if outcome.lesions else ():
            measure = outcome.sensitivity(np.ones(len(outcome.lesions), bool), by == "breast", rates.tolist())
            value, low, high = 100 * outcome.bootstrap(measure).T
            axes.plot(rates, value, label=f"by {by}")
            axes.fill_between(rates, low, high, alpha=0.15)
            axes.legend(loc="lower right", frameon=False)
        axes.set(xlabel="False marks per image", ylabel="Sensitivity (%)", xlim=(0, rates[-1]), ylim=(0, 100))
        axes.set_title(f"{kind.capitalize()}, {len(cases)} images")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=150)
