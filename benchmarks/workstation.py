"""How quickly the workstation opens cases and follows the mouse, on two 2048 x 2560 windows.

The hub is a process of its own on loopback. Its cases are copies of one exam under different patients, each
view with a CAD mark and a detail region. A frame is timed from the mouse event until every window is painted.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QEventLoop, QPointF, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication

from hub.centre import OWNER, Hub
from hub.workstation.display.sheets import sheets_of
from hub.workstation.launch import open_workstation
from hub.workstation.sync.client import HubClient
from hub.workstation.ui.host import Tool
from hub.workstation.ui.monitors import side_by_side
from hub.workstation.ui.workstation import Workstation
from shared.cases import events
from shared.cases.patients import Patient
from shared.files import describe, find_files, read_source
from shared.imaging.marks import CadFindings, Mark, MarkKind
from shared.imaging.pictures import Purpose, Region
from shared.record import new_id
from shared.wire.api import Role
from shared.wire.trust import meet
from spoke.clinic import Clinic
from spoke.encoding import compression
from spoke.encoding.job_runner import queue_layers
from spoke.service.runner import Service
from spoke.store import case_store
from telemammo.phantom import write_exam
from tests.support.servers import PASSWORD, free_port, serving_hub

CASES = 50
FRAMES = 200
TARGETS = {
    "next_case_ms": 100,
    "cold_case_ms": 600,
    "window_frame_ms": 33,
    "pan_frame_ms": 16,
    "magnifier_frame_ms": 16,
    "memory_mb": 2000,
}


def fill_hub(folder: Path, port: int, exam: Path | None, pixel_mm: float | None) -> None:
    """Through a real spoke. The films are compressed once, not once a case."""
    sources = [
        read_source(path, pixel_mm)
        for path in (find_files([exam]) if exam else write_exam(folder / "phantom"))
    ]
    films = [(source.mammogram.pixels, describe.describe(source)) for source in sources]
    cuts = [compression.compress_image(pixels, image) for pixels, image in films]
    with Hub(folder / "hub") as hub, Clinic(folder / "spoke") as clinic:
        clinic.enrol(str(hub.invite_site("Clinic", f"127.0.0.1:{port}")))
        for number in range(CASES):
            details = events.Details(
                patient=Patient(id=str(number), name=f"Copy^{number}"), exam_date=date.today()
            )
            images, case_id = [image.model_copy(update={"id": new_id()}) for _, image in films], new_id()
            told = [
                events.Opened(details=details),
                *(events.ImageAdded(image=each) for each in images),
                events.Finished(),
            ]
            with clinic.database.write() as connection:
                case, findings = case_store.queue_events(connection, case_id, told), []
                for sheet, (pixels, _), its_cuts in zip(sheets_of(case), films, cuts, strict=True):
                    at = sheet.tissue.x + sheet.tissue.width / 2, sheet.tissue.y + sheet.tissue.height / 2
                    findings.append(
                        CadFindings(
                            marks=(Mark(kind=MarkKind.MASS, x=at[0], y=at[1], score=0.5, shown=True),)
                        )
                    )
                    region = Region(
                        id=new_id(),
                        image=sheet.picture.id,
                        box=sheet.box_around(at, at, 6),
                        purpose=Purpose.CAD,
                    )
                    case_store.queue_events(connection, case_id, [events.RegionAdded(region=region)])
                    detail = compression.compress_region(
                        pixels[region.box.slices], sheet.greyscale.bits_stored, Purpose.CAD
                    )
                    queue_layers(connection, case_id, sheet.picture.id, its_cuts)
                    queue_layers(connection, case_id, region.id, detail)
                result = events.CadResult(state="done", images=tuple(case.images), findings=tuple(findings))
                case_store.queue_events(connection, case_id, [result])
        with Service(clinic, with_originals=False):
            while not clinic.is_idle():
                time.sleep(0.5)
        hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)


def timed_ms(station: Workstation, action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    QApplication.processEvents()
    wait_until(lambda: station.is_painted)
    return (time.perf_counter() - start) * 1000


def rest(station: Workstation) -> None:
    """As a reader does on each case, for long enough that the next is fetched."""
    wait_until(lambda: station.desk.is_fetched_ahead)


def frames_ms(station: Workstation, tool: Tool) -> float:
    """The 95th percentile of a drag in circles on the first monitor."""
    station.do(lambda: setattr(station, "tool", tool))
    wait_until(lambda: station.is_painted)
    canvas, left = station.windows[0].canvas, Qt.MouseButton.LeftButton

    def send(kind: QEvent.Type, turn: float) -> None:
        at = QPointF(0.6 * canvas.width() + 300 * np.cos(turn), canvas.height() / 2 + 300 * np.sin(turn))
        button = Qt.MouseButton.NoButton if kind is QEvent.Type.MouseMove else left
        QApplication.sendEvent(
            canvas, QMouseEvent(kind, at, at, button, left, Qt.KeyboardModifier.NoModifier)
        )

    timed_ms(station, lambda: send(QEvent.Type.MouseButtonPress, 0))
    times = [timed_ms(station, lambda n=n: send(QEvent.Type.MouseMove, n / 12)) for n in range(1, FRAMES + 1)]
    send(QEvent.Type.MouseButtonRelease, 0)
    return float(np.percentile(times, 95))


def measure(station: Workstation) -> dict[str, float]:
    station.room.place(side_by_side(2048, 2560))
    wait_until(lambda: station.desk.worklist.is_loaded)
    ids, press = [row.id for row in station.desk.worklist.rows], station.controls.actions
    cold, ahead, peak = [], [], 0
    for case_id in ids[5::5]:
        rest(station)
        cold.append(timed_ms(station, lambda case_id=case_id: station.open_case(case_id)))
    for _ in ids:
        rest(station)
        peak = max(peak, psutil.Process().memory_info().rss)
        ahead.append(timed_ms(station, press["Next case"].trigger))
    rest(station)
    # Each tool in the overview, then in a linked pair at 1:1, where every pixel of both monitors is tissue or film.
    tools = {"window_frame_ms": Tool.WINDOW, "pan_frame_ms": Tool.PAN, "magnifier_frame_ms": Tool.MAGNIFIER}
    frames = {key: frames_ms(station, tool) for key, tool in tools.items()}
    press["Next step"].trigger()
    press["1:1"].trigger()
    frames = {key: max(frames[key], frames_ms(station, tool)) for key, tool in tools.items()}
    opening = {"next_case_ms": np.percentile(ahead, 95), "cold_case_ms": max(cold)}
    return opening | frames | {"memory_mb": peak / 1e6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exam", nargs="?", type=Path, help="a folder of one exam (default: the phantom)")
    parser.add_argument("--pixel-size", type=float)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the filled hub for the next run")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = arguments.keep or Path(scratch), free_port()
        is_empty = not (folder / "hub").exists()
        with serving_hub(folder / "hub", port):
            if is_empty:  # in a process of its own, whose memory is not the workstation's
                filling = multiprocessing.get_context("spawn").Process(
                    target=fill_hub, args=(folder, port, arguments.exam, arguments.pixel_size)
                )
                filling.start()
                filling.join()
            with Hub(folder / "hub") as hub:
                client = HubClient(meet(hub.workstation_code(f"127.0.0.1:{port}")))
            station = open_workstation(
                client, client.sign_in("reader", PASSWORD), Path(scratch) / "workstation", cad_at_once=True
            )
            results = {key: round(float(value), 1) for key, value in measure(station).items()}
            station.close()
    table = (f"{key:20}{value:8}  target {TARGETS[key]}" for key, value in results.items())
    print(json.dumps(results) if arguments.json else "\n".join(table))


if __name__ == "__main__":
    main()
