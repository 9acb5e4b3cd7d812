"""The one durable queue of parts, and the order in which they leave."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from shared.record import new_id
from shared.wire.protocol import Layer, Offer, Part, ProtocolError, Stored, sha256, stream_tag
from spoke.store.state import Enrolment
from spoke.tables import bodies, cases, notes, parts


class Priority(IntEnum):
    """How urgent a part is. Lower numbers leave first."""

    FACTS = 1
    REQUEST = 2
    FIRST_LOOK = 3
    PREVIEW = 4
    CONTEXT = 5
    """Reports, and the first look of the latest prior. The answer rests on them too."""
    READABLE = 6
    """The rest of what a patient's release waits for."""
    DETAIL = 7
    """Regions under CAD marks, and a prior that the reader has opened."""
    COMPLETE = 8
    PRIOR = 9
    REQUESTED_ORIGINAL = 10
    ORIGINAL = 11


@dataclass(frozen=True)
class QueuedPart:
    """A part with its place in the queue."""

    part: Part
    tier: Priority
    can_wait: bool
    queued_at: float

    @classmethod
    def from_row(cls, row: sa.Row) -> "QueuedPart":
        return cls(Part.model_validate_json(row.record), Priority(row.tier), row.can_wait, row.queued_at)


# What `hub_number` holds, once a part is not waiting to be sent.
CONFIRMED, REFUSED, HELD_BACK = 1, 0, -1

UNSENT = parts.c.hub_number.is_(None)
_LAYER = sa.func.json_extract(parts.c.record, "$.layer.index")
IS_FACTS = _LAYER.is_(None)
_THIS_SITE = sa.select(sa.func.json_extract(notes.c.record, "$.site")).where(notes.c.name == Enrolment.KEY)
IS_ELSEWHERE = cases.c.site != _THIS_SITE.scalar_subquery()
"""Of a case: it was made while this computer was enrolled as another site."""
_IS_CONFIRMED = parts.c.hub_number >= CONFIRMED
_IN_ORDER = (parts.c.can_wait, parts.c.tier, parts.c.case_number, parts.c.step, parts.c.seq)


def describe(case_id: str, body: bytes, layer: Layer | None = None) -> Part:
    """Return a new part for these bytes."""
    return Part(id=new_id(), case=case_id, size=len(body), sha256=sha256(body), layer=layer)


def add(
    connection: sa.Connection,
    part: Part,
    body: bytes,
    tier: Priority,
    *,
    step: int = 0,
    picture_id: str | None = None,
    urgent: bool = False,
    age_s: float = 0,
) -> None:
    """Queue a part. Within a tier and a case, lower steps leave first.

    It leaves among the waiting patients' parts if this patient is waiting, or if it is `urgent`.
    Facts with a `picture_id` are hurried, dropped and forgotten with that picture's layers.
    """
    case_id, layer = part.case, part.layer
    query = sa.select(cases.c.number, cases.c.waiting, IS_ELSEWHERE.label("is_elsewhere"))
    case = connection.execute(query.where(cases.c.id == case_id)).one()
    can_wait = not (urgent or case.waiting) or tier >= Priority.REQUESTED_ORIGINAL
    if not can_wait:
        _hurry_facts(connection, case_id)
    row: dict[str, Any] = {
        "id": part.id,
        "case_id": case_id,
        "picture_id": layer.picture if layer else picture_id,
    }
    row |= {"can_wait": can_wait, "tier": tier, "case_number": case.number, "step": step}
    row |= {"hub_number": HELD_BACK if case.is_elsewhere else None, "queued_at": time.time() - age_s}
    connection.execute(parts.insert(), row | {"size": part.size, "record": part.model_dump_json()})
    connection.execute(bodies.insert(), {"part_id": part.id, "data": body})


def set_waiting(connection: sa.Connection, case_id: str, waiting: bool) -> None:
    pictures = parts.c.tier.between(Priority.FIRST_LOOK, Priority.PRIOR)
    connection.execute(parts.update().where(parts.c.case_id == case_id, pictures), {"can_wait": not waiting})
    if waiting:
        _hurry_facts(connection, case_id)


def bring_forward(
    connection: sa.Connection, picture_ids: Collection[str], tier: Priority, to: Priority
) -> None:
    connection.execute(
        parts.update().where(parts.c.picture_id.in_(picture_ids), parts.c.tier == tier), {"tier": to}
    )


def drop_unsent(connection: sa.Connection, picture_ids: Collection[str]) -> None:
    """Take these pictures out of the queue, as far as the hub has not confirmed them."""
    is_left = UNSENT | ~_IS_CONFIRMED
    connection.execute(parts.delete().where(parts.c.picture_id.in_(picture_ids), is_left))


def drop_layers(connection: sa.Connection, picture_id: str) -> None:
    """Throw away all the layers of a picture."""
    connection.execute(parts.delete().where(_layers_of(picture_id)))


def drop_broken_pictures(connection: sa.Connection) -> None:
    """Throw away each picture of which a layer's row or bytes are missing, so that it is encoded again."""
    counted = sa.select(parts.c.picture_id).outerjoin(bodies).where(~IS_FACTS).group_by(parts.c.picture_id)
    has_gap = sa.func.count(bodies.c.part_id) <= sa.func.max(_LAYER)
    for picture_id in connection.scalars(counted.having(has_gap)).all():
        drop_layers(connection, picture_id)


def move_layers(connection: sa.Connection, picture_ids: Collection[str], case_id: str) -> None:
    """Queue these pictures afresh, in another case."""
    query = parts.select().where(parts.c.picture_id.in_(picture_ids), ~IS_FACTS).order_by(parts.c.seq)
    for row in connection.execute(query).all():
        part = Part.model_validate_json(row.record).model_copy(update={"id": new_id(), "case": case_id})
        add(connection, part, body(connection, row.id), Priority(row.tier), step=row.step)
        connection.execute(parts.delete().where(parts.c.id == row.id))


def forget(connection: sa.Connection, picture_ids: Collection[str]) -> bool:
    """Free the space of these pictures, if the hub has confirmed all of them."""
    theirs = parts.c.picture_id.in_(picture_ids)
    if connection.execute(parts.select().where(theirs, UNSENT | parts.c.awaited_event.is_not(None))).first():
        return False
    connection.execute(parts.delete().where(theirs))
    return True


def unsent_of(connection: sa.Connection, case_id: str) -> list[QueuedPart]:
    """Return a case's unsent parts, in an order that the hub can take them in."""
    query = _unsent(()).where(parts.c.case_id == case_id).order_by(sa.func.min(parts.c.step, 0), parts.c.seq)
    return [QueuedPart.from_row(row) for row in connection.execute(query)]


def most_urgent(
    connection: sa.Connection, skip: Collection[str], last_priority: Priority, case_number: int | None = None
) -> QueuedPart | None:
    """Return the unsent part that should leave next, or None."""
    query = _unsent(skip).where(parts.c.tier <= last_priority)
    if case_number is not None:
        query = query.where(parts.c.case_number == case_number)
    row = connection.execute(query.order_by(*_IN_ORDER).limit(1)).first()
    return QueuedPart.from_row(row) if row else None


def of_oldest_case(
    connection: sa.Connection, skip: Collection[str], can_wait: bool, last_priority: Priority
) -> QueuedPart | None:
    """The next part of the oldest case with layers up to `last_priority`, among those that can wait or cannot."""
    layers = parts.c.tier.between(Priority.FIRST_LOOK, last_priority)
    oldest = connection.scalar(
        sa.select(sa.func.min(parts.c.case_number)).where(
            UNSENT, parts.c.can_wait == can_wait, layers, parts.c.id.not_in(skip)
        )
    )
    return most_urgent(connection, skip, last_priority, oldest) if oldest else None


def body(connection: sa.Connection, part_id: str) -> bytes:
    """Empty if the part has been withdrawn."""
    return connection.scalar(sa.select(bodies.c.data).where(bodies.c.part_id == part_id)) or b""


def checked_body(connection: sa.Connection, part: Part) -> bytes | None:
    """Return a part's bytes, or None if they do not match its hash or it has been withdrawn."""
    return data if sha256(data := body(connection, part.id)) == part.sha256 else None


def layers(connection: sa.Connection, picture_id: str) -> list[bytes] | None:
    """Return a picture's layers, or None if any is damaged."""
    found = [checked_body(connection, part) for part in _layer_parts(connection, picture_id)]
    good = [data for data in found if data]
    return good if found and len(good) == len(found) else None


def offer(connection: sa.Connection, queued: QueuedPart, offset: int = 0) -> Offer:
    """Return the frame that introduces a part to the hub."""
    part = queued.part
    if (layer := part.layer) and layer.index:
        earlier = [each.sha256 for each in _layer_parts(connection, layer.picture)[: layer.index]]
        part = part.model_copy(update={"layer": layer.model_copy(update={"follows": stream_tag(earlier)})})
    return Offer(part=part, offset=offset, age_s=round(max(0, time.time() - queued.queued_at), 1))


def confirm(connection: sa.Connection, part: Part, answer: Stored, is_logged: bool) -> None:
    """Take the hub's word that it has a part. A confirmation with another hash is no confirmation."""
    if answer.sha256 != part.sha256:
        raise ProtocolError("The hub confirmed a part with the wrong hash.")
    awaited = {"awaited_event": None if is_logged else part.id} if part.layer else {}
    connection.execute(
        parts.update().where(parts.c.id == part.id), {"hub_number": CONFIRMED, "refusal": None} | awaited
    )


def note_logged(
    connection: sa.Connection, case_id: str, event_ids: Any, layer_counts: dict[str, int]
) -> None:
    """Stop waiting for the parts that the hub's log now shows: batches by these events, and layers by their count."""
    is_logged = sa.or_(
        parts.c.awaited_event.in_(event_ids),
        *((parts.c.picture_id == picture) & (count > _LAYER) for picture, count in layer_counts.items()),
    )
    connection.execute(
        parts.update().where(parts.c.case_id == case_id, parts.c.awaited_event.is_not(None), is_logged),
        {"awaited_event": None, "hub_number": CONFIRMED, "refusal": None},
    )


def refuse(connection: sa.Connection, part: Part, reason: str, for_good: bool) -> None:
    """Record why a part was not stored. If that is for good, a layer takes those after it out of the queue."""
    these = _from_layer_on(part) if part.layer and for_good else parts.c.id == part.id
    change = {"refusal": reason} | ({"hub_number": REFUSED} if for_good else {})
    connection.execute(parts.update().where(these, UNSENT), change)


def with_followers(connection: sa.Connection, part: Part) -> list[str]:
    """Return the ids of a part and of all that the hub cannot take before it."""
    these = _from_layer_on(part) if part.layer else parts.c.case_id == part.case
    return list(connection.scalars(sa.select(parts.c.id).where(these, UNSENT)))


def requeue_unlogged(connection: sa.Connection) -> None:
    """Offer again what was confirmed and never came back in the log: the hub may have been restored since."""
    elsewhere = sa.exists().where(cases.c.id == parts.c.case_id, IS_ELSEWHERE)
    is_unlogged = parts.c.id.in_(sa.select(parts.c.id).where(parts.c.awaited_event > ""))
    connection.execute(parts.update().where(is_unlogged, _IS_CONFIRMED, ~elsewhere), {"hub_number": None})


def requeue_layers(connection: sa.Connection, picture_id: str, first: int, only_first: bool = False) -> bool:
    """Send a picture again from layer `first`. Return False if the outbox has nothing of it from there on."""
    rest = _layers_of(picture_id) & (first <= _LAYER)
    wanted = rest & (first == _LAYER) if only_first else rest
    is_settled = _IS_CONFIRMED & parts.c.awaited_event.is_(None)
    connection.execute(parts.update().where(wanted, is_settled), {"hub_number": None})
    return bool(connection.scalar(sa.select(sa.exists().where(rest))))


def requeue_refused(connection: sa.Connection, case_id: str) -> None:
    """Give the hub another chance at what it refused of a case."""
    refused = (parts.c.case_id == case_id, parts.c.hub_number == REFUSED)
    connection.execute(parts.update().where(*refused), {"hub_number": None, "refusal": None})


def hold_back(connection: sa.Connection, case_ids: sa.Select) -> None:
    """Keep these cases' parts from leaving, and let all others leave."""
    connection.execute(parts.update().where(parts.c.hub_number == HELD_BACK), {"hub_number": None})
    connection.execute(parts.update().where(parts.c.case_id.in_(case_ids), UNSENT), {"hub_number": HELD_BACK})


def keep_facts_first(connection: sa.Connection, case_id: str) -> None:
    """Hurry a case's facts if any of its parts is urgent, since the hub needs them first."""
    if connection.scalar(sa.select(sa.exists().where(parts.c.case_id == case_id, UNSENT, ~parts.c.can_wait))):
        _hurry_facts(connection, case_id)


def first_step(connection: sa.Connection, case_id: str) -> int:
    """Return a step that leaves before every part that a case has."""
    return (
        connection.scalar(sa.select(sa.func.min(parts.c.step)).where(parts.c.case_id == case_id)) or 0
    ) - 1


def unsent_bytes(connection: sa.Connection, last_priority: Priority) -> int:
    """Return the size of the unsent parts of this priority or a more urgent one."""
    return (
        connection.scalar(sa.select(sa.func.sum(parts.c.size)).where(UNSENT, parts.c.tier <= last_priority))
        or 0
    )


def _layers_of(picture_id: str) -> sa.ColumnElement[bool]:
    return (parts.c.picture_id == picture_id) & ~IS_FACTS


def _from_layer_on(part: Part) -> sa.ColumnElement[bool]:
    assert part.layer is not None
    return _layers_of(part.layer.picture) & (part.layer.index <= _LAYER)


def _layer_parts(connection: sa.Connection, picture_id: str) -> list[Part]:
    query = sa.select(parts.c.record).where(_layers_of(picture_id)).order_by(parts.c.seq)
    return list(map(Part.model_validate_json, connection.scalars(query)))


def _unsent(skip: Collection[str]) -> sa.Select:
    return sa.select(parts.c.record, parts.c.tier, parts.c.can_wait, parts.c.queued_at).where(
        UNSENT, parts.c.id.not_in(skip)
    )


def _hurry_facts(connection: sa.Connection, case_id: str) -> None:
    """Nothing may overtake its case's earlier facts, which the hub needs first."""
    behind = (parts.c.case_id == case_id, parts.c.tier == Priority.FACTS, parts.c.can_wait, UNSENT)
    connection.execute(parts.update().where(*behind), {"can_wait": False})
