"""The append-only log, and the rows that keep each case as the log has made it."""

from collections.abc import Collection
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from hub.cases import case_logs, copies, cycle_times, follow_up_rows, recall_stats, release_policy
from hub.tables import case_keys, case_records, cases, events, sites
from shared.cases import rules
from shared.cases.admission import search_keys
from shared.cases.case import Case
from shared.cases.events import (
    Administered,
    Claimed,
    Connected,
    Corrected,
    Event,
    EventPayload,
    ImageAdded,
    Opened,
    Origin,
    Presence,
)
from shared.cases.patients import indexed_words
from shared.cases.states import State
from shared.errors import NotFoundError, RefusedError
from shared.record import new_id

# Made once: SQLAlchemy takes longer to build a statement than SQLite to run it, and these hold the writer's turn.
_KEY = sa.bindparam("key", type_=sa.String)
_HEAD = sa.select(sa.func.max(events.c.seq))
_EVENT = sa.select(events.c.site_id, events.c.case_id).where(events.c.id == _KEY)
_CASE = sa.select(case_records.c.record).where(case_records.c.id == _KEY)
_UPDATES = {table: table.update().where(table.c.id == _KEY) for table in (cases, case_records)}


class Urgency(IntEnum):
    """The order of a worklist."""

    WAITING = 0
    OPEN = 1
    DECIDED = 2
    OVER = 3


def new_event(fact: EventPayload, origin: Origin = Origin.HUB, **fields: Any) -> Event:
    """Return an event of this moment, not yet logged."""
    return Event(**{"id": new_id(), "at": datetime.now(UTC), "origin": origin, "fact": fact, **fields})


def append(connection: sa.Connection, event: Event, by_the_rules: bool = True) -> Event:
    """Log an event, if its case's rules allow it. `connection` is from `Database.write`."""
    case = _case_for(connection, event) if event.case else None
    if case and by_the_rules and not isinstance(event.fact, Opened):
        rules.check(case, event.fact, event.actor, origin=event.origin)
    event = event.model_copy(update={"seq": head(connection) + 1, "site": case.site if case else event.site})
    row = {"seq": event.seq, "id": event.id, "at": event.at.timestamp(), "kind": event.fact.kind}
    row |= {"site_id": event.site, "case_id": event.case, "actor": event.actor}
    if holds(connection, event.id):
        raise RefusedError("That id is in use.")
    connection.execute(events.insert(), row | {"record": event.model_dump_json(exclude_none=True)})
    if case:
        case.apply(event)
        save(connection, case, is_new=isinstance(event.fact, Opened))
        if isinstance(event.fact, Opened | Corrected | ImageAdded):
            _file(connection, case)
        case_logs.record(connection, case, event)
        copies.follow(connection, case, event)
        cycle_times.record(connection, case, event)
        recall_stats.record(connection, case, event)
        follow_up_rows.record(connection, case, event)
        if isinstance(event.fact, Opened | Claimed):
            _follow_policy(connection, case)
    elif isinstance(event.fact, Connected):
        cycle_times.count_retry(connection, event)
    return event


def apply_policy(connection: sa.Connection, site_id: str) -> None:
    """Tell a site's open and claimed cases of its changed policy. The rest hear when they are next claimed."""
    in_hand = (cases.c.urgency <= Urgency.OPEN) | cases.c.reader.is_not(None)
    for case_id in connection.scalars(sa.select(cases.c.id).where(cases.c.site_id == site_id, in_hand)).all():
        _follow_policy(connection, load(connection, case_id))


def administer(
    connection: sa.Connection, actor: str, action: str, subject: str, site: str | None = None
) -> None:
    """Log an admin's action."""
    append(connection, new_event(Administered(action=action, subject=subject), actor=actor, site=site))


def load(connection: sa.Connection, case_id: str, site_id: str | None = None) -> Case:
    """With `site_id`, another site's case is as good as absent."""
    record = connection.scalar(_CASE, {"key": case_id})
    case = Case.model_validate_json(record) if record else None
    if case is None or site_id not in (None, case.site):
        raise NotFoundError("There is no such case.")
    return case


def on_file(connection: sa.Connection, keys: Collection[str]) -> list[Case]:
    """Return the cases of every site that are filed under any of these search keys, newest first."""
    found = sa.select(case_keys.c.case_id).where(case_keys.c.key.in_(keys))
    query = sa.select(case_records.c.record).join(cases).where(cases.c.id.in_(found))
    return list(map(Case.model_validate_json, connection.scalars(query.order_by(cases.c.opened_at.desc()))))


def head(connection: sa.Connection) -> int:
    """Return the number of the log's last event, or 0."""
    return connection.scalar(_HEAD) or 0


def holds(connection: sa.Connection, event_id: str, *site_and_case: str) -> bool:
    """Return whether the log has this event, and in this site's case if one is given."""
    row = connection.execute(_EVENT, {"key": event_id}).first()
    return row is not None and site_and_case in ((), tuple(row))


def site_of(connection: sa.Connection, case_id: str) -> str | None:
    """Return the id of a case's site, or None if there is no such case."""
    return connection.scalar(sa.select(cases.c.site_id).where(cases.c.id == case_id))


def read(connection: sa.Connection, *conditions: Any, limit: int | None = None) -> list[Event]:
    """Return the events that meet the conditions, oldest first."""
    query = sa.select(events.c.record).where(*conditions).order_by(events.c.seq).limit(limit)
    return [Event.model_validate_json(record) for record in connection.scalars(query).all()]


def _follow_policy(connection: sa.Connection, case: Case) -> None:
    if fact := release_policy.overdue_change(connection, case):
        append(connection, new_event(fact, case=case.id))


def _file(connection: sa.Connection, case: Case) -> None:
    keys = search_keys([case.details.patient], case.images.values())
    filed = sa.select(case_keys.c.key).where(case_keys.c.key.in_(keys), case_keys.c.case_id == case.id)
    if new := keys - set(connection.scalars(filed)):
        connection.execute(case_keys.insert(), [{"key": key, "case_id": case.id} for key in new])


def _case_for(connection: sa.Connection, event: Event) -> Case:
    if isinstance(event.fact, Opened):
        if connection.scalar(sa.select(cases.c.id).where(cases.c.id == event.case)):
            raise RefusedError("That id is in use.")
        site = connection.execute(
            sa.select(sites.c.name, sites.c.issuer).where(sites.c.id == event.site)
        ).one()
        return Case.open(event, site.name).model_copy(update={"issuer": site.issuer})
    return load(connection, str(event.case), event.site)


def save(connection: sa.Connection, case: Case, is_new: bool = False) -> None:
    """Write a case's record, and the row by which it is listed."""
    patient, summary = case.details.patient, case.summary()
    row = {
        "site_id": case.site,
        "patient_key": patient.id.casefold(),
        "words": "".join(map(indexed_words, [patient, *case.former_patients])),
        "opened_at": case.opened_at.timestamp(),
        "urgency": _urgency(case),
        "reader": case.reader,
        "summary": summary.model_dump_json(),
        "unread": 0 if case.state.is_over else summary.unread,
    }
    record = {"record": case.model_dump_json(exclude_none=True)}
    for table, values in ((cases, row), (case_records, record)):
        if is_new:
            connection.execute(table.insert(), {"id": case.id, **values})
        else:
            connection.execute(_UPDATES[table], {"key": case.id, **values})


def _urgency(case: Case) -> Urgency:
    if case.state is State.OPEN:
        return Urgency.WAITING if case.presence is Presence.WAITING else Urgency.OPEN
    return Urgency.OVER if case.state.is_over else Urgency.DECIDED
