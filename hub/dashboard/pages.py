"""What every page is made with."""

import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import jinja2
from fastapi import APIRouter, Form, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import ValidationError

from hub.access.accounts import User
from hub.auth import form_token
from hub.centre import Hub
from shared import VERSION
from shared.cases import formatting
from shared.errors import InputError, RefusedError
from shared.record import explain

ROOT = "/dashboard"
SIGN_IN = f"{ROOT}/sign-in"

Field = Annotated[str, Form()]

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}


def section(title: str, name: str) -> APIRouter:
    """Each of its routes takes an `Admin` or, for a form, an `ActingAdmin`."""
    return APIRouter(prefix=f"{ROOT}/{name}", tags=[title])


def render(request: Request, user: User | None, template: str, status: int = 200, **values: Any) -> Response:
    """A `problem` among the values is shown at the top, and a `notice` likewise."""
    hub: Hub = request.app.state.hub
    frame = {
        "menu": request.app.state.menu,
        "path": request.url.path,
        "user": user,
        "form_token": form_token(request),
        "now": time.time(),
        "local": partial(local_time, hub),
        "problem": None,
        "notice": "Done." if "done" in request.query_params else None,
    }
    page = _TEMPLATES.get_template(f"{template}.html").render(frame | values)
    return HTMLResponse(page, 422 if values.get("problem") and status == 200 else status, _HEADERS)


def problem_with(action: Callable[[], object]) -> str | None:
    """Do what a form asks, or say why not."""
    try:
        action()
    except (InputError, RefusedError) as error:
        return str(error)
    except ValidationError as error:
        return f"Check the {explain(error)}."
    return None


def done(path: str) -> Response:
    """Reloading the page that follows does not send the form again."""
    return RedirectResponse(f"{path}?done", 303)


def failure(request: Request, status: int, reason: str) -> Response:
    if status == 401:
        return RedirectResponse(SIGN_IN, 303)
    return render(request, None, "failure", status, reason=reason)


def local_time(hub: Hub, seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, hub.settings.time_zone).astimezone(hub.settings.time_zone)


def _clock(seconds: float | None) -> str:
    """As a stopwatch shows it, so that a column of them lines up."""
    if seconds is None:
        return "\N{EN DASH}"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hub.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"root": ROOT, "version": VERSION}
_TEMPLATES.filters |= {
    "clock": _clock,
    "duration": formatting.duration,
    "rate": formatting.rate,
    "size": formatting.size,
    "counted": formatting.count,
    "thousands": "{:,.0f}".format,
}
