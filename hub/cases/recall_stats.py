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
    name: str
    cases: int
    more_views: int
    recalled: int
    default_window: int


def record(connection: sa.Connection, case: Case, event: Event) -> None:
    """`case` has taken in `event`."""
    if case.verdicts and isinstance(event.fact, _DECISIVE):
        connection.execute(calls.delete().where(calls.c.case_id == case.id))
        for row in calls_on(case):
            connection.execute(calls.insert(), row)


def judged(database: Database, selection: Selection) -> Sequence[sa.Row]:
    """Rows of case, reader, recall, site, patient id, accession and exam date, oldest first."""
    columns = *calls.c["case_id", "reader", "recall"], _SITE, *calls.c["patient_id", "accession", "exam_date"]
    query = _selected(selection, *columns).where(calls.c.recall.is_not(None))
    with database.read() as connection:
        return connection.execute(query.order_by(cycles.c.opened_at, calls.c.reader)).all()


def recall_counts(database: Database, selection: Selection) -> dict[str, list[RecallCounts]]:
    """By site, and by reader."""
    counts = [sa.func.count().filter(flag) for flag in calls.c["more_views", "recall", "default_window"]]
    query = _selected(selection, _SITE, calls.c.reader, sa.func.count(), *counts)
    with database.read() as connection:
        rows = connection.execute(query.group_by(_SITE, calls.c.reader)).all()

    def by(column: str) -> list[RecallCounts]:
        groups: dict[str, list[Sequence[int]]] = {}
        for row in rows:
            groups.setdefault(getattr(row, column), []).append(row[2:])
        return [RecallCounts(name, *map(sum, zip(*groups[name], strict=True))) for name in sorted(groups)]

    return {column: by(column) for column in ("site", "reader")}


def _selected(selection: Selection, *columns: Any) -> sa.Select:
    joined = cycles.join(calls, calls.c.case_id == cycles.c.case_id).join(sites)
    return sa.select(*columns).select_from(joined).where(*selection.conditions())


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
