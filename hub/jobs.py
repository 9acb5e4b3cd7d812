"""Work with other systems, kept in the database until it is done, and done by one hub at a time."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import errands
from shared.errors import NotFoundError, RefusedError, format_safely
from shared.record import Record
from shared.runtime.database import STORAGE_ERRORS, Database
from shared.wire.api import JobState, JobStatus
from shared.wire.protocol import sha256

_BACK_OFF_S = (2.0, 600.0)
_WAITING = errands.c.state == JobState.WAITING

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ClaimedJob:
    """A job in hand."""

    id: str
    case_id: str
    actor: str
    record: str
    """What to do, as JSON."""


Work = Callable[[ClaimedJob], str]
"""Says what it did. A RefusedError ends the job; after any other error it is tried again."""


def add(
    connection: sa.Connection,
    lane: str,
    key: object,
    words: str,
    task: Record,
    actor: str = "",
    case_id: str | None = None,
    delay_s: float = 0,
) -> bool:
    """False if the lane has had a job with this key. A lane is one kind of work with one peer."""
    job_id = sha256(f"{lane}/{case_id}/{key}".encode())[:16]
    if connection.scalar(sa.select(errands.c.id).where(errands.c.id == job_id)):
        return False
    now = time.time()
    what = {"id": job_id, "lane": lane, "case_id": case_id, "words": words, "actor": actor}
    progress = {
        "state": JobState.WAITING,
        "ordered_at": now,
        "due_at": now + delay_s,
        "attempts": 0,
        "note": "",
    }
    connection.execute(
        errands.insert(), what | progress | {"record": task.model_dump_json(), "held_until": 0}
    )
    return True


class JobQueue:
    def __init__(self, database: Database, lease_s: float) -> None:
        self._database, self._lease_s = database, lease_s

    def of_case(self, case_id: str) -> list[JobStatus]:
        """Those with the hospital's DICOM, newest first."""
        return self._find(errands.c.case_id == case_id)

    def latest(self, state: JobState, limit: int) -> list[JobStatus]:
        return self._find(errands.c.state == state, limit)

    def count_waiting(self, least_attempts: int = 0) -> dict[str, int]:
        """By lane."""
        query = sa.select(errands.c.lane, sa.func.count()).where(
            _WAITING, errands.c.attempts >= least_attempts
        )
        with self._database.read() as connection:
            return dict(connection.execute(query.group_by(errands.c.lane)).all())

    def in_hand(self, lane: str) -> list[ClaimedJob]:
        """On any hub."""
        query = errands.select().where(_WAITING, errands.c.lane == lane, errands.c.held_until > time.time())
        with self._database.read() as connection:
            return [_job(row) for row in connection.execute(query)]

    def retry(self, job_id: str, actor: str) -> None:
        self._change(job_id, actor, "retried", state=JobState.WAITING, due_at=time.time())

    def cancel(self, job_id: str, actor: str) -> None:
        self._change(job_id, actor, "cancelled", state=JobState.CANCELLED)

    def do_next(self, lane: str, work: Work) -> bool:
        """False if nothing is due."""
        if (row := self._claim(lane)) is None:
            return False
        mine = (errands.c.id == row.id, errands.c.attempts == row.attempts + 1)
        outcome: dict[str, Any]
        try:
            with self._holding(mine):
                outcome = {"state": JobState.DONE, "note": work(_job(row))}
        except RefusedError as error:
            outcome = {"state": JobState.FAILED, "note": str(error)}
        except Exception as error:
            note = format_safely(error)
            logger.warning("%s: %s", row.words, note)
            delay_s = min(_BACK_OFF_S[0] * 2 ** min(row.attempts, 16), _BACK_OFF_S[1])
            outcome = {"note": note, "due_at": time.time() + delay_s}
        with self._database.write() as connection:
            connection.execute(errands.update().where(*mine), outcome | {"held_until": 0})
        return True

    def _claim(self, lane: str) -> sa.Row | None:
        now = time.time()
        due = (_WAITING, errands.c.lane == lane, errands.c.due_at <= now, errands.c.held_until < now)
        query = errands.select().where(*due).order_by(errands.c.due_at).limit(1)
        with self._database.read() as connection:  # an idle lane takes no turn at writing
            if connection.execute(query).first() is None:
                return None
        with self._database.write() as connection:
            if row := connection.execute(query).first():
                claim = {"attempts": row.attempts + 1, "held_until": time.time() + self._lease_s}
                connection.execute(errands.update().where(errands.c.id == row.id), claim)
            return row

    @contextmanager
    def _holding(self, mine: tuple[Any, ...]) -> Iterator[None]:
        """Renew the lease while the work lasts. If this hub dies, it runs out and another takes over."""
        over = threading.Event()

        def renew() -> None:
            while not over.wait(self._lease_s / 5):
                with suppress(*STORAGE_ERRORS), self._database.write() as connection:
                    lease = {"held_until": time.time() + self._lease_s}
                    connection.execute(errands.update().where(*mine), lease)

        thread = threading.Thread(target=renew, name="lease", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def _find(self, condition: Any, limit: int | None = None) -> list[JobStatus]:
        query = errands.select().where(condition).order_by(errands.c.ordered_at.desc()).limit(limit)
        with self._database.read() as connection:
            rows = connection.execute(query).mappings()
            return [JobStatus.model_validate({**row, "case": row["case_id"]}) for row in rows]

    def _change(self, job_id: str, actor: str, verb: str, **values: Any) -> None:
        unfinished = errands.update().where(errands.c.id == job_id, errands.c.state != JobState.DONE)
        with self._database.write() as connection:
            words = connection.scalar(unfinished.values(values).returning(errands.c.words))
            if words is None:
                raise NotFoundError("That is done already, or was never asked for.")
            event_log.administer(connection, actor, verb, words[:200])


def _job(row: sa.Row) -> ClaimedJob:
    return ClaimedJob(row.id, row.case_id or "", row.actor, row.record)
