"""How the window reaches the desk: in order, on one thread, so that waiting for the disk never stalls it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from shared.errors import TelemammoError
from shared.ui.background import Background
from spoke.station.model.session import Snapshot, StationSession

_T = TypeVar("_T")
_REFRESH_EVERY_MS = 250


class Dispatcher(QObject):
    refreshed = Signal(object)
    """A Snapshot."""
    failed = Signal(str)

    def __init__(self, session: StationSession, parent: QObject) -> None:
        super().__init__(parent)
        self.session, self.technologist = session, ""
        """Her name is empty while the window is locked."""
        self._background, self._queue = Background(self), ThreadPoolExecutor(1, "desk")
        self._is_refreshing = self._is_closed = False
        self._timer = QTimer(self, interval=_REFRESH_EVERY_MS)
        self._timer.timeout.connect(self._refresh_unless_busy)
        self._timer.start()

    def submit(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
    ) -> None:
        """In turn, and then look."""
        if not self._is_closed:
            self.run_in_background(self._queue.submit(action).result, done, failed)
            self.refresh()

    def run_in_background(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
    ) -> None:
        """Out of turn, for what takes long: reading files, scanning, dialling."""
        self._background.run(action, self._while_open(done), self._while_open(failed or self.report))

    def report(self, error: TelemammoError) -> None:
        self.failed.emit(str(error))

    def refresh(self) -> None:
        def refresh() -> None:
            snapshot = self.session.refresh(is_attended=bool(self.technologist))
            self._background.post(
                lambda: self._show(snapshot)
            )  # from this thread, so that snapshots keep their order

        if not self._is_closed:
            self._is_refreshing = True
            self.run_in_background(self._queue.submit(refresh).result, self._refreshed, self._refresh_failed)

    def refresh_now(self) -> None:
        self._show(self._queue.submit(self.session.refresh).result())

    def close(self) -> None:
        """What she has asked for is done first."""
        self._is_closed = True
        self._timer.stop()
        self._queue.shutdown()

    def _while_open(self, call: Callable[[Any], object] | None) -> Callable[[Any], object]:
        return lambda value: call(value) if call and not self._is_closed else None

    def _refresh_unless_busy(self) -> None:
        if not self._is_refreshing:
            self.refresh()

    def _show(self, snapshot: Snapshot) -> None:
        if not self._is_closed:
            self.refreshed.emit(snapshot)

    def _refreshed(self, _: None) -> None:
        self._is_refreshing = False

    def _refresh_failed(self, error: TelemammoError) -> None:
        self._is_refreshing = False
        self.report(error)
