"""`spoke run`, `spoke check` and the settings file."""

import json
import subprocess
import sys
import time
from datetime import datetime

import pytest
from typer.testing import CliRunner

from shared.errors import InputError
from spoke.cli.commands import app
from spoke.settings import SpokeSettings
from spoke.store.technologists import Technologists
from tests.support.samples import LABELS, cases, labels, write_dicom
from tests.support.scanners import only_the_test_device


def check(folder):
    result = CliRunner().invoke(app, ["check", "--json", "--data", str(folder)])
    return result.exit_code, {each["subject"]: each for each in json.loads(result.stdout)}


@pytest.mark.slow
def test_run_sends_a_watched_folder_without_qt(rig):
    clinic = rig.clinic(sending=False)
    (clinic.folder / "settings.toml").write_text("cad = false\nfolders = [{path = 'scans', settle_s = 0.1}]")
    for view in LABELS:
        write_dicom(clinic.folder / "scans" / view, view)
    script = "import sys; sys.modules['PySide6'] = None; from telemammo.cli import main; main()"
    command = [sys.executable, "-c", script, "spoke", "run", "--until-idle", "--data", clinic.folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    at_hub = rig.case(cases(clinic)[0].id)
    assert (sorted(labels(at_hub.current_images)), at_hub.transfer) == (sorted(LABELS), "complete")
    assert "Doe" not in done.stdout + done.stderr


def test_a_station_that_is_closed_at_once_still_sends_its_queue(rig):
    clinic = rig.clinic(sending=False)
    case_id = rig.queue(clinic)
    close = "from spoke.station import launch; launch.run_until_closed = lambda: None"
    command = [sys.executable, "-c", f"{close}; from telemammo.cli import main; main()", "spoke", "station"]
    subprocess.run([*command, "--data", clinic.folder], timeout=120, check=True)
    assert rig.case(case_id).transfer == "complete"


def test_check_finds_a_good_clinic_good(rig, tmp_path, monkeypatch):
    only_the_test_device(tmp_path, monkeypatch)
    clinic = rig.clinic(sending=False)
    (clinic.folder / "settings.toml").write_text("[digitizer]\ndriver = 'sane'\ndevice = 'test:0'")
    _, results = check(clinic.folder)
    assert "as Ridge Clinic" in results["Line"]["words"] and "agrees" in results["Clock"]["words"]
    assert results["Digitizer"]["words"] == "test:0 answers, and takes its settings."
    assert "free" in results["Disk"]["words"]


def test_check_names_each_problem(rig, monkeypatch):
    clinic = rig.clinic(sending=False)
    (clinic.folder / "settings.toml").write_text("folders = ['unplugged']")
    monkeypatch.setattr(
        "spoke.cli.check.parsedate_to_datetime", lambda _: datetime.fromtimestamp(time.time() - 7200)
    )
    code, results = check(clinic.folder)
    assert code == 1 and "2 h ahead of the hub" in results["Clock"]["words"]
    assert not results["Watched folder"]["ok"]
    rig.stop_hub()
    assert "cannot be reached" in check(clinic.folder)[1]["Line"]["words"]


def test_a_forgotten_pin_is_replaced(clinic):
    Technologists(clinic.database).add("Ama", "1111")
    CliRunner().invoke(
        app, ["add-technologist", "Ama", "--pin-stdin", "--data", str(clinic.folder)], "4821\n"
    )
    assert Technologists(clinic.database).sign_in("Ama", "4821") == "Ama"


@pytest.mark.parametrize(
    "text",
    [
        "[receiver]\nport = 104\ncallers = ['MAMMO1']",
        '\ufeff# ours\r\nreceiver.port = "104"\r\nreceiver.callers = [{ae_title = " MAMMO1 "}]\r\n',
        "[receiver]\nport = 104\n[[receiver.callers]]\nae_title = '''MAMMO1'''",
    ],
)
def test_settings_however_they_are_written(tmp_path, text):
    (tmp_path / "settings.toml").write_bytes(text.encode())
    receiver = SpokeSettings.load(tmp_path).receiver
    assert (receiver.port, [caller.ae_title for caller in receiver.callers]) == (104, ["MAMMO1"])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[receiver]\nport = 104", "receiver callers"),
        ("[files]\npixel_size_mm = 50", "files pixel size mm"),
        ("[files]\npolarty = 'negative'", "files polarty"),
        ("folders = ['']", "folders 0 path"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, named):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(InputError, match=named):
        SpokeSettings.load(tmp_path)
