"""Work that turns originals into parts. A job stays queued until its parts are, so a crash loses none."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from shared.record import new_id
from spoke.tables import cases, jobs


class Task(StrEnum):
    COMPRESS = "compress"
    MEASURE = "measure"
    DETECT = "detect"
    CUT = "cut"
    CUT_WHOLE = "cut_whole"


@dataclass(frozen=True)
class Job:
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
    """It takes the place of the same job queued earlier, whose result, if it is running, is dropped."""
    connection.execute(
        jobs.delete().where(jobs.c.case_id == case_id, jobs.c.task == task, jobs.c.subject == subject)
    )
    connection.execute(
        jobs.insert(),
        {"id": new_id(), "task": task, "case_id": case_id, "subject": subject, "queued_at": time.time()},
    )


def first(connection: sa.Connection, tasks: Sequence[Task], skip: Collection[str]) -> Job | None:
    """Waiting patients first, then in the order of `tasks`, then oldest first."""
    rank = sa.case({task.value: rank for rank, task in enumerate(tasks)}, value=jobs.c.task)
    query = sa.select(jobs).join(cases).where(jobs.c.task.in_(tasks), jobs.c.id.not_in(skip))
    row = connection.execute(
        query.order_by(~cases.c.waiting, rank, cases.c.number, jobs.c.queued_at).limit(1)
    ).first()
    return Job.from_row(row) if row else None


def finish(connection: sa.Connection, job: Job) -> bool:
    """False if the job was cancelled or replaced meanwhile."""
    return connection.execute(jobs.delete().where(jobs.c.id == job.id)).rowcount > 0


def note_failure(connection: sa.Connection, job: Job, failure: str) -> None:
    connection.execute(jobs.update().where(jobs.c.id == job.id), {"failure": failure})


def cancel(connection: sa.Connection, case_id: str, subjects: Collection[str]) -> None:
    connection.execute(jobs.delete().where(jobs.c.case_id == case_id, jobs.c.subject.in_(subjects)))


def pending(connection: sa.Connection, case_id: str) -> list[Job]:
    return [Job.from_row(row) for row in connection.execute(jobs.select().where(jobs.c.case_id == case_id))]
