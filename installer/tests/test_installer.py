"""One clinic's life on Windows, from the installer to its removal, against a hub on this machine."""

from PIL import ImageGrab

from hub.centre import OWNER
from shared.cases.events import CadState
from shared.imaging.pictures import Stage
from shared.wire.api import Role
from tests.support.rig import PASSWORD, wait_for

PATIENCE_S = 600


def enrol(wine, rig):
    code = rig.hub.invite_site("Ridge Clinic", rig.url)
    assert "Enrolled as Ridge Clinic" in wine.telemammo("spoke", "enrol", code)


def send(wine, *arguments):
    return wine.telemammo("spoke", "send", *arguments).split("Case ")[1][:16]


def test_an_exam_is_sent_with_its_cad_marks_and_read(wine, rig, tmp_path):
    enrol(wine, rig)
    case_id = send(wine, *rig.exam(0.1), "--patient-id", "W-1")
    case = rig.case(case_id)
    assert case.transfer.reaches(Stage.COMPLETE)
    assert case.cad.state is CadState.DONE and case.cad_marks

    rig.hub.accounts.add(name="Dr Okafor", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    picture = tmp_path / "reading.png"
    wine.script("read_case.py", rig.hub.workstation_code(rig.url), "Dr Okafor", PASSWORD, case_id, picture)
    assert picture.stat().st_size > 50_000


def test_each_window_opens_from_the_start_menu(wine, tmp_path):
    for name in ("Station", "Workstation"):
        wine.switch_off()
        wine.run("start", "/unix", wine.menu / f"telemammo {name}.lnk")
        # The launcher's own box, which reports a failure, is pythonw.exe's.
        search = "xdotool", "search", "--sync", "--onlyvisible", "--class", r"^python\.exe$"
        assert wine.host(*search).split()
        wait_for(lambda: len(ImageGrab.grab(xdisplay=wine.display).getcolors(1 << 24)) > 50, PATIENCE_S)
        ImageGrab.grab(xdisplay=wine.display).save(tmp_path / f"{name}.png")


def test_the_sender_starts_by_itself_and_its_queue_outlives_an_upgrade_and_uninstalling(wine, rig):
    wine.switch_off()
    enrol(wine, rig)
    rig.stop_hub()
    case_id = send(wine, rig.exam(0.5)[0], "--patient-id", "W-2", "--queue-only", "--no-cad")
    wine.restart()
    wait_for(wine.senders, PATIENCE_S)
    (stale := wine.program / "runtime" / "stale.py").touch()
    wine.install()
    assert not stale.exists() and not wine.senders()

    # Wine runs no scheduled task, so the boot task's command is started here. It gives way at sign-in.
    assert (wine.drive / "windows/system32/tasks/telemammo").exists()
    rig.start_hub()
    wine.launch("boot", wine.data)
    reader = rig.reader()
    wait_for(lambda: any(each.id == case_id for each in reader.worklist().cases), PATIENCE_S)
    wait_for(lambda: rig.case(case_id).transfer.reaches(Stage.COMPLETE), PATIENCE_S)
    (at_boot,) = wine.senders()
    wine.launch("sender")
    wait_for(lambda: (now := wine.senders()) and at_boot not in now, PATIENCE_S)

    wine.run(wine.program / "uninstall.exe", "/S")
    wait_for(lambda: not wine.program.exists(), PATIENCE_S)
    assert not wine.menu.exists() and (wine.data / "spoke" / "spoke.sqlite").exists()
