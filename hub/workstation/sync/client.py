"""The hub as a radiologist sees it. What the window can do, a script can do through this."""

from pydantic import TypeAdapter

from shared.cases.case import Case, Summary
from shared.cases.events import Event
from shared.wire.api import (
    Action,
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
from shared.wire.https import Https
from shared.wire.reader_study import Assignment, Rating, StudyProgress
from shared.wire.trust import KnownHub

_EVENTS = TypeAdapter(list[Event])
_SUMMARIES = TypeAdapter(list[Summary])
_STUDIES = TypeAdapter(list[PriorStudy])
_JOBS = TypeAdapter(list[JobStatus])
_OFFERS = TypeAdapter(list[StudyProgress])
_ORDER_ROUTES = {SendOrder: "sendings", PrintOrder: "prints", PriorOrder: "priors"}


class HubClient:
    """Safe to use from several threads. Calls raise UnreachableError, SignInError or RefusedError."""

    def __init__(self, hub: KnownHub) -> None:
        self.hub = hub
        self._https = Https(hub)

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

    def case(self, case_id: str) -> Case:
        return Case.model_validate_json(self._https.request("GET", f"/api/cases/{case_id}").content)

    def earlier(self, case_id: str) -> list[Summary]:
        return _SUMMARIES.validate_json(self._https.request("GET", f"/api/cases/{case_id}/earlier").content)

    def events(self, case_id: str) -> list[Event]:
        return _EVENTS.validate_json(self._https.request("GET", f"/api/cases/{case_id}/events").content)

    def picture(self, case_id: str, picture_id: str) -> bytes:
        """Return all that has arrived of a picture, as one codestream."""
        return self._https.request("GET", f"/api/cases/{case_id}/pictures/{picture_id}").content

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
