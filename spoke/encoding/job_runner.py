"""Doing the jobs. Each works outside any transaction, then queues its parts and ends itself in one."""

import base64
import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import CadResult, CadState
from shared.imaging import codestream
from shared.imaging.marks import CadFindings
from shared.imaging.pictures import Image, Purpose
from shared.runtime.database import Database
from shared.runtime.workers import Worker
from shared.wire.protocol import Layer
from spoke.encoding import compression
from spoke.encoding.cad_regions import regions_under_marks
from spoke.encoding.compression import EncodedLayer
from spoke.store import case_store, jobs, outbox, recovery
from spoke.store.jobs import Job, Task
from spoke.store.originals import OriginalLostError, OriginalStore
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import films

_CAD_TIMEOUT_S = 900  # it runs on what the other work leaves of the cores

logger = logging.getLogger(__name__)

Outcome = Callable[[sa.Connection], object]


class JobRunner:
    """Does the jobs that make parts, such as compressing an image or running CAD."""

    def __init__(self, database: Database, store: OriginalStore) -> None:
        self._database, self._store = database, store
        self._cad = Worker(low_priority=True)
        self._closed = False

    def do(self, job: Job) -> None:
        with self._database.read() as connection:
            case = case_store.load(connection, job.case_id)
        work = {Task.COMPRESS: self._compress, Task.MEASURE: self._measure, Task.DETECT: self._detect}
        try:
            outcome = work.get(job.task, self._cut)(case, job.subject)
        except OriginalLostError as lost:
            outcome = partial(recovery.lose_original, store=self._store, pixels_sha256=lost.pixels_sha256)
        with self._database.write() as connection:
            if not self._closed and jobs.finish(connection, job):
                outcome(connection)

    def close(self) -> None:
        """Jobs in hand stay queued for the next start."""
        self._closed = True
        self._cad.close()

    def _compress(self, case: Case, image_id: str) -> Outcome:
        image = case.images[image_id]
        latest = max((other.prior_date for other in case.live_images if other.prior_date), default=None)
        with self._database.read() as connection:
            policy = (LinkStatus.read(connection) or LinkStatus()).hub.policy
        pixels = self._store.open(image).pixels
        cuts = compression.compress_image(pixels, image, image.prior_date == latest, policy.release_at)

        def outcome(connection: sa.Connection) -> None:
            queue_layers(connection, case.id, image_id, cuts)
            jobs.add(connection, Task.MEASURE, case.id, image_id)

        return outcome

    def _measure(self, case: Case, image_id: str) -> Outcome:
        with self._database.read() as connection:
            layers = outbox.layers(connection, image_id)
        if layers is None:
            return lambda connection: recovery.encode_again(connection, self._store, case.id, image_id)
        decoded = codestream.decode(codestream.join(layers))
        psnr_db = compression.tissue_psnr_db(self._store.open(case.images[image_id]), decoded)
        fact = events.FidelityMeasured(image=image_id, tissue_psnr_db=round(psnr_db, 2))
        return lambda connection: case_store.queue_events(connection, case.id, [fact], tier=Priority.DETAIL)

    def _detect(self, case: Case, _: str) -> Outcome:
        try:
            result = self._cad.run(
                _CAD_TIMEOUT_S, _detect_in_worker, self._store.blobs.root, case.current_images
            )
        except (OriginalLostError, MemoryError):  # the first is named, and the second tried again
            raise
        except Exception as error:  # whatever goes wrong in CAD, the images go on
            if not self._closed:
                logger.error("CAD failed on case %s: %r", case.id, error)
            result = CadResult(state=CadState.FAILED, reason="CAD stopped with an error.")

        def outcome(connection: sa.Connection) -> None:
            regions = regions_under_marks(case_store.queue_events(connection, case.id, [result]))
            if regions:
                added = [events.RegionAdded(region=region) for region in regions]
                case_store.queue_events(connection, case.id, added, tier=Priority.DETAIL)
            for region in regions:
                jobs.add(connection, Task.CUT, case.id, region.id)

        return outcome

    def _cut(self, case: Case, region_id: str) -> Outcome:
        region = case.regions[region_id]
        image = case.images[region.image]
        pixels = self._store.open(image).pixels[region.box.slices]
        cuts = compression.compress_region(pixels, image.greyscale.bits_stored, region.purpose)

        def outcome(connection: sa.Connection) -> None:
            header = connection.scalar(sa.select(films.c.header_sha256).where(films.c.image_id == image.id))
            if header and region.purpose is Purpose.ORIGINAL and (data := self._store.header(header)):
                text = base64.b64encode(data).decode()
                case_store.queue_events(
                    connection,
                    case.id,
                    [events.SourceHeader(image=image.id, dicom_base64=text)],
                    tier=cuts[0].tier,
                    picture_id=region_id,
                )
            queue_layers(connection, case.id, region_id, cuts)
            recovery.hurry_if_requested(connection, case.id, image.id)

        return outcome


def queue_layers(
    connection: sa.Connection, case_id: str, picture_id: str, cuts: Sequence[EncodedLayer]
) -> None:
    """Steps count from 1, so that views take turns and a tier's facts go before its layers."""
    for index, cut in enumerate(cuts):
        layer = Layer(picture=picture_id, index=index, stage=cut.stage, lossless=cut.lossless, plan=cut.plan)
        part = outbox.describe(case_id, cut.data, layer)
        outbox.add(connection, part, cut.data, cut.tier, step=index + 1, urgent=cut.tier is Priority.REQUEST)


def _detect_in_worker(folder: Path, views: list[Image]) -> CadResult:
    from cad.batch import shown_only
    from cad.detect import ALGORITHM, detect_exam
    from cad.preprocessing import unsupported_reason

    images = {image.id: OriginalStore(folder).open(image) for image in views}
    usable = {image_id: image for image_id, image in images.items() if not unsupported_reason(image)}
    reason = next(
        (f"{image.label} {fault}" for image in images.values() if (fault := unsupported_reason(image))), ""
    )
    if not usable:
        return CadResult(state=CadState.NOT_RUN, reason=reason)
    findings: list[CadFindings] = shown_only(detect_exam(list(usable.values())))
    return CadResult(
        state=CadState.DONE,
        reason=reason,
        algorithm=ALGORITHM,
        images=tuple(usable),
        findings=tuple(findings),
    )
