"""The scrolling part of the chat. Each entry is one block of text, rewritten only when it changes."""

import re

from PySide6.QtCore import QPoint, QRectF, Qt, QUrl, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFrame, QTextBrowser

from shared.cases.conversation import ChatEntry, Delivery
from shared.cases.events import Origin
from shared.cases.formatting import joined, moment
from shared.ui import theme

_LINE_BREAK = "\u2028"
_BLOCK_BREAKS = re.compile("\r\n|[\r\n\u2029\ufdd0\ufdd1]")  # each would start a new block in Qt
_PADDING = 7


class Transcript(QTextBrowser):
    """The view of a case's conversation."""

    pin_clicked = Signal(object)
    painted = Signal()

    def __init__(self, side: Origin) -> None:
        super().__init__(openLinks=False)
        self.setPlaceholderText("No messages yet.")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumHeight(60)
        self.document().setDocumentMargin(_PADDING + 3)
        self.entries: list[ChatEntry] = []
        self._side, self._follows = side, True
        bar = self.verticalScrollBar()
        bar.valueChanged.connect(self._scrolled)
        bar.rangeChanged.connect(self._follow)
        self.anchorClicked.connect(self._open_pin)

    def show_entries(self, entries: list[ChatEntry], to_end: bool = False) -> None:
        if len(entries) < len(self.entries) or to_end:
            self.clear()
            self.entries, self._follows = [], True
        cursor = QTextCursor(self.document())
        cursor.beginEditBlock()
        for position, entry in enumerate(entries):
            if position >= len(self.entries):
                cursor.movePosition(QTextCursor.MoveOperation.End)
                if position:
                    cursor.insertBlock()
            elif entry != self.entries[position]:
                cursor.setPosition(self.document().findBlockByNumber(position).position())
                cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
                cursor.removeSelectedText()
            else:
                continue
            self._write(cursor, position, entry)
        self.entries = entries
        cursor.endEditBlock()

    def scroll_to_end(self) -> None:
        self._follows = True
        self._follow()

    def on_screen(self) -> range:
        """Positions in `entries`."""
        top, bottom = (
            self.cursorForPosition(QPoint(0, y)).blockNumber() for y in (0, self.viewport().height())
        )
        return range(top, min(bottom + 1, len(self.entries)))

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.translate(0, -self.verticalScrollBar().value())
            for position in self.on_screen():
                self._paint_bubble(painter, position)
        super().paintEvent(event)
        self.painted.emit()

    def _paint_bubble(self, painter: QPainter, position: int) -> None:
        entry, block = self.entries[position], self.document().findBlockByNumber(position)
        if entry.delivery is None:
            return
        text, margins = self.document().documentLayout().blockBoundingRect(block), block.blockFormat()
        left, right = margins.leftMargin() + 3, self.viewport().width() - margins.rightMargin() - 3
        stands = entry.headline and not entry.struck
        painter.setPen(QPen(QColor(theme.ACCENT)) if stands else QPen(Qt.PenStyle.NoPen))
        painter.setBrush(QColor(theme.ACCENT_DARK if entry.origin is self._side else theme.RAISED))
        painter.drawRoundedRect(
            QRectF(left, text.top() - _PADDING, right - left, text.height() + 2 * _PADDING), 6, 6
        )

    def _write(self, cursor: QTextCursor, position: int, entry: ChatEntry) -> None:
        own, block = entry.origin is self._side, QTextBlockFormat()
        block.setBottomMargin(2 * _PADDING + 6)
        time = moment(entry.at)
        if entry.delivery is None:
            block.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            lines = [(f"{time} · {entry.text}", _style(theme.DIM))]
        else:
            (block.setLeftMargin if own else block.setRightMargin)(22)
            heading = [entry.author, time, entry.delivery if own else "", entry.struck]
            alarming = entry.struck or (own and entry.delivery is Delivery.QUEUED)
            lines = [(joined(heading), _style(theme.WARNING if alarming else theme.DIM))]
            decided, link = _style(theme.DIM if entry.struck else theme.TEXT), _style(theme.ACCENT)
            decided.setFontWeight(600)
            decided.setFontStrikeOut(bool(entry.struck))
            link.setAnchor(True)
            link.setAnchorHref(str(position))
            link.setFontUnderline(True)
            lines += [(entry.headline, decided), (entry.text, _style(theme.TEXT)), (entry.pin_words, link)]
        cursor.setBlockFormat(block)
        for number, (text, style) in enumerate(lines):
            if text:
                cursor.insertText(_LINE_BREAK * bool(number) + _BLOCK_BREAKS.sub(_LINE_BREAK, text), style)

    def _scrolled(self, value: int) -> None:
        self._follows = value >= self.verticalScrollBar().maximum() - 4

    def _follow(self) -> None:
        if self._follows:
            self.verticalScrollBar().setValue(self.verticalScrollBar().maximum())

    def _open_pin(self, link: QUrl) -> None:
        self.pin_clicked.emit(self.entries[int(link.toString())].pin)


def _style(colour: str) -> QTextCharFormat:
    style = QTextCharFormat()
    style.setForeground(QColor(colour))
    return style
