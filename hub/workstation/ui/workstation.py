"""The windows together: signing in and locking, placing them on monitors, and keeping them in step with the desk."""

import contextlib
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent

from hub.workstation.banner import banner_for
from hub.workstation.desk import Desk
from hub.workstation.display.hanging import USUAL_ORDER
from hub.workstation.drafts import CaseDraft
from hub.workstation.preferences import Preferences, WorkstationSettings
from hub.workstation.reading import Reading
from hub.workstation.sync.client import HubClient
from hub.workstation.sync.connection import Outgoing
from hub.workstation.ui.commands import Commands
from hub.workstation.ui.controls import Controls
from hub.workstation.ui.gestures import Gestures, cursor_for
from hub.workstation.ui.host import MakeDialog, Tool
from hub.workstation.ui.labels import caution_box, show_phrase
from hub.workstation.ui.room import Room
from hub.workstation.ui.sidebar import Sidebar
from hub.workstation.ui.sign_in import SignInForm
from hub.workstation.ui.strip import ThumbnailStrip
from hub.workstation.ui.summons import Summons
from hub.workstation.ui.window import ReadingWindow
from shared.cases import events, formatting
from shared.errors import TelemammoError
from shared.ui import theme
from shared.ui.background import Background
from shared.ui.idle import IdleWatch
from shared.wire.api import Session

_T = TypeVar("_T")
_FAREWELL_S = 2  # for the last messages and the sign-out
_HINTS = {
    Tool.PIN: "Click the point on an image.",
    Tool.ELLIPSE: "Drag across the finding, or click it.",
    Tool.ARROW: "Drag toward the finding, or click it.",
}


class Workstation(QObject):
    """A reader's windows, signed in or locked."""

    closed = Signal()

    def __init__(self, folder: Path, client: HubClient | None = None) -> None:
        """Without a client, the hub is the one last used. The windows start locked."""
        theme.application()
        super().__init__()
        self._folder, self._settings = folder, WorkstationSettings.load(folder)
        self.preferences = preferences = Preferences.load(folder)
        self._client = client or (
            HubClient(preferences.hub, self._settings.proxy) if preferences.hub else None
        )
        self.desk: Desk | None = None
        self.tool, self.shows_pattern = Tool.WINDOW, False
        self._unsent: dict[tuple[str, str], list[Outgoing]] = {}
        self._drafts: dict[tuple[str, str], dict[str, CaseDraft]] = {}
        self._shown_case: str | None = None
        self._seen_changes: int | None = None
        self._is_closed = self._was_warned = False

        self._background = Background(self)
        self.sidebar, self.strip, self.sign_in = (
            Sidebar(self),
            ThumbnailStrip(self),
            SignInForm(self._settings.proxy),
        )
        self.controls, self.summons = Controls(self, self), Summons(self, self._settings.sound)
        self.room = Room(
            self._new_window, (self.sidebar, self.strip, self.sign_in), self.controls, preferences
        )
        self.controls.build(Commands(self, self.room, self.controls).groups)
        self._connect_panels()
        self._idle = IdleWatch(self._settings.lock_minutes * 60, self)
        self._idle.idle.connect(lambda: self.lock("Locked, since nobody was using it."))
        self._clock = QTimer(self, interval=1000)
        self._clock.timeout.connect(self.refresh)
        self._clock.start()
        self.room.open()
        self.sign_in.begin(self._client, preferences.name, "")

    @property
    def windows(self) -> list[ReadingWindow]:
        return self.room.windows

    @property
    def reading(self) -> Reading | None:
        return self.desk.reading if self.desk else None

    # For scripts

    def open_case(self, case_id: str) -> None:
        self._at_desk(Desk.open, case_id)

    @property
    def is_painted(self) -> bool:
        """Whether the monitors show all of the open case that this workstation has heard of."""
        desk, hung = self.desk, [each for window in self.windows for each in window.canvas.hung]
        if not (desk and desk.reading and hung):
            return False
        return all(desk.is_sharp(each.pane, each.pixels) for each in hung) and not any(
            window.canvas.is_stale for window in self.windows
        )

    @property
    def is_settled(self) -> bool:
        """Whether all that the hub holds of the open case is painted. It asks the hub, and waits for the answer."""
        return self.is_painted and self.desk is not None and self.desk.is_in_step()

    def save_picture(self, path: Path) -> None:
        self.refresh()
        self.room.save_picture(path)

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._clock.stop()
            self._idle.stop()
            self.summons.stop()
            if signing_out := self._leave(_FAREWELL_S):
                signing_out.join(_FAREWELL_S)
            self.refresh()
            self.room.close()
            self.closed.emit()

    # Signing in and out

    def begin(self, client: HubClient, session: Session, cad_at_once: bool = False) -> None:
        preferences = self.preferences
        if (client.hub, session.name) != (preferences.hub, preferences.name):
            self.sidebar.chat.forget_drafts()
        self._client, preferences.hub, preferences.name = client, client.hub, session.name
        wake = partial(self._background.post, self.refresh)
        drafts = self._drafts.setdefault((client.hub.url, session.name), {})
        self.desk = Desk(
            client, session.name, wake, cad_at_once or session.name in preferences.cad_at_once, drafts
        )
        self.desk.set_step_order(preferences.steps.get(session.name, USUAL_ORDER))
        self.summons.signed_in(client)
        for outgoing in self._unsent.pop((client.hub.url, session.name), []):
            self.desk.queue(outgoing)
        self._idle.restart()
        self.do(self.remember)
        self.escape()

    def lock(self, reason: str) -> None:
        """Sign out, which frees the open case, and forget all that was shown. Drafts wait for their reader."""
        if self._leave():
            if unsent := sum(map(len, self._unsent.values())):
                reason += f" {formatting.count(unsent, 'message')} will be sent when the writer signs in."
            self.refresh()
            self.sign_in.begin(self._client, self.preferences.name, reason)
            self.summons.locked()

    def _leave(self, drain_s: float = 0) -> threading.Thread | None:
        desk, self.desk = self.desk, None
        if desk is None:
            return None
        self._unsent[desk.client.hub.url, desk.reader] = desk.close(drain_s)
        self.room.show_dialog(None)

        def sign_out() -> None:
            with contextlib.suppress(TelemammoError):  # unheard from, the session's claims lapse anyway
                desk.client.sign_out()

        thread = threading.Thread(target=sign_out, daemon=True)
        thread.start()
        return thread

    def _closing(self, event: QCloseEvent) -> None:
        unsent = sum(map(len, self._unsent.values())) + len(self.desk.unsent if self.desk else ())
        if self._is_closed or not unsent or self._was_warned or (self.desk and self.desk.line.is_online):
            self.close()
            return
        event.ignore()
        self._was_warned = True
        warning = f"{formatting.count(unsent, 'message')} not sent yet. Close again to lose what is unsent."
        theme.say(self.sign_in.problem, warning)
        if self.desk:
            self.desk.notice = warning
        self.refresh()

    # Keeping in step

    def do(self, action: Callable[[], object]) -> None:
        """Carry out something that the reader asked for, and show the result or the reason why not."""
        problem = ""
        if self.desk:
            self.desk.notice = ""
        try:
            action()
        except (TelemammoError, OSError) as error:
            problem = str(error)
        if self.desk and problem:
            self.desk.notice = problem
        self.refresh()

    def refresh(self) -> None:
        """Names and pixels change in this one call, so that no frame can mix two patients."""
        if not self.windows:
            return
        if self.desk:
            self.desk.magnifying = self.tool is Tool.MAGNIFIER
            self.desk.pump()
            if self.desk.line.signed_out:
                self.lock(self.desk.line.signed_out)
                return
            self.summons.hear(self.desk.worklist)
        desk = self.desk
        case, banner = self.reading.case if self.reading else None, banner_for(desk)
        banner = banner._replace(notice=banner.notice or _HINTS.get(self.tool, ""))
        if (case and case.id) != self._shown_case:
            self._shown_case = case.id if case else None
            self.room.show_dialog(None)
        self.sign_in.setVisible(desk is None)
        for each in self.room.all_windows:
            each.desk_page.setVisible(desk is not None)
        for window in self.windows:
            window.show_banner(banner)
            window.canvas.set_tool_cursor(cursor_for(self.tool if case else Tool.WINDOW))
        self.show_images()
        self.sidebar.show_desk(desk)
        self.strip.show_desk(desk)
        self.controls.refresh()

    def show_images(self) -> None:
        desk, empty = self.desk if self.windows else None, ""
        if desk:
            desk.set_wall(self.room.wall)
            if desk.reading is None:
                opening = desk.why_not_open or "Opening the case…"
                empty = opening if desk.case_id else "Choose a case from the worklist, or press N."
                empty = desk.study.format_waiting or empty
        panes = desk.panes() if desk else []
        for at, window in enumerate(self.windows):
            window.canvas.show_panes(
                desk, [pane for pane in panes if pane.monitor == at], empty, self.shows_pattern
            )

    # What commands and panels ask for

    def take_tool(self, tool: Tool) -> None:
        self.tool = Tool.WINDOW if tool is self.tool else tool
        for window in self.windows:
            window.canvas.set_lens(None)

    def escape(self) -> None:
        self.take_tool(Tool.WINDOW)
        self.shows_pattern = False
        if self.reading:
            self.reading.pin = self.reading.marking.selected_id = None
        self.focus_images()

    def focus_images(self) -> None:
        for window in self.windows:
            window.canvas.setFocus()
        if apart := self.room.sidebar_window:
            apart.desk_page.setFocus()

    def place_pin(self, pin: events.Pin) -> None:
        self.tool = Tool.WINDOW
        if not (self.desk and self.desk.study.offer):
            self.sidebar.chat.set_pin(pin)
            self.room.unfold()
            self.sidebar.focus_chat()

    def show_dialog(self, make: MakeDialog | None) -> None:
        self.room.show_dialog(make)

    def remember(self) -> None:
        self.preferences.save(self._folder)

    def _new_window(self) -> ReadingWindow:
        window = ReadingWindow(list(self.controls.actions.values()), self._settings.monitor_pixel_mm)
        window.canvas.painted.connect(self._after_painting)
        Gestures(window.canvas, self)
        return window

    def _after_painting(self) -> None:
        """Painting is what makes a view seen, and the strip and the decision panel say what has been."""
        seen = self.reading.draft.seen.changes if self.reading else None
        if seen != self._seen_changes:
            self._seen_changes = seen
            self._background.post(self.refresh)

    def _connect_panels(self) -> None:
        chat, worklist = self.sidebar.chat, self.sidebar.worklist
        self.room.placed.connect(self.refresh)
        self.room.closing.connect(self._closing)
        self.room.resized.connect(self.show_images)
        self.room.resized.connect(self.refresh, Qt.ConnectionType.QueuedConnection)
        self.sign_in.signed_in.connect(self.begin)
        self.sign_in.cautioned.connect(lambda words: self.show_dialog(partial(caution_box, words=words)))
        self.summons.counted.connect(partial(show_phrase, self.sign_in.waiting))
        worklist.chosen.connect(self._open_chosen)
        worklist.filtered.connect(lambda wanted: self._at_desk(Desk.search, wanted))
        chat.message_written.connect(lambda message: self._at_desk(Desk.act, message))
        chat.seen.connect(self._note_seen)
        chat.pin_requested.connect(self._ask_for_pin)
        chat.pin_clicked.connect(self._show_pin)
        self.sidebar.decision.attention_wanted.connect(self.room.unfold)
        self.sidebar.offers.chosen.connect(lambda offer: self._at_desk(Desk.begin_study, offer))
        self.sidebar.study.changed.connect(self.refresh)
        self.sidebar.study.marking_asked.connect(self._ask_for_pin)

    def _at_desk(self, action: Callable[[Desk, _T], object], argument: _T) -> None:
        if self.desk:
            self.do(partial(action, self.desk, argument))

    def _open_chosen(self, case_id: str) -> None:
        self.escape()
        self.open_case(case_id)
        self.sidebar.show_case_tab()

    def _note_seen(self, event_ids: list[str]) -> None:
        if self.desk:
            self.desk.act(events.Receipt(events=tuple(event_ids), seen=True))

    def _ask_for_pin(self) -> None:
        self.do(partial(self.take_tool, Tool.PIN))

    def _show_pin(self, pin: events.Pin) -> None:
        if self.reading:
            self.do(partial(self.reading.show_pin, pin))
