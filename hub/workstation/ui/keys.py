"""Letting the control that has the focus keep the keys that it needs."""

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QAbstractButton, QPlainTextEdit, QWidget

_KEY = Qt.Key
_ENTER = {_KEY.Key_Return, _KEY.Key_Enter}
_MOVING = {_KEY.Key_Up, _KEY.Key_Down, _KEY.Key_Left, _KEY.Key_Right, _KEY.Key_Home, _KEY.Key_End}
_MOVING |= {_KEY.Key_PageUp, _KEY.Key_PageDown}


class KeyKeeper(QWidget):
    """A panel in which Space presses a button and the arrows move in a list, instead of acting on the images."""

    def event(self, event: QEvent) -> bool:
        if (
            event.type() is QEvent.Type.ShortcutOverride
            and isinstance(event, QKeyEvent)
            and self._keeps(event)
        ):
            event.accept()
            return True
        return super().event(event)

    def _keeps(self, event: QKeyEvent) -> bool:
        focus = self.focusWidget()
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            # Many programs send a message with Ctrl+Enter. That habit must not send a decision.
            return event.key() in _ENTER and isinstance(focus, QPlainTextEdit)
        if isinstance(focus, QAbstractButton):
            return event.key() == _KEY.Key_Space
        return event.key() in {_KEY.Key_Space, *_ENTER, *_MOVING}
