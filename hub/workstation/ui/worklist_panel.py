"""The worklist as it is shown: search, filters, and three lines a case."""

from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    QStringListModel,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLineEdit,
    QListView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from hub.workstation.desk import Desk
from hub.workstation.worklist import Scope, WorklistFilter
from shared.cases import formatting
from shared.cases.case import Summary
from shared.cases.events import CadState
from shared.cases.states import State
from shared.ui import theme
from shared.ui.layouts import Grow, hbox, vbox

_TYPING_PAUSE_MS = 150
_Index = QModelIndex | QPersistentModelIndex


class WorklistPanel(QWidget):
    chosen = Signal(str)
    filtered = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.search = QLineEdit(
            placeholderText="Search by name or id", clearButtonEnabled=True, maxLength=200
        )
        self.scope, self.site = QComboBox(), QComboBox()
        self.scope.addItems(list(Scope))
        self.site.addItem("All sites", "")
        self._ids, self._rows = QStringListModel(self), _Rows(self)
        self._open: str | None = None
        self.list = QListView(uniformItemSizes=True)
        self.list.setModel(self._ids)
        self.list.setItemDelegate(self._rows)
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.empty = theme.plain_label(role="dim")
        for box in (self.scope, self.site):
            box.setMinimumWidth(60)
            box.activated.connect(self._filter)
        filters = hbox(Grow(self.scope), Grow(self.site))
        self.setLayout(vbox(self.search, filters, self.empty, Grow(self.list)))
        pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        pause.timeout.connect(self._filter)
        self.search.textChanged.connect(lambda: pause.start())
        self.search.returnPressed.connect(self._open_first)
        self.list.pressed.connect(lambda index: self.chosen.emit(index.data()))

    def show_desk(self, desk: Desk | None) -> None:
        self._rows.desk = desk
        ids = [row.id for row in desk.worklist.rows] if desk else []
        if ids != self._ids.stringList():
            scrolled = self.list.verticalScrollBar().value()
            self._ids.setStringList(ids)
            self.list.doItemsLayout()
            self.list.verticalScrollBar().setValue(scrolled)
        if desk and desk.case_id in ids and desk.case_id != self._open:
            self.list.scrollTo(self._ids.index(ids.index(desk.case_id)))
        self._open = desk.case_id if desk else None
        self.list.viewport().update()
        if desk is None:
            self.search.clear()
            self.scope.setCurrentIndex(0)
            self.site.setCurrentIndex(0)
            return
        for name in desk.worklist.sites:
            if self.site.findData(name) < 0:
                self.site.addItem(name, name)
        nothing = "No case is waiting." if desk.worklist.filter == WorklistFilter() else "No case matches."
        theme.say(self.empty, "" if ids else nothing if desk.worklist.is_loaded else "Asking the hub…")

    def _filter(self) -> None:
        self.filtered.emit(
            WorklistFilter(self.search.text(), self.site.currentData(), Scope(self.scope.currentText()))
        )

    def _open_first(self) -> None:
        self._filter()
        if ids := self._ids.stringList():
            self.chosen.emit(ids[0])


class _Rows(QStyledItemDelegate):
    desk: Desk | None = None

    def sizeHint(self, option: QStyleOptionViewItem, _: _Index) -> QSize:
        return QSize(100, round(3.9 * option.fontMetrics.height()))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        desk = self.desk
        if desk is None or (case := desk.worklist.cases.get(index.data())) is None:
            return
        worklist, line, rect = desk.worklist, option.fontMetrics.height(), option.rect
        painter.fillRect(
            rect.adjusted(0, 0, 0, -1), QColor(theme.ACCENT_DARK if case.id == desk.case_id else theme.RAISED)
        )
        urgency = (
            theme.WARNING if worklist.is_overdue(case) else theme.ACCENT if case.id in worklist.new else None
        )
        if urgency:
            painter.fillRect(rect.x(), rect.y(), 3, rect.height() - 1, QColor(urgency))
        strong, is_open = QFont(option.font), case.state is State.OPEN
        strong.setBold(is_open)
        cad_colour = theme.WARNING if case.cad is CadState.FAILED else theme.DIM
        lines = (
            (
                case.patient.display_name or case.patient.id,
                strong,
                worklist.format_status(case),
                urgency or theme.DIM,
            ),
            (f"{case.site} · {case.patient.id}", option.font, _attention(case, desk.reader), theme.ACCENT),
            (worklist.format_transfer(case), option.font, formatting.cad(case), cad_colour),
        )
        for number, (left, font, right, colour) in enumerate(lines):
            box = QRect(rect.x() + 9, rect.y() + round((0.3 + 1.1 * number) * line), rect.width() - 16, line)
            right = option.fontMetrics.elidedText(right, Qt.TextElideMode.ElideRight, 2 * box.width() // 3)
            room = box.width() - option.fontMetrics.horizontalAdvance(right) - 8
            painter.setFont(option.font)
            painter.setPen(QColor(colour))
            painter.drawText(box, Qt.AlignmentFlag.AlignRight, right)
            painter.setFont(font)
            painter.setPen(QColor(theme.DIM if number else theme.TEXT))
            painter.drawText(box, 0, QFontMetrics(font).elidedText(left, Qt.TextElideMode.ElideRight, room))


def _attention(case: Summary, me: str) -> str:
    unread = f"{case.unread} unread" if case.unread else ""
    return formatting.joined([unread, f"with {case.reader}" if case.reader not in (None, me) else ""])
