"""The left of the window: the day's cases, the call-backs and the tray."""

from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QFrame,
    QListWidget,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from shared.cases import formatting
from shared.cases.conversation import PRESENCE
from shared.cases.events import Presence
from shared.cases.states import State
from shared.ui import theme
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say
from spoke.intake.tray import TrayItem
from spoke.station.model.draft import Slot
from spoke.station.model.session import TRAY_SHOWN, Snapshot
from spoke.station.model.worklist import Row
from spoke.station.ui.pictures import PictureView

_PAD = 9


class ListEntry(NamedTuple):
    id: str
    title: str
    corner: str
    lines: tuple[tuple[str, str], ...]
    """Each with its colour."""
    stripe: str = ""


class EntryList(QListWidget):
    chosen = Signal(str)

    def __init__(self, empty: str) -> None:
        super().__init__()
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.entries: list[ListEntry] = []
        self._empty = empty
        self.setItemDelegate(_Painter(self))
        for signal in (self.clicked, self.activated):
            signal.connect(lambda index: self.chosen.emit(self.entries[index.row()].id))

    def show_entries(self, entries: list[ListEntry], current: str | None) -> None:
        if entries != self.entries:
            self.entries = entries
            while self.count() > len(entries):
                self.takeItem(self.count() - 1)
            self.addItems([""] * (len(entries) - self.count()))
            for position, entry in enumerate(entries):
                self.item(position).setText(" ".join([entry.title, *(line for line, _ in entry.lines)]))
            self.viewport().update()
        if not self.hasFocus() or current is None:
            self.setCurrentRow(next((at for at, entry in enumerate(entries) if entry.id == current), -1))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.entries:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(theme.DIM))
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(20, 30, -20, 0), flags, self._empty)


class _Painter(QStyledItemDelegate):
    def __init__(self, owner: EntryList) -> None:
        super().__init__(owner)
        self._owner = owner

    def sizeHint(self, *_: object) -> QSize:
        lines = 1 + max((len(entry.lines) for entry in self._owner.entries[:1]), default=0)
        return QSize(100, lines * self._owner.fontMetrics().lineSpacing() + 2 * _PAD + 4)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        entry, box = self._owner.entries[index.row()], option.rect.adjusted(0, 2, 0, -2)
        painter.save()
        painter.fillRect(
            box, QColor(theme.ACCENT_DARK if option.state & QStyle.StateFlag.State_Selected else theme.RAISED)
        )
        if entry.stripe:
            painter.fillRect(QRect(box.left(), box.top(), 4, box.height()), QColor(entry.stripe))
        step = self._owner.fontMetrics().lineSpacing()
        line = QRect(box.left() + _PAD + 3, box.top() + _PAD, box.width() - 2 * _PAD - 3, step)
        corner_width = self._write(painter, line, entry.corner, theme.DIM, Qt.AlignmentFlag.AlignRight)
        for number, (text, colour) in enumerate(entry.lines, 1):
            self._write(painter, line.translated(0, number * step), text, colour)
        font = painter.font()
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        self._write(painter, line.adjusted(0, 0, -corner_width - 6, 0), entry.title, theme.TEXT)
        painter.restore()

    def _write(
        self,
        painter: QPainter,
        box: QRect,
        text: str,
        colour: str,
        side: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
    ) -> int:
        painter.setPen(QColor(colour))
        return painter.drawText(
            box, side, painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, box.width())
        ).width()


def case_entry(row: Row, snapshot: Snapshot) -> ListEntry:
    case, patient = row.case, row.case.details.patient
    opened = case.opened_at.astimezone()
    when = f"{opened:%H:%M}" if opened.date() == date.today() else f"{opened:%d %b}"
    state = (
        "New answer" if row.has_new_answer else "Call her back" if row.needs_call_back else row.format_state
    )
    if row.unread and not row.has_new_answer:
        state = formatting.count(row.unread, "new message")
    is_unchecked = case.id in snapshot.unchecked and case.id != snapshot.case_id
    if is_unchecked and not row.unread:
        state = "Films not checked"
    needs_her = row.overdue or row.problem or case.follow_up or is_unchecked
    colour = (
        theme.WARNING
        if needs_her
        else theme.ACCENT
        if row.unread or (case.verdict and case.presence is Presence.WAITING)
        else ""
    )
    is_live = case.state is not State.WITHDRAWN
    lines = (
        (f"{patient.id} · {PRESENCE[case.presence]}", theme.DIM),
        (state, colour or theme.TEXT),
        ((row.problem or row.format_transfer) * is_live, theme.DIM),
        (formatting.cad(row.progress.summary) * is_live, theme.DIM),
    )
    return ListEntry(case.id, patient.display_name or patient.id, when, lines, colour)


class TrayPanel(QWidget):
    """The films that wait to be identified, and what could not be read."""

    place_wanted = Signal(object)
    discard_wanted = Signal(object)
    enlarge_wanted = Signal(object)
    notice_read = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._snapshot: Snapshot | None = None
        self._current: str | None = None
        self._subject = ""
        self.films = EntryList(
            "Nothing is waiting. A film whose patient, side or view is not known waits here."
        )
        self.picture = PictureView()
        self.reason, self.notices = plain_label(role="dim"), plain_label(role="warning")
        self.place_button = button("Put in this exam", lambda: self.place_wanted.emit(self.held), "primary")
        self.discard_button = button("Discard", lambda: self.discard_wanted.emit(self.held))
        self.read_button = button("I have read this", lambda: self.notice_read.emit(self._subject))
        self.picture.setFixedHeight(170)
        buttons = hbox(self.discard_button, Grow(self.place_button))
        self._chosen = panel(vbox(self.picture, self.reason, buttons))
        self.setLayout(vbox(self.notices, self.read_button, Grow(self.films), self._chosen))
        self.films.chosen.connect(self._choose)
        self.picture.clicked.connect(
            lambda _: self.enlarge_wanted.emit(
                Slot(self.held.scan.label, held=self.held) if self.held else None
            )
        )

    @property
    def held(self) -> TrayItem | None:
        shown = self._snapshot.tray[:TRAY_SHOWN] if self._snapshot else []
        return next((held for held in shown if held.id == self._current), next(iter(shown), None))

    def show_sight(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        held = self.held
        self.films.show_entries(
            [_film_entry(each) for each in snapshot.tray[:TRAY_SHOWN]], held.id if held else None
        )
        self._chosen.setVisible(held is not None)
        if held:
            scan = held.scan
            self.picture.show_picture(
                snapshot.thumbnails.get(scan.pixels_sha256),
                scan.hanging(scan.label),
                (scan.rows, scan.columns),
            )
            say(self.reason, held.reason)
        self._subject, notice = next(iter(snapshot.notices.items()), ("", ""))  # one at a time
        say(self.notices, notice)
        self.read_button.setVisible(bool(snapshot.notices))
        self.place_button.setEnabled(bool(snapshot.slots))

    def _choose(self, held_id: str) -> None:
        self._current = held_id
        if self._snapshot:
            self.show_sight(self._snapshot)


def _film_entry(held: TrayItem) -> ListEntry:
    whose = (str(held.patient), theme.TEXT) if held.patient else ("Patient not known", theme.DIM)
    return ListEntry(held.id, PurePath(held.name).name, str(held.scan.label or ""), (whose,))
