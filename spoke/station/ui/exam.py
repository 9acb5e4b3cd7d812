"""One patient's page: her details, her films, the answer and the chat."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from shared.cases import formatting
from shared.cases.admission import AdmissionError, Doubt
from shared.cases.case import Case
from shared.cases.events import Message, Origin, Pin, Presence
from shared.cases.states import State
from shared.errors import TelemammoError
from shared.imaging.geometry import Point
from shared.imaging.views import ViewLabel
from shared.ui.chat import ChatPanel
from shared.ui.layouts import Aligned, Grow, hbox, vbox
from shared.ui.theme import button, plain_label, say, set_role
from spoke.station.model.draft import DoubtError, Slot
from spoke.station.model.form import Form
from spoke.station.model.session import Snapshot
from spoke.station.ui.acquisition import AcquisitionBar
from spoke.station.ui.answer import AnswerBanner
from spoke.station.ui.details import DetailsForm
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.menus import Actions, pop_up
from spoke.station.ui.prompts import Prompt
from spoke.station.ui.slots import Card, SlotGrid, local_paths

_PROBLEM_LINES = 4


class ExamPage(QWidget):
    new_exam_wanted = Signal()

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(acceptDrops=True)
        self._dispatcher, self._exams = dispatcher, dispatcher.session.clinic.exams
        self.snapshot: Snapshot | None = None
        self._is_pinning = self._is_sending = False
        self.title, self.status = plain_label(role="title"), plain_label(role="dim")
        self.answer, self.details, self.grid = AnswerBanner(), DetailsForm(), SlotGrid()
        self.problem = plain_label(role="warning")
        self.acquisition, self.chat = AcquisitionBar(dispatcher), ChatPanel(Origin.CLINIC)
        self.presence_button = button("", self._toggle_presence)
        self.outcome_button = button("Record outcome…", self._record_outcome)
        self.case_button = button("More ▾", lambda: pop_up(self.case_button, self.actions_now().for_case()))
        self.scan_button = button("Scan films", self._scan)
        self.files_button = button("Choose files…", lambda: self.acquisition.choose(self._seen().draft))
        self.add_button = button("Add ▾", lambda: pop_up(self.add_button, self.actions_now().for_adding()))
        self.send_button = button("Send exam", self._next_step, "next")
        self._lay_out()
        dispatcher.failed.connect(self._say_problem)
        self.details.edited.connect(self._fill_in)
        self.grid.card_added.connect(self._connect_card)
        self.chat.message_written.connect(self._say)
        self.chat.seen.connect(self._mark_seen)
        self.chat.pin_requested.connect(self._start_pin)
        self.chat.pin_clicked.connect(self._show_pin)

    def _lay_out(self) -> None:
        buttons = self.outcome_button, self.presence_button, self.case_button
        names = vbox(self.title, self.status, spacing=0)
        heading = hbox(Grow(names), *(Aligned(each, Qt.AlignmentFlag.AlignTop) for each in buttons))
        steps = hbox(self.scan_button, self.files_button, self.add_button, Grow(), self.send_button)
        films = Grow(self.grid), self.problem, self.acquisition
        page = vbox(heading, self.answer, self.details, *films, steps, spacing=8)
        self.setLayout(hbox(Grow(page, 7), Grow(self.chat, 2), spacing=14))
        self.chat.setMinimumWidth(290)
        self.chat.setMaximumWidth(420)
        for widget in (self.problem, self.answer):
            widget.hide()

    def actions_now(self) -> Actions:
        return Actions(self, self._dispatcher, self.acquisition, self._seen())

    def show_sight(self, snapshot: Snapshot) -> None:
        before, self.snapshot, case = self.snapshot, snapshot, snapshot.case
        is_another = before is None or before.draft is not snapshot.draft
        if is_another:
            self._is_pinning = False
            self._say_problem("")
            self.grid.verticalScrollBar().setValue(0)
        if is_another or (case and case.details) != (before and before.case and before.case.details):
            self.details.show_form(Form.of(case.details) if case else snapshot.form)
        if case is None:
            self.details.suggest(snapshot.suggested)
        if is_another and case is None:
            self.details.fields["patient_id"].setFocus()
        self._show_heading(snapshot)
        self.answer.show_case(case)
        # The form stays while she checks films against it, so that nothing moves under her hand.
        is_building = case is None or not (case.finished or case.verdicts or case.state is State.WITHDRAWN)
        self.details.setVisible(is_building)
        self.details.setEnabled(case is None)
        self.grid.show_slots(snapshot)
        self.chat.show_case(case, snapshot.events)
        self._show_steps(snapshot)

    def forget(self) -> None:
        """On locking."""
        self.chat.show_case(None, [])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(local_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self._drop(None, local_paths(event.mimeData()))

    def _seen(self) -> Snapshot:
        assert self.snapshot is not None  # the page is shown only once there is one
        return self.snapshot

    def _show_heading(self, snapshot: Snapshot) -> None:
        row, case = snapshot.row, snapshot.case
        if row and case:
            patient = case.details.patient
            self.title.setText(f"{patient.display_name or 'Name not given'} · {patient.id}")
            pages = sum(page not in case.withdrawn for page in case.pages)
            parts = [
                row.format_state,
                row.format_transfer,
                formatting.cad(row.progress.summary),
                formatting.count(pages, "report page") * bool(pages),
            ]
            self.status.setText(
                row.problem or formatting.joined(parts[:1] if case.state is State.WITHDRAWN else parts)
            )
            self.presence_button.setText(
                "She has left" if case.presence is Presence.WAITING else "She is here"
            )
        else:
            self.title.setText("New exam")
            self.status.setText("Add her films, type her details, check each film's label, then send.")
        set_role(self.status, "warning" if row and (row.problem or row.overdue) else "dim")
        is_live = case is not None and case.state is not State.WITHDRAWN
        self.presence_button.setVisible(is_live)
        self.outcome_button.setVisible(
            is_live
            and bool(case and case.follow_up and not (case.wanted and case.presence is Presence.WAITING))
        )
        self.case_button.setVisible(is_live or case is None)

    def _show_steps(self, snapshot: Snapshot) -> None:
        case, has_films = snapshot.case, any(slot.held for slot in snapshot.slots)
        is_live = case is None or case.state is not State.WITHDRAWN
        self.scan_button.setVisible(
            is_live and self._dispatcher.session.clinic.settings.digitizer is not None
        )
        self.scan_button.setEnabled(self.acquisition.digitizer is None)
        for made in (self.files_button, self.add_button):
            made.setVisible(is_live)
        is_awaited = not has_films and bool(snapshot.empty_slots)
        has_digitizer = not self.scan_button.isHidden()
        set_role(self.scan_button, "primary" * is_awaited)
        set_role(self.files_button, "primary" * (is_awaited and not has_digitizer))
        if snapshot.is_done:
            step, is_possible = "Next patient", True
        elif case and not has_films and not case.finished:
            step, is_possible = "Finish exam", not self.acquisition.is_busy
        else:
            step, is_possible = (
                "Send and finish" if case else "Send exam",
                has_films and not self.acquisition.is_busy,
            )
        self.send_button.setText(step)
        self.send_button.setEnabled(is_possible)

    def _connect_card(self, card: Card) -> None:
        card.pressed.connect(self._press)
        card.menu_wanted.connect(lambda slot, anchor: pop_up(anchor, self.actions_now().for_film(slot)))
        card.checked.connect(lambda slot: self._send(self._seen(), [slot], finish=False))
        card.labelled.connect(self._relabel)
        card.dropped.connect(self._drop)

    def _say_problem(self, text: str) -> None:
        lines = text.splitlines()
        more = [f"And {len(lines) - _PROBLEM_LINES} more."] * (len(lines) > _PROBLEM_LINES)
        say(self.problem, "\n".join(lines[:_PROBLEM_LINES] + more))

    def _fill_in(self) -> None:
        draft, form = self._seen().draft, self.details.form
        self._dispatcher.submit(lambda: draft.fill_in(form))

    def _drop(self, slot: Slot | None, paths: list) -> None:
        snapshot = self._seen()
        if snapshot.case and all(path.suffix.lower() == ".pdf" for path in paths):
            self.acquisition.add_report(snapshot.case, paths)
        elif snapshot.slots:
            self.acquisition.add_files(snapshot.draft, paths, None if slot and slot.image else slot)

    def _scan(self) -> None:
        snapshot = self._seen()
        self.acquisition.scan(snapshot.draft, snapshot.empty_slots)

    def _relabel(self, slot: Slot, label: ViewLabel | None) -> None:
        draft, actor = self._seen().draft, self._dispatcher.technologist
        self._dispatcher.submit(lambda: draft.relabel(slot, label, actor))

    def _press(self, slot: Slot, _: Point | None) -> None:
        if not slot.picture:
            self.acquisition.choose(self._seen().draft, slot)
        elif self._is_pinning and (image := slot.image):
            self._is_pinning = False
            self._say_problem("")
            self.actions_now().enlarge(
                slot, picked=lambda at: self.chat.set_pin(Pin(image=image.id, x=at[0], y=at[1]))
            )
        else:
            self.actions_now().enlarge(slot)

    def _next_step(self) -> None:
        snapshot = self._seen()
        if snapshot.is_done:
            self.new_exam_wanted.emit()
        else:
            self._send(snapshot, snapshot.slots, finish=True)

    def _send(self, snapshot: Snapshot, slots: Sequence[Slot], **options: bool) -> None:
        def failed(error: TelemammoError) -> None:
            self._is_sending = False
            if isinstance(error, DoubtError):
                again = {"Send anyway": partial(self._send, snapshot, slots, **options, despite_doubts=True)}
                Prompt(self, "Is the exam as you meant it?", again, detail=str(error), cancel="Go back")
            elif isinstance(error, AdmissionError) and error.doubt in (Doubt.KNOWN_PATIENT, Doubt.LIKE_ID):
                again = {
                    "Yes, it is right": partial(
                        self._send, snapshot, slots, **options, confirmed_patient=True
                    )
                }
                Prompt(self, "Is this the right patient?", again, detail=str(error), cancel="Go back")
            else:
                self._dispatcher.report(error)

        def sent(_: Case) -> None:
            self._is_sending = False

        if not self._is_sending:  # a double click
            self._is_sending, actor = True, self._dispatcher.technologist
            self._say_problem("")
            self._dispatcher.submit(lambda: snapshot.draft.send(slots, actor, **options), sent, failed)

    def _toggle_presence(self) -> None:
        if case := self._seen().case:
            presence = Presence.GONE if case.presence is Presence.WAITING else Presence.WAITING
            actor = self._dispatcher.technologist
            self._dispatcher.submit(lambda: self._exams.set_presence(case.id, presence, actor))

    def _record_outcome(self) -> None:
        if case := self._seen().case:
            self.actions_now().record_call_back(case)

    def _say(self, message: Message) -> None:
        if case := self._seen().case:
            actor = self._dispatcher.technologist
            self._dispatcher.submit(lambda: self._exams.say(case.id, message, actor))

    def _mark_seen(self, event_ids: list[str]) -> None:
        if (case := self._seen().case) and (actor := self._dispatcher.technologist):
            self._dispatcher.submit(lambda: self._exams.mark_seen(case.id, event_ids, actor))

    def _start_pin(self) -> None:
        self._is_pinning = True
        self._say_problem("Click the film that you want to point at.")

    def _show_pin(self, pin: Pin) -> None:
        for slot in self._seen().slots:
            if slot.image and slot.image.id == pin.image:
                self.actions_now().enlarge(slot, (pin.x, pin.y))
