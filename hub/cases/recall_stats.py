"""What readers decided in the clinics' real work, kept up as events are logged.

A call is one reader's decisions on one case, taken together. Amended and voided ones do not count.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from hub.cases.cycle_stats import Selection
from hub.tables import calls, cycles, sites
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Answer, Decision, Event
from shared.runtime.database import Database

# Each of these may make a decision, void one or change whose it is.
_DECISIVE = events.Decision | events.Corrected | events.ImageRelabelled | events.Withdrawn
_SITE = sites.c.name.label("site")


class RecallCounts(NamedTuple):
    """Of the cases that were judged, by a reader or at a site, those with each of three things."""

    name: str
    cases: int
    more_views: int
    recalled: int
    default_window: int


class RecallStats:
    """Readers' calls. One that neither recalled nor released the patient is left out of every figure."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def judged(self, selection: Selection) -> Sequence[sa.Row]:
        """Rows of case, reader, recall, site, patient id, accession and exam date, oldest first."""
        columns = (
            *calls.c["case_id", "reader", "recall"],
            _SITE,
            *calls.c["patient_id", "accession", "exam_date"],
        )
        query = _selected(selection, *columns).order_by(cycles.c.opened_at, calls.c.reader)
        with self._database.read() as connection:
            return connection.execute(query).all()

    def by_reader(self, selection: Selection) -> list[RecallCounts]:
        return self._counts(selection, calls.c.reader)

    def by_site(self, selection: Selection) -> list[RecallCounts]:
        """A case counts once, and as recalled if any of its readers recalled the patient."""
        return self._counts(selection, sites.c.name)

    def _counts(self, selection: Selection, name: sa.Column) -> list[RecallCounts]:
        more_views, recall, default_window = (
            sa.cast(flag, sa.Integer) for flag in calls.c["more_views", "recall", "default_window"]
        )
        merged = sa.func.max(more_views), sa.func.max(recall), sa.func.min(default_window)
        each = _selected(selection, name, *merged).group_by(calls.c.case_id, name).subquery()
        group, *columns = each.c
        query = sa.select(group, sa.func.count(), *map(sa.func.sum, columns)).group_by(group)
        with self._database.read() as connection:
            return sorted(RecallCounts(*row) for row in connection.execute(query))


def record(connection: sa.Connection, case: Case, event: Event) -> None:
    """Bring a case's calls up to date. `case` has taken in `event`."""
    if case.verdicts and isinstance(event.fact, _DECISIVE):
        connection.execute(calls.delete().where(calls.c.case_id == case.id))
        for row in calls_on(case):
            connection.execute(calls.insert(), row)


def _selected(selection: Selection, *columns: Any) -> sa.Select:
    joined = cycles.join(calls, calls.c.case_id == cycles.c.case_id).join(sites)
    return sa.select(*columns).select_from(joined).where(*selection.conditions(), calls.c.recall.is_not(None))


def calls_on(case: Case) -> Iterator[dict[str, Any]]:
    amended = {verdict.decision.amends for verdict in case.verdicts}
    standing = [verdict for verdict in case.verdicts if not (verdict.voided or verdict.id in amended)]
    for reader in dict.fromkeys(verdict.reader for verdict in standing):
        said = [verdict.decision for verdict in standing if verdict.reader == reader]
        more_views = any(each.procedures.views or each.procedures.more_views for each in said)
        recall = more_views or any(map(_is_work_up, said))
        is_judged = recall or any(each.answer is Answer.NO_FURTHER for each in said)
        yield {
            "case_id": case.id,
            "reader": reader,
            "recall": recall if is_judged else None,
            "more_views": more_views,
            "default_window": all(each.default_window for each in said),
            "patient_id": case.details.patient.id,
            "accession": case.details.accession,
            "exam_date": str(case.details.exam_date),
        }


def _is_work_up(decision: Decision) -> bool:
    return decision.answer is Answer.WORK_UP or decision.procedures.ultrasound
