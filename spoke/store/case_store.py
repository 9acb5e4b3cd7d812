"""The clinic's cases: what the hub has logged, with what is still in the outbox laid on top."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import reduce
from typing import cast

import sqlalchemy as sa

from shared.cases import rules
from shared.cases.admission import search_keys
from shared.cases.case import Case
from shared.cases.events import SIGNED, ClinicPayload, Event, LayerStored, Opened, Origin, Presence
from shared.cases.patients import bare_id, indexed_words, search_words
from shared.cases.replay import replay
from shared.cases.states import State
from shared.errors import InputError, NotFoundError
from shared.wire import digests, protocol
from shared.wire.protocol import Batch
from spoke.store import outbox, restoring
from spoke.store.outbox import Priority
from spoke.store.state import Enrolment
from spoke.tables import bodies, case_keys, cases, events, parts

_NO_SITE = "0" * 16  # for an event that the hub has yet to log
_FILE = case_keys.insert().prefix_with("OR IGNORE")


def load(connection: sa.Connection, case_id: str) -> Case:
    """Return a case, with the facts that are still in the outbox."""
    if (case := _stored(connection, case_id, cases.c.record)) is None:
        raise NotFoundError("There is no such case.")
    return case


def history(connection: sa.Connection, case_id: str) -> list[Event]:
    """The hub's events in its order, then those that it has yet to log, whose `seq` is 0."""
    return [*_logged_events(connection, case_id), *pending(connection, case_id)]


def cases_of(connection: sa.Connection, patient_id: str) -> list[Case]:
    """Newest first."""
    query = sa.select(cases.c.record).where(cases.c.patient_key == patient_id.casefold())
    return list(map(Case.model_validate_json, connection.scalars(query.order_by(cases.c.number.desc()))))


def latest(connection: sa.Connection, limit: int) -> list[Case]:
    """Return at most `limit` cases, newest first."""
    query = sa.select(cases.c.record).order_by(cases.c.opened_at.desc()).limit(limit)
    return list(map(Case.model_validate_json, connection.scalars(query)))


def on_file(connection: sa.Connection, keys: Collection[str]) -> list[Case]:
    """Return the cases that are filed under any of these search keys, newest first."""
    found = sa.select(case_keys.c.case_id).where(case_keys.c.key.in_(keys))
    query = sa.select(cases.c.record).where(cases.c.id.in_(found)).order_by(cases.c.opened_at.desc())
    return list(map(Case.model_validate_json, connection.scalars(query)))


def id_word(patient_id: str) -> str:
    """Return the word by which a search finds an id, however it is typed."""
    return f"#{bare_id(''.join(search_words(patient_id)))}#"


def derive_follow_ups(connection: sa.Connection, case_id: str) -> None:
    """Make a case's follow-up items again from its events. The rest stays as the rules of its day left it."""
    told, case = history(connection, case_id), load(connection, case_id)
    if logged := _stored(connection, case_id, cases.c.logged):
        logged.follow_ups = replay([event for event in told if event.seq]).follow_ups
        connection.execute(cases.update().where(cases.c.id == case_id), {"logged": _dump(logged)})
    case.follow_ups = replay(told).follow_ups
    _save(connection, case)


def queue_events(
    connection: sa.Connection,
    case_id: str,
    told: Sequence[ClinicPayload],
    actor: str = "",
    *,
    tier: Priority = Priority.FACTS,
    picture_id: str | None = None,
    urgent: bool = False,
) -> Case:
    """Queue facts as one part, if the case's rules allow them all, and return the case as they leave it."""
    batch = Batch(actor=actor, facts=tuple(told))
    if len(batch.model_dump_json().encode()) > protocol.MAX_BATCH_BYTES:
        raise InputError("These files' headers are too large to send together. Send fewer at a time.")
    case = None if isinstance(told[0], Opened) else load(connection, case_id)
    part = outbox.describe(case_id, body := protocol.pack(batch))
    for event in _events(case_id, part.id, batch, datetime.now(UTC)):
        if case:
            rules.check(case, event.fact, actor, origin=Origin.CLINIC)
        case = _after(case, event)
    assert case is not None
    _save(connection, case)
    outbox.add(connection, part, body, tier, picture_id=picture_id, urgent=urgent)
    _await(connection, part.id, batch)
    return case


def apply_hub_events(connection: sa.Connection, case_id: str, news: Sequence[Event]) -> list[Event]:
    """Add the hub's next events to a case, and return those that are new here."""
    known = set(
        connection.scalars(sa.select(events.c.id).where(events.c.id.in_([event.id for event in news])))
    )
    if fresh := [event for event in news if event.id not in known]:
        _take(connection, case_id, fresh)
    return fresh


def adopt_log(
    connection: sa.Connection, case_id: str, agreed: int, rest: Sequence[Event], now: float
) -> list[Event]:
    """Put the hub's events in the place of all but the first `agreed`, and return those that are new here.

    Whatever the hub has lost is queued again, ahead of the case's other parts. `now` is by the hub's clock.
    """
    ours = _logged_events(connection, case_id)
    theirs = [*ours[:agreed], *rest]
    their_ids, our_ids = ({event.id for event in log} for log in (theirs, ours))
    step = outbox.first_step(connection, case_id)
    for batch, first in restoring.batches([event for event in ours if event.id not in their_ids]):
        part = outbox.describe(case_id, body := protocol.pack(batch))
        age_s = max(0, now - first.happened_at.timestamp())
        outbox.add(connection, part, body, Priority.FACTS, step=step, age_s=age_s)
        _await(connection, part.id, batch)
    replace_log(connection, case_id, theirs)
    return [event for event in rest if event.id not in our_ids]


def replace_log(connection: sa.Connection, case_id: str, log: Sequence[Event]) -> None:
    """Make a case anew from these events of the hub's and from the facts in the outbox."""
    connection.execute(events.delete().where(events.c.case_id == case_id))
    afresh = {"logged": None, "log_length": 0, "log_digest": 0}
    connection.execute(cases.update().where(cases.c.id == case_id), afresh)
    case = _log(connection, case_id, log) if log else None
    waiting = pending(connection, case_id)
    if case or (waiting and isinstance(waiting[0].fact, Opened)):
        _save(connection, cast(Case, reduce(_after, waiting, case)))


def has_damage(connection: sa.Connection, case_id: str) -> bool:
    """Return whether the hub is waiting for a damaged layer of the case."""
    count = sa.func.json_array_length(cases.c.logged, "$.damaged")
    return bool(connection.scalar(sa.select(count).where(cases.c.id == case_id)))


def _log(connection: sa.Connection, case_id: str, news: Sequence[Event]) -> Case:
    """Store the hub's next events, and return the case as its log now has it."""
    logged = reduce(_after, news, _stored(connection, case_id, cases.c.logged))
    assert logged is not None
    this = cases.c.id == case_id
    if not connection.scalar(sa.select(sa.exists().where(this))):
        _save(connection, logged)  # from before this data folder, as after a disk is replaced
    length, digest = connection.execute(sa.select(cases.c.log_length, cases.c.log_digest).where(this)).one()
    ids = [event.id for event in news]
    summed = {"log_length": length + len(ids), "log_digest": digests.extended(digest, length, ids)}
    connection.execute(cases.update().where(this), {"logged": _dump(logged), "site": logged.site} | summed)
    connection.execute(
        events.insert(), [{"id": each.id, "case_id": case_id, "record": _dump(each)} for each in news]
    )
    pictures = {event.fact.picture for event in news if isinstance(event.fact, LayerStored)}
    outbox.note_logged(connection, case_id, ids, {each: logged.held(each).layers for each in pictures})
    return logged


def _take(connection: sa.Connection, case_id: str, news: list[Event]) -> None:
    logged, case = _log(connection, case_id, news), load(connection, case_id)

    # A reader's word may have crossed the clinic's facts on the line, and then their order matters. Other events
    # give the same case in any order, which spares going through a long queue for each of them.
    if any(
        event.origin is Origin.READER and isinstance(event.fact, SIGNED) for event in news
    ) or not connection.scalar(sa.select(sa.exists().where(_awaited(case_id)))):
        case, news = logged, pending(connection, case_id)
    else:
        news = [event for event in news if event.origin is not Origin.CLINIC]
    for event in news:
        case.apply(event)
    _save(connection, case)


def _after(case: Case | None, event: Event) -> Case:
    if case is None:
        return Case.open(event)
    case.apply(event)
    return case


def _stored(connection: sa.Connection, case_id: str, column: sa.Column) -> Case | None:
    stored = connection.scalar(sa.select(column).where(cases.c.id == case_id))
    return Case.model_validate_json(stored) if stored else None


def _dump(record: Case | Event) -> str:
    return record.model_dump_json(exclude_none=True)


def _logged_events(connection: sa.Connection, case_id: str) -> list[Event]:
    query = sa.select(events.c.record).where(events.c.case_id == case_id).order_by(events.c.number)
    return list(map(Event.model_validate_json, connection.scalars(query)))


def _await(connection: sa.Connection, part_id: str, batch: Batch) -> None:
    awaited = {"awaited_event": batch.event_ids(part_id)[-1]}
    connection.execute(parts.update().where(parts.c.id == part_id), awaited)


def _awaited(case_id: str) -> sa.ColumnElement[bool]:
    return (parts.c.case_id == case_id) & parts.c.awaited_event.is_not(None) & outbox.IS_FACTS


def pending(connection: sa.Connection, case_id: str) -> list[Event]:
    """Return the events in the outbox that the hub's log does not have yet."""
    sha256 = sa.func.json_extract(parts.c.record, "$.sha256").label("sha256")
    query = sa.select(parts.c.id, parts.c.queued_at, sha256, bodies.c.data).join(bodies)
    waiting: dict[str, Event] = {}
    for row in connection.execute(query.where(_awaited(case_id)).order_by(parts.c.step, parts.c.seq)).all():
        if protocol.sha256(row.data) == row.sha256:  # the sender reports one that is damaged
            batch, at = protocol.unpack(row.data, Batch), datetime.fromtimestamp(row.queued_at, UTC)
            returned = [event.model_copy(update={"seq": 0}) for event in batch.returned]
            for event in (*returned, *_events(case_id, row.id, batch, at)):
                waiting.setdefault(event.id, event)
    # A batch's events may come back in two frames.
    logged = (
        set(connection.scalars(sa.select(events.c.id).where(events.c.case_id == case_id)))
        if waiting
        else set()
    )
    return [event for event in waiting.values() if event.id not in logged]


def _events(case_id: str, part_id: str, batch: Batch, at: datetime) -> list[Event]:
    return [
        Event(
            id=event_id,
            at=at,
            site=_NO_SITE,
            case=case_id,
            origin=Origin.CLINIC,
            actor=batch.actor,
            fact=fact,
        )
        for event_id, fact in zip(batch.event_ids(part_id), batch.facts, strict=True)
    ]


def _save(connection: sa.Connection, case: Case) -> None:
    """With the columns that cases are found and ordered by."""
    waiting = case.presence is Presence.WAITING
    owed = case.state is State.OPEN or Origin.READER in case.unseen.values()
    unsettled = case.follow_up or (owed and case.state is not State.WITHDRAWN)
    row = {
        "patient_key": case.details.patient.id.casefold(),
        "words": "".join(
            f"{indexed_words(each)} {id_word(each.id)}"
            for each in (case.details.patient, *case.former_patients)
        ),
        "waiting": waiting,
        "unsettled": unsettled,
        "record": _dump(case),
    }
    was_waiting = connection.scalar(sa.select(cases.c.waiting).where(cases.c.id == case.id))
    if was_waiting is None:
        if enrolment := Enrolment.read(connection):
            row |= {"site": enrolment.site, "site_name": enrolment.name}
        connection.execute(
            cases.insert(), row | {"id": case.id, "opened_at": case.opened_at.timestamp(), "with_cad": True}
        )
    else:
        connection.execute(cases.update().where(cases.c.id == case.id), row)
    keys = search_keys([case.details.patient, *case.earlier_patients], case.images.values())
    connection.execute(_FILE, [{"key": key, "case_id": case.id} for key in keys])
    if was_waiting == (not waiting):
        outbox.set_waiting(connection, case.id, waiting)
