"""A real spoke and a real hub, on good lines and bad."""

import shutil

import cv2
import pytest

from hub.centre import OWNER
from shared.cases.events import CadState, Message, Origin, Presence, Receipt
from shared.errors import SignInError
from shared.files import read_source
from shared.imaging import codestream
from shared.imaging.pictures import Stage
from shared.wire.api import Action
from spoke.clinic import Clinic
from spoke.service.runner import Service
from telemammo.link_emulator import LAN, LineSpeed
from tests.support.rig import SMALL_MM, wait_for

SLOW = LineSpeed(800_000, 800_000, 0.02)  # a small exam takes four seconds


def layer_events(rig, case_id):
    return rig.hub.cases.events(case_id, "layer")


def came_once_each(rig, case_id):
    return len(layer_events(rig, case_id)) == sum(held.layers for held in rig.case(case_id).received.values())


def messages(events):
    return [(event.origin, event.fact.text) for event in events if isinstance(event.fact, Message)]


def prepared(rig, clinic, line, **typed):
    """Queued and compressed while the line is dead, so that what leaves first is up to the outbox alone."""
    line.up.meddle = lambda data: b""
    case_id = rig.queue(clinic, pixel_size_mm=SMALL_MM, **typed)
    wait_for(lambda: len(clinic.case(case_id).tissue_psnr_db) == 4)
    return case_id


def revive(line):
    line.up.meddle = line.down.meddle = bytes
    line.cut()


def test_a_reader_gets_the_pixels_that_were_sent(rig):
    paths, reader = rig.exam(), rig.reader()
    case = reader.case(rig.send(rig.clinic(), paths, patient_name="Ng^Ada"))
    assert (case.details.patient.display_name, case.finished, case.cad.state) == (
        "Ng, Ada",
        True,
        CadState.NOT_RUN,
    )
    for path, image in zip(paths, case.current_images, strict=True):
        source = read_source(path).mammogram
        psnr_db = cv2.PSNR(source.pixels, codestream.decode(reader.picture(case.id, image.id)), 4095)
        assert image.label == source.label
        assert psnr_db > 60
        assert case.tissue_psnr_db[image.id] == pytest.approx(psnr_db, abs=3)


@pytest.mark.slow
def test_views_take_turns_and_waiting_patients_go_first(rig):
    line = rig.line(LAN)
    clinic = rig.clinic(url=line.url)
    routine = prepared(rig, clinic, line, patient_id="1", presence=Presence.NOT_URGENT)
    older, newer = (prepared(rig, clinic, line, patient_id=number) for number in "23")
    revive(line)
    rig.wait_until_complete(clinic, routine)
    events = sorted(
        (event for case in (routine, older, newer) for event in layer_events(rig, case)), key=lambda e: e.seq
    )
    turns = [(older, 1), (newer, 1), (older, 2), (older, 3), (newer, 2), (newer, 3)]
    turns += [(older, 4), (newer, 4), (older, 5), (newer, 5)]  # both are readable before either is complete
    turns += [(routine, layers) for layers in range(1, 6)]
    assert [(event.case, event.fact.received.layers) for event in events] == [
        turn for turn in turns for _ in range(4)
    ]


def test_messages_cross_both_ways_before_the_images_are_in(rig):
    clinic, reader = rig.clinic(max_rate_kbps=100), rig.reader()
    case_id = rig.queue(clinic)
    wait_for(lambda: [case for case in reader.worklist().cases if case.transfer.reaches(Stage.FIRST_LOOK)])
    clinic.exams.say(case_id, Message(text="Lump at <b>2 o'clock</b>"), "Ana")
    wait_for(lambda: messages(reader.events(case_id)))
    answer = reader.act(case_id, Action(fact=Message(text="Looking now")))
    wait_for(lambda: Receipt(events=(answer.id,)) in [event.fact for event in reader.events(case_id)])
    said = [(Origin.CLINIC, "Lump at <b>2 o'clock</b>"), (Origin.READER, "Looking now")]
    assert messages(clinic.history(case_id)) == messages(reader.events(case_id)) == said
    assert not reader.case(case_id).transfer.reaches(Stage.COMPLETE)


def test_a_break_resumes_within_the_part(rig):
    line = rig.line(LAN)
    clinic = rig.clinic(url=line.url, max_rate_kbps=240)
    case_id = rig.queue(clinic, rig.exam()[:1])
    wait_for(lambda: line.up.carried_bytes > 68_000)  # near the end of a 30 kB layer
    line.cut()
    rig.wait_until_complete(clinic, case_id)
    assert line.up.carried_bytes < 100_000 + 16_000
    assert came_once_each(rig, case_id)


@pytest.mark.parametrize("direction", ["up", "down"])
@pytest.mark.parametrize(
    "fault", [lambda data: b"", lambda data: data[:-1] + bytes([data[-1] ^ 1])], ids=["silence", "damage"]
)
def test_a_line_that_goes_bad_is_noticed_and_dialled_again(rig, direction, fault):
    line = rig.line(SLOW)
    clinic = rig.clinic(url=line.url, silence_s=1.5)
    case_id = rig.queue(clinic, rig.exam()[:2])
    wait_for(lambda: line.up.carried_bytes > 30_000)
    getattr(line, direction).meddle = fault
    wait_for(lambda: clinic.line().problem)
    getattr(line, direction).meddle = bytes
    rig.wait_until_complete(clinic, case_id)
    assert came_once_each(rig, case_id)


def test_a_transfer_that_outlasts_the_timeout_needs_one_connection(rig):
    line = rig.line(LineSpeed(160_000, 160_000, 0.02))
    clinic = rig.clinic(url=line.url, silence_s=3)
    rig.send(clinic, rig.exam()[:1])
    with rig.hub.database.read() as connection:
        assert (
            connection.exec_driver_sql("SELECT count(*) FROM events WHERE kind = 'connected'").scalar() == 1
        )


def test_a_queue_outlives_both_ends(rig):
    clinic = rig.clinic(sending=False)
    rig.stop_hub()
    case_id = rig.queue(clinic)
    clinic.exams.say(case_id, Message(text="Queued offline"))
    with Clinic(clinic.folder) as restarted, Service(restarted):
        wait_for(lambda: restarted.line().problem == "The hub cannot be reached.")
        rig.start_hub()
        rig.wait_until_complete(restarted, case_id)
    assert messages(rig.hub.cases.events(case_id)) == [(Origin.CLINIC, "Queued offline")]


def test_a_hub_put_back_to_an_older_copy_is_sent_what_it_lost(rig):
    clinic = rig.clinic()
    first = rig.send(clinic, rig.exam()[:1], patient_id="1")
    rig.stop_hub()
    shutil.copytree(rig.folder / "hub", rig.folder / "older")
    rig.start_hub()
    second = rig.send(clinic, rig.exam()[:1], patient_id="2")
    rig.stop_hub()
    shutil.rmtree(rig.folder / "hub")
    (rig.folder / "older").rename(rig.folder / "hub")
    rig.start_hub()
    wait_for(lambda: [case.transfer for case in rig.hub.cases.every_case()] == [Stage.COMPLETE] * 2)
    assert came_once_each(rig, first) and came_once_each(rig, second)


def test_a_second_sender_stands_by_and_takes_over(rig):
    clinic = rig.clinic(sending=False)
    with Service(clinic) as first:
        second = rig.start_sending(clinic)
        assert (first.is_sender, second.is_sender) == (True, False)
    assert rig.case(rig.send(clinic, rig.exam()[:1])).transfer is Stage.COMPLETE


@pytest.mark.slow
def test_the_ratio_is_the_sites_unless_the_clinic_sets_its_own(rig):
    paths = rig.exam(0.1)[:1]
    by_policy, by_setting = rig.clinic("A"), rig.clinic("B", ratio=12)
    rig.hub.sites.set_policy("A", OWNER, ratio=20)
    wait_for(lambda: by_policy.line().hub.policy.ratio == 20)
    for clinic, ratio in ((by_policy, 20), (by_setting, 12)):
        case = rig.case(rig.send(clinic, paths))
        (image,) = case.current_images
        assert image.ratio(case.held(image.id).size_bytes) == pytest.approx(ratio, rel=0.01)


def test_a_spoke_hears_nothing_of_another_site(rig):
    theirs = rig.send(rig.clinic("Theirs"), rig.exam()[:1])
    clinic = rig.clinic("Ours")
    rig.send(clinic, rig.exam()[:1])
    assert clinic.history(theirs) == []


def test_revoking_shuts_a_connected_site_out_and_a_new_code_lets_it_back(rig):
    clinic = rig.clinic()
    wait_for(lambda: clinic.line().connected)
    rig.hub.sites.revoke("Ridge Clinic", OWNER)
    wait_for(lambda: clinic.line().shut_out)
    case_id = rig.queue(clinic, rig.exam()[:1])
    assert rig.hub.cases.every_case() == []
    clinic.enrol(str(rig.hub.invite_site("Ridge Clinic", rig.url)))
    rig.wait_until_complete(clinic, case_id)


def test_a_code_works_once(rig):
    code = str(rig.hub.invite_site("A", rig.url))
    with Clinic(rig.folder / "first") as first, Clinic(rig.folder / "second") as second:
        assert first.enrol(code) == first.enrol(code)  # as after an answer lost on the line
        with pytest.raises(SignInError, match="has been used"):
            second.enrol(code)


def test_a_server_with_another_key_is_not_the_hub(rig):
    code = rig.hub.invite_site("A", rig.url)
    with Clinic(rig.folder / "a") as clinic, pytest.raises(SignInError, match="not the hub"):
        clinic.enrol(str(type(code)(code.url, bytes(32), True, code.secret)))
