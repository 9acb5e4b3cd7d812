"""Writing originals to removable media, for a line that cannot carry them."""

import time
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from shared.runtime.disk import write_durably
from shared.wire import bundle
from shared.wire.protocol import Offer, sha256
from spoke.clinic import Clinic
from spoke.encoding.job_runner import JobRunner
from spoke.service import retention
from spoke.store import jobs, outbox
from spoke.store.jobs import Task
from spoke.store.originals import OriginalState
from spoke.tables import films


def write_bundles(clinic: Clinic, folder: Path) -> Iterator[Path]:
    """One file for each case with originals that the hub has not confirmed. They stay here until it has."""
    enrolment = clinic.require_enrolment()
    job_runner = JobRunner(clinic.database, clinic.store)
    owed = sa.select(films.c.case_id).where(films.c.original.in_([OriginalState.HELD, OriginalState.QUEUED]))
    with clinic.database.read() as connection:
        case_ids = list(dict.fromkeys(connection.scalars(owed.order_by(films.c.added_at))))
    folder.mkdir(parents=True, exist_ok=True)
    for case_id in case_ids:
        with clinic.database.write() as connection:
            while retention.queue_next(connection, case_id):
                pass
            work = [job for job in jobs.pending(connection, case_id) if job.task is Task.CUT_WHOLE]
        for job in work:
            job_runner.do(job)
        with clinic.database.read() as connection:
            # All that is unsent goes along, so the hub can take the originals even if the line has been down.
            if not (unsent := outbox.unsent_of(connection, case_id)):
                continue
            parts = (
                (
                    Offer(part=each.part, age_s=max(0, time.time() - each.queued_at)),
                    outbox.body(connection, each.part.id),
                )
                for each in unsent
            )
            path = folder / f"{case_id}{bundle.SUFFIX}"
            write_durably(path, bundle.seal(enrolment.site, sha256(enrolment.credential.encode()), parts))
        yield path
