"""The routes that spokes and workstations call."""

import asyncio
import contextlib
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response, WebSocket
from fastapi.responses import PlainTextResponse

from hub.auth import (
    Address,
    Credential,
    Reader,
    TheHub,
    TheNotifier,
    TheSite,
    Token,
    ViewedCase,
    any_user,
    anyone,
    radiologist,
)
from hub.centre import Hub
from hub.server.link import Link
from shared.cases.case import Case, Summary
from shared.cases.events import Event, HandedOver
from shared.errors import RefusedError
from shared.record import Id
from shared.wire import protocol
from shared.wire.api import (
    Action,
    Colleague,
    Enrolled,
    EnrolmentRequest,
    Role,
    Search,
    Session,
    SignIn,
    Update,
)

_GATHER_S = 0.04  # so that a busy hub answers a reader once for several events

router = APIRouter()
reading = APIRouter(prefix="/api", tags=["reading"], dependencies=[Depends(radiologist)])


@router.post("/api/enrolment", tags=["access"], dependencies=[Depends(anyone)])
def enrol(request: EnrolmentRequest, hub: TheHub) -> Enrolled:
    """Trade a site's one-time code for its credential."""
    return hub.sites.enrol(request)


@router.post("/api/session", tags=["access"], dependencies=[Depends(anyone)])
def sign_in(request: SignIn, hub: TheHub, address: Address) -> Session:
    return hub.accounts.sign_in(request, address)


@router.delete("/api/session", tags=["access"], dependencies=[Depends(any_user)], status_code=204)
def sign_out(hub: TheHub, token: Token) -> None:
    """End the session, and free the reader's cases."""
    hub.accounts.sign_out(token)
    hub.cases.lapse_claims(hub.accounts.readers_present())


@router.websocket(protocol.PATH)
async def link(socket: WebSocket, site: TheSite, credential: Credential) -> None:
    if protocol.SUBPROTOCOL not in socket.scope["subprotocols"]:
        reason = f"The hub speaks {protocol.SUBPROTOCOL}. Install the hub's version of telemammo."
        await socket.send_denial_response(PlainTextResponse(reason, 426))
        return
    await socket.accept(protocol.SUBPROTOCOL)
    await Link(socket, socket.app.state.link_services, site, credential).serve()


@reading.post("/worklist")
def worklist(search: Search, hub: TheHub) -> Update:
    return _update(hub, *hub.cases.search(search), [])


@reading.get("/updates")
async def updates(
    hub: TheHub,
    notifier: TheNotifier,
    after: Annotated[int, Query(ge=0, lt=2**62)],
    wait_s: Annotated[float, Query(ge=0, le=20)] = 0,
) -> Update:
    """What follows event `after`. If nothing does, the answer waits up to `wait_s` for something."""

    def look() -> Update:
        return _update(hub, *hub.cases.changes(after))

    await asyncio.sleep(min(wait_s, _GATHER_S))
    signal = notifier.signal()
    update = await asyncio.to_thread(look)
    if update.seq == after:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await signal.wait()
        update = await asyncio.to_thread(look)
    return update


@reading.get("/colleagues")
def colleagues(hub: TheHub, reader: Reader) -> list[Colleague]:
    """The other radiologists, those at a workstation first."""
    present = hub.accounts.readers_present()
    names = (user.name for user in hub.accounts.all() if user.role is Role.RADIOLOGIST and not user.disabled)
    found = [Colleague(name=name, present=name in present) for name in names if name != reader.name]
    return sorted(found, key=lambda each: not each.present)


@reading.get("/cases/{case_id}")
def get_case(case: ViewedCase) -> Case:
    return case


@reading.get("/cases/{case_id}/earlier")
def earlier_cases(case: ViewedCase, hub: TheHub) -> list[Summary]:
    """The patient's earlier cases from the same site."""
    return hub.cases.earlier(case)


@reading.get("/cases/{case_id}/events")
def case_events(case: ViewedCase, hub: TheHub) -> list[Event]:
    return hub.cases.events(case.id)


@reading.post("/cases/{case_id}/events")
async def act(case_id: Id, action: Action, hub: TheHub, notifier: TheNotifier, reader: Reader) -> Event:
    """Send a message, a receipt, a finding, a request for detail or a decision; claim, pass on or close the case."""
    if isinstance(fact := action.fact, HandedOver):
        known = await asyncio.to_thread(colleagues, hub, reader)
        if all(each.name != fact.to for each in known):
            raise RefusedError(f"{fact.to} is not one of the hub's other radiologists.")
    event = await asyncio.to_thread(hub.cases.act, case_id, reader.name, action)
    notifier.poke()
    return event


@reading.get(
    "/cases/{case_id}/pictures/{picture_id}",
    response_class=Response,
    responses={200: {"content": {"image/j2c": {}}}},
)
def picture(case: ViewedCase, picture_id: Id, hub: TheHub) -> Response:
    """All that has arrived of an image, a region or a page, as one JPEG 2000 codestream."""
    return Response(hub.archive.codestream(case, picture_id), media_type="image/j2c")


def _update(hub: Hub, seq: int, cases: list[Summary], events: list[Event]) -> Update:
    return Update(
        seq=seq,
        clock=time.time(),
        overdue_minutes=hub.settings.overdue_minutes,
        sites=hub.sites.lines(),
        cases=tuple(cases),
        events=tuple(events),
    )
