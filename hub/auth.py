"""Who may call what. Every route depends on exactly one of the RULES."""

import hmac
from typing import Annotated

from fastapi import Depends, Form, Query, Request
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from hub.access.accounts import User
from hub.access.sites import Site
from hub.cases.notifier import EventNotifier
from hub.cases.service import FETCHED_AHEAD, OPENED
from hub.centre import Hub
from shared.cases.case import Case
from shared.errors import RefusedError, SignInError
from shared.record import Id
from shared.wire.api import Role
from shared.wire.protocol import sha256

COOKIE = "__Host-session"
"""The dashboard's session. The API takes bearer tokens alone, so no other site's page can call it."""


class ForbiddenError(RefusedError):
    """The caller is known, and this is not for them."""


async def _hub(connection: HTTPConnection) -> Hub:
    return connection.app.state.hub


async def _notifier(connection: HTTPConnection) -> EventNotifier:
    return connection.app.state.notifier


async def _address(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


async def _token(
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    return bearer.credentials if bearer else ""


async def _credential(connection: HTTPConnection) -> str:
    return connection.headers.get("authorization", "").removeprefix("Bearer ")


TheHub = Annotated[Hub, Depends(_hub)]
TheNotifier = Annotated[EventNotifier, Depends(_notifier)]
Address = Annotated[str, Depends(_address)]
Token = Annotated[str, Depends(_token)]
Credential = Annotated[str, Depends(_credential)]


def form_token(request: Request) -> str:
    """What each of the dashboard's forms carries. Only a page that was sent to this session can know it."""
    return sha256(f"form/{request.cookies.get(COOKIE, '')}".encode())


def require_own_page(request: Request) -> None:
    """Browsers say which site a form was sent from. This also covers sign-in, which has no session yet."""
    if request.headers.get("origin") not in (None, f"https://{request.headers.get('host')}"):
        raise ForbiddenError("That form came from another site.")


async def anyone() -> None:
    """Marks a route as open on purpose."""


def any_user(hub: TheHub, token: Token) -> User:
    """Return the signed-in user, whatever the role."""
    return hub.accounts.authenticate(token)


def radiologist(hub: TheHub, token: Token) -> User:
    """Return the signed-in user, who must be a radiologist."""
    return _having(Role.RADIOLOGIST, hub.accounts.authenticate(token))


def admin(hub: TheHub, request: Request) -> User:
    return _having(Role.ADMIN, hub.accounts.authenticate(request.cookies.get(COOKIE, "")))


def admin_by_form(hub: TheHub, request: Request, token: Annotated[str, Form()] = "") -> User:
    user = admin(hub, request)
    require_own_page(request)
    if not _same(token, form_token(request)):
        raise ForbiddenError("That form is out of date. Load the page again.")
    return user


def site(hub: TheHub, credential: Credential) -> Site:
    return hub.sites.authenticate(credential)


async def scraper(hub: TheHub, token: Token) -> None:
    expected = hub.settings.metrics_token
    if not (expected and _same(token, expected.get_secret_value())):
        raise SignInError("Metrics need the hub's metrics_token as a bearer token.")


def counts_reader(hub: TheHub, token: Token) -> None:
    """Admit a locked workstation, by a token that is good for nothing else."""
    hub.counts_tokens.check(token)


RULES = (anyone, any_user, radiologist, admin, admin_by_form, site, scraper, counts_reader)

Reader = Annotated[User, Depends(radiologist)]
Admin = Annotated[User, Depends(admin)]
ActingAdmin = Annotated[User, Depends(admin_by_form)]
TheSite = Annotated[Site, Depends(site)]


def _having(role: Role, user: User) -> User:
    if user.role is not role:
        raise ForbiddenError(f"This is for {role}s only.")
    return user


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _viewed_case(
    case_id: Id,
    hub: TheHub,
    reader: Reader,
    ahead: Annotated[
        bool, Query(description="The case is fetched in advance, and is not on screen.")
    ] = False,
) -> Case:
    case = hub.cases.get(case_id)
    hub.cases.record_access(case_id, reader.name, FETCHED_AHEAD if ahead else OPENED)
    return case


ViewedCase = Annotated[Case, Depends(_viewed_case)]
"""The case in a route's path, with the reader's access to it logged."""
