"""Writing originals to removable media, for a line that cannot carry them."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from shared.cases import formatting
from shared.cases.events import Event
from shared.errors import format_safely
from shared.imaging.pictures import Purpose
from shared.runtime.database import DamagedDatabaseError
from shared.runtime.disk import write_durably
from shared.wire import bundle, protocol
from shared.wire.protocol import Offer, Part, sha256
from spoke.clinic import Clinic
from spoke.encoding.job_runner import JobRunner
from spoke.service import retention
from spoke.store import case_store, jobs, outbox, recovery, restoring
from spoke.store.jobs import Task
from spoke.store.originals import OriginalState
from spoke.tables import cases, films

_OWED = (OriginalState.HELD, OriginalState.QUEUED)


@dataclass
class BundleReport:
    """Why the originals that no bundle holds are not in one."""

    problems: list[str] = field(default_factory=list)
    delivered: int = 0
    """How many originals the hub had at the last contact."""
    withdrawn: int = 0
    """How many are kept here and never sent."""

    def why_nothing(self) -> str:
        """Return why there was nothing to write, when there is no problem either."""
        reasons = []
        if self.delivered:
            reasons.append(
                f"At the last contact, the hub had {formatting.count(self.delivered, 'original')}."
            )
        if self.withdrawn:
            reasons.append(f"Withdrawn, and never sent: {formatting.count(self.withdrawn, 'original')}.")
        return " ".join([*reasons, "None is owed."]) if reasons else "There is no original on this computer."


def write_bundles(clinic: Clinic, folder: Path) -> Iterator[Path]:
    """Write one file for each case with originals that the hub has not confirmed. They stay here until it has.

    An original that cannot be prepared holds back no other. `left_out` then names it.
    """
    enrolment = clinic.require_enrolment()
    job_runner = JobRunner(clinic.database, clinic.store)
    owed = (
        sa.select(films.c.case_id)
        .join(cases)
        .where(films.c.original.in_(_OWED), cases.c.site == enrolment.site)
    )
    with clinic.database.read() as connection:
        case_ids = list(dict.fromkeys(connection.scalars(owed.order_by(films.c.added_at))))
    folder.mkdir(parents=True, exist_ok=True)
    for case_id in case_ids:
        _prepare(clinic, job_runner, case_id)
        with clinic.database.read() as connection:
            if _bundled_images(connection, case_id):
                path = folder / f"{case_id}{bundle.SUFFIX}"
                key = sha256(enrolment.credential.encode())
                write_durably(path, bundle.seal(enrolment.site, key, _contents(connection, case_id)))
                yield path


def left_out(clinic: Clinic) -> BundleReport:
    """Return what `write_bundles` could not write, of all that the hub lacks."""
    report, site = BundleReport(), clinic.require_enrolment().site
    query = sa.select(
        films.c.image_id, films.c.case_id, films.c.original, cases.c.site, cases.c.site_name
    ).join(cases)
    lacking: dict[tuple[str, str], list[str]] = {}
    with clinic.database.read() as connection:
        by_state = sa.select(films.c.original, sa.func.count()).join(cases).where(cases.c.site == site)
        counts = Counter(dict(connection.execute(by_state.group_by(films.c.original)).all()))
        report.delivered = counts[OriginalState.CONFIRMED] + counts[OriginalState.FREED]
        report.withdrawn = counts[OriginalState.WITHDRAWN]
        query = query.where(films.c.original.in_([*_OWED, OriginalState.ABSENT])).order_by(films.c.added_at)
        for film in connection.execute(query).all():
            if film.site != site:
                why = f"made for {film.site_name}, and held back"
            elif film.original == OriginalState.ABSENT:
                why = "not on this computer, or damaged there"
            elif film.image_id not in _bundled_images(connection, film.case_id):
                why = "refused by the hub, or not prepared; run `telemammo spoke retry`"
            else:
                continue
            label = case_store.load(connection, film.case_id).images[film.image_id].label
            lacking.setdefault((film.case_id, why), []).append(str(label))
    for (case_id, why), labels in lacking.items():
        report.problems.append(
            f"Case {case_id}: {formatting.count(len(labels), 'original')} left out ({', '.join(labels)}): {why}."
        )
    return report


def _prepare(clinic: Clinic, job_runner: JobRunner, case_id: str) -> None:
    """Queue a case's originals, and make anew any layer that has been damaged in the outbox."""
    with clinic.database.write() as connection:
        for part in (each.part for each in outbox.unsent_of(connection, case_id)):
            if part.layer and outbox.checked_body(connection, part) is None:
                recovery.encode_again(connection, clinic.store, case_id, part.layer.picture)
        recovery.review(connection, clinic.store, case_id)
        while retention.queue_next(connection, case_id):
            pass
        work = [
            job for job in jobs.pending(connection, case_id) if job.task in (Task.COMPRESS, Task.CUT_WHOLE)
        ]
    for job in work:
        try:
            job_runner.do(job)
        except DamagedDatabaseError:
            raise
        except Exception as error:
            with clinic.database.write() as connection:
                jobs.note_failure(connection, job, f"An image could not be prepared. {format_safely(error)}")


def _bundled_images(connection: sa.Connection, case_id: str) -> set[str]:
    """Return the images whose originals are ready in the outbox."""
    regions = case_store.load(connection, case_id).regions
    layers = (each.part.layer for each in outbox.unsent_of(connection, case_id))
    cut = (regions.get(layer.picture) for layer in layers if layer)
    return {region.image for region in cut if region and region.purpose is Purpose.ORIGINAL}


def _contents(connection: sa.Connection, case_id: str) -> Iterator[tuple[Offer, bytes]]:
    """The case's log and all that is unsent go along, for a hub that has been restored or out of touch."""
    logged: list[Event] = [event for event in case_store.history(connection, case_id) if event.seq]
    for batch, first in restoring.batches(logged):
        body = protocol.pack(batch)
        part = Part(id=sha256(body)[:16], case=case_id, size=len(body), sha256=sha256(body))
        yield Offer(part=part, age_s=max(0, time.time() - first.happened_at.timestamp())), body
    for queued in outbox.unsent_of(connection, case_id):
        if data := outbox.checked_body(connection, queued.part):
            yield outbox.offer(connection, queued), data
