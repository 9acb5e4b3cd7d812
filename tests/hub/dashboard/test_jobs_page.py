"""The Jobs and Copies pages, against Orthanc and a real webhook."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from hub import jobs
from hub.admin import alerts
from hub.gateway import orders
from hub.gateway.sending import SendingRule
from shared.cases import events
from shared.cases.patients import Patient
from shared.wire.api import Action, SendOrder
from tests.support import hospital
from tests.support.browser import cells, click, row, section, submit
from tests.support.rig import wait_for
from tests.support.servers import free_port

FROZEN = """
function ReceivedInstanceFilter(tags, origin, info)
  io.open("receiving", "w"):close()
  while not io.open("thawed") do os.execute("sleep 0.05") end
  return true
end
"""


@pytest.fixture(scope="module")
def receiver():
    """A webhook that holds on to each warning about "Slow" until `thaw` is set, and then gives `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            if is_slow := b"Slow" in self.rfile.read(int(self.headers["Content-Length"])):
                server.calls += 1
                server.thaw.wait()
            self.send_response_only(server.status if is_slow else 204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.thaw = threading.Event()
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.thaw.set()
        server.shutdown()


@pytest.fixture(scope="module")
def hub_settings(receiver):
    main = hospital.peer("ORTHANC", send="complete", lossy=True, sites=["Ridge Clinic"])
    pacs = {"Main": main, "Down": hospital.peer("DOWN"), "Shared": hospital.peer("SHARED")}
    return {"webhook_url": f"http://127.0.0.1:{receiver.server_port}", "dicom": {"pacs": pacs}}


@pytest.fixture(scope="module")
def lake_case(centre):
    return centre.send(centre.clinic("Lake"), hospital.write_study(centre.folder / "lake", 2, 1))


@pytest.mark.slow
def test_a_cancelled_send_stops_after_the_image_in_flight(centre, page, hub_settings, tmp_path):
    (script := tmp_path / "frozen.lua").write_text(FROZEN)
    folder, main = tmp_path / "orthanc", hub_settings["dicom"]["pacs"]["Main"]
    with hospital.orthanc(folder, main, free_port(), LuaScripts=[str(script)]) as orthanc:
        case_id = centre.send(centre.clinic(), hospital.write_study(tmp_path / "exam", 1, 4))
        wait_for((folder / "receiving").exists)
        page.goto("/dashboard/errands")
        submit(job := row(page, "Send to Main"), "Cancel")
        expect(job).to_contain_text("Stopping")
        (folder / "thawed").touch()
        expect(job).to_contain_text("Cancelled")
        expect(job).to_contain_text("Sent 1 object.")
        centre.hub.cases.act(case_id, "Dr Okafor", Action(fact=events.Message(text="Thank you.")))
        SendingRule(centre.hub.database, "Main", centre.hub.settings.dicom.pacs["Main"]).follow()
        assert (len(centre.hub.jobs.of_case(case_id)), len(orthanc.get("/instances").json())) == (1, 1)

        submit(job, "Try now")
        expect(job).to_contain_text("Done")
        expect(job).to_contain_text("Sent 4 objects.")
        assert len(orthanc.get("/instances").json()) == 4
    page.goto(f"/dashboard/audit?case={case_id}")
    expect(row(page, "cancelled: Send to Main")).to_contain_text("P-1")


@pytest.mark.parametrize(
    ("status", "outcome"), [(503, "Cancelled"), (204, "Delivered. It was too late to cancel.")]
)
def test_a_cancelled_warning_says_whether_it_arrived(centre, page, receiver, status, outcome):
    receiver.calls, receiver.status, words = 0, status, f"Slow {status}"
    receiver.thaw.clear()
    page.goto("/dashboard/errands")
    with centre.hub.database.write() as connection:
        alert = alerts.Alert(kind="disk", key=words, text=words)
        jobs.add(connection, alerts.LANE, words, words, alert)
    wait_for(lambda: receiver.calls)
    page.reload()
    submit(row(page, words), "Cancel")
    receiver.thaw.set()
    expect(row(page, words)).to_contain_text(outcome)
    assert receiver.calls == 1 and alerts.LANE not in centre.hub.jobs.count_waiting(least_attempts=2)


def test_try_now_shows_that_the_pacs_is_down(centre, page, lake_case):
    orders.send(
        centre.hub.database,
        centre.hub.settings.dicom,
        centre.case(lake_case),
        SendOrder(pacs="Down", lossy=True),
        "Dr Okafor",
    )
    page.goto(f"/dashboard/cases/{lake_case}")
    submit(job := row(page, "best copies to Down"), "Try now")
    expect(job).to_contain_text("tries")
    expect(job).to_contain_text("cannot be reached")
    expect(page.get_by_role("status")).to_have_count(0)
    assert f"/cases/{lake_case}" in page.url


def test_a_job_for_a_renamed_pacs_fails_and_is_warned_of(centre, page, lake_case):
    with centre.hub.database.write() as connection:
        task, lane = orders.SendTask(lossy=True), orders.SEND_LANE.format("Old")
        jobs.add(connection, lane, 1, "Send to Old", task, "Dr Okafor", lake_case)
    page.goto("/dashboard/errands")
    submit(job := row(page, "Send to Old"), "Try now")
    expect(job).to_contain_text("Failed")
    expect(job).to_contain_text('settings no longer provide for "sending to Old"')
    page.goto("/dashboard/live")
    expect(page.get_by_text("1 job has failed: sending to Old.")).to_be_attached()


@pytest.mark.slow
def test_held_sends_and_wrong_copies_are_settled_on_the_copies_page(centre, page, hub_settings, tmp_path):
    sent = {}
    for seed, (site, name) in enumerate({"East": "Adler^Ann", "West": "Chen^Li"}.items(), 5):
        films = hospital.write_study(tmp_path / site, seed, 1, PatientID="20431", PatientName=name)
        sent[site] = (clinic := centre.clinic(site)), centre.send(clinic, films, patient_id=None)
    pacs = hub_settings["dicom"]["pacs"]["Shared"]
    with hospital.orthanc(tmp_path / "orthanc", pacs, free_port()) as orthanc:

        def filed():
            return sorted(
                each["MainDicomTags"]["PatientID"] for each in orthanc.get("/patients?expand").json()
            )

        for _, case_id in sent.values():
            orders.send(
                centre.hub.database,
                centre.hub.settings.dicom,
                centre.case(case_id),
                SendOrder(pacs="Shared", lossy=True),
                "Dr Okafor",
            )
        wait_for(lambda: sum(each.kind == "held_send" for each in alerts.current(centre.hub)) == 2)
        page.goto("/dashboard/copies")
        click(held := row(section(page, "Held sends"), "patient's at West"), "Send anyway")
        submit(held, "It is the same woman")
        assert wait_for(filed) == ["20431"]
        page.get_by_role("combobox", name="PACS").select_option("Shared")
        page.get_by_role("combobox", name="Site").select_option("West")
        for prefix, answer in (("W^", "A prefix is at most"), ("W-", "the ids of West now start with W-")):
            page.get_by_role("textbox", name="Prefix").fill(prefix)
            submit(page, "Set the prefix")
            expect(page.get_by_text(answer)).to_be_visible()
        wait_for(lambda: filed() == ["20431", "W-20431"])

        clinic, case_id = sent["West"]
        other = {"patient": Patient(id="555", name="Brown^Bea")}
        clinic.exams.correct(case_id, clinic.case(case_id).details.model_copy(update=other))
        wait_for(lambda: "W-555" in filed())
    page.goto("/dashboard/live")
    page.get_by_role("link", name="Open Copies").click()
    line = cells(wrong := row(section(page, "Wrong copies"), "West"))
    assert line[:3] + line[4:5] == ["555", "West", "The PACS Shared", "1 object, under patient id W-20431"]
    assert "Chen" not in page.content() and "Brown" not in page.content()
    click(wrong, "Confirm gone")
    submit(wrong, "They are gone")
    expect(page.get_by_text("No copy that has left the hub is known to be wrong.")).to_be_visible()
    assert not {"wrong_copy", "held_send"} & {each.kind for each in alerts.current(centre.hub)}
