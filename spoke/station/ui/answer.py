"""The radiologist's answer, across the top of the patient's page."""

from PySide6.QtWidgets import QFrame

from shared.cases.case import Case
from shared.cases.conversation import format_decision
from shared.cases.events import Answer
from shared.cases.states import State
from shared.ui.layouts import vbox
from shared.ui.theme import plain_label, set_role


class AnswerBanner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("answer")
        self.headline, self.note = plain_label(role="headline"), plain_label()
        self.setLayout(vbox(self.headline, self.note, margins=(16, 10, 16, 10), spacing=2))

    def show_case(self, case: Case | None) -> None:
        verdict = case and case.verdict
        is_void = bool(case and case.state is State.OPEN and case.verdicts and case.verdicts[-1].voided)
        self.setVisible(bool(verdict or is_void))
        if verdict:
            self.headline.setText(format_decision(verdict.decision))
            signed = f"{verdict.reader}, {verdict.at.astimezone():%H:%M}"
            said = " ".join(verdict.decision.text.split())
            self.note.setText(f"{signed}: {said[:200]}{'…' * (len(said) > 200)}" if said else signed)
            set_role(self, "release" if verdict.decision.answer is Answer.NO_FURTHER else "act")
        elif is_void:
            self.headline.setText("The answer no longer stands.")
            self.note.setText("Something that it rested on was corrected. Wait for a new one.")
            set_role(self, "act")
