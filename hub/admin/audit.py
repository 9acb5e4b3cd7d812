"""The audit trail: who saw, exported or changed what, read from the hub's log."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import cases, events
from shared.cases.case import Summary
from shared.cases.events import Administered, Corrected, Details, Event, Opened
from shared.cases.patients import indexed_words, search_words
from shared.errors import InputError
from shared.runtime.database import Database

NEWEST = 2**62
"""Follows every event's number."""
MAX_CASES = 200
_KINDS = (
    *("accessed", "administered", "opened", "corrected", "relabelled", "withdrawn", "decision"),
    *("handed_over", "closed", "reopened", "result", "follow_up_ended", "follow_up_reopened"),
    "follow_up_acknowledged",
)
_ROWS_AT_ONCE = 2000
_NAMED_CASE = re.compile(r"case #([0-9a-f]{16})")


@dataclass(frozen=True)
class AuditFilter:
    """Which events are wanted. What is left empty rules nothing out."""

    who: str = ""
    """Any part of a name, in any case."""
    kind: str = ""
    site_id: str | None = None
    case_ids: Collection[str] | None = None
    since: float | None = None
    until: float | None = None


@dataclass(frozen=True)
class AuditEntry:
    """An event, with the case that it is about."""

    event: Event
    case_id: str | None
    patient_id: str
    """As the case has it now."""
    before: Details | None
    """What a correction replaced."""


class AuditTrail:
    """Finds events in the log."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, wanted: AuditFilter, before: int, limit: int) -> list[AuditEntry]:
        """Return the newest entries that come before event number `before`."""
        with self._database.read() as connection:
            return _entries(connection, _conditions(connection, wanted), before, limit)

    def every(self, wanted: AuditFilter) -> Iterator[AuditEntry]:
        """Newest first, with a transaction for each batch, so that a slow download holds none open."""
        with self._database.read() as connection:
            conditions, before = _conditions(connection, wanted), NEWEST
        while True:
            with self._database.read() as connection:
                batch = _entries(connection, conditions, before, _ROWS_AT_ONCE)
            if not batch:
                return
            yield from batch
            before = batch[-1].event.seq

    def cases_of(self, patient: str) -> set[str]:
        """Return the cases that are or once were under a patient id or, failing that, under such a name."""
        key, words = patient.strip().casefold(), search_words(patient)
        corrected = sa.select(events.c.case_id).where(events.c.kind == "corrected")
        with self._database.read() as connection:
            past = [
                (str(event.case), event.fact.details.patient)
                for event in event_log.read(
                    connection, events.c.case_id.in_(corrected), events.c.kind.in_(("opened", "corrected"))
                )
                if isinstance(event.fact, Opened | Corrected)
            ]
            found = set(connection.scalars(sa.select(cases.c.id).where(cases.c.patient_key == key)))
            found |= {case_id for case_id, was in past if was.id.casefold() == key}
            if words and not found:
                alike = (cases.c.words.contains(f" {word}", autoescape=True) for word in words)
                found = set(connection.scalars(sa.select(cases.c.id).where(*alike).limit(MAX_CASES + 1)))
                found |= {
                    case_id
                    for case_id, was in past
                    if all(f" {word}" in indexed_words(was) for word in words)
                }
        if len(found) > MAX_CASES:
            raise InputError(f"That fits over {MAX_CASES} cases. Give the patient's whole id.")
        return found


def _conditions(connection: sa.Connection, wanted: AuditFilter) -> list[Any]:
    # The empty string keeps the planner off the index of kinds, which would sort every such event.
    conditions: list[Any] = [
        events.c.kind == wanted.kind if wanted.kind else (events.c.kind + "").in_(_KINDS)
    ]
    if wanted.who.strip():
        conditions.append(events.c.actor.in_(_actors_like(connection, wanted.who)))
    if wanted.site_id:
        conditions.append(events.c.site_id == wanted.site_id)
    if wanted.case_ids is not None:
        its = sa.select(events.c.seq).where(events.c.case_id.in_(wanted.case_ids))
        # A reading in a study stays out of its case's log, and names the case in words.
        named = sa.or_(sa.false(), *(events.c.record.contains(f"#{each}") for each in wanted.case_ids))
        naming = sa.select(events.c.seq).where(events.c.kind == "administered", named)
        conditions.append(events.c.seq.in_(its.union_all(naming)))
    if wanted.since is not None or wanted.until is not None:
        since, until = wanted.since or 0, wanted.until or float(NEWEST)
        span = sa.select(sa.func.min(events.c.seq + 0), sa.func.max(events.c.seq + 0))
        first, last = connection.execute(span.where(events.c.at >= since, events.c.at < until)).one()
        at = events.c.at + 0  # the span is walked in the log's order, and not by the index of times
        conditions += [events.c.seq.between(first or 0, last or 0), at >= since, at < until]
    return conditions


def _actors_like(connection: sa.Connection, who: str) -> list[str]:
    """Steps through the index from name to name, since SQLite folds the case of English letters alone."""
    words, found, actor = search_words(who) or [who], [], ""
    following = sa.select(sa.func.min(events.c.actor)).where(events.c.actor > sa.bindparam("last"))
    while actor := connection.scalar(following, {"last": actor}):
        if actor == who or all(word in " ".join(search_words(actor)) for word in words):
            found.append(actor)
    return found


def _entries(connection: sa.Connection, conditions: list[Any], before: int, limit: int) -> list[AuditEntry]:
    query = sa.select(events.c.record).where(events.c.seq < before, *conditions)
    found = list(
        map(Event.model_validate_json, connection.scalars(query.order_by(events.c.seq.desc()).limit(limit)))
    )
    case_ids = list(map(_case_of, found))
    summaries = connection.scalars(sa.select(cases.c.summary).where(cases.c.id.in_(set(case_ids) - {None})))
    patients: dict[str | None, str] = {
        each.id: each.patient.id for each in map(Summary.model_validate_json, summaries)
    }
    return [
        AuditEntry(event, case_id, patients.get(case_id, ""), _replaced(connection, event))
        for event, case_id in zip(found, case_ids, strict=True)
    ]


def _case_of(event: Event) -> str | None:
    if isinstance(event.fact, Administered) and (named := _NAMED_CASE.search(event.fact.subject)):
        return named[1]
    return event.case


def _replaced(connection: sa.Connection, event: Event) -> Details | None:
    if not isinstance(event.fact, Corrected):
        return None
    earlier = (
        events.c.case_id == event.case,
        events.c.kind.in_(("opened", "corrected")),
        events.c.seq + 0 < event.seq,
    )
    fact = event_log.read(connection, *earlier)[-1].fact
    return fact.details if isinstance(fact, Opened | Corrected) else None
