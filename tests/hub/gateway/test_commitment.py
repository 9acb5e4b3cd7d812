"""A case is called archived only on its PACS's word."""

import threading

from pynetdicom import evt

from hub.admin.export import Exporter
from hub.admin.whereabouts import whereabouts
from hub.centre import OWNER
from hub.gateway.commitment import PUSH_MODEL
from shared.dicom.common_modules import dataset_of
from shared.wire.api import JobState, SendOrder
from tests.support import hospital
from tests.support.rig import wait_for
from tests.support.scripted_pacs import scripted_pacs
from tests.support.servers import free_port


def asking(rig, case_id, words, count=1):
    """The newest request for commitment, once there are that many and its note has those words."""

    def newest():
        found = [job for job in rig.hub.jobs.of_case(case_id) if job.words == "Ask Main to archive"]
        return len(found) >= count and words in found[0].note and found[0]

    return wait_for(newest)


def where(rig, case_id):
    return str(whereabouts(rig.hub.database, Exporter(rig.hub.cases, rig.hub.archive), rig.case(case_id)))


def test_orthanc_commits_to_what_it_holds_and_to_nothing_else(rig_with, stack, tmp_path):
    (script := tmp_path / "lose.lua").write_text(  # it answers success, and keeps nothing
        'function ReceivedInstanceFilter(tags) return tags.ImageLaterality == "R" or io.open("mended") ~= nil end'
    )
    pacs, port, folder = hospital.peer("ORTHANC", commitment=True), free_port(), tmp_path / "orthanc"
    stack.enter_context(hospital.orthanc(folder, pacs, port, LuaScripts=[str(script)]))
    rig = rig_with(dicom={"host": "127.0.0.1", "port": port, "pacs": {"Main": pacs}})
    clinic, reader = rig.clinic(sending=False), rig.reader()
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="idle")
    rig.start_sending(clinic, originals=True)
    case_id = rig.send(clinic, hospital.write_study(tmp_path / "exam", 1))
    wait_for(lambda: rig.case(case_id).transfer == "original")
    reader.order(case_id, SendOrder(pacs="Main"))
    job = asking(rig, case_id, "has not archived")
    assert (job.state, job.note) == (
        JobState.FAILED,
        "Main has not archived 1 of 2 objects (not in the PACS). Send the case again.",
    )
    assert where(rig, case_id).endswith("Main has 1 of 2 originals. It has archived 1 original.")

    (folder / "mended").touch()
    reader.order(case_id, SendOrder(pacs="Main"))
    assert asking(rig, case_id, "Archived.", 2).note == "Archived. Main has taken charge of 2 objects."
    assert where(rig, case_id).endswith("It has archived 2 originals.")


def test_only_a_report_of_the_hubs_own_request_counts_however_late(rig_with, stack, tmp_path):
    pacs, requests = hospital.peer("PACS", commitment=True, send="complete", lossy=True), []

    def note_request(event):
        requests.append(event.action_information)
        return 0, None

    def report_on_the_same_association(event):
        if type(event.message).__name__ == "N_ACTION_RSP":
            report = dataset_of(
                TransactionUID="1.2.3" if len(requests) == 1 else requests[0].TransactionUID,
                ReferencedSOPSequence=requests[0].ReferencedSOPSequence,
            )
            arguments = report, 1, PUSH_MODEL, "1.2.840.10008.1.20.1.1"
            threading.Timer(0.3, event.assoc.send_n_event_report, arguments).start()

    handlers = [(evt.EVT_N_ACTION, note_request), (evt.EVT_DIMSE_SENT, report_on_the_same_association)]
    stack.enter_context(scripted_pacs(pacs, lambda _: 0, [PUSH_MODEL], handlers))
    rig = rig_with(dicom={"host": "127.0.0.1", "port": free_port(), "pacs": {"Main": pacs}})
    case_id = rig.send(rig.clinic(), hospital.write_study(tmp_path / "exam", 1, 1))
    job = asking(rig, case_id, "Archived.")
    assert job.attempts >= 2 and requests[0].TransactionUID != requests[1].TransactionUID
