"""The cases that wait for a reader, in the order in which they should be read."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from hub.workstation.tone import Phrase, Tone
from shared.cases import formatting
from shared.cases.case import Summary
from shared.cases.events import Message, Origin, Presence
from shared.cases.patients import search_words
from shared.cases.states import State
from shared.imaging.pictures import Stage
from shared.wire.api import SiteLine, Update


class Scope(StrEnum):
    """Which cases a worklist shows."""

    IN_PROGRESS = "In progress"
    TO_READ = "To read"
    DECIDED = "Decided"
    FOLLOW_UP = "Follow-up"
    NO_RESULT = "No final result"
    ALL = "All, closed too"


_IN_SCOPE = {
    Scope.IN_PROGRESS: {State.OPEN, State.ORDERED, State.ANSWERED},
    Scope.TO_READ: {State.OPEN},
    Scope.DECIDED: {State.ORDERED, State.ANSWERED},
    Scope.ALL: set(State),
}


class WaitingNow(NamedTuple):
    """What the worklist counts, whatever its filter."""

    waiting: int
    unread: int
    overdue: int


class WorklistFilter(NamedTuple):
    """What the reader has typed and chosen above the list."""

    text: str = ""
    site: str = ""
    scope: Scope = Scope.IN_PROGRESS


class Worklist:
    """Every case that the workstation has heard of, and those that the filter lets through."""

    def __init__(self, reader: str = "") -> None:
        self.reader = reader
        self.arrivals = 0
        """Counts the patients who have started to wait, the cases passed to this reader, and the clinics' messages."""
        self._unreported: set[str] = set()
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
            if self.is_loaded and self._calls(case) - (self._calls(before) if before else set()):
                self.arrivals += 1
            if case.state is not State.OPEN or case.reader:
                self.new.discard(case.id)
            elif self.is_loaded and not (before and before.state is State.OPEN):
                self.new.add(case.id)
        self.arrivals += sum(isinstance(e.fact, Message) and e.origin is Origin.CLINIC for e in update.events)
        self.add(update.cases)
        self.is_loaded = True

    def _calls(self, case: Summary) -> set[str]:
        """The reasons for which a case wants this reader now."""
        reasons = {
            "waiting": _is_waiting(case),
            "passed": case.passed_to == self.reader,
            "marked": case.late_marks,
        }
        return {reason for reason, holds in reasons.items() if holds}

    def add_unreported(self, cases: list[Summary]) -> None:
        """Take in the exams whose final result is overdue."""
        self._unreported, self._rows = {case.id for case in cases}, None
        self.add(cases)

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
            self._rows = sorted(
                filter(self._matches, self.cases.values()),
                key=_follow_up_place if self._filter.scope is Scope.FOLLOW_UP else _place,
            )
        return self._rows

    def neighbour(self, case_id: str | None, by: int) -> str | None:
        """The next (1) or previous (-1) case. Next, from a decided one, is the most urgent that is free."""
        rows = [row for row in self.rows if row.id == case_id or not self._is_taken(row)]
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

    def _is_taken(self, case: Summary) -> bool:
        return case.state is State.OPEN and bool(case.reader or case.passed_to not in (None, self.reader))

    def now(self) -> datetime:
        """Return the time by the hub's clock, whatever this computer's says."""
        return datetime.fromtimestamp(time.time() + self._clock_ahead_s, UTC)

    def waited_s(self, case: Summary) -> float:
        return time.time() + self._clock_ahead_s - case.opened_at.timestamp()

    def is_overdue(self, case: Summary) -> bool:
        return _is_waiting(case) and self.waited_s(case) > self._limit_s

    def is_offline(self, site: str) -> bool:
        return site in self.sites and not self.sites[site].online

    def seconds_for(self, site: str, size_bytes: float) -> float | None:
        line = self.sites.get(site)
        return size_bytes * 8 / line.rate_bps if line and line.online and line.rate_bps else None

    @property
    def counts(self) -> WaitingNow:
        live = [case for case in self.cases.values() if not case.state.is_over]
        return WaitingNow(
            sum(map(_is_waiting, live)), sum(case.unread for case in live), sum(map(self.is_overdue, live))
        )

    @property
    def alert(self) -> Phrase:
        """Whatever the filter, and naming no patient, since it shows beside another's images."""
        counts = self.counts
        if counts.overdue:
            words = f"{formatting.count(counts.overdue, 'patient')} waiting over {formatting.duration(self._limit_s)}"
            return Phrase(words, Tone.URGENT)
        asked = sum(case.passed_to == self.reader and not case.reader for case in self.cases.values())
        news = [(len(self.new), "new case"), (counts.unread, "unread message"), (asked, "second opinion")]
        return Phrase(formatting.joined(formatting.count(*each) for each in news if each[0]), Tone.ACCENT)

    @property
    def follow_up_counts(self) -> Phrase:
        items = [item for case in self.cases.values() for item in case.follow_ups]
        counts = {
            "open": sum(item.is_open for item in items),
            "overdue": (overdue := sum(item.is_overdue() for item in items)),
            "to review": sum(item.needs_review for item in items),
        }
        words = formatting.joined(f"{number} {what}" for what, number in counts.items() if number)
        return Phrase(
            f"Follow-up: {words or 'none'}", Tone.URGENT if overdue else Tone.WARNING if items else Tone.DIM
        )

    def format_transfer(self, case: Summary) -> str:
        """Return the stage of a case's views, and when they will reach the next one that matters."""
        words = [case.transfer.words]
        if case.images and not case.transfer.reaches(Stage.COMPLETE) and case.state is not State.WITHDRAWN:
            is_short = not case.transfer.reaches(case.release_stage)
            if seconds := self.seconds_for(case.site, self._bytes_before(case, is_short)):
                goal = case.release_stage if is_short else Stage.COMPLETE
                words.append(f"{goal.words} in {formatting.duration(seconds)}")
        if self.is_offline(case.site) and not (case.finished and case.transfer.reaches(Stage.COMPLETE)):
            words.append("clinic offline")
        elif not case.finished:
            words.append("exam goes on")
        return ", ".join(words)

    def format_unheard(self, case: Summary) -> str:
        """Return what the clinic has not had on screen, and since when; or nothing."""
        if case.unheard_since is None or case.state is State.WITHDRAWN:
            return ""
        since = case.unheard_since.astimezone()
        when = f"{since:%H:%M}" if since.date() == self.now().astimezone().date() else f"{since:%Y-%m-%d}"
        return f"{'Clinic offline: not told' if self.is_offline(case.site) else 'Not seen at the clinic'} since {when}"

    def _bytes_before(self, case: Summary, to_release: bool) -> int:
        """A site's line first brings every waiting patient to the release stage, then finishes its cases in order."""
        size = case.bytes_to_release if to_release else case.bytes_left
        for each in self.cases.values():
            if each.bytes_left and each.site == case.site and each.id != case.id and not each.state.is_over:
                if _place(each) < _place(case):
                    size += each.bytes_to_release if to_release else each.bytes_left
                elif _is_waiting(each) and not to_release:
                    size += each.bytes_to_release
        return size

    def _matches(self, case: Summary) -> bool:
        text, site, scope = self._filter
        if site not in ("", case.site) or not self._is_in(scope, case):
            return False
        names = " ".join(f"{each.id} {each.name}" for each in (case.patient, *case.former_patients))
        words = search_words(names) if text else []
        return all(any(word.startswith(typed) for word in words) for typed in search_words(text))

    def _is_in(self, scope: Scope, case: Summary) -> bool:
        if scope is Scope.FOLLOW_UP:
            return bool(case.follow_ups)
        if scope is Scope.NO_RESULT:
            return case.id in self._unreported and case.result is None
        return case.state in _IN_SCOPE[scope]


def _is_waiting(case: Summary) -> bool:
    return case.state is State.OPEN and case.presence is Presence.WAITING


def _place(case: Summary) -> tuple[bool, bool, bool, float]:
    over, opened = case.state.is_over, case.opened_at.timestamp()
    return over, case.state is not State.OPEN, not _is_waiting(case), -opened if over else opened


def _follow_up_place(case: Summary) -> tuple[bool, int]:
    """What needs a radiologist comes first, then what has been due longest."""
    needs_review = any(item.needs_review for item in case.follow_ups)
    return not needs_review, min(item.due for item in case.follow_ups).toordinal()
