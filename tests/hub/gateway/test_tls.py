"""The gateway's peers over TLS, with certificates named in settings.toml."""

import subprocess

import pytest

from hub.admin import backup
from shared.errors import InputError
from shared.wire.api import PriorOrder, SendOrder
from tests.support import hospital
from tests.support.certificates import make_certificate
from tests.support.rig import wait_for
from tests.support.servers import free_port


def test_a_device_and_a_pacs_do_everything_over_tls(rig_with, stack, tmp_path):
    (folder := tmp_path / "rig" / "hub").mkdir(parents=True)
    ours, unit, theirs = (make_certificate(folder, name) for name in ("ours", "unit", "pacs"))
    plain, secure = free_port(), free_port()
    pacs = hospital.peer("ORTHANC", priors="move", commitment=True, tls={"certificate": "pacs.pem"})
    hub = {"AET": "TELEMAMMO", "Host": "127.0.0.1", "Port": secure, "UseDicomTls": True}
    options = {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": theirs.certificate,
        "DicomTlsPrivateKey": theirs.key,
        "DicomTlsTrustedCertificates": ours.certificate,
        "DicomModalities": {"hub": hub},
    }
    orthanc = stack.enter_context(hospital.orthanc(tmp_path / "orthanc", pacs, secure, **options))
    (old,) = hospital.write_study(tmp_path / "old", 1, 1, StudyDate="20240301")
    orthanc.post("/instances", content=old.read_bytes()).raise_for_status()
    device = {"ae_title": "ROOM1", "address": "127.0.0.1", "site": "Main hospital", "quiet_s": 0}
    rig = rig_with(
        dicom={
            "host": "127.0.0.1",
            "port": plain,
            "tls": {"certificate": "ours.pem", "key": "ours.key", "port": secure},
            "pacs": {"Main": pacs},
            "devices": [device | {"tls": {"certificate": "unit.pem"}}],
        }
    )
    rig.hub.invite_site("Main hospital")
    (view,) = hospital.write_study(tmp_path / "today", 2, 1)

    def stores(port, *options):
        command = [hospital.program("storescu"), "-aet", "ROOM1", "-aec", "TELEMAMMO", *options]
        return subprocess.run([*command, "127.0.0.1", str(port), view], capture_output=True).returncode == 0

    assert not stores(plain) and not stores(secure, *theirs.for_dcmtk(ours))
    assert stores(secure, *unit.for_dcmtk(ours))
    (case,) = wait_for(lambda: [each for each in rig.hub.cases.every_case() if each.finished])
    reader = rig.reader()
    (study,) = reader.find_priors(case.id, "Main")
    reader.order(case.id, PriorOrder(pacs="Main", study=study))
    reader.order(case.id, SendOrder(pacs="Main"))
    done = {"Added 1 image.", "Sent 1 object.", "Archived. Main has taken charge of 1 object."}
    wait_for(lambda: done <= {job.note for job in rig.hub.jobs.of_case(case.id)})

    (folder / "settings.toml").write_text("[dicom.tls]\ncertificate = 'ours.pem'\nkey = 'ours.key'\n")
    backup.back_up(rig.hub, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "restored")
    assert (tmp_path / "restored" / "ours.key").read_bytes() == (folder / "ours.key").read_bytes()


def test_a_missing_certificate_is_named_at_the_start(rig_with):
    with pytest.raises(InputError, match=r"laser\.pem cannot be read"):
        rig_with(dicom={"printers": {"Laser": hospital.peer("LASER", tls={"certificate": "laser.pem"})}})
