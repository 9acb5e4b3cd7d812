"""The hub's certificate: the admin's, or one made on the spot."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hub import keys
from hub.settings import HubSettings
from shared.errors import InputError
from shared.runtime.database import Database
from shared.runtime.disk import write_durably
from shared.wire.hub_code import HubCode
from shared.wire.trust import pin_of

OWN_FILE = "hub-key.pem"


@dataclass(frozen=True)
class ServerCertificate:
    """The files of the certificate and key that the hub serves. `is_own` if the hub made them itself."""

    certificate: Path
    key: Path
    is_own: bool

    @classmethod
    def of(cls, folder: Path, settings: HubSettings, database: Database) -> "ServerCertificate":
        if settings.certificate and settings.key:
            identity = cls(folder / settings.certificate, folder / settings.key, is_own=False)
        else:
            identity = cls(folder / OWN_FILE, folder / OWN_FILE, is_own=True)
            pem = keys.kept(database, OWN_FILE, _make_key_and_certificate)
            if not identity.key.exists() or identity.key.read_bytes() != pem:
                write_durably(identity.key, pem)  # `ssl` reads only files
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(identity.certificate, identity.key, "")
        except OSError as error:
            raise InputError(
                f"{identity.certificate} and {identity.key} are not a PEM certificate and its key ({error})."
            ) from error
        return identity

    def code(self, url: str, secret: bytes | None = None) -> HubCode:
        return HubCode(url, pin_of(self.certificate.read_text()), self.is_own, secret)


def _make_key_and_certificate() -> str:
    """Small, for the handshake's sake, and valid at any date, since clinics' clocks are often wrong."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "telemammo hub")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),  # RFC 5280 4.1.2.5: no expiry
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (certificate.public_bytes(pem) + private).decode()
