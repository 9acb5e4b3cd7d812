"""What the panels, the commands and the mouse may ask of the workstation that holds them."""

from collections.abc import Callable
from enum import Enum
from typing import Protocol

from PySide6.QtWidgets import QDialog, QWidget

from hub.workstation.desk import Desk
from hub.workstation.preferences import Preferences
from shared.cases.events import Pin

MakeDialog = Callable[[QWidget], QDialog]


class Tool(Enum):
    """What the left button does on an image."""

    WINDOW = "Window"
    PAN = "Pan"
    ZOOM = "Zoom"
    MAGNIFIER = "Magnify"
    RULER = "Ruler"
    ELLIPSE = "Ellipse"
    ARROW = "Arrow"
    DETAIL = "Detail"
    PIN = "Pin"


class Host(Protocol):
    """The workstation, as its parts see it."""

    desk: Desk | None
    tool: Tool
    shows_pattern: bool
    preferences: Preferences

    def do(self, action: Callable[[], object]) -> None: ...
    def show_images(self) -> None: ...
    def show_dialog(self, make: MakeDialog | None) -> None: ...
    def take_tool(self, tool: Tool) -> None: ...
    def place_pin(self, pin: Pin) -> None: ...
    def escape(self) -> None: ...
    def focus_images(self) -> None: ...
    def lock(self, reason: str) -> None: ...
    def remember(self) -> None: ...
