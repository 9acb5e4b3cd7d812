"""Rows (`hbox`) and columns (`vbox`) of widgets, written as they look."""

from typing import NamedTuple, TypeVar

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QBoxLayout, QFrame, QHBoxLayout, QLayout, QScrollArea, QVBoxLayout, QWidget

_Box = TypeVar("_Box", bound=QBoxLayout)


class Grow(NamedTuple):
    """An item that takes this share of the spare room. With no item, it is empty space."""

    item: QWidget | QLayout | None = None
    share: int = 1


class Aligned(NamedTuple):
    """A widget with its alignment in a box layout."""

    widget: QWidget
    to: Qt.AlignmentFlag


Item = QWidget | QLayout | Grow | Aligned
Margins = int | tuple[int, int, int, int] | None
"""With None, the style's."""


def hbox(*items: Item, margins: Margins = 0, spacing: int = -1) -> QHBoxLayout:
    """Return a layout with the items side by side."""
    return _filled(QHBoxLayout(), items, margins, spacing)


def vbox(*items: Item, margins: Margins = 0, spacing: int = -1) -> QVBoxLayout:
    """Return a layout with the items one above another."""
    return _filled(QVBoxLayout(), items, margins, spacing)


def panel(layout: QLayout) -> QWidget:
    """Return a widget of a layout, so that all of it can be hidden or disabled at once."""
    holder = QWidget()
    holder.setLayout(layout)
    return holder


class ScrollingPanel(QScrollArea):
    """A layout that scrolls up and down when it does not fit. If `fitted`, it takes no more height than it needs."""

    def __init__(self, layout: QLayout, accessible_name: str, fitted: bool = False) -> None:
        super().__init__(widgetResizable=True)
        self._content, self._is_fitted = layout, fitted
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName(accessible_name)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(1)
        self.setWidget(panel(layout))

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize) and self._is_fitted:
            needed = self._content.heightForWidth(self.viewport().width())
            self.setMaximumHeight(max(needed, self._content.minimumSize().height()))
        return super().viewportEvent(event)


def _filled(box: _Box, items: tuple[Item, ...], margins: Margins, spacing: int) -> _Box:
    box.setSpacing(spacing)
    if margins is not None:
        box.setContentsMargins(*(margins,) * 4 if isinstance(margins, int) else margins)
    for each in items:
        item, share = each if isinstance(each, Grow) else (each, 0)
        if isinstance(item, Aligned):
            box.addWidget(item.widget, 0, item.to)
        elif isinstance(item, QWidget):
            box.addWidget(item, share)
        elif isinstance(item, QLayout):
            box.addLayout(item, share)
        else:
            box.addStretch(share)
    return box
