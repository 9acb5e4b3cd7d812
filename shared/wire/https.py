"""Requests to the hub, with httpx's failures put in the product's words."""

from typing import Any

import httpx
from pydantic import BaseModel

from shared.errors import NotFoundError, RefusedError, SignInError, UnreachableError
from shared.wire.trust import CONNECT_TIMEOUT_S, KnownHub

_REFUSALS = {401: SignInError, 404: NotFoundError}


class Https:
    """Safe to use from several threads."""

    def __init__(self, hub: KnownHub) -> None:
        self.url = hub.url
        self.client = httpx.Client(
            base_url=hub.url, verify=hub.context(), timeout=CONNECT_TIMEOUT_S, trust_env=False
        )

    def request(self, method: str, path: str, body: BaseModel | None = None, **query: Any) -> httpx.Response:
        json = body.model_dump(mode="json") if body else None
        try:
            response = self.client.request(method, path, json=json, params=query)
        except httpx.TransportError as error:
            raise UnreachableError(f"The hub at {self.url} cannot be reached ({error}).") from error
        if response.is_success:
            return response
        if response.is_client_error and response.headers.get("content-type") == "application/json":
            raise _REFUSALS.get(response.status_code, RefusedError)(str(response.json().get("detail")))
        raise UnreachableError(f"The hub at {self.url} cannot serve just now (HTTP {response.status_code}).")

    def close(self) -> None:
        self.client.close()
