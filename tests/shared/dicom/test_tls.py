"""DICOM over TLS in both directions, against DCMTK."""

import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from pynetdicom import build_context, evt
from pynetdicom.sop_class import Verification

from shared.dicom import scp
from shared.dicom.peers import OwnTls, Peer, PeerTls
from shared.dicom.scu import Requestor
from shared.dicom.tls import Keyring
from shared.errors import InputError, UnreachableError
from tests.support import hospital
from tests.support.certificates import make_certificate
from tests.support.rig import wait_for
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    made = {name: make_certificate(folder, name) for name in ("ours", "authority", "stranger")}
    made["issued"] = make_certificate(folder, "issued", made["authority"])
    made["elsewhere"] = make_certificate(folder, "elsewhere", made["authority"], address="127.0.0.9")
    made["expired"] = make_certificate(folder, "expired", made["authority"], days=-1)
    return SimpleNamespace(folder=folder, **made)


def echo(pairs, settings, tls, own=True):
    keyring = Keyring(pairs.folder, OwnTls(certificate="ours.pem", key="ours.key") if own else None)
    with Requestor("TELEMAMMO", keyring).associated(
        Peer(**settings, tls=tls), [build_context(Verification)]
    ) as association:
        return association.send_c_echo().Status


def test_a_peer_is_known_by_its_certificate_or_by_its_authority_and_name(pairs, tmp_path):
    by_authority, pacs = {"authority": "authority.pem"}, hospital.peer("PACS")
    with hospital.storescp(tmp_path / "a", pacs, *pairs.issued.for_dcmtk(pairs.ours)):
        assert echo(pairs, pacs, by_authority) == echo(pairs, pacs, {"certificate": "issued.pem"}) == 0
        with pytest.raises(UnreachableError, match="its certificate is not trusted"):
            echo(pairs, pacs, {"certificate": "elsewhere.pem"})
        with pytest.raises(UnreachableError, match=r"trusts TELEMAMMO's certificate|handshake failure"):
            echo(pairs, pacs, by_authority, own=False)
        with pytest.raises(UnreachableError, match="needs TLS"):
            echo(pairs, pacs, None)
    with hospital.storescp(tmp_path / "b", pacs, *pairs.elsewhere.for_dcmtk(), "-ic"):
        assert echo(pairs, pacs, {"certificate": "elsewhere.pem"}, own=False) == 0
        with pytest.raises(UnreachableError, match="IP address mismatch"):
            echo(pairs, pacs, by_authority)
    with (
        hospital.storescp(tmp_path / "c", pacs, *pairs.expired.for_dcmtk(pairs.ours)),
        pytest.raises(UnreachableError, match="has expired"),
    ):
        echo(pairs, pacs, by_authority)


def test_a_peer_without_tls_is_not_spoken_to_in_the_clear(pairs, tmp_path):
    pacs = hospital.peer("PACS")
    with hospital.storescp(tmp_path / "pacs", pacs), pytest.raises(UnreachableError, match="TLS with PACS"):
        echo(pairs, pacs, {"authority": "authority.pem"})


@pytest.mark.parametrize(
    ("name", "reason"), [("none.pem", "cannot be read"), ("ours.key", "not a certificate")]
)
def test_a_wrong_file_is_named(pairs, name, reason):
    with pytest.raises(InputError, match=reason) as raised:
        echo(pairs, hospital.peer("PACS"), {"certificate": name})
    assert name in str(raised.value)


def test_each_caller_must_show_its_own_certificate(pairs, caplog):
    callers = {
        "PINNED": PeerTls(certificate=Path("stranger.pem")),
        "ISSUED": PeerTls(authority=Path("authority.pem")),
        "PLAIN": None,
    }
    plain, secure = free_port(), free_port()
    keyring = Keyring(pairs.folder, OwnTls(**pairs.ours._asdict(), port=secure))

    def admits(association):
        return keyring.recognises(association, callers[scp.calling_title(association)])

    def calls(title, port, *options):
        command = [hospital.program("echoscu"), "-aet", title, "-aec", "US", *options, "127.0.0.1", str(port)]
        return subprocess.run(command, capture_output=True).returncode == 0

    anonymous = ["+tla", "+cf", pairs.ours.certificate]
    with (
        scp.listening(
            scp.entity("US", 60), ("127.0.0.1", plain), [], admits, print, "port", keyring, callers.values()
        ),
        socket.create_connection(("127.0.0.1", secure)),  # says nothing, and holds up nobody
    ):
        assert calls("PINNED", secure, *pairs.stranger.for_dcmtk(pairs.ours))
        assert calls("ISSUED", secure, *pairs.issued.for_dcmtk(pairs.ours))
        assert calls("PLAIN", plain) and calls("PLAIN", secure, *anonymous)
        assert not calls("PINNED", secure, *pairs.issued.for_dcmtk(pairs.ours))
        assert not calls("ISSUED", secure, *pairs.stranger.for_dcmtk(pairs.ours))
        assert not calls("ISSUED", secure, *pairs.expired.for_dcmtk(pairs.ours))
        assert not calls("ISSUED", secure, *anonymous)
        assert not calls("PINNED", plain) and not calls("PLAIN", secure)
    assert "certificate has expired" in caplog.text


def test_callers_that_hang_up_hold_no_place(pairs):
    entity, plain, secure = scp.entity("US", 60), free_port(), free_port()
    entity.acse_timeout, closed = None, []
    keyring = Keyring(pairs.folder, OwnTls(**pairs.ours._asdict(), port=secure))
    handlers = [(evt.EVT_CONN_CLOSE, closed.append)]
    with scp.listening(entity, ("127.0.0.1", plain), [], bool, print, "port", keyring, handlers=handlers):
        assert hospital.listens(plain) and hospital.listens(secure)
        wait_for(lambda: len(closed) >= 2 and not entity.active_associations)


def test_a_caller_with_tls_needs_a_certificate_at_this_end_too(pairs):
    callers, address = [PeerTls(certificate=Path("stranger.pem"))], ("127.0.0.1", free_port())
    with (
        pytest.raises(InputError, match="certificate and key"),
        scp.listening(scp.entity("US", 60), address, [], bool, print, "port", Keyring(pairs.folder), callers),
    ):
        pass
