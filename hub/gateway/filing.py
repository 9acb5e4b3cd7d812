"""Making a DICOM object that reaches the hub directly into an image of a case, just as a spoke would."""

import base64
import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa

from hub import jobs
from hub.access.sites import Sites
from hub.archive.blobs import Blobs
from hub.archive.parts import Archive
from hub.cases import event_log
from hub.gateway import companions
from hub.gateway.orders import PriorTask, require_not_withdrawn
from hub.jobs import ClaimedJob
from hub.settings import Device, Pacs
from hub.tables import parts
from shared.cases import events
from shared.cases.admission import AdmissionError, Doubt, OfferedImage, Statement, search_keys
from shared.cases.case import Case
from shared.cases.events import EventPayload
from shared.cases.intake import Intake, take_image, take_more
from shared.cases.patients import Identity
from shared.cases.states import State
from shared.errors import InputError, RefusedError
from shared.files import Profile, describe, read_source
from shared.files.dicom.companion import read_companion
from shared.imaging import codestream, layering
from shared.imaging.pictures import Received, Region, Stage
from shared.record import Id, Record, new_id
from shared.runtime.database import Database
from shared.runtime.workers import Worker
from shared.wire.protocol import sha256

_T = TypeVar("_T")

FINISH_LANE = "finishing devices' exams"
_TIMEOUT_S = 300

logger = logging.getLogger(__name__)


class _Quiet(Record):
    after_image: Id


@dataclass(frozen=True)
class _IncomingImage:
    offer: OfferedImage
    header: bytes | None
    layers: layering.Layered
    original: bytes


class Importer:
    """Files the images that devices and archives send to the hub.

    An InputError or a RefusedError means that the object is of no use. After any other, it may come again.
    """

    def __init__(
        self, database: Database, sites: Sites, archive: Archive, blobs: Blobs, spool: Path, worker: Worker
    ) -> None:
        self._database, self._sites, self._archive, self._blobs = database, sites, archive, blobs
        self._spool, self._worker = spool, worker

    def add_prior(self, pacs: Pacs, job: ClaimedJob, instance_uid: str, data: bytes) -> None:
        """Add an image to the case that asked for its study.

        One of no use is passed over rather than refused: the PACS keeps it, and might stop at a refusal.
        """
        try:
            self._add_prior(pacs, job, instance_uid, data)
        except (InputError, RefusedError) as error:
            logger.warning("Left an image out of a prior: %s", error)

    def _add_prior(self, pacs: Pacs, job: ClaimedJob, instance_uid: str, data: bytes) -> None:
        study = PriorTask.model_validate_json(job.record).study
        with self._database.read() as connection:
            case = confirmed_case(connection, job)
        if any(
            each.provenance and each.provenance.sop_instance_uid == instance_uid for each in case.live_images
        ):
            return  # at once, so that a PACS that gave up waiting for this one gets further on the next try
        site = self._sites.named(case.site_name)
        film = self._read(data, site.policy.ratio, pacs.character_set)
        stated = film.offer.patient
        if film.offer.study_uid != study.study_uid or not stated or stated.conflicts_with(study.patient):
            raise RefusedError("The image is not of the exam and the patient that the reader confirmed.")
        # The reader has said whose it is and when it was taken, whatever id the hospital knows the patient by.
        offer = replace(film.offer, patient=None, exam_date=study.exam_date)
        with self._database.write() as connection, _naming_nobody():
            intake = Intake.joining(confirmed_case(connection, job))
            said = Statement(confirmed=frozenset([Doubt.WITHDRAWN]))
            on_file = _on_file(connection, site.id, offer, intake.case.details.patient)
            _log(
                connection, take_more(intake, [offer], on_file, date.today(), said), film, site.id, job.actor
            )

    def add_view(self, device: Device, data: bytes) -> None:
        """Put a device's image where the rules of admission send it. With nobody to ask, a question refuses it."""
        site = self._sites.named(device.site)
        film = self._read(data, site.policy.ratio, device.character_set)
        with self._database.write() as connection, _naming_nobody():
            on_file = _on_file(connection, site.id, film.offer, film.offer.patient)
            intake = take_image(film.offer, on_file, date.today(), may_wait=False)
            _log(connection, intake, film, site.id, device.ae_title)
            companions.take_waiting(connection, site.id, film.offer.study_uid)
            for view in (image for image in intake.images if not image.prior_date):
                words, task = "Finish the exam if no more views come", _Quiet(after_image=view.id)
                jobs.add(
                    connection,
                    FINISH_LANE,
                    view.id,
                    words,
                    task,
                    device.ae_title,
                    intake.case.id,
                    device.quiet_s,
                )

    def add_companion(self, device: Device, data: bytes) -> None:
        """Keep a device's own report or presentation state, to go with its exam's originals."""
        site = self._sites.named(device.site)
        companion = self._in_worker(read_companion, data, device.character_set)
        if companion is None or not (companion.patient and companion.patient.id):
            raise InputError("It is no report or presentation state with a Patient ID.")
        with self._database.write() as connection:
            companions.take(connection, site.id, companion, device.ae_title)

    def finish_if_quiet(self, job: ClaimedJob) -> str:
        """Finish an exam unless another view has come. A device never says that an exam is over."""
        with self._database.write() as connection:
            case = event_log.load(connection, job.case_id)
            views = [image.id for image in case.images.values() if not image.prior_date]
            if case.finished or views[-1] != _Quiet.model_validate_json(job.record).after_image:
                return "Another view came."
            event_log.append(
                connection, event_log.new_event(events.Finished(), case=case.id, actor=job.actor)
            )
        return "Finished."

    def _read(self, data: bytes, ratio: float, character_set: str | None) -> _IncomingImage:
        film = self._in_worker(_prepare, data, ratio, character_set)
        for layer in (*film.layers.layers, film.original):
            self._blobs.put(layer)
        return film

    def _in_worker(self, read: Callable[..., _T], data: bytes, *arguments: object) -> _T:
        self._archive.require_room(2 * len(data))
        with tempfile.TemporaryDirectory(prefix="incoming-", dir=self._spool) as folder:
            path = Path(folder) / "image.dcm"
            path.write_bytes(data)
            try:
                return self._worker.run(_TIMEOUT_S, read, path, *arguments)
            except InputError as error:
                error.args = (str(error).replace(str(path), "The image"),)
                raise


def confirmed_case(connection: sa.Connection, job: ClaimedJob) -> Case:
    """Return the case of a job that fetches a prior, while its patient is the one that the reader confirmed."""
    case = event_log.load(connection, job.case_id)
    require_not_withdrawn(case)
    if case.details.patient != PriorTask.model_validate_json(job.record).confirmed_as:
        raise RefusedError("The clinic has corrected the patient since. Search and confirm again.")
    return case


def _prepare(path: Path, ratio: float, character_set: str | None) -> _IncomingImage:
    """In the worker's process, since a damaged file may crash a decoder."""
    source = read_source(path, profile=Profile(character_set=character_set))
    if not (source.patient and source.patient.id and source.provenance and source.provenance.study_uid):
        raise InputError("The image has no Patient ID, or no Study Instance UID.")
    if source.for_processing:
        raise InputError(Doubt.RAW)
    if source.mammogram.label is None:
        raise InputError("The image does not say its side and view.")
    image, pixels = describe.describe(source, ratio), source.mammogram.pixels
    (original,) = codestream.encode(pixels, image.greyscale.bits_stored, [None], reversible=True)
    offer = OfferedImage("The image", image, source.patient, source.exam_date)
    return _IncomingImage(offer, source.header, layering.compress(pixels, image), original)


def _on_file(
    connection: sa.Connection, site_id: str, offer: OfferedImage, patient: Identity | None
) -> list[Case]:
    """Ids are per site, so another site's case counts only if it has this film under another woman's name."""
    return [
        case
        for case in event_log.on_file(connection, search_keys([patient], [offer.image]))
        if case.site == site_id
        or (
            any(image.pixels_sha256 == offer.image.pixels_sha256 for image in case.live_images)
            and not (patient and patient.may_be(case.details.patient))
            and not (case.corrections or case.state is State.WITHDRAWN)
        )
    ]


@contextmanager
def _naming_nobody() -> Iterator[None]:
    """The reason goes to a log and to another system, so it must not name a patient."""
    try:
        yield
    except AdmissionError as error:
        raise RefusedError(error.doubt) from None


def _log(connection: sa.Connection, intake: Intake, film: _IncomingImage, site_id: str, actor: str) -> None:
    """Log an intake's events, then the image's layers and its original."""

    def append(fact: EventPayload) -> None:
        event_log.append(
            connection, event_log.new_event(fact, site=site_id, case=intake.case.id, actor=actor)
        )

    for fact in intake.events:
        append(fact)
    for image in intake.images:
        case, original = event_log.load(connection, intake.case.id), Region.original_of(image)
        append(events.RegionAdded(region=original))
        if film.header:
            append(events.SourceHeader(image=image.id, dicom_base64=base64.b64encode(film.header).decode()))
        append(_stored(connection, case, image.id, film.layers, Stage.COMPLETE))
        append(
            _stored(connection, case, original.id, layering.Layered([film.original], True), Stage.ORIGINAL)
        )


def _stored(
    connection: sa.Connection, case: Case, picture_id: str, picture: layering.Layered, stage: Stage
) -> events.LayerStored:
    shared = {"site_id": case.site, "case_id": case.id, "picture_id": picture_id}
    rows = [
        shared | {"id": new_id(), "layer": index, "size": len(data), "sha256": sha256(data)}
        for index, data in enumerate(picture.layers)
    ]
    connection.execute(parts.insert(), rows)
    size = sum(map(len, picture.layers))
    held = Received(
        layers=len(rows), size_bytes=size, stage=stage, lossless=picture.lossless, plan=picture.plan
    )
    return events.LayerStored(picture=picture_id, received=held)
