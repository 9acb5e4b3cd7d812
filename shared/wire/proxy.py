"""The web proxy through which a spoke or a workstation reaches the hub. TLS goes through it unopened."""

from dataclasses import dataclass
from typing import Annotated, Self
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic import AfterValidator

from shared.errors import InputError

NO_PROXY = "none"
"""The setting for a direct connection, whatever the environment says."""


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy that takes CONNECT. As text it shows no password."""

    host: str
    port: int
    user: str | None = None
    password: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raise ValueError unless `text` is `[http://][user:password@]host[:port]`."""
        advice = ValueError(
            "must be like http://proxy.example.org:3128 or http://user:password@10.0.0.1:8080"
        )
        try:
            parts = urlsplit(text if "://" in text else f"http://{text}")
            port = parts.port or 80
        except ValueError:
            raise advice from None
        is_plain = (
            text.isascii()
            and " " not in text
            and not (parts.path.strip("/") or parts.query or parts.fragment)
        )
        if not (parts.scheme == "http" and parts.hostname and is_plain):
            raise advice
        return cls(
            parts.hostname, port, parts.username and unquote(parts.username), unquote(parts.password or "")
        )

    @property
    def url(self) -> str:
        credentials = f"{quote(self.user, '')}:{quote(self.password, '')}@" if self.user else ""
        return f"http://{credentials}{self}"

    def refusal(self, status: int) -> str:
        """Return what the proxy's answer to CONNECT means."""
        if status in (401, 407):
            return f"The proxy {self} wants a name and password, or others than those in the `proxy` setting."
        if status >= 500:
            return f"The proxy {self} cannot reach the hub (HTTP {status})."
        return f"The proxy {self} refuses to connect to the hub (HTTP {status}). Ask its admin to allow the hub's port."

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    __repr__ = __str__


def _checked(setting: str) -> str:
    if (setting := setting.strip()).lower() in ("", NO_PROXY):
        return NO_PROXY
    Proxy.parse(setting)
    return setting


ProxySetting = Annotated[str, AfterValidator(_checked)]
"""A proxy's address, or `NO_PROXY`."""


def proxy_for(hub_url: str, setting: str | None) -> Proxy | None:
    """Return the proxy for a hub. With no setting, that is by HTTPS_PROXY and NO_PROXY, or the system's own."""
    if setting is not None:
        return None if setting == NO_PROXY else Proxy.parse(setting)
    if not (found := getproxies().get("https")) or proxy_bypass(urlsplit(hub_url).netloc):
        return None
    try:
        return Proxy.parse(found.strip())
    except ValueError as error:
        raise InputError(
            f'HTTPS_PROXY {error}. Mend it, or set `proxy`, to "none" if there is none.'
        ) from None
