"""What a reader asks of the hospital's DICOM. Each order is checked at once, and done as a job."""

from collections.abc import Mapping
from typing import TypeVar

from hub import jobs
from hub.admin.outside import SEND_LANE
from hub.cases import event_log
from hub.settings import DicomSettings, Pacs
from hub.tables import deliveries
from shared.cases import events, formatting
from shared.cases.case import Case
from shared.cases.patients import Patient
from shared.cases.states import State
from shared.errors import NotFoundError, RefusedError
from shared.imaging.pictures import Image, Stage
from shared.record import Id, Record
from shared.runtime.database import Database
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
    """The record of a job that prints one image."""

    image: Id


class PriorTask(Record):
    """The record of a job that fetches a prior."""

    study: PriorStudy
    confirmed_as: Patient
    """The case's patient when the reader confirmed that the study is that patient's."""


def destinations(dicom: DicomSettings) -> Destinations:
    """Return the names of the peers that a reader may choose from."""
    return Destinations(
        pacs=tuple(dicom.pacs), prior_sources=tuple(_prior_sources(dicom)), printers=tuple(dicom.printers)
    )


def send(database: Database, dicom: DicomSettings, case: Case, order: SendOrder, actor: str) -> None:
    """Queue the sending of a case to a PACS, whatever has gone there before."""
    _named(dicom.pacs, order.pacs)
    require_not_withdrawn(case)
    if not is_complete(case):
        raise RefusedError("The exam is not finished and complete yet.")
    if not sendable(case, order.lossy):
        raise RefusedError("No original has arrived. Ask for the originals, or send the compressed copies.")
    words = f"Send {'the best copies' if order.lossy else 'the originals'} to {order.pacs}"
    with database.write() as connection:
        lane = SEND_LANE.format(order.pacs)
        if jobs.add(connection, lane, order.id, words, SendTask(lossy=order.lossy), actor, case.id):
            # Someone who asks again may know that the PACS has lost it.
            sent = (deliveries.c.case_id == case.id, deliveries.c.pacs == order.pacs)
            connection.execute(deliveries.delete().where(*sent))


def print_images(database: Database, dicom: DicomSettings, case: Case, order: PrintOrder, actor: str) -> None:
    """Queue a film for each image."""
    _named(dicom.printers, order.printer)
    images = [printable(case, image_id) for image_id in order.images]
    with database.write() as connection:
        for image in images:
            lane, words = PRINT_LANE.format(order.printer), f"Print {image.label} on {order.printer}"
            jobs.add(connection, lane, (order.id, image.id), words, PrintTask(image=image.id), actor, case.id)


def retrieve(database: Database, dicom: DicomSettings, case: Case, order: PriorOrder, actor: str) -> None:
    """Queue the fetching of a prior, and log that the reader has confirmed it."""
    prior_source(dicom, order.pacs)
    require_not_withdrawn(case)
    if order.study.exam_date >= case.details.exam_date:
        raise RefusedError("That exam is not earlier than this one.")
    task = PriorTask(study=order.study, confirmed_as=case.details.patient)
    lane, words = PRIOR_LANE.format(order.pacs), f"Fetch a prior from {order.pacs}"
    with database.write() as connection:
        if jobs.add(connection, lane, order.id, words, task, actor, case.id):
            confirmed = events.Accessed(how=f"confirmed a prior from {order.pacs}")
            event_log.append(connection, event_log.new_event(confirmed, actor=actor, case=case.id))


def prior_source(dicom: DicomSettings, name: str) -> Pacs:
    """Return the PACS of that name, if priors may be fetched from it."""
    return _named(_prior_sources(dicom), name)


def is_complete(case: Case) -> bool:
    """Return whether the exam is finished and every view is complete."""
    return case.finished and case.transfer.reaches(Stage.COMPLETE)


def sendable(case: Case, lossy: bool) -> list[Image]:
    """Return the views that may go to a PACS. Priors stay behind: they belong to exams of their own."""
    least = Stage.COMPLETE if lossy else Stage.ORIGINAL
    return [
        each for each in case.live_images if not each.prior_date and case.stage_of(each.id).reaches(least)
    ]


def printable(case: Case, image_id: str) -> Image:
    """Return an image, or raise the reason why it cannot be printed."""
    require_not_withdrawn(case)
    if image_id not in case.images or image_id in case.withdrawn:
        raise NotFoundError("The case has no such image.")
    if not case.stage_of(image_id).reaches(Stage.COMPLETE):
        raise RefusedError(f"{case.images[image_id].label} is not complete yet.")
    return case.images[image_id]


def require_not_withdrawn(case: Case) -> None:
    """Raise a RefusedError for a withdrawn case."""
    if case.state is State.WITHDRAWN:
        raise RefusedError("The clinic has withdrawn this case.")


def _prior_sources(dicom: DicomSettings) -> dict[str, Pacs]:
    return {name: pacs for name, pacs in dicom.pacs.items() if pacs.priors != "none"}


def _named(peers: Mapping[str, _T], name: str) -> _T:
    if name not in peers:
        raise NotFoundError(f"The hub's settings have no {name!r} for that.")
    return peers[name]
