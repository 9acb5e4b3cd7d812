"""The windows on their monitors, as monitors come and go."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QApplication, QDialog, QWidget

from hub.workstation.display.viewer import MonitorLayout
from hub.workstation.ui import monitors
from hub.workstation.ui.monitors import Monitor
from hub.workstation.ui.window import ReadingWindow
from shared.errors import InputError, RefusedError
from shared.ui.theme import application


class Room(QObject):
    placed = Signal()
    resized = Signal()

    def __init__(
        self, new_window: Callable[[], ReadingWindow], sidebar: QWidget, sign_in: QWidget, swapped: bool
    ) -> None:
        super().__init__()
        self._new_window, self._sidebar, self._sign_in = new_window, sidebar, sign_in
        self.swapped = swapped
        self.windows: list[ReadingWindow] = []
        self.dialog: QDialog | None = None
        self._monitors: Sequence[Monitor] = []

    def open(self) -> None:
        for signal in (application().screenAdded, application().screenRemoved):
            signal.connect(self._monitors_changed, Qt.ConnectionType.QueuedConnection)
        self._detect()

    def close(self) -> None:
        windows, self.windows = self.windows, []
        for window in windows:
            window.close()
            window.deleteLater()

    @property
    def wall(self) -> MonitorLayout:
        return MonitorLayout(tuple(window.canvas.glass for window in self.windows), self._home)

    def place(self, chosen: Sequence[Monitor]) -> None:
        """The reading goes on where it was, whatever has become of the monitors."""
        self.show_dialog(None)
        windows = self.windows + [self._new_window() for _ in chosen[len(self.windows) :]]
        self._monitors, self.windows, spare = chosen, windows[: len(chosen)], windows[len(chosen) :]
        for window, monitor in zip(self.windows, chosen, strict=True):
            window.canvas.installEventFilter(self)
            window.occupy(monitor)
        home = self.windows[self._home]
        home.hold(self._sidebar, self._sign_in, on_left=home is not self.windows[-1])
        for window in spare:
            window.hide()
            window.deleteLater()
        self.placed.emit()
        home.activateWindow()

    def swap(self) -> None:
        if len(self.windows) == 1:
            raise RefusedError("There is only one monitor.")
        self.swapped = not self.swapped
        self.place(self._monitors)

    def toggle_full_screen(self) -> None:
        for window in self.windows:
            window.setWindowState(window.windowState() ^ Qt.WindowState.WindowFullScreen)

    def show_dialog(self, make: Callable[[QWidget], QDialog] | None) -> None:
        """One at a time. With None it is closed, as are open menus."""
        while popup := QApplication.activePopupWidget():
            popup.close()
        if self.dialog:
            self.dialog.reject()
        if make:
            self.dialog = make(self.windows[self._home])
            self.dialog.finished.connect(self._drop_dialog)
            self.dialog.show()

    def save_picture(self, path: Path) -> None:
        shots = [window.grab().toImage() for window in self.windows]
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
        return monitors.overview_position(self._monitors, self.swapped)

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
            self.place(found)
