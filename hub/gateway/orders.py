"""What a reader asks of the hospital's DICOM. Each order is checked at once, and done as a job."""

from collections.abc import Mapping
from typing import TypeVar

from hub import jobs
from hub.admin.outside import SEND_LANE
from hub.cases import event_log
from hub.centre import Hub
from hub.settings import Pacs
from hub.tables import deliveries
from shared.cases import events, formatting
from shared.cases.case import Case
from shared.cases.patients import Patient
from shared.cases.states import State
from shared.errors import NotFoundError, RefusedError
from shared.imaging.pictures import Image, Stage
from shared.record import Id, Record
from shared.wire.api import Destinations, PrintOrder, PriorOrder, PriorStudy, SendOrder

_T = TypeVar("_T")

PRINT_LANE, PRIOR_LANE = "printing on {}", "priors from {}"
"""Stored, in each job's row and id: changing one orphans the jobs that wait."""


class SendTask(Record):
    """The record of a job that sends a case to a PACS."""

    lossy: bool
    sent: int = 0
    """Objects that the PACS has accepted, over all tries."""

    @property
    def how_far(self) -> str:
        return f"Sent {formatting.count(self.sent, 'object')}."


class PrintTask(Record):
    image: Id


class PriorTask(Record):
    study: PriorStudy
    confirmed_as: Patient
    """The case's patient when the reader confirmed that the study is hers."""


def destinations(hub: Hub) -> Destinations:
    dicom = hub.settings.dicom
    return Destinations(
        pacs=tuple(dicom.pacs), prior_sources=tuple(_prior_sources(hub)), printers=tuple(dicom.printers)
    )


def send(hub: Hub, case: Case, order: SendOrder, actor: str) -> None:
    _named(hub.settings.dicom.pacs, order.pacs)
    require_not_withdrawn(case)
    if not is_complete(case):
        raise RefusedError("The exam is not finished and complete yet.")
    if not sendable(case, order.lossy):
        raise RefusedError("No original has arrived. Ask for the originals, or send the compressed copies.")
    words = f"Send {'the best copies' if order.lossy else 'the originals'} to {order.pacs}"
    with hub.database.write() as connection:
        lane = SEND_LANE.format(order.pacs)
        if jobs.add(connection, lane, order.id, words, SendTask(lossy=order.lossy), actor, case.id):
            # Someone who asks again may know that the PACS has lost it.
            sent = (deliveries.c.case_id == case.id, deliveries.c.pacs == order.pacs)
            connection.execute(deliveries.delete().where(*sent))


def print_images(hub: Hub, case: Case, order: PrintOrder, actor: str) -> None:
    _named(hub.settings.dicom.printers, order.printer)
    images = [printable(case, image_id) for image_id in order.images]
    with hub.database.write() as connection:
        for image in images:
            lane, words = PRINT_LANE.format(order.printer), f"Print {image.label} on {order.printer}"
            jobs.add(connection, lane, (order.id, image.id), words, PrintTask(image=image.id), actor, case.id)


def retrieve(hub: Hub, case: Case, order: PriorOrder, actor: str) -> None:
    prior_source(hub, order.pacs)
    require_not_withdrawn(case)
    if order.study.exam_date >= case.details.exam_date:
        raise RefusedError("That exam is not earlier than this one.")
    task = PriorTask(study=order.study, confirmed_as=case.details.patient)
    lane, words = PRIOR_LANE.format(order.pacs), f"Fetch a prior from {order.pacs}"
    with hub.database.write() as connection:
        if jobs.add(connection, lane, order.id, words, task, actor, case.id):
            confirmed = events.Accessed(how=f"confirmed a prior from {order.pacs}")
            event_log.append(connection, event_log.new_event(confirmed, actor=actor, case=case.id))


def prior_source(hub: Hub, name: str) -> Pacs:
    return _named(_prior_sources(hub), name)


def is_complete(case: Case) -> bool:
    return case.finished and case.transfer.reaches(Stage.COMPLETE)


def sendable(case: Case, lossy: bool) -> list[Image]:
    """Priors stay behind: they belong to exams of their own."""
    least = Stage.COMPLETE if lossy else Stage.ORIGINAL
    return [
        each for each in case.live_images if not each.prior_date and case.stage_of(each.id).reaches(least)
    ]


def printable(case: Case, image_id: str) -> Image:
    require_not_withdrawn(case)
    if image_id not in case.images or image_id in case.withdrawn:
        raise NotFoundError("The case has no such image.")
    if not case.stage_of(image_id).reaches(Stage.COMPLETE):
        raise RefusedError(f"{case.images[image_id].label} is not complete yet.")
    return case.images[image_id]


def require_not_withdrawn(case: Case) -> None:
    if case.state is State.WITHDRAWN:
        raise RefusedError("The clinic has withdrawn this case.")


def _prior_sources(hub: Hub) -> dict[str, Pacs]:
    return {name: pacs for name, pacs in hub.settings.dicom.pacs.items() if pacs.priors != "none"}


def _named(peers: Mapping[str, _T], name: str) -> _T:
    if name not in peers:
        raise NotFoundError(f"The hub's settings have no {name!r} for that.")
    return peers[name]
