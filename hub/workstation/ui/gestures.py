"""The mouse on the images. The left button does what the chosen tool says; the others never change."""

import math
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDragMoveEvent, QDropEvent, QMouseEvent, QSinglePointEvent, QWheelEvent

from hub.workstation.display.cues import Cue
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import Pane
from hub.workstation.display.viewport import Viewport
from hub.workstation.marking import moved
from hub.workstation.reading import DETAIL_SIDE_MM, Reading
from hub.workstation.ui.canvas import ImageCanvas
from hub.workstation.ui.host import Host, Tool
from hub.workstation.ui.strip import dragged_key
from shared.cases.findings import Figure, Finding
from shared.imaging.geometry import Point

_CLICK_PX = 4  # a hand moves this much in a click
_GRIP_MM = 2.5  # on the glass
_WHEEL_NOTCH = 120
_DRAG_MM = (
    120  # this far across the glass doubles a window's width or the zoom; this far up, shifts one width
)

_BUTTON_TOOLS = {Qt.MouseButton.RightButton: Tool.WINDOW, Qt.MouseButton.MiddleButton: Tool.PAN}
_FIGURES = {Tool.ELLIPSE: Figure.ELLIPSE, Tool.ARROW: Figure.ARROW}
_CURSORS = {Tool.WINDOW: Qt.CursorShape.ArrowCursor, Tool.PAN: Qt.CursorShape.OpenHandCursor}
_CURSORS |= {Tool.ZOOM: Qt.CursorShape.SizeVerCursor, Tool.MAGNIFIER: Qt.CursorShape.BlankCursor}


def cursor_for(tool: Tool) -> Qt.CursorShape:
    """Return the pointer's shape for a tool."""
    return _CURSORS.get(tool, Qt.CursorShape.CrossCursor)


@dataclass
class _Drag:
    reading: Reading
    tool: Tool
    pane: Pane
    start: Point
    last: Point
    points: bool = False
    """The left button, with a tool that can take hold of findings and CAD marks."""
    held: Finding | None = None
    grip: str | None = None
    """The field of `held` that follows the pointer. With None, all of it does."""
    has_moved: bool = False


class Gestures(QObject):
    """Turns the mouse's events on one canvas into changes to the reading."""

    def __init__(self, canvas: ImageCanvas, host: Host) -> None:
        super().__init__(canvas)
        self._canvas, self._host = canvas, host
        self._drag: _Drag | None = None
        self._wheel = 0
        canvas.setAcceptDrops(True)
        canvas.installEventFilter(self)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind is QEvent.Type.Leave:
            self._canvas.set_lens(None)
        if not isinstance(event, QSinglePointEvent | QDropEvent):
            return False
        reading = self._host.desk.reading if self._host.desk else None
        if self._drag and self._drag.reading is not reading:
            self._drag = None
            self._canvas.set_band(None)
        if reading is None:
            return False
        position = event.position() * self._canvas.devicePixelRatioF()
        at = position.x(), position.y()
        if isinstance(event, QDropEvent):
            self._take_drop(reading, event, at)
        elif isinstance(event, QWheelEvent):
            self._host.do(lambda: self._turn_wheel(reading, event, at))
        elif isinstance(event, QMouseEvent) and kind is QEvent.Type.MouseMove:
            self._move(reading, at)
        elif kind is QEvent.Type.MouseButtonRelease:
            if self._drag:  # or the reason why the press was refused would be wiped
                self._host.do(lambda: self._release(at))
        elif kind is QEvent.Type.MouseButtonPress:
            self._host.do(lambda: self._press(reading, event.button(), at))
        elif kind is QEvent.Type.MouseButtonDblClick and self._host.tool is not Tool.DETAIL:
            reading.viewer.alone = not reading.viewer.alone
            self._host.do(lambda: None)
        return isinstance(event, QWheelEvent | QDropEvent)

    def _take_drop(self, reading: Reading, event: QDropEvent, at: Point) -> None:
        sheet, pane = reading.viewer.sheets.get(dragged_key(event.mimeData())), self._canvas.pane_at(at)
        event.setAccepted(sheet is not None)
        if sheet and not isinstance(event, QDragMoveEvent):
            self._host.do(
                partial(reading.viewer.put, sheet, pane.slot if pane and not pane.is_enlargement else None)
            )

    def _turn_wheel(self, reading: Reading, event: QWheelEvent, at: Point) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            if pane := self._canvas.pane_at(at):
                reading.viewer.zoom(pane, 1.25 ** (event.angleDelta().y() / _WHEEL_NOTCH), at)
            return
        self._wheel += event.angleDelta().y()  # a touchpad sends a notch in many parts
        if abs(self._wheel) >= _WHEEL_NOTCH:
            reading.viewer.advance(-1 if self._wheel > 0 else 1)
            self._wheel = 0

    def _press(self, reading: Reading, button: Qt.MouseButton, at: Point) -> None:
        if button in (Qt.MouseButton.BackButton, Qt.MouseButton.ForwardButton):
            reading.viewer.advance(1 if button is Qt.MouseButton.ForwardButton else -1)
        elif (pane := self._canvas.pane_at(at)) and pane.sheet and pane.viewport:
            reading.viewer.select(pane.sheet)
            drag = _Drag(reading, _BUTTON_TOOLS.get(button, self._host.tool), pane, at, at)
            drag.points = button is Qt.MouseButton.LeftButton and self._can_point()
            if drag.tool in _FIGURES:
                start = pane.viewport.to_source(at)
                drag.held, drag.grip = (
                    reading.marking.outline(pane.sheet, _FIGURES[drag.tool], start, start),
                    "end",
                )
            elif drag.points:
                drag.held, drag.grip = _grip_at(reading, pane.viewport, at)
            self._drag = drag

    def _can_point(self) -> bool:
        return self._host.tool is Tool.WINDOW and bool(self._host.desk and self._host.desk.answering)

    def _cue_at(self, reading: Reading, at: Point) -> Cue | None:
        pane = self._canvas.pane_at(at)
        if not (pane and pane.sheet and pane.viewport and pane.viewport.mount.frame.holds(at)):
            return None
        return self._canvas.tagged_cue_at(at) or reading.cue_at(pane.sheet, pane.viewport.to_source(at))

    def _move(self, reading: Reading, at: Point) -> None:
        drag = self._drag
        is_lens = (drag.tool if drag else self._host.tool) is Tool.MAGNIFIER
        self._canvas.set_lens(at if is_lens else None)
        if drag is None and self._can_point():
            cue = self._cue_at(reading, at)
            is_offered = bool(cue and not reading.marking.accepted(cue))
            self._canvas.setCursor(
                Qt.CursorShape.PointingHandCursor if is_offered else cursor_for(Tool.WINDOW)
            )
            self._canvas.setToolTip("Click to accept this mark as a finding" if is_offered else "")
        if drag is None or is_lens:
            return
        if not drag.has_moved and max(abs(at[0] - drag.start[0]), abs(at[1] - drag.start[1])) < _CLICK_PX:
            return
        pane, pressed = self._canvas.pane_at(drag.start), drag.pane.sheet
        if pane and pane.sheet and pane.viewport and pressed and pane.sheet.key == pressed.key:
            self._follow(drag, pane, pane.viewport, at)
            drag.last, drag.has_moved = at, True
            self._host.show_images()

    def _follow(self, drag: _Drag, pane: Pane, viewport: Viewport, at: Point) -> None:
        reading, viewer, sheet = drag.reading, drag.reading.viewer, viewport.mount.sheet
        dx, dy, span = at[0] - drag.last[0], at[1] - drag.last[1], _DRAG_MM * viewport.mount.px_per_mm
        start, end = viewport.to_source(drag.start), viewport.to_source(at)
        if drag.held and drag.grip:
            reading.marking.sketch = drag.held.model_copy(update={drag.grip: end})
        elif drag.held:
            reading.marking.sketch = moved(drag.held, end[0] - start[0], end[1] - start[1])
        elif drag.tool is Tool.WINDOW:
            viewer.adjust_window(-dy / span, dx / span)
        elif drag.tool is Tool.PAN:
            viewer.pan(pane, dx, dy)
        elif drag.tool is Tool.ZOOM:
            viewer.zoom(pane, 4 ** (-dy / span), drag.start)
        elif drag.tool is Tool.RULER:
            rulers = reading.rulers_on(sheet)
            reading.draft.rulers[sheet.key] = (*(rulers[:-1] if drag.has_moved else rulers), (start, end))
        elif drag.tool is Tool.DETAIL:
            self._canvas.set_band((viewport, sheet.box_around(start, end)))

    def _release(self, at: Point) -> None:
        drag, self._drag, desk = self._drag, None, self._host.desk
        if not (drag and desk and (sheet := drag.pane.sheet) and (viewport := drag.pane.viewport)):
            return
        reading, marking = drag.reading, drag.reading.marking
        start, end = viewport.to_source(drag.start), viewport.to_source(at)
        is_on_film = viewport.rect_of(sheet.whole).holds(drag.start) and viewport.mount.frame.holds(
            drag.start
        )
        sketch, marking.sketch = marking.sketch, None
        if drag.tool in _FIGURES:
            reading.shows_findings = True
            marking.save(sheet, sketch or marking.outline(sheet, _FIGURES[drag.tool], start))
            self._host.take_tool(Tool.WINDOW)
        elif sketch:
            marking.save(sheet, sketch)
        elif drag.points and not drag.has_moved:
            self._click(reading, sheet, start, at)
        elif drag.tool is Tool.DETAIL:
            self._canvas.set_band(None)
            if is_on_film:
                box = sheet.box_around(start, end, 1 if drag.has_moved else DETAIL_SIDE_MM / 2)
                desk.act(reading.detail_request(sheet, box), sheet.case.id)
        elif drag.tool is Tool.PIN and is_on_film:
            self._host.place_pin(reading.pin_at(sheet, start))
        elif drag.tool is Tool.RULER and drag.has_moved:
            reading.finish_ruler(sheet)
        elif drag.tool is Tool.RULER:
            reading.clear_rulers(sheet, start)

    def _click(self, reading: Reading, sheet: Sheet, point: Point, at: Point) -> None:
        finding = reading.marking.at(sheet, point) if reading.shows_findings else None
        cue = self._cue_at(reading, at)
        if finding and not self._canvas.tagged_cue_at(at):
            reading.marking.selected_id = finding.id
        elif cue:
            reading.accept(cue)
        elif (selected := reading.marking.lesion) and selected.side is not sheet.side:
            reading.marking.selected_id = (
                None  # so that orders follow the breast that the reader has turned to
            )


def _grip_at(reading: Reading, viewport: Viewport, at: Point) -> tuple[Finding | None, str | None]:
    """The selected finding, if the pointer is on it, and which of its points."""
    sheet, finding = viewport.mount.sheet, reading.marking.selected
    if finding is None or finding not in reading.findings_on(sheet):
        return None, None
    for grip in ("end", "start", "nipple"):
        point = getattr(finding, grip)
        if point and math.dist(viewport.to_screen(point), at) <= _GRIP_MM * viewport.mount.px_per_mm:
            return finding, grip
    return (finding if reading.marking.at(sheet, viewport.to_source(at)) == finding else None), None
