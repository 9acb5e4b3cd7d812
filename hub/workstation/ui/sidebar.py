"""The side panel: the worklist, and the open case's findings, chat and decision."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QAbstractButton, QBoxLayout, QComboBox, QSizePolicy, QTabBar, QWidget

from hub.workstation.desk import Desk
from hub.workstation.ui.case_heading import CaseHeading
from hub.workstation.ui.decision_panel import DecisionPanel
from hub.workstation.ui.findings_panel import FindingsPanel
from hub.workstation.ui.host import Host
from hub.workstation.ui.keys import KeyKeeper
from hub.workstation.ui.study_panel import StudyOffers, StudyPanel
from hub.workstation.ui.worklist_panel import WorklistPanel
from shared.cases.events import Origin
from shared.cases.states import State
from shared.ui import design
from shared.ui.chat import ChatPanel
from shared.ui.layouts import Grow, ScrollingPanel, panel, vbox

_WORKLIST, _CASE = 0, 1
_TALL_LINES = 68  # of text: room for four cases above the open one
_WIDTH_LINES, _LEAST_WIDTH_LINES = 25, 19
_MOST_SHARE = 0.22  # of a diagnostic monitor
_ANY_WIDTH = 2**24 - 1


class Sidebar(KeyKeeper):
    """The worklist and the case: two tabs on a laptop, stacked on a tall monitor, side by side on their own."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._case_id: str | None = None
        self._in_study = self._is_wide = False
        self.tabs = QTabBar(drawBase=False)
        self.tabs.setAccessibleName("Worklist or case")
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.tabs.addTab("Worklist")
        self.tabs.addTab("Case")
        self.worklist, self.chat = WorklistPanel(), ChatPanel(Origin.READER, with_heading=False)
        self.findings, self.decision = FindingsPanel(host), DecisionPanel(host)
        self.offers, self.study = StudyOffers(), StudyPanel()
        self.heading = CaseHeading()
        self._lists = panel(vbox(Grow(self.worklist), self.offers))
        # However long the history and the findings, the chat and the answers stay on the screen.
        told = ScrollingPanel(vbox(self.heading, self.findings, spacing=design.GAP), "The case", fitted=True)
        self._case = panel(vbox(Grow(told, 100), Grow(self.chat), self.decision, spacing=design.GAP))
        for each in (self._lists, self._case):  # so that they share the room by their stretch alone
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self._parts = vbox(
            Grow(self._lists, 1), Grow(self._case, 2), Grow(self.study), spacing=design.GAP_LARGE
        )
        self.setLayout(vbox(self.tabs, Grow(self._parts), margins=design.GAP, spacing=design.GAP))
        for control in (*self.findChildren(QAbstractButton), *self.findChildren(QComboBox)):
            control.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, the keys still act on the images
        for control in self._case.findChildren(QAbstractButton):
            control.installEventFilter(self)
        self.decision.attention_wanted.connect(self.show_case_tab)
        self.tabs.currentChanged.connect(self._arrange)
        self._arrange()

    def fit(self, line_px: int | None, window_px: int = 0) -> None:
        """With None, it has a window to itself."""
        self._is_wide = line_px is None
        if line_px is None:
            self.setMinimumWidth(0)
            self.setMaximumWidth(_ANY_WIDTH)
        else:
            is_laptop = window_px > self.window().height()
            share = _WIDTH_LINES * line_px if is_laptop else round(_MOST_SHARE * window_px)
            self.setFixedWidth(min(max(share, _LEAST_WIDTH_LINES * line_px), _WIDTH_LINES * line_px))
        self.chat.typing.setFixedHeight(round(2.3 * self.window().fontMetrics().height()))
        direction = QBoxLayout.Direction
        self._parts.setDirection(direction.LeftToRight if self._is_wide else direction.TopToBottom)
        self._parts.setStretchFactor(self._case, 1 if self._is_wide else 2)
        self._arrange()

    def show_desk(self, desk: Desk | None) -> None:
        self._in_study = bool(desk and desk.study.offer)
        self.study.show_desk(desk)
        self.offers.show_offers(desk.study.offers if desk else [])
        self._arrange()
        desk = None if self._in_study else desk  # the other panels then hold no patient
        case = desk.reading.case if desk and desk.reading else None
        self.worklist.show_desk(desk)
        self.heading.show_case(case)
        self.chat.show_case(case, desk.events if desk else [])
        self.findings.show_reading(desk.reading if desk else None)
        self.decision.show_desk(desk)
        if (case_id := desk.case_id if desk else None) != self._case_id:
            self._case_id = case_id
            self.tabs.setCurrentIndex(_CASE if case_id else _WORKLIST)
        to_read = sum(each.state is State.OPEN for each in desk.worklist.cases.values()) if desk else 0
        self.tabs.setTabText(_WORKLIST, f"Worklist ({to_read})" if to_read else "Worklist")

    def focus_search(self) -> None:
        self.tabs.setCurrentIndex(_WORKLIST)
        self._focus(self.worklist.search)

    def show_case_tab(self) -> None:
        self.tabs.setCurrentIndex(_CASE)

    def focus_chat(self) -> None:
        self.show_case_tab()
        self._focus(self.chat.typing)

    def focus_decision(self) -> None:
        self.show_case_tab()
        buttons = (*self.decision.answers.values(), *self.decision.findChildren(QAbstractButton))
        buttons += (*self.study.recalls.values(), self.study.next)
        self._focus(next((each for each in buttons if each.isVisible() and each.isEnabled()), self))

    def order(self, at: int) -> None:
        self.show_case_tab()
        self.decision.order(at)

    def send_answer(self) -> None:
        self.show_case_tab()
        self.decision.send_answer()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """On a laptop, a row's first click brings the case's buttons under its second."""
        return event.type() is QEvent.Type.MouseButtonDblClick

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._arrange()

    def _focus(self, widget: QWidget) -> None:
        self.activateWindow()
        widget.setFocus(Qt.FocusReason.TabFocusReason)

    def _arrange(self) -> None:
        has_room = self._is_wide or self.height() > _TALL_LINES * self.fontMetrics().height()
        is_clinical, tab = not self._in_study, self.tabs.currentIndex()
        self.study.setVisible(self._in_study)
        self.tabs.setVisible(is_clinical and not has_room)
        self._lists.setVisible(is_clinical and (has_room or tab == _WORKLIST))
        self._case.setVisible(is_clinical and (has_room or tab == _CASE))
