"""The station's one window."""

from collections.abc import Callable

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QMenu,
    QStackedWidget,
    QTabWidget,
    QWidget,
)

from shared.cases import formatting
from shared.ui.idle import IdleWatch
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, literal, plain_label, say, set_role
from shared.wire.hub_code import HubCode
from spoke.clinic import Clinic
from spoke.intake.tray import TrayItem
from spoke.station.model import worklist
from spoke.station.model.draft import Slot
from spoke.station.model.session import Snapshot, StationSession
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.exam import ExamPage
from spoke.station.ui.lists import EntryList, TrayPanel, case_entry
from spoke.station.ui.menus import pop_up
from spoke.station.ui.prompts import Prompt, text_field
from spoke.station.ui.sign_in import SignInPage
from spoke.station.ui.style import STYLE
from spoke.store.technologists import Technologists, check_name_and_pin


class Station(QWidget):
    def __init__(self, clinic: Clinic, technologist: str = "") -> None:
        """With `technologist`, it opens signed in and never locks."""
        super().__init__(windowTitle="telemammo station", styleSheet=STYLE)
        self._clinic, self._can_lock = clinic, not technologist
        self._announced: set[str] = set()
        self._news: str | None = None
        self._may_close = False
        self.dispatcher = Dispatcher(StationSession(clinic), self)
        self.sign_in_page, self.exam, self.tray = (
            SignInPage(clinic, self.dispatcher),
            ExamPage(self.dispatcher),
            TrayPanel(),
        )
        self.today = EntryList("No exams yet today.")
        self.call_backs = EntryList(
            "Nobody to call back. A patient is listed here if more is asked for after she has left."
        )
        self.tabs = QTabWidget(documentMode=True, usesScrollButtons=False)
        self.tabs.setFixedWidth(272)
        self.new_button = button("New exam", lambda: self.show_case(None), "primary")
        self.news_button = button("", lambda: self.show_case(self._news), "news")
        self.her_button = button("", lambda: pop_up(self.her_button, self._her_menu()))
        self.line, self.readers, self.disk = (plain_label(wrap=False) for _ in range(3))
        self.alarm = plain_label(role="warning")
        self._pages, self._desk_page = QStackedWidget(), QWidget()
        self._lay_out()
        self._idle = IdleWatch(60 * clinic.settings.lock_minutes, self)
        self._idle.idle.connect(self.lock)
        self.dispatcher.refreshed.connect(self._show_sight)
        self.sign_in_page.entered.connect(self._sign_in)
        self.exam.new_exam_wanted.connect(lambda: self.show_case(None))
        for entries in (self.today, self.call_backs):
            entries.chosen.connect(self.show_case)
        self.tray.place_wanted.connect(self._place)
        self.tray.discard_wanted.connect(self._discard)
        self.tray.enlarge_wanted.connect(lambda slot: self.exam.actions_now().enlarge(slot))
        self.tray.notice_read.connect(self._drop_notice)
        if technologist:
            self._sign_in(technologist)
            self.dispatcher.refresh_now()
        else:
            self._show_door("")
            self.dispatcher.refresh()

    def _lay_out(self) -> None:
        widget: QWidget
        for widget in (self.today, self.call_backs, self.tray):
            self.tabs.addTab(widget, "")
        self.tabs.tabBar().setDrawBase(False)
        self.tabs.tabBar().setExpanding(True)
        lists = vbox(self.new_button, self.news_button, Grow(self.tabs), spacing=6)
        self._desk_page.setLayout(hbox(lists, Grow(self.exam), spacing=14))
        self._pages.addWidget(self.sign_in_page)
        self._pages.addWidget(self._desk_page)
        foot = hbox(self.line, self.readers, Grow(self.alarm), self.disk, self.her_button, spacing=22)
        set_role(self.her_button, "quiet")
        set_role(self.disk, "dim")
        self.setLayout(vbox(Grow(self._pages), foot, margins=(12, 12, 12, 6)))
        self.resize(1366, 730)

    def show_case(self, case_id: str | None) -> None:
        """With None, the new exam."""
        self.dispatcher.submit(lambda: self.dispatcher.session.open(case_id))

    def lock(self) -> None:
        if self._can_lock and self.dispatcher.technologist:
            last_name, self.dispatcher.technologist = self.dispatcher.technologist, ""
            for popup in (*self.findChildren(QDialog), *self.findChildren(QMenu)):
                popup.close()
            self.exam.forget()
            self._show_door(last_name)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self._can_lock and not self._may_close and (warnings := self._closing_warnings()):
            event.ignore()
            Prompt(
                self,
                "Close the station?",
                {"Close": self._close_anyway},
                detail="\n\n".join(warnings),
                cancel="Keep it open",
            )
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

    def _close_anyway(self) -> None:
        self._may_close = True
        QTimer.singleShot(0, self, self.close)

    def _show_door(self, last_name: str) -> None:
        self._pages.setCurrentWidget(self.sign_in_page)
        self.her_button.hide()
        self.sign_in_page.prepare(last_name)

    def _sign_in(self, name: str) -> None:
        self.dispatcher.technologist = name
        self.her_button.setText(literal(f"{name} ▾"))
        self.her_button.show()
        if enrolment := self._clinic.enrolment():
            self.setWindowTitle(f"{enrolment.name} · telemammo station")
        self._idle.restart()
        self.dispatcher.refresh()

    def _show_sight(self, snapshot: Snapshot) -> None:
        self._show_line(snapshot)
        self._announce(snapshot)
        if not self.dispatcher.technologist:
            return
        overview, current = snapshot.overview, snapshot.case_id
        self.today.show_entries([case_entry(row, snapshot) for row in overview.rows], current)
        self.call_backs.show_entries([case_entry(row, snapshot) for row in overview.call_backs], current)
        self.tray.show_sight(snapshot)
        counts = {
            "Today": 0,
            "Call back": len(overview.call_backs),
            "Tray": len(snapshot.tray) + len(snapshot.notices),
        }
        for position, (name, count) in enumerate(counts.items()):
            if self.tabs.tabText(position) != (text := f"{name} ● {count}" if count else name):
                self.tabs.setTabText(position, text)
        self._pages.setCurrentWidget(self._desk_page)
        self.exam.show_sight(snapshot)

    def _show_line(self, snapshot: Snapshot) -> None:
        line, owed = snapshot.overview.line, snapshot.overview.backlog
        self.line.setText(
            worklist.format_link(line)
            if self.sign_in_page.is_enrolled or self.dispatcher.technologist
            else ""
        )
        set_role(self.line, "warning" if line.problem else "dim")
        say(self.readers, worklist.format_readers(line))
        set_role(self.readers, "dim" if line.hub.readers else "warning")
        low = worklist.LOW_DISK_TEXT * worklist.is_disk_low(owed)
        offline = f"{line.problem} Cases stay queued." if line.problem else ""
        self.alarm.setText(
            " ".join(
                filter(
                    None, [offline, snapshot.overview.format_phone, low, *snapshot.overview.source_problems]
                )
            )
        )
        self.disk.setText(f"Disk: {worklist.format_disk(owed)}")

    def _announce(self, snapshot: Snapshot) -> None:
        """An answer that she has not seen stays in front of her, whichever case she is on."""
        answered = [row.case for row in snapshot.overview.rows if row.has_new_answer]
        if fresh := {case.verdicts[-1].id for case in answered} - self._announced:
            self._announced |= fresh
            QApplication.alert(self)
            QApplication.beep()
        elsewhere = [case for case in answered if case.id != snapshot.case_id]
        self._news = elsewhere[-1].id if elsewhere else None
        self.news_button.setVisible(bool(elsewhere))
        if elsewhere:
            patient = elsewhere[-1].details.patient
            name = self.fontMetrics().elidedText(
                patient.display_name or patient.id, Qt.TextElideMode.ElideRight, 200
            )
            self.news_button.setText(literal(f"The answer has come for\n{name}"))
        say(
            self.sign_in_page.news,
            f"{formatting.count(len(answered), 'new answer')}. Sign in to read." if answered else "",
        )

    def _place(self, held: TrayItem) -> None:
        """A film with no label of its own can go straight to an empty slot."""
        assert self.exam.snapshot is not None
        draft, session = self.exam.snapshot.draft, self.dispatcher.session

        def into(slot: Slot | None) -> Callable[[], object]:
            return lambda: self.dispatcher.submit(lambda: session.place_from_tray(draft, held, slot))

        empty = {f"As {slot.label}": into(slot) for slot in self.exam.snapshot.empty_slots}
        if held.scan.label or not empty:
            into(None)()
        else:
            pop_up(self.tray.place_button, empty | {"As another view": into(None)})

    def _discard(self, held: TrayItem) -> None:
        discard = {
            "Discard": lambda: self.dispatcher.submit(lambda: self.dispatcher.session.tray.release(held))
        }
        Prompt(
            self,
            "Discard this image?",
            discard,
            detail=f"{held.name}\nIt has not been sent, and this copy is deleted.",
        )

    def _drop_notice(self, subject: str) -> None:
        self.dispatcher.submit(lambda: self.dispatcher.session.tray.note(subject, None))

    def _her_menu(self) -> dict[str, Callable[[], object]]:
        items: dict[str, Callable[[], object]] = {"Lock": self.lock} if self._can_lock else {}
        return items | {"Add a colleague…": self._add_colleague, "Enrol again…": self._enrol_again}

    def _add_colleague(self) -> None:
        name, pin = text_field("Her name", 64), text_field("Her PIN, 4 to 12 digits", 12)

        def add() -> None:
            typed = check_name_and_pin(name.text(), pin.text()), pin.text()
            self.dispatcher.run_in_background(lambda: Technologists(self._clinic.database).add(*typed))

        Prompt(self, "Add a colleague", {"Add": add}, [name, pin])

    def _enrol_again(self) -> None:
        code = text_field("Enrolment code", 2000)

        def enrol() -> None:
            checked = str(HubCode.parse(code.text()))
            self.dispatcher.run_in_background(lambda: self._clinic.enrol(checked))

        Prompt(
            self,
            "Enrol again",
            {"Enrol": enrol},
            [code],
            detail="With a new code from the hub's admin. Queued cases are kept.",
        )
