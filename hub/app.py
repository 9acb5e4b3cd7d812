"""The FastAPI application: its routes, its errors and its background work."""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hub import api
from hub.accounts import TooManyTriesError
from hub.centre import Hub
from hub.feed import Feed
from hub.gateway import api as gateway
from hub.guards import ForbiddenError
from shared import VERSION
from shared.errors import InputError, NotFoundError, RefusedError, SignInError, TelemammoError

MAX_BODY_BYTES = 2_000_000
_STATUS = {
    SignInError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    TooManyTriesError: 429,
    RefusedError: 409,
    InputError: 422,
}

logger = logging.getLogger(__name__)


def create_app(hub: Hub) -> FastAPI:
    # The interactive docs pages load scripts from outside, so only the spec itself is served.
    app = FastAPI(title="telemammo hub", version=VERSION, lifespan=_lifespan, docs_url=None, redoc_url=None)
    app.state.hub = hub
    app.include_router(api.router)
    app.include_router(api.reading)
    app.include_router(gateway.router)
    app.add_exception_handler(TelemammoError, _refusal)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(sa.exc.OperationalError, _storage_failure)
    app.add_middleware(_Envelope)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    hub: Hub = app.state.hub
    app.state.feed = Feed(hub.database)
    with ThreadPoolExecutor(4, "decoding") as app.state.decoding:
        app.state.decoding.submit(hub.verifier.warm_up)
        feeding = asyncio.create_task(app.state.feed.run())
        yield
        feeding.cancel()


def _refusal(request: Request, error: Exception) -> Response:
    status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 503)
    if request.scope["type"] == "websocket":
        return PlainTextResponse(str(error), status)
    return JSONResponse({"detail": str(error)}, status)


def _malformed(_: Request, error: Exception) -> JSONResponse:
    """As FastAPI's own answer, less the input, which may hold a password or fail to encode."""
    assert isinstance(error, RequestValidationError)
    problems = [
        {"loc": list(map(ascii, each["loc"])), "msg": ascii(each["msg"]), "type": each["type"]}
        for each in error.errors()
    ]
    return JSONResponse({"detail": problems}, 422)


def _storage_failure(_: Request, error: Exception) -> JSONResponse:
    logger.error("Storage failed: %s", error)
    return JSONResponse({"detail": "The hub cannot store anything just now."}, 503)


class _Envelope:
    """Refuses a large body before reading it, and keeps every answer out of caches."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_uncached(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("Cache-Control", "no-store")
            await send(message)

        app = self._app
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if "transfer-encoding" in headers:
                app = JSONResponse({"detail": "A request must state its length."}, 411)
            elif int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
                app = JSONResponse({"detail": f"A request may have at most {MAX_BODY_BYTES} bytes."}, 413)
        await app(scope, receive, send_uncached)
