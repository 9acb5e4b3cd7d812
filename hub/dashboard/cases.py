"""Finding a case, and its timeline."""

from typing import Annotated, Any, Literal

import sqlalchemy as sa
from fastapi import Form, Request, Response

from hub.access.accounts import User
from hub.auth import ActingAdmin, Admin, TheHub
from hub.cases import cycle_times as timing
from hub.centre import Hub
from hub.dashboard import narration
from hub.dashboard.pages import render, section
from hub.dashboard.period import Period, ThePeriod
from hub.tables import cases, cycles
from shared.cases.case import Summary
from shared.record import Id
from shared.wire.api import Search

_SHOWN = 50

router = section("Cases", "cases")


@router.get("")
def listing(
    request: Request,
    hub: TheHub,
    user: Admin,
    period: ThePeriod,
    order: Literal["newest", "slowest"] = "newest",
) -> Response:
    slowness = sa.func.coalesce(cycles.c.decision_s, cycles.c.complete_s, cycles.c.queued_s)
    key = slowness if order == "slowest" else cycles.c.opened_at
    return _page(request, hub, user, period, period.selection.conditions(), key, order=order, text="")


@router.post("")
def search(
    request: Request, hub: TheHub, user: ActingAdmin, period: ThePeriod, text: Annotated[str, Form()] = ""
) -> Response:
    """A form, since a patient's name has no place in a URL."""
    _, found = hub.cases.search(Search(text=text, closed=True, limit=_SHOWN))
    hers = [cycles.c.case_id.in_([case.id for case in found])]
    return _page(request, hub, user, period, hers, cycles.c.opened_at, order=None, text=text)


@router.get("/{case_id}")
def one(case_id: Id, request: Request, hub: TheHub, user: Admin) -> Response:
    case = hub.cases.get(case_id)
    hub.cases.record_access(case_id, user.name)
    with hub.database.read() as connection:
        cycle = connection.execute(cycles.select().where(cycles.c.case_id == case_id)).mappings().one()
    lines = [
        (timing.elapsed_s(case, event), event, *rest)
        for event, *rest in narration.timeline(hub.cases.events(case_id))
    ]
    return render(
        request,
        user,
        "case",
        case=case,
        cycle=cycle,
        milestones=list(timing.Milestone),
        lines=sorted(lines, key=lambda line: round(line[0])),
        jobs=hub.jobs.of_case(case_id),
    )


def _page(
    request: Request, hub: Hub, user: User, period: Period, conditions: list[Any], key: Any, **values: Any
) -> Response:
    with hub.database.read() as connection:
        rows = connection.execute(cycles.select().where(*conditions).order_by(key.desc()).limit(_SHOWN)).all()
        query = sa.select(cases.c.id, cases.c.summary).where(cases.c.id.in_([row.case_id for row in rows]))
        summaries = dict(connection.execute(query).all())
    found = [(Summary.model_validate_json(summaries[row.case_id]), row) for row in rows]
    return render(
        request, user, "cases", period=period, sites=hub.sites.all(), found=found, most=_SHOWN, **values
    )
