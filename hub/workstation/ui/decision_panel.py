"""The radiologist's answer. What may be chosen and sent is for `Answering` to say.

Every button keeps its place, and is only enabled or disabled. Words come and go in an area of fixed height.
So the second half of a double click never meets another button.
"""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QGridLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from hub.workstation.answering import USUAL_ORDERS, Answering
from hub.workstation.desk import Desk
from hub.workstation.standing import standing_of
from hub.workstation.tone import Phrase, Tone
from hub.workstation.ui.dialogs.answers import CloseDialog, HandOverDialog, MissingViewsDialog, OrdersDialog
from hub.workstation.ui.dialogs.follow_up import FollowUpDialog, ResultDialog
from hub.workstation.ui.host import Host
from hub.workstation.ui.labels import show_phrase
from shared.cases import events
from shared.cases.case import Case
from shared.cases.conversation import ANSWERS
from shared.cases.events import Answer, CadState
from shared.cases.release import GapKind
from shared.cases.states import State
from shared.errors import RefusedError
from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, ScrollingPanel, hbox, panel, vbox
from shared.ui.theme import button, plain_label, set_role

_ANSWERS = {
    Answer.NO_FURTHER: (ANSWERS[Answer.NO_FURTHER], "clear", "check-circle-outline"),
    Answer.WORK_UP: ("Work-up", "urgent", "alert-outline"),
    Answer.CANNOT_JUDGE: ("Cannot judge", "quiet", ""),
    Answer.AS_PROPOSED: ("As proposed", "warning", ""),
}
_SENDS = {
    Answer.NO_FURTHER: "the release",
    Answer.AS_PROPOSED: "the order",
    Answer.INSTEAD: "the order",
    Answer.WORK_UP: "for prompt work-up",
    Answer.CANNOT_JUDGE: "“cannot judge”",
}
_WORDS_LINES = 4.2


class DecisionPanel(QWidget):
    """What stands, the usual orders, the answers, and what else can be done with a case."""

    attention_wanted = Signal()

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._lines: list[QLabel] = []
        self._words = vbox(spacing=2)
        self.symptoms, self.early = QCheckBox("I have read the symptoms"), QCheckBox()
        self.symptoms.clicked.connect(self._tick_symptoms)
        self.early.clicked.connect(
            lambda is_on: self._try(lambda it: setattr(it.draft, "confirmed_early", is_on))
        )
        self._scroll = ScrollingPanel(vbox(self._words, Grow(), spacing=0), "How the case stands")
        self._standing = panel(vbox(Grow(self._scroll), self.symptoms, self.early, spacing=2))

        self.orders = [button("", partial(self.order, at)) for at in range(USUAL_ORDERS)]
        self.other_orders = button("Other…", partial(self._ask, OrdersDialog))
        self.note = QLineEdit(placeholderText="Note for the technologist", maxLength=events.MAX_CHARACTERS)
        self.note.setAccessibleName("Note for the technologist")
        self.note.textEdited.connect(self._keep_note)
        self.answers = {answer: self._answer_button(answer) for answer in _ANSWERS}
        self.send = button("", self.send_answer, "primary")
        self.send.setToolTip("Ctrl+Enter")
        self.lacking = button("Still to do", self.go_to_gap, "quiet")
        self.lacking.setToolTip("Go to what a release still lacks (Enter)")

        self.amend = button("Amend", partial(self._try, _toggle_amending), "quiet")
        self.take_over = button("Take over", partial(self._act, events.Claimed(take_over=True)), "quiet")
        self.pass_on = button("Pass on…", partial(self._ask, HandOverDialog), "quiet")
        self.pass_on.setToolTip("Ask a colleague for a second opinion")
        self.follow_up = button("Follow-up…", partial(self._ask, FollowUpDialog), "quiet")
        self.result = button("Final result…", partial(self._ask, ResultDialog), "quiet")
        self.close_case = button("Close case…", partial(self._ask, CloseDialog), "quiet")
        for each in (*self.orders, self.amend):
            each.setCheckable(True)
        release, *others = self.answers.values()
        releasing = hbox(Grow(self.lacking, 3), Grow(release, 8), spacing=design.GAP_SMALL)
        deciding = vbox(releasing, _grid(others), self.send, spacing=design.GAP_SMALL)
        case_buttons = self.amend, self.take_over, self.pass_on, self.follow_up, self.result, self.close_case
        parts = _grid([*self.orders, self.other_orders]), self.note, deciding, _grid(list(case_buttons))
        self.setLayout(vbox(self._standing, *parts, spacing=design.GAP))
        for each in self.findChildren(QPushButton):
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.show_desk(None)

    @property
    def text(self) -> str:
        """All that the panel says in words."""
        return "\n".join(filter(None, (line.text() for line in self._lines)))

    def show_desk(self, desk: Desk | None) -> None:
        answering, reading = desk and desk.answering, desk and desk.reading
        self.setVisible(answering is not None)
        self._show_words(standing_of(desk) if desk else [])
        if not (desk and answering and reading):
            self.note.clear()
            return
        case, draft = reading.case, answering.draft
        is_sending = desk.is_pending(events.Decision)
        is_deciding = answering.is_deciding and not is_sending
        answer = draft.answer if is_deciding else None
        self._show_orders(answering, is_deciding)
        for each, choice in self.answers.items():
            choice.setEnabled(is_deciding and answering.offers(each))
            choice.setChecked(each is answer)
        self.symptoms.setVisible(
            is_deciding and bool(answering.symptoms) and answer in (None, Answer.NO_FURTHER)
        )
        self.symptoms.setChecked(answering.checks.symptoms_acknowledged)
        self.early.setVisible(answer not in (None, Answer.NO_FURTHER) and answering.is_early)
        self.early.setText(f"Not seen {case.release_stage.words}: decide anyway")
        self.early.setToolTip("Blur in an image that has not fully arrived may be compression.")
        self.early.setChecked(draft.confirmed_early)
        self.note.setEnabled(is_deciding)
        self.lacking.setEnabled(is_deciding)
        if self.note.text() != draft.note:
            self.note.setText(draft.note)
        self.send.setEnabled(answer is not None)
        self.send.setText(_format_send(case, answer))
        set_role(self.send, Tone.URGENT if answer is Answer.WORK_UP else "primary")
        self.amend.setEnabled(answering.is_answered and not is_sending)
        self.amend.setChecked(draft.amending)
        self.take_over.setEnabled(answering.can_take_over)
        self.pass_on.setEnabled(answering.is_free)
        self.follow_up.setEnabled(any(True for _ in case.follow_ups))
        self.result.setEnabled(case.state is not State.WITHDRAWN)
        self.close_case.setEnabled(case.state is State.CLOSED or self.amend.isEnabled())
        self.close_case.setText("Reopen…" if case.state is State.CLOSED else "Close case…")

    def send_answer(self) -> None:
        if desk := self._host.desk:
            self._try(lambda _: desk.send_answer())

    def order(self, at: int) -> None:
        """Choose one of the usual orders by its place, or take it back."""
        self._try(lambda answering: answering.toggle(answering.usual_orders()[at]))

    def go_to_gap(self) -> None:
        """Go to the first thing that a release lacks or, with nothing lacking, choose the release."""

        def go(answering: Answering) -> None:
            gap = answering.go_to_gap()
            if gap is None or gap.kind is GapKind.SYMPTOMS:
                self.attention_wanted.emit()
            if gap and gap.kind is GapKind.SYMPTOMS:
                answering.choose(Answer.NO_FURTHER)
                self.symptoms.show()
                self.activateWindow()
                self.symptoms.setFocus(Qt.FocusReason.TabFocusReason)
            elif gap and gap.kind is GapKind.VIEW_MISSING:
                self._ask(MissingViewsDialog)

        self._try(go)

    def _answer_button(self, answer: Answer) -> QPushButton:
        words, role, symbol = _ANSWERS[answer]
        made = button(words, partial(self._try, partial(_toggle_answer, answer)), role)
        made.setCheckable(True)
        made.setToolTip(ANSWERS[answer])
        made.setAccessibleName(ANSWERS[answer])
        if symbol:
            made.setIcon(icon(symbol, when_on=design.BLACK))
        return made

    def _show_words(self, phrases: list[Phrase]) -> None:
        while len(self._lines) < len(phrases):
            self._lines.append(plain_label())
            self._words.addWidget(self._lines[-1])
        for at, line in enumerate(self._lines):
            show_phrase(line, phrases[at] if at < len(phrases) else Phrase())
        lines = max(_WORDS_LINES, min(8, self.window().height() / self.fontMetrics().height() / 15))
        self._standing.setFixedHeight(round(lines * self.fontMetrics().height()))

    def _show_orders(self, answering: Answering, is_deciding: bool) -> None:
        usual = answering.usual_orders()
        for key, (procedure, choice) in enumerate(zip(usual, self.orders, strict=True), 1):
            is_chosen = is_deciding and answering.is_ordered(procedure)
            choice.setText(procedure.short)
            choice.setAccessibleName(f"Order {procedure}")
            choice.setToolTip(f"{procedure} (Ctrl+{key}). For the other breast, click one of its views.")
            choice.setEnabled(is_deciding and procedure.is_whole)
            choice.setChecked(is_chosen)
            set_role(choice, Tone.WARNING if is_chosen else Tone.PLAIN)
        self.other_orders.setEnabled(is_deciding)

    def _keep_note(self, text: str) -> None:
        if (desk := self._host.desk) and desk.answering:
            desk.answering.draft.note = text

    def _tick_symptoms(self, is_read: bool) -> None:
        self._try(lambda answering: answering.acknowledge_symptoms(is_read))
        self._host.focus_images()

    def _act(self, fact: events.ReaderPayload) -> None:
        if desk := self._host.desk:
            self._try(lambda _: desk.act(fact))

    def _ask(self, dialog: Callable[..., QDialog]) -> None:
        self._host.show_dialog(partial(dialog, host=self._host))

    def _try(self, action: Callable[[Answering], object]) -> None:
        """A refusal is shown here, beside the buttons that it is about."""

        def attempt() -> None:
            if not ((desk := self._host.desk) and (answering := desk.answering)):
                raise RefusedError("Open a case first.")
            try:
                answering.draft.problem = ""
                action(answering)
            except RefusedError as error:
                answering.draft.problem = str(error)
                self.attention_wanted.emit()
                self._scroll.verticalScrollBar().setValue(0)

        self._host.do(attempt)


def _toggle_answer(answer: Answer, answering: Answering) -> None:
    answering.choose(None if answering.draft.answer is answer else answer)


def _toggle_amending(answering: Answering) -> None:
    answering.draft.amending = not answering.draft.amending


def _format_send(case: Case, answer: Answer | None) -> str:
    if answer is None:
        return "Send"
    without = " without CAD" if answer is Answer.NO_FURTHER and case.cad.state is CadState.RUNNING else ""
    return f"{'Amend: send' if case.verdict else 'Send'} {_SENDS[answer]}{without}"


def _grid(buttons: list[QPushButton]) -> QGridLayout:
    grid = QGridLayout()
    grid.setSpacing(design.GAP_SMALL)
    for at, each in enumerate(buttons):
        grid.addWidget(each, *divmod(at, 3))
        grid.setColumnStretch(at % 3, 1)
    return grid
