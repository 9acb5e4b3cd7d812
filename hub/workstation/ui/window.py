"""One monitor's window: who is shown and how things stand on top, the images, and the tools below."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QCloseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QLabel,
    QSizePolicy,
    QWidget,
)

from hub.workstation.banner import Banner
from hub.workstation.ui.canvas import ImageCanvas
from hub.workstation.ui.controls import Controls
from hub.workstation.ui.monitors import Monitor
from shared.ui.layouts import Grow, hbox, panel, vbox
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
        self.canvas = ImageCanvas(pixel_mm)
        self.patient, self.contents, self.notice = _OneLine("strong"), _OneLine("dim"), _OneLine("warning")
        self.alert = plain_label(wrap=False)
        for each in (self.contents, self.notice):
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._top = controls.top_bar()
        self._top.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        words = self.patient, Grow(self.contents), Grow(self.notice), self.alert
        banner = hbox(*words, self._top, margins=(10, 0, 4, 0), spacing=16)
        self._row, self._lock_row = hbox(Grow(self.canvas), spacing=0), hbox()
        self.desk_page = panel(vbox(banner, Grow(self._row), controls.bar(), spacing=0))
        self.setLayout(vbox(self.desk_page, self._lock_row, spacing=0))
        self.desk_page.addActions(list(controls.actions.values()))

    def occupy(self, monitor: Monitor) -> None:
        points = max(QApplication.font().pointSizeF(), 9) * (
            1.45 if monitor.area.height() > _FULL_HEIGHT else 1
        )
        # A style sheet, since a font does not reach buttons in bars, or a sidebar that comes from another window.
        self.setStyleSheet(
            f'* {{ font-size: {points:.0f}pt; }} [role="title"] {{ font-size: {1.6 * points:.0f}pt; }}'
        )
        self.ensurePolished()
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

    def show_banner(self, banner: Banner) -> None:
        # A notice needs the room more than the site and the exam's date do.
        self.patient.setText(banner.patient if banner.notice else f"{banner.patient}{banner.exam}")
        self.contents.setText(banner.contents)
        self.notice.setText(banner.notice)
        self.contents.setVisible(not banner.notice)
        self.notice.setVisible(bool(banner.notice))
        say(self.alert, banner.alert)
        set_role(self.alert, "warning" if banner.is_urgent else "accent")

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closing.emit(event)
