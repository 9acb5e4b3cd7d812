"""The lists on the left of the window, whose rows are painted rather than made of widgets."""

from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QFrame, QListWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from shared.cases import formatting
from shared.cases.conversation import PRESENCE
from shared.cases.events import Presence
from shared.cases.follow_up_words import format_standing
from shared.ui import design
from shared.ui.icons import icon
from spoke.station.model.answer import Severity
from spoke.station.model.rows import FORMER_PATIENT_TEXT, Row
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.style import LOOKS

_PAD = 7
_STRIPE = 4


class EntryLine(NamedTuple):
    """One line of a row, under its title."""

    text: str
    colour: str = design.DIM
    icon: str = ""
    height: int = 1
    """In lines. The text wraps into them."""


class ListEntry(NamedTuple):
    """One row of a list."""

    id: str
    title: str
    corner: str
    lines: tuple[EntryLine, ...]
    stripe: str = ""
    fill: str = design.RAISED


class EntryList(QListWidget):
    """Rows of a few lines each. A click or Enter chooses one."""

    chosen = Signal(str)

    def __init__(self, name: str, empty: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.entries: list[ListEntry] = []
        self.empty_text = empty
        self.setItemDelegate(_EntryPainter(self))
        for signal in (self.clicked, self.activated):
            signal.connect(lambda index: self.chosen.emit(self.entries[index.row()].id))

    def say_when_empty(self, text: str) -> None:
        self.empty_text = text
        self.setAccessibleDescription(text)
        self.viewport().update()

    def show_entries(self, entries: list[ListEntry], current: str | None) -> None:
        if entries != self.entries:
            before, self.entries = self.entries, entries
            while self.count() > len(entries):
                self.takeItem(self.count() - 1)
            self.addItems([""] * (len(entries) - self.count()))
            step = self.fontMetrics().lineSpacing()
            for position, entry in enumerate(entries):
                if position >= len(before) or entry != before[position]:
                    lines = 1 + sum(line.height for line in entry.lines)
                    self.item(position).setText(
                        ". ".join([entry.title, *(line.text for line in entry.lines)])
                    )
                    self.item(position).setSizeHint(QSize(100, lines * step + 2 * _PAD + design.GAP_SMALL))
            self.viewport().update()
        if not self.hasFocus() or current is None:
            self.setCurrentRow(next((at for at, entry in enumerate(entries) if entry.id == current), -1))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.entries:
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(design.DIM))
                flags = Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect().adjusted(20, 30, -20, 0), flags, self.empty_text)


class _EntryPainter(QStyledItemDelegate):
    def __init__(self, owner: EntryList) -> None:
        super().__init__(owner)
        self._owner = owner

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        entry, box = self._owner.entries[index.row()], option.rect.adjusted(0, 2, 0, -2)
        painter.save()
        painter.fillRect(box, QColor(entry.fill))
        if entry.stripe:
            painter.fillRect(QRect(box.left(), box.top(), _STRIPE, box.height()), QColor(entry.stripe))
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QPen(QColor(design.ACCENT), 2, j=Qt.PenJoinStyle.MiterJoin))
            painter.drawRect(box.adjusted(1, 1, -1, -1))
        step = self._owner.fontMetrics().lineSpacing()
        top = QRect(box.left() + _PAD + _STRIPE, box.top() + _PAD, box.width() - 2 * _PAD - _STRIPE, step)
        painter.setPen(QColor(design.DIM))
        corner_width = painter.drawText(top, Qt.AlignmentFlag.AlignRight, entry.corner).width()
        below = top.translated(0, step)
        for line in entry.lines:
            below.setHeight(line.height * step)
            self._write(painter, below, line)
            below.translate(0, below.height())
        font = painter.font()
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        self._write(painter, top.adjusted(0, 0, -corner_width - _PAD, 0), EntryLine(entry.title, design.TEXT))
        painter.restore()

    def _write(self, painter: QPainter, box: QRect, line: EntryLine) -> None:
        metrics = painter.fontMetrics()
        if line.icon:
            side = metrics.height()
            icon(line.icon, line.colour).paint(painter, QRect(box.left(), box.top(), side, side))
            box = box.adjusted(side + design.GAP_SMALL, 0, 0, 0)
        painter.setPen(QColor(line.colour))
        if line.height > 1:
            painter.drawText(box, Qt.TextFlag.TextWordWrap, line.text)
        else:
            painter.drawText(
                box,
                Qt.AlignmentFlag.AlignLeft,
                metrics.elidedText(line.text, Qt.TextElideMode.ElideRight, box.width()),
            )


def case_entries(rows: list[Row], snapshot: Snapshot) -> list[ListEntry]:
    """Return each case's row, and under it one for each woman whose name its films first went under."""
    entries = []
    for row in rows:
        entries.append(case_entry(row, snapshot))
        for patient in row.former_patients:
            lines = (
                EntryLine(patient.id),
                EntryLine(FORMER_PATIENT_TEXT, design.WARNING, "alert-outline", height=2),
            )
            entries.append(ListEntry(row.case.id, patient.display_name or patient.id, "", lines))
    return entries


def case_entry(row: Row, snapshot: Snapshot, *, with_due: bool = False) -> ListEntry:
    """Return a case's row: who, what it needs, and what has not reached the hub."""
    case, patient, (severity, standing) = row.case, row.case.details.patient, row.standing
    look = LOOKS[severity]
    second = f"born {patient.birth_date}" if patient.birth_date else ""
    if row.is_todays and case.presence is not Presence.WAITING:
        second = PRESENCE[case.presence]
    lines = [
        EntryLine(formatting.joined([patient.id, second])),
        EntryLine(
            f"New: {standing}" if row.new_answers else standing, look.colour, look.icon if severity else ""
        ),
    ]
    if row.has_unread_messages:
        unread = formatting.count(row.unread - len(row.new_answers), "new message")
        lines.append(EntryLine(unread, design.ACCENT, "chat-outline"))
    if case.id in snapshot.unchecked and case.id != snapshot.case_id:
        lines.append(EntryLine("Films not checked", design.WARNING, "image-outline"))
    if with_due and case.open_items:
        first = min(case.open_items, key=lambda item: item.due)
        lines.append(EntryLine(format_standing(first), design.URGENT if first.is_overdue() else design.DIM))
    if row.is_held_up:
        lines.append(EntryLine(row.format_transfer, design.WARNING, "cloud-off-outline", height=2))
    elif not row.is_all_sent:
        lines.append(EntryLine(row.format_transfer))
    when = formatting.moment(case.opened_at) if row.is_todays else str(case.details.exam_date)
    stripe = look.colour if severity else design.WARNING if row.is_held_up else ""
    fill = design.URGENT_DARK if severity is Severity.URGENT else design.RAISED
    return ListEntry(case.id, patient.display_name or patient.id, when, tuple(lines), stripe, fill)
