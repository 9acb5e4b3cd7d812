"""The cases that a workstation holds in full, each kept up to date by its events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hub.workstation.sync.client import HubClient
from hub.workstation.sync.connection import HubConnection
from shared.cases.case import Case
from shared.cases.events import Event


@dataclass
class CachedCase:
    """A case with its events."""

    case: Case
    events: list[Event]

    def take(self, event: Event) -> None:
        if event.seq > self.case.seq:
            self.case.apply(event)
        if event.seq > self.events[-1].seq:
            self.events.append(event)


class CaseCache:
    """Fetches cases ahead of their being shown, and applies the hub's news to them."""

    def __init__(
        self, client: HubClient, line: HubConnection, on_arrival: Callable[[CachedCase], object]
    ) -> None:
        self._client, self._line, self._on_arrival = client, line, on_arrival
        self.held: dict[str, CachedCase] = {}
        self.failures: dict[str, str] = {}
        """These are tried again when the hub is next heard from."""
        self._fetching: dict[str, list[Event]] = {}

    def cases(self, case_ids: Sequence[str]) -> list[Case]:
        return [self.held[case_id].case for case_id in case_ids if case_id in self.held]

    def keep_only(self, case_ids: Sequence[str | None]) -> None:
        self.held = {case_id: cached for case_id, cached in self.held.items() if case_id in case_ids}

    def fetch(self, case_id: str) -> None:
        if not any(case_id in known for known in (self.held, self._fetching, self.failures)):
            self._fetching[case_id] = []
            self._line.ask(partial(self._download, case_id), self._adopt, partial(self._fail, case_id))

    def take(self, events: Sequence[Event]) -> None:
        self.failures.clear()
        for event in events:
            if event.case in self._fetching:  # it may or may not be in what is on its way
                self._fetching[event.case].append(event)
            elif event.case in self.held:
                self.held[event.case].take(event)

    def _download(self, case_id: str) -> CachedCase:
        return CachedCase(self._client.case(case_id, ahead=True), self._client.events(case_id, ahead=True))

    def _adopt(self, cached: CachedCase) -> None:
        for event in [*cached.events, *self._fetching.pop(cached.case.id)]:
            cached.take(event)
        self.held[cached.case.id] = cached
        self._on_arrival(cached)

    def _fail(self, case_id: str, problem: str) -> None:
        del self._fetching[case_id]
        self.failures[case_id] = problem
