"""A backup's generations, what it checks and mends, and the warnings about stored data."""

import time
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from hub.admin import backup, checks, storage_warnings
from hub.admin.bundle import import_bundle
from hub.centre import Hub
from hub.commands import app
from shared.runtime.database import DamagedDatabaseError
from shared.wire.protocol import SpokeStatus
from spoke.service.bundle import write_bundles
from tests.support import damage
from tests.support.carrying import TINY_MM, is_exact

DAY_S = 86_400


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path / "hub") as hub:
        hub.invite_site("Ridge", "hub.example.org")
        yield hub


def sites_in(backup_path, folder):
    report = backup.restore(backup_path, folder)
    with Hub(folder) as restored:
        return len(restored.sites.all()), report.notes


@pytest.mark.parametrize("page", ["cases", "ix_events_case", "users"])
def test_a_damaged_database_is_found_and_replaces_no_backup(hub, tmp_path, page):
    backup.back_up(hub, tmp_path / "backup")
    before = {path: path.read_bytes() for path in tmp_path.glob("backup/*.sqlite")}
    damage.zero_page(hub.folder / "hub.sqlite", page)
    (problem,) = checks.verify(hub.database, hub.archive).problems
    assert "hub.sqlite is damaged" in problem
    with pytest.raises(DamagedDatabaseError, match="hub restore"):
        backup.back_up(hub, tmp_path / "backup")
    assert {path: path.read_bytes() for path in tmp_path.glob("backup/*.sqlite")} == before


def test_a_record_with_zeros_in_it_is_damage(hub):
    with hub.database.write() as connection:
        connection.exec_driver_sql("UPDATE events SET record = substr(record, 1, 20) || char(0, 0, 0)")
    assert checks.verify(hub.database, hub.archive).problems


def test_generations_are_kept_and_the_newest_sound_one_is_restored(hub, tmp_path):
    for number in range(8):
        hub.invite_site(f"Site {number}")
        backup.back_up(hub, tmp_path / "backup")
    oldest, *_, newest = kept = sorted(tmp_path.glob("backup/*.sqlite"))
    assert (len(kept), sites_in(oldest, tmp_path / "a")) == (backup.GENERATIONS, (3, []))
    damage.zero_page(newest, "events")
    count, (note,) = sites_in(tmp_path / "backup", tmp_path / "b")
    assert (count, "backup.sqlite is damaged" in note) == (8, True)


def test_a_hub_and_its_backup_mend_each_other(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    import_bundle(rig.hub.database, rig.hub.archive, *write_bundles(clinic, tmp_path / "stick"))
    rig.stop_hub()  # or it might mend itself first
    with Hub(rig.hub.folder) as rig.hub:
        backup.back_up(rig.hub, tmp_path / "backup")
        in_hub, *_ = sorted(rig.hub.folder.glob("archive/*/*"))
        *_, in_backup = sorted(tmp_path.glob("backup/archive/*/*"))
        damage.flip_bit(in_hub)
        damage.flip_bit(in_backup)
        assert len(checks.verify(rig.hub.database, rig.hub.archive).problems) == 1
        report = backup.back_up(rig.hub, tmp_path / "backup")
        assert (len(report.notes), report.problems) == (2, [])
        assert checks.verify(rig.hub.database, rig.hub.archive).problems == []
        assert is_exact(rig, case_id)
    assert backup.restore(tmp_path / "backup", tmp_path / "new").problems == []


def test_a_backup_that_could_not_reach_the_archive_is_not_a_good_one(rig, tmp_path):
    rig.send(rig.clinic(), rig.exam(TINY_MM)[:1])
    archive, noted = rig.hub.blobs.root, []
    for mount in (lambda: archive.rename(tmp_path / "away"), lambda: (tmp_path / "away").rename(archive)):
        mount()
        report = backup.back_up(rig.hub, tmp_path / "backup")
        with rig.hub.database.read() as connection:
            noted.append((bool(report.problems), bool(backup.last_backup_at(connection))))
    assert noted == [(True, False), (False, True)]


def test_warnings_of_old_backups_filling_disks_and_originals_that_stay(hub, tmp_path):
    def kinds(days, **status):
        site = replace(hub.sites.named("Ridge"), enrolled=True, status=SpokeStatus(**status))
        with hub.database.read() as connection:
            return [
                each.kind for each in storage_warnings.current(connection, [site], time.time() + days * DAY_S)
            ]

    assert (kinds(1), kinds(3)) == ([], ["backup"])
    backup.back_up(hub, tmp_path / "backup")
    assert (kinds(1.9, oldest_original_days=29), kinds(2.1)) == ([], ["backup"])
    assert kinds(0, disk_is_low=True, oldest_original_days=31) == ["clinic_disk", "originals"]


def test_a_bundle_that_cannot_be_read_holds_back_no_other(rig, tmp_path):
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic, rig.exam(TINY_MM)[:1])
    (written,) = write_bundles(clinic, tmp_path / "stick")
    written.with_stem("0").symlink_to("nowhere")
    result = CliRunner().invoke(app, ["import", str(written.parent), "--data", str(rig.hub.folder)])
    assert (result.exit_code, "0.tmbundle cannot be read" in result.output) == (1, True)
    assert is_exact(rig, case_id)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_database_that_is_gone_is_not_taken_for_a_new_hub(hub, harm):
    hub.close()
    harm(hub.folder / "hub.sqlite")
    with pytest.raises(DamagedDatabaseError, match="hub restore"):
        Hub(hub.folder)
