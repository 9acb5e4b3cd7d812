"""Everything that a key, a button or a menu does, in one table that the sheet of keys also shows."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QTimer

from hub.workstation.answering import USUAL_ORDERS
from hub.workstation.desk import Desk
from hub.workstation.display.hanging import StepKind
from hub.workstation.display.presentation import AUTOMATIC, voi_choices
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import Pane, Viewer
from hub.workstation.display.viewport import Viewport
from hub.workstation.marking import Marking, moved
from hub.workstation.reading import DETAIL_SIDE_MM, Reading
from hub.workstation.ui.controls import Command, Controls
from hub.workstation.ui.dialogs.viewing import ImageDetailsDialog, StepOrderDialog
from hub.workstation.ui.host import Host, Tool
from hub.workstation.ui.room import Room
from shared.cases.findings import Figure
from shared.errors import RefusedError
from shared.imaging.geometry import MIRROR, QUARTER_TURN
from shared.imaging.pictures import Purpose

_PAN_SHARE = 0.15  # of the frame, for one press of a key
_WINDOW_STEP = 0.05
_NUDGE_MM = 3
_WAYS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class Commands:
    """The table of commands, by group."""

    def __init__(self, host: Host, room: Room, controls: Controls) -> None:
        self._host, self._room, self._controls = host, room, controls
        self.groups = {
            "Cases and answers": [each._replace(is_clinical=each.name != "Decide") for each in self._cases()],
            "Hanging": self._hanging(),
            "Tools": self._tools(),
            "Findings": [each._replace(is_clinical=each.name != "Mark") for each in self._findings()],
            "Size and place": self._framing(),
            "Grey scale": self._greys(),
            "CAD and detail": self._cad(),
            "Workstation": self._workstation(),
        }

    def _cases(self) -> list[Command]:
        side, shown = self._room.sidebar, self._unfolded
        return [
            Command(
                "Next case",
                ("N", "PgDown"),
                "Next case",
                lambda: self._desk.open_neighbour(1),
                icon="account-arrow-right",
            ),
            Command(
                "Previous case",
                ("P", "PgUp"),
                "Previous case",
                lambda: self._desk.open_neighbour(-1),
                icon="account-arrow-left",
            ),
            Command("Search", ("Ctrl+F",), "Search the worklist", shown(side.focus_search)),
            Command("Write", ("T",), "Write a message", shown(side.focus_chat)),
            Command("Lacking", ("Return", "Enter"), "Go to what a release lacks", side.decision.go_to_gap),
            *(
                Command(
                    f"Order {at + 1}",
                    (f"Ctrl+{at + 1}",),
                    f"Usual order {at + 1}",
                    shown(partial(side.order, at)),
                )
                for at in range(USUAL_ORDERS)
            ),
            Command("Decide", ("Ctrl+D",), "Choose an answer (Tab, Space)", shown(side.focus_decision)),
            Command("Send", ("Ctrl+Return", "Ctrl+Enter"), "Send the chosen answer", shown(side.send_answer)),
        ]

    def _hanging(self) -> list[Command]:
        return [
            Command(
                "Next step",
                ("Space",),
                "Next step (or the wheel)",
                lambda: self._viewer.advance(1),
                icon="chevron-right",
            ),
            Command(
                "Previous step",
                ("Backspace",),
                "Previous step",
                lambda: self._viewer.advance(-1),
                icon="chevron-left",
            ),
            Command(
                "Overview",
                ("Home",),
                "Back to the overview",
                lambda: self._viewer.go_to(self._viewer.steps[0]),
            ),
            Command(
                "Prior",
                ("Q",),
                "Flip to the prior, in place",
                lambda: self._viewer.flip_to_prior(),
                lambda: self._viewer.is_flipped,
                "history",
            ),
            Command(
                "Select", ("V",), "Select the next view (or click it)", lambda: self._viewer.select_next()
            ),
            Command("Move", ("E",), "To the other monitor, or enlarge", lambda: self._viewer.move_over()),
            Command("Thumbnails", ("Shift+V",), "Choose among the thumbnails", self._room.focus_strip),
            Command("Flip", ("F",), "Mirror the selected view", lambda: self._viewer.turn(MIRROR)),
            Command("Rotate", ("R",), "Rotate the selected view", lambda: self._viewer.turn(QUARTER_TURN)),
            Command("Details", ("Shift+I",), "The selected view's details", self._show_details),
            Command("Order of steps", ("Shift+H",), "Reorder or drop steps…", self._ask_step_order),
        ]

    def _tools(self) -> list[Command]:
        return [
            self._tool(Tool.WINDOW, "W", "Window (or the right button)", "contrast-circle"),
            self._tool(Tool.PAN, "H", "Pan (or the middle button)", "hand-back-left-outline"),
            self._tool(Tool.ZOOM, "Z", "Zoom (or Ctrl and the wheel)", "magnify-plus-outline"),
            self._tool(Tool.MAGNIFIER, "M", "Magnifier at full resolution", "magnify-scan"),
            self._tool(Tool.RULER, "U", "Ruler: drag; a click clears", "ruler"),
        ]

    def _findings(self) -> list[Command]:
        def is_marking() -> bool:
            return self._host.tool is self._marking_tool()

        nudges = (
            Command(
                f"Nudge {key.lower()}", (f"Ctrl+{key}",), f"Move it {key.lower()}", partial(self._nudge, *way)
            )
            for key, way in _WAYS.items()
        )
        return [
            Command(
                "Mark",
                ("S",),
                "Mark a finding with an ellipse",
                lambda: self._host.take_tool(self._marking_tool()),
                is_marking,
                "ellipse-outline",
            ),
            self._tool(Tool.ARROW, "Shift+A", "Mark a finding with an arrow", "arrow-bottom-left"),
            Command("Accept", ("Y",), "Accept the CAD mark stepped to", lambda: self._reading.accept_focus()),
            Command("Mark here", ("Ins",), "Mark the middle of the view", self._mark_middle),
            Command(
                "Next finding",
                ("Shift+N",),
                "Next finding",
                lambda: self._reading.show_finding(self._marking.select_next()),
            ),
            *nudges,
            Command("Join", ("J",), "Link it to the other view's", lambda: self._marking.link()),
            Command("Confirm", ("Shift+Y",), "Confirm its position", lambda: self._marking.confirm()),
            Command("Remove", ("Del",), "Remove it", lambda: self._marking.remove()),
            self._switch(
                "Findings", "Shift+F", "Show or hide the findings", lambda: self._reading, "shows_findings"
            ),
        ]

    def _framing(self) -> list[Command]:
        pans = (
            Command(f"Pan {key.lower()}", (key,), f"Pan {key.lower()}", partial(self._pan, *way))
            for key, way in _WAYS.items()
        )
        return [
            Command(
                "Fit", ("0",), "Fit to the breast", lambda: self._viewer.fit(), icon="fit-to-screen-outline"
            ),
            Command("1:1", ("1",), "Full resolution, 1:1", self._native, icon="numeric-1-box-outline"),
            Command("True size", ("2",), "True size", self._true_size),
            self._switch("Whole film", "3", "Whole film, with its edges", lambda: self._viewer, "whole_film"),
            self._switch("Link", "L", "Window, zoom and pan together", lambda: self._viewer, "linked"),
            Command("Zoom in", ("+", "="), "Zoom in", lambda: self._zoom(1.25)),
            Command("Zoom out", ("-",), "Zoom out", lambda: self._zoom(0.8)),
            *pans,
        ]

    def _greys(self) -> list[Command]:
        def nudge(name: str, key: str, brighter: int, wider: int) -> Command:
            change = brighter * _WINDOW_STEP, wider * 2 * _WINDOW_STEP
            return Command(name, (f"Shift+{key}",), name, lambda: self._viewer.adjust_window(*change))

        return [
            Command("Invert", ("I",), "Invert", lambda: self._viewer.invert(), icon="invert-colors"),
            Command("Automatic", ("A",), "Automatic window", lambda: self._viewer.choose_voi(AUTOMATIC)),
            Command("Next window", ("G",), "Next of the file's own windows", self._next_voi),
            nudge("Brighter", "Up", 1, 0),
            nudge("Darker", "Down", -1, 0),
            nudge("More contrast", "Left", 0, -1),
            nudge("Less contrast", "Right", 0, 1),
            Command("Reset", ("X",), "Undo window, turn, zoom and rulers", lambda: self._reading.reset()),
        ]

    def _cad(self) -> list[Command]:
        asking = [
            self._tool(
                Tool.DETAIL,
                "D",
                f"Ask for detail: click ({DETAIL_SIDE_MM} mm) or drag",
                "image-filter-center-focus",
            ),
            Command(
                "Ask for view",
                ("Shift+D",),
                "Ask for the whole view in detail",
                partial(self._ask, Purpose.REQUEST),
            ),
            Command(
                "Ask for original",
                ("Shift+O",),
                "Ask for the view's original",
                partial(self._ask, Purpose.ORIGINAL),
            ),
        ]
        shown = self._switch("CAD", "C", "Show or hide the CAD marks", lambda: self._reading, "shows_marks")
        return [
            shown._replace(icon="selection-ellipse"),
            Command(
                "Next mark",
                ("K",),
                "Next mark, beside its other view",
                lambda: self._reading.step_to_mark(1),
                icon="skip-next-circle-outline",
            ),
            Command("Previous mark", ("Shift+K",), "Previous mark", lambda: self._reading.step_to_mark(-1)),
            self._switch(
                "Outlines", "O", "Outline regions and calcifications", lambda: self._reading, "shows_outlines"
            ),
            Command(
                "CAD at once",
                ("Shift+C",),
                "Always show CAD marks at once",
                self._toggle_cad_at_once,
                lambda: self._desk.cad_at_once,
            ),
            *(each._replace(is_clinical=True) for each in asking),
        ]

    def _workstation(self) -> list[Command]:
        host, room = self._host, self._room
        return [
            Command(
                "Side panel",
                ("B",),
                "Show or fold the side panel",
                self._remembered(room.fold),
                lambda: not room.is_folded,
                "dock-right",
            ),
            Command(
                "Third monitor",
                ("Shift+B",),
                "Side panel on a third monitor",
                self._remembered(room.move_sidebar),
                lambda: room.sidebar_window,
            ),
            Command("Swap monitors", ("Shift+S",), "Swap the monitors", self._remembered(room.swap)),
            self._switch("Test pattern", "F9", "Test pattern", lambda: host, "shows_pattern"),
            Command("Menu", ("F10",), "The menu of every command", self._show_menu),
            Command("Full screen", ("F11",), "Full screen", room.toggle_full_screen),
            Command(
                "Keys",
                ("F1", "?"),
                "This sheet of keys",
                lambda: host.show_dialog(self._controls.sheet_of_keys),
            ),
            Command("Escape", ("Esc",), "Back to the images", host.escape),
            Command("Lock", ("Ctrl+L",), "Lock", lambda: host.lock("Locked.")),
        ]

    def _tool(self, tool: Tool, key: str, words: str, icon: str) -> Command:
        host = self._host
        return Command(
            tool.value, (key,), words, lambda: host.take_tool(tool), lambda: host.tool is tool, icon
        )

    def _switch(self, name: str, key: str, words: str, owner: Callable[[], object], field: str) -> Command:
        def is_on() -> bool:
            return getattr(owner(), field)

        return Command(name, (key,), words, lambda: setattr(owner(), field, not is_on()), is_on)

    def _remembered(self, change: Callable[[], object]) -> Callable[[], object]:
        return partial(_in_turn, change, self._host.remember)

    def _unfolded(self, use_sidebar: Callable[[], object]) -> Callable[[], object]:
        return partial(_in_turn, self._room.unfold, use_sidebar)

    @property
    def _desk(self) -> Desk:
        if self._host.desk is None:
            raise RefusedError("Sign in first.")
        return self._host.desk

    @property
    def _reading(self) -> Reading:
        if self._desk.reading is None:
            raise RefusedError("Open a case first.")
        return self._desk.reading

    @property
    def _viewer(self) -> Viewer:
        return self._reading.viewer

    @property
    def _marking(self) -> Marking:
        return self._reading.marking

    def _marking_tool(self) -> Tool:
        return Tool.PIN if self._desk.study.offer else Tool.ELLIPSE

    def _selected(self) -> tuple[Pane, Sheet, Viewport]:
        pane = self._viewer.main_pane()
        if not (pane and pane.sheet and pane.viewport):
            raise RefusedError("No image has come yet.")
        return pane, pane.sheet, pane.viewport

    def _pan(self, across: int, down: int) -> None:
        pane, _, viewport = self._selected()
        step = round(_PAN_SHARE * min(viewport.mount.frame[2:]))
        self._viewer.pan(pane, -across * step, -down * step)

    def _zoom(self, factor: float) -> None:
        self._viewer.zoom(self._selected()[0], factor)

    def _native(self) -> None:
        self._zoom(1 / self._selected()[2].zoom)

    def _true_size(self) -> None:
        _, sheet, viewport = self._selected()
        if not sheet.is_calibrated:
            raise RefusedError(f"{sheet.name} has no pixel size, so its true size is not known.")
        self._zoom(1 / viewport.framing.magnification)

    def _next_voi(self) -> None:
        sheet, viewer = self._selected()[1], self._viewer
        choices = voi_choices(sheet)
        if len(choices) == 1:
            raise RefusedError(f"The file of {sheet.name} has no windows of its own.")
        at = next((at for at, (_, voi) in enumerate(choices) if voi is viewer.look(sheet).voi), -1)
        viewer.choose_voi(choices[(at + 1) % len(choices)][0])

    def _ask(self, purpose: Purpose) -> None:
        sheet = self._selected()[1]
        self._desk.act(self._reading.detail_request(sheet, sheet.whole, purpose), sheet.case.id)

    def _mark_middle(self) -> None:
        _, sheet, viewport = self._selected()
        shown = viewport.rect_of(sheet.tissue).overlap(viewport.mount.frame) or viewport.mount.frame
        self._marking.save(
            sheet, self._marking.outline(sheet, Figure.ELLIPSE, viewport.to_source(shown.centre))
        )

    def _nudge(self, across: int, down: int) -> None:
        """As the screen has it, however the film is turned."""
        self._reading.show_finding(finding := self._marking.in_hand())
        _, sheet, viewport = self._selected()
        step, (x, y) = _NUDGE_MM * viewport.px_per_mm, viewport.to_screen(finding.point)
        to_x, to_y = viewport.to_source((x + across * step, y + down * step))
        self._marking.save(sheet, moved(finding, to_x - finding.point[0], to_y - finding.point[1]))

    def _show_details(self) -> None:
        self._host.show_dialog(partial(ImageDetailsDialog, sheet=self._selected()[1]))

    def _show_menu(self) -> None:
        button = self._controls.menu
        QTimer.singleShot(0, button, lambda: button.menu().popup(button.mapToGlobal(button.rect().topLeft())))

    def _ask_step_order(self) -> None:
        desk = self._desk

        def save(order: Sequence[StepKind]) -> None:
            desk.set_step_order(order)
            self._host.preferences.steps[desk.reader] = tuple(order)
            self._host.remember()

        self._host.show_dialog(
            partial(StepOrderDialog, order=desk.step_order, save=lambda it: self._host.do(partial(save, it)))
        )

    def _toggle_cad_at_once(self) -> None:
        desk, preferences = self._desk, self._host.preferences
        desk.cad_at_once = not desk.cad_at_once
        preferences.cad_at_once = [name for name in preferences.cad_at_once if name != desk.reader]
        if desk.cad_at_once:
            preferences.cad_at_once.append(desk.reader)
            if desk.reading:
                desk.reading.shows_marks = True
        self._host.remember()


def _in_turn(*calls: Callable[[], object]) -> None:
    for call in calls:
        call()
