"""One monitor's window: who is shown and how things stand on top, the images, and the tools below."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import QApplication, QHBoxLayout, QLabel, QSizePolicy, QToolBar, QVBoxLayout, QWidget

from hub.workstation.ui.board import Board
from hub.workstation.ui.controls import Controls
from hub.workstation.ui.monitors import Monitor
from shared.ui.theme import plain_label, say, set_role

_FULL_HEIGHT = 1800  # on a taller desktop, unscaled text is too small at arm's length
_SIDEBAR_LINES = 24


class _OneLine(QLabel):
    """Cut short rather than wrapped, so that nothing written here ever moves the images."""

    def __init__(self, role: str) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setMinimumWidth(1)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
            painter.drawText(self.rect(), self.alignment(), text)


class ReadingWindow(QWidget):
    closing = Signal(object)

    def __init__(self, controls: Controls, pixel_mm: float | None) -> None:
        super().__init__(windowTitle="telemammo")  # no patient's name, which the desktop would keep
        self._controls = controls
        self.board = Board(pixel_mm)
        self.patient, self.notice, self.alert = (
            _OneLine("strong"),
            _OneLine("warning"),
            plain_label(wrap=False),
        )
        self.notice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._top = QToolBar(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextOnly)
        self._top.addActions([controls.actions[name] for name in ("Previous case", "Next case")])
        self._bar: QToolBar | None = None
        self.desk_page, self._lock_row = QWidget(), QHBoxLayout()
        self._row, self._column, banner = QHBoxLayout(), QVBoxLayout(self.desk_page), QHBoxLayout()
        outer = QVBoxLayout(self)
        for layout in (outer, self._row, self._column):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(0)
        banner.setContentsMargins(10, 0, 4, 0)
        banner.setSpacing(16)
        for widget in (self.patient, self.notice, self.alert, self._top):
            banner.addWidget(widget, int(widget is self.notice))
        self._row.addWidget(self.board, 1)
        self._column.addLayout(banner)
        self._column.addLayout(self._row, 1)
        outer.addWidget(self.desk_page)
        outer.addLayout(self._lock_row)
        self.desk_page.addActions(list(controls.actions.values()))

    def occupy(self, monitor: Monitor) -> None:
        font = QFont(QApplication.font())
        font.setPointSizeF(max(font.pointSizeF(), 9) * (1.45 if monitor.area.height() > _FULL_HEIGHT else 1))
        self.setFont(font)
        if self._bar:
            self._column.removeWidget(self._bar)
            self._bar.deleteLater()
        self._bar = self._controls.bar(font)
        self._column.addWidget(self._bar)
        self.setWindowState(Qt.WindowState.WindowNoState)
        if monitor.screen:
            self.setScreen(monitor.screen)
        self.setGeometry(monitor.area)
        if monitor.screen:
            self.showMaximized()
        else:
            self.show()

    def hold(self, sidebar: QWidget, sign_in: QWidget, on_left: bool) -> None:
        """The sidebar goes at the outer edge, so that chest walls meet between the monitors."""
        self._row.insertWidget(0 if on_left else -1, sidebar)
        self._lock_row.addWidget(sign_in, 0, Qt.AlignmentFlag.AlignHCenter)
        for widget in (sidebar, sign_in):
            widget.setFixedWidth(_SIDEBAR_LINES * self.fontMetrics().height())
        sidebar.show()

    def show_status(self, patient: str, notice: str, alert: str, is_urgent: bool) -> None:
        self.patient.setText(patient)
        self.notice.setText(notice)
        say(self.alert, alert)
        set_role(self.alert, "warning" if is_urgent else "accent")

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closing.emit(event)
