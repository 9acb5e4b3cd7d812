"""The radiologist's answer across the top of the patient's page, and what is still to do about it."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QWidget

from shared.cases.case import Case
from shared.cases.follow_up import FollowUpItem
from shared.cases.follow_up_words import format_item
from shared.ui import design
from shared.ui.layouts import Aligned, Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say, set_role
from spoke.station.model.answer import Severity, format_progress, guidance, item_severity, items_to_show
from spoke.station.ui.style import LOOKS
from spoke.station.ui.widgets import IconLabel

_BANNER_ICON = 36


class AnswerBanner(QFrame):
    """What to do now, in the colour and with the icon of its urgency."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("answer")
        self.severity = Severity.PLAIN
        self.icon, self.headline, self.note = (
            IconLabel(_BANNER_ICON),
            plain_label(role="headline"),
            plain_label(),
        )
        words = vbox(self.headline, self.note, spacing=0)
        self.setLayout(hbox(self.icon, Grow(words), margins=(12, 6, 12, 8), spacing=12))
        self.hide()

    def show_case(self, case: Case | None) -> None:
        said = guidance(case) if case else None
        self.setVisible(said is not None)
        if said is None:
            return
        look, is_filled = LOOKS[said.severity], said.severity >= Severity.WARNING
        self.headline.setText(
            f"Urgent. {said.headline}" if said.severity is Severity.URGENT else said.headline
        )
        say(self.note, said.note)
        self.icon.show_icon(look.icon, design.BLACK if is_filled else look.colour)
        if said.severity is not self.severity:
            self.severity = said.severity
            set_role(self, look.role)
            self.setStyleSheet(f"QLabel {{ color: {design.BLACK if is_filled else design.TEXT}; }}")


class FollowUpRows(QWidget):
    """A row for each thing that was asked of the patient."""

    attempt_wanted = Signal()
    slip_wanted = Signal()
    ending_wanted = Signal(object)
    reopening_wanted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.buttons: dict[str, QWidget] = {}
        """By the item's words."""
        self._shown: object = None
        self._rows: list[QWidget] = []
        self.attempt_button = button("Log an attempt…", self.attempt_wanted.emit)
        self.slip_button = button("Referral slip…", self.slip_wanted.emit)
        self._calls = panel(hbox(self.attempt_button, self.slip_button, spacing=design.GAP))
        self._list = vbox(spacing=design.GAP_SMALL)
        self.setLayout(
            hbox(Grow(self._list), Aligned(self._calls, Qt.AlignmentFlag.AlignTop), spacing=design.GAP)
        )
        self.hide()

    def show_case(self, case: Case | None) -> None:
        items = items_to_show(case) if case else []
        self.setVisible(bool(items))
        # By their words, or the hub's echo of an attempt would replace a button under the mouse.
        shown = case and [(item.id, format_progress(item), item_severity(case, item)) for item in items]
        if case is None or shown == self._shown:
            return
        self._shown, self.buttons = shown, {}
        self._calls.setVisible(any(item.is_open for item in items))
        for row in self._rows:
            row.hide()
            row.deleteLater()
        self._rows = [self._row(case, item) for item in items]
        for row in self._rows:
            self._list.addWidget(row)

    def _row(self, case: Case, item: FollowUpItem) -> QWidget:
        look, what = LOOKS[item_severity(case, item)], format_item(item)
        icon, standing = IconLabel(), plain_label(role=look.role if item.is_overdue() else "dim")
        icon.show_icon(look.icon, look.colour)
        standing.setText(format_progress(item))
        act: Callable[[], object] = partial(
            (self.ending_wanted if item.is_open else self.reopening_wanted).emit, item
        )
        made = self.buttons[what] = button("Record the outcome…" if item.is_open else "Open it again…", act)
        made.setAccessibleName(f"{made.text()} {what}")
        return panel(
            hbox(icon, plain_label(what, "strong", wrap=False), Grow(standing), made, spacing=design.GAP)
        )
