"""One clinic's life on Windows, from the installer to its removal, against a hub on this machine."""

from PIL import ImageGrab

from hub.centre import OWNER
from shared.cases.events import CadState
from shared.imaging.pictures import Stage
from shared.wire.api import Role
from tests.support.rig import PASSWORD, wait_for

PATIENCE_S = 600


def test_a_clinic_is_installed_used_upgraded_and_removed(wine, rig, tmp_path):
    assert "Enrolled as Ridge Clinic" in wine.telemammo(
        "spoke", "enrol", rig.hub.invite_site("Ridge Clinic", rig.url)
    )
    case_id = wine.telemammo("spoke", "send", *rig.exam(0.1), "--patient-id", "W-1").split("Case ")[1][:16]
    case = rig.case(case_id)
    assert case.transfer.reaches(Stage.COMPLETE)
    assert case.cad.state is CadState.DONE and case.cad_marks

    rig.hub.accounts.add(name="Dr Okafor", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    picture = tmp_path / "reading.png"
    wine.script("read_case.py", rig.hub.workstation_code(rig.url), "Dr Okafor", PASSWORD, case_id, picture)
    assert picture.stat().st_size > 50_000

    for name in ("Station", "Workstation"):
        wine.switch_off()
        wine.run("start", "/unix", wine.menu / f"telemammo {name}.lnk")
        search = "xdotool", "search", "--onlyvisible", "--name", "telemammo"
        wait_for(lambda: wine.host(*search, check=False).strip().isdigit(), PATIENCE_S)  # noqa: B023
        assert not (wine.data / f"{name.lower()}.log").read_text().count("Error")
        wait_for(lambda: len(ImageGrab.grab(xdisplay=wine.display).getcolors(1 << 24)) > 50, PATIENCE_S)
        ImageGrab.grab(xdisplay=wine.display).save(tmp_path / f"{name}.png")

    # The sender starts by itself, and an upgrade stops it and keeps what it had yet to send.
    wine.restart()
    wait_for(lambda: rig.case(case_id).transfer is Stage.ORIGINAL, PATIENCE_S)
    rig.stop_hub()
    queued = wine.telemammo("spoke", "send", *rig.exam(), "--patient-id", "W-2", "--queue-only", "--no-cad")
    (stale := wine.program / "runtime" / "stale.py").touch()
    wine.install()
    assert not stale.exists()
    assert "python" not in wine.run("tasklist")
    rig.start_hub()
    wine.restart()
    second = queued.split("Case ")[1][:16]
    reader = rig.reader("Dr Second")
    wait_for(lambda: any(each.id == second for each in reader.worklist().cases), PATIENCE_S)
    wait_for(lambda: rig.case(second).transfer.reaches(Stage.COMPLETE), PATIENCE_S)
    task = (wine.drive / "windows/system32/tasks/telemammo").read_text()
    assert "BootTrigger" in task and "launcher.py" in task

    wine.run(wine.program / "uninstall.exe", "/S")
    wait_for(lambda: not wine.program.exists(), PATIENCE_S)
    assert not wine.menu.exists() and (wine.data / "spoke" / "spoke.sqlite").exists()
