"""Who saw, exported or changed what."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal
from urllib.parse import urlencode

import sqlalchemy as sa
from fastapi import Depends, Query, Request, Response

from hub.auth import Admin, TheHub
from hub.centre import Hub
from hub.dashboard import narration, spreadsheet
from hub.dashboard.pages import local_time, render, section
from hub.dashboard.period import MaybeId
from hub.tables import events
from shared.cases.events import Event
from shared.record import one_line

_KINDS = ("accessed", "administered", "opened", "corrected", "relabelled", "withdrawn", "decision", "closed")
_SHOWN = 100
_END = 2**62

router = section("Audit", "audit")


@dataclass(frozen=True)
class AuditFilter:
    who: Annotated[str, one_line(64), Query()] = ""
    site: MaybeId = None
    what: Literal["", "accessed", "administered"] = ""

    def query(self) -> str:
        return urlencode({name: value for name, value in vars(self).items() if value})

    def find(self, hub: Hub, before: int, limit: int) -> list[Event]:
        """Newest first."""
        # The empty string keeps the planner off the index of kinds, which would sort every such event.
        conditions = [events.c.kind == self.what if self.what else (events.c.kind + "").in_(_KINDS)]
        conditions += [events.c.actor == self.who] if self.who else []
        conditions += [events.c.site_id == self.site] if self.site else []
        query = sa.select(events.c.record).where(events.c.seq < before, *conditions)
        with hub.database.read() as connection:
            records = connection.scalars(query.order_by(events.c.seq.desc()).limit(limit))
            return [Event.model_validate_json(record) for record in records]


TheFilter = Annotated[AuditFilter, Depends()]


@router.get("")
def trail(
    request: Request,
    hub: TheHub,
    user: Admin,
    chosen: TheFilter,
    before: Annotated[int, Query(ge=0, le=_END)] = _END,
) -> Response:
    found = chosen.find(hub, before, _SHOWN + 1)
    return render(
        request,
        user,
        "audit",
        lines=[(event, narration.format_event(event)) for event in found[:_SHOWN]],
        older=found[_SHOWN - 1].seq if len(found) > _SHOWN else None,
        chosen=chosen,
        sites={site.id: site.name for site in hub.sites.all()},
        users=hub.accounts.all(),
    )


@router.get("/csv")
def export(hub: TheHub, user: Admin, chosen: TheFilter) -> Response:
    hub.audit(user.name, "exported the audit trail", user.name)
    return spreadsheet.download("audit", ["at", "who", "what", "site", "case"], _rows(hub, chosen))


def _rows(hub: Hub, chosen: AuditFilter) -> Iterator[list[object]]:
    names = {site.id: site.name for site in hub.sites.all()}
    before = _END
    while batch := chosen.find(hub, before, 2000):
        for event in batch:
            when = local_time(hub, event.at.timestamp()).isoformat(" ", "seconds")
            yield [
                when,
                event.actor,
                narration.format_event(event),
                names.get(event.site or ""),
                spreadsheet.case_cell(event.case),
            ]
        before = batch[-1].seq
