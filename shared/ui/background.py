"""Keeping slow calls off the thread that paints."""

import threading
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from shared.errors import TelemammoError

_T = TypeVar("_T")


class Background(QObject):
    """Runs calls on threads of their own. Answers come on the UI thread, until `owner` is gone."""

    _due = Signal(object)

    def __init__(self, owner: QObject) -> None:
        super().__init__(owner)
        self._due.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def post(self, call: Callable[[], object]) -> None:
        """From any thread, have the UI thread make a call."""
        try:
            self._due.emit(call)
        except RuntimeError:  # the window has been destroyed
            return

    def run(
        self, call: Callable[[], _T], done: Callable[[_T], object], failed: Callable[[TelemammoError], object]
    ) -> None:
        """Any other exception is a fault in the program: it is printed, and `failed` is told in plain words."""

        def work() -> None:
            problem: TelemammoError | None = TelemammoError("That failed unexpectedly. Try again.")
            try:
                result = call()
                problem = None
            except TelemammoError as error:
                problem = error
            finally:
                self.post(lambda: failed(problem) if problem else done(result))

        threading.Thread(target=work, daemon=True).start()

    def _call(self, call: Callable[[], object]) -> None:
        call()
