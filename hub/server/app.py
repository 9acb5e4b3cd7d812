"""The FastAPI application: its routes, its errors and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub.access.accounts import TooManyTriesError
from hub.archive.verifier import QUICK_WORKERS
from hub.auth import ForbiddenError, anyone
from hub.cases.notifier import EventNotifier
from hub.centre import Hub
from hub.dashboard import pages, sections
from hub.server import follow_up_routes, monitoring, routes
from hub.server import gateway_routes as gateway
from hub.server import study_routes as study
from hub.server.batch_writer import BatchWriter
from hub.server.link import LinkServices
from shared import VERSION
from shared.errors import InputError, NotFoundError, RefusedError, SignInError, TelemammoError
from shared.runtime.database import STORAGE_ERRORS
from shared.runtime.threads import started_pool

MAX_BODY_BYTES = 2_000_000
_STATUS = {
    SignInError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    TooManyTriesError: 429,
    RefusedError: 409,
    InputError: 422,
}
_WORDS = {
    404: "There is no such page.",
    405: "That address is not a page to open. Use the buttons on the dashboard's pages.",
}

logger = logging.getLogger(__name__)


def create_app(hub: Hub) -> FastAPI:
    # FastAPI's docs pages load scripts from outside, and its own route for the spec states no rule.
    app = FastAPI(title="telemammo hub", version=VERSION, lifespan=_lifespan, openapi_url=None)
    app.state.hub = hub
    app.add_api_route(
        "/openapi.json", lambda: app.openapi(), dependencies=[Depends(anyone)], include_in_schema=False
    )
    for router in (
        routes.router,
        routes.reading,
        gateway.router,
        study.router,
        follow_up_routes.router,
        monitoring.router,
    ):
        app.include_router(router)
    sections.mount(app)
    app.add_exception_handler(TelemammoError, _refusal)
    app.add_exception_handler(HTTPException, _no_such_route)
    for malformed in (RequestValidationError, ValidationError):
        app.add_exception_handler(malformed, _malformed)
    for failure in STORAGE_ERRORS:
        app.add_exception_handler(failure, _storage_failure)
    app.add_middleware(_Envelope)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    hub: Hub = app.state.hub
    notifier, writer = EventNotifier(hub.database), BatchWriter(hub.database)
    app.state.notifier = notifier
    # Threads that wait for their turn to write must leave some to read. The default is cores + 4.
    asyncio.get_running_loop().set_default_executor(started_pool(12, "link"))
    with started_pool(QUICK_WORKERS + 4, "decoding") as decoding:
        app.state.link_services = LinkServices(
            hub.settings, hub.database, hub.archive, hub.sites, hub.accounts, notifier, writer, decoding
        )
        decoding.submit(hub.verifier.warm_up)
        tasks = [asyncio.create_task(each.run()) for each in (notifier, writer)]
        yield
        for task in tasks:
            task.cancel()


def _refusal(request: Request, error: Exception) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    return _failure(request, status, str(error))


def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _failure(request, error.status_code, _WORDS.get(error.status_code, error.detail), error.detail)
    response.headers.update(error.headers or {})
    return response


def _malformed(request: Request, error: Exception) -> Response:
    """As FastAPI's own answer, less the input, which may hold a password or fail to encode."""
    assert isinstance(error, RequestValidationError | ValidationError)
    problems = [
        {"loc": list(map(ascii, each["loc"])), "msg": ascii(each["msg"]), "type": each["type"]}
        for each in error.errors()
    ]
    return _failure(request, 422, "The address, or something in the form, is not valid.", problems)


def _storage_failure(request: Request, error: Exception) -> Response:
    logger.error("Storage failed: %s", error)
    return _failure(request, 503, "The hub cannot use its storage just now.")


def _failure(request: Request, status: int, reason: str, detail: object = None) -> Response:
    """In the form that the caller can show."""
    if request.scope["type"] == "websocket":
        return PlainTextResponse(reason, status)
    if pages.is_for_a_person(request):
        return pages.failure(request, status, reason)
    return JSONResponse({"detail": detail or reason}, status)


class _Envelope:
    """Refuses a large body before reading it, and keeps every answer out of caches."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Cache-Control", "no-store")
                headers["X-Content-Type-Options"] = "nosniff"
            await send(message)

        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if "transfer-encoding" in headers:
                app = _failure(Request(scope), 411, "A request must state its length.")
            elif int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                reason = f"That is over {MAX_BODY_BYTES // 10**6} MB. Upload a table in parts, or with fewer columns."
                app = _failure(
                    Request(scope), 413, reason, f"A request may have at most {MAX_BODY_BYTES} bytes."
                )
        await app(scope, receive, send_uncached)
