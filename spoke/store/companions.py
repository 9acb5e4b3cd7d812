"""A unit's own reports and presentation states, from their arrival until they are queued with their exam."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from shared.cases.admission import search_keys
from shared.cases.events import CompanionAdded, Event
from shared.cases.patients import Identity
from shared.imaging.pictures import Image, Purpose
from shared.record import Record
from spoke.store import case_store
from spoke.store.outbox import Priority
from spoke.tables import companions

if TYPE_CHECKING:
    from shared.dicom.companions import Companion

_WAIT_S = 30 * 86_400
_IS_WAITING = companions.c.queued_in.is_(None)


class _Waiting(Record):
    fact: CompanionAdded
    patient: Identity | None


def take(connection: sa.Connection, companion: "Companion") -> None:
    """Queue a companion in its exam's case, or keep it until its images have one."""
    fact = companion.fact
    row: dict[str, object] = {"sop_instance_uid": fact.sop_instance_uid, "study_uid": fact.study_uid}
    if case := companion.case_among(case_store.on_file(connection, search_keys([companion.patient]))):
        row["queued_in"] = case.id
        if find(connection, case.id, fact.sop_instance_uid) is None:
            follows = any(region.purpose is Purpose.ORIGINAL for region in case.regions.values())
            tier = Priority.REQUESTED_ORIGINAL if follows else Priority.ORIGINAL
            # Under the case's id, it is hurried with any of its originals, and dropped if the case is withdrawn.
            case_store.queue_events(connection, case.id, [fact], tier=tier, picture_id=case.id)
    else:
        row["waiting"] = _Waiting(fact=fact, patient=companion.patient).model_dump_json()
    connection.execute(companions.insert().prefix_with("OR REPLACE"), row | {"added_at": time.time()})


def take_waiting(connection: sa.Connection, images: Iterable[Image]) -> None:
    """Queue the companions that came before these images, and forget those whose images never came."""
    connection.execute(companions.delete().where(_IS_WAITING, companions.c.added_at < time.time() - _WAIT_S))
    studies = {image.provenance.study_uid for image in images if image.provenance}
    query = sa.select(companions.c.waiting).where(_IS_WAITING, companions.c.study_uid.in_(studies))
    for waiting in map(_Waiting.model_validate_json, connection.scalars(query).all()):
        from shared.dicom.companions import Companion  # pydicom takes 0.15 s to import

        take(connection, Companion(waiting.fact, waiting.patient))


def is_waiting(connection: sa.Connection, sop_instance_uid: str) -> bool:
    """Return whether a companion is here, and its images are in no case yet."""
    this = companions.c.sop_instance_uid == sop_instance_uid
    return bool(connection.scalar(sa.select(sa.exists().where(this, _IS_WAITING))))


def case_of(connection: sa.Connection, sop_instance_uid: str) -> str | None:
    """Return the id of the case that a companion was queued in."""
    return connection.scalar(sa.select(companions.c.queued_in).filter_by(sop_instance_uid=sop_instance_uid))


def find(connection: sa.Connection, case_id: str, sop_instance_uid: str) -> Event | None:
    """Return the event of one of a case's companions. Its `seq` is 0 until the hub has logged it."""
    for event in case_store.history(connection, case_id):
        if isinstance(event.fact, CompanionAdded) and event.fact.sop_instance_uid == sop_instance_uid:
            return event
    return None
