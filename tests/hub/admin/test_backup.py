"""A full disk, backups and their checks."""

import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from hub.admin import alerts, backup, checks
from hub.centre import Hub
from hub.commands import app
from shared.cases.events import Closed, Message, Origin, Receipt
from shared.cases.states import State
from shared.errors import InputError
from shared.imaging.pictures import Stage
from shared.record import new_id
from shared.wire.api import Action
from shared.wire.protocol import Batch, Part, pack, sha256
from spoke.service.runner import Service
from tests.support.carrying import TINY_MM
from tests.support.rig import PASSWORD, wait_for
from tests.support.visitors import release


def command(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), **options)


def pictures(reader, case_id):
    return [reader.picture(case_id, image) for image in reader.case(case_id).images]


def test_a_full_disk_refuses_images_passes_messages_and_loses_nothing(rig, monkeypatch):
    full, usage = [True], shutil.disk_usage
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: SimpleNamespace(free=10**8) if full else usage(path)
    )
    clinic = rig.clinic()
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    wait_for(lambda: "disk may be full" in clinic.line().problem)
    clinic.exams.say(case_id, Message(text="Still there?"))
    wait_for(lambda: rig.hub.cases.events(case_id, "message"))
    assert rig.case(case_id).transfer is Stage.RECEIVING
    assert "disk" in [alert.kind for alert in alerts.current(rig.hub)]
    full.clear()
    rig.wait_until_complete(clinic, case_id)


def test_a_restored_hub_is_trusted_as_before_and_gets_back_what_it_lost(rig, tmp_path):
    clinic, reader = rig.clinic(), rig.reader()
    first = rig.send(clinic, rig.exam(TINY_MM)[:1])
    count = len(rig.hub.cases.events(first, "layer"))
    (rig.hub.folder / "settings.toml").write_text('phone = "555 0100"')
    assert (
        f"{count} layers, 0 problems"
        in command("backup", tmp_path / "backup", "--data", rig.hub.folder).stdout
    )
    second = rig.send(clinic, rig.exam(TINY_MM)[:1], patient_id="P-2")
    before = {case_id: pictures(reader, case_id) for case_id in (first, second)}
    rig.stop_hub()
    shutil.rmtree(rig.hub.folder)

    assert command("restore", tmp_path / "backup", "--data", rig.hub.folder).exit_code == 0
    with Hub(rig.hub.folder) as restored:
        assert [case.id for case in restored.cases.every_case()] == [first]
        assert restored.settings.phone == "555 0100"
    rig.start_hub()
    wait_for(lambda: [case.transfer for case in rig.hub.cases.every_case()] == [Stage.COMPLETE] * 2)
    reader.sign_in("Dr Okafor", PASSWORD)
    assert {case_id: pictures(reader, case_id) for case_id in before} == before
    assert backup.back_up(rig.hub, tmp_path / "backup") == checks.CheckReport(2 * count)


def test_what_readers_said_after_the_backup_comes_back_from_the_clinic(rig, tmp_path):
    clinic, reader = rig.clinic(), rig.reader()
    backup.back_up(rig.hub, tmp_path / "backup")
    case_id = rig.send(clinic, rig.exam(TINY_MM))
    said = [reader.act(case_id, Action(fact=Message(text="Looking now."))), release(reader, case_id)]
    said.append(reader.act(case_id, Action(fact=Closed())))
    wait_for(lambda: clinic.case(case_id).state is State.CLOSED and clinic.is_idle())
    rig.restore(tmp_path / "backup")

    wait_for(
        lambda: (
            [(case.state, case.transfer) for case in rig.hub.cases.every_case()]
            == [(State.CLOSED, Stage.COMPLETE)]
        )
    )
    again = [event for event in rig.hub.cases.events(case_id) if event.origin is Origin.READER]
    assert [event.model_dump(exclude={"seq"}) for event in again] == [
        event.model_dump(exclude={"seq"}) for event in said
    ]
    assert rig.case(case_id).verdict.id == said[1].id


def test_a_backup_holds_no_session_and_a_broken_run_leaves_the_last_one(rig, tmp_path, monkeypatch):
    rig.reader()
    backup.back_up(rig.hub, tmp_path / "backup")
    rig.send(rig.clinic(), rig.exam(TINY_MM)[:1])
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("shared.runtime.disk.BlobFolder.put", Mock(side_effect=OSError("No space")))
        backup.back_up(rig.hub, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "new")
    with Hub(tmp_path / "new") as hub:
        assert [user.name for user in hub.accounts.all()] == ["Dr Okafor"]
        assert (hub.accounts.readers_present(), hub.cases.every_case()) == (set(), [])


def test_a_clinic_cannot_put_words_in_a_readers_mouth(rig):
    clinic, reader = rig.clinic(), rig.reader()
    case_id = rig.send(clinic, rig.exam(TINY_MM)[:1])
    real = reader.act(case_id, Action(fact=Message(text="Wait.")))
    altered = real.model_copy(update={"id": new_id(), "fact": Message(text="She may go.")})
    forged = altered.model_copy(update={"id": new_id(), "seal": None})
    body = pack(Batch(facts=[Receipt(events=[real.id])], returned=[real, altered, forged]))
    part = Part(id=new_id(), case=case_id, size=len(body), sha256=sha256(body))
    assert rig.hub.archive.store(real.site, part, body, 0).part == part.id
    assert rig.hub.cases.events(case_id, "message") == [real]


def test_verify_names_each_bad_layer_and_none_is_counted_or_backed_up(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    with Service(clinic, with_originals=False):  # and no longer, or it would mend the damage
        case_id = rig.send(clinic, rig.exam(TINY_MM)[:1])
    count = len(rig.hub.cases.events(case_id, "layer"))
    assert checks.verify(rig.hub.database, rig.hub.archive) == checks.CheckReport(count)
    damaged, missing, *_ = (rig.hub.folder / "archive").glob("*/*")
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"?!")
    missing.unlink()
    result = command("verify", "--data", rig.hub.folder)
    assert result.exit_code == 1
    assert f"Case {case_id}: the layer {damaged.name} is damaged" in result.stderr
    assert f"{missing.name} is missing" in result.stderr
    assert not rig.case(case_id).transfer.reaches(Stage.COMPLETE)
    assert len(backup.back_up(rig.hub, tmp_path / "backup").problems) == 2
    assert len(list(tmp_path.glob("backup/archive/*/*"))) == count - 2


def test_neither_backup_nor_restore_overwrites_another_hub(tmp_path):
    with Hub(tmp_path / "one") as one, Hub(tmp_path / "other") as other:
        with pytest.raises(InputError, match="nothing to back up"):
            backup.back_up(one, tmp_path / "backup")
        one.invite_site("Ridge")
        other.invite_site("Lake")
        backup.back_up(one, tmp_path / "backup")
        for occupied in (tmp_path / "backup", one.folder, other.folder):
            with pytest.raises(InputError, match="empty folder"):
                backup.back_up(other, occupied)
        with pytest.raises(InputError, match="in use"):
            backup.restore(tmp_path / "backup", other.folder)
        with pytest.raises(InputError, match="not a hub's backup"):
            backup.restore(one.folder, tmp_path / "new")
        assert [site.name for site in other.sites.all()] == ["Lake"]


def test_the_folders_owner_can_let_a_disabled_user_back_in(rig):
    reader = rig.reader()
    assert command("disable-user", "dr okafor", "--data", rig.hub.folder).exit_code == 0
    assert rig.hub.accounts.all()[0].disabled
    command("reset-user", "Dr Okafor", "--password-stdin", "--data", rig.hub.folder, input="another one\n")
    assert reader.sign_in("Dr Okafor", "another one").name == "Dr Okafor"
