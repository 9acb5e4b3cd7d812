"""The one durable queue of parts, and the order in which they leave."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import sqlalchemy as sa

from shared.record import new_id
from shared.wire.protocol import Layer, Part, ProtocolError, Refused, Stored, sha256
from spoke.tables import bodies, cases, parts


class Priority(IntEnum):
    FACTS = 1
    REQUEST = 2
    FIRST_LOOK = 3
    PREVIEW = 4
    READABLE = 5
    """The rest of what a patient's release waits for."""
    CAD_REGION = 6
    CONTEXT = 7
    """Reports, and the first look of the latest prior."""
    COMPLETE = 8
    PRIOR = 9
    REQUESTED_ORIGINAL = 10
    ORIGINAL = 11


@dataclass(frozen=True)
class QueuedPart:
    part: Part
    tier: Priority
    can_wait: bool
    queued_at: float

    @classmethod
    def from_row(cls, row: sa.Row) -> "QueuedPart":
        return cls(Part.model_validate_json(row.record), Priority(row.tier), row.can_wait, row.queued_at)


_UNSENT = parts.c.hub_number.is_(None)
_IN_ORDER = (parts.c.can_wait, parts.c.tier, parts.c.case_number, parts.c.step, parts.c.seq)


def describe(case_id: str, body: bytes, layer: Layer | None = None) -> Part:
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
) -> None:
    """Queue a part. Within a tier and a case, lower steps leave first.

    It leaves among the waiting patients' parts if this patient is waiting, or if it is `urgent`.
    Facts with a `picture_id` are hurried, dropped and forgotten with that picture's layers.
    """
    case_id, layer = part.case, part.layer
    case = connection.execute(sa.select(cases.c.number, cases.c.waiting).where(cases.c.id == case_id)).one()
    can_wait = not (urgent or case.waiting) or tier >= Priority.REQUESTED_ORIGINAL
    if not can_wait:
        _hurry_facts(connection, case_id)
    row: dict[str, Any] = {
        "id": part.id,
        "case_id": case_id,
        "picture_id": layer.picture if layer else picture_id,
    }
    row |= {"can_wait": can_wait, "tier": tier, "case_number": case.number, "step": step}
    connection.execute(
        parts.insert(), row | {"size": part.size, "record": part.model_dump_json(), "queued_at": time.time()}
    )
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
    connection.execute(parts.delete().where(parts.c.picture_id.in_(picture_ids), _UNSENT))


def forget(connection: sa.Connection, picture_ids: Collection[str]) -> bool:
    """Free the space of these pictures, if the hub has confirmed all of them."""
    theirs = parts.c.picture_id.in_(picture_ids)
    if connection.execute(parts.select().where(theirs, _UNSENT)).first():
        return False
    connection.execute(parts.delete().where(theirs))
    return True


def unsent_of(connection: sa.Connection, case_id: str) -> list[QueuedPart]:
    """In the order in which they were queued."""
    query = _unsent(()).where(parts.c.case_id == case_id).order_by(parts.c.seq)
    return [QueuedPart.from_row(row) for row in connection.execute(query)]


def most_urgent(
    connection: sa.Connection, skip: Collection[str], last_priority: Priority, case_number: int | None = None
) -> QueuedPart | None:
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
            _UNSENT, parts.c.can_wait == can_wait, layers, parts.c.id.not_in(skip)
        )
    )
    return most_urgent(connection, skip, last_priority, oldest) if oldest else None


def body(connection: sa.Connection, part_id: str) -> bytes:
    """Empty if the part has been withdrawn."""
    return connection.scalar(sa.select(bodies.c.data).where(bodies.c.part_id == part_id)) or b""


def layers(connection: sa.Connection, picture_id: str) -> list[bytes]:
    query = sa.select(bodies.c.data).join(parts).where(parts.c.picture_id == picture_id).order_by(parts.c.seq)
    return list(connection.scalars(query))


def settle(connection: sa.Connection, answer: Stored | Refused) -> None:
    """Take the hub's word on a part. A confirmation with another hash is no confirmation."""
    this = parts.c.id == answer.part
    record = connection.scalar(sa.select(parts.c.record).where(this))
    if record is None:  # withdrawn while it was on the line
        return
    if isinstance(answer, Refused):
        connection.execute(parts.update().where(this), {"hub_number": 0, "refusal": answer.reason})
    elif answer.sha256 == Part.model_validate_json(record).sha256:
        connection.execute(parts.update().where(this), {"hub_number": answer.number})
    else:
        raise ProtocolError("The hub confirmed a part with the wrong hash.")


def requeue_lost(connection: sa.Connection, parts_stored: int) -> None:
    """Queue again what a hub that was restored from a backup no longer has."""
    connection.execute(parts.update().where(parts.c.hub_number > parts_stored), {"hub_number": None})


def leave_site(connection: sa.Connection) -> None:
    """On enrolling elsewhere: unfinished cases start over there, and finished ones stay behind."""
    unfinished = list(
        connection.scalars(
            sa.select(parts.c.case_id).where(_UNSENT, parts.c.tier <= Priority.PRIOR).distinct()
        )
    )
    connection.execute(parts.update().where(parts.c.case_id.not_in(unfinished)), {"hub_number": 0})
    connection.execute(
        parts.update().where(parts.c.case_id.in_(unfinished)), {"hub_number": None, "refusal": None}
    )


def unsent_sizes(connection: sa.Connection, case_id: str, last_priority: Priority) -> dict[str, int]:
    query = sa.select(parts.c.id, parts.c.size).where(
        parts.c.case_id == case_id, _UNSENT, parts.c.tier <= last_priority
    )
    return dict(connection.execute(query).all())


def unsent_bytes(connection: sa.Connection, last_priority: Priority) -> int:
    return (
        connection.scalar(sa.select(sa.func.sum(parts.c.size)).where(_UNSENT, parts.c.tier <= last_priority))
        or 0
    )


def refusals(connection: sa.Connection, case_id: str) -> list[str]:
    query = sa.select(parts.c.refusal).where(parts.c.case_id == case_id, parts.c.refusal.is_not(None))
    return list(connection.scalars(query.order_by(parts.c.seq)))


def _unsent(skip: Collection[str]) -> sa.Select:
    return sa.select(parts.c.record, parts.c.tier, parts.c.can_wait, parts.c.queued_at).where(
        _UNSENT, parts.c.id.not_in(skip)
    )


def _hurry_facts(connection: sa.Connection, case_id: str) -> None:
    """Nothing may overtake its case's earlier facts, which the hub needs first."""
    behind = (parts.c.case_id == case_id, parts.c.tier == Priority.FACTS, parts.c.can_wait, _UNSENT)
    connection.execute(parts.update().where(*behind), {"can_wait": False})
