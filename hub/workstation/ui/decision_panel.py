"""The radiologist's answer. Which answers are allowed is `Reading.decision`'s to say."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QMenu, QPushButton, QWidget

from hub.workstation.desk import Desk
from shared.cases import events
from shared.cases.conversation import ANSWERS, format_decision, format_procedures
from shared.cases.events import Answer, Procedures
from shared.cases.states import State
from shared.errors import RefusedError
from shared.imaging.views import SIDES, Modifier, View, ViewLabel
from shared.ui.layouts import panel, vbox
from shared.ui.theme import button, literal, plain_label, say

_SHORT = ANSWERS | {Answer.CANNOT_JUDGE: "Cannot judge"}
_PLACES = {
    Answer.NO_FURTHER: (0, 0, 1, 2),
    Answer.AS_PROPOSED: (1, 0, 1, 1),
    Answer.INSTEAD: (1, 1, 1, 1),
    Answer.WORK_UP: (2, 0, 1, 1),
    Answer.CANNOT_JUDGE: (2, 1, 1, 1),
}
_CLOSE_UPS = (Modifier.SPOT_COMPRESSION,), (Modifier.MAGNIFICATION,)
_ROLLED = (Modifier.ROLLED_LATERAL,), (Modifier.ROLLED_MEDIAL,)
_ORDERABLE = (
    *((view, modifiers) for modifiers in _CLOSE_UPS for view in (View.CC, View.MLO, View.ML)),
    *((view, ()) for view in (View.ML, View.LM, View.XCCL, View.XCCM, View.CC, View.MLO)),
    *((View.CC, modifiers) for modifiers in _ROLLED),
    *((view, (Modifier.IMPLANT_DISPLACED,)) for view in (View.CC, View.MLO)),
)


class DecisionPanel(QWidget):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._desk: Desk | None = None
        self._subject: object = None
        self._answer: Answer | None = None
        self._procedures, self._amending = Procedures(), False

        self.standing, self.chosen = plain_label(), plain_label(role="accent")
        self.problem = plain_label(role="warning")
        self.take_over = button(
            "Take over this case", partial(self._try, partial(self._act, events.Claimed(take_over=True)))
        )
        self.amend = button("Amend", self._begin_amending)
        self.close_case = button(
            "Mark as sent for final interpretation", partial(self._try, partial(self._act, events.Closed()))
        )
        self.answers = {answer: button(_SHORT[answer], partial(self._choose, answer)) for answer in _PLACES}
        self.procedures = QPushButton("Choose procedures")
        self.procedures.setMenu(QMenu(self.procedures))
        self.procedures.menu().aboutToShow.connect(self._fill_procedures)
        self.note = QLineEdit(placeholderText="Note for the technologist", maxLength=events.MAX_CHARACTERS)
        self.early = QCheckBox("Decide early: blur may be compression")
        self.send = button("Send decision", partial(self._try, self._decide), "primary")

        grid = QGridLayout()
        grid.setSpacing(5)
        grid.setContentsMargins(0, 0, 0, 0)
        self._choices = panel(grid)
        for answer, place in _PLACES.items():
            self.answers[answer].setCheckable(True)
            self.answers[answer].setToolTip(ANSWERS[answer])
            grid.addWidget(self.answers[answer], *place)
        # The panel grows upward. What comes and goes is above the answers, and nothing that sends or closes
        # ever slides under the pointer, where the second half of a double click would press it.
        varying = (self.standing, self.problem, self.chosen, self.procedures, self.note, self.early)
        steady = self.close_case, self.amend, self.take_over, self._choices, self.send
        self.setLayout(vbox(*varying, *steady, spacing=5))
        self.show_desk(None)

    def show_desk(self, desk: Desk | None) -> None:
        self._desk, reading = desk, desk and desk.reading
        self.setVisible(reading is not None)
        case = reading.case if reading else None
        subject = case and (case.id, case.revision, len(case.verdicts), case.proposal)
        if subject != self._subject:  # an answer chosen for one state of one case is not carried to another
            same_case = (
                case
                and isinstance(self._subject, tuple)
                and self._subject[::2] == (case.id, len(case.verdicts))
            )
            was_choosing = same_case and self._answer
            self._subject, self._answer, self._amending = subject, None, False
            self.early.setChecked(False)
            say(self.problem, "The clinic has just changed this case. Look again." if was_choosing else "")
            if not same_case:
                self._procedures = Procedures()
                self.note.clear()
        if not (desk and reading and case):
            say(self.standing, "")
            return
        is_over, verdict = case.state.is_over, case.verdict
        is_theirs, is_sending = case.reader not in (None, desk.reader), desk.is_pending(events.Decision)
        is_free = not (is_over or is_theirs or is_sending)
        is_deciding = is_free and (verdict is None or self._amending)
        answer = self._answer if is_deciding else None
        decided = f"{verdict.reader}: {format_decision(verdict.decision)}" if verdict else ""
        standing = [
            {
                State.CLOSED: "Sent for final interpretation.",
                State.WITHDRAWN: "The clinic withdrew this case.",
            }.get(case.state),
            f"{case.reader} is reading this case." if is_theirs else "",
            "Sending the decision…" if is_sending else decided,
            f"Proposed: {format_procedures(case.proposal)}" if case.proposal and is_deciding else "",
        ]
        say(self.standing, "\n".join(filter(None, standing)))
        self.take_over.setVisible(is_theirs and not is_over)
        self.amend.setVisible(is_free and verdict is not None)
        self.amend.setText("Keep the decision" if self._amending else "Amend")
        self.close_case.setVisible(is_free and not is_deciding)
        self._choices.setVisible(is_deciding)
        for each, choice in self.answers.items():
            choice.setChecked(each is answer)
        self.answers[Answer.AS_PROPOSED].setEnabled(case.proposal is not None)
        self.answers[Answer.INSTEAD].setText(ANSWERS[Answer.INSTEAD] if case.proposal else "Do these")
        self.procedures.setVisible(answer is Answer.INSTEAD)
        say(self.chosen, format_procedures(self._procedures) if answer is Answer.INSTEAD else "")
        self.early.setVisible(answer not in (None, Answer.NO_FURTHER) and reading.is_early)
        self.note.setVisible(answer is not None)
        self.send.setVisible(is_deciding)
        self.send.setEnabled(answer is not None)
        self.send.setText("Send amendment" if verdict else "Send decision")

    def _choose(self, answer: Answer) -> None:
        self._answer = None if answer is self._answer else answer
        self._try(lambda: None)

    def _begin_amending(self) -> None:
        self._amending = not self._amending
        self._try(lambda: None)

    def _decide(self) -> None:
        if self._desk and (reading := self._desk.reading) and self._answer:
            text = self.note.text().replace("\0", "")
            self._act(reading.decision(self._answer, self._procedures, text, self.early.isChecked()))

    def _act(self, fact: events.ReaderPayload) -> None:
        if self._desk:
            self._desk.act(fact)

    def _try(self, action: Callable[[], object]) -> None:
        try:
            action()
            say(self.problem, "")
        except RefusedError as error:
            say(self.problem, str(error))
        self.changed.emit()

    def _fill_procedures(self) -> None:
        menu, reading = self.procedures.menu(), self._desk and self._desk.reading
        for old in menu.findChildren(QMenu):
            old.deleteLater()
        menu.clear()
        for side in SIDES:
            views = menu.addMenu(f"{side.name.capitalize()} breast")
            for view, modifiers in _ORDERABLE:
                self._offer_view(views, "views", ViewLabel(side=side, view=view, modifiers=modifiers))
        retakes = menu.addMenu("Retake")
        for label in dict.fromkeys(image.label for image in reading.case.current_images) if reading else ():
            self._offer_view(retakes, "retakes", label)
        for words, field in (
            ("More views, of the technologist's choice", "more_views"),
            ("Ultrasound", "ultrasound"),
        ):
            self._offer(
                menu, words, getattr(self._procedures, field), {field: not getattr(self._procedures, field)}
            )

    def _offer_view(self, menu: QMenu, field: str, label: ViewLabel) -> None:
        chosen = getattr(self._procedures, field)
        after = tuple(each for each in chosen if each != label) if label in chosen else (*chosen, label)
        if len(after) <= events.MAX_ORDERED_VIEWS:
            self._offer(menu, str(label), label in chosen, {field: after})

    def _offer(self, menu: QMenu, words: str, is_chosen: bool, change: dict) -> None:
        def toggle() -> None:
            self._procedures = self._procedures.model_copy(update=change)

        action = menu.addAction(literal(words))
        action.setCheckable(True)
        action.setChecked(is_chosen)
        action.triggered.connect(lambda: self._try(toggle))
