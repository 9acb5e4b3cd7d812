"""The conversation about one case. Both ends show this same panel."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QWidget

from shared.cases import conversation
from shared.cases.case import Case
from shared.cases.events import MAX_CHARACTERS, Event, Message, Origin, Pin
from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, Item, hbox, panel, vbox
from shared.ui.menus import NOTHING_CHOSEN, Menus
from shared.ui.theme import button, literal, plain_label, say
from shared.ui.transcript import Transcript


class _Draft(NamedTuple):
    text: str = ""
    choices: tuple[int, ...] = NOTHING_CHOSEN
    pin: Pin | None = None


class _Typing(QPlainTextEdit):
    entered = Signal()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.entered.emit()
        else:
            super().keyPressEvent(event)


class ChatPanel(QWidget):
    """A case's messages, and the place to write one."""

    message_written = Signal(object)
    """A Message, for the case that is shown."""
    seen = Signal(list)
    """Ids of the other end's messages and decisions that have just been on screen."""
    pin_requested = Signal()
    """The user wants to point at something. Answer with `set_pin`."""
    pin_clicked = Signal(object)

    def __init__(self, side: Origin, *, with_heading: bool = True) -> None:
        super().__init__()
        self._side = side
        self._case: Case | None = None
        self._shown: object = None
        self._drafts: dict[str, _Draft] = {}
        self._reported: set[str] = set()
        self._pin: Pin | None = None

        self.name, self.identity, self.history = (
            plain_label(role="title"),
            plain_label(),
            plain_label(role="dim"),
        )
        self.transcript, self.menus = Transcript(side), Menus()
        self.typing = _Typing(placeholderText="Write a message", tabChangesFocus=True)
        self.typing.setAccessibleName("Message")
        self.transcript.setAccessibleName("Conversation")
        self.typing.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 22)
        self.problem = plain_label(role="warning")
        self.pin_button, self.send_button = button("", self._toggle_pin), button("Send", self.send)
        heading = panel(vbox(self.name, self.identity, self.history, spacing=5))
        writing: tuple[Item, ...] = self.menus, self.typing, self.problem
        if side is Origin.CLINIC:
            writing += (hbox(self.pin_button, Grow(self.send_button)),)
        else:  # the reader's panel has no height to spare
            writing = self.menus, self._writing_row(), self.problem
        self.setLayout(vbox(heading, Grow(self.transcript), *writing, spacing=5))
        heading.setVisible(with_heading)
        self.menus.setVisible(side is Origin.CLINIC)

        self.typing.entered.connect(self.send)
        self.typing.textChanged.connect(self._show_draft)
        self.menus.changed.connect(self._show_draft)
        self.transcript.pin_clicked.connect(self.pin_clicked)
        self.transcript.painted.connect(self._report_seen, Qt.ConnectionType.QueuedConnection)
        self._show_heading()
        self._show_draft()

    def show_case(self, case: Case | None, events: Sequence[Event]) -> None:
        """Events whose `seq` is 0 are still queued."""
        before, self._case = self._case, case
        shown = case and (case.id, case.seq, len(events), events[-1].id if events else None)
        if shown == self._shown:
            return
        self._shown = shown
        is_another = (before and before.id) != (case and case.id)
        if is_another:
            if before:
                self._drafts[before.id] = _Draft(self.typing.toPlainText(), self.menus.choices, self._pin)
            self._reported.clear()
            self._restore(self._drafts.pop(case.id, _Draft()) if case else _Draft())
        self._show_heading()
        self.transcript.show_entries(conversation.entries(case, events) if case else [], to_end=is_another)

    def set_pin(self, pin: Pin | None) -> None:
        """Attach a point to the message that is being written."""
        self._pin = pin
        self._show_draft()

    def forget_drafts(self) -> None:
        """For when someone else signs in."""
        self._drafts.clear()

    def send(self) -> None:
        if not self.send_button.isEnabled():
            return
        observation, proposal = self.menus.stated()
        message = Message(text=self._text(), observation=observation, proposal=proposal, pin=self._pin)
        self._restore(_Draft())
        self.transcript.scroll_to_end()
        self.message_written.emit(message)

    def _writing_row(self) -> QHBoxLayout:
        self.typing.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.send_button.setText("")
        self.pin_button.setCheckable(True)
        for each, symbol, words in (
            (self.pin_button, "map-marker-outline", "Pin the message to a point"),
            (self.send_button, "send", "Send the message"),
        ):
            each.setIcon(icon(symbol))
            each.setAccessibleName(words)
            each.setToolTip(words)
        return hbox(Grow(self.typing), self.pin_button, self.send_button, spacing=design.GAP_SMALL)

    def _text(self) -> str:
        return self.typing.toPlainText().replace("\0", "").strip()

    def _restore(self, draft: _Draft) -> None:
        self._pin = None
        self.typing.setPlainText(draft.text)
        self.menus.choose(draft.choices)
        self.set_pin(draft.pin)

    def _toggle_pin(self) -> None:
        if self._pin:
            self.set_pin(None)
        else:
            self.pin_button.setChecked(False)  # until a point is given
            self.pin_requested.emit()

    def _show_heading(self) -> None:
        details = self._case and self._case.details
        say(self.name, (details.patient.display_name or "Name not given") if details else "No case is open")
        say(
            self.identity, conversation.format_identity(details.patient, details.exam_date) if details else ""
        )
        say(self.history, conversation.format_history(details.history) if details else "")
        for widget in (self.typing, self.menus, self.pin_button):
            widget.setEnabled(details is not None)

    def _show_draft(self) -> None:
        text = self._text()
        over = len(text) - MAX_CHARACTERS
        say(
            self.problem,
            f"Too long by {over}: a message takes {MAX_CHARACTERS} characters." if over > 0 else "",
        )
        has_content = bool(text or self._pin or any(self.menus.choices))
        self.send_button.setEnabled(self._case is not None and has_content and over <= 0)
        pinned = f"{conversation.format_pin(self._case, self._pin)}  ✕" if self._case and self._pin else ""
        self.pin_button.setText(literal(pinned or ("Pin to a point" if self._side is Origin.CLINIC else "")))
        self.pin_button.setChecked(bool(pinned))

    def _report_seen(self) -> None:
        if self._case is None or not self.isVisible() or self.window().isMinimized():
            return
        showing = (self.transcript.entries[position] for position in self.transcript.on_screen())
        theirs = {entry.id for entry in showing if entry.origin is not self._side}
        if fresh := (theirs & self._case.unseen.keys()) - self._reported:
            self._reported |= fresh
            self.seen.emit(sorted(fresh))
