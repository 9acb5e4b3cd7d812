"""A device's own reports and presentation states, from the hub's port to a PACS."""

import subprocess

import pydicom
from pydicom import uid

from tests.support import hospital
from tests.support.rig import wait_for
from tests.support.servers import free_port
from tests.support.units import write_companion


def test_they_are_taken_in_any_order_and_follow_their_own_patients_originals(rig_with, stack, tmp_path):
    pacs, port, folder = hospital.peer("PACS", send="complete"), free_port(), tmp_path / "pacs"
    stack.enter_context(hospital.storescp(folder, pacs, "+xa"))
    device = {"ae_title": "ROOM1", "address": "127.0.0.1", "site": "Main hospital", "quiet_s": 0}
    rig = rig_with(dicom={"host": "127.0.0.1", "port": port, "devices": [device], "pacs": {"Main": pacs}})
    rig.hub.invite_site("Main hospital")
    (view,) = hospital.write_study(tmp_path / "exam", 1, 1)
    early = write_companion(tmp_path / "cad.dcm", uid.MammographyCADSRStorage, view)
    late = write_companion(tmp_path / "dose.dcm", uid.XRayRadiationDoseSRStorage, view, refers=False)
    state = uid.GrayscaleSoftcopyPresentationStateStorage
    strangers = write_companion(tmp_path / "state.dcm", state, view, PatientName="Chen^Li")

    def store(*paths):
        command = [hospital.program("storescu"), "-R", "-aet", "ROOM1", "-aec", "TELEMAMMO"]
        subprocess.run([*command, "127.0.0.1", str(port), *paths], check=True)

    def sent(case_id):
        return [job.note for job in rig.hub.jobs.of_case(case_id) if job.words == "Send to Main"]

    store(early, strangers)
    assert rig.hub.cases.every_case() == []
    store(view)
    (case,) = rig.hub.cases.every_case()
    wait_for(lambda: sent(case.id) == ["Sent 2 objects."])
    store(early, strangers, late)
    wait_for(lambda: sent(case.id) == ["Sent 1 object.", "Sent 2 objects."])
    assert len(rig.hub.cases.events(case.id, "companion")) == 2
    assert {pydicom.dcmread(each).SOPInstanceUID for each in folder.iterdir()} == {
        pydicom.dcmread(each).SOPInstanceUID for each in (view, early, late)
    }
