"""Everything that a key, a button or a menu does, in one table that the shortcut sheet also shows."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from hub.workstation.desk import Desk
from hub.workstation.display.presentation import voi_choices
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import Pane
from hub.workstation.display.viewport import Viewport
from hub.workstation.reading import DETAIL_SIDE_MM, Reading
from hub.workstation.ui.gestures import Tool
from shared.errors import RefusedError
from shared.imaging.geometry import MIRROR, QUARTER_TURN
from shared.imaging.pictures import Purpose

if TYPE_CHECKING:
    from hub.workstation.ui.workstation import Workstation

_PAN_SHARE = 0.15  # of the frame, for one press of a key
_WINDOW_STEP = 0.05


class Command(NamedTuple):
    name: str
    keys: tuple[str, ...]
    words: str
    run: Callable[[], object]
    is_on: Callable[[], object] | None = None


class Commands:
    def __init__(self, station: "Workstation") -> None:
        self._station = station
        self.groups = {
            "Cases": self._cases(),
            "Hanging": self._hanging(),
            "Tools": self._tools(),
            "Size and place": self._framing(),
            "Grey scale": self._greys(),
            "CAD and detail": self._findings(),
            "Workstation": self._workstation(),
        }

    def _cases(self) -> list[Command]:
        side = self._station.sidebar
        return [
            Command("Next case", ("N", "PgDown"), "Next case", lambda: self._desk.open_neighbour(1)),
            Command("Previous case", ("P", "PgUp"), "Previous case", lambda: self._desk.open_neighbour(-1)),
            Command("Search", ("Ctrl+F",), "Search the worklist", side.focus_search),
            Command("Write", ("T",), "Write a message", side.focus_chat),
            Command("Decide", ("Ctrl+D",), "Choose a decision (then Tab and Space)", side.focus_decision),
            Command("Mark", ("S",), "In a study, mark a finding", self._station.ask_for_finding),
        ]

    def _hanging(self) -> list[Command]:
        return [
            Command(
                "Next step", ("Space",), "Next step (or the wheel)", lambda: self._reading.viewer.advance(1)
            ),
            Command(
                "Previous step", ("Backspace",), "Previous step", lambda: self._reading.viewer.advance(-1)
            ),
            Command("Overview", ("Home",), "Back to the overview", self._overview),
            Command(
                "Select",
                ("V",),
                "Select the next view (or click it)",
                lambda: self._reading.viewer.select_next(),
            ),
            Command(
                "Move",
                ("E",),
                "Move to the other monitor, or enlarge",
                lambda: self._reading.viewer.move_over(),
            ),
            Command("Flip", ("F",), "Flip the selected view", lambda: self._reading.viewer.turn(MIRROR)),
            Command(
                "Rotate", ("R",), "Rotate the selected view", lambda: self._reading.viewer.turn(QUARTER_TURN)
            ),
        ]

    def _tools(self) -> list[Command]:
        station = self._station
        tools = {
            Tool.WINDOW: ("W", "Window and level (or the right button)"),
            Tool.PAN: ("H", "Pan (or the middle button)"),
            Tool.ZOOM: ("Z", "Zoom (or Ctrl and the wheel)"),
            Tool.MAGNIFIER: ("M", "Magnifier at full resolution"),
            Tool.RULER: ("U", "Ruler: drag to measure, click to clear"),
            Tool.DETAIL: ("D", f"Ask for detail: click for {DETAIL_SIDE_MM} mm, or drag"),
        }

        def command(tool: Tool, key: str, words: str) -> Command:
            return Command(
                tool.value, (key,), words, lambda: station.take_tool(tool), lambda: station.tool is tool
            )

        return [command(tool, *each) for tool, each in tools.items()]

    def _framing(self) -> list[Command]:
        ways = {"Left": (1, 0), "Right": (-1, 0), "Up": (0, 1), "Down": (0, -1)}

        def pan(key: str) -> Command:
            return Command(f"Pan {key.lower()}", (key,), f"Pan {key.lower()}", lambda: self._pan(*ways[key]))

        return [
            Command("Fit", ("0",), "Fit to the breast", lambda: self._reading.viewer.fit()),
            Command("1:1", ("1",), "One screen pixel for each of the image", self._native),
            Command("True size", ("2",), "True size", self._true_size),
            self._switch(
                "Whole film", "3", "Whole film, with its labels", lambda: self._reading.viewer, "whole_film"
            ),
            self._switch(
                "Link", "L", "Link the views' window, zoom and pan", lambda: self._reading.viewer, "linked"
            ),
            Command("Zoom in", ("+", "="), "Zoom in", lambda: self._zoom(1.25)),
            Command("Zoom out", ("-",), "Zoom out", lambda: self._zoom(0.8)),
            *map(pan, ways),
        ]

    def _greys(self) -> list[Command]:
        def nudge(name: str, key: str, brighter: int, wider: int) -> Command:
            change = brighter * _WINDOW_STEP, wider * 2 * _WINDOW_STEP
            return Command(name, (f"Shift+{key}",), name, lambda: self._reading.viewer.adjust_window(*change))

        return [
            Command("Invert", ("I",), "Invert", lambda: self._reading.viewer.invert()),
            Command(
                "Automatic", ("A",), "Automatic window", lambda: self._reading.viewer.choose_voi("Automatic")
            ),
            Command("Next window", ("G",), "Next of the file's own windows", self._next_voi),
            nudge("Brighter", "Up", 1, 0),
            nudge("Darker", "Down", -1, 0),
            nudge("More contrast", "Left", 0, -1),
            nudge("Less contrast", "Right", 0, 1),
            Command(
                "Reset", ("X",), "Undo window, turn, zoom and rulers", lambda: self._reading.viewer.reset()
            ),
        ]

    def _findings(self) -> list[Command]:
        return [
            self._switch("CAD", "C", "Show or hide the CAD marks", lambda: self._reading, "shows_marks"),
            Command(
                "Next mark", ("K",), "Next mark, beside its other view", lambda: self._reading.step_to_mark(1)
            ),
            Command("Previous mark", ("Shift+K",), "Previous mark", lambda: self._reading.step_to_mark(-1)),
            self._switch(
                "Outlines", "O", "Outline regions and calcifications", lambda: self._reading, "shows_outlines"
            ),
            Command(
                "Ask for view",
                ("Shift+D",),
                "Ask for the whole view in detail",
                lambda: self._ask(Purpose.REQUEST),
            ),
            Command(
                "Ask for original",
                ("Shift+O",),
                "Ask for the view's original",
                lambda: self._ask(Purpose.ORIGINAL),
            ),
        ]

    def _workstation(self) -> list[Command]:
        station = self._station
        at_once = station.toggle_cad_at_once, lambda: self._desk.cad_at_once
        return [
            Command("CAD at once", ("Shift+C",), "Always show CAD marks at once", *at_once),
            Command("Swap monitors", ("Shift+S",), "Swap the monitors", station.swap_monitors),
            self._switch("Test pattern", "F9", "Test pattern", lambda: station, "shows_pattern"),
            Command("Full screen", ("F11",), "Full screen", station.room.toggle_full_screen),
            Command(
                "Keys",
                ("F1", "?"),
                "This sheet of keys",
                lambda: station.room.show_dialog(station.controls.sheet_of_keys),
            ),
            Command("Escape", ("Esc",), "Back to the images and the window tool", station.escape),
            Command("Lock", ("Ctrl+L",), "Lock", lambda: station.lock("Locked.")),
        ]

    def _switch(self, name: str, key: str, words: str, owner: Callable[[], object], field: str) -> Command:
        def is_on() -> bool:
            return getattr(owner(), field)

        return Command(name, (key,), words, lambda: setattr(owner(), field, not is_on()), is_on)

    @property
    def _desk(self) -> Desk:
        if self._station.desk is None:
            raise RefusedError("Sign in first.")
        return self._station.desk

    @property
    def _reading(self) -> Reading:
        if self._desk.reading is None:
            raise RefusedError("Open a case first.")
        return self._desk.reading

    def _selected(self) -> tuple[Pane, Sheet, Viewport]:
        pane = self._reading.viewer.main_pane()
        if not (pane and pane.sheet and pane.viewport):
            raise RefusedError("No image has come yet.")
        return pane, pane.sheet, pane.viewport

    def _overview(self) -> None:
        self._reading.viewer.go_to(self._reading.viewer.steps[0])

    def _pan(self, across: int, down: int) -> None:
        pane, _, viewport = self._selected()
        step = round(_PAN_SHARE * min(viewport.mount.frame[2:]))
        self._reading.viewer.pan(pane, across * step, down * step)

    def _zoom(self, factor: float) -> None:
        self._reading.viewer.zoom(self._selected()[0], factor)

    def _native(self) -> None:
        self._zoom(1 / self._selected()[2].zoom)

    def _true_size(self) -> None:
        _, sheet, viewport = self._selected()
        if not sheet.is_calibrated:
            raise RefusedError(f"{sheet.name} has no pixel size, so its true size is not known.")
        self._zoom(1 / viewport.framing.magnification)

    def _next_voi(self) -> None:
        sheet, viewer = self._selected()[1], self._reading.viewer
        choices = voi_choices(sheet)
        if len(choices) == 1:
            raise RefusedError(f"The file of {sheet.name} has no windows of its own.")
        at = next((at for at, (_, voi) in enumerate(choices) if voi is viewer.look(sheet).voi), -1)
        viewer.choose_voi(choices[(at + 1) % len(choices)][0])

    def _ask(self, purpose: Purpose) -> None:
        sheet = self._selected()[1]
        self._desk.act(self._reading.detail_request(sheet, sheet.whole, purpose), sheet.case.id)
