"""The station's real window, sending native films to a hub in another process, with CAD on.

A timer that is due every 5 ms runs on the window's thread throughout: its longest delay is the longest stall.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QEventLoop, Qt, QTimer

from hub.centre import Hub
from shared.cases.events import CadState
from shared.files import Profile, find_files
from shared.imaging.pictures import Stage
from spoke.clinic import Clinic
from spoke.service.runner import Service
from spoke.settings import SpokeSettings
from spoke.station.launch import open_station
from spoke.station.model.form import Form
from spoke.station.model.slots import FilmQuestion
from spoke.station.ui.window import Station
from spoke.store.technologists import Technologists
from telemammo.link_emulator import LAN, MODEM, LinkEmulator
from telemammo.phantom import write_exam
from tests.support.servers import free_port, serving_hub

TARGETS = {"window_ready_s": 2, "thumbnail_s": 1, "stall_ms": 100, "complete_after_last_s": 75}

# The real command, which says when its window has been painted and has taken an event.
_READY = """
import os, sys
from PySide6.QtCore import QTimer
from spoke.station import launch
from telemammo.cli import main
def run_until_painted():
    app = launch.application()
    QTimer.singleShot(0, lambda: ([w.repaint() for w in app.topLevelWidgets()], print(flush=True), os._exit(0)))
    app.exec()
launch.run_until_closed = run_until_painted
main()
"""


def wait(condition: Callable[[], object]) -> None:
    """In Qt's own loop, as the real window waits."""
    loop, timer = QEventLoop(), QTimer(interval=5)
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start()
    loop.exec()
    timer.stop()


def window_ready_s(folder: Path) -> float:
    start = time.monotonic()
    command = [sys.executable, "-c", _READY, "spoke", "station", "--data", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as station:
        assert station.stdout.readline(), "the station did not open"
        return time.monotonic() - start


def answer_questions(station: Station) -> None:
    """Keep each film under its label, whatever is asked about it."""
    draft, settled = station.exam.snapshot.draft, []

    def keep() -> None:
        draft.allow_unsized()
        for slot in draft.slots(wait=True):
            if slot.question is FilmQuestion.MIRRORED:
                draft.say_face_down(slot)
            if slot.question and slot.label:
                draft.name(slot, slot.label)

    station.dispatcher.submit(keep, lambda _: station.dispatcher.submit(lambda: None, settled.append))
    wait(settled.copy)


def send_exam(clinic: Clinic, files: list[Path], interval_s: float) -> dict[str, float]:
    """Each film is dropped on the window and checked as soon as it shows; the next comes `interval_s` later."""
    station = open_station(clinic, "Benchmark")
    exam, thumbnails, ticks = station.exam, [], []
    exam.details.show_form(Form("1", "Benchmark", "1962-03-24"))
    exam.details.edited.emit()
    wait(lambda: exam.snapshot.overview.line.connected)
    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append(time.monotonic()))
    timer.start()
    arrived_at = -interval_s
    for number, file in enumerate(files, 1):
        wait(lambda due=arrived_at + interval_s: time.monotonic() >= due)
        arrived_at = time.monotonic()
        exam.acquisition.add_files(exam.snapshot.draft, [file])
        wait(lambda: any(card.slot.held for card in exam.board.cards) and not exam.acquisition.is_busy)
        card = next(card for card in exam.board.cards if card.slot.held)
        card.repaint()
        thumbnails.append(time.monotonic() - arrived_at)
        wait(exam.send_button.isEnabled)
        answer_questions(station)
        (exam.send_button if number == len(files) else card.check).click()
        wait(lambda number=number: exam.snapshot.case and len(exam.snapshot.case.images) == number)
    wait(lambda: exam.snapshot.case.transfer.reaches(Stage.COMPLETE))
    complete_s = time.monotonic() - arrived_at
    wait(lambda: exam.snapshot.row.progress.done)
    timer.stop()
    assert exam.snapshot.case.cad.state is CadState.DONE, exam.snapshot.case.cad.reason
    station.close()
    stall_s = max(later - earlier for earlier, later in pairwise(ticks))
    return {"thumbnail_s": max(thumbnails), "stall_ms": 1000 * stall_s, "complete_after_last_s": complete_s}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="an exam's files; by default the phantom")
    parser.add_argument("--pixel-size", type=float, metavar="MM")
    parser.add_argument("--part", choices=["window", "line"], help="the line takes over four minutes")
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    settings, results = SpokeSettings(files=Profile(pixel_size_mm=arguments.pixel_size)), {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, port = Path(scratch), free_port()
        files = find_files([arguments.folder]) if arguments.folder else write_exam(folder / "exam")
        with serving_hub(folder / "hub", port), Hub(folder / "hub") as hub:
            for part, speed, interval_s in (("window", LAN, 0), ("line", MODEM, 60)):
                if arguments.part not in (None, part):
                    continue
                with LinkEmulator(speed, port) as line, Clinic(folder / part, settings) as clinic:
                    clinic.enrol(str(hub.invite_site(part, line.url)))
                    with Service(clinic, with_originals=False):
                        measured = send_exam(clinic, files, interval_s)
                    if part == "line":
                        results["complete_after_last_s"] = measured["complete_after_last_s"]
                        continue
                    Technologists(clinic.database).add("Benchmark", "0000")
                    results["window_ready_s"] = max(window_ready_s(clinic.folder) for _ in range(3))
                    results |= {key: measured[key] for key in ("thumbnail_s", "stall_ms")}
    if arguments.json:
        print(json.dumps({key: round(value, 2) for key, value in results.items()}))
    for key, value in () if arguments.json else results.items():
        print(f"{key:24}{value:8.2f}   target {TARGETS[key]}{'' if value <= TARGETS[key] else '   MISSED'}")


if __name__ == "__main__":
    main()
