"""A real hub and a real spoke on loopback, with an emulated line between them."""

import os
import secrets
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from datetime import date
from pathlib import Path

import typer
from PySide6.QtCore import QEventLoop, QTimer
from PySide6.QtWidgets import QWidget

from hub.centre import OWNER, Hub
from hub.server.serving import Server
from hub.settings import HubSettings
from hub.workstation.launch import open_workstation
from hub.workstation.sync.client import HubClient
from shared.cases import formatting
from shared.cases.case import Case
from shared.files import find_files, read_source
from shared.imaging.layering import EARLY_LAYERS
from shared.ui.theme import application, run_until_closed
from shared.wire.api import Role
from shared.wire.proxy import NO_PROXY
from shared.wire.trust import meet
from spoke.cli.progress import watch_case
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.service.runner import Service
from spoke.settings import SpokeSettings
from spoke.station.launch import open_station
from telemammo.link_emulator import LineSpeed, LinkEmulator
from telemammo.phantom import write_exam

PICTURE = Path("workstation.png")
_NARROWEST_STATION, _NARROWEST_WORKSTATION = 1130, 750
_START_S, _OVERHEAD = 3, 1.035  # as in docs/performance.md
_READABLE_SHARES = (0.3, 1.0)  # of the bytes to complete, for film
_READER, _ADMIN, _TECHNOLOGIST = "Dr Demo", "admin", "Demo technologist"


class _WindowsClosed(Exception):
    pass


def run(folder: Path | None, pixel_size_mm: float | None, link: str, headless: bool) -> None:
    """Everything is kept in a temporary folder, and deleted at the end."""
    speed = LineSpeed.named(link)
    has_display = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if headless or not has_display:
        os.environ.update(QT_QPA_PLATFORM="offscreen", TELEMAMMO_SOUND="false")
    headless = application().platformName() == "offscreen"
    with ExitStack() as stack, suppress(_WindowsClosed):
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="telemammo-demo-")))
        paths, typed = _exam(folder, pixel_size_mm, scratch)
        hub = stack.enter_context(Hub(scratch / "hub", HubSettings()))
        port = stack.enter_context(Server(hub, "127.0.0.1", 0).in_background()).port
        line = stack.enter_context(LinkEmulator(speed, port))
        typer.echo(
            f"The line carries {formatting.rate(speed.up_bps)}, "
            f"with a round trip of {speed.round_trip_s * 1000:.0f} ms."
        )
        clinic = stack.enter_context(Clinic(scratch / "spoke", SpokeSettings(proxy=NO_PROXY)))
        clinic.enrol(str(hub.invite_site("Demo clinic", line.url)))

        password = secrets.token_urlsafe(9)
        for name, role in ((_READER, Role.RADIOLOGIST), (_ADMIN, Role.ADMIN)):
            hub.accounts.add(name=name, role=role, password=password, actor=OWNER)
        known = meet(hub.workstation_code(f"127.0.0.1:{port}"), NO_PROXY)
        client = stack.enter_context(closing(HubClient(known, NO_PROXY)))
        session = client.sign_in(_READER, password)
        workstation = stack.enter_context(
            closing(open_workstation(client, session, scratch / "reader", cad_at_once=True))
        )
        if not headless:
            typer.echo(
                f"The dashboard is at https://127.0.0.1:{port}. The password of {_ADMIN} and {_READER} is {password}"
            )

        typer.echo("Sending.")
        started_at = time.monotonic()
        stack.enter_context(Service(clinic, with_originals=not headless))
        case = queue_files(clinic, paths, typed)
        case_id = case.id
        typer.echo(_forecast(case, speed, headless))
        if not headless:
            station = stack.enter_context(closing(open_station(clinic, _TECHNOLOGIST)))
            station.show_case(case_id)
            _share_screen(station, workstation.windows[0])
        while not hub.cases.every_case():
            _pause(0.05)
        workstation.open_case(case_id)
        watch_case(clinic, case_id, started_at, _pause, until_release=headless)
        if not headless:
            typer.echo("Close the windows to end the demo.")
            run_until_closed()
            return
        typer.echo("The patient could be released now.")
        while not workstation.is_settled:
            _pause(0.05)
        workstation.save_picture(PICTURE)
        typer.echo(f"A picture of the workstation is in {PICTURE.resolve()}")


def _forecast(case: Case, speed: LineSpeed, headless: bool) -> str:
    """What will happen when. How much an image needs to be readable is not known until it is compressed."""
    whole_s = sum(image.budget_bytes for image in case.current_images) * 8 * _OVERHEAD / speed.mean_up_bps

    def at(share: float) -> str:
        return formatting.duration(_START_S + share * whole_s)

    (first_look, _), _, (preview, _) = EARLY_LAYERS
    rows = [
        (at(first_look), "first look: every view, blurred"),
        (at(preview), "preview: reading can begin, with CAD's marks"),
        (" to ".join(map(at, _READABLE_SHARES)), "readable: the patient can be released"),
        (at(1), "complete: the rest of the detail"),
    ]
    ending = "The demo ends at readable." if headless else "The demo runs until you close its windows."
    return "\n".join(["What to expect, roughly:", *(f"{when:>18}  {what}" for when, what in rows), ending])


def _exam(folder: Path | None, pixel_size_mm: float | None, scratch: Path) -> tuple[list[Path], SendOptions]:
    if folder is None:
        typer.echo("Drawing a phantom exam.")
        return write_exam(scratch / "phantom"), SendOptions(
            "PHANTOM-1", "Phantom^Not a patient", date(1965, 4, 12)
        )
    named = read_source(find_files([folder])[0], pixel_size_mm).patient
    return [folder], SendOptions(None if named and named.id else "DEMO-1", pixel_size_mm=pixel_size_mm)


def _share_screen(left: QWidget, right: QWidget) -> None:
    """Side by side, on a screen that is wide enough. On a smaller one the station lies on top."""
    area = right.screen().availableGeometry()
    split = max(area.width() // 2, _NARROWEST_STATION)
    if area.width() - split >= _NARROWEST_WORKSTATION:
        for window, x, width in ((left, 0, split), (right, split, area.width() - split)):
            window.showNormal()
            window.setGeometry(area.x() + x, area.y(), width, area.height())


def _pause(seconds: float) -> None:
    """Let the windows live for that long."""
    loop = QEventLoop()
    QTimer.singleShot(round(seconds * 1000), loop.quit)
    loop.exec()
    if not any(window.isVisible() for window in application().topLevelWidgets()):
        raise _WindowsClosed
