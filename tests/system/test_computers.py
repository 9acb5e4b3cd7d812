"""New computers, copied ones, other sites, and a clinic's database in ruins."""

import shutil

import pytest
from typer.testing import CliRunner

from hub.admin import alerts, backup
from hub.admin.bundle import import_bundle
from shared.cases.events import Message, Opened, RegionAdded, UnknownPayload
from shared.imaging.pictures import Region, Stage
from shared.runtime.database import DamagedDatabaseError
from shared.wire import protocol
from shared.wire.api import Action
from spoke.cli.commands import app
from spoke.clinic import Clinic
from spoke.intake.tray import Tray
from spoke.link.comparison import HashComparison
from spoke.service.bundle import write_bundles
from spoke.service.runner import Service
from spoke.settings import SpokeSettings
from spoke.store import case_store, hub_events
from spoke.store.technologists import Technologists
from telemammo.link_emulator import LAN
from tests.support import damage
from tests.support.carrying import TINY_MM, carry, compress, is_exact
from tests.support.rig import wait_for
from tests.support.stepped import SteppedLink


def spoke(folder, *arguments):
    return CliRunner().invoke(
        app, [*map(str, arguments), "--data", str(folder)], env={"TELEMAMMO_CAD": "false"}
    )


def open_case(clinic, number):
    return clinic.exams.open(Opened(details={"patient": {"id": f"P{number}"}, "exam_date": "2026-01-05"})).id


@pytest.fixture
def link(tmp_path):
    link = SteppedLink(tmp_path)
    yield link
    link.close()


def test_comparing_costs_what_differs_and_not_the_history(link):
    case_ids = [open_case(link.clinic, number) for number in range(60)]
    for number in range(60):
        link.clinic.exams.say(case_ids[0], Message(text=f"Message {number}"))
    link.settle()
    link.back_up()
    assert link.connect() == []
    link.clinic.exams.say(case_ids[0], Message(text="The last"))
    link.settle()
    assert sum(len(protocol.write(frame)) for frame in link.restore()) < 1000
    link.settle()
    assert [event.fact.text for event in link.hub.cases.events(case_ids[0], "message")][-2:] == [
        "Message 59",
        "The last",
    ]


def test_ends_that_agree_say_so_in_under_a_kilobyte(rig):
    line = rig.line(LAN)
    clinic, carried = rig.clinic(url=line.url, sending=False), []
    for number in range(2):
        before = line.up.carried_bytes + line.down.carried_bytes
        with Service(clinic, with_originals=False):
            wait_for(lambda: clinic.line().has_history)
            carried.append(line.up.carried_bytes + line.down.carried_bytes - before)
            case_ids = [open_case(clinic, each) for each in range(0 if number else 20)]
            wait_for(lambda: all(clinic.case(case_id).seq for case_id in case_ids))  # noqa: B023
    assert carried[1] < carried[0] + 1000


def test_a_new_computer_fetches_open_cases_first_and_history_only_on_an_idle_line(link, tmp_path):
    case_ids = [open_case(link.clinic, number) for number in range(5)]
    for case_id in case_ids[1:]:
        link.clinic.exams.withdraw(case_id, None, "Over")
    link.settle()
    comparison, fetched = HashComparison(link.site), []
    with Clinic(tmp_path / "new") as new, new.database.read() as connection:
        comparison.begin(connection, link.feed.start("")[1], is_taking_over=True)
        for line_is_idle in (False, True):
            while question := comparison.question(connection, line_is_idle):
                if isinstance(question, protocol.Fetch):
                    comparison.agree(question.case)
                    fetched.append(question.case)
                else:
                    comparison.take_digests(connection, *link.feed.read(question)[1])
            assert comparison.only_history_is_left
            assert set(fetched) == set(case_ids if line_is_idle else case_ids[:1])


def test_both_ends_keep_a_kind_of_event_that_they_do_not_know(link):
    case_id, later = open_case(link.clinic, 1), UnknownPayload(kind="weather", sky=["blue"])
    link.back_up()
    link.tell(case_id, later, Message(text="After it"))
    for step in (link.settle, link.restore, link.settle):
        step()
    for log in (link.hub.cases.events(case_id), link.clinic.history(case_id)):
        assert [event.fact for event in log if event.seq][1:] == [later, Message(text="After it")]


def test_a_new_computer_finishes_a_half_sent_exam_and_the_old_ones_bundle_imports(rig, tmp_path):
    old, paths = rig.clinic(sending=False), rig.exam(TINY_MM)[:2]
    earlier, half_sent = rig.queue(old, rig.exam(TINY_MM)[:1], "P-0"), rig.queue(old, paths)
    compress(old)
    carry(rig, old, earlier, layer_count=99)
    carry(rig, old, half_sent, layer_count=2)
    stick = list(write_bundles(old, tmp_path / "stick"))
    request = Region.original_of(*rig.case(earlier).current_images)
    rig.hub.cases.act(earlier, "Dr Okafor", Action(fact=RegionAdded(region=request)))

    enrolled = spoke(tmp_path / "new", "enrol", rig.hub.invite_site("Ridge Clinic", rig.url))
    assert f"Case {half_sent}: RCC cannot be sent" in enrolled.output
    sent = spoke(tmp_path / "new", "send", *paths, "--patient-id", "P-1")
    assert (sent.exit_code, f"Case {half_sent}" in sent.output) == (0, True)
    assert is_exact(rig, half_sent) and request.id in rig.case(earlier).unavailable
    assert list(tmp_path.glob("new/originals/*/*.jls"))
    bundled = spoke(tmp_path / "new", "bundle", tmp_path / "other stick")
    assert (bundled.exit_code, f"Case {earlier}: 1 original left out" in bundled.output) == (1, True)

    for path in stick:
        import_bundle(rig.hub.database, rig.hub.archive, path)
    assert [case.transfer for case in rig.hub.cases.every_case()] == [Stage.ORIGINAL] * 2
    assert "lost" not in [alert.kind for alert in alerts.current(rig.hub)]


def test_two_computers_on_one_credential_raise_a_warning(rig, tmp_path):
    clinic, warned = rig.clinic(sending=False), []
    with Clinic(shutil.copytree(clinic.folder, tmp_path / "copy")) as copy:
        for each in (clinic, copy, clinic):
            with Service(each, with_originals=False):
                wait_for(lambda: each.line().connected)  # noqa: B023
            warned.append("credential" in [alert.kind for alert in alerts.current(rig.hub)])
    assert warned == [False, False, True]


def test_enrolling_elsewhere_sends_nothing_until_a_person_says_so(rig):
    clinic = rig.clinic(sending=False)
    ours = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    compress(clinic)
    carry(rig, clinic, ours, layer_count=2)
    clinic.enrol(str(rig.hub.invite_site("Rigde Clinic", rig.url)))
    rig.start_sending(clinic)
    astray = rig.send(clinic, rig.exam(TINY_MM)[:1], patient_id="P-2")
    assert [(case.id, name) for case, name in clinic.cases_elsewhere()] == [(ours, "Ridge Clinic")]
    assert not clinic.progress(ours).done and not clinic.progress(ours).refusals

    clinic.enrol(str(rig.hub.invite_site("Ridge Clinic", rig.url)))
    rig.wait_until_complete(clinic, ours)
    assert astray in spoke(clinic.folder, "move").output
    moved = clinic.move_here(astray).id
    rig.wait_until_complete(clinic, moved)
    assert [rig.case(each).site_name for each in (ours, astray, moved)] == [
        "Ridge Clinic",
        "Rigde Clinic",
        "Ridge Clinic",
    ]
    assert is_exact(rig, moved) and clinic.cases_elsewhere() == []


@pytest.mark.parametrize("ruined", ["events", "cases", "everything", "emptied"])
def test_a_corrupt_database_gives_one_message_and_is_rebuilt(rig, ruined):
    clinic = rig.clinic(sending=False)
    Technologists(clinic.database).add("Ana", "2468")
    with Service(clinic, with_originals=False):
        sent = rig.send(clinic, rig.exam(TINY_MM)[:1])
    queued, file = rig.queue(clinic, rig.exam(TINY_MM)[:1], "P-2"), clinic.folder / "spoke.sqlite"
    clinic.close()
    is_total = ruined in ("everything", "emptied")
    if is_total:
        file.write_bytes(b"rot" * 9000 if ruined == "everything" else b"")
    else:
        damage.zero_page(file, ruined)

    checked = spoke(clinic.folder, "check")
    assert (checked.exit_code, checked.output.count("\n"), "spoke repair" in checked.output) == (1, 1, True)
    assert isinstance(spoke(clinic.folder, "bundle", rig.folder / "stick").exception, DamagedDatabaseError)
    assert spoke(clinic.folder, "repair").exit_code == 0
    with Clinic(clinic.folder, SpokeSettings(cad=False)) as repaired, Service(repaired, with_originals=False):
        repaired.database.check()
        assert repaired.history(sent) == rig.hub.cases.events(sent)
        assert repaired.store.open(*repaired.case(sent).current_images)
        assert len(Tray(repaired).contents()) == is_total
        if not is_total:
            rig.wait_until_complete(repaired, queued)
            assert Technologists(repaired.database).names() == ["Ana"]


def test_a_bundle_of_nothing_says_only_what_is_so(rig, tmp_path):
    clinic, stick = rig.clinic(sending=False), tmp_path / "stick"
    assert "no original on this computer" in spoke(clinic.folder, "bundle", stick).output
    clinic.exams.withdraw(rig.queue(clinic, rig.exam(TINY_MM)[:1]), None, "A test film")
    said = spoke(clinic.folder, "bundle", stick).output
    assert "never sent: 1 original" in said and "the hub had" not in said


def test_an_old_copy_of_the_data_folder_names_and_finishes_an_exam_that_it_never_saw(rig, tmp_path):
    clinic, paths = rig.clinic(sending=False), rig.exam(TINY_MM)[:1]
    with Service(clinic, with_originals=False):
        case_id = open_case(clinic, 0)
        wait_for(lambda: clinic.case(case_id).seq)
    copy = shutil.copytree(clinic.folder, tmp_path / "yesterday")
    half_sent = rig.queue(clinic, paths)
    compress(clinic)
    carry(rig, clinic, half_sent, layer_count=2)
    assert spoke(copy, "run", "--until-idle").exit_code == 0
    assert rig.case(half_sent).unavailable
    assert spoke(copy, "send", *paths, "--patient-id", "P-1").exit_code == 0
    assert is_exact(rig, half_sent)


def test_a_site_that_a_restore_has_lost_gets_its_cases_back_under_its_name(rig, tmp_path):
    rig.hub.invite_site("Lake Clinic", rig.url)
    backup.back_up(rig.hub, tmp_path / "backup")
    clinic = rig.clinic()
    case_id = rig.send(clinic, rig.exam(TINY_MM)[:1])
    rig.restore(tmp_path / "backup")
    wait_for(lambda: clinic.line().shut_out)
    clinic.enrol(str(rig.hub.invite_site("ridge clinic", rig.url)))
    wait_for(lambda: rig.hub.cases.every_case() and is_exact(rig, case_id))
    assert clinic.cases_elsewhere() == []


def test_one_case_that_cannot_be_taken_in_holds_back_no_other(link, monkeypatch):
    bad, good = (open_case(link.clinic, number) for number in range(2))
    while link.send_next():
        pass
    apply = case_store.apply_hub_events
    with monkeypatch.context() as patch, link.clinic.database.write() as connection:
        patch.setattr(case_store, "apply_hub_events", lambda *each: {good: apply}[each[1]](*each))
        news = [*link.hub.cases.events(bad), *link.hub.cases.events(good)]
        assert hub_events.take_events(connection, link.clinic.store, news) == [bad]
    assert (link.clinic.case(bad).seq, link.clinic.case(good).seq > 0) == (0, True)
    link.cursor = news[-1].id
    link.connect()
    assert link.clinic.case(bad).seq > 0
