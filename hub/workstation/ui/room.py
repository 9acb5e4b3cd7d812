"""The windows on their monitors, as monitors come and go."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from hub.workstation.display.viewer import MonitorLayout
from hub.workstation.preferences import Preferences
from hub.workstation.ui import monitors
from hub.workstation.ui.controls import Controls
from hub.workstation.ui.host import MakeDialog
from hub.workstation.ui.monitors import Monitor
from hub.workstation.ui.sidebar import Sidebar
from hub.workstation.ui.strip import ThumbnailStrip
from hub.workstation.ui.window import MonitorWindow, ReadingWindow, SidebarWindow
from shared.errors import InputError, RefusedError
from shared.ui.theme import application


class Room(QObject):
    """Puts a window on each monitor, and the side panel, the strip and the toolbar in their windows."""

    placed = Signal()
    resized = Signal()
    closing = Signal(object)

    def __init__(
        self,
        new_window: Callable[[], ReadingWindow],
        panels: tuple[Sidebar, ThumbnailStrip, QWidget],
        controls: Controls,
        preferences: Preferences,
    ) -> None:
        """The last of `panels` is the form for signing in."""
        super().__init__()
        self._new_window, self._controls, self._preferences = new_window, controls, preferences
        self.sidebar, self.strip, self._sign_in = panels
        self.windows: list[ReadingWindow] = []
        self.sidebar_window: SidebarWindow | None = None
        self.dialog: QDialog | None = None
        self._monitors: Sequence[Monitor] = []
        self._third: Monitor | None = None

    def open(self) -> None:
        for signal in (application().screenAdded, application().screenRemoved):
            signal.connect(self._monitors_changed, Qt.ConnectionType.QueuedConnection)
        self._detect()

    def close(self) -> None:
        windows, self.windows, self.sidebar_window = self.all_windows, [], None
        for window in windows:
            window.close()
            window.deleteLater()

    @property
    def all_windows(self) -> list[MonitorWindow]:
        return [*self.windows, *filter(None, [self.sidebar_window])]

    @property
    def wall(self) -> MonitorLayout:
        return MonitorLayout(tuple(window.canvas.glass for window in self.windows), self._home)

    def place(self, chosen: Sequence[Monitor], third: Monitor | None = None) -> None:
        """The reading goes on where it was, whatever has become of the monitors."""
        self.show_dialog(None)
        before = self.all_windows
        self._monitors, self._third = chosen, third
        self.windows = self.windows[: len(chosen)] + [self._new_window() for _ in chosen[len(self.windows) :]]
        for window, monitor in zip(self.windows, chosen, strict=True):
            window.canvas.installEventFilter(self)
            window.occupy(monitor)
        home, other = self.windows[self._home], self.windows[self._home - 1]
        home.hold_sign_in(self._sign_in)
        home.hold_tools(self._controls.bar)
        self._controls.fit(home.scale)
        other.hold(self.strip, on_left=other is self.windows[0])
        self.strip.fit(other.line_px)
        self._place_sidebar(home, third if self._preferences.sidebar_apart else None)
        self._controls.bar.show()
        self.strip.show()
        for each in self.all_windows:
            if each not in before:
                each.closing.connect(self.closing)
        for each in before:
            if each not in self.all_windows:
                each.hide()
                each.deleteLater()
        self.placed.emit()
        home.activateWindow()

    def swap(self) -> None:
        if len(self.windows) == 1:
            raise RefusedError("There is only one monitor.")
        self._preferences.swapped = not self._preferences.swapped
        self.place(self._monitors, self._third)

    # The side panel and the strip

    @property
    def is_folded(self) -> bool:
        return self._preferences.sidebar_folded and self.sidebar_window is None

    def fold(self) -> None:
        """Fold the side panel away, or bring it back."""
        if self.sidebar_window:
            raise RefusedError("The side panel has a monitor of its own.")
        self._preferences.sidebar_folded = not self._preferences.sidebar_folded
        self.sidebar.setVisible(not self.is_folded)

    def unfold(self) -> None:
        if self.is_folded:
            self.fold()

    def move_sidebar(self) -> None:
        """Move the side panel to the third monitor, or back beside the images."""
        if self._third is None:
            raise RefusedError("There is no third monitor.")
        self._preferences.sidebar_apart = not self._preferences.sidebar_apart
        self.place(self._monitors, self._third)

    def focus_strip(self) -> None:
        self.strip.activateWindow()
        self.strip.list.setFocus(Qt.FocusReason.TabFocusReason)

    def _place_sidebar(self, home: ReadingWindow, monitor: Monitor | None) -> None:
        if monitor:
            self.sidebar_window = self.sidebar_window or SidebarWindow(list(self._controls.actions.values()))
            self.sidebar_window.occupy(monitor)
            self.sidebar_window.hold(self.sidebar)
            self.sidebar.fit(None)
        else:
            self.sidebar_window = None
            home.hold(self.sidebar, on_left=home is not self.windows[-1])
            self.sidebar.fit(home.line_px, home.width())
        self.sidebar.setVisible(not self.is_folded)

    # The whole room

    def toggle_full_screen(self) -> None:
        for window in self.windows:
            window.setWindowState(window.windowState() ^ Qt.WindowState.WindowFullScreen)

    def show_dialog(self, make: MakeDialog | None) -> None:
        """One at a time. With None it is closed, as are open menus."""
        while popup := QApplication.activePopupWidget():
            popup.close()
        if self.dialog:
            self.dialog.reject()
        if make:
            self.dialog = make(self.sidebar.window())
            self.dialog.finished.connect(self._drop_dialog)
            self.dialog.show()

    def save_picture(self, path: Path) -> None:
        shots = [window.grab().toImage() for window in self.all_windows]
        width, height = sum(shot.width() for shot in shots), max(shot.height() for shot in shots)
        picture, corner = QImage(width, height, QImage.Format.Format_RGB32), QPoint()
        picture.fill(Qt.GlobalColor.black)
        with QPainter(picture) as painter:
            for shot in shots:
                shot.setDevicePixelRatio(1)
                painter.drawImage(corner, shot)
                corner += QPoint(shot.width(), 0)
        if not picture.save(str(path)):
            raise InputError(f"{path} cannot be written. Name a .png file in a folder that exists.")

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.DevicePixelRatioChange):
            self.resized.emit()
        return False

    @property
    def _home(self) -> int:
        return monitors.overview_position(self._monitors, self._preferences.swapped)

    def _drop_dialog(self) -> None:
        if self.dialog:
            self.dialog.deleteLater()
            self.dialog = None

    def _monitors_changed(self) -> None:
        if self.windows:
            self._detect()

    def _detect(self) -> None:
        for screen in QApplication.screens():  # a monitor may be turned, or its resolution changed
            screen.geometryChanged.connect(self._monitors_changed, Qt.ConnectionType.UniqueConnection)
        if found := monitors.detect():
            self.place(monitors.for_reading(found), monitors.for_worklist(found))
