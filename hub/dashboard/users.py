"""Adding and disabling users, and setting their passwords."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Form, Request, Response

from hub.access.accounts import MIN_PASSWORD_LENGTH, User
from hub.auth import ActingAdmin, Admin, TheHub
from hub.centre import Hub
from hub.dashboard.pages import Field, done, problem_with, render, section
from shared.errors import RefusedError
from shared.wire.api import Role

router = section("Users", "users")


@router.get("")
def listing(request: Request, hub: TheHub, user: Admin) -> Response:
    return _page(request, hub, user)


@router.post("")
def add(
    request: Request,
    hub: TheHub,
    user: ActingAdmin,
    role: Annotated[Role, Form()],
    name: Field = "",
    password: Field = "",
) -> Response:
    return _try(
        request,
        hub,
        user,
        lambda: hub.accounts.add(name=name, role=role, password=password, actor=user.name),
        name,
    )


@router.post("/password")
def set_password(
    request: Request, hub: TheHub, user: ActingAdmin, name: Field = "", password: Field = ""
) -> Response:
    return _try(request, hub, user, lambda: hub.accounts.reset(name, password, user.name))


@router.post("/access")
def set_access(
    request: Request, hub: TheHub, user: ActingAdmin, disabled: Annotated[bool, Form()], name: Field = ""
) -> Response:
    def change() -> None:
        if name.strip().casefold() == user.name.casefold():
            raise RefusedError("You cannot disable yourself.")
        hub.accounts.set_disabled(name, disabled, user.name)

    return _try(request, hub, user, change)


def _try(request: Request, hub: Hub, user: User, action: Callable[[], object], name: str = "") -> Response:
    problem = problem_with(action)
    return _page(request, hub, user, name, problem=problem) if problem else done(router.prefix)


def _page(request: Request, hub: Hub, user: User, name: str = "", **values: Any) -> Response:
    return render(
        request,
        user,
        "users",
        users=hub.accounts.all(),
        present=hub.accounts.readers_present(),
        code=hub.workstation_code(),
        least=MIN_PASSWORD_LENGTH,
        name=name,
        **values,
    )
