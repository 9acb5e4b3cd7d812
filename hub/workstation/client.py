"""The hub as a radiologist sees it. What the window can do, a script can do through this."""

from pydantic import TypeAdapter

from shared.api import LAYERS_HEADER, Action, Search, Session, SignIn, Update
from shared.cases import Case, Summary
from shared.facts import Event
from shared.https import Https
from shared.trust import KnownHub

_EVENTS = TypeAdapter(list[Event])
_SUMMARIES = TypeAdapter(list[Summary])


class HubClient:
    """Safe to use from several threads. Calls raise UnreachableError, SignInError or RefusedError."""

    def __init__(self, hub: KnownHub) -> None:
        self._https = Https(hub)

    def sign_in(self, name: str, password: str) -> Session:
        response = self._https.request("POST", "/api/session", SignIn(name=name, password=password))
        session = Session.model_validate_json(response.content)
        self._https.client.headers["Authorization"] = f"Bearer {session.token}"
        return session

    def sign_out(self) -> None:
        try:
            self._https.request("DELETE", "/api/session")
        finally:
            self._https.client.headers.pop("Authorization", None)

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

    def picture(self, case_id: str, picture_id: str) -> tuple[bytes, int]:
        """A codestream, and how many layers it holds."""
        response = self._https.request("GET", f"/api/cases/{case_id}/pictures/{picture_id}")
        return response.content, int(response.headers[LAYERS_HEADER])

    def act(self, case_id: str, action: Action) -> Event:
        return Event.model_validate_json(
            self._https.request("POST", f"/api/cases/{case_id}/events", action).content
        )

    def close(self) -> None:
        self._https.close()
