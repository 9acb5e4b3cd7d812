"""Dialogs for what comes after the answer: follow-up items, and the final result."""

from datetime import date
from functools import partial

from PySide6.QtCore import QDate, QTimer
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget, QWidget

from hub.workstation.ui.dialogs.form import CaseDialog, date_field
from hub.workstation.ui.host import Host
from shared.cases import events
from shared.cases.events import Outcome
from shared.cases.follow_up import FollowUpItem
from shared.cases.follow_up_rules import outcomes_for
from shared.cases.follow_up_words import OUTCOMES, format_item, format_standing
from shared.cases.results import BiRads, FinalResult, Pathology
from shared.errors import RefusedError
from shared.ui.layouts import Grow, hbox
from shared.ui.theme import button, plain_label, say

_LOOK_MS = 200


class FollowUpDialog(CaseDialog):
    """What was asked of the patient, item by item, to end, acknowledge or open again."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        super().__init__(parent, host, "Follow-up", "End this item")
        self.cancel.setText("Close")
        self._items: list[FollowUpItem] = []
        self.items, self.attempts = QListWidget(), plain_label(role="dim")
        self.items.setWordWrap(True)
        self.items.setAccessibleName("Follow-up items")
        self.acknowledge = button("Acknowledge", partial(self._say, events.FollowUpAcknowledged))
        self.reopen = button("Open it again", partial(self._say, events.FollowUpReopened))
        self.outcome, self.when = QComboBox(placeholderText="Choose"), date_field()
        self.where, self.note = QLineEdit(maxLength=200), QLineEdit(maxLength=events.MAX_CHARACTERS)
        self.form.addRow(self.items)
        self.form.addRow(self.attempts)
        self.form.addRow(hbox(self.acknowledge, self.reopen, Grow()))
        fields = {
            "Outcome": self.outcome,
            "Referred to": self.where,
            "For the date": self.when,
            "Note": self.note,
        }
        for name, field in fields.items():
            self.add(name, field)
        self.items.currentRowChanged.connect(self._show_item)
        self.outcome.currentIndexChanged.connect(self._show_outcome)
        looking = QTimer(self, interval=_LOOK_MS)
        looking.timeout.connect(self._show_items)
        looking.start()
        self._show_items()

    def submit(self) -> None:
        if self.outcome.currentIndex() < 0:
            raise RefusedError("Choose an outcome.")
        outcome = Outcome(self.outcome.currentData())
        where, when = (
            (self.where.text(), _date_of(self.when.date())) if outcome is Outcome.REFERRED else ("", None)
        )
        ended = events.FollowUpEnded(
            item=self._item.id, outcome=outcome, note=self.note.text(), where=where, when=when
        )
        self.desk.act(ended)

    @property
    def _item(self) -> FollowUpItem:
        return self._items[self.items.currentRow()]

    def _say(self, kind: type[events.FollowUpAcknowledged | events.FollowUpReopened]) -> None:
        self.attempt(partial(self.desk.act, kind(item=self._item.id)), then_close=False)

    def _show_items(self) -> None:
        items = list(self.case.follow_ups)
        if items == self._items:
            return
        first = next((at for at, item in enumerate(items) if item.is_listed), 0)
        ids = [item.id for item in items]
        row = ids.index(self._item.id) if self._items and self._item.id in ids else first
        self._items = items
        self.items.clear()
        self.items.addItems([f"{format_item(item)}: {format_standing(item)}" for item in items])
        self.items.setCurrentRow(row)

    def _show_item(self, row: int) -> None:
        if row < 0:
            return
        item = self._item
        tries = (f"{each.at.astimezone():%Y-%m-%d} {each.by}: {each.note}" for each in item.attempts[-5:])
        say(
            self.attempts,
            "\n".join([f"Asked by {item.asked_by} on {item.asked_at.astimezone():%Y-%m-%d}", *tries]),
        )
        self.acknowledge.setEnabled(item.awaits_acknowledgement)
        self.reopen.setEnabled(item.closed_by_note if item.ending is None else item.ending.outcome.is_chosen)
        self.outcome.clear()
        for outcome in outcomes_for(item, by_reader=True):
            self.outcome.addItem(OUTCOMES[outcome], outcome)
        for each in (self.outcome, self.note, self.go):
            each.setEnabled(item.is_open)
        self._show_outcome()

    def _show_outcome(self) -> None:
        for each in (self.where, self.when):
            each.setEnabled(self.outcome.currentData() == Outcome.REFERRED)


class ResultDialog(CaseDialog):
    """Recording the final interpretation, which was made elsewhere."""

    def __init__(self, parent: QWidget, host: Host) -> None:
        super().__init__(parent, host, "Record the final result", "Record")
        self.category, self.pathology = QComboBox(placeholderText="Choose"), QComboBox()
        for category in BiRads:
            self.category.addItem(category.words, category)
        self.pathology.addItem("None yet", None)
        for pathology in Pathology:
            self.pathology.addItem(pathology.words.capitalize(), pathology)
        self.on, self.by = date_field(), QLineEdit(self.desk.reader, maxLength=64)
        self.note = QLineEdit(maxLength=events.MAX_CHARACTERS)
        self.take_back = button(
            "Take it back", partial(self.attempt, partial(self.desk.act, events.ResultRecorded()))
        )
        self.take_back.setEnabled(self.case.result is not None)
        self.buttons.insertWidget(0, self.take_back)
        self.form.addRow(
            plain_label(f"For the exam of {self.case.details.exam_date}, as read from its originals.", "dim")
        )
        fields = {"Category": self.category, "Interpreted on": self.on, "Interpreted by": self.by}
        for name, field in (fields | {"Pathology": self.pathology, "Note": self.note}).items():
            self.add(name, field)
        if result := self.case.result:
            self.category.setCurrentIndex(self.category.findData(result.category))
            self.pathology.setCurrentIndex(
                self.pathology.findData(result.pathology) if result.pathology else 0
            )
            self.on.setDate(QDate(*result.interpreted_on.timetuple()[:3]))
            self.by.setText(result.interpreted_by)
            self.note.setText(result.note)

    def submit(self) -> None:
        if self.category.currentIndex() < 0:
            raise RefusedError("Choose the category.")
        result = FinalResult(
            category=self.category.currentData(),
            interpreted_on=_date_of(self.on.date()),
            interpreted_by=self.by.text(),
            note=self.note.text(),
            pathology=self.pathology.currentData(),
        )
        self.desk.act(events.ResultRecorded(result=result))


def _date_of(day: QDate) -> date:
    return date(day.year(), day.month(), day.day())
