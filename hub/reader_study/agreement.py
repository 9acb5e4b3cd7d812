"""How readers' recalls agree with the clinical outcome, as the Pittsburgh report tabulates it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator

from shared.cases.patients import tidy
from shared.datasets.tables import Table
from shared.errors import InputError
from shared.record import Record, one_line

MEASURES = {
    "recall_rate": "Recall rate",
    "agreement_recalled": "Agreement, recalled",
    "agreement_not_recalled": "Agreement, not recalled",
    "kappa": "Kappa",
}
OUTCOME_COLUMNS = ("case", "recall", "outcome")
"""The names by which a table of outcomes is recognised."""
MAX_READERS = 200
_Z = 1.959964  # for 95%
_DRAWS = 1000
_YES_OR_NO = dict.fromkeys(("yes", "y", "true", "t", "1", "recall", "recalled"), True)
_YES_OR_NO |= dict.fromkeys(("no", "n", "false", "f", "0", "no recall", "not recalled"), False)

_Key = TypeVar("_Key")
_Row = TypeVar("_Row", bound="OutcomeRow")


def _yes_or_no(cell: str | bool) -> bool:
    if isinstance(cell, bool):
        return cell
    word = re.sub(
        r"([.,]0+)?(e\+0+)?$", "", tidy(cell[:40]).casefold()
    )  # as a number's format may show 1 and 0
    if (answer := _YES_OR_NO.get(word)) is None:
        raise ValueError(f"{cell[:20]!r} is neither yes nor no")
    return answer


_Name = Annotated[str, one_line(200, min_length=1), BeforeValidator(tidy)]
_YesOrNo = Annotated[bool, BeforeValidator(_yes_or_no)]


class OutcomeRow(Record):
    """Whether the clinical interpretation of a case recalled the patient."""

    case: _Name
    recall: _YesOrNo


class DecisionRow(OutcomeRow):
    """Whether one reader recalled the patient."""

    reader: _Name
    finished: _YesOrNo = True
    """False for a reader who did not read all of a study, and is left out of the average."""


class _FilledInRow(Record):
    case: _Name
    outcome: _YesOrNo | None = None


def read_outcomes(table: Table) -> list[OutcomeRow]:
    """Return a table's outcomes: its `outcome` column where that is filled in, or else its `recall` column."""
    if "outcome" not in table.columns:
        if "reader" in table.columns:
            raise InputError(
                f"{table.title} has a reader column, so its recalls are the readers' own. "
                "Put the clinical outcomes in a column named outcome."
            )
        return list(table.rows(OutcomeRow).values())
    rows = table.rows(_FilledInRow).values()
    if not (filled := [row for row in rows if row.outcome is not None]):
        raise InputError(f"The outcome column of {table.title} is empty. Fill it in with yes or no.")
    return [OutcomeRow(case=row.case, recall=row.outcome) for row in filled]


class AgreementFigures(Record):
    """How recalls agree with outcomes, as fractions. One that has no cases to rest on is None."""

    recall_rate: float | None
    agreement_recalled: float | None
    agreement_not_recalled: float | None
    kappa: float | None
    intervals: dict[str, tuple[float, float]]
    """95%, for each figure that has one."""

    def words(self, measure: str) -> tuple[str, str]:
        """The figure and its interval."""
        if (value := getattr(self, measure)) is None:
            return "\N{EN DASH}", ""
        style, interval = ".2f" if measure == "kappa" else ".1%", self.intervals.get(measure, ())
        return format(value, style), " to ".join(format(each, style).rstrip("%") for each in interval)


class ReaderFigures(AgreementFigures):
    """One reader's agreement."""

    reader: str
    cases: int
    recalled: int


class Agreement(Record):
    """Every reader's agreement with the outcomes, and what was left out."""

    cases: int
    clinically_recalled: int
    readers: list[ReaderFigures]
    average: AgreementFigures
    without_outcome: list[str]
    without_decision: list[str]
    unfinished: list[str]
    """The readers who are left out of the average."""


def agreement(decisions: Sequence[DecisionRow], outcomes: Sequence[OutcomeRow]) -> Agreement:
    """Compare each reader's recalls with the outcomes, over the cases that both tables have."""
    truth = by_case(outcomes)
    said = _once_each("decisions", (((_key(row.case), row.reader.casefold()), row) for row in decisions))
    names = {reader: row.reader for (case, reader), row in reversed(said.items()) if case in truth}
    if not names:
        raise InputError("No case is in both tables. Their case columns must name cases in the same way.")
    if len(names) > MAX_READERS:
        raise InputError(f"The decisions name over {MAX_READERS} readers. Check the reader column.")
    numbers = {reader: number for number, reader in enumerate(sorted(names))}
    cells = defaultdict(list)  # of each case, in the readers' 2 x 2 tables laid end to end
    for (case, reader), row in said.items():
        if case in truth:
            cells[case].append(4 * numbers[reader] + 2 * truth[case].recall + row.recall)
    tables = _resampled(cells.values(), len(names))
    draws = _measures(tables)
    unfinished = {reader for (_, reader), row in said.items() if not row.finished}
    counted = draws[:, [at for reader, at in numbers.items() if reader not in unfinished]]
    means = _ratio(np.nansum(counted, axis=1), np.isfinite(counted).sum(axis=1))
    return Agreement(
        cases=len(cells),
        clinically_recalled=sum(truth[case].recall for case in cells),
        readers=[_reader(names[reader], tables[0, at], draws[:, at]) for reader, at in numbers.items()],
        average=_figures(means),
        without_outcome=sorted({row.case for (case, _), row in said.items() if case not in truth}),
        without_decision=sorted(row.case for case, row in truth.items() if case not in cells),
        unfinished=[names[reader] for reader in numbers if reader in unfinished],
    )


def by_case(outcomes: Sequence[OutcomeRow]) -> dict[str, OutcomeRow]:
    """Return each case's outcome, by its name in lower case. Rows that disagree are an InputError."""
    return _once_each("outcomes", ((_key(row.case), row) for row in outcomes))


def _key(case: str) -> str:
    """The dashboard writes a case's id after a #, which nobody need type."""
    return case.removeprefix("#").casefold()


def _once_each(title: str, rows: Iterable[tuple[_Key, _Row]]) -> dict[_Key, _Row]:
    found: dict[_Key, _Row] = {}
    for key, row in rows:
        if found.setdefault(key, row).recall != row.recall:
            by = f" by {row.reader}" if isinstance(row, DecisionRow) else ""
            raise InputError(f"The {title} have case {row.case} as both recalled and not{by}. Keep one row.")
    return found


def _resampled(cases: Iterable[list[int]], readers: int) -> NDArray:
    """Counts by draw, reader, outcome and decision. The first draw is the data; the rest resample cases."""
    alike = dict(sorted(Counter(tuple(sorted(cells)) for cells in cases).items()))
    counts, sizes = np.array(list(alike.values())), [len(cells) for cells in alike]
    cells, random = np.concatenate(list(alike)), np.random.default_rng(0)
    tables = []
    for draw in range(1 + _DRAWS):
        weights = random.multinomial(counts.sum(), counts / counts.sum()) if draw else counts
        tables.append(np.bincount(cells, weights.repeat(sizes), 4 * readers))
    return np.reshape(tables, (-1, readers, 2, 2))


def _shares(tables: NDArray) -> tuple[NDArray, NDArray]:
    """The numerators and denominators of the first three MEASURES."""
    outcomes = tables.sum(axis=-1)
    parts = tables[..., 1].sum(axis=-1), tables[..., 1, 1], tables[..., 0, 0]
    return np.stack(parts, -1), np.stack((outcomes.sum(axis=-1), outcomes[..., 1], outcomes[..., 0]), -1)


def _measures(tables: NDArray) -> NDArray:
    total, agreed = tables.sum(axis=(-2, -1)), np.trace(tables, axis1=-2, axis2=-1)
    by_chance = (tables.sum(axis=-1) * tables.sum(axis=-2)).sum(axis=-1)
    kappa = _ratio(total * agreed - by_chance, total**2 - by_chance)
    return np.concatenate([_ratio(*_shares(tables)), kappa[..., None]], axis=-1)


def _ratio(parts: NDArray, wholes: NDArray) -> NDArray:
    return parts / np.where(wholes, wholes, np.nan)


def _figures(draws: NDArray) -> AgreementFigures:
    known = {name: column for name, column in zip(MEASURES, draws.T, strict=True) if np.isfinite(column[0])}
    return AgreementFigures(
        **{name: known[name][0] if name in known else None for name in MEASURES},
        intervals={name: np.nanpercentile(column, (2.5, 97.5)).tolist() for name, column in known.items()},
    )


def _reader(name: str, table: NDArray, draws: NDArray) -> ReaderFigures:
    """Shares get Wilson's interval, which resampling would shrink to nothing at 0% and 100%."""
    figures, (parts, wholes) = _figures(draws).model_dump(), _shares(table)
    for measure, part, whole in zip(MEASURES, parts, wholes, strict=False):
        if whole:
            reach = _Z * np.sqrt(part * (whole - part) / whole + _Z**2 / 4)
            ends = (part + _Z**2 / 2 + np.array([-reach, reach])) / (whole + _Z**2)
            figures["intervals"][measure] = ends.clip(0, 1).tolist()
    return ReaderFigures(reader=name, cases=wholes[0], recalled=parts[0], **figures)
