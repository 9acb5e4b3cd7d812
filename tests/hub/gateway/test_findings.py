"""A reader's findings reach a real PACS, and the folder of an export."""

import pydicom

from hub.admin.export import export_case
from hub.centre import OWNER
from shared.cases.events import Claimed, FindingDrawn
from shared.cases.findings import Figure, Finding
from shared.record import new_id
from shared.wire.api import Action
from tests.support import hospital
from tests.support.dicom_tools import errors_in
from tests.support.rig import wait_for
from tests.support.servers import free_port
from tests.support.visitors import release


def test_findings_go_with_their_images_once_the_case_is_decided(rig_with, stack, tmp_path):
    pacs = hospital.peer("PACS", send="complete", lossy=True)
    archive = stack.enter_context(hospital.orthanc(tmp_path / "pacs", pacs, free_port()))
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    case_id, reader = rig.send(rig.clinic()), rig.reader()

    def holds(count):
        return len(archive.get("/instances").json()) == count

    wait_for(lambda: holds(4))
    image = rig.case(case_id).current_images[1]
    finding = Finding(
        id=new_id(), number=1, image=image.id, figure=Figure.ELLIPSE, start=(40, 200), end=(90, 260)
    )
    for fact in (Claimed(), FindingDrawn(finding=finding)):
        reader.act(case_id, Action(fact=fact))
    release(reader, case_id)
    wait_for(lambda: holds(6))
    assert len(archive.get("/studies").json()) == 1
    assert {each["MainDicomTags"]["Modality"] for each in archive.get("/series?expand").json()} == {
        "MG",
        "PR",
        "SR",
    }

    *images, state, report = export_case(rig.hub, case_id, tmp_path / "out", OWNER)
    assert errors_in(state) == errors_in(report) == []
    marked = pydicom.dcmread(state).ReferencedSeriesSequence[0].ReferencedImageSequence[0]
    assert marked.ReferencedSOPInstanceUID == pydicom.dcmread(images[1]).SOPInstanceUID
    assert b"Drawn by Dr Okafor on LCC." in report.read_bytes()
