"""Knowing the hub: by a public authority that this computer trusts, or else by the key that a code names."""

import base64
import hashlib
import http.client
import re
import ssl
from contextlib import closing
from typing import cast
from urllib.parse import urlsplit

from shared.errors import SignInError, UnreachableError
from shared.record import Record
from shared.wire.hub_code import HubCode
from shared.wire.proxy import Proxy, proxy_for

CONNECT_TIMEOUT_S = 30.0


class _PinningContext(ssl.SSLContext):
    """Accepts any certificate for one key, so that it may be renewed. The handshake proves who holds the key."""

    certificate: str

    def check(self, shown: bytes | None) -> None:
        is_same = shown == ssl.PEM_cert_to_DER_cert(self.certificate)
        if not (is_same or (shown and pin_of(ssl.DER_cert_to_PEM_cert(shown)) == pin_of(self.certificate))):
            raise ssl.SSLCertVerificationError(ssl.SSL_ERROR_SSL, "its key is not the hub's")


# Each ends its handshake with the check, so nothing is sent to another key.
class _PinnedSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        super().do_handshake(block)
        cast(_PinningContext, self.context).check(self.getpeercert(binary_form=True))


class _PinnedObject(ssl.SSLObject):
    def do_handshake(self) -> None:
        super().do_handshake()
        cast(_PinningContext, self.context).check(self.getpeercert(binary_form=True))


class KnownHub(Record):
    """A hub's address, and how to recognize it."""

    url: str
    certificate: str | None = None
    """In PEM: the one whose key is pinned. None when a public authority vouches for the host name."""

    def context(self) -> ssl.SSLContext:
        if self.certificate is None:
            import truststore  # Windows fetches a root only when its own verifier is asked

            return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context = _PinningContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.sslsocket_class, context.sslobject_class = _PinnedSocket, _PinnedObject
        context.certificate = self.certificate
        return context


def meet(code: HubCode, proxy_setting: str | None = None) -> KnownHub:
    """Look at the hub's certificate, sending nothing, and accept it only if it is the one meant."""
    proxy = proxy_for(code.url, proxy_setting)
    try:
        if not code.own_key and _has_public_certificate(code.url, proxy):
            return KnownHub(url=code.url)
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        certificate = ssl.DER_cert_to_PEM_cert(_certificate_at(code.url, unverified, proxy))
    except (OSError, http.client.HTTPException) as error:
        if proxy and (refused := re.match(r"Tunnel connection failed: (\d+)", str(error))):
            raise UnreachableError(proxy.refusal(int(refused[1]))) from error
        raise UnreachableError(
            f"The hub at {code.url} cannot be reached{through(proxy)} ({error}). Check the line."
        ) from error
    if pin_of(certificate) != code.pin:
        raise SignInError(
            f"The server at {code.url} is not the hub that made this code. Tell the hub's admin."
            + inspection_advice(proxy)
        )
    return KnownHub(url=code.url, certificate=certificate)


def pinning_caution(code: HubCode, hub: KnownHub) -> str:
    """Return what to tell someone whose computer has had to pin the key of an authority's certificate."""
    if code.own_key or hub.certificate is None:
        return ""
    return (
        "This computer does not trust the authority behind the hub's certificate, so it knows the hub by its key. "
        "Ask the hub's admin to keep that key at each renewal, or install the authority's root and use a new code."
    )


def through(proxy: Proxy | None) -> str:
    """Return the words that name a proxy in a message, after "reached"."""
    return f" through the proxy {proxy}" if proxy else ""


def inspection_advice(proxy: Proxy | None) -> str:
    """Return the sentence that follows a wrong certificate."""
    return f" If the proxy {proxy} inspects TLS, ask its admin to exempt the hub." if proxy else ""


def pin_of(certificate_pem: str) -> bytes:
    """Return the SHA-256 of a certificate's public key."""
    from cryptography import x509  # few connections need it, and a sender's start-up is counted
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    key = x509.load_pem_x509_certificate(certificate_pem.encode()).public_key()
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()


def _has_public_certificate(url: str, proxy: Proxy | None) -> bool:
    try:
        _certificate_at(url, KnownHub(url=url).context(), proxy)
    except ssl.SSLCertVerificationError:
        return False
    return True


def _certificate_at(url: str, context: ssl.SSLContext, proxy: Proxy | None) -> bytes:
    address = urlsplit(url)
    host, port = address.hostname or "", address.port or 443
    first = (proxy.host, proxy.port) if proxy else (host, port)
    with closing(
        http.client.HTTPSConnection(*first, timeout=CONNECT_TIMEOUT_S, context=context)
    ) as connection:
        if proxy:
            token = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()
            connection.set_tunnel(host, port, {"Proxy-Authorization": f"Basic {token}"} if proxy.user else {})
        connection.connect()
        return cast(ssl.SSLSocket, connection.sock).getpeercert(binary_form=True) or b""
