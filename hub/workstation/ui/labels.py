"""Labels that show users' text as text, and never move the images."""

import html

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QMessageBox, QWidget

from hub.workstation.tone import Phrase
from shared.ui.theme import say, set_role


class OneLine(QLabel):
    """A label that is cut short rather than wrapped."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setMinimumWidth(1)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width() + 1)
            painter.drawText(self.rect(), self.alignment(), text)


def show_phrase(label: QLabel, phrase: Phrase) -> None:
    """Put a phrase in a label, in its tone. An empty one takes no room."""
    say(label, phrase.text)
    set_role(label, phrase.tone)


def caution_box(parent: QWidget, words: str) -> QMessageBox:
    """Return a dialog that only says something."""
    box = QMessageBox(QMessageBox.Icon.Warning, "telemammo", words, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    return box


def plain_tip(text: str) -> str:
    """Return a tooltip for any text. Qt would read what looks like markup as markup."""
    return f"<qt>{html.escape(text)}</qt>" if text else ""
