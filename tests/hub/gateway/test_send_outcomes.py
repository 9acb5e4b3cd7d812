"""What becomes of a send that a PACS refuses in part, or that an admin cancels."""

import threading

from pynetdicom import evt

from hub.centre import OWNER
from hub.gateway.finding import FIND
from hub.gateway.sending import SendingRule
from shared.wire.api import JobState, SendOrder
from tests.support.hospital import peer, write_study
from tests.support.rig import wait_for
from tests.support.scripted_pacs import HANG_UP, scripted_pacs


def ended(rig, case_id):
    return wait_for(lambda: [job for job in rig.hub.jobs.of_case(case_id)[:1] if job.state != "waiting"])[0]


def test_only_a_lack_of_resources_is_tried_again_and_the_rest_still_go(rig_with, stack, tmp_path, caplog):
    pacs, offered = peer("PACS"), []
    answers = [(0xA900, "No order for Mueller"), (0xA700, "Disk full at Mueller"), 0xB000, 0xC123]
    answers += [answers[0], 0, 0xC123]
    stack.enter_context(scripted_pacs(pacs, lambda dataset: offered.append(dataset) or answers.pop(0)))
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    case_id = rig.send(rig.clinic(), write_study(tmp_path / "exam", 1, views=4))
    rig.reader().order(case_id, SendOrder(pacs="Main", lossy=True))
    job = ended(rig, case_id)
    first, *_, last = (image.label for image in rig.case(case_id).images.values())
    assert (job.state, job.attempts, len(offered)) == (JobState.FAILED, 2, 7)
    assert job.note == (
        f"Sent 2 objects. {first}: PACS refused it (DICOM status 0xA900). "
        f'{last}: PACS refused it (DICOM status 0xC123). PACS says: "No order for Mueller"'
    )
    assert "0xA700" in caplog.text and "Mueller" not in caplog.text


def test_an_image_that_makes_a_pacs_hang_up_holds_back_no_other(rig_with, stack, tmp_path):
    pacs, offered = peer("PACS"), []

    def answer(dataset):
        offered.append(dataset.SOPInstanceUID)
        return HANG_UP if offered[-1] == offered[0] else 0

    stack.enter_context(scripted_pacs(pacs, answer))
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    case_id = rig.send(rig.clinic(), write_study(tmp_path / "exam", 1))
    rig.reader().order(case_id, SendOrder(pacs="Main", lossy=True))
    (job,) = wait_for(lambda: [job for job in rig.hub.jobs.of_case(case_id) if "may hold" in job.note])
    assert job.state is JobState.WAITING and job.note.startswith("Sent 1 object.")


def test_a_send_waits_for_a_busy_query_service_and_not_for_a_closed_one(rig_with, stack, tmp_path):
    pacs, calls, statuses = peer("PACS"), [], [0xA700, 0xC000]

    def find(_):
        calls.append("query")
        yield statuses.pop(0), None

    stack.enter_context(
        scripted_pacs(pacs, lambda _: calls.append("store") or 0, [FIND], [(evt.EVT_C_FIND, find)])
    )
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    case_id = rig.send(rig.clinic(), write_study(tmp_path / "exam", 1, 1))
    rig.reader().order(case_id, SendOrder(pacs="Main", lossy=True))
    assert (ended(rig, case_id).note, calls) == ("Sent 1 object.", ["query", "query", "store"])


def test_a_cancelled_send_stays_cancelled_until_someone_asks(rig_with, stack, tmp_path):
    pacs, offered, thaw = peer("PACS", send="complete", lossy=True), [], threading.Event()
    stack.enter_context(scripted_pacs(pacs, lambda dataset: offered.append(dataset) or (thaw.wait() and 0)))
    stack.callback(thaw.set)
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    clinic = rig.clinic(sending=False)
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="request")
    rig.start_sending(clinic, originals=True)
    case_id = rig.send(clinic, write_study(tmp_path / "exam", 1))
    wait_for(lambda: offered)
    (job,) = rig.hub.jobs.of_case(case_id)
    rig.hub.jobs.cancel(job.id, "Maria")
    assert rig.hub.jobs.of_case(case_id)[0].words_for_state == "Stopping"
    thaw.set()
    job = ended(rig, case_id)
    assert (job.words_for_state, job.note, len(offered)) == ("Cancelled", "Sent 1 object.", 1)

    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="idle")
    wait_for(lambda: rig.case(case_id).transfer == "original")
    SendingRule(rig.hub.database, "Main", rig.hub.settings.dicom.pacs["Main"]).follow()
    assert rig.hub.jobs.of_case(case_id) == [job]
    rig.hub.jobs.retry(job.id, "Maria")
    assert (ended(rig, case_id).state, len(offered)) == (JobState.DONE, 3)
