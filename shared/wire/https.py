"""Requests to the hub, with httpx's failures put in the product's words."""

from typing import Any

import httpx
from pydantic import BaseModel

from shared.errors import NotFoundError, RefusedError, SignInError, UnreachableError
from shared.wire.proxy import proxy_for
from shared.wire.trust import CONNECT_TIMEOUT_S, KnownHub, through

_REFUSALS = {401: SignInError, 404: NotFoundError}


class Https:
    """Safe to use from several threads."""

    def __init__(self, hub: KnownHub, proxy_setting: str | None = None) -> None:
        self.url, self._proxy = hub.url, proxy_for(hub.url, proxy_setting)
        self.client = httpx.Client(
            base_url=hub.url,
            verify=hub.context(),
            proxy=self._proxy.url if self._proxy else None,
            timeout=CONNECT_TIMEOUT_S,
            trust_env=False,
        )

    def request(self, method: str, path: str, body: BaseModel | None = None, **query: Any) -> httpx.Response:
        json = body.model_dump(mode="json") if body else None
        try:
            response = self.client.request(method, path, json=json, params=query)
        except httpx.TransportError as error:
            if self._proxy and isinstance(error, httpx.ProxyError):  # its text starts with the status
                raise UnreachableError(self._proxy.refusal(int(str(error)[:3]))) from error
            raise UnreachableError(
                f"The hub at {self.url} cannot be reached{through(self._proxy)} ({error})."
            ) from error
        if response.is_success:
            return response
        if response.is_client_error and response.headers.get("content-type") == "application/json":
            raise _REFUSALS.get(response.status_code, RefusedError)(str(response.json().get("detail")))
        raise UnreachableError(f"The hub at {self.url} cannot serve just now (HTTP {response.status_code}).")

    def close(self) -> None:
        self.client.close()
