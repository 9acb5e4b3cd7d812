"""Signing in and out, and the few files that the sign-in page needs."""

import re
from typing import Literal
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Request
from fastapi.responses import RedirectResponse, Response
from pydantic import ValidationError

from hub.access.accounts import TooManyTriesError
from hub.auth import COOKIE, ActingAdmin, Address, anyone, require_own_page
from hub.dashboard import live
from hub.dashboard.dependencies import TheAccounts
from hub.dashboard.forms import Field, FormOutcome
from hub.dashboard.pages import ROOT, SIGN_IN, STATIC, WANTED_COOKIE, render
from shared.errors import SignInError
from shared.ui import design
from shared.wire.api import Role, SignIn

router = APIRouter()
_OPEN = [Depends(anyone)]
_TYPES = {"style.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}
_OWN_PAGE = re.compile(rf"{ROOT}(/[\w-]+)+(\?[\w%&=+.~-]*)?", re.ASCII)


@router.get("/", dependencies=_OPEN)
@router.get(ROOT, dependencies=_OPEN)
async def front() -> Response:
    return RedirectResponse(live.router.prefix, 303)


@router.get(ROOT + "/static/{name}", dependencies=_OPEN)
def static(name: Literal["style.css", "page.js", "icon.svg"]) -> Response:
    text = (STATIC / name).read_text("utf-8")
    if name == "style.css":
        text = design.css_variables() + text
    return Response(text, headers={"Cache-Control": "max-age=3600"}, media_type=_TYPES[name])


@router.get(SIGN_IN, dependencies=_OPEN)
def sign_in_page(request: Request, reset: bool = False) -> Response:
    outcome = FormOutcome(notice="Your password is changed. Sign in with the new one." if reset else "")
    wanted = unquote(request.cookies.get(WANTED_COOKIE, ""))
    return render(request, "sign_in", name="", wanted=wanted, outcome=outcome)


@router.post(SIGN_IN, dependencies=_OPEN)
def sign_in(
    request: Request,
    accounts: TheAccounts,
    address: Address,
    name: Field = "",
    password: Field = "",
    wanted: Field = "",
) -> Response:
    def refused(status: int, problem: str) -> Response:
        return render(
            request, "sign_in", status, name=name, wanted=wanted, outcome=FormOutcome(problem=problem)
        )

    require_own_page(request)
    try:
        session = accounts.sign_in(SignIn(name=name, password=password), address, Role.ADMIN)
    except ValidationError:
        accounts.refusals.add(None, address, "not a name and password")
        return refused(403, "The name or password is wrong.")
    except (SignInError, TooManyTriesError) as error:
        return refused(429 if isinstance(error, TooManyTriesError) else 403, str(error))
    response = RedirectResponse(wanted if _OWN_PAGE.fullmatch(wanted) else live.router.prefix, 303)
    # Lax, so that a link in an alert opens signed in. Nothing changes on a GET.
    response.set_cookie(COOKIE, session.token, secure=True, httponly=True, samesite="lax")
    response.delete_cookie(WANTED_COOKIE, secure=True, httponly=True)
    return response


@router.post(f"{ROOT}/sign-out")
def sign_out(request: Request, accounts: TheAccounts, _: ActingAdmin) -> Response:
    accounts.sign_out(request.cookies[COOKIE])
    response = RedirectResponse(SIGN_IN, 303)
    response.delete_cookie(COOKIE, secure=True, httponly=True)
    return response
