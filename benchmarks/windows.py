"""Every action of both windows, on a usual case and on a very large one, in milliseconds.

An action is timed until its window has painted the result. The films are native-size phantoms.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import psutil
import tifffile
import typer

from benchmarks.timing import median_ms, print_side_by_side
from benchmarks.workstation import rest, timed_ms, wait_until
from hub.centre import OWNER, Hub
from hub.workstation.launch import open_workstation
from hub.workstation.sync.client import HubClient
from hub.workstation.ui.monitors import side_by_side
from hub.workstation.worklist import WorklistFilter
from shared.cases import events
from shared.imaging.pictures import Stage
from shared.wire.api import Role
from shared.wire.trust import meet
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.service.runner import Service
from spoke.station.launch import open_station
from telemammo.phantom import NATIVE_MM, write_exam
from tests.support.rig import wait_for
from tests.support.servers import PASSWORD, free_port, serving_hub


class Size(NamedTuple):
    images: int
    cases: int
    messages: int
    originals: bool = False


SIZES = {"usual": Size(4, 5, 50), "originals": Size(4, 5, 50, originals=True), "large": Size(40, 500, 5000)}
_LEAVE_THE_CASE = (
    "Menu",
    "Send",
    "Details",
    "Order of steps",
    "Side panel",
    "Next case",
    "Previous case",
    "Lock",
    "Full screen",
    "Keys",
    "Ask for view",
    "Ask for original",
)


def _fill(hub: Hub, clinic: Clinic, port: int, size: Size) -> None:
    """The first case has the images and the messages. The others have a tiny film each."""
    hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
    films = clinic.folder.parent / "films"
    for path in write_exam(films):
        for copy in range(1, size.images // 4):
            dots = (10 / NATIVE_MM,) * 2
            pixels = tifffile.imread(path) + copy
            tifffile.imwrite(
                path.with_stem(f"{path.stem} {copy}"), pixels, resolution=dots, resolutionunit="CENTIMETER"
            )
    case_id = queue_files(clinic, [films], SendOptions("0")).id
    for _ in range(size.messages):
        clinic.exams.say(case_id, events.Message(text="Is the left MLO good enough?"))
    for number in range(1, size.cases):
        queue_files(
            clinic, write_exam(films / "tiny", 3.0, number)[:1], SendOptions(str(number), with_cad=False)
        )
    stage = Stage.ORIGINAL if size.originals else Stage.COMPLETE
    code = hub.invite_site("Clinic", f"127.0.0.1:{port}")
    hub.sites.set_policy("Clinic", OWNER, originals="idle")
    clinic.enrol(str(code))
    with Service(clinic, with_originals=size.originals):
        wait_for(lambda: clinic.is_idle() and clinic.case(case_id).transfer.reaches(stage), 3600)


def _workstation(hub: Hub, port: int, case_id: str) -> dict[str, float]:
    client = HubClient(meet(hub.workstation_code(f"127.0.0.1:{port}")))
    station = open_workstation(client, client.sign_in("reader", PASSWORD), hub.folder.parent / "reader")
    station.room.place(side_by_side(2048, 2560))
    desk, actions = station.desk, station.controls.actions

    def is_shown() -> bool:
        return bool(desk.reading) and all(
            each.pixels for window in station.windows for each in window.canvas.hung if each.pane.sheet
        )

    figures = {"open the case": median_ms(lambda: (station.open_case(case_id), wait_until(is_shown)), 1)}
    figures["then all of it sharp"] = timed_ms(station, lambda: None)
    rest(station)
    steps = [timed_ms(station, actions["Next step"].trigger) for _ in desk.reading.viewer.steps]
    figures["the slowest step, with no pause"] = max(steps)
    commands = {}
    for name in actions.keys() - _LEAVE_THE_CASE:
        for reset in ("Escape", "Overview", "Reset"):
            actions[reset].trigger()
        rest(station)
        timed_ms(station, lambda: None)
        commands[name] = timed_ms(station, actions[name].trigger)
    slowest = sorted(commands, key=commands.__getitem__)[-3:]
    print("The slowest commands:", {name: round(commands[name]) for name in slowest})
    figures["the slowest command"] = max(commands.values())
    message = events.Message(text="It is.")
    figures["send a message"] = timed_ms(station, partial(station.sidebar.chat.message_written.emit, message))
    figures["search"] = timed_ms(
        station, partial(station.sidebar.worklist.filtered.emit, WorklistFilter("4"))
    )
    figures["look again, as each second"] = median_ms(partial(timed_ms, station, station.refresh))
    figures["memory, MB"] = psutil.Process().memory_info().rss / 1e6
    station.close()
    return {f"workstation: {name}": round(value) for name, value in figures.items()}


def _station(clinic: Clinic, case_id: str) -> dict[str, float]:
    started_at = time.perf_counter()
    station = open_station(clinic, "Benchmark")
    figures = {"open the window": 1000 * (time.perf_counter() - started_at)}

    def until_shown(action: Callable[[], object]) -> None:
        action()
        done = []
        station.dispatcher.submit(lambda: None, done.append)  # actions keep their order
        wait_until(done.copy)
        station.repaint()

    say = partial(station.exam.chat.message_written.emit, events.Message(text="Thank you."))
    for name, action in {
        "open the case": partial(station.show_case, case_id),
        "look again": station.dispatcher.refresh,
        "send a message": say,
        "she has left": station.exam.heading.presence_button.click,
        "new exam": station.sidebar.new_button.click,
    }.items():
        until_shown(lambda: None)  # so that no earlier look is under way
        figures[name] = median_ms(partial(until_shown, action), 1)
    station.close()
    return {f"station: {name}": round(value) for name, value in figures.items()}


def _measure(folder: Path, size: Size) -> dict[str, float]:
    with (
        serving_hub(folder / "hub", port := free_port()),
        Hub(folder / "hub") as hub,
        Clinic(folder / "spoke") as clinic,
    ):
        if not hub.sites.all():
            _fill(hub, clinic, port, size)
        case_id = next(case.id for case in hub.cases.every_case() if case.patient.id == "0")
        return _workstation(hub, port, case_id) | _station(clinic, case_id)


def main(
    sizes: Annotated[list[str] | None, typer.Argument(help=", ".join(SIZES))] = None,
    keep: Annotated[Path | None, typer.Option(help="Make the cases here, or use those that are.")] = None,
) -> None:
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    with tempfile.TemporaryDirectory() as scratch:
        print_side_by_side(
            {name: _measure((keep or Path(scratch)) / name, SIZES[name]) for name in sizes or SIZES}
        )


if __name__ == "__main__":
    typer.run(main)
