"""Making a DICOM object that reaches the hub directly into an image of a case, just as a spoke would."""

import base64
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import sqlalchemy as sa

from hub import jobs
from hub.cases import event_log
from hub.centre import Hub
from hub.gateway.orders import PriorTask, require_not_withdrawn
from hub.jobs import ClaimedJob
from hub.settings import Device
from hub.tables import cases, parts
from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import Details, EventPayload, Origin, Presence
from shared.cases.patients import Patient
from shared.cases.states import State
from shared.errors import InputError, RefusedError
from shared.files import describe, read_source
from shared.imaging import codestream, layering
from shared.imaging.pictures import Image, Received, Region, Stage
from shared.record import Id, Record, new_id
from shared.runtime.workers import Worker
from shared.wire.protocol import sha256

FINISH_LANE = "finishing devices' exams"
_TIMEOUT_S = 300

logger = logging.getLogger(__name__)


class _Quiet(Record):
    after_image: Id


@dataclass(frozen=True)
class _IncomingImage:
    image: Image
    details: Details
    header: bytes | None
    layers: layering.Layered
    original: bytes


class Importer:
    """An InputError or a RefusedError means that the object is of no use. After any other, it may come again."""

    def __init__(self, hub: Hub, worker: Worker) -> None:
        self._hub, self._worker = hub, worker

    def add_prior(self, job: ClaimedJob, data: bytes) -> None:
        """An image of no use is passed over rather than refused: the PACS keeps it, and might stop at a refusal."""
        try:
            self._add_prior(job, data)
        except (InputError, RefusedError) as error:
            logger.warning("Left an image out of a prior: %s", error)

    def _add_prior(self, job: ClaimedJob, data: bytes) -> None:
        task = PriorTask.model_validate_json(job.record)
        film = self._read(data, task.study.exam_date)
        if film.details.study_uid != task.study.study_uid or film.details.patient.conflicts_with(
            task.study.patient
        ):
            raise RefusedError("The image is not of the exam and the patient that the reader confirmed.")
        image = film.image.model_copy(update={"prior_date": task.study.exam_date})
        self._keep(film, image, job.actor, lambda connection: confirmed_case(connection, job))

    def add_view(self, device: Device, data: bytes) -> None:
        """It joins the case of its study, or opens one."""
        film, site = self._read(data, date.today()), self._hub.sites.named(device.site)

        def its_case(connection: sa.Connection) -> Case:
            case = _case_of_study(connection, site.id, film.details)
            if case is None:
                opened = events.Opened(details=film.details, presence=Presence.NOT_URGENT)
                event = event_log.new_event(opened, site=site.id, case=new_id(), actor=device.ae_title)
                case = event_log.load(connection, str(event_log.append(connection, event).case))
            if not _holds(case, film.image):
                words, task = "Finish the exam if no more views come", _Quiet(after_image=film.image.id)
                jobs.add(
                    connection,
                    FINISH_LANE,
                    film.image.id,
                    words,
                    task,
                    device.ae_title,
                    case.id,
                    device.quiet_s,
                )
            return case

        self._keep(film, film.image, device.ae_title, its_case)

    def finish_if_quiet(self, job: ClaimedJob) -> str:
        """A device never says that an exam is over, and may send each view on a connection of its own."""
        with self._hub.database.write() as connection:
            case = event_log.load(connection, job.case_id)
            views = [image.id for image in case.images.values() if not image.prior_date]
            if case.finished or views[-1] != _Quiet.model_validate_json(job.record).after_image:
                return "Another view came."
            event_log.append(
                connection, event_log.new_event(events.Finished(), case=case.id, actor=job.actor)
            )
        return "Finished."

    def _read(self, data: bytes, default_date: date) -> _IncomingImage:
        self._hub.archive.require_room(2 * len(data))
        with tempfile.TemporaryDirectory(prefix="incoming-", dir=self._hub.folder) as folder:
            path = Path(folder) / "image.dcm"
            path.write_bytes(data)
            try:
                film = self._worker.run(_TIMEOUT_S, _prepare, path, default_date)
            except InputError as error:
                raise InputError(str(error).replace(str(path), "The image")) from None
        for layer in (*film.layers.layers, film.original):
            self._hub.blobs.put(layer)
        return film

    def _keep(
        self, film: _IncomingImage, image: Image, actor: str, find_case: Callable[[sa.Connection], Case]
    ) -> None:
        original = Region.original_of(image)
        with self._hub.database.write() as connection:
            case = find_case(connection)
            if _holds(case, image):
                return
            told: list[EventPayload] = [events.ImageAdded(image=image), events.RegionAdded(region=original)]
            if film.header:
                told.append(
                    events.SourceHeader(image=image.id, dicom_base64=base64.b64encode(film.header).decode())
                )
            told.append(_stored(connection, case, image.id, film.layers, Stage.COMPLETE))
            told.append(
                _stored(
                    connection, case, original.id, layering.Layered([film.original], True), Stage.ORIGINAL
                )
            )
            for fact in told:
                event_log.append(connection, event_log.new_event(fact, Origin.HUB, case=case.id, actor=actor))


def confirmed_case(connection: sa.Connection, job: ClaimedJob) -> Case:
    case = event_log.load(connection, job.case_id)
    require_not_withdrawn(case)
    if case.details.patient != PriorTask.model_validate_json(job.record).confirmed_as:
        raise RefusedError("The clinic has corrected the patient since. Search and confirm again.")
    return case


def _prepare(path: Path, default_date: date) -> _IncomingImage:
    """In the worker's process, since a damaged file may crash a decoder."""
    source = read_source(path)
    if not (source.patient and source.patient.id and source.provenance and source.provenance.study_uid):
        raise InputError("The image has no Patient ID, or no Study Instance UID.")
    if source.for_processing:
        raise InputError("The image is FOR PROCESSING. Send the one FOR PRESENTATION.")
    if source.mammogram.label is None:
        raise InputError("The image does not say its side and view.")
    image, pixels = describe.describe(source), source.mammogram.pixels
    details = Details.of_study(
        Patient(**source.patient.model_dump()), source.exam_date or default_date, source.provenance
    )
    (original,) = codestream.encode(pixels, image.greyscale.bits_stored, [None], reversible=True)
    return _IncomingImage(image, details, source.header, layering.compress(pixels, image), original)


def _case_of_study(connection: sa.Connection, site_id: str, details: Details) -> Case | None:
    patient = details.patient
    hers = sa.select(cases.c.id).where(
        cases.c.site_id == site_id, cases.c.patient_key == patient.id.casefold()
    )
    for case_id in connection.scalars(hers).all():
        case = event_log.load(connection, case_id)
        if case.details.study_uid == details.study_uid and case.state is not State.WITHDRAWN:
            if case.details.patient.conflicts_with(patient):
                raise RefusedError("The study's earlier images give another name or birth date.")
            return case
    return None


def _holds(case: Case, image: Image) -> bool:
    return any(
        (held.pixels_sha256, held.label) == (image.pixels_sha256, image.label) for held in case.live_images
    )


def _stored(
    connection: sa.Connection, case: Case, picture_id: str, picture: layering.Layered, stage: Stage
) -> events.LayerStored:
    # Number 0: these are no spoke's parts, and a spoke learns from the count what a restored hub has lost.
    shared = {"site_id": case.site, "case_id": case.id, "picture_id": picture_id, "number": 0}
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
