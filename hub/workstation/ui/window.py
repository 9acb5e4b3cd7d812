"""The windows: one for each monitor that shows images, and one for the side panel on a monitor of its own."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAction, QCloseEvent
from PySide6.QtWidgets import QApplication, QSizePolicy, QWidget

from hub.workstation.banner import Banner
from hub.workstation.ui.canvas import ImageCanvas
from hub.workstation.ui.labels import OneLine, plain_tip, show_phrase
from hub.workstation.ui.monitors import Monitor
from shared.ui import design
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import plain_label

_SIGN_IN_LINES = 24


class MonitorWindow(QWidget):
    """A window that fills one monitor, with text and controls scaled to it."""

    closing = Signal(object)

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__(windowTitle="telemammo")  # no patient's name, which the desktop would keep
        self.scale = 1.0
        self.desk_page = QWidget()
        """All that a lock hides."""
        self.desk_page.addActions(actions)
        self._lock_row = hbox()
        self.setLayout(vbox(self.desk_page, self._lock_row, spacing=0))

    @property
    def line_px(self) -> int:
        return self.fontMetrics().height()

    def occupy(self, monitor: Monitor) -> None:
        self.scale = scale = design.scale_for(monitor.area.height())
        points = max(QApplication.font().pointSizeF(), design.SMALL_PT) * scale
        small, gap = round(design.GAP_SMALL * scale), round(design.GAP * scale)
        # A style sheet, since a font does not reach buttons in bars, or a panel that comes from another window.
        self.setStyleSheet(
            f'* {{ font-size: {points:.1f}pt; }} [role="title"] {{ font-size: {1.35 * points:.1f}pt; }}'
            f"QPushButton {{ padding: {small}px {small // 2}px; }}"
            f"QDialog QPushButton {{ padding: {small}px {2 * gap}px; }}"
            f"QCheckBox::indicator, QListWidget::indicator {{ width: {1.5 * gap:.0f}px; height: {1.5 * gap:.0f}px; }}"
            f"QAbstractButton, QToolBar {{ icon-size: {round(16 * scale)}px; }}"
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

    def hold_sign_in(self, sign_in: QWidget) -> None:
        self._lock_row.addWidget(sign_in, 0, Qt.AlignmentFlag.AlignHCenter)
        sign_in.setFixedWidth(_SIGN_IN_LINES * self.line_px)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.closing.emit(event)


class SidebarWindow(MonitorWindow):
    """The worklist and the case's panel, on an ordinary monitor."""

    def __init__(self, actions: Sequence[QAction]) -> None:
        super().__init__(actions)
        self._row = hbox()
        self.desk_page.setLayout(self._row)

    def hold(self, sidebar: QWidget) -> None:
        self._row.addWidget(sidebar)


class ReadingWindow(MonitorWindow):
    """One monitor's images, under a line that says whose they are and how things stand."""

    def __init__(self, actions: Sequence[QAction], pixel_mm: float | None) -> None:
        super().__init__(actions)
        self.canvas = ImageCanvas(pixel_mm)
        self.patient, self.contents, self.notice = OneLine("strong"), OneLine("dim"), OneLine("warning")
        self.caution, self.alert = plain_label(wrap=False), plain_label(wrap=False)
        self.contents.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.notice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        margins = design.GAP, 0, design.GAP, 0
        words = self.patient, self.caution, Grow(self.contents), Grow(self.notice), self.alert
        self._banner = panel(hbox(*words, margins=margins, spacing=design.GAP_LARGE))
        self._row, self._tools = hbox(Grow(self.canvas), spacing=0), hbox()
        self._footer = panel(self._tools)
        self.desk_page.setLayout(vbox(self._banner, Grow(self._row), self._footer, spacing=0))

    def occupy(self, monitor: Monitor) -> None:
        super().occupy(monitor)
        # The same on every monitor, whatever they hold, so that a pair of breasts hangs level.
        self._banner.setFixedHeight(round(1.8 * self.line_px))
        self._footer.setFixedHeight(round((design.TARGET + design.GAP_SMALL) * self.scale))

    def hold(self, widget: QWidget, on_left: bool) -> None:
        """Panels go at the outer edges, so that chest walls meet between the monitors."""
        self._row.insertWidget(0 if on_left else -1, widget)

    def hold_tools(self, bar: QWidget) -> None:
        self._tools.addWidget(bar)

    def show_banner(self, banner: Banner) -> None:
        # A notice needs the room more than the site and the exam's date do.
        self.patient.setText(banner.patient if banner.notice else f"{banner.patient}{banner.exam}")
        self.patient.setMaximumWidth(self.width() * (2 if banner.notice else 3) // 5)
        self.contents.setText(banner.contents)
        self.notice.setText(banner.notice)
        self.notice.setToolTip(plain_tip(banner.notice))
        self.contents.setVisible(not banner.notice)
        self.notice.setVisible(bool(banner.notice))
        show_phrase(self.caution, banner.caution)
        show_phrase(self.alert, banner.alert)
