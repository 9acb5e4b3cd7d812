"""The station's one window."""

from collections.abc import Callable
from datetime import date
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtGui import QCloseEvent, QResizeEvent, QShortcut
from PySide6.QtWidgets import QApplication, QDialog, QMenu, QStackedWidget, QWidget

from shared.cases import formatting
from shared.cases.patients import parse_past_date, tidy
from shared.errors import TelemammoError
from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.idle import IdleWatch
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, literal, say, set_role
from shared.wire.hub_code import HubCode
from spoke.clinic import Clinic
from spoke.intake.tray import TrayItem
from spoke.station.model import papers, setup
from spoke.station.model.answer import Severity
from spoke.station.model.session import StationSession
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.actions import save_paper
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.exam import ExamPage
from spoke.station.ui.prompts import Prompt, pin_field, pop_up, text_field
from spoke.station.ui.settings import open_settings
from spoke.station.ui.sidebar import StationSidebar
from spoke.station.ui.sign_in import SignInPage, check_new_pin, proxy_field
from spoke.station.ui.status_bar import StatusLine
from spoke.station.ui.style import STYLE
from spoke.store.technologists import Technologists

_SIDEBAR_WIDTHS = 256, 320


class Station(QWidget):
    """The technologist's window: a sign-in page, and behind it the lists and one patient's page."""

    def __init__(self, clinic: Clinic, technologist: str = "") -> None:
        """With `technologist`, it opens signed in and never locks."""
        super().__init__(windowTitle="telemammo station", styleSheet=STYLE)
        self._clinic, self._can_lock = clinic, not technologist
        self._announced: set[str] = set()
        self._may_close = False
        self.damage: TelemammoError | None = None
        self.dispatcher = Dispatcher(StationSession(clinic), self)
        self.sign_in_page, self.sidebar = SignInPage(clinic, self.dispatcher), StationSidebar()
        self.exam, self.status = ExamPage(self.dispatcher), StatusLine()
        self.log_button = icon_button("printer-outline", "Print a day's log", self._ask_for_log)
        self.settings_button = icon_button(
            "cog-outline", "Settings", lambda: open_settings(self, self.dispatcher)
        )
        self.staff_button = button("", lambda: pop_up(self.staff_button, self._staff_menu()), "quiet")
        self._tools = panel(
            hbox(self.log_button, self.settings_button, self.staff_button, spacing=design.GAP_SMALL)
        )
        self._pages, self._desk_page = (
            QStackedWidget(),
            panel(hbox(self.sidebar, Grow(self.exam), spacing=12)),
        )
        self._pages.addWidget(self.sign_in_page)
        self._pages.addWidget(self._desk_page)
        foot = hbox(Grow(self.status), self._tools, spacing=design.GAP_LARGE)
        self.setLayout(vbox(Grow(self._pages), foot, margins=(12, 10, 12, 4), spacing=design.GAP_SMALL))
        self.resize(1366, 730)
        self._idle = IdleWatch(60 * clinic.settings.lock_minutes, self)
        self._connect()
        if technologist:
            self._sign_in(technologist)
            self.dispatcher.refresh_now()
        else:
            self._show_sign_in("")
            self.dispatcher.refresh()

    def _connect(self) -> None:
        session, tray = self.dispatcher.session, self.sidebar.tray
        self._idle.idle.connect(self.lock)
        self.dispatcher.damaged.connect(self._give_up)
        QShortcut("Ctrl+L", self, self.lock)
        self.dispatcher.refreshed.connect(self._show_snapshot)
        self.sign_in_page.entered.connect(self._sign_in)
        self.sign_in_page.cautioned.connect(self._tell_of_enrolment)
        self.exam.new_exam_wanted.connect(lambda: self.show_case(None))
        self.sidebar.case_wanted.connect(self.show_case)
        self.sidebar.search.textChanged.connect(
            lambda text: self.dispatcher.submit(lambda: session.worklist.search(text))
        )
        tray.place_wanted.connect(lambda held: self.exam.film_actions().take_from_tray(held))
        tray.discard_wanted.connect(self._discard)
        tray.enlarge_wanted.connect(self.exam.enlarge)
        tray.notice_read.connect(
            lambda subject: self.dispatcher.submit(lambda: session.tray.note(subject, None))
        )

    def show_case(self, case_id: str | None) -> None:
        """With None, the new exam."""
        if case_id is None:
            self.sidebar.search.clear()
        self.dispatcher.submit(lambda: self.dispatcher.session.open(case_id))

    def lock(self) -> None:
        if self._can_lock and self.dispatcher.technologist:
            last_name, self.dispatcher.technologist = self.dispatcher.technologist, ""
            for popup in (*self.findChildren(QDialog), *self.findChildren(QMenu)):
                popup.close()
            self.exam.forget()
            self._show_sign_in(last_name)

    def resizeEvent(self, event: QResizeEvent) -> None:
        narrowest, widest = _SIDEBAR_WIDTHS
        self.sidebar.setFixedWidth(min(widest, max(narrowest, event.size().width() // 6)))

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._can_lock and not self._may_close and (warnings := self._closing_warnings()):
            event.ignore()
            choices = {"Close": self._close_anyway}
            Prompt(self, "Close the station?", choices, detail="\n\n".join(warnings), cancel="Keep it open")
            return
        self.exam.acquisition.cancel()
        self._idle.stop()
        self.dispatcher.close()

    def _closing_warnings(self) -> list[str]:
        snapshot, settings = self.exam.snapshot, self._clinic.settings
        rows = snapshot.overview.rows if snapshot else []
        warnings = []
        if not self._clinic.is_idle():
            warnings.append("Sending is not finished. It goes on in the background: leave this computer on.")
        if any(row.is_waiting for row in rows):
            warnings.append("A patient is waiting for an answer, which only this window shows.")
        if snapshot and snapshot.unchecked:
            warnings.append("Films that you have not checked are not sent. They wait in the tray.")
        if settings.folders or settings.receiver:
            warnings.append("New images are taken in only while this window or the sender is running.")
        return warnings

    def _give_up(self, damage: TelemammoError) -> None:
        self.damage, self._may_close = damage, True
        self._pages.setEnabled(False)
        Prompt(self, "The station cannot go on.", {}, detail=str(damage), cancel="Close").finished.connect(
            self._close_anyway
        )

    def _close_anyway(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)

    def _show_sign_in(self, last_name: str) -> None:
        self._pages.setCurrentWidget(self.sign_in_page)
        self._tools.hide()
        self.sign_in_page.prepare(last_name)

    def _sign_in(self, name: str) -> None:
        self.dispatcher.technologist = name
        self.staff_button.setText(literal(f"{name} ▾"))
        self._tools.show()
        if enrolment := self._clinic.enrolment():
            self.setWindowTitle(f"{enrolment.name} · telemammo station")
        self._idle.restart()
        self.dispatcher.refresh()

    def _show_snapshot(self, snapshot: Snapshot) -> None:
        is_signed_in = bool(self.dispatcher.technologist)
        self.status.show_overview(
            snapshot.overview, is_enrolled=is_signed_in or self.sign_in_page.is_enrolled
        )
        self._announce(snapshot)
        if is_signed_in:
            self._pages.setCurrentWidget(self._desk_page)
            self.sidebar.show_snapshot(snapshot)
            self.exam.show_snapshot(snapshot)

    def _announce(self, snapshot: Snapshot) -> None:
        """Sound once for each new answer or message, and count the answers on the locked screen."""
        rows = snapshot.overview.rows
        if fresh := {each for row in rows for each in row.unread_ids} - self._announced:
            self._announced |= fresh
            QApplication.alert(self)
            QApplication.beep()
        answered = [row for row in rows if row.new_answers]
        urgent = sum(row.standing[0] is Severity.URGENT for row in answered)
        counted = formatting.count(len(answered), "new answer") + (f", {urgent} urgent" if urgent else "")
        say(self.sign_in_page.news, f"{counted}. Sign in to read." if answered else "")
        set_role(self.sign_in_page.news, "urgent" if urgent else "accent")

    def _discard(self, held: TrayItem) -> None:
        discard = partial(self.dispatcher.submit, lambda: self.dispatcher.session.tray.release(held))
        detail = f"{held.file_name}\nIt has not been sent, and this copy is deleted."
        Prompt(self, "Discard this image?", {"Discard": discard}, detail=detail)

    def _ask_for_log(self) -> None:
        typed = text_field("The day, like 2026-03-24")
        typed.setText(str(date.today()))

        def save() -> None:
            day = parse_past_date(tidy(typed.text()), "day")
            save_paper(self, self.dispatcher, partial(papers.day_log, self._clinic, day), f"log-{day}.pdf")

        Prompt(self, "Print the log of which day?", {"Make the PDF": save}, [typed])

    def _staff_menu(self) -> dict[str, Callable[[], object]]:
        items: dict[str, Callable[[], object]] = {"Lock": self.lock} if self._can_lock else {}
        return items | {"Add a colleague…": self._add_colleague, "Enrol again…": self._enrol_again}

    def _add_colleague(self) -> None:
        fields = text_field("Name", 64), pin_field("PIN, 4 to 12 digits"), pin_field("The PIN again")

        def add() -> None:
            name, pin, again = (field.text() for field in fields)
            name = check_new_pin(name, pin, again)
            prompt.wait_for(self.dispatcher, lambda: Technologists(self._clinic.database).add(name, pin))

        prompt = Prompt(self, "Add a colleague", {"Add": add}, fields)

    def _enrol_again(self) -> None:
        code, proxy = text_field("Enrolment code", 2000), proxy_field(self._clinic)

        def enrol() -> None:
            checked, through = str(HubCode.parse(code.text())), proxy.text().strip() or None
            self.dispatcher.run_in_background(
                lambda: setup.enrol(self._clinic, checked, through), self._tell_of_enrolment
            )

        detail = "With a new code from the hub's admin. Queued cases are kept."
        Prompt(self, "Enrol again", {"Enrol": enrol}, [code, proxy], detail=detail)

    def _tell_of_enrolment(self, caution: str) -> None:
        if enrolment := self._clinic.enrolment():
            self.setWindowTitle(f"{enrolment.name} · telemammo station")
            Prompt(
                self, f"This computer is enrolled as {enrolment.name}.", {}, detail=caution, cancel="Close"
            )
