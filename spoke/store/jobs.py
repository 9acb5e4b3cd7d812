"""Work that turns originals into parts. A job stays queued until its parts are, so a crash loses none."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

import sqlalchemy as sa

from shared.record import new_id
from spoke.tables import cases, jobs


class Task(StrEnum):
    """The kinds of job."""

    COMPRESS = "compress"
    MEASURE = "measure"
    DETECT = "detect"
    CUT = "cut"
    CUT_WHOLE = "cut_whole"


@dataclass(frozen=True)
class Job:
    """One piece of work on a case."""

    id: str
    task: Task
    case_id: str
    subject: str
    """The image, region or case that it works on."""
    failure: str | None

    @classmethod
    def from_row(cls, row: sa.Row) -> "Job":
        return cls(row.id, Task(row.task), row.case_id, row.subject, row.failure)


def add(connection: sa.Connection, task: Task, case_id: str, subject: str) -> None:
    """Queue a job in the place of the same job queued earlier, whose result, if it is running, is dropped."""
    connection.execute(
        jobs.delete().where(jobs.c.case_id == case_id, jobs.c.task == task, jobs.c.subject == subject)
    )
    connection.execute(
        jobs.insert(),
        {"id": new_id(), "task": task, "case_id": case_id, "subject": subject, "queued_at": time.time()},
    )


def first(connection: sa.Connection, tasks: Sequence[Task], skip: Collection[str]) -> Job | None:
    """Return the next job: waiting patients first, then in the order of `tasks`, then oldest first."""
    row = connection.execute(_first_of(tuple(tasks)), {"skip": list(skip)}).first()
    return Job.from_row(row) if row else None


def any_in_good_order(connection: sa.Connection) -> bool:
    """Return whether there is a job that has not failed."""
    return bool(connection.scalar(sa.select(sa.exists().where(jobs.c.failure.is_(None)))))


def finish(connection: sa.Connection, job: Job) -> bool:
    """End a job. Return False if it was cancelled or replaced meanwhile."""
    return connection.execute(jobs.delete().where(jobs.c.id == job.id)).rowcount > 0


def note_failure(connection: sa.Connection, job: Job, failure: str) -> None:
    """Record why a job must be tried again."""
    connection.execute(jobs.update().where(jobs.c.id == job.id), {"failure": failure})


def renew_failed(connection: sa.Connection, case_id: str) -> None:
    """Let a case's failed jobs run again at once."""
    for job in pending(connection, case_id):
        if job.failure:
            add(connection, job.task, case_id, job.subject)


def cancel(connection: sa.Connection, case_id: str, subjects: Collection[str]) -> None:
    """Drop a case's jobs on these subjects."""
    connection.execute(jobs.delete().where(jobs.c.case_id == case_id, jobs.c.subject.in_(subjects)))


def pending(connection: sa.Connection, case_id: str) -> list[Job]:
    """Return a case's jobs."""
    return [Job.from_row(row) for row in connection.execute(jobs.select().where(jobs.c.case_id == case_id))]


@cache
def _first_of(tasks: tuple[Task, ...]) -> sa.Select:
    """Built once, since idle threads ask many times a second."""
    rank = sa.case({task.value: rank for rank, task in enumerate(tasks)}, value=jobs.c.task)
    is_wanted = (jobs.c.task.in_(tasks), jobs.c.id.not_in(sa.bindparam("skip", expanding=True)))
    order = (~cases.c.waiting, rank, cases.c.number, jobs.c.queued_at)
    return sa.select(jobs).join(cases).where(*is_wanted).order_by(*order).limit(1)
