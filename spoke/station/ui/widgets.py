"""Small widgets that several of the station's screens use."""

from collections.abc import Callable, Mapping
from html import escape
from typing import Any, TypeVar

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFrame,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, hbox, panel
from shared.ui.theme import button, literal

_Widget = TypeVar("_Widget", bound=QWidget)


class ElidedLabel(QLabel):
    """One line of plain text that ends in an ellipsis where it does not fit, and never widens its window."""

    def __init__(self, role: str = "", mode: Qt.TextElideMode = Qt.TextElideMode.ElideRight) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self._mode = mode
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            shown = self.fontMetrics().elidedText(self.text(), self._mode, self.width())
            painter.drawText(self.rect(), self.alignment(), shown)


class IconLabel(QLabel):
    """An icon that stands beside words, and says the same as their colour."""

    def __init__(self, side: int = design.ICON) -> None:
        super().__init__()
        self._shown = "", ""
        self.setFixedSize(side, side)

    def show_icon(self, name: str, colour: str) -> None:
        if (name, colour) != self._shown:
            self._shown = name, colour
            self.setPixmap(icon(name, colour).pixmap(self.size(), self.devicePixelRatioF()))


class ChoiceButtons(QWidget):
    """A few choices side by side, each one click away. None is chosen at first, and a second click unchooses."""

    changed = Signal()

    def __init__(self, choices: Mapping[str, Any], name: str) -> None:
        super().__init__()
        self._choices = choices
        self.buttons = {words: QPushButton(words, autoDefault=False) for words in choices}
        for words, each in self.buttons.items():
            each.setCheckable(True)
            each.setAccessibleName(f"{name}: {words}")
            each.clicked.connect(lambda is_on, words=words: self._choose(choices[words] if is_on else None))
        self.setLayout(hbox(*map(Grow, self.buttons.values()), spacing=design.GAP_SMALL))

    @property
    def value(self) -> Any:
        return next((self._choices[words] for words, each in self.buttons.items() if each.isChecked()), None)

    def show_value(self, value: Any) -> None:
        for words, each in self.buttons.items():
            each.setChecked(self._choices[words] == value)

    def _choose(self, value: Any) -> None:
        self.show_value(value)
        self.changed.emit()


def large_button(text: str, pressed: Callable[[], object], icon_name: str = "", key: str = "") -> QPushButton:
    """Return a button for one of the day's main steps. Its key works while it is in sight."""
    made = button(text, pressed)
    made.setObjectName("large")
    if icon_name:
        made.setIcon(icon(icon_name))
        made.setIconSize(QSize(design.ICON, design.ICON))
    if key:
        made.setShortcut(key)
        made.setToolTip(key)
    return made


def named(widget: _Widget, name: str) -> _Widget:
    """Return the widget, with the name that a screen reader gives it."""
    widget.setAccessibleName(name)
    return widget


def as_tooltip(text: str) -> str:
    """Return text for a tooltip, which would otherwise take it for markup."""
    return f"<p>{escape(text)}</p>" if text else ""


def card_frame() -> QFrame:
    frame = QFrame()
    frame.setObjectName("card")
    return frame


def check_box(text: str, is_checked: bool) -> QCheckBox:
    box = QCheckBox(literal(text))
    box.setChecked(is_checked)
    return box


def scroller(layout: QLayout, name: str) -> QScrollArea:
    """Return a frameless area that scrolls only if the layout does not fit."""
    area = named(QScrollArea(widgetResizable=True), name)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(panel(layout))
    return area


def keep_room(widget: QWidget) -> None:
    """Let a hidden widget keep its place, so that no neighbour moves under the mouse."""
    policy = widget.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    widget.setSizePolicy(policy)
