"""Knowing the hub: check a code's pin once, then trust that one certificate."""

import hashlib
import socket
import ssl
from urllib.parse import urlsplit

from shared.errors import SignInError, UnreachableError
from shared.record import Record
from shared.wire.hub_code import HubCode

CONNECT_TIMEOUT_S = 30.0


class KnownHub(Record):
    """A hub's address, and how to recognize it."""

    url: str
    certificate: str | None = None
    """In PEM. None when a public authority vouches for the host name, so that the certificate may renew."""

    def context(self) -> ssl.SSLContext:
        if self.certificate is None:
            return ssl.create_default_context()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=self.certificate)
        return context


def meet(code: HubCode) -> KnownHub:
    """Look at the hub's certificate, sending nothing, and accept it only if it is the one meant."""
    try:
        if not code.own_key and _has_public_certificate(code.url):
            return KnownHub(url=code.url)
        unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
        certificate = ssl.DER_cert_to_PEM_cert(_certificate_at(code.url, unverified))
    except OSError as error:
        raise UnreachableError(
            f"The hub at {code.url} cannot be reached ({error}). Check the line."
        ) from error
    if pin_of(certificate) != code.pin:
        raise SignInError(
            f"The server at {code.url} is not the hub that made this code. Tell the hub's admin."
        )
    return KnownHub(url=code.url, certificate=certificate)


def pin_of(certificate_pem: str) -> bytes:
    """Return the SHA-256 of a certificate's public key."""
    from cryptography import x509  # only enrolment needs it, and a sender's start-up is counted
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    key = x509.load_pem_x509_certificate(certificate_pem.encode()).public_key()
    return hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()


def _has_public_certificate(url: str) -> bool:
    try:
        _certificate_at(url, KnownHub(url=url).context())
    except ssl.SSLCertVerificationError:
        return False
    return True


def _certificate_at(url: str, context: ssl.SSLContext) -> bytes:
    address = urlsplit(url)
    with (
        socket.create_connection((address.hostname, address.port or 443), CONNECT_TIMEOUT_S) as connection,
        context.wrap_socket(connection, server_hostname=address.hostname) as secured,
    ):
        return secured.getpeercert(binary_form=True) or b""
