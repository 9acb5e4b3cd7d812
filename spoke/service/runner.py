"""The spoke at work: the sender and the jobs. One process at a time runs them for a data folder."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from typing import Self

import sqlalchemy as sa

from shared import VERSION
from shared.errors import format_safely, trace_safely
from shared.runtime.database import DamagedDatabaseError
from shared.runtime.threads import StartWatch, started_pool
from shared.wire.protocol import SpokeStatus
from spoke.clinic import Clinic
from spoke.encoding.job_runner import JobRunner
from spoke.link.sender import Sender
from spoke.service import retention
from spoke.store import jobs, outbox
from spoke.store.jobs import Job, Task
from spoke.store.leader_lock import LeaderLock
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus

_POLL_S = 0.05
_TEND_S = 0.5
_FREE_DISK_S = 600.0
_FIND_ABSENT_S = 30.0
_RETRY_S = 10.0
_CHECK_AT_MOST_EVERY_S = 600.0
_LINK_THREADS = 4  # for its writes, and for looking up the hub's name

# One thread each. Two compress, to cover the encoder's serial stretches; a reader's request waits for neither.
_LANES = ((Task.COMPRESS, Task.MEASURE), (Task.COMPRESS,), (Task.CUT,), (Task.DETECT,), (Task.CUT_WHOLE,))

logger = logging.getLogger(__name__)


class Service:
    """The threads that prepare and send a clinic's cases, as a context manager.

    If another process has the folder, this one stands by, and takes over when it stops.
    """

    def __init__(self, clinic: Clinic, with_originals: bool = True) -> None:
        self._clinic, self._with_originals = clinic, with_originals
        self._leader_lock = LeaderLock(clinic.folder / "sender.lock")
        self._job_runner = JobRunner(clinic.database, clinic.store)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)
        self._taking = threading.Lock()
        self._not_before: dict[str, float] = {}  # jobs in hand, and failed ones that must wait
        self._checking, self._check_at = threading.Lock(), 0.0
        self._damage: DamagedDatabaseError | None = None

    @property
    def is_sender(self) -> bool:
        return self._leader_lock.is_ours

    def pause(self, seconds: float) -> None:
        """Wait, and raise DamagedDatabaseError if that has stopped the threads. Nothing else stops them."""
        if self._stopping.wait(seconds) and self._damage:
            raise self._damage

    def __enter__(self) -> Self:
        if self._leader_lock.try_to_take():
            with self._clinic.database.write() as connection:  # what a killed sender left is no longer true
                earlier = LinkStatus.read(connection) or LinkStatus()
                LinkStatus(hub=earlier.hub, rate_bps=earlier.rate_bps).write(connection)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._job_runner.close()
        self._thread.join()
        self._leader_lock.give_up()

    def _run(self) -> None:
        if not self._leader_lock.stand_by(self._stopping):
            return
        lanes = [lane for lane in _LANES if self._with_originals or Task.CUT_WHOLE not in lane]
        chores: list[tuple[Callable[[], object], float]] = [
            (partial(self._do_a_job, lane), _POLL_S) for lane in lanes
        ]
        chores.append((StartWatch().look, StartWatch.EVERY_S))
        if self._with_originals:
            chores.append((partial(retention.feed_idle_line, self._clinic), _TEND_S))
            chores.append((partial(retention.pack_next, self._clinic), 2 * _TEND_S))
            chores.append((partial(retention.find_absent, self._clinic), _FIND_ABSENT_S))
            chores.append((partial(retention.free_disk, self._clinic), _FREE_DISK_S))
        threads = [threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores]
        for thread in threads:
            thread.start()
        with asyncio.Runner() as runner:
            runner.get_loop().set_default_executor(started_pool(_LINK_THREADS, "link"))
            self._repeat(lambda: runner.run(self._send()), _TEND_S)
        for thread in threads:
            thread.join()
        if self._damage:  # so that `spoke repair` can have the folder
            self._leader_lock.give_up()

    async def _send(self) -> None:
        left_over = asyncio.all_tasks() - {asyncio.current_task()}  # by a failure of the loop itself
        for task in left_over:
            task.cancel()
        await asyncio.gather(*left_over, return_exceptions=True)
        sending = asyncio.create_task(Sender(self._clinic, self._last_priority, self._status).run())
        while not (self._stopping.is_set() or sending.done()):
            await asyncio.sleep(_POLL_S)
        sending.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await sending

    def _status(self) -> SpokeStatus:
        with self._clinic.database.read() as connection:
            queued = outbox.unsent_bytes(connection, Priority.PRIOR)
        owed = retention.backlog(self._clinic)
        return SpokeStatus(
            version=VERSION,
            queued_bytes=queued,
            disk_free_mb=owed.disk_free_bytes // 10**6,
            disk_is_low=owed.is_disk_low,
            oldest_original_days=owed.oldest_days,
            own_ratio=self._clinic.settings.ratio,
        )

    def _last_priority(self, line: LinkStatus) -> Priority:
        if not self._with_originals:
            return Priority.PRIOR
        return Priority.ORIGINAL if retention.are_due(line, datetime.now()) else Priority.REQUESTED_ORIGINAL

    def _repeat(self, chore: Callable[[], object], pause_s: float) -> None:
        """Until stopped, pausing when the chore finds nothing to do. No failure ends it: patients are waiting."""
        while not self._stopping.is_set():
            try:
                if not chore():
                    self._stopping.wait(pause_s)
            except (OSError, sa.exc.OperationalError) as error:
                logger.error("This computer cannot store anything: %s", getattr(error, "orig", error))
                self._stopping.wait(_RETRY_S / 2)
            except DamagedDatabaseError as damage:
                self._damage = damage
                self._stopping.set()
            except MemoryError:
                logger.error("This computer is short of memory. Trying again.")
                self._stopping.wait(1)
            except Exception as error:
                if not self._stop_if_damaged():
                    logger.error("The sender goes on after %s", trace_safely(error))
                self._stopping.wait(1)

    def _stop_if_damaged(self) -> bool:
        """A damaged record fails in ways that nobody foresaw, so any such failure has the database checked."""
        with self._checking:
            try:
                if self._damage is None and time.monotonic() > self._check_at:
                    self._check_at = time.monotonic() + _CHECK_AT_MOST_EVERY_S
                    self._clinic.database.check()
            except DamagedDatabaseError as damage:
                self._damage = damage
                self._stopping.set()
            except Exception as error:
                logger.error("The database could not be checked: %s", trace_safely(error))
            return self._damage is not None

    def _do_a_job(self, tasks: Sequence[Task]) -> bool:
        if (job := self._take(tasks)) is None:
            return False
        try:
            self._job_runner.do(job)
        except Exception as error:
            self._not_before[job.id] = time.monotonic() + _RETRY_S
            with self._clinic.database.write() as connection:
                jobs.note_failure(
                    connection, job, f"An image could not be prepared ({type(error).__name__}). Trying again."
                )
            if not isinstance(error, OSError | MemoryError):
                raise
            logger.error("A job on case %s will be tried again: %s", job.case_id, format_safely(error))
            return True
        del self._not_before[job.id]
        return True

    def _take(self, tasks: Sequence[Task]) -> Job | None:
        with self._taking:
            now = time.monotonic()
            skip = [job_id for job_id, at in self._not_before.copy().items() if at > now]
            with self._clinic.database.read() as connection:
                job = jobs.first(connection, tasks, skip)
            if job:
                self._not_before[job.id] = math.inf
            return job
