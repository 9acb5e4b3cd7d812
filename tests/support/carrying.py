"""Doing a sender's work by hand, so that a test can stop it half way."""

from shared.imaging import codestream
from shared.imaging.pictures import Stage
from shared.wire.protocol import sha256
from spoke.encoding.job_runner import JobRunner
from spoke.store import jobs, outbox
from spoke.store.jobs import Task

TINY_MM = 1.0


def compress(clinic):
    runner = JobRunner(clinic.database, clinic.store)
    while True:
        with clinic.database.read() as connection:
            if (job := jobs.first(connection, [Task.COMPRESS, Task.MEASURE], ())) is None:
                return
        runner.do(job)


def carry(rig, clinic, case_id, layer_count):
    """The case's facts and first layers reach the hub, whose answers are lost."""
    with clinic.database.read() as connection:
        for queued in outbox.unsent_of(connection, case_id):
            if not queued.part.layer or queued.part.layer.index < layer_count:
                body = outbox.body(connection, queued.part.id)
                rig.hub.archive.store(clinic.enrolment().site, outbox.offer(connection, queued).part, body, 0)


def is_exact(rig, case_id):
    """Tiny films go losslessly."""
    case = rig.case(case_id)
    return case.transfer.reaches(Stage.COMPLETE) and all(
        sha256(codestream.decode(rig.hub.archive.codestream(case, image.id))) == image.pixels_sha256
        for image in case.current_images
    )
