"""DICOM over TLS 1.2 or later (PS3.15 annex B), for a caller and for a listener."""

import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from pynetdicom.association import Association

from shared.dicom.peers import OwnTls, PeerTls
from shared.errors import InputError


class CallingContext(ssl.SSLContext):
    """The TLS settings of one call. It keeps the handshake's failure, which pynetdicom only logs."""

    failure: OSError | None = None


class _CallingSocket(ssl.SSLSocket):
    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError as error:
            self.context.failure = error  # type: ignore[attr-defined]
            raise


class _ListeningContext(ssl.SSLContext):
    """Puts the handshake off. pynetdicom would do it where it accepts calls, so one silent caller would stop all."""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        options["do_handshake_on_connect"] = False
        return super().wrap_socket(*arguments, **options)


@dataclass(frozen=True)
class Keyring:
    """This end's certificate, if it has one, and the folder in which its peers' certificates are found."""

    folder: Path
    own: OwnTls | None = None

    def calling_context(self, peer: PeerTls) -> CallingContext:
        """Return the context for one call to a peer."""
        context = CallingContext(ssl.PROTOCOL_TLS_CLIENT)
        context.sslsocket_class = _CallingSocket
        context.check_hostname = peer.authority is not None
        self._load(context, [peer])
        return context

    def listening_context(self, callers: Iterable[PeerTls]) -> ssl.SSLContext:
        """Return the context for a listener. `recognises` then says whether a caller is who it claims to be."""
        context = _ListeningContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode, context.num_tickets = ssl.CERT_OPTIONAL, 0
        self._load(context, callers)
        return context

    def recognises(self, association: Association, caller: PeerTls | None) -> bool:
        """Return whether a caller has shown the certificate that its settings ask for, if they ask for one."""
        if caller is None:
            return True
        connection = association.dul.socket and association.dul.socket.socket
        if not isinstance(connection, ssl.SSLSocket) or not (shown := connection.getpeercert(True)):
            return False
        # The handshake has checked it against all callers' files together.
        certificate = x509.load_der_x509_certificate(shown)
        if caller.certificate:
            return certificate in self._certificates(caller)
        for authority in self._certificates(caller):
            with suppress(ValueError, InvalidSignature):
                certificate.verify_directly_issued_by(authority)
                return True
        return False

    def _load(self, context: ssl.SSLContext, peers: Iterable[PeerTls]) -> None:
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a peer's file need not hold a root
        for peer in peers:
            self._certificates(peer)
            context.load_verify_locations(self.folder / peer.file)
        if self.own:
            certificate, key = self.folder / self.own.certificate, self.folder / self.own.key
            try:
                context.load_cert_chain(certificate, key, "")
            except OSError as error:
                raise InputError(
                    f"{certificate} and {key} are not a PEM certificate and its key, with no password ({error})."
                ) from error

    def _certificates(self, peer: PeerTls) -> list[x509.Certificate]:
        path = self.folder / peer.file
        try:
            return x509.load_pem_x509_certificates(path.read_bytes())
        except OSError as error:
            raise InputError(f"The certificate {path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"{path} is not a certificate in PEM form.") from error


def describe_failure(error: OSError) -> str:
    """Return OpenSSL's reason for a failed handshake, in a few words."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message.rstrip('.')}"
    if isinstance(error, ssl.SSLError) and error.reason:
        return error.reason.replace("_", " ").lower()
    return "it did not answer in TLS"
