"""The day's list: how each case stands, in the words that the technologist sees."""

import math
import time
from dataclasses import dataclass, replace
from datetime import date, datetime

import sqlalchemy as sa

from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.events import Origin, Presence
from shared.cases.states import State
from shared.imaging.pictures import Stage
from spoke.clinic import Clinic, Progress
from spoke.intake.routing import source_problems
from spoke.service.retention import LOW_DISK_BYTES, Backlog, backlog
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import cases, events, jobs, parts

_LOW_DISK_DAYS = 14
_MESSAGE_BYTES = 1000
LOW_DISK_TEXT = "The disk is nearly full: tell the hub's admin."


@dataclass(frozen=True)
class Row:
    progress: Progress
    seconds_left: float | None = None
    """Counting the cases that are ahead of it on the line."""
    overdue_minutes: float = math.inf

    @property
    def case(self) -> Case:
        return self.progress.case

    @property
    def is_waiting(self) -> bool:
        return self.case.state is State.OPEN and self.case.presence is Presence.WAITING

    @property
    def overdue(self) -> bool:
        return self.is_waiting and time.time() - self.case.opened_at.timestamp() > 60 * self.overdue_minutes

    @property
    def needs_call_back(self) -> bool:
        """A patient of an earlier day has left, whether or not anyone said so."""
        case = self.case
        is_earlier = case.opened_at.astimezone().date() < date.today() and case.state is not State.WITHDRAWN
        return case.needs_call_back or (case.follow_up and is_earlier)

    @property
    def has_new_answer(self) -> bool:
        return self.case.verdict is not None and self.case.verdict.id in self.case.unseen

    @property
    def unread(self) -> int:
        return sum(origin is Origin.READER for origin in self.case.unseen.values())

    @property
    def problem(self) -> str:
        refusals = [f"The hub refused a part. {reason}" for reason in self.progress.refusals]
        return next(iter([*refusals, *self.progress.failures]), "")

    @property
    def format_transfer(self) -> str:
        stage = self.progress.summary.transfer
        if stage.reaches(Stage.COMPLETE) and self.progress.bytes_left < _MESSAGE_BYTES:
            return "All sent"
        left = (
            formatting.size(self.progress.bytes_left)
            if self.seconds_left is None
            else formatting.duration(self.seconds_left)
        )
        return f"{'Sending' if stage is Stage.RECEIVING else stage.words.capitalize()}, {left} left"

    @property
    def format_state(self) -> str:
        case = self.case
        if case.state is State.WITHDRAWN:
            return "Withdrawn"
        if case.verdict:
            return "More is asked for" if case.follow_up else "Answered"
        if not case.finished:
            return "Exam not finished"
        return (
            f"{case.reader} is reading"
            if case.reader
            else "Overdue"
            if self.overdue
            else "Waiting for an answer"
        )


@dataclass(frozen=True)
class Overview:
    rows: list[Row]
    """Today's cases and older ones that are not settled, newest first."""
    line: LinkStatus
    backlog: Backlog
    source_problems: tuple[str, ...]

    @property
    def call_backs(self) -> list[Row]:
        return [row for row in self.rows if row.needs_call_back]

    @property
    def format_phone(self) -> str:
        """Empty while there is no reason to ring the hub."""
        hub = self.line.hub
        overdue = any(row.overdue for row in self.rows)
        if not overdue and self.line.connected and hub.readers:
            return ""
        ring = f"Ring the hub on {hub.phone}." if hub.phone else "Ring the hub." * overdue
        return f"{'A case is overdue. ' * overdue}{ring}"


class ClinicWorklist:
    """Looks again only at the cases that have changed, so that it can be asked several times a second."""

    def __init__(self, clinic: Clinic) -> None:
        self._clinic = clinic
        self._known: dict[str, tuple[object, Progress]] = {}

    def overview(self, also: str | None = None) -> Overview:
        """`also` is a case to list whatever its age."""
        line = self._clinic.line()
        self._known = {
            case_id: known
            if (known := self._known.get(case_id)) and known[0] == version
            else (version, self._clinic.progress(case_id))
            for case_id, version in self._versions(line, also).items()
        }
        rows = [Row(progress, None, line.hub.overdue_minutes) for _, progress in self._known.values()]
        return Overview(
            _with_times(rows, line)[::-1], line, backlog(self._clinic), source_problems(self._clinic)
        )

    def _versions(self, line: LinkStatus, also: str | None) -> dict[str, object]:
        """For each case to list, oldest first, something that changes whenever its progress does."""
        midnight = datetime.combine(date.today(), datetime.min.time()).timestamp()
        is_unsent = parts.c.hub_number.is_(None)
        listed = sa.union(
            sa.select(cases.c.id).where(cases.c.opened_at >= midnight),
            sa.select(cases.c.id).where(cases.c.unsettled == sa.true()),
            sa.select(parts.c.case_id).where(is_unsent, parts.c.tier <= Priority.PRIOR),
            sa.select(sa.literal(also)),
        )
        signs = [
            sa.select(sa.func.max(events.c.number)).where(events.c.case_id == cases.c.id),
            sa.select(sa.func.max(parts.c.seq)).where(parts.c.case_id == cases.c.id),
            sa.select(sa.func.count(parts.c.hub_number)).where(parts.c.case_id == cases.c.id),
            sa.select(sa.func.count() + sa.func.count(jobs.c.failure)).where(jobs.c.case_id == cases.c.id),
        ]
        query = sa.select(cases.c.id, *(sign.scalar_subquery() for sign in signs))
        with self._clinic.database.read() as connection:
            moving = set(connection.scalars(sa.select(parts.c.case_id).where(parts.c.id.in_(line.sent))))
            rows = connection.execute(query.where(cases.c.id.in_(listed)).order_by(cases.c.number))
            return {row.id: (row, line.sent if row.id in moving else None) for row in rows}


def format_link(line: LinkStatus) -> str:
    if not line.connected:
        return "Offline" if line.problem else "Connecting…"
    return f"Connected at {formatting.rate(line.rate_bps)}" if line.rate_bps else "Connected"


def format_readers(line: LinkStatus) -> str:
    if not line.connected:
        return ""
    readers = line.hub.readers
    return (
        f"{formatting.count(readers, 'radiologist')} signed in."
        if readers
        else "No radiologist is signed in."
    )


def is_disk_low(owed: Backlog) -> bool:
    return owed.disk_free_bytes < LOW_DISK_BYTES or (owed.days_left or _LOW_DISK_DAYS) < _LOW_DISK_DAYS


def format_disk(owed: Backlog) -> str:
    free = f"{formatting.size(owed.disk_free_bytes)} free"
    if owed.days_left is not None:
        free += (
            f" ({'over a year' if owed.days_left > 365 else formatting.count(int(owed.days_left), 'day')})"
        )
    held = f", {formatting.count(owed.images, 'original')} to send ({formatting.size(owed.size_bytes)})"
    return free + held * bool(owed.images)


def _with_times(rows: list[Row], line: LinkStatus) -> list[Row]:
    """Waiting patients' cases complete first, oldest first."""
    if not (line.connected and line.rate_bps):
        return rows
    ahead_bytes, seconds = 0, {}
    for row in sorted(rows, key=lambda row: row.case.presence is not Presence.WAITING):
        ahead_bytes += row.progress.bytes_left
        seconds[row.case.id] = ahead_bytes * 8 / line.rate_bps
    return [replace(row, seconds_left=seconds[row.case.id]) for row in rows]
