"""The settings page, and what it writes."""

import pytest

from shared.errors import InputError
from spoke.clinic import Clinic
from spoke.intake.reloading import ReloadingSources
from spoke.intake.tray import Tray
from spoke.settings import Folder, SpokeSettings
from spoke.station.model.setup import PixelUnit, parse_pixel_size
from spoke.station.ui.prompts import Prompt
from tests.support.samples import write_films
from tests.support.scanners import only_the_test_device, scanner
from tests.support.station import DOE, until

pytestmark = pytest.mark.filterwarnings("ignore:.*QDragEnterEvent")


@pytest.mark.parametrize(
    ("typed", "unit", "size_mm"),
    [("50", "µm", 0.05), ("0,05", "mm", 0.05), ("508", "dpi", 0.05), (" ", "µm", None)],
)
def test_a_pixel_size_in_any_unit(typed, unit, size_mm):
    assert parse_pixel_size(typed, PixelUnit(unit)) == size_mm


@pytest.mark.parametrize("typed", ["0.05", "0", "fifty", "nan", "-50"])
def test_a_slip_in_a_pixel_size_is_refused(typed):
    with pytest.raises(InputError, match="pixel size"):
        parse_pixel_size(typed, PixelUnit.MICROMETRES)


def test_films_with_no_pixel_size_are_given_one_before_they_go(clinic, hands, tmp_path):
    her = hands(clinic)
    her.drop(write_films(tmp_path / "a"))
    her.click(her.exam.size_button)
    her.answer("Use it", "400")
    her.type(**DOE)
    her.click(her.exam.send_button)
    assert {image.spacing.row_mm for image in until(lambda: her.case).live_images} == {0.4}
    assert SpokeSettings.load(clinic.folder).files.pixel_size_mm == 0.4


def test_a_folder_that_is_added_is_watched_at_once_by_whichever_process_has_the_sources(hands, tmp_path):
    (folder := tmp_path / "clinic").mkdir()
    written = "cad = false  # an old computer\n\n[files]\nbits = 12\n"
    (folder / "settings.toml").write_text(written)
    with Clinic(folder) as clinic, Clinic(folder) as other, ReloadingSources(other):
        her = hands(clinic)
        her.click(her.station.settings_button)
        (page,) = her.prompt().fields
        page.folders.add(Folder(path=tmp_path / "scans", settle_s=0.1))
        page.folders.rows[0].pixel_size.number.setText("400")
        page.files.face_down.setChecked(True)
        her.answer("Save")
        her.sees("cannot be opened")
        assert (folder / "settings.toml").read_text() == written
        write_films(tmp_path / "scans", 0, "scan.tif", ["LCC"])
        her.answer("Save")
        assert until(Tray(clinic).contents)[0].scan.spacing.row_mm == 0.4 and her.dialog(Prompt) is None
        assert "# an old computer" in (folder / "settings.toml").read_text()
        assert (other.settings.files.bits, other.settings.files.face_down) == (12, True)
        her.station.dispatcher.close()


def test_a_scanner_is_found_and_tried_and_its_test_scan_is_kept_nowhere(hands, tmp_path, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)
    with Clinic(tmp_path / "clinic", SpokeSettings(digitizer=scanner(source="Flatbed"))) as clinic:
        her = hands(clinic)
        her.click(her.station.settings_button)
        (page,) = her.prompt().fields
        page.setCurrentIndex(1)
        page.scanner.device.setEditText("")
        her.click(page.scanner.find_button)
        her.sees("Found: test:0")
        her.click(page.scanner.test_button)
        her.sees("at 200 µm: 6.0 x 8.0 cm")
        assert page.scanner.picture.shown and not Tray(clinic).ids()
        her.station.dispatcher.close()
