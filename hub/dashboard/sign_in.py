"""Signing in and out, and the few files that the sign-in page needs."""

from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import FileResponse, RedirectResponse, Response
from pydantic import ValidationError

from hub.access.accounts import TooManyTriesError
from hub.auth import COOKIE, ActingAdmin, Address, TheHub, anyone, require_own_page
from hub.dashboard import live
from hub.dashboard.pages import ROOT, SIGN_IN, render
from shared.errors import SignInError
from shared.wire.api import Role, SignIn

router = APIRouter()
_OPEN = [Depends(anyone)]


@router.get("/", dependencies=_OPEN)
@router.get(ROOT, dependencies=_OPEN)
async def front() -> Response:
    return RedirectResponse(live.router.prefix, 303)


@router.get(ROOT + "/static/{name}", dependencies=_OPEN)
async def static(name: Literal["style.css", "live.js", "icon.svg"]) -> Response:
    return FileResponse(Path(__file__).parent / "static" / name, headers={"Cache-Control": "max-age=3600"})


@router.get(SIGN_IN, dependencies=_OPEN)
def sign_in_page(request: Request) -> Response:
    return render(request, None, "sign_in", name="")


@router.post(SIGN_IN, dependencies=_OPEN)
def sign_in(
    request: Request,
    hub: TheHub,
    address: Address,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
) -> Response:
    require_own_page(request)
    try:
        session = hub.accounts.sign_in(SignIn(name=name, password=password), address, Role.ADMIN)
    except ValidationError:
        return render(request, None, "sign_in", 403, name="", problem="The name or password is wrong.")
    except (SignInError, TooManyTriesError) as error:
        status = 429 if isinstance(error, TooManyTriesError) else 403
        return render(request, None, "sign_in", status, name=name, problem=str(error))
    response = RedirectResponse(live.router.prefix, 303)
    # Lax, so that a link in an alert opens signed in. Nothing changes on a GET.
    response.set_cookie(COOKIE, session.token, secure=True, httponly=True, samesite="lax")
    return response


@router.post(f"{ROOT}/sign-out")
def sign_out(request: Request, hub: TheHub, _: ActingAdmin) -> Response:
    hub.accounts.sign_out(request.cookies[COOKIE])
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(COOKIE, secure=True, httponly=True)
    return response
