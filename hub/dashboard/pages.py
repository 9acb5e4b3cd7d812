"""What every page is made with."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import jinja2
from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response

from hub.auth import Admin, TheHub, form_token
from hub.dashboard.forms import KEY, FormOutcome, outcome_of
from shared.cases import formatting
from shared.record import new_id
from shared.ui import design
from shared.wire.protocol import sha256

ROOT = "/dashboard"
SIGN_IN = f"{ROOT}/sign-in"
STATIC = Path(__file__).parent / "static"
WANTED_COOKIE = "__Host-wanted"
"""The page that someone asked for while signed out."""

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
}


def section(title: str, name: str) -> APIRouter:
    """Make the router of one entry in the menu. Its routes take `TheView` or, for a form, `TheForm`."""
    return APIRouter(prefix=f"{ROOT}/{name}", tags=[title])


@dataclass(frozen=True)
class PageView:
    """An admin's request for a page or a download."""

    actor: str
    outcome: FormOutcome
    """Of the form that led here."""
    _request: Request
    _audit: Callable[[str, str, str], None]

    def render(self, template: str, **values: Any) -> Response:
        status = 422 if self.outcome.problem else 200
        return render(self._request, template, status, actor=self.actor, outcome=self.outcome, **values)

    def log_export(self, what: str, subject: str) -> None:
        """Put a download in the audit trail, with what it covers."""
        self._audit(self.actor, f"exported {what}", subject[:200])

    def local(self, seconds: float) -> datetime:
        return _local_time(self._request, seconds)


def _view(request: Request, hub: TheHub, user: Admin) -> PageView:
    return PageView(user.name, outcome_of(request), request, hub.audit)


TheView = Annotated[PageView, Depends(_view)]


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    """Fill a template in. Without an `actor` among the values, the page has no menu."""
    frame = {
        "menu": request.app.state.menu,
        "path": request.url.path,
        "actor": None,
        "outcome": FormOutcome(),
        "outcome_key": request.query_params.get(KEY, ""),
        "form_token": form_token(request),
        "once": new_id(),
        "answers_a_form": request.method == "POST",
        "now": time.time(),
        "local": lambda seconds: _local_time(request, seconds),
    }
    return HTMLResponse(_TEMPLATES.get_template(f"{template}.html").render(frame | values), status, _HEADERS)


def is_for_a_person(request: Request) -> bool:
    """Return whether a request should be answered with a page, and not with JSON."""
    return request.url.path.startswith(ROOT) or "text/html" in request.headers.get("accept", "")


def failure(request: Request, status: int, reason: str) -> Response:
    """Return the page for a request that failed. One that needs a sign-in is taken up again after it."""
    if status != 401:
        return render(request, "failure", status, reason=reason)
    response = RedirectResponse(SIGN_IN, 303)
    if request.method == "GET":
        wanted = quote(f"{request.url.path}?{request.url.query}".removesuffix("?"), safe="")
        response.set_cookie(WANTED_COOKIE, wanted, max_age=60, secure=True, httponly=True, samesite="lax")
    return response


def _local_time(request: Request, seconds: float) -> datetime:
    zone = request.app.state.hub.settings.time_zone
    return datetime.fromtimestamp(seconds, zone).astimezone(zone)


def _clock(seconds: float | None) -> str:
    """As a stopwatch shows it, so that a column of them lines up."""
    if seconds is None:
        return "\N{EN DASH}"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def _static_version() -> str:
    """Changes with the style sheet and the script, so that no browser keeps an old one."""
    files = b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))
    return sha256(files + design.css_variables().encode())[:8]


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("hub.dashboard"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {"root": ROOT, "static_version": _static_version()}
_TEMPLATES.filters |= {
    "clock": _clock,
    "duration": formatting.duration,
    "rate": formatting.rate,
    "size": formatting.size,
    "counted": formatting.count,
    "percent": lambda share: "\N{EN DASH}" if share is None else f"{share:.1%}",
    "thousands": "{:,.0f}".format,
}
