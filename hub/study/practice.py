"""What readers decided in the clinics' real work."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import sqlalchemy as sa

from hub.figures import Selection
from hub.tables import case_records, cycles
from shared.cases import Verdict
from shared.database import Database
from shared.facts import Answer, Decision, Details
from shared.record import Id, Record


class Call(NamedTuple):
    """One reader's decisions on one case, taken together. Amended and voided ones do not count."""

    case: str
    site: str
    details: Details
    reader: str
    recall: bool | None
    """None if she only asked for retakes, or could not judge."""
    more_views: bool
    default_window: bool


class Habits(NamedTuple):
    name: str
    cases: int
    more_views: int
    recalled: int
    default_window: int


class _Decided(Record):
    """The part of a case that is needed here."""

    id: Id
    site_name: str
    details: Details
    verdicts: list[Verdict]


def calls(database: Database, selection: Selection) -> list[Call]:
    query = sa.select(case_records.c.record).join(cycles, cycles.c.case_id == case_records.c.id)
    query = query.where(*selection.conditions()).order_by(cycles.c.opened_at)
    with database.read() as connection:
        records = connection.scalars(query.execution_options(yield_per=1000))
        return [call for record in records for call in _calls(_Decided.model_validate_json(record))]


def habits(found: list[Call], by: str) -> list[Habits]:
    """`by` is site or reader."""
    rows = []
    for name, group in groupby(
        sorted(found, key=lambda call: getattr(call, by)), lambda call: getattr(call, by)
    ):
        flags = [(call.more_views, bool(call.recall), call.default_window) for call in group]
        rows.append(Habits(name, len(flags), *map(sum, zip(*flags, strict=True))))
    return rows


def _calls(case: _Decided) -> Iterator[Call]:
    amended = {verdict.decision.amends for verdict in case.verdicts}
    standing = [verdict for verdict in case.verdicts if not (verdict.voided or verdict.id in amended)]
    for reader in dict.fromkeys(verdict.reader for verdict in standing):
        said = [verdict.decision for verdict in standing if verdict.reader == reader]
        more_views = any(each.procedures.views or each.procedures.more_views for each in said)
        recall = more_views or any(map(_is_work_up, said))
        is_judged = recall or any(each.answer is Answer.NO_FURTHER for each in said)
        default_window = all(each.default_window for each in said)
        yield Call(
            case.id,
            case.site_name,
            case.details,
            reader,
            recall if is_judged else None,
            more_views,
            default_window,
        )


def _is_work_up(decision: Decision) -> bool:
    return decision.answer is Answer.WORK_UP or decision.procedures.ultrasound
