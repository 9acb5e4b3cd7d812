"""The rows by which follow-up items and final results are listed, kept up as events are logged."""

from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from hub.tables import follow_ups, results
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Event
from shared.cases.follow_up import FollowUpItem
from shared.cases.states import State

_KEY = sa.bindparam("key", type_=sa.String)
_DROP_ITEMS = follow_ups.delete().where(follow_ups.c.case_id == _KEY)
_UPDATE_RESULT = results.update().where(results.c.case_id == _KEY)
# The bulk of a log, none of which touches an item.
_IDLE = events.LayerStored | events.Receipt | events.Accessed | events.FidelityMeasured | events.SourceHeader


class ResultState(IntEnum):
    """Whether an exam's final result has come."""

    AWAITED = 0
    RECORDED = 1
    WITHDRAWN = 2


def record(connection: sa.Connection, case: Case, event: Event) -> None:
    """Bring a case's rows up to date. `case` has taken in `event`."""
    if isinstance(event.fact, events.Opened):
        connection.execute(results.insert(), {"case_id": case.id, "site_id": case.site} | _result_row(case))
    elif isinstance(event.fact, events.Corrected | events.Withdrawn | events.ResultRecorded):
        connection.execute(_UPDATE_RESULT, {"key": case.id} | _result_row(case))
    if not isinstance(event.fact, _IDLE):
        save_items(connection, case)


def save_items(connection: sa.Connection, case: Case) -> None:
    """Write a row for each of a case's items."""
    if rows := [_item_row(case, item) for item in case.follow_ups]:
        connection.execute(_DROP_ITEMS, {"key": case.id})
        connection.execute(follow_ups.insert(), rows)


def _result_row(case: Case) -> dict[str, Any]:
    state = ResultState.RECORDED if case.result else ResultState.AWAITED
    return {
        "patient_id": case.details.patient.id,
        "accession_key": case.details.accession.casefold(),
        "exam_date": str(case.details.exam_date),
        "state": ResultState.WITHDRAWN if case.state is State.WITHDRAWN else state,
        "category": case.result.category if case.result else None,
    }


def _item_row(case: Case, item: FollowUpItem) -> dict[str, Any]:
    ending = item.ending
    return {
        "case_id": case.id,
        "id": item.id,
        "site_id": case.site,
        "patient_id": case.details.patient.id,
        "opened_at": case.opened_at.timestamp(),
        "withdrawn": case.state is State.WITHDRAWN,
        "kind": item.kind,
        "view": str(item.view) if item.view else None,
        "asked_at": item.asked_at.timestamp(),
        "due": str(item.due),
        "attempts": len(item.attempts),
        "voided": item.voided,
        "call_back": item.is_open and case.needs_call_back,
        "needs_review": item.needs_review,
        "listed": item.is_listed,
        "outcome": ending.outcome if ending else None,
        "ended_at": ending.at.timestamp() if ending else None,
        "done_on": str(ending.when) if ending and ending.when else None,
    }
