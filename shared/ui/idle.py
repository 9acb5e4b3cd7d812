"""Noticing that nobody is at the screen."""

import time

from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtGui import QGuiApplication

_INPUT = {QEvent.Type.KeyPress, QEvent.Type.MouseButtonPress, QEvent.Type.MouseMove, QEvent.Type.Wheel}
_INPUT |= {QEvent.Type.TouchBegin}


class IdleWatch(QObject):
    """Signals once each time that the application's windows have had no input for `limit_s`."""

    idle = Signal()

    def __init__(self, limit_s: float, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._limit_s = limit_s
        self.restart()
        self._timer = QTimer(self, interval=round(min(1, limit_s / 4) * 1000))
        self._timer.timeout.connect(self._check)
        self._timer.start()

    def restart(self) -> None:
        # The wall clock, since time asleep with the lid shut counts.
        self._last_input: float | None = time.time()

    def stop(self) -> None:
        self._timer.stop()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() in _INPUT and not self._is_due():
            self.restart()
        return False

    def _is_due(self) -> bool:
        return self._last_input is not None and time.time() - self._last_input >= self._limit_s

    def _check(self) -> None:
        # All input passes through a window. A filter on the application would run Python for every event.
        for window in QGuiApplication.topLevelWindows():
            window.installEventFilter(self)
        if self._is_due():
            self._last_input = None
            self.idle.emit()
