"""The top of a patient's page: who it is, how the case stands, and its steps."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from shared.cases import formatting
from shared.cases.conversation import format_history, format_identity
from shared.cases.events import Presence
from shared.cases.follow_up_words import format_item
from shared.ui import design
from shared.ui.icons import icon
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import plain_label, set_role
from spoke.station.model import steps
from spoke.station.model.answer import format_phone
from spoke.station.model.corrections import reports
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.progress import StepsBar
from spoke.station.ui.style import LOOKS
from spoke.station.ui.widgets import ElidedLabel

_PRESENCE_WIDTH = 120


class ExamHeading(QWidget):
    """The patient's name and the case's state, with the buttons that act on the whole case."""

    def __init__(self) -> None:
        super().__init__()
        self.title, self.identity = plain_label(role="title"), ElidedLabel()
        self.history, self.steps = plain_label(role="dim"), StepsBar()
        self.status = ElidedLabel()
        self.presence_button, self.case_button = QPushButton("She has left"), QPushButton("More ▾")
        self.chat_button = QPushButton(icon("chat-outline"), "Chat")
        self.appointments_button = QPushButton(icon("calendar-account-outline"), "Appointments…")
        self.appointments_button.setShortcut("F2")
        self.appointments_button.setToolTip("Fill the form from an appointment (F2)")
        self.details_button = QPushButton(icon("pencil-outline"), "Details")
        self.details_button.setToolTip("Correct the details, or add a phone number and the history")
        self.earlier_button = QPushButton("Open that exam")
        set_role(self.earlier_button, "warning")
        self.chat_button.setCheckable(True)
        self.presence_button.setMinimumWidth(_PRESENCE_WIDTH)
        names = hbox(
            Grow(self.title),
            self.earlier_button,
            self.appointments_button,
            self.presence_button,
            self.details_button,
            self.chat_button,
            self.case_button,
            spacing=design.GAP,
        )
        second, third = (
            hbox(Grow(self.identity), self.steps),
            hbox(Grow(self.history, 3), Grow(self.status, 2)),
        )
        self.setLayout(vbox(names, second, third, spacing=2))
        self.status.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        row, case = snapshot.row, snapshot.case
        self.steps.show_steps(steps.steps_done(snapshot))
        self.steps.setVisible(snapshot.takes_films)
        self.case_button.setEnabled(snapshot.takes_films)
        self.appointments_button.setVisible(case is None and snapshot.has_appointments)
        self.chat_button.setVisible(case is not None)
        for each in (self.presence_button, self.details_button):
            each.setVisible(case is not None and snapshot.takes_films)
        for label in (self.history, self.status):
            label.setVisible(not snapshot.is_building)
        self.earlier_button.setVisible(snapshot.owed_before is not None)
        if not (row and case):
            self.title.setText("New exam")
            self.identity.setText(_format_new_exam(snapshot))
            set_role(self.identity, "warning" if snapshot.owed_before else "dim")
            return
        details, (severity, standing) = case.details, row.standing
        self.title.setText(details.patient.display_name or "Name not given")
        exam = "" if row.is_todays else f"exam of {details.exam_date}"
        identity = format_identity(details.patient, details.exam_date)
        self.identity.setText(formatting.joined([identity, format_phone(case), exam]))
        set_role(self.identity, "")
        self.history.setText(format_history(details.history))
        set_role(self.history, "" if details.history.has_symptoms else "dim")
        pages = sum(map(len, reports(case).values()))
        extras = [
            formatting.count(pages, "report page") if pages else "",
            formatting.cad(row.progress.summary),
        ]
        self.status.setText(formatting.joined(extras if case.verdict else [standing, *extras]))
        set_role(self.status, "dim" if case.verdict else LOOKS[severity].role or "dim")
        self.presence_button.setText("She has left" if case.presence is Presence.WAITING else "She is here")


def _format_new_exam(snapshot: Snapshot) -> str:
    if earlier := snapshot.owed_before:
        todo = ", ".join(map(format_item, earlier.open_items))
        return f"Still to do for this id: {todo}, from the exam of {earlier.details.exam_date}."
    if snapshot.reports:
        return f"To go with it: {', '.join(snapshot.reports)}"
    return "Add the films, type the details, check each film's label, then send."
