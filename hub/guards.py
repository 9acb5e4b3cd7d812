"""Who may call what. Every route depends on exactly one of these rules."""

from typing import Annotated

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from hub.accounts import User
from hub.centre import Hub
from hub.feed import Feed
from shared.api import Role


async def _hub(connection: HTTPConnection) -> Hub:
    return connection.app.state.hub


async def _feed(connection: HTTPConnection) -> Feed:
    return connection.app.state.feed


async def _token(
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> str:
    return bearer.credentials if bearer else ""


TheHub = Annotated[Hub, Depends(_hub)]
TheFeed = Annotated[Feed, Depends(_feed)]
Token = Annotated[str, Depends(_token)]


async def anyone() -> None:
    """Marks a route as open on purpose."""


def any_user(hub: TheHub, token: Token) -> User:
    return hub.accounts.authenticate(token)


async def radiologist(user: Annotated[User, Depends(any_user)]) -> User:
    if user.role is not Role.RADIOLOGIST:
        raise HTTPException(403, "Only a radiologist may read cases.")
    return user


Reader = Annotated[User, Depends(radiologist)]
