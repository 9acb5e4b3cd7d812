"""Damage at either end, with a real spoke and a real hub: whoever has the good copy supplies it."""

from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from hub.admin import alerts, backup, checks
from hub.admin.bundle import import_bundle
from hub.archive import layers, mending
from shared.cases import conversation
from shared.cases.events import RegionAdded
from shared.cases.losses import losses
from shared.errors import CodestreamError, UnreachableError
from shared.imaging import codestream, layering
from shared.imaging.pictures import Region, Stage
from shared.wire.api import Action
from spoke.cli.commands import app
from spoke.service import retention
from spoke.service.bundle import left_out, write_bundles
from spoke.service.runner import Service
from spoke.store import outbox
from tests.support import damage
from tests.support.carrying import TINY_MM, carry, compress, is_exact
from tests.support.rig import wait_for


def blob(rig, case_id, picture_id, index):
    with rig.hub.database.read() as connection:
        return rig.hub.blobs.path(layers.of_picture(connection, case_id, picture_id)[index].sha256)


def kinds(rig):
    return {alert.kind for alert in alerts.current(rig.hub)} & {"damaged", "lost"}


def test_a_layer_that_rots_in_transit_is_sent_again_and_holds_back_nobody(rig):
    clinic = rig.clinic(sending=False)
    first, second = (rig.queue(clinic, rig.exam(TINY_MM)[:1], patient_id=each) for each in "12")
    compress(clinic)
    carry(rig, clinic, first, layer_count=2)
    damage.flip_bit(blob(rig, first, next(iter(rig.case(first).images)), 0))
    rig.start_sending(clinic)
    wait_for(lambda: clinic.progress(first).done and clinic.progress(second).done)
    assert is_exact(rig, first) and is_exact(rig, second)
    assert len(rig.hub.cases.events(first, "layer_lost")) == 1


def test_the_hub_finds_rot_by_itself_says_so_and_is_sent_that_layer_alone(rig):
    clinic = rig.clinic(sending=False)
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, rig.exam(TINY_MM)[:1])
    (image_id,) = rig.case(case_id).images
    stored = len(rig.hub.cases.events(case_id, "layer"))
    damage.flip_bit(blob(rig, case_id, image_id, 1))
    mending.scrub(rig.hub.database, rig.hub.archive)
    assert (rig.case(case_id).held(image_id).layers, kinds(rig)) == (1, {"damaged"})
    rig.start_sending(clinic)
    wait_for(lambda: is_exact(rig, case_id))
    assert (len(rig.hub.cases.events(case_id, "layer")), kinds(rig)) == (stored + 1, set())


def test_one_run_until_idle_mends_all_that_the_hub_has_found(rig):
    clinic = rig.clinic(sending=False)
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, rig.exam(TINY_MM)[:1])
    (image_id,) = rig.case(case_id).images
    for index in (0, 2):
        damage.flip_bit(blob(rig, case_id, image_id, index))
    assert len(checks.verify(rig.hub.database, rig.hub.archive).problems) == 2
    assert CliRunner().invoke(app, ["run", "--until-idle", "--data", str(clinic.folder)]).exit_code == 0
    assert is_exact(rig, case_id)


def test_an_archive_that_is_not_mounted_is_not_called_damaged(rig):
    case_id, archive = rig.send(rig.clinic(), rig.exam(TINY_MM)[:1]), rig.hub.blobs.root
    archive.rename(away := archive.with_name("away"))
    mending.scrub(rig.hub.database, rig.hub.archive)
    away.rename(archive)
    assert rig.hub.cases.events(case_id, "layer_lost") == []


@pytest.mark.parametrize("encoder_has_changed", [False, True])
def test_a_layer_that_rots_in_the_outbox_is_encoded_again(rig, monkeypatch, encoder_has_changed):
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    compress(clinic)
    carry(rig, clinic, case_id, layer_count=2)
    assert damage.spoil_part(clinic, "step = 3")
    if encoder_has_changed:

        def otherwise(pixels, image):
            cut = codestream.encode(pixels, 12, [900, 2000, 5000, None], reversible=True)
            return layering.Layered(
                cut, True, [Stage.FIRST_LOOK, Stage.PREVIEW, Stage.PREVIEW, Stage.COMPLETE]
            )

        monkeypatch.setattr(layering, "compress", otherwise)
    rig.start_sending(clinic)
    wait_for(lambda: clinic.progress(case_id).done and is_exact(rig, case_id))
    assert [held.layers == 4 for held in rig.case(case_id).received.values()] == [encoder_has_changed]


def test_the_hub_encodes_an_image_again_from_its_own_original(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    import_bundle(rig.hub.database, rig.hub.archive, *write_bundles(clinic, tmp_path / "stick"))
    blob(rig, case_id, next(iter(rig.case(case_id).images)), 0).unlink()
    assert checks.verify(rig.hub.database, rig.hub.archive).problems
    mending.encode_from_originals(rig.hub.database, rig.hub.archive)
    assert is_exact(rig, case_id) and not checks.verify(rig.hub.database, rig.hub.archive).problems


@pytest.mark.parametrize("harm", [lambda path: damage.zero(path, 8000, 16_000), lambda path: path.unlink()])
def test_a_lost_film_is_named_to_all_holds_back_no_other_and_can_be_sent_again(rig, harm):
    clinic, paths = rig.clinic(sending=False), rig.exam(TINY_MM)[:2]
    case_id = rig.queue(clinic, paths)
    lost, good = clinic.case(case_id).current_images
    harm(clinic.store.blobs.path(lost.pixels_sha256))
    rig.start_sending(clinic)
    wait_for(lambda: kinds(rig) == {"lost"} and rig.case(case_id).stage_of(good.id) is Stage.COMPLETE)
    case, progress = rig.case(case_id), clinic.progress(case_id)
    (loss,) = losses(case)
    assert loss.text.startswith(f"{lost.label} cannot be sent.") and not case.held(lost.id).layers
    assert (progress.blockers, progress.done, clinic.cases_in_trouble()) == ([loss.text], False, [case_id])
    assert loss.text in [entry.text for entry in conversation.entries(case, rig.hub.cases.events(case_id))]

    assert rig.queue(clinic, paths) == case_id
    wait_for(lambda: is_exact(rig, case_id) and clinic.progress(case_id).done)
    assert (kinds(rig), clinic.cases_in_trouble()) == (set(), [])


def test_a_lost_original_holds_back_no_other_and_its_reader_is_told(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    with Service(clinic, with_originals=False):
        case_id = rig.send(clinic, rig.exam(TINY_MM)[:3])
    lost, *others = clinic.case(case_id).current_images
    clinic.store.blobs.path(lost.pixels_sha256).unlink()
    import_bundle(rig.hub.database, rig.hub.archive, *write_bundles(clinic, tmp_path / "stick"))
    assert all(rig.case(case_id).original_of(image.id) for image in others)
    (problem,) = left_out(clinic).problems
    assert f"1 original left out ({lost.label})" in problem

    request = Region.original_of(lost)
    rig.hub.cases.act(case_id, "Dr Okafor", Action(fact=RegionAdded(region=request)))
    rig.start_sending(clinic)
    wait_for(lambda: request.id in rig.case(case_id).unavailable)


@pytest.mark.parametrize("failure", [MemoryError(), UnreachableError("Stopped."), AttributeError("Adler")])
def test_a_passing_failure_at_the_hub_is_tried_again(rig, monkeypatch, caplog, failure):
    verify, failures = rig.hub.verifier.verify, [failure]
    monkeypatch.setattr(
        rig.hub.verifier,
        "verify",
        lambda *job: Mock(side_effect=failures.pop())() if failures else verify(*job),
    )
    clinic = rig.clinic()
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    wait_for(lambda: clinic.progress(case_id).done)
    assert is_exact(rig, case_id) and not failures and "Adler" not in caplog.text
    assert clinic.progress(case_id).problems == []


def test_a_layer_that_cannot_be_written_holds_back_no_other_and_is_not_put_down_to_a_full_disk(rig):
    clinic = rig.clinic(sending=False)
    first, second = (rig.queue(clinic, rig.exam(TINY_MM)[:1], patient_id=each) for each in "12")
    compress(clinic)
    with clinic.database.read() as connection:
        part = next(each.part for each in outbox.unsent_of(connection, first) if each.part.layer)
    (obstacle := rig.hub.blobs.path(part.sha256)).mkdir(parents=True)
    rig.start_sending(clinic)
    rig.wait_until_complete(clinic, second)
    assert "cannot write to its archive" in wait_for(lambda: clinic.progress(first).failures)[0]
    obstacle.rmdir()
    wait_for(lambda: clinic.progress(first).done and is_exact(rig, first))


def test_a_person_can_retry_what_was_refused(rig, monkeypatch):
    clinic = rig.clinic()
    with monkeypatch.context() as patch:
        patch.setattr(rig.hub.verifier, "verify", Mock(side_effect=CodestreamError("It is damaged.")))
        case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
        wait_for(lambda: (progress := clinic.progress(case_id)).refusals and not progress.is_moving)
    assert not clinic.progress(case_id).done
    clinic.retry(case_id)
    wait_for(lambda: clinic.progress(case_id).done and is_exact(rig, case_id))


def test_a_stick_imported_after_a_restore_hides_nothing_that_was_lost(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    backup.back_up(rig.hub, tmp_path / "backup")
    with Service(clinic, with_originals=False):
        case_ids = [rig.send(clinic, rig.exam(TINY_MM)[:1], patient_id=each) for each in "12"]
    _, newer = write_bundles(clinic, tmp_path / "stick")
    rig.restore(tmp_path / "backup")
    import_bundle(rig.hub.database, rig.hub.archive, newer)
    rig.start_sending(clinic)
    wait_for(lambda: len(rig.hub.cases.every_case()) == 2)
    wait_for(lambda: all(is_exact(rig, case_id) for case_id in case_ids))
    assert [len(rig.hub.cases.events(case_id, "opened")) for case_id in case_ids] == [1, 1]


def test_originals_are_packed_once_nobody_waits_and_checked_when_read(rig):
    clinic = rig.clinic(sending=False)
    (image,) = clinic.case(rig.queue(clinic, rig.exam(TINY_MM)[:1])).current_images
    before = clinic.store.open(image).pixels
    assert not retention.pack_next(clinic)
    compress(clinic)
    assert retention.pack_next(clinic) and not retention.pack_next(clinic)
    assert retention.backlog(clinic).size_bytes < 0.6 * before.nbytes
    assert (clinic.store.open(image).pixels == before).all()
    (packed,) = clinic.store.blobs.root.glob("*/*.jls")
    assert not packed.with_suffix("").exists()
    damage.flip_bit(packed)
    with pytest.raises(FileNotFoundError, match="no good copy"):
        clinic.store.open(image)


def test_a_clinics_thread_that_meets_an_unforeseen_error_reports_it_and_lives(rig, monkeypatch, caplog):
    monkeypatch.setattr("spoke.service.runner._RETRY_S", 0.1)
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    with monkeypatch.context() as patch:
        patch.setattr(layering, "compress", Mock(side_effect=KeyError("Adler")))
        rig.start_sending(clinic)
        wait_for(lambda: clinic.progress(case_id).failures and caplog.text.count("KeyError at") > 2)
    wait_for(lambda: clinic.progress(case_id).done)
    assert is_exact(rig, case_id) and "Adler" not in caplog.text
