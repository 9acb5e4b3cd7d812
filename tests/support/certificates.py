"""Certificates for DICOM over TLS, as files."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)


class KeyPair(NamedTuple):
    certificate: str
    key: str

    def for_dcmtk(self, *trusted):
        """The options with which a DCMTK program shows this certificate, and trusts those of `trusted`."""
        trust = [word for each in trusted for word in ("+cf", each.certificate)]
        return ["+tls", self.key, self.certificate, *trust]


def make_certificate(folder, name, issuer=None, address="127.0.0.1", days=1):
    """Without `issuer` it is self-signed, and may issue others. `_asdict()` gives an end's own `tls` setting."""
    key, subject = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string(f"CN={name}")
    signer, signer_name, now = key, subject, datetime.now(UTC)
    if issuer:
        signer = load_pem_private_key((folder / issuer.key).read_bytes(), None)
        signer_name = x509.load_pem_x509_certificate((folder / issuer.certificate).read_bytes()).subject
    certificate = (
        x509.CertificateBuilder(
            signer_name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(7),
            now + timedelta(days),
        )
        .add_extension(x509.BasicConstraints(issuer is None, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), critical=False)
        .sign(signer, hashes.SHA256())
    )
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    paths[0].write_bytes(certificate.public_bytes(Encoding.PEM))
    paths[1].write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return KeyPair(*map(str, paths))
