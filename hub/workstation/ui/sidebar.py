"""Worklist, chat and decision: one above the other on a tall monitor, and as two tabs on a laptop."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QComboBox, QPushButton, QTabBar, QWidget

from hub.workstation.desk import Desk
from hub.workstation.ui.decision_panel import DecisionPanel
from hub.workstation.ui.study_panel import StudyOffers, StudyPanel
from hub.workstation.ui.worklist_panel import WorklistPanel
from shared.cases.events import Origin
from shared.cases.states import State
from shared.ui.chat import ChatPanel
from shared.ui.layouts import Grow, panel, vbox

_WORKLIST, _CASE = 0, 1
_TALL_LINES = 70  # of text: room for five cases above a conversation


class Sidebar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._case_id: str | None = None
        self.tabs = QTabBar(drawBase=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.tabs.addTab("Worklist")
        self.tabs.addTab("Case")
        self.worklist, self.chat, self.decision = WorklistPanel(), ChatPanel(Origin.READER), DecisionPanel()
        self.offers, self.study, self._in_study = StudyOffers(), StudyPanel(), False
        self._case = panel(vbox(Grow(self.chat), self.decision, spacing=14))
        parts = self.tabs, Grow(self.worklist, 2), self.offers, Grow(self._case, 3), Grow(self.study)
        self.setLayout(vbox(*parts, margins=None, spacing=12))
        for each in (*self.findChildren(QPushButton), *self.findChildren(QComboBox), self.decision.early):
            each.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, the keys still act on the images
        self.tabs.currentChanged.connect(self._arrange)
        self._arrange()

    def show_desk(self, desk: Desk | None) -> None:
        self._in_study = bool(desk and desk.study.offer)
        self.study.show_desk(desk)
        self.offers.show_offers(desk.study.offers if desk else [])
        self._arrange()
        desk = None if self._in_study else desk  # the other panels then hold no patient
        case = desk.reading.case if desk and desk.reading else None
        self.worklist.show_desk(desk)
        self.chat.show_case(case, desk.events if desk else [])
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
        buttons = (*self.decision.answers.values(), *self.decision.findChildren(QPushButton))
        buttons += (*self.study.recalls.values(), self.study.next)
        self._focus(next((each for each in buttons if each.isVisible()), self))

    def event(self, event: QEvent) -> bool:
        """Space presses the button that has the focus, and does not step through the views."""
        if (
            event.type() is QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and event.key() == Qt.Key.Key_Space
        ):
            event.accept()
            return True
        return super().event(event)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._arrange()

    def _focus(self, widget: QWidget) -> None:
        self.activateWindow()
        widget.setFocus(Qt.FocusReason.TabFocusReason)

    def _arrange(self) -> None:
        is_tall = self.height() > _TALL_LINES * self.fontMetrics().height()
        is_clinical, tab = not self._in_study, self.tabs.currentIndex()
        self.study.setVisible(self._in_study)
        self.tabs.setVisible(is_clinical and not is_tall)
        for each in (self.worklist, self.offers):
            each.setVisible(is_clinical and (is_tall or tab == _WORKLIST))
        self._case.setVisible(is_clinical and (is_tall or tab == _CASE))
