"""The cases that wait for a reader, in the order in which they should be read."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from shared.cases import formatting
from shared.cases.case import Summary
from shared.cases.conversation import PRESENCE
from shared.cases.events import Presence
from shared.cases.patients import search_words
from shared.cases.states import State
from shared.imaging.pictures import Stage
from shared.wire.api import SiteLine, Update

_STATES = {
    State.ORDERED: "more asked for",
    State.ANSWERED: "answered",
    State.CLOSED: "sent for final",
    State.WITHDRAWN: "withdrawn",
}


class Scope(StrEnum):
    IN_PROGRESS = "In progress"
    TO_READ = "To read"
    DECIDED = "Decided"
    ALL = "All, closed too"


_IN_SCOPE = {
    Scope.IN_PROGRESS: {State.OPEN, State.ORDERED, State.ANSWERED},
    Scope.TO_READ: {State.OPEN},
    Scope.DECIDED: {State.ORDERED, State.ANSWERED},
    Scope.ALL: set(State),
}


class WorklistFilter(NamedTuple):
    text: str = ""
    site: str = ""
    scope: Scope = Scope.IN_PROGRESS


class Worklist:
    def __init__(self) -> None:
        self.cases: dict[str, Summary] = {}
        self.sites: dict[str, SiteLine] = {}
        self.new: set[str] = set()
        """Cases that came, or came back, since signing in, and that nobody has opened since."""
        self.is_loaded = False
        self._filter = WorklistFilter()
        self._rows: list[Summary] | None = None
        self._clock_ahead_s, self._limit_s = 0.0, float("inf")

    def take(self, update: Update) -> None:
        self._clock_ahead_s, self._limit_s = update.clock - time.time(), update.overdue_minutes * 60
        self.sites = {site.name: site for site in update.sites}
        for case in update.cases:
            before = self.cases.get(case.id)
            if case.state is not State.OPEN or case.reader:
                self.new.discard(case.id)
            elif self.is_loaded and not (before and before.state is State.OPEN):
                self.new.add(case.id)
        self.add(update.cases)
        self.is_loaded = True

    def add(self, cases: Iterable[Summary]) -> None:
        for case in cases:
            if case.seq >= self.cases.get(case.id, case).seq:
                self.cases[case.id], self._rows = case, None

    @property
    def filter(self) -> WorklistFilter:
        return self._filter

    @filter.setter
    def filter(self, wanted: WorklistFilter) -> None:
        self._filter, self._rows = wanted, None

    @property
    def rows(self) -> list[Summary]:
        if self._rows is None:
            self._rows = sorted(filter(self._matches, self.cases.values()), key=_place)
        return self._rows

    def neighbour(self, case_id: str | None, by: int) -> str | None:
        """The next (1) or previous (-1) case. Next, from a decided one, is the most urgent that is free."""
        rows = [row for row in self.rows if row.id == case_id or not (row.reader and row.state is State.OPEN)]
        at = next((at for at, row in enumerate(rows) if row.id == case_id), None)
        if (
            by > 0
            and rows
            and (at is None or (rows[at].state is not State.OPEN and rows[0].state is State.OPEN))
        ):
            return rows[0].id
        if at is None or len(rows) < 2:
            return None
        return rows[(at + by) % len(rows)].id

    def waited_s(self, case: Summary) -> float:
        """By the hub's clock, whatever this computer's says."""
        return time.time() + self._clock_ahead_s - case.opened_at.timestamp()

    def is_overdue(self, case: Summary) -> bool:
        return _is_waiting(case) and self.waited_s(case) > self._limit_s

    def is_offline(self, site: str) -> bool:
        return site in self.sites and not self.sites[site].online

    def seconds_for(self, site: str, size_bytes: float) -> float | None:
        line = self.sites.get(site)
        return size_bytes * 8 / line.rate_bps if line and line.online and line.rate_bps else None

    @property
    def alert(self) -> tuple[str, bool]:
        """Whatever the filter, and naming no patient, since it shows beside another's images. True if overdue."""
        if overdue := sum(map(self.is_overdue, self.cases.values())):
            return (
                f"{formatting.count(overdue, 'patient')} waiting over {formatting.duration(self._limit_s)}",
                True,
            )
        unread = sum(case.unread for case in self.cases.values() if not case.state.is_over)
        news = [(len(self.new), "new case"), (unread, "unread message")]
        return " · ".join(formatting.count(*each) for each in news if each[0]), False

    def format_status(self, case: Summary) -> str:
        if case.state is not State.OPEN:
            return _STATES[case.state]
        return f"{PRESENCE[case.presence]} · {formatting.duration(self.waited_s(case))}"

    def format_transfer(self, case: Summary) -> str:
        words = [case.transfer.words]
        if case.images and not case.transfer.reaches(Stage.COMPLETE) and case.state is not State.WITHDRAWN:
            # A site's line finishes its more urgent cases first.
            ahead = (each for each in self.cases.values() if each.bytes_left and each.site == case.site)
            size = sum(
                each.bytes_left for each in ahead if not each.state.is_over and _place(each) < _place(case)
            )
            if seconds := self.seconds_for(case.site, size + case.bytes_left):
                words.append(f"{formatting.duration(seconds)} left")
            elif self.is_offline(case.site):
                words.append("clinic offline")
        if not case.finished:
            words.append("exam goes on")
        return ", ".join(words)

    def _matches(self, case: Summary) -> bool:
        text, site, scope = self._filter
        if case.state not in _IN_SCOPE[scope] or site not in ("", case.site):
            return False
        hers = search_words(f"{case.patient.id} {case.patient.name}") if text else []
        return all(any(word.startswith(typed) for word in hers) for typed in search_words(text))


def _is_waiting(case: Summary) -> bool:
    return case.state is State.OPEN and case.presence is Presence.WAITING


def _place(case: Summary) -> tuple[bool, bool, bool, float]:
    over, opened = case.state.is_over, case.opened_at.timestamp()
    return over, case.state is not State.OPEN, not _is_waiting(case), -opened if over else opened
