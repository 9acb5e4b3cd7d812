"""What a watched folder cannot take, it names."""

import pytest

from spoke.intake.tray import Tray
from spoke.sources import folder
from tests.support.rig import wait_for
from tests.support.samples import cases, write_dicom


def test_a_linked_subfolder_and_a_dead_link_are_named_for_as_long_as_they_last(receiving, tmp_path):
    write_dicom(tmp_path / "elsewhere" / "1.dcm")
    (inbox := tmp_path / "scans").mkdir()
    (inbox / "linked").symlink_to(tmp_path / "elsewhere")
    (inbox / "dead.dcm").symlink_to(tmp_path / "gone.dcm")
    clinic, _ = receiving(folders=[{"path": inbox, "settle_s": 0.01}])
    dead, linked = sorted(wait_for(Tray(clinic).notices).values())
    assert "dead.dcm cannot be read" in dead and "linked is a link to a folder" in linked
    for link in inbox.iterdir():
        link.unlink()
    wait_for(lambda: not Tray(clinic).notices())


@pytest.mark.parametrize("failure", [MemoryError(), OSError(5, "Input/output error")])
def test_a_file_that_cannot_be_read_just_now_is_named_and_tried_again(
    receiving, tmp_path, monkeypatch, failure
):
    def fail(_):
        raise failure

    write_dicom(tmp_path / "scans" / "1.dcm")
    monkeypatch.setattr(folder, "_RETRY_S", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(folder, "is_image", fail)
        clinic, _ = receiving(folders=[{"path": tmp_path / "scans", "settle_s": 0.01}])
        (notice,) = wait_for(Tray(clinic).notices).values()
    assert "1.dcm cannot be read" in notice and "damaged" not in notice
    wait_for(lambda: cases(clinic) and not Tray(clinic).notices())
