"""Readers' words are sealed, so that a hub restored from a backup can take them back from the clinic."""

import contextlib
import hmac
import secrets
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from hub import keys
from hub.cases import event_log
from shared.cases import events
from shared.cases.events import Event
from shared.cases.states import MOVES, Move
from shared.errors import RefusedError
from shared.imaging.geometry import Box
from shared.imaging.pictures import Region
from shared.imaging.views import ViewLabel
from shared.runtime.database import Database

_SIGNED_FIELDS = {"id", "at", "case", "origin", "actor", "fact"}
# Stored signatures cover these fields, in this order. Any other field is signed only when it is not at its
# default, so adding one leaves those signatures valid.
_ALWAYS_SIGNED: dict[type, str] = {
    events.Message: "kind text observation proposal pin",
    events.Observation: "side views finding comparison",
    events.Procedures: "views retakes more_views ultrasound",
    events.Pin: "image x y",
    events.Decision: "kind answer procedures text basis revision amends confirmed_early default_window",
    events.RegionAdded: "kind region",
    events.Closed: "kind",
    Region: "id image box purpose",
    Box: "x y width height",
    ViewLabel: "side view modifiers",
}
_STALE = -1  # no case's revision, so the decision is filed as voided


class EventSigner:
    """Signs the hub's events, so that a restored hub can trust the copies that a clinic returns."""

    def __init__(self, database: Database) -> None:
        self._key = keys.kept(database, "seal key", secrets.token_hex)

    def sign(self, event: Event) -> Event:
        return (
            event.model_copy(update={"seal": self._signature(event)})
            if isinstance(event.fact, events.SIGNED)
            else event
        )

    def restore_event(self, connection: sa.Connection, site_id: str, case_id: str, event: Event) -> None:
        """Log it again if it is lost, genuine and still possible. Otherwise pass it over."""
        if event.case != case_id or not hmac.compare_digest(
            (event.seal or "").encode(), self._signature(event).encode()
        ):
            return
        if event_log.holds(connection, event.id):
            return
        with contextlib.suppress(RefusedError):
            case, fact = event_log.load(connection, case_id, site_id), event.fact
            if isinstance(fact, events.Closed) and Move.CLOSE not in MOVES[case.state]:
                return
            if isinstance(fact, events.Decision) and case.verdict and case.verdict.id != fact.amends:
                fact = fact.model_copy(update={"revision": _STALE})
            # The rules were met when these two were made. Now the claim is gone, and layers are on their way again.
            exempt = isinstance(fact, events.Decision | events.Closed)
            again = event.model_copy(update={"fact": fact, "site": site_id, "delay_s": 0})
            event_log.append(connection, again, by_the_rules=not exempt)

    def _signature(self, event: Event) -> str:
        text = event.model_dump_json(include=_SIGNED_FIELDS, exclude={"fact": _unsigned(event.fact)})
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()[:32]


def _unsigned(value: object) -> dict[Any, Any]:
    """Return the fields that a signature leaves out, nested as pydantic's `exclude` takes them."""
    if isinstance(value, tuple):
        return dict(enumerate(map(_unsigned, value)))
    if not isinstance(value, BaseModel):
        return {}
    always, fields = _ALWAYS_SIGNED.get(type(value), "kind").split(), type(value).model_fields
    return {
        name: _unsigned(held) if name in always or held != fields[name].get_default() else True
        for name, held in value
    }
