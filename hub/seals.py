"""Readers' words are sealed, so that a hub restored from a backup can take them back from the clinic."""

import contextlib
import hmac
import secrets
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from hub import keys, log
from shared import facts
from shared.database import Database
from shared.errors import RefusedError
from shared.facts import Event
from shared.geometry import Box
from shared.pictures import Region
from shared.states import MOVES, Move
from shared.views import Label

_SEALED_FIELDS = {"id", "at", "case", "origin", "actor", "fact"}
# Stored signatures cover these fields, in this order. Any other field is signed only when it is not at its
# default, so adding one leaves those signatures valid.
_ALWAYS_SIGNED: dict[type, str] = {
    facts.Message: "kind text observation proposal pin",
    facts.Observation: "side views finding comparison",
    facts.Procedures: "views retakes more_views ultrasound",
    facts.Pin: "image x y",
    facts.Decision: "kind answer procedures text basis revision amends confirmed_early default_window",
    facts.RegionAdded: "kind region",
    facts.Closed: "kind",
    Region: "id image box purpose",
    Box: "x y width height",
    Label: "side view modifiers",
}
_STALE = -1  # no case's revision, so the decision is filed as voided


class Seals:
    def __init__(self, database: Database) -> None:
        self._key = keys.kept(database, "seal key", secrets.token_hex)

    def sealed(self, event: Event) -> Event:
        return (
            event.model_copy(update={"seal": self._seal(event)})
            if isinstance(event.fact, facts.SEALED)
            else event
        )

    def take_back(self, connection: sa.Connection, site_id: str, case_id: str, event: Event) -> None:
        """Log it again if it is lost, genuine and still possible. Otherwise pass it over."""
        if event.case != case_id or not hmac.compare_digest(
            (event.seal or "").encode(), self._seal(event).encode()
        ):
            return
        if log.holds(connection, event.id):
            return
        with contextlib.suppress(RefusedError):
            case, fact = log.load(connection, case_id, site_id), event.fact
            if isinstance(fact, facts.Closed) and Move.CLOSE not in MOVES[case.state]:
                return
            if isinstance(fact, facts.Decision) and case.verdict and case.verdict.id != fact.amends:
                fact = fact.model_copy(update={"revision": _STALE})
            # The rules were met when these two were made. Now the claim is gone, and layers are on their way again.
            exempt = isinstance(fact, facts.Decision | facts.Closed)
            again = event.model_copy(update={"fact": fact, "site": site_id, "delay_s": 0})
            log.append(connection, again, by_the_rules=not exempt)

    def _seal(self, event: Event) -> str:
        text = event.model_dump_json(include=_SEALED_FIELDS, exclude={"fact": _unsigned(event.fact)})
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
