"""Whose case the side panel shows, and what the clinic has said of the patient."""

from PySide6.QtWidgets import QWidget

from hub.workstation.tone import Phrase, Tone
from hub.workstation.ui.labels import OneLine, plain_tip, show_phrase
from shared.cases import conversation
from shared.cases.case import Case
from shared.ui.layouts import vbox
from shared.ui.theme import plain_label, say


class CaseHeading(QWidget):
    """The patient's name, id and history. A history with symptoms stands out."""

    def __init__(self) -> None:
        super().__init__()
        self.name, self.identity = OneLine("title"), plain_label()
        self.former, self.history = plain_label(role="warning"), plain_label()
        self.setLayout(vbox(self.name, self.identity, self.former, self.history, spacing=1))
        self.show_case(None)

    def show_case(self, case: Case | None) -> None:
        if case is None:
            self.name.setText("No case is open")
            self.name.setToolTip("")
            for each in (self.identity, self.former, self.history):
                say(each, "")
            return
        patient, history = case.details.patient, case.details.history
        self.name.setText(patient.display_name or "Name not given")
        self.name.setToolTip(plain_tip(patient.display_name))
        say(self.identity, conversation.format_identity(patient, case.details.exam_date))
        say(self.former, "".join(f"Was sent as {each}" for each in case.former_patients[-1:]))
        tone = Tone.URGENT if history.has_symptoms else Tone.DIM
        show_phrase(self.history, Phrase(conversation.format_history(history), tone))
