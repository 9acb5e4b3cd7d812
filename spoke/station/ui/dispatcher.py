"""How the window reaches its session, which lives on a thread of its own so that no disk stalls the screen."""

import logging
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

import shiboken6
from PySide6.QtCore import QObject, QTimer, Signal

from shared.errors import TelemammoError, format_safely
from shared.runtime.database import DamagedDatabaseError
from shared.ui.background import Background
from spoke.station.model.session import Snapshot, StationSession

_T = TypeVar("_T")
_REFRESH_EVERY_MS = 250

logger = logging.getLogger(__name__)


class Dispatcher(QObject):
    """Runs the thread that owns the session. Widgets post actions to it, and get snapshots back."""

    refreshed = Signal(object)
    """A Snapshot."""
    failed = Signal(str)
    damaged = Signal(object)
    """Once, with the error: the database cannot be used any more."""

    def __init__(self, session: StationSession, parent: QObject) -> None:
        super().__init__(parent)
        self.session, self.technologist = session, ""
        """The name is empty while the window is locked."""
        self._background = Background(self)
        self._refreshes, self._is_acting = 0, False
        self._is_closed, self._is_drained = False, threading.Event()
        self._owner = threading.Thread(target=self._own, name="session", daemon=True)
        self._owner.start()
        self._timer = QTimer(self, interval=_REFRESH_EVERY_MS)
        self._timer.timeout.connect(self._refresh_unless_busy)
        self._timer.start()

    def submit(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
        asker: QObject | None = None,
    ) -> None:
        """Run an action on the session in its turn, and then show what it left.

        If `asker` is gone by then, `done` is not called and a failure is reported to the window.
        """
        self._post(
            action, _unless_gone(asker, done, None), _unless_gone(asker, failed or self.report, self.report)
        )
        self.refresh()

    def submit_once(self, action: Callable[[], object], failed: Callable[[TelemammoError], object]) -> None:
        """Like `submit`, but not while the last such action is under way or unseen: that would be a double click."""

        def fail(error: TelemammoError) -> None:
            self._is_acting = False
            failed(error)

        def shown(_: object) -> None:
            self._is_acting = False

        if not self._is_acting:
            self._is_acting = True
            self.submit(action, lambda _: self._post(lambda: None, shown, fail), fail)

    def run_in_background(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
        asker: QObject | None = None,
    ) -> None:
        """Run what takes long, such as scanning or dialling. It reaches the session only through the inbox."""
        done, failed = (
            _unless_gone(asker, done, None),
            _unless_gone(asker, failed or self.report, self.report),
        )
        self._background.run(action, self._while_open(done), self._while_open(failed))

    def report(self, error: TelemammoError) -> None:
        if isinstance(error, DamagedDatabaseError):
            if self._timer.isActive():
                self._timer.stop()
                self.damaged.emit(error)
        else:
            self.failed.emit(str(error))

    def refresh(self) -> None:
        self._refreshes += 1
        look = partial(self.session.refresh, is_attended=bool(self.technologist))
        self._post(look, self._show, self._refresh_failed)

    def refresh_now(self) -> None:
        """Wait for a snapshot, so that a window has one before its first paint."""
        taken: Future[Snapshot] = Future()

        def look() -> None:
            try:
                taken.set_result(self.session.refresh())
            except Exception as error:
                taken.set_exception(error)

        self.session.inbox.post(look)
        self.refreshed.emit(taken.result())

    def close(self) -> None:
        """What the technologist has asked for is done first."""
        self._is_closed = True
        self._timer.stop()
        self.session.inbox.post(self._is_drained.set)
        self._owner.join()
        self.session.close()

    def _own(self) -> None:
        while not self._is_drained.is_set():
            try:
                self.session.inbox.pump(wait_s=None)
            except Exception as error:
                self._background.post(partial(self._while_open(self.report), _explained(error)))

    def _post(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None,
        failed: Callable[[TelemammoError], object],
    ) -> None:
        def work() -> None:
            try:
                answer = partial(self._while_open(done), action())
            except Exception as error:
                answer = partial(self._while_open(failed), _explained(error))
            self._background.post(answer)

        if not self._is_closed:
            self.session.inbox.post(work)

    def _while_open(self, call: Callable[[Any], object] | None) -> Callable[[Any], object]:
        return lambda value: call(value) if call and not self._is_closed else None

    def _refresh_unless_busy(self) -> None:
        if not self._refreshes:
            self.refresh()

    def _show(self, snapshot: Snapshot) -> None:
        self._refreshes -= 1
        self.refreshed.emit(snapshot)

    def _refresh_failed(self, error: TelemammoError) -> None:
        self._refreshes -= 1
        self.report(error)


def _unless_gone(
    asker: QObject | None, call: Callable[[Any], object] | None, instead: Callable[[Any], object] | None
) -> Callable[[Any], object]:
    def answer(value: object) -> None:
        if chosen := call if asker is None or shiboken6.isValid(asker) else instead:
            chosen(value)

    return answer


def _explained(error: Exception) -> TelemammoError:
    """An error that nobody foresaw is logged without its text, which may quote a patient."""
    if isinstance(error, TelemammoError):
        return error
    logger.error(
        "%s in the station.\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__))
    )
    return TelemammoError(format_safely(error))
