"""The commands as Qt actions, and the toolbar, the menus and the sheet of keys that are made of them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QDialog, QGridLayout, QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from hub.workstation.display.presentation import voi_choices
from hub.workstation.reading import Reading
from hub.workstation.ui.gateway import jobs_offered
from hub.workstation.ui.host import Host
from shared.errors import RefusedError
from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import literal, plain_label

_BAR = (
    ("Window", "Pan", "Zoom", "Magnify"),
    ("Ruler", "Mark", "Arrow", "Detail"),
    ("Fit", "1:1", "Invert", "Prior"),
    ("Next mark", "CAD"),
)
_BAR_END = ("Previous case", "Next case", "Side panel")


class Command(NamedTuple):
    """One thing that a key, a button or a menu does."""

    name: str
    keys: tuple[str, ...]
    words: str
    run: Callable[[], object]
    is_on: Callable[[], object] | None = None
    icon: str = ""
    is_clinical: bool = False
    """It has no place in a reader study."""


class Controls(QObject):
    """Every command as an action, and the one toolbar."""

    def __init__(self, host: Host, parent: QObject) -> None:
        super().__init__(parent)
        self._host = host
        self._groups: Mapping[str, Sequence[Command]] = {}
        self._commands: dict[str, Command] = {}
        self.actions: dict[str, QAction] = {}
        self.bar = QToolBar(movable=False)
        self.bar.setAccessibleName("Tools")
        self.steps, self.menu = _SteadyButton(14), QToolButton()

    def build(self, groups: Mapping[str, Sequence[Command]]) -> None:
        self._groups = groups
        self._commands = {command.name: command for group in groups.values() for command in group}
        self.actions |= {name: self._action(command) for name, command in self._commands.items()}
        self._add("Previous step")
        self._add_menu(self.steps, "Go to a step", self._fill_steps)
        self._add("Next step")
        for group in _BAR:
            self.bar.addSeparator()
            self._add(*group)
        cad = self.bar.widgetForAction(self.actions["CAD"])
        assert isinstance(cad, QToolButton)
        cad.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        space = QWidget()
        space.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.bar.addWidget(space)
        self._add(*_BAR_END)
        self.menu.setIcon(icon("menu"))
        self._add_menu(self.menu, "Every command (F10)", self._fill_more)

    def fit(self, scale: float) -> None:
        size = QSize(design.ICON, design.ICON) * scale
        self.bar.setIconSize(size)
        self.menu.setIconSize(size)

    def refresh(self) -> None:
        desk, reading = self._host.desk, self._reading
        for name, command in self._commands.items():
            self.actions[name].setEnabled(not (command.is_clinical and desk and desk.study.offer))
            if command.is_on:
                try:
                    self.actions[name].setChecked(bool(command.is_on()))
                except RefusedError:
                    self.actions[name].setChecked(False)
        self.actions["CAD"].setIconText(reading.cad_words if reading else "CAD")
        self.steps.setText(literal(reading.viewer.place if reading else "No case"))

    def sheet_of_keys(self, parent: QWidget) -> QDialog:
        sheet = QDialog(parent)
        sheet.setWindowTitle("Keys")
        rows = sum(len(commands) + 2 for commands in self._groups.values())
        grids = [QGridLayout()]
        for title, commands in self._groups.items():
            if grids[-1].rowCount() + len(commands) / 2 > rows / 3 and len(grids) < 3:
                grids.append(QGridLayout())
            grid = grids[-1]
            grid.setVerticalSpacing(2)
            grid.addWidget(plain_label(title, "strong", wrap=False), grid.rowCount(), 0, 1, 2)
            for command in commands:
                grid.addWidget(plain_label(_keys(command), "accent", wrap=False), grid.rowCount(), 0)
                grid.addWidget(plain_label(command.words, wrap=False), grid.rowCount() - 1, 1)
            grid.setRowMinimumHeight(grid.rowCount(), design.GAP)
        sheet.setLayout(hbox(*(vbox(grid, Grow()) for grid in grids), margins=None, spacing=design.GAP_LARGE))
        return sheet

    @property
    def _reading(self) -> Reading | None:
        return self._host.desk.reading if self._host.desk else None

    def _action(self, command: Command) -> QAction:
        action = QAction(command.words, self, checkable=command.is_on is not None)
        if command.icon:
            action.setIcon(icon(command.icon))
            action.setIconVisibleInMenu(command.is_on is None)  # or it would hide the tick
        action.setToolTip(f"{command.words}: {_keys(command)}")
        action.setShortcuts([QKeySequence(key) for key in command.keys])
        action.triggered.connect(lambda: self._host.do(command.run))
        return action

    def _add(self, *names: str) -> None:
        for name in names:
            self.bar.addAction(self.actions[name])
            self.bar.widgetForAction(self.actions[name]).setAccessibleName(self._commands[name].words)

    def _add_menu(self, button: QToolButton, words: str, fill: Callable[[QMenu], None]) -> None:
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.setAccessibleName(words)
        button.setToolTip(words)
        menu = QMenu(button)

        def refill() -> None:
            for old in menu.findChildren(QMenu):
                old.deleteLater()
            menu.clear()
            fill(menu)

        menu.aboutToShow.connect(refill)
        button.setMenu(menu)
        self.bar.addWidget(button)

    def _fill_steps(self, menu: QMenu) -> None:
        if reading := self._reading:
            for step in reading.viewer.steps:
                self._offer(menu, step.title, partial(reading.viewer.go_to_title, step.title))
        menu.addSeparator()
        menu.addAction(self.actions["Order of steps"])

    def _fill_more(self, menu: QMenu) -> None:
        for title, commands in self._groups.items():
            menu.addMenu(title).addActions([self.actions[command.name] for command in commands])
        if (
            (reading := self._reading)
            and reading.viewer.selected
            and (own := voi_choices(reading.viewer.selected)[1:])
        ):
            windows = menu.addMenu("The file's own windows")
            for name, _ in own:
                self._offer(windows, name, partial(reading.viewer.choose_voi, name))
        menu.addSeparator()
        for words, dialog in jobs_offered(self._host.desk):
            self._offer(menu, words, partial(self._host.show_dialog, dialog))

    def _offer(self, menu: QMenu, words: str, run: Callable[[], object]) -> None:
        menu.addAction(literal(words)).triggered.connect(lambda: self._host.do(run))


class _SteadyButton(QToolButton):
    """Of one width whatever it says, or the arrow beside it would move at each step."""

    def __init__(self, width_lines: int) -> None:
        super().__init__()
        self._width_lines = width_lines

    def sizeHint(self) -> QSize:
        return QSize(self._width_lines * self.fontMetrics().height(), super().sizeHint().height())


def _keys(command: Command) -> str:
    return QKeySequence(command.keys[0]).toString(QKeySequence.SequenceFormat.NativeText)
