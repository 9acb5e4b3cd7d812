"""How the window reaches the desk: in order, on one thread, so that waiting for the disk never stalls it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer, Signal

from shared.errors import TelemammoError
from shared.ui.background import Background
from spoke.station.model.session import Desk, Sight

_T = TypeVar("_T")
_LOOK_EVERY_MS = 250


class Errands(QObject):
    looked = Signal(object)
    """A Sight."""
    failed = Signal(str)

    def __init__(self, desk: Desk, parent: QObject) -> None:
        super().__init__(parent)
        self.desk, self.technologist = desk, ""
        """Her name is empty while the window is locked."""
        self._background, self._queue = Background(self), ThreadPoolExecutor(1, "desk")
        self._is_looking = self._is_closed = False
        self._timer = QTimer(self, interval=_LOOK_EVERY_MS)
        self._timer.timeout.connect(self._look_unless_busy)
        self._timer.start()

    def do(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
    ) -> None:
        """In turn, and then look."""
        if not self._is_closed:
            self.aside(self._queue.submit(action).result, done, failed)
            self.look()

    def aside(
        self,
        action: Callable[[], _T],
        done: Callable[[_T], object] | None = None,
        failed: Callable[[TelemammoError], object] | None = None,
    ) -> None:
        """Out of turn, for what takes long: reading files, scanning, dialling."""
        self._background.run(action, self._while_open(done), self._while_open(failed or self.report))

    def report(self, error: TelemammoError) -> None:
        self.failed.emit(str(error))

    def look(self) -> None:
        def look() -> None:
            sight = self.desk.look(is_attended=bool(self.technologist))
            self._background.post(
                lambda: self._show(sight)
            )  # from this thread, so that sights keep their order

        if not self._is_closed:
            self._is_looking = True
            self.aside(self._queue.submit(look).result, self._has_looked, self._could_not_look)

    def look_now(self) -> None:
        self._show(self._queue.submit(self.desk.look).result())

    def close(self) -> None:
        """What she has asked for is done first."""
        self._is_closed = True
        self._timer.stop()
        self._queue.shutdown()

    def _while_open(self, call: Callable[[Any], object] | None) -> Callable[[Any], object]:
        return lambda value: call(value) if call and not self._is_closed else None

    def _look_unless_busy(self) -> None:
        if not self._is_looking:
            self.look()

    def _show(self, sight: Sight) -> None:
        if not self._is_closed:
            self.looked.emit(sight)

    def _has_looked(self, _: None) -> None:
        self._is_looking = False

    def _could_not_look(self, error: TelemammoError) -> None:
        self._is_looking = False
        self.report(error)
