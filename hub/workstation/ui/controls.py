"""The commands as Qt actions, and the bar, the menus and the sheet of keys that are made of them."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import (
    QDialog,
    QGridLayout,
    QHBoxLayout,
    QMenu,
    QToolBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from hub.workstation.display.presentation import voi_choices
from hub.workstation.study_session import StudyReading
from hub.workstation.ui.commands import Command, Commands
from hub.workstation.ui.gateway import jobs_offered
from shared.cases import formatting
from shared.cases.events import CadState
from shared.errors import RefusedError
from shared.ui.theme import literal, plain_label

if TYPE_CHECKING:
    from hub.workstation.ui.workstation import Workstation

_BAR = (
    ("Window", "Pan", "Zoom", "Magnify", "Ruler", "Detail"),
    ("Fit", "1:1", "Invert", "Flip", "Rotate", "Move"),
    ("CAD", "Next mark", "Outlines"),
)
_CLINICAL = ("Previous case", "Next case", "Search", "Write", "Detail", "Ask for view", "Ask for original")
_ARROWS = {"Previous step": "◀", "Next step": "▶"}


class Controls(QObject):
    _step_changed = Signal(str)

    def __init__(self, station: "Workstation") -> None:
        super().__init__(station)
        self._station = station
        self._groups = Commands(station).groups
        self._commands = {command.name: command for group in self._groups.values() for command in group}
        self.actions = {name: self._action(command) for name, command in self._commands.items()}

    def bar(self) -> QToolBar:
        bar = QToolBar(movable=False, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        bar.addAction(self.actions["Previous step"])
        steps = _StepButton()
        _add_menu(bar, steps, self._fill_steps)
        self._step_changed.connect(steps.setText)
        bar.addAction(self.actions["Next step"])
        for group in _BAR:
            bar.addSeparator()
            bar.addActions([self.actions[name] for name in group])
        return bar

    def top_bar(self) -> QToolBar:
        """Its menu holds every command, for screens too narrow for the other bar."""
        bar = QToolBar(movable=False, toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        bar.addActions([self.actions[name] for name in ("Previous case", "Next case")])
        more = QToolButton()
        more.setText("Menu")
        _add_menu(bar, more, self._fill_more)
        return bar

    def refresh(self) -> None:
        reading = self._station.reading
        for name, command in self._commands.items():
            if command.is_on:
                try:
                    self.actions[name].setChecked(bool(command.is_on()))
                except RefusedError:
                    self.actions[name].setChecked(False)
        badge, step = "CAD", "No case"
        if reading:
            viewer, tiles = reading.viewer, reading.viewer.tile_count
            step = viewer.step.title + (f" {viewer.tile + 1}/{tiles}" if tiles > 1 else "")
            badge = formatting.cad(reading.case.summary())
            if isinstance(reading, StudyReading):
                is_cued = reading.case.cad.state is CadState.DONE
                badge = formatting.count(len(reading.cues), "cue") if is_cued else "No cues"
            if reading.cues and reading.case.cad.state is not CadState.DONE:
                badge += f", {formatting.count(len(reading.cues), 'mark')} so far"
        for name in _CLINICAL:
            self.actions[name].setEnabled(not (self._station.desk and self._station.desk.study.offer))
        self.actions["CAD"].setIconText(badge)
        self.actions["Next mark"].setEnabled(bool(reading and reading.cues))
        self._step_changed.emit(literal(step))

    def sheet_of_keys(self, parent: QWidget) -> QDialog:
        sheet = QDialog(parent)
        sheet.setWindowTitle("Keys")
        columns, groups = QHBoxLayout(sheet), list(self._groups.items())
        columns.setSpacing(24)
        for some in (groups[:3], groups[3:5], groups[5:]):
            column, grid = QVBoxLayout(), QGridLayout()
            grid.setVerticalSpacing(3)
            for title, commands in some:
                grid.addWidget(plain_label(title, "strong", wrap=False), grid.rowCount(), 0, 1, 2)
                for command in commands:
                    grid.addWidget(plain_label(_keys(command), "accent", wrap=False), grid.rowCount(), 0)
                    grid.addWidget(plain_label(command.words, wrap=False), grid.rowCount() - 1, 1)
                grid.setRowMinimumHeight(grid.rowCount(), 12)
            column.addLayout(grid)
            column.addStretch()
            columns.addLayout(column)
        return sheet

    def _action(self, command: Command) -> QAction:
        action = QAction(command.words, self, checkable=command.is_on is not None)
        action.setIconText(_ARROWS.get(command.name, command.name))
        action.setToolTip(f"{command.words}: {_keys(command)}")
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.triggered.connect(lambda: self._station.do(command.run))
        return action

    def _fill_steps(self, menu: QMenu) -> None:
        if reading := self._station.reading:
            for step in reading.viewer.steps:
                self._offer(menu, step.title, partial(reading.viewer.go_to_title, step.title))

    def _fill_more(self, menu: QMenu) -> None:
        reading = self._station.reading
        for title, commands in self._groups.items():
            group = menu.addMenu(title)
            group.addActions([self.actions[command.name] for command in commands])
            if title == "Grey scale" and reading and reading.viewer.selected:
                group.addSeparator()
                for name, _ in voi_choices(reading.viewer.selected)[1:]:
                    self._offer(group, name, partial(reading.viewer.choose_voi, name))
        menu.addSeparator()
        for words, dialog in jobs_offered(self._station.desk):
            self._offer(menu, words, partial(self._station.room.show_dialog, dialog))

    def _offer(self, menu: QMenu, words: str, run: Callable[[], object]) -> None:
        menu.addAction(literal(words)).triggered.connect(lambda: self._station.do(run))


class _StepButton(QToolButton):
    """Of one width whatever it says, or the arrow beside it would move at each step."""

    def sizeHint(self) -> QSize:
        return QSize(13 * self.fontMetrics().height(), super().sizeHint().height())


def _add_menu(bar: QToolBar, button: QToolButton, fill: Callable[[QMenu], None]) -> None:
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    menu = QMenu(button)

    def refill() -> None:
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        menu.clear()
        fill(menu)

    menu.aboutToShow.connect(refill)
    button.setMenu(menu)
    bar.addWidget(button)


def _keys(command: Command) -> str:
    return " or ".join(
        QKeySequence(key).toString(QKeySequence.SequenceFormat.NativeText) for key in command.keys
    )
