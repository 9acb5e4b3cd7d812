"""The mouse on the images. The left button does what the chosen tool says; the others never change."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QMouseEvent, QSinglePointEvent, QWheelEvent

from hub.workstation.desk import Desk
from hub.workstation.display.viewer import Pane
from hub.workstation.reading import DETAIL_SIDE_MM, Reading
from hub.workstation.ui.canvas import ImageCanvas
from shared.cases.events import Pin
from shared.imaging.geometry import Point

_CLICK_PX = 4  # a hand moves this much in a click
_WHEEL_NOTCH = 120
_DRAG_MM = (
    120  # this far across the glass doubles a window's width or the zoom; this far up, shifts one width
)


class Tool(Enum):
    WINDOW = "Window"
    PAN = "Pan"
    ZOOM = "Zoom"
    MAGNIFIER = "Magnify"
    RULER = "Ruler"
    DETAIL = "Detail"
    PIN = "Pin"


_BUTTON_TOOLS = {Qt.MouseButton.RightButton: Tool.WINDOW, Qt.MouseButton.MiddleButton: Tool.PAN}
CURSORS = {Tool.WINDOW: Qt.CursorShape.ArrowCursor, Tool.PAN: Qt.CursorShape.OpenHandCursor}
CURSORS |= {Tool.ZOOM: Qt.CursorShape.SizeVerCursor, Tool.MAGNIFIER: Qt.CursorShape.BlankCursor}


class Host(Protocol):
    desk: Desk | None
    tool: Tool

    def do(self, action: Callable[[], object]) -> None: ...
    def show_images(self) -> None: ...
    def place_pin(self, pin: Pin) -> None: ...


@dataclass
class _Drag:
    reading: Reading
    tool: Tool
    pane: Pane
    start: Point
    last: Point
    has_moved: bool = False


class Gestures(QObject):
    def __init__(self, canvas: ImageCanvas, host: Host) -> None:
        super().__init__(canvas)
        self._canvas, self._host = canvas, host
        self._drag: _Drag | None = None
        self._wheel = 0
        canvas.installEventFilter(self)

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind is QEvent.Type.Leave:
            self._canvas.set_lens(None)
        if not isinstance(event, QSinglePointEvent):
            return False
        reading = self._host.desk.reading if self._host.desk else None
        if self._drag and self._drag.reading is not reading:
            self._drag = None
            self._canvas.set_band(None)
        if reading is None:
            return False
        position = event.position() * self._canvas.devicePixelRatioF()
        at = position.x(), position.y()
        if isinstance(event, QWheelEvent):
            self._host.do(lambda: self._turn_wheel(reading, event, at))
        elif isinstance(event, QMouseEvent) and kind is QEvent.Type.MouseMove:
            self._move(at)
        elif kind is QEvent.Type.MouseButtonRelease:
            self._host.do(lambda: self._release(at))
        elif kind is QEvent.Type.MouseButtonPress:
            self._host.do(lambda: self._press(reading, event.button(), at))
        elif kind is QEvent.Type.MouseButtonDblClick and self._host.tool is not Tool.DETAIL:
            reading.viewer.alone = not reading.viewer.alone
            self._host.do(lambda: None)
        return isinstance(event, QWheelEvent)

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
        elif (pane := self._canvas.pane_at(at)) and pane.sheet:
            reading.viewer.select(pane.sheet)
            self._drag = _Drag(reading, _BUTTON_TOOLS.get(button, self._host.tool), pane, at, at)

    def _move(self, at: Point) -> None:
        drag = self._drag
        is_lens = (drag.tool if drag else self._host.tool) is Tool.MAGNIFIER
        self._canvas.set_lens(at if is_lens else None)
        if drag is None or is_lens:
            return
        if not drag.has_moved and max(abs(at[0] - drag.start[0]), abs(at[1] - drag.start[1])) < _CLICK_PX:
            return
        pane = self._canvas.pane_at(drag.start)
        if not (
            pane
            and pane.sheet
            and pane.viewport
            and drag.pane.sheet
            and pane.sheet.key == drag.pane.sheet.key
        ):
            return
        viewer, sheet, viewport = drag.reading.viewer, pane.sheet, pane.viewport
        dx, dy, span = at[0] - drag.last[0], at[1] - drag.last[1], _DRAG_MM * viewport.mount.px_per_mm
        ends = viewport.to_source(drag.start), viewport.to_source(at)
        match drag.tool:
            case Tool.WINDOW:
                viewer.adjust_window(-dy / span, dx / span)
            case Tool.PAN:
                viewer.pan(pane, dx, dy)
            case Tool.ZOOM:
                viewer.zoom(pane, 4 ** (-dy / span), drag.start)
            case Tool.RULER:
                rulers = viewer.look(sheet).rulers
                viewer.change(sheet, rulers=(*(rulers[:-1] if drag.has_moved else rulers), ends))
            case Tool.DETAIL:
                self._canvas.set_band((viewport, sheet.box_around(*ends)))
        drag.last, drag.has_moved = at, True
        self._host.show_images()

    def _release(self, at: Point) -> None:
        drag, self._drag, desk = self._drag, None, self._host.desk
        if not (drag and desk and (sheet := drag.pane.sheet) and (viewport := drag.pane.viewport)):
            return
        start, end = viewport.to_source(drag.start), viewport.to_source(at)
        is_on_film = viewport.rect_of(sheet.whole).holds(drag.start) and viewport.mount.frame.holds(
            drag.start
        )
        if drag.tool is Tool.DETAIL:
            self._canvas.set_band(None)
            if is_on_film:
                box = sheet.box_around(start, end, 1 if drag.has_moved else DETAIL_SIDE_MM / 2)
                desk.act(drag.reading.detail_request(sheet, box), sheet.case.id)
        elif drag.tool is Tool.PIN and is_on_film:
            self._host.place_pin(drag.reading.pin_at(sheet, start))
        elif drag.tool is Tool.RULER and not drag.has_moved:
            drag.reading.viewer.change(sheet, rulers=())
