"""The day's list: how each case stands, in the words that the technologist sees."""

import math
import time
from dataclasses import dataclass, replace
from datetime import date, datetime

import sqlalchemy as sa

from shared import wording
from shared.cases import Case
from shared.facts import Origin, Presence
from shared.pictures import Stage
from shared.states import State
from spoke.clinic import Clinic, Progress
from spoke.notes import Line
from spoke.originals import Backlog, backlog
from spoke.outbox import Tier
from spoke.tables import cases, events, parts

_LOW_DISK_BYTES = 2 * 10**9  # about twenty exams
_LOW_DISK_DAYS = 14
_UNANSWERED_DAYS = 7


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
    def transfer_words(self) -> str:
        stage = self.case.transfer
        if stage.reaches(Stage.COMPLETE) and not self.progress.bytes_left:
            return "All sent"
        left = (
            wording.size(self.progress.bytes_left)
            if self.seconds_left is None
            else wording.duration(self.seconds_left)
        )
        return f"{'Sending' if stage is Stage.RECEIVING else stage.words.capitalize()}, {left} left"

    @property
    def state_words(self) -> str:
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
    line: Line
    backlog: Backlog

    @property
    def call_backs(self) -> list[Row]:
        return [row for row in self.rows if row.case.needs_call_back]

    @property
    def phone_words(self) -> str:
        """Empty while there is no reason to ring the hub."""
        hub = self.line.hub
        overdue = any(row.overdue for row in self.rows)
        if not overdue and self.line.connected and hub.readers:
            return ""
        ring = f"Ring the hub on {hub.phone}." if hub.phone else "Ring the hub." * overdue
        return f"{'A case is overdue. ' * overdue}{ring}"


class Day:
    """Looks again only at the cases that have changed, so that it can be asked several times a second."""

    def __init__(self, clinic: Clinic) -> None:
        self._clinic = clinic
        self._known: dict[str, tuple[object, Progress]] = {}

    def overview(self, also: str | None = None) -> Overview:
        """`also` is a case to list whatever its age."""
        midnight = datetime.combine(date.today(), datetime.min.time()).timestamp()
        versions = self._versions(also)
        self._known = {
            case_id: known
            if (known := self._known.get(case_id)) and known[0] == version and known[1].done
            else (version, self._clinic.progress(case_id))
            for case_id, version in versions.items()
        }
        line = self._clinic.line()
        listed = [
            Row(progress, overdue_minutes=line.hub.overdue_minutes)
            for _, progress in self._known.values()
            if progress.case.opened_at.timestamp() >= midnight
            or progress.case.id == also
            or not _is_settled(progress)
        ]
        return Overview(_with_times(listed, line)[::-1], line, backlog(self._clinic))

    def _versions(self, also: str | None) -> dict[str, object]:
        """Oldest first. A case changes only by an event from the hub or a part of its own."""
        last_event = sa.select(sa.func.max(events.c.number)).where(events.c.case_id == cases.c.id)
        last_part = sa.select(sa.func.max(parts.c.seq)).where(parts.c.case_id == cases.c.id)
        unsent = sa.select(parts.c.case_id).where(parts.c.hub_number.is_(None), parts.c.tier <= Tier.PRIOR)
        recent = cases.c.opened_at > time.time() - _UNANSWERED_DAYS * 86_400
        query = sa.select(cases.c.id, last_event.scalar_subquery(), last_part.scalar_subquery())
        query = query.where(recent | cases.c.call_back | cases.c.id.in_(unsent) | (cases.c.id == also))
        with self._clinic.database.read() as connection:
            return {
                case_id: version for case_id, *version in connection.execute(query.order_by(cases.c.number))
            }


def line_words(line: Line) -> str:
    if not line.connected:
        return "Offline" if line.problem else "Connecting…"
    return f"Connected at {wording.rate(line.rate_bps)}" if line.rate_bps else "Connected"


def reader_words(line: Line) -> str:
    if not line.connected:
        return ""
    readers = line.hub.readers
    return (
        f"{wording.count(readers, 'radiologist')} signed in." if readers else "No radiologist is signed in."
    )


def is_disk_low(owed: Backlog) -> bool:
    return owed.disk_free_bytes < _LOW_DISK_BYTES or (owed.days_left or _LOW_DISK_DAYS) < _LOW_DISK_DAYS


def disk_words(owed: Backlog) -> str:
    lasts = (
        ""
        if owed.days_left is None
        else ", over a year"
        if owed.days_left > 365
        else f", about {wording.count(int(owed.days_left), 'day')}"
    )
    free = f"{wording.size(owed.disk_free_bytes)} free{lasts}."
    held = f"{wording.count(owed.images, 'original')} still to send ({wording.size(owed.size_bytes)})."
    warning = "The disk is nearly full: tell the hub's admin."
    return " ".join([warning] * is_disk_low(owed) + [free] + [held] * bool(owed.images))


def _is_settled(progress: Progress) -> bool:
    case = progress.case
    is_heard = Origin.READER not in case.unseen.values()
    is_over = case.state is State.WITHDRAWN or (
        case.state is not State.OPEN and is_heard and not case.follow_up
    )
    return progress.done and is_over


def _with_times(rows: list[Row], line: Line) -> list[Row]:
    """Waiting patients' cases complete first, oldest first."""
    if not (line.connected and line.rate_bps):
        return rows
    ahead_bytes, seconds = 0, {}
    for row in sorted(rows, key=lambda row: row.case.presence is not Presence.WAITING):
        ahead_bytes += row.progress.bytes_left
        seconds[row.case.id] = ahead_bytes * 8 / line.rate_bps
    return [replace(row, seconds_left=seconds[row.case.id]) for row in rows]
