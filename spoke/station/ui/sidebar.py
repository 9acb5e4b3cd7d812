"""The left of the window: a new exam, the search, the day's cases, the follow-up list and the tray."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QIcon, QShortcut
from PySide6.QtWidgets import QLineEdit, QTabWidget, QWidget

from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, vbox
from shared.ui.theme import button, literal, set_role
from spoke.station.model.answer import Severity, items_severity
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.lists import EntryList, case_entries, case_entry
from spoke.station.ui.prompts import text_field
from spoke.station.ui.style import LOOKS
from spoke.station.ui.tray import TrayPanel
from spoke.station.ui.widgets import large_button

_NAME_WIDTH = 190


class StationSidebar(QWidget):
    """Every way to another patient."""

    case_wanted = Signal(object)
    """A case's id, or None for the new exam."""

    def __init__(self) -> None:
        super().__init__()
        self._news: str | None = None
        self._follow_up_severity = Severity.PLAIN
        self.new_button = large_button("New exam", lambda: self.case_wanted.emit(None), "plus", "Ctrl+N")
        self.news_button = button("", lambda: self.case_wanted.emit(self._news))
        self.search = text_field("Find a patient by id or name", 200)
        self.search.setClearButtonEnabled(True)
        self.search.addAction(icon("magnify", design.DIM), QLineEdit.ActionPosition.LeadingPosition).setText(
            "Find"
        )
        self.today = EntryList("Today's exams", "No exams yet today.")
        self.follow_ups = EntryList(
            "Follow-up", "Nothing is open. What a radiologist asks for stays here until it is done."
        )
        self.found = EntryList("Patients found", "Nobody was found. Try fewer letters.")
        self.tabs, self.tray = QTabWidget(documentMode=True, usesScrollButtons=False), TrayPanel()
        self.tabs.addTab(self.today, "Today")
        self.tabs.addTab(self.follow_ups, "Follow-up")
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.tabBar().setExpanding(True)
        self.tabs.tabBar().setAccessibleName("Lists")
        lists = Grow(self.tabs), Grow(self.found)
        self.setLayout(
            vbox(self.new_button, self.search, *lists, self.tray, self.news_button, spacing=design.GAP)
        )
        for each in (self.found, self.news_button):
            each.hide()
        for entries in (self.today, self.follow_ups, self.found):
            entries.chosen.connect(self.case_wanted.emit)
        QShortcut("Ctrl+F", self, self.search.setFocus)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        overview, current = snapshot.overview, snapshot.case_id
        self.today.show_entries(case_entries(overview.today, snapshot), current)
        asked = overview.follow_ups
        self.follow_ups.show_entries([case_entry(row, snapshot, with_due=True) for row in asked], current)
        self.found.show_entries(case_entries(overview.found or [], snapshot), current)
        self.found.setVisible(overview.found is not None)
        self.tabs.setVisible(overview.found is None)
        if self.tabs.tabText(1) != (text := f"Follow-up ({len(asked)})" if asked else "Follow-up"):
            self.tabs.setTabText(1, text)
        if (
            severity := items_severity(asked[0].case) if asked else Severity.PLAIN
        ) is not self._follow_up_severity:
            self._follow_up_severity = severity
            self.tabs.setTabIcon(
                1, icon(LOOKS[severity].icon, LOOKS[severity].colour) if severity else QIcon()
            )
        self.tray.show_snapshot(snapshot)
        self._show_news(snapshot)

    def _show_news(self, snapshot: Snapshot) -> None:
        """What a radiologist has sent stays in sight until it is seen, whichever case is on screen."""
        row = snapshot.overview.most_pressing_news(besides=snapshot.case_id)
        self.news_button.setVisible(row is not None)
        if row is None:
            return
        patient, (severity, words) = row.case.details.patient, row.news
        name = self.fontMetrics().elidedText(
            patient.display_name or patient.id, Qt.TextElideMode.ElideRight, _NAME_WIDTH
        )
        self._news, text, look = row.case.id, literal(f"{words}\n{name}"), LOOKS[severity]
        if (text, look.role or "primary") != (self.news_button.text(), self.news_button.property("role")):
            self.news_button.setText(text)
            self.news_button.setIcon(icon(look.icon, look.colour))
            set_role(self.news_button, look.role or "primary")
