"""Work with other systems, kept in the database until it is done, and done by one hub at a time."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from hub.cases import event_log
from hub.tables import errands
from shared.cases.events import Accessed
from shared.errors import NotFoundError, RefusedError, TelemammoError, format_safely
from shared.record import Record
from shared.runtime.database import STORAGE_ERRORS, Database
from shared.wire.api import JobState, JobStatus
from shared.wire.protocol import sha256

RULE = "sending rule"
"""The actor of a job that nobody asked for."""

_BACK_OFF_S = (2.0, 600.0)
_WAITING = errands.c.state == JobState.WAITING
_CANCELLED = errands.c.state == JobState.CANCELLED

logger = logging.getLogger(__name__)


class JobCancelledError(TelemammoError):
    """Work has stopped because its job was cancelled. The text says how far it got."""


@dataclass(frozen=True)
class ClaimedJob:
    """A job that a hub is working on."""

    id: str
    case_id: str
    actor: str
    record: str
    """What to do, as JSON."""
    _database: Database

    def is_cancelled(self) -> bool:
        with self._database.read() as connection:
            return bool(connection.scalar(sa.select(_CANCELLED).where(errands.c.id == self.id)))

    def stop_if_cancelled(self, how_far: str) -> None:
        """Call this before each step that another system would notice."""
        if self.is_cancelled():
            raise JobCancelledError(how_far)

    def report(self, connection: sa.Connection, how_far: str, task: Record) -> None:
        """Show how far the work has got, and keep `task` as the record for the next try."""
        progress = {"note": how_far, "record": task.model_dump_json()}
        connection.execute(errands.update().where(errands.c.id == self.id), progress)


Work = Callable[[ClaimedJob], str]
"""Says what it did. A RefusedError ends the job; after any other error it is tried again.

What is given to an error's `add_note` is shown with the job and never logged, so it may quote a peer.
"""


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
    """Queue a job, or return False if the lane has had one with this key.

    A lane is one kind of work with one peer.
    """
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


def is_waiting(connection: sa.Connection, lane: str, case_id: str) -> bool:
    """Return whether a lane has work left on a case."""
    query = sa.select(errands.c.id).where(_WAITING, errands.c.lane == lane, errands.c.case_id == case_id)
    return connection.scalar(query.limit(1)) is not None


def hurry(connection: sa.Connection, lane: str, case_id: str | None = None) -> None:
    """Make a lane's waiting jobs due now: all of them, or one case's."""
    chosen = errands.update().where(_WAITING, errands.c.lane == lane)
    connection.execute(chosen.filter_by(case_id=case_id) if case_id else chosen, {"due_at": time.time()})


def is_called_off(connection: sa.Connection, lane: str, case_id: str) -> bool:
    """Return whether a person has cancelled this work on a case, and nobody has asked for it since."""
    same = (errands.c.lane == lane, errands.c.case_id == case_id)
    cancelled_at = connection.scalar(sa.select(sa.func.max(errands.c.due_at)).where(*same, _CANCELLED))
    if cancelled_at is None:
        return False
    asked = sa.select(errands.c.id).where(*same, errands.c.actor != RULE, errands.c.ordered_at > cancelled_at)
    return connection.scalar(asked.limit(1)) is None


class JobQueue:
    """The jobs of all hubs on one database. Once a job has failed or is cancelled, `due_at` says when."""

    def __init__(self, database: Database, lease_s: float) -> None:
        self._database, self._lease_s = database, lease_s

    def of_case(self, case_id: str) -> list[JobStatus]:
        """Those with the hospital's DICOM, newest first."""
        return self._find(errands.c.case_id == case_id)

    def latest(self, state: JobState, limit: int) -> list[JobStatus]:
        return self._find(errands.c.state == state, limit)

    def count_waiting(self, least_attempts: int = 0) -> dict[str, int]:
        """By lane."""
        return self._count(_WAITING, errands.c.attempts >= least_attempts)

    def count_failed(self, since: float) -> dict[str, int]:
        """By lane."""
        return self._count(errands.c.state == JobState.FAILED, errands.c.due_at >= since)

    def in_hand(self, lane: str) -> list[ClaimedJob]:
        """On any hub."""
        query = errands.select().where(_WAITING, errands.c.lane == lane, errands.c.held_until > time.time())
        with self._database.read() as connection:
            return [self._job(row) for row in connection.execute(query)]

    def retry(self, job_id: str, actor: str) -> None:
        """Make a job due now. Whoever takes up a cancelled one has asked for it anew."""
        with self._database.write() as connection:
            row, now = _unfinished(connection, job_id), time.time()
            change: dict[str, Any] = {"state": JobState.WAITING, "due_at": now}
            if row.state == JobState.CANCELLED:
                change |= {"actor": actor, "ordered_at": now}
            connection.execute(errands.update().where(errands.c.id == job_id), change)
            _log(connection, row, actor, "retried")

    def cancel(self, job_id: str, actor: str) -> None:
        """Stop a job after the step in hand, with any that a rule has queued for the same case and peer."""
        with self._database.write() as connection:
            row = _unfinished(connection, job_id)
            same = sa.and_(errands.c.lane == row.lane, errands.c.case_id == (row.case_id or ""))
            chosen = (errands.c.id == job_id) | sa.and_(same, _WAITING, errands.c.actor == RULE)
            change = {"state": JobState.CANCELLED, "due_at": time.time()}
            connection.execute(errands.update().where(chosen), change)
            untried = errands.update().where(chosen, errands.c.attempts == 0)
            connection.execute(untried, {"note": "It was never tried."})
            _log(connection, row, actor, "cancelled")

    def fail_unserved(self, lanes: Collection[str]) -> None:
        """End the jobs in any other lane than these: nothing would ever take them up."""
        stranded = (_WAITING, errands.c.lane.not_in(lanes), errands.c.held_until < time.time())
        if lanes_gone := self._count(*stranded):
            with self._database.write() as connection:
                for lane in lanes_gone:
                    note = f'The hub\'s settings no longer provide for "{lane}". Put that name back, or order it anew.'
                    change = {"state": JobState.FAILED, "note": note, "due_at": time.time()}
                    connection.execute(errands.update().where(*stranded, errands.c.lane == lane), change)

    def do_next(self, lane: str, work: Work) -> bool:
        """False if nothing is due."""
        if (row := self._claim(lane)) is None:
            return False
        mine = (errands.c.id == row.id, errands.c.attempts == row.attempts + 1)
        state, delay_s = JobState.WAITING, 0.0
        try:
            with self._holding(mine):
                state, note = JobState.DONE, work(self._job(row))
        except JobCancelledError as error:
            note = str(error)
        except RefusedError as error:
            state, note = JobState.FAILED, _with_notes(error)
        except Exception as error:
            note = _with_notes(error)
            logger.warning("%s: %s", row.words, format_safely(error))
            delay_s = min(_BACK_OFF_S[0] * 2 ** min(row.attempts, 16), _BACK_OFF_S[1])
        with self._database.write() as connection:
            outcome: dict[str, Any] = {"note": note, "held_until": 0}
            if not connection.scalar(sa.select(_CANCELLED).where(*mine)):
                outcome |= {"state": state, "due_at": time.time() + delay_s}
            elif state is JobState.DONE:
                outcome |= {"state": state, "note": f"{note} It was too late to cancel."}
            connection.execute(errands.update().where(*mine), outcome)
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
            return [_status(row) for row in connection.execute(query)]

    def _count(self, *conditions: Any) -> dict[str, int]:
        query = sa.select(errands.c.lane, sa.func.count()).where(*conditions).group_by(errands.c.lane)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def _job(self, row: sa.Row) -> ClaimedJob:
        return ClaimedJob(row.id, row.case_id or "", row.actor, row.record, self._database)


def _status(row: sa.Row) -> JobStatus:
    now = time.time()
    stopping = row.state == JobState.CANCELLED and row.held_until > now
    live = {
        "case": row.case_id,
        "state": JobState.WAITING if stopping else row.state,
        "stopping": stopping,
        "trying": row.state == JobState.WAITING and row.due_at <= now,
    }
    return JobStatus.model_validate(row._asdict() | live)


def _unfinished(connection: sa.Connection, job_id: str) -> sa.Row:
    row = connection.execute(errands.select().where(errands.c.id == job_id)).first()
    if row is None:
        raise NotFoundError("There is no such job.")
    if row.state == JobState.DONE:
        raise RefusedError(f"That job is done already. {row.note}")
    return row


def _log(connection: sa.Connection, row: sa.Row, actor: str, verb: str) -> None:
    if row.case_id:
        deed = Accessed(how=f"{verb}: {row.words}"[:64])
        event_log.append(connection, event_log.new_event(deed, actor=actor, case=row.case_id))
    else:
        event_log.administer(connection, actor, verb, row.words[:200])


def _with_notes(error: Exception) -> str:
    ours = getattr(error, "__notes__", ()) if isinstance(error, TelemammoError) else ()
    return " ".join([format_safely(error), *ours])
