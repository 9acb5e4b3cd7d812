"""Dialogs about how images are shown: the order of steps, and one image's details."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFormLayout, QListWidget, QListWidgetItem, QWidget

from hub.workstation.captions import details_of
from hub.workstation.display.hanging import USUAL_ORDER, StepKind
from hub.workstation.display.sheets import Sheet
from shared.ui import design
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label

_KIND = Qt.ItemDataRole.UserRole


class StepOrderDialog(QDialog):
    """The steps that Space goes through, to drag into order and to tick."""

    def __init__(
        self, parent: QWidget, order: Sequence[StepKind], save: Callable[[list[StepKind]], object]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Your steps")
        self.list = QListWidget()
        self.list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.list.setAccessibleName("Steps")
        self.list.setMinimumHeight(round(1.45 * len(StepKind) * parent.fontMetrics().height()))
        self.up, self.down = (
            button("Move up", partial(self._move, -1)),
            button("Move down", partial(self._move, 1)),
        )
        self.go = button("Save", self.accept, "primary")
        self.accepted.connect(lambda: save(self.order))
        self.go.setDefault(True)
        usual = button("Usual order", partial(self._show, USUAL_ORDER))
        advice = plain_label("The overview always comes first. What you drop stays in the thumbnails.", "dim")
        middle = hbox(Grow(self.list), vbox(self.up, self.down, Grow(), usual))
        buttons = hbox(Grow(), button("Cancel", self.reject), self.go)
        self.setLayout(
            vbox(plain_label("Your steps", "title"), advice, middle, buttons, margins=design.GAP_LARGE)
        )
        self._show(order)

    @property
    def order(self) -> list[StepKind]:
        items = (self.list.item(row) for row in range(self.list.count()))
        return [StepKind(item.data(_KIND)) for item in items if item.checkState() is Qt.CheckState.Checked]

    def _show(self, order: Sequence[StepKind]) -> None:
        self.list.clear()
        for kind in dict.fromkeys([*order, *StepKind]):
            item = QListWidgetItem(kind.words, self.list)
            item.setData(_KIND, kind.value)
            item.setCheckState(Qt.CheckState.Checked if kind in order else Qt.CheckState.Unchecked)
        self.list.setCurrentRow(0)

    def _move(self, by: int) -> None:
        row = self.list.currentRow()
        if 0 <= row + by < self.list.count():
            self.list.insertItem(row + by, self.list.takeItem(row))
            self.list.setCurrentRow(row + by)


class ImageDetailsDialog(QDialog):
    """The figures behind a caption."""

    def __init__(self, parent: QWidget, sheet: Sheet) -> None:
        super().__init__(parent)
        self.setWindowTitle("Image details")
        form = QFormLayout()
        for heading, words in details_of(sheet).items():
            form.addRow(plain_label(heading, "dim", wrap=False), plain_label(words))
        close = hbox(Grow(), button("Close", self.reject))
        self.setLayout(vbox(plain_label(sheet.name, "title"), form, close, margins=design.GAP_LARGE))
        self.setMinimumWidth(32 * parent.fontMetrics().height())
