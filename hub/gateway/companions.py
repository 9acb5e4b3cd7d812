"""A device's own reports and presentation states, which may come before the images that they belong with."""

import time

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import events, waiting_companions
from shared.cases.admission import search_keys
from shared.cases.events import CompanionAdded
from shared.cases.patients import Identity
from shared.dicom.companions import Companion
from shared.record import Record

_WAIT_S = 30 * 86_400


class _Waiting(Record):
    fact: CompanionAdded
    patient: Identity | None
    actor: str


def take(connection: sa.Connection, site_id: str, companion: Companion, actor: str) -> None:
    """Log a companion in its exam's case, once, or keep it until its images have one."""
    fact = companion.fact
    key = {"site_id": site_id, "study_uid": fact.study_uid, "sop_instance_uid": fact.sop_instance_uid}
    connection.execute(waiting_companions.delete().filter_by(**key))
    on_file = event_log.on_file(connection, search_keys([companion.patient]))
    if case := companion.case_among(each for each in on_file if each.site == site_id):
        logged = event_log.read(connection, events.c.case_id == case.id, events.c.kind == fact.kind)
        known = {each.fact.sop_instance_uid for each in logged if isinstance(each.fact, CompanionAdded)}
        if fact.sop_instance_uid not in known:
            event_log.append(connection, event_log.new_event(fact, site=site_id, case=case.id, actor=actor))
    else:
        record = _Waiting(fact=fact, patient=companion.patient, actor=actor).model_dump_json()
        connection.execute(waiting_companions.insert(), key | {"added_at": time.time(), "record": record})


def take_waiting(connection: sa.Connection, site_id: str, study_uid: str | None) -> None:
    """Log the companions that came before a study's images, and forget those whose images never came."""
    connection.execute(
        waiting_companions.delete().where(waiting_companions.c.added_at < time.time() - _WAIT_S)
    )
    query = sa.select(waiting_companions.c.record).filter_by(site_id=site_id, study_uid=study_uid)
    for each in map(_Waiting.model_validate_json, connection.scalars(query).all()):
        take(connection, site_id, Companion(each.fact, each.patient), each.actor)
