"""Adding and disabling users, and setting their passwords."""

from typing import Annotated

from fastapi import Form, Request, Response

from hub.access.accounts import MIN_PASSWORD_LENGTH
from hub.auth import TheHub
from hub.dashboard.dependencies import TheAccounts
from hub.dashboard.forms import Field, FormOutcome, TheForm
from hub.dashboard.pages import SIGN_IN, TheView, section
from shared.errors import InputError
from shared.wire.api import Role

router = section("Users", "users")


@router.get("")
def listing(view: TheView, request: Request, hub: TheHub) -> Response:
    return view.render(
        "users",
        users=hub.accounts.all(),
        present=hub.accounts.readers_present(),
        code=hub.workstation_code(hub.address_in_use(f"https://{request.url.netloc}")),
        least=MIN_PASSWORD_LENGTH,
    )


@router.post("")
def add(
    form: TheForm,
    accounts: TheAccounts,
    role: Annotated[Role, Form()],
    name: Field = "",
    password: Field = "",
    password_again: Field = "",
) -> Response:
    def act() -> str:
        accounts.add(name=name, role=role, password=_typed_twice(password, password_again), actor=form.actor)
        return f"Added {name.strip()} as {role}."

    return form.act(router.prefix, act)


@router.post("/password")
def reset(
    form: TheForm, accounts: TheAccounts, name: Field = "", password: Field = "", password_again: Field = ""
) -> Response:
    def act() -> FormOutcome:
        accounts.reset(name, _typed_twice(password, password_again), form.actor)
        signed_out = f"{SIGN_IN}?reset=yes" if name == form.actor else ""
        return FormOutcome(
            notice=f"{name} is enabled, and can sign in with the new password.", page=signed_out
        )

    return form.act(router.prefix, act)


@router.post("/access")
def set_access(
    form: TheForm, accounts: TheAccounts, disabled: Annotated[bool, Form()], name: Field = ""
) -> Response:
    def act() -> str:
        accounts.set_disabled(name, disabled, form.actor)
        return f"{name} is signed out, and cannot sign in." if disabled else f"{name} can sign in again."

    return form.act(router.prefix, act)


@router.post("/unlock")
def unlock(form: TheForm, accounts: TheAccounts, name: Field = "") -> Response:
    def act() -> str:
        accounts.unlock(name, form.actor)
        return f"{name} can try again now."

    return form.act(router.prefix, act)


def _typed_twice(password: str, again: str) -> str:
    if password != again:
        raise InputError("The two passwords differ, so nothing was changed. Type both again.")
    return password
