"""The hub as a radiologist sees it. What the window can do, a script can do through this."""

from typing import Any

from pydantic import TypeAdapter

from shared.cases.case import Case, Summary
from shared.cases.events import Event
from shared.wire.api import (
    Action,
    Colleague,
    Destinations,
    JobStatus,
    PrintOrder,
    PriorOrder,
    PriorSearch,
    PriorStudy,
    Search,
    SendOrder,
    Session,
    SignIn,
    Update,
)
from shared.wire.follow_up import CountsToken, WaitingCounts, Whereabouts
from shared.wire.https import Https
from shared.wire.reader_study import Assignment, Rating, StudyProgress
from shared.wire.trust import KnownHub

_EVENTS = TypeAdapter(list[Event])
_SUMMARIES = TypeAdapter(list[Summary])
_COLLEAGUES = TypeAdapter(list[Colleague])
_STUDIES = TypeAdapter(list[PriorStudy])
_JOBS = TypeAdapter(list[JobStatus])
_OFFERS = TypeAdapter(list[StudyProgress])
_ORDER_ROUTES = {SendOrder: "sendings", PrintOrder: "prints", PriorOrder: "priors"}


class HubClient:
    """The hub's API for readers, safe on any thread. Calls raise UnreachableError, SignInError or RefusedError."""

    def __init__(self, hub: KnownHub, proxy_setting: str | None = None) -> None:
        self.hub, self.proxy_setting = hub, proxy_setting
        self._https = Https(hub, proxy_setting)

    def sign_in(self, name: str, password: str) -> Session:
        response = self._https.request("POST", "/api/session", SignIn(name=name, password=password))
        session = Session.model_validate_json(response.content)
        self._https.client.headers["Authorization"] = f"Bearer {session.token}"
        return session

    def sign_out(self) -> None:
        """The token is left in place, dead, since someone may sign in before the answer comes."""
        self._https.request("DELETE", "/api/session")

    def worklist(self, search: Search | None = None) -> Update:
        return Update.model_validate_json(
            self._https.request("POST", "/api/worklist", search or Search()).content
        )

    def updates(self, after: int, wait_s: float = 10) -> Update:
        """What follows event `after`. Asking again and again also keeps this reader's claims alive."""
        return Update.model_validate_json(
            self._https.request("GET", "/api/updates", after=after, wait_s=wait_s).content
        )

    def case(self, case_id: str, ahead: bool = False) -> Case:
        """Return a case. Here and below, `ahead` tells the audit trail that nobody is being shown it yet."""
        return Case.model_validate_json(self._get(f"/api/cases/{case_id}", ahead))

    def earlier(self, case_id: str, ahead: bool = False) -> list[Summary]:
        return _SUMMARIES.validate_json(self._get(f"/api/cases/{case_id}/earlier", ahead))

    def events(self, case_id: str, ahead: bool = False) -> list[Event]:
        return _EVENTS.validate_json(self._get(f"/api/cases/{case_id}/events", ahead))

    def picture(self, case_id: str, picture_id: str, ahead: bool = False) -> bytes:
        """Return all that has arrived of a picture, as one codestream."""
        return self._get(f"/api/cases/{case_id}/pictures/{picture_id}", ahead)

    def whereabouts(self, case_id: str) -> Whereabouts:
        return Whereabouts.model_validate_json(self._get(f"/api/cases/{case_id}/whereabouts"))

    def follow_ups(self) -> list[Summary]:
        """Return every case with a follow-up item on a list, closed ones included."""
        return _SUMMARIES.validate_json(self._get("/api/follow-ups"))

    def overdue_results(self) -> list[Summary]:
        return _SUMMARIES.validate_json(self._get("/api/results/overdue"))

    def colleagues(self) -> list[Colleague]:
        return _COLLEAGUES.validate_json(self._get("/api/colleagues"))

    def counts_client(self) -> "CountsClient":
        """Return a client that reads how many patients wait, even after signing out."""
        response = self._https.request("POST", "/api/counts-token")
        return CountsClient(self.hub, CountsToken.model_validate_json(response.content), self.proxy_setting)

    def act(self, case_id: str, action: Action) -> Event:
        return Event.model_validate_json(
            self._https.request("POST", f"/api/cases/{case_id}/events", action).content
        )

    def destinations(self) -> Destinations:
        return Destinations.model_validate_json(self._https.request("GET", "/api/destinations").content)

    def find_priors(self, case_id: str, pacs: str) -> list[PriorStudy]:
        response = self._https.request("POST", f"/api/cases/{case_id}/priors/search", PriorSearch(pacs=pacs))
        return _STUDIES.validate_json(response.content)

    def order(self, case_id: str, order: SendOrder | PrintOrder | PriorOrder) -> list[JobStatus]:
        """Have the hub send to a PACS, print, or retrieve a prior. Returns the case's jobs, newest first."""
        response = self._https.request("POST", f"/api/cases/{case_id}/{_ORDER_ROUTES[type(order)]}", order)
        return _JOBS.validate_json(response.content)

    def jobs(self, case_id: str) -> list[JobStatus]:
        return _JOBS.validate_json(self._https.request("GET", f"/api/cases/{case_id}/errands").content)

    def studies(self) -> list[StudyProgress]:
        return _OFFERS.validate_json(self._https.request("GET", "/api/studies").content)

    def take_turn(self, study_id: str) -> Assignment:
        return Assignment.model_validate_json(
            self._https.request("POST", f"/api/studies/{study_id}/turn").content
        )

    def study_picture(self, reading_id: str, picture_id: str) -> bytes:
        return self._https.request("GET", f"/api/readings/{reading_id}/pictures/{picture_id}").content

    def rate(self, reading_id: str, rating: Rating) -> None:
        self._https.request("POST", f"/api/readings/{reading_id}/rating", rating)

    def close(self) -> None:
        self._https.close()

    def _get(self, path: str, ahead: bool = False) -> bytes:
        query: dict[str, Any] = {"ahead": True} if ahead else {}
        return self._https.request("GET", path, **query).content


class CountsClient:
    """All that a locked workstation can ask the hub."""

    def __init__(self, hub: KnownHub, token: CountsToken, proxy_setting: str | None = None) -> None:
        self._https = Https(hub, proxy_setting)
        self._https.client.headers["Authorization"] = f"Bearer {token.token}"

    def waiting(self) -> WaitingCounts:
        return WaitingCounts.model_validate_json(self._https.request("GET", "/api/waiting").content)

    def close(self) -> None:
        self._https.close()
