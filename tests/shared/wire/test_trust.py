"""The admin's own certificate, and what someone on the line can see."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from hub.workstation.sync.client import HubClient
from shared.cases import events
from shared.errors import SignInError, UnreachableError
from spoke.intake.tray import Tray
from telemammo.link_emulator import LAN
from tests.support.rig import Rig, wait_for

AUTHORITY = x509.Name.from_rfc4514_string("CN=An authority")


def certificate(subject, key, signer, extensions):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        AUTHORITY,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(1),
        now + timedelta(1),
    )
    identifiers = [
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ]
    for extension in extensions + identifiers:
        builder = builder.add_extension(extension, critical=extension not in identifiers)
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)


@pytest.mark.parametrize(("is_public", "keeps_key"), [(True, False), (False, True), (False, False)])
def test_a_certificate_may_renew_with_its_key_or_under_a_trusted_root(
    tmp_path, monkeypatch, is_public, keeps_key
):
    signer, pem = ec.generate_private_key(ec.SECP256R1()), tmp_path / "hub.pem"
    signs = x509.KeyUsage(*[False] * 5, True, True, False, False)
    (tmp_path / "root.pem").write_bytes(
        certificate(AUTHORITY, signer, signer, [x509.BasicConstraints(True, None), signs])
    )
    if is_public:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))

    first_key = ec.generate_private_key(ec.SECP256R1())

    def issue(key):
        names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
        issued = certificate(x509.Name.from_rfc4514_string("CN=hub"), key, signer, [names])
        pem.write_bytes(issued + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))

    issue(first_key)
    rig = Rig(tmp_path, certificate=pem, key=pem)
    try:
        clinic = rig.clinic(url=f"https://localhost:{rig.port}")
        wait_for(lambda: clinic.line().connected)
        known = clinic.enrolment().hub
        assert any("keep that key" in each for each in Tray(clinic).notices().values()) is not is_public
        rig.stop_hub()
        wait_for(lambda: not clinic.line().connected)
        issue(first_key if keeps_key else ec.generate_private_key(ec.SECP256R1()))
        rig.start_hub()
        wait_for(lambda: clinic.line().connected or "not the hub" in clinic.line().problem)
        assert clinic.line().connected is (is_public or keeps_key)
        failure = SignInError if is_public or keeps_key else UnreachableError
        with closing(HubClient(known)) as client, pytest.raises(failure):
            client.sign_in("Nobody", "no password")
    finally:
        rig.close()


def test_the_line_carries_nothing_readable(rig):
    line, captured = rig.line(LAN), bytearray()
    line.up.meddle = line.down.meddle = lambda data: captured.extend(data) or data
    clinic = rig.clinic(url=line.url)
    case_id = rig.send(clinic, rig.exam(1.0)[:1], patient_name="Zzyzxova")
    clinic.exams.say(case_id, events.Message(text="Zzyzxova is waiting"))
    rig.wait_until_complete(clinic, case_id)
    assert len(captured) > 10_000
    for secret in ("Zzyzxova", case_id, clinic.enrolment().credential, "Ridge", "/link"):
        assert secret.encode() not in captured
