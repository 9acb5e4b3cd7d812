"""One patient's page: the details, the films, the answer and the chat."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QWidget

from shared.cases.events import Message, Origin, Pin
from shared.imaging.geometry import Point
from shared.ui import design
from shared.ui.chat import ChatPanel
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say, set_role
from spoke.station.model import steps
from spoke.station.model.answer import NOTE_CHARACTERS
from spoke.station.model.form import Form
from spoke.station.model.slots import Slot
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.acquisition import AcquisitionBar
from spoke.station.ui.answer import AnswerBanner, FollowUpRows
from spoke.station.ui.appointments import pick_appointment
from spoke.station.ui.board import FilmBoard
from spoke.station.ui.cards import Card, dragged_film, is_droppable, local_paths
from spoke.station.ui.case_actions import CaseActions
from spoke.station.ui.details import DetailsForm
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.film_actions import FilmActions
from spoke.station.ui.heading import ExamHeading
from spoke.station.ui.progress import TransferBar
from spoke.station.ui.prompts import pop_up
from spoke.station.ui.send_actions import SendActions
from spoke.station.ui.viewer import FilmViewer
from spoke.station.ui.widgets import keep_room, large_button

_PROBLEM_LINES = 3
_CHAT_WIDTHS = 290, 400
_WIDE = 1450
"""A page this wide has room for the chat beside any job."""
_SEND_WIDTH = 170


class ExamPage(QWidget):
    """The exam that is on screen. Its bottom row never moves, and each button there keeps one meaning."""

    new_exam_wanted = Signal()

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(acceptDrops=True)
        self._dispatcher, self._exams = dispatcher, dispatcher.session.clinic.exams
        self.snapshot: Snapshot | None = None
        self._is_pinning = False
        self._wants_chat: bool | None = None
        self._asked_about: set[str] = set()
        self._reported: set[str] = set()
        self.heading, self.answer, self.follow_ups = ExamHeading(), AnswerBanner(), FollowUpRows()
        self.details, self.board = DetailsForm(), FilmBoard()
        self.problem = plain_label(role="warning")
        self.size_button = button(
            "Set the pixel size…", lambda: self._send_actions().ask_for_pixel_size(), "warning"
        )
        no_size = plain_label(
            "These films do not say their pixel size, so CAD cannot run on them.", "warning"
        )
        self._no_size = panel(hbox(Grow(no_size), self.size_button))
        self.date_button = button("They are the exam to send", self._date_exam, "warning")
        self._dates = plain_label(role="warning")
        self._only_priors = panel(hbox(Grow(self._dates), self.date_button))
        self.trouble = plain_label(role="warning")
        self.retry_button = button("Try again", lambda: self.case_actions().retry(), "warning")
        self.move_button = button("Send to this site…", lambda: self.case_actions().move_here(), "warning")
        self._troubles = panel(hbox(Grow(self.trouble), self.retry_button, self.move_button))
        self.acquisition, self.transfer = AcquisitionBar(dispatcher), TransferBar()
        self.chat = ChatPanel(Origin.CLINIC, with_heading=False)
        self.scan_button = large_button("Scan films", self._scan, "scanner", "F5")
        self.files_button = large_button("Choose files…", self._choose_files, "folder-open-outline", "Ctrl+O")
        self.add_button = large_button(
            "Add ▾", lambda: pop_up(self.add_button, self.case_actions().additions())
        )
        self.next_button = large_button("Next patient", self.new_exam_wanted.emit)
        self.send_button = large_button("Send exam", self._send_all, key="Ctrl+Return")
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        for each in (self.next_button, self.send_button):
            keep_room(each)
        self.send_button.setMinimumWidth(_SEND_WIDTH)
        self.chat.setMinimumWidth(_CHAT_WIDTHS[0])
        self.chat.setMaximumWidth(_CHAT_WIDTHS[1])
        work = vbox(
            self._troubles,
            self.answer,
            self.follow_ups,
            self.details,
            Grow(self.board),
            self._only_priors,
            self._no_size,
            spacing=design.GAP,
        )
        sources = self.scan_button, self.files_button, self.add_button
        progress = Grow(hbox(self.acquisition, self.transfer, margins=(design.GAP, 0, design.GAP, 0)))
        bottom = hbox(*sources, progress, self.next_button, self.send_button, spacing=design.GAP)
        middle = hbox(Grow(work, 3), Grow(self.chat), spacing=12)
        self.setLayout(vbox(self.heading, Grow(middle), self.problem, bottom, spacing=design.GAP))
        self.problem.hide()

    def _connect(self) -> None:
        heading, rows = self.heading, self.follow_ups
        self._dispatcher.failed.connect(self._say_problem)
        heading.presence_button.clicked.connect(lambda: self.case_actions().toggle_presence())
        heading.case_button.clicked.connect(
            lambda: pop_up(heading.case_button, self.case_actions().menu(self.film_actions().swap_sides))
        )
        heading.appointments_button.clicked.connect(self._pick_appointment)
        heading.details_button.clicked.connect(lambda: self.case_actions().correct())
        heading.earlier_button.clicked.connect(self._open_earlier)
        heading.chat_button.clicked.connect(self._toggle_chat)
        rows.attempt_wanted.connect(lambda: self.case_actions().log_attempt())
        rows.slip_wanted.connect(lambda: self.case_actions().print_slip())
        rows.ending_wanted.connect(lambda item: self.case_actions().end_item(item))
        rows.reopening_wanted.connect(lambda item: self.case_actions().reopen_item(item))
        self.details.edited.connect(self._fill_in)
        self.board.card_added.connect(self._connect_card)
        self.board.finding_pressed.connect(self.enlarge)
        self.chat.message_written.connect(self._say)
        self.chat.seen.connect(self._mark_seen)
        self.chat.pin_requested.connect(self._start_pin)
        self.chat.pin_clicked.connect(self._show_pin)

    def _connect_card(self, card: Card) -> None:
        card.pressed.connect(self._press)
        card.menu_wanted.connect(self._open_menu)
        card.checked.connect(lambda slot: self._send([slot], finish=False))
        card.files_dropped.connect(self._drop_files)
        card.film_dropped.connect(lambda slot, held_id: self.film_actions().drop(held_id, slot))

    def case_actions(self) -> CaseActions:
        return CaseActions(self, self._dispatcher, self.acquisition, self._seen())

    def film_actions(self, parent: QWidget | None = None, snapshot: Snapshot | None = None) -> FilmActions:
        return FilmActions(parent or self, self._dispatcher, self.acquisition, snapshot or self._seen())

    def enlarge(self, slot: Slot) -> FilmViewer:
        return FilmViewer(self, self._dispatcher, self.film_actions, self._seen(), slot)

    def show_snapshot(self, snapshot: Snapshot) -> None:
        before, self.snapshot, case = self.snapshot, snapshot, snapshot.case
        if before is None or before.draft is not snapshot.draft:
            before, self._is_pinning, self._wants_chat = None, False, None
            self._reported.clear()
            self._say_problem("")
        self._show_form(before, snapshot)
        self.heading.show_snapshot(snapshot)
        self._show_troubles(snapshot)
        self.answer.show_case(case)
        self.follow_ups.show_case(case)
        self._no_size.setVisible(bool(snapshot.unsized))
        self._only_priors.setVisible(snapshot.likely_exam_date is not None)
        self._dates.setText(
            f"The newest of these films are of {snapshot.likely_exam_date}, so they count as priors."
        )
        self._show_chat(snapshot)
        self.board.show_board(snapshot)
        self._show_bottom(snapshot)
        self._ask_whose(snapshot)
        shown = set(snapshot.row.new_answers) if snapshot.row and not self.window().isMinimized() else set()
        if fresh := shown - self._reported:
            self._reported |= fresh
            self._mark_seen(sorted(fresh))

    def forget(self) -> None:
        """On locking."""
        self.chat.show_case(None, [])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(is_droppable(event.mimeData()))

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if held_id := dragged_film(event.mimeData()):
            self.film_actions().drop(held_id, None)
        else:
            self._drop_files(None, local_paths(event.mimeData()))

    def _seen(self) -> Snapshot:
        assert self.snapshot is not None  # the page is shown only once there is one
        return self.snapshot

    def _show_form(self, before: Snapshot | None, snapshot: Snapshot) -> None:
        case = snapshot.case
        if (
            before is None
            or before.form_version != snapshot.form_version
            or _details(before) != _details(snapshot)
        ):
            self.details.show_form(Form.of(case.details) if case else snapshot.form)
        if case is None:
            self.details.suggest(snapshot.suggested)
        # The form stays while films are checked against it, so that nothing moves under the hand.
        self.details.setVisible(snapshot.is_building)
        self.details.setEnabled(case is None)
        if before is None and case is None:
            self.details.fields["patient_id"].setFocus()

    def _show_troubles(self, snapshot: Snapshot) -> None:
        progress = snapshot.row.progress if snapshot.row else None
        other_site = progress.other_site if progress and snapshot.takes_films else None
        problems = progress.problems if progress else []
        if other_site and not problems:
            problems = [f"This case was made for {other_site}, so no answer to it comes here."]
        self._troubles.setVisible(bool(problems))
        self.trouble.setText("\n".join(problems[:_PROBLEM_LINES]))
        self.move_button.setVisible(bool(other_site))
        self.retry_button.setVisible(not other_site)

    def _show_chat(self, snapshot: Snapshot) -> None:
        """It takes room only once someone has written, and gives way to films that need work unless it is unread."""
        row, case = snapshot.row, snapshot.case
        is_cut_short = bool(case and case.verdict and len(case.verdict.decision.text) > NOTE_CHARACTERS)
        if row and (row.has_unread_messages or (is_cut_short and row.new_answers)):
            self._wants_chat = True
        is_wide = self.width() >= _WIDE
        has_messages = any(isinstance(event.fact, Message) for event in snapshot.events)
        is_working = snapshot.board.is_order or bool(snapshot.held_slots) or snapshot.is_building
        by_itself = has_messages and (is_wide or not is_working)
        is_shown = case is not None and (by_itself if self._wants_chat is None else self._wants_chat)
        self.chat.setVisible(is_shown)
        self.heading.chat_button.setChecked(is_shown)
        self.chat.show_case(case, snapshot.events)

    def _show_bottom(self, snapshot: Snapshot) -> None:
        has_digitizer, is_busy = snapshot.settings.digitizer is not None, self.acquisition.is_busy
        self.scan_button.setVisible(has_digitizer)
        self.scan_button.setEnabled(snapshot.takes_films and self.acquisition.digitizer is None)
        for each in (self.files_button, self.add_button):
            each.setEnabled(snapshot.takes_films)
        is_done = steps.is_done(snapshot)
        is_awaited = bool(snapshot.empty_slots) and not (snapshot.held_slots or is_done)
        set_role(self.scan_button, "primary" if is_awaited else "")
        set_role(self.files_button, "primary" if is_awaited and not has_digitizer else "")
        self.transfer.setVisible(not is_busy)
        self.transfer.show_row(snapshot.row, len(snapshot.held_slots))
        words, is_possible = steps.sending(snapshot)
        if self.send_button.text() != words:
            shortcut = self.send_button.shortcut()
            self.send_button.setText(words)
            self.send_button.setShortcut(shortcut)  # which Qt takes from the text
        self.send_button.setEnabled(is_possible and not is_busy)
        set_role(self.send_button, "next")
        self.next_button.setVisible(snapshot.case is not None)
        set_role(self.next_button, "next" if is_done else "")

    def _ask_whose(self, snapshot: Snapshot) -> None:
        """About films that may be another patient's: as soon as they are in, and once for each."""
        strangers = [slot for slot in snapshot.slots if slot.is_another_patients]
        doubted = {slot.key for slot in snapshot.slots if slot.is_repeat or slot.is_another_patients}
        self._asked_about &= {slot.key for slot in snapshot.slots}
        if doubted - self._asked_about and not self.acquisition.is_busy:
            self._asked_about |= doubted
            if strangers:
                self._send_actions().ask_about_strangers(strangers)
            else:
                self._send_actions().ask_about_repeats(snapshot.slots)

    def _say_problem(self, text: str) -> None:
        lines = text.splitlines()
        more = [f"And {len(lines) - _PROBLEM_LINES} more."] if len(lines) > _PROBLEM_LINES else []
        say(self.problem, "\n".join(lines[:_PROBLEM_LINES] + more))

    def _fill_in(self) -> None:
        draft, form = self._seen().draft, self.details.form
        self._dispatcher.submit(lambda: draft.fill_in(form))

    def _drop_files(self, slot: Slot | None, paths: list[Path]) -> None:
        snapshot = self._seen()
        reports = [path for path in paths if path.suffix.lower() == ".pdf"]
        if reports and snapshot.takes_films:
            self.acquisition.add_reports(snapshot.draft, reports)
        if (films := [path for path in paths if path not in reports]) and snapshot.takes_films:
            self.acquisition.add_files(snapshot.draft, films, None if slot and slot.image else slot)

    def _choose_files(self) -> None:
        self.acquisition.choose(self._seen().draft)

    def _scan(self) -> None:
        self.acquisition.scan(self._seen().draft, self._seen().empty_slots)

    def _open_menu(self, slot: Slot, anchor: QWidget) -> None:
        items = self.film_actions().menu(slot)
        if (item := slot.item) and not slot.held:
            items["It cannot be taken…"] = lambda: self.case_actions().end_item(item)
        pop_up(anchor, items)

    def _press(self, slot: Slot) -> None:
        if not slot.picture:
            return self.acquisition.choose(self._seen().draft, slot)
        viewer = self.enlarge(slot)
        if self._is_pinning and slot.image:
            self._is_pinning = False
            self._say_problem("")
            viewer.point_picked.connect(self._pin)
            viewer.ask_for_a_point()
        return None

    def _send_actions(self) -> SendActions:
        return SendActions(self, self._dispatcher, self.acquisition, self._seen())

    def _send_all(self) -> None:
        if steps.sending(self._seen())[0] is steps.Sending.REGISTER:
            self._send_actions().register()
        else:
            self._send(self._seen().slots, finish=True)

    def _date_exam(self) -> None:
        draft = self._seen().draft
        if taken_on := self._seen().likely_exam_date:
            self._dispatcher.submit(lambda: draft.date_exam(taken_on))

    def _open_earlier(self) -> None:
        draft, session = self._seen().draft, self._dispatcher.session
        if earlier := self._seen().owed_before:
            self._dispatcher.submit(lambda: session.continue_in(earlier.id, draft))

    def _pick_appointment(self) -> None:
        draft, form = self._seen().draft, self.details.form
        pick_appointment(
            self,
            self._dispatcher,
            lambda chosen: self._dispatcher.submit(lambda: draft.take_form(form.for_appointment(chosen))),
        )

    def _send(self, slots: Sequence[Slot], *, finish: bool) -> None:
        actions, snapshot = self._send_actions(), self._seen()
        send = partial(actions.send, slots, self.enlarge, finish=finish)
        if snapshot.unsized and not snapshot.goes_unsized:
            actions.ask_for_pixel_size(send)
        else:
            send()

    def _toggle_chat(self, is_wanted: bool) -> None:
        self._wants_chat = is_wanted
        self._show_chat(self._seen())

    def _say(self, message: Message) -> None:
        if case := self._seen().case:
            actor = self._dispatcher.technologist
            self._dispatcher.submit(lambda: self._exams.say(case.id, message, actor))

    def _mark_seen(self, event_ids: list[str]) -> None:
        if (case := self._seen().case) and (actor := self._dispatcher.technologist):
            self._dispatcher.submit(lambda: self._dispatcher.session.mark_seen(case.id, event_ids, actor))

    def _start_pin(self) -> None:
        self._is_pinning = True
        self._say_problem("Click the film that you want to point at.")

    def _pin(self, slot: Slot, at: Point) -> None:
        self.chat.set_pin(Pin(image=slot.key, x=at[0], y=at[1]))

    def _show_pin(self, pin: Pin) -> None:
        for slot in self._seen().slots:
            if slot.key == pin.image:
                self.enlarge(slot).point_at((pin.x, pin.y))


def _details(snapshot: Snapshot) -> object:
    return snapshot.case and snapshot.case.details
