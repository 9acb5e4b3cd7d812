"""Medians and 95th percentiles of cycle times, over any sites and period."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from hub.cases.cycle_times import Milestone
from hub.tables import cycles
from shared.runtime.database import Database

STEPS = ("Data entry", "Waiting for the line", "Sending", "Radiologist", "Clinic sees the answer")
_MEASURES = (*(each.value for each in Milestone), "ratio", "least_psnr_db", "size_bytes", "retries")
_COLUMNS = ("number", "seq", "opened_at", "waiting", "withdrawn", *_MEASURES, "site")
_AT = {name: position for position, name in enumerate(_COLUMNS)}


@dataclass(frozen=True)
class Selection:
    """Cases that were queued from `since` until before `until`, in seconds since 1970. None is withdrawn."""

    since: float
    until: float
    site_id: str | None = None
    waiting_only: bool = False

    def conditions(self) -> list[Any]:
        period = [cycles.c.opened_at >= self.since, cycles.c.opened_at < self.until, ~cycles.c.withdrawn]
        site = [cycles.c.site_id == self.site_id] if self.site_id else []
        return [*period, *site, *([cycles.c.waiting] if self.waiting_only else [])]


class Quantiles(NamedTuple):
    """A measure's spread, over the cases that have it. With none, the rest are None."""

    cases: int
    median: float | None
    p95: float | None
    least: float | None
    total: float


class CycleSample:
    """Some cases, a row each, in which NaN is a milestone not reached."""

    def __init__(self, rows: NDArray[np.float64], site_ids: list[str]) -> None:
        self._rows, self._site_ids = rows, site_ids

    def __len__(self) -> int:
        return len(self._rows)

    def spreads(self, *names: str) -> dict[str, Quantiles]:
        chosen = names or _MEASURES
        return dict(zip(chosen, _spreads(self._rows[:, [_AT[name] for name in chosen]]), strict=True))

    def steps(self) -> list[float]:
        """The median seconds of each of STEPS. Sending ends at readable, or at a decision that beats it.

        A case that has no decision yet counts, in the step that it has reached, with its time so far.
        """
        names = ("opened_at", "entry_s", "queued_s", "readable_s", "decision_s", "seen_s")
        opened_at, entry, queued, readable, decision, seen = (self._rows[:, _AT[name]] for name in names)
        until = np.where(np.isnan(decision), np.maximum(time.time() - opened_at, queued), decision)
        sent = np.fmin(readable, until)
        reading = np.where(np.isnan(readable) & np.isnan(decision), np.nan, until - sent)
        lengths = np.column_stack([entry, queued, sent - queued, reading, seen - decision])
        return [spread.median or 0 for spread in _spreads(lengths)]

    def by_site(self) -> dict[str, "CycleSample"]:
        groups = self._split("site", np.arange(len(self._site_ids) + 1))
        return {site_id: each for site_id, each in zip(self._site_ids, groups, strict=True) if len(each)}

    def by_time(self, edges: list[float]) -> list["CycleSample"]:
        return self._split("opened_at", np.array(edges))

    def _split(self, name: str, edges: NDArray) -> list["CycleSample"]:
        rows = self._rows[np.argsort(self._rows[:, _AT[name]], kind="stable")]
        pieces = np.split(rows, np.searchsorted(rows[:, _AT[name]], edges))
        return [CycleSample(piece, self._site_ids) for piece in pieces[1:-1]]


class CycleStats:
    """Samples of cycle times. It keeps the cycles table in memory, 15 MB for 100,000 cases.

    Only the rows that have changed are read again.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows = np.empty((0, len(_COLUMNS)))
        self._sites: dict[str, int] = {}
        self._lock = threading.RLock()

    def sample(self, selection: Selection) -> CycleSample:
        with self._lock:
            self.refresh()
            at = self._rows[:, _AT["opened_at"]]
            chosen = (at >= selection.since) & (at < selection.until) & (self._rows[:, _AT["withdrawn"]] == 0)
            if selection.site_id:
                chosen &= self._rows[:, _AT["site"]] == self._sites.get(selection.site_id, -1)
            if selection.waiting_only:
                chosen &= self._rows[:, _AT["waiting"]] == 1
            return CycleSample(self._rows[chosen], list(self._sites))

    def refresh(self) -> None:
        with self._lock:
            changed = np.concatenate([self._rows[:0], *self._changed_rows()])
            changed = changed[np.argsort(changed[:, 0])]
            # Cases are numbered in the log's order, so new ones come last and the rows stay sorted.
            places = np.searchsorted(self._rows[:, 0], changed[:, 0])
            known = places < len(self._rows)
            self._rows[places[known]] = changed[known]
            if not known.all():
                self._rows = np.concatenate([self._rows, changed[~known]])

    def _changed_rows(self) -> Iterator[NDArray[np.float64]]:
        query = sa.select(*cycles.c[_COLUMNS[:-1]], cycles.c.site_id)
        query = query.where(cycles.c.seq > int(self._rows[:, _AT["seq"]].max(initial=0)))
        with self._database.read() as connection:
            for batch in connection.execute(query.execution_options(yield_per=2000)).partitions():
                rows = [(*row[:-1], self._sites.setdefault(row[-1], len(self._sites))) for row in batch]
                yield np.array(rows, np.float64)


def _spreads(values: NDArray[np.float64]) -> list[Quantiles]:
    """As `nanpercentile`, which takes ten times as long over the columns of 200 sites."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    ordered = np.sort(values.T) if len(values) else np.zeros((values.shape[1], 1))  # NaN sorts last
    ranks = np.maximum(counts - 1, 0)[:, None] * np.array([0.5, 0.95, 0])
    below, above = (np.take_along_axis(ordered, edge(ranks).astype(int), 1) for edge in (np.floor, np.ceil))
    found = (below + (above - below) * (ranks % 1)).tolist()
    return [
        Quantiles(count, median, p95, least, total) if count else Quantiles(0, None, None, None, 0)
        for count, (median, p95, least), total in zip(
            counts.tolist(), found, np.nansum(values, 0).tolist(), strict=True
        )
    ]
