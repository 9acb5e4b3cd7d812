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


@pytest.mark.parametrize(("answer", "size_mm"), [("Use it", 0.4), ("Send without CAD", None)])
def test_films_with_no_pixel_size_go_only_once_it_was_asked_for(hands, tmp_path, answer, size_mm):
    with Clinic(tmp_path / "clinic", SpokeSettings(cad=False)) as clinic:
        tech = hands(clinic)
        tech.drop(write_films(tmp_path / "a"))
        tech.sees("do not say their pixel size")
        tech.type(**DOE)
        tech.click(tech.card("RCC").check)
        tech.answer(answer, "400")
        until(lambda: tech.case)
        tech.click(tech.exam.send_button)
        until(lambda: tech.case.finished)
        assert {image.spacing and image.spacing.row_mm for image in tech.case.live_images} == {size_mm}
        assert SpokeSettings.load(clinic.folder).files.pixel_size_mm == size_mm
        tech.station.dispatcher.close()


def test_a_folder_that_is_added_is_watched_at_once_by_whichever_process_has_the_sources(hands, tmp_path):
    (folder := tmp_path / "clinic").mkdir()
    written = "cad = false  # an old computer\n\n[files]\nbits = 12\n"
    (folder / "settings.toml").write_text(written)
    with Clinic(folder) as clinic, Clinic(folder) as other, ReloadingSources(other):
        tech = hands(clinic)
        tech.click(tech.station.settings_button)
        (page,) = tech.prompt().fields
        page.folders.add(Folder(path=tmp_path / "scans", settle_s=0.1))
        page.folders.rows[0].pixel_size.number.setText("400")
        page.files.face_down.setChecked(True)
        tech.answer("Save")
        tech.sees("cannot be opened")
        assert (folder / "settings.toml").read_text() == written
        write_films(tmp_path / "scans", 0, "scan.tif", ["LCC"])
        tech.answer("Save")
        assert until(Tray(clinic).contents)[0].scan.spacing.row_mm == 0.4 and tech.dialog(Prompt) is None
        assert "# an old computer" in (folder / "settings.toml").read_text()
        assert (other.settings.files.bits, other.settings.files.face_down) == (12, True)
        tech.station.dispatcher.close()


def test_a_scanner_is_found_and_tried_and_its_test_scan_is_kept_nowhere(hands, tmp_path, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)
    with Clinic(tmp_path / "clinic", SpokeSettings(digitizer=scanner(source="Flatbed"))) as clinic:
        tech = hands(clinic)
        tech.click(tech.station.settings_button)
        (page,) = tech.prompt().fields
        page.setCurrentIndex(1)
        page.scanner.device.setEditText("")
        tech.click(page.scanner.find_button)
        tech.sees("Found: test:0")
        tech.click(page.scanner.test_button)
        tech.sees("at 200 µm: 6.0 x 8.0 cm")
        assert page.scanner.picture.shown and not Tray(clinic).ids()
        tech.station.dispatcher.close()
