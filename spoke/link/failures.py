"""Why the link is down, in words for the technologist."""

import ssl

import sqlalchemy as sa
from websockets.exceptions import (
    ConnectionClosed,
    InvalidHeader,
    InvalidMessage,
    InvalidProxyStatus,
    InvalidStatus,
    InvalidURI,
    SecurityError,
)
from websockets.http11 import Response

from shared.errors import TelemammoError
from shared.runtime.database import DamagedDatabaseError
from shared.wire.proxy import Proxy
from shared.wire.trust import inspection_advice, through

_BUSY = (408, 429)


def describe_failure(error: BaseException, proxy: Proxy | None) -> tuple[str, bool]:
    """Return a failure in plain words, and whether the hub has shut the spoke out."""
    culprit = f"the proxy {proxy}, or one in front of the hub," if proxy else "a proxy on the way"
    blocked = f"{culprit} does not let WebSockets through. Ask its admin to allow them."
    match error:
        case DamagedDatabaseError():
            raise error
        case InvalidProxyStatus(response=response) if proxy:
            return proxy.refusal(response.status_code), False
        case InvalidStatus(response=response) if _is_refusal_by_hub(response):
            return bytes(response.body).decode(errors="replace")[:200], True
        case InvalidStatus(response=response) if (
            response.status_code < 500 and response.status_code not in _BUSY
        ):
            return f"The hub's address answers (HTTP {response.status_code}), but {blocked}", False
        case InvalidHeader() | InvalidURI() | SecurityError():  # the last two, after a redirection
            return f"The hub's address answers, but {blocked}", False
        case InvalidMessage():
            return f"The hub's address answers, and then hangs up. If that lasts, {blocked}", False
        case ConnectionClosed(rcvd=close) if close and close.reason:
            return close.reason, False
        case ssl.SSLCertVerificationError():
            return (
                "The server that answers is not the hub that this clinic enrolled with, "
                f"or its certificate is no longer valid here. Tell the hub's admin.{inspection_advice(proxy)}"
            ), False
        case TimeoutError():
            return f"The hub does not answer{through(proxy)}.", False
        case TelemammoError():
            return str(error), False
        case sa.exc.OperationalError():
            return f"This computer cannot store anything: {error.orig}.", False
    return f"The hub cannot be reached{through(proxy)}.", False


def _is_refusal_by_hub(response: Response) -> bool:
    """The hub refuses a WebSocket in plain text, and a proxy with a page."""
    is_plain = any(each.startswith("text/plain") for each in response.headers.get_all("Content-Type"))
    return response.status_code in (401, 426) and is_plain
