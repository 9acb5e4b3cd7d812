"""The day's list: how each case stands, in the words that the technologist sees."""

import math
import time
from dataclasses import dataclass, replace
from datetime import date, datetime

import sqlalchemy as sa

from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.events import Presence
from shared.cases.states import State
from spoke import lookup
from spoke.clinic import Clinic, Progress
from spoke.intake.routing import source_problems
from spoke.service.retention import Backlog, backlog
from spoke.station.model.answer import items_severity
from spoke.station.model.delivery import outstanding
from spoke.station.model.rows import Row
from spoke.store.outbox import Priority
from spoke.store.state import LinkStatus
from spoke.tables import cases, events, jobs, parts

_TROUBLE_EVERY_S = 10
LOW_DISK_TEXT = "The disk is nearly full: tell the hub's admin."


@dataclass(frozen=True)
class Overview:
    """The clinic at one moment: its cases, its line, its disk and its sources."""

    rows: list[Row]
    """Today's cases and older ones that are not settled, newest first."""
    found: list[Row] | None
    """What a search has found, or None while there is no search."""
    line: LinkStatus
    backlog: Backlog
    source_problems: tuple[str, ...]

    @property
    def today(self) -> list[Row]:
        """All but the older cases that wait only for their follow-up."""
        return [row for row in self.rows if row.is_current or not row.case.follow_up]

    @property
    def follow_ups(self) -> list[Row]:
        """The cases with anything open, the most pressing first."""
        asked = [row for row in self.rows if row.case.follow_up]
        return sorted(
            asked, key=lambda row: (-items_severity(row.case), min(item.due for item in row.case.open_items))
        )

    def most_pressing_news(self, besides: str | None) -> Row | None:
        """Return the gravest, and then the oldest, of the other cases that have something unread."""
        unread = [row for row in self.rows[::-1] if row.unread and row.case.id != besides]
        return max(unread, key=lambda row: row.news[0], default=None)

    @property
    def format_elsewhere(self) -> str:
        """Empty unless cases that were made for another site are held back."""
        held = [row for row in self.rows if row.progress.other_site and row.case.state is not State.WITHDRAWN]
        sites = ", ".join(dict.fromkeys(str(row.progress.other_site) for row in held))
        return f"Held back: {formatting.count(len(held), 'case')} made for {sites}." if held else ""

    @property
    def format_phone(self) -> str:
        """Empty while there is no reason to ring the hub."""
        hub = self.line.hub
        overdue = any(row.overdue for row in self.rows)
        if not overdue and self.line.connected and hub.readers:
            return ""
        ring = f"Ring the hub on {hub.phone}." if hub.phone else ""
        return f"A case is overdue. {ring or 'Ring the hub.'}" if overdue else ring


class ClinicWorklist:
    """The cases to list. It looks again only at those that have changed, so it can be asked several times a second."""

    def __init__(self, clinic: Clinic) -> None:
        self._clinic = clinic
        self._known: dict[str, tuple[object, Row]] = {}
        self._found: list[Case] | None = None
        self._troubled: list[str] = []
        self._elsewhere: dict[str, str] = {}
        self._looked_at = -math.inf

    def search(self, text: str) -> None:
        """Find any patient by id or name. Empty text ends the search."""
        self._found = lookup.find(self._clinic.database, text) if text.strip() else None

    def overview(self, also: str | None = None) -> Overview:
        """`also` is a case to list whatever its age."""
        line = self._clinic.line()
        if time.monotonic() - self._looked_at > _TROUBLE_EVERY_S:
            self.look_for_trouble()
        self._known = {
            case_id: known
            if (known := self._known.get(case_id)) and known[0] == version
            else (version, self.row(case_id, line))
            for case_id, version in self._versions(line, also).items()
        }
        rows = _with_times([replace(row, line=line) for _, row in self._known.values()], line)
        return Overview(
            rows[::-1],
            self._rows_found(rows, line),
            line,
            backlog(self._clinic),
            source_problems(self._clinic),
        )

    def look_for_trouble(self) -> None:
        """Find the cases of any age that are stuck or were made for another site. It reads every case."""
        self._troubled = self._clinic.cases_in_trouble()
        self._elsewhere = {each.case.id: each.site_name for each in self._clinic.cases_elsewhere()}
        self._looked_at = time.monotonic()

    def row(self, case_id: str, line: LinkStatus) -> Row:
        """Return one case's row, with no time left in it."""
        with self._clinic.database.read() as connection:
            unconfirmed = outstanding(connection, case_id, line)
        return Row(self._clinic.progress(case_id), line, unconfirmed)

    def _rows_found(self, listed: list[Row], line: LinkStatus) -> list[Row] | None:
        """A case that is not listed has nothing left to send."""
        if self._found is None:
            return None
        by_id = {row.case.id: row for row in listed}
        self._found = [by_id[case.id].case if case.id in by_id else case for case in self._found]
        return [
            by_id.get(case.id) or Row(Progress(case, 0, None, True, [], []), line) for case in self._found
        ]

    def _versions(self, line: LinkStatus, also: str | None) -> dict[str, object]:
        """For each case to list, oldest first, something that changes whenever its progress does."""
        midnight = datetime.combine(date.today(), datetime.min.time()).timestamp()
        is_unsent = parts.c.hub_number.is_(None)
        listed = sa.union(
            sa.select(cases.c.id).where(cases.c.opened_at >= midnight),
            sa.select(cases.c.id).where(cases.c.unsettled == sa.true()),
            sa.select(parts.c.case_id).where(is_unsent, parts.c.tier <= Priority.PRIOR),
            sa.select(sa.literal(also)),
            sa.select(cases.c.id).where(cases.c.id.in_([*self._troubled, *self._elsewhere])),
        )
        states = (
            sa.func.count(parts.c.hub_number),
            sa.func.total(parts.c.hub_number),
            sa.func.count(parts.c.refusal),
        )
        signs = [
            sa.select(sa.func.max(events.c.number)).where(events.c.case_id == cases.c.id),
            sa.select(sa.func.max(parts.c.seq)).where(parts.c.case_id == cases.c.id),
            sa.select(sa.func.printf("%d %d %d", *states)).where(parts.c.case_id == cases.c.id),
            sa.select(sa.func.count() + sa.func.count(jobs.c.failure)).where(jobs.c.case_id == cases.c.id),
        ]
        query = sa.select(cases.c.id, *(sign.scalar_subquery() for sign in signs))
        with self._clinic.database.read() as connection:
            moving = set(connection.scalars(sa.select(parts.c.case_id).where(parts.c.id.in_(line.sent))))
            rows = connection.execute(query.where(cases.c.id.in_(listed)).order_by(cases.c.number))
            return {
                row.id: (row, line.sent if row.id in moving else None, row.id in self._elsewhere)
                for row in rows
            }


def format_link(line: LinkStatus) -> str:
    """Return the state of the line, for the status bar."""
    if not line.connected:
        return "Offline" if line.problem else "Connecting…"
    return f"Connected at {formatting.rate(line.rate_bps)}" if line.rate_bps else "Connected"


def format_readers(line: LinkStatus) -> str:
    """Return whether radiologists are at the hub, or nothing while that is unknown."""
    if not line.connected:
        return ""
    readers = line.hub.readers
    return (
        f"{formatting.count(readers, 'radiologist')} signed in."
        if readers
        else "No radiologist is signed in."
    )


def format_disk(owed: Backlog) -> str:
    """Return the disk's free space, how long it will last, and the originals that wait."""
    free = f"{formatting.size(owed.disk_free_bytes)} free"
    if owed.days_left is not None:
        free += (
            f" ({'over a year' if owed.days_left > 365 else formatting.count(int(owed.days_left), 'day')})"
        )
    held = f", {formatting.count(owed.images, 'original')} to send ({formatting.size(owed.size_bytes)})"
    return free + held if owed.images else free


def _with_times(rows: list[Row], line: LinkStatus) -> list[Row]:
    """All that any waiting patient's release needs goes first, oldest case first. Then the rest, in the same order."""
    if not (line.connected and line.rate_bps):
        return rows
    queue = sorted(rows, key=lambda row: row.case.presence is not Presence.WAITING)
    waiting = [row for row in queue if row.case.presence is Presence.WAITING]
    ahead_bytes, to_release, to_end = 0, {}, {}
    for row in waiting:
        ahead_bytes += row.progress.bytes_to_release
        to_release[row.case.id] = ahead_bytes * 8 / line.rate_bps
    for row in queue:
        ahead_bytes += row.progress.bytes_left - (
            row.progress.bytes_to_release if row.case.id in to_release else 0
        )
        to_end[row.case.id] = ahead_bytes * 8 / line.rate_bps
    return [
        replace(row, seconds_to_release=to_release.get(row.case.id), seconds_left=to_end[row.case.id])
        for row in rows
    ]
