"""The worklist as it is shown: search, filters, and three lines a case."""

from PySide6.QtCore import (
    QAbstractListModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QPainter, QPen
from PySide6.QtWidgets import (
    QComboBox,
    QFrame,
    QLineEdit,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from hub.workstation.desk import Desk
from hub.workstation.rows import WorklistRow, row_of
from hub.workstation.tone import Tone
from hub.workstation.ui.labels import plain_tip
from hub.workstation.worklist import Scope, WorklistFilter
from shared.cases.states import State
from shared.ui import design, theme
from shared.ui.layouts import Grow, hbox, vbox

_TYPING_PAUSE_MS = 150
_NOTHING = {
    Scope.IN_PROGRESS: "No case is waiting.",
    Scope.FOLLOW_UP: "Nobody is owed a follow-up.",
    Scope.NO_RESULT: "No final result is overdue.",
}
_ROOT = QModelIndex()
_Index = QModelIndex | QPersistentModelIndex


class WorklistPanel(QWidget):
    """The cases that pass the filter, over the counts of follow-up."""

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
        self._rows = _Rows(self)
        self._open: str | None = None
        self.list = QListView(uniformItemSizes=True)
        self.list.setModel(self._rows)
        self.list.setItemDelegate(_RowPainter(self._rows))
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.empty = theme.plain_label(role="dim")
        for box in (self.scope, self.site):
            box.setMinimumWidth(60)
            box.activated.connect(self._filter)
        self.follow_up = theme.button("", self._show_follow_up, "quiet")
        self.follow_up.setMinimumWidth(1)
        names = {
            self.search: "Search by name or id",
            self.scope: "Which cases",
            self.site: "Site",
            self.list: "Worklist",
        }
        for widget, name in names.items():
            widget.setAccessibleName(name)
        filters = hbox(Grow(self.scope), Grow(self.site))
        self.setLayout(vbox(self.search, filters, self.empty, Grow(self.list), self.follow_up))
        pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        pause.timeout.connect(self._filter)
        self.search.textChanged.connect(lambda: pause.start())
        self.search.returnPressed.connect(self._open_first)
        self.list.pressed.connect(lambda index: self.chosen.emit(index.data()))

    @property
    def ids(self) -> list[str]:
        return self._rows.ids

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.list.hasFocus() and self.ids:
            self.chosen.emit(self.list.currentIndex().data() or self.ids[0])
        else:
            super().keyPressEvent(event)

    def show_desk(self, desk: Desk | None) -> None:
        self._rows.desk = desk
        ids = [row.id for row in desk.worklist.rows] if desk else []
        if ids != self.ids:
            scrolled, current = self.list.verticalScrollBar().value(), self.list.currentIndex().data()
            self._rows.set_ids(ids)
            if current in ids:
                self.list.setCurrentIndex(self._rows.index(ids.index(current)))
            self.list.doItemsLayout()
            self.list.verticalScrollBar().setValue(scrolled)
        if desk and desk.case_id in ids and desk.case_id != self._open:
            self.list.scrollTo(self._rows.index(ids.index(desk.case_id)))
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
        text, site, scope = desk.worklist.filter
        nothing = _NOTHING[scope] if scope in _NOTHING and not (text or site) else "No case matches."
        counts = desk.worklist.follow_up_counts
        self.follow_up.setText(counts.text)
        theme.set_role(self.follow_up, "quiet" if counts.tone is Tone.DIM else counts.tone)
        theme.say(self.empty, "" if ids else nothing if desk.worklist.is_loaded else "Asking the hub…")

    def _filter(self) -> None:
        self.filtered.emit(
            WorklistFilter(self.search.text(), self.site.currentData(), Scope(self.scope.currentText()))
        )

    def _show_follow_up(self) -> None:
        self.scope.setCurrentText(
            Scope.IN_PROGRESS if self.scope.currentText() == Scope.FOLLOW_UP else Scope.FOLLOW_UP
        )
        self._filter()

    def _open_first(self) -> None:
        self._filter()
        if ids := self.ids:
            self.chosen.emit(ids[0])


class _Rows(QAbstractListModel):
    """The ids of the cases shown. A row's words are made when it is painted or read out."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.desk: Desk | None = None
        self.ids: list[str] = []

    def set_ids(self, ids: list[str]) -> None:
        self.beginResetModel()
        self.ids = ids
        self.endResetModel()

    def row(self, index: _Index) -> WorklistRow | None:
        case = self.desk.worklist.cases.get(self.ids[index.row()]) if self.desk else None
        return row_of(self.desk.worklist, case) if self.desk and case else None

    def rowCount(self, _: _Index = _ROOT) -> int:
        return len(self.ids)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role == Qt.ItemDataRole.DisplayRole:
            return self.ids[index.row()]
        if role in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole) and (
            row := self.row(index)
        ):
            return plain_tip(row.words) if role == Qt.ItemDataRole.ToolTipRole else row.words
        return None


class _RowPainter(QStyledItemDelegate):
    def __init__(self, rows: _Rows) -> None:
        super().__init__(rows)
        self._rows = rows

    def sizeHint(self, option: QStyleOptionViewItem, _: _Index) -> QSize:
        return QSize(100, round(4.1 * option.fontMetrics.height()))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        desk, row = self._rows.desk, self._rows.row(index)
        if desk is None or row is None:
            return
        case, line, rect = (
            desk.worklist.cases[index.data()],
            option.fontMetrics.height(),
            option.rect.adjusted(0, 0, 0, -2),
        )
        painter.fillRect(rect, QColor(design.ACCENT_DARK if case.id == desk.case_id else design.RAISED))
        if row.status.tone not in (Tone.PLAIN, Tone.DIM):
            painter.fillRect(rect.x(), rect.y(), line // 4, rect.height(), QColor(row.status.tone.colour))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QPen(QColor(design.TEXT), 1, Qt.PenStyle.DashLine))
            painter.drawRect(rect.adjusted(0, 0, -1, -1))
        strong = QFont(option.font)
        strong.setBold(case.state is State.OPEN)
        for number, (left, right) in enumerate(zip(row[::2], row[1::2], strict=True)):
            box = QRect(
                rect.x() + line * 2 // 3,
                rect.y() + round((0.35 + 1.1 * number) * line),
                rect.width() - line,
                line,
            )
            font = option.font if number else strong
            words = option.fontMetrics.elidedText(
                right.text, Qt.TextElideMode.ElideRight, 3 * box.width() // 5
            )
            room = box.width() - (option.fontMetrics.horizontalAdvance(words) + line // 2 if words else 0)
            painter.setFont(option.font)
            painter.setPen(QColor(right.tone.colour))
            painter.drawText(box, Qt.AlignmentFlag.AlignRight, words)
            painter.setFont(font)
            painter.setPen(QColor(left.tone.colour))
            painter.drawText(
                box, 0, QFontMetrics(font).elidedText(left.text, Qt.TextElideMode.ElideRight, room)
            )
