"""The list of the open case's findings, with what can be done to the one in hand."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QFrame, QListWidget, QMenu, QWidget

from hub.workstation.marking import Marking
from hub.workstation.reading import Reading
from hub.workstation.ui.dialogs.findings import PositionDialog
from hub.workstation.ui.host import Host
from shared.cases.findings import FindingKind
from shared.cases.lesions import Lesion
from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, literal


class FindingsPanel(QWidget):
    """The open case's findings and their tools. It takes no room until there is one."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host = host
        self._reading: Reading | None = None
        self._lesions: list[Lesion] = []
        self.list = QListWidget()
        self.list.setWordWrap(True)
        self.list.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.list.setAccessibleName("Findings")
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(self._choose)
        self.kind = QComboBox()
        self.kind.setAccessibleName("Kind of finding")
        self.kind.setMinimumWidth(1)
        for kind in FindingKind:
            self.kind.addItem(kind.capitalize(), kind)
        self.kind.activated.connect(
            lambda: self._change(lambda it: it.set_kind(FindingKind(self.kind.currentData())))
        )
        self.confirm = button("Confirm place", partial(self._change, Marking.confirm))
        self.confirm.setToolTip("The side, sector and distance are right (Shift+Y)")
        self.correct = icon_button("pencil-outline", "Correct the place…", self._ask_position)
        self.link = icon_button(
            "link-variant", "Link to a finding in another view, or unlink", self._link, "J"
        )
        self.link.setCheckable(True)
        self.remove = icon_button(
            "delete-outline", "Remove this finding", partial(self._change, Marking.remove), "Del"
        )
        tools = Grow(self.kind), self.confirm, self.correct, self.link, self.remove
        self.setLayout(vbox(self.list, hbox(*tools, spacing=design.GAP_SMALL), spacing=design.GAP_SMALL))
        self.show_reading(None)

    def show_reading(self, reading: Reading | None) -> None:
        self._reading, self._lesions = reading, reading.marking.lesions if reading else []
        lesion = reading and reading.marking.lesion
        self.setVisible(bool(self._lesions))
        rows = [_words(reading, each) for each in self._lesions] if reading else []
        self.list.blockSignals(True)
        if rows != [self.list.item(row).text() for row in range(self.list.count())]:
            self.list.clear()
            self.list.addItems(rows)
        self.list.setCurrentRow(self._lesions.index(lesion) if lesion else -1)
        self.list.blockSignals(False)
        heights = (self.list.visualItemRect(self.list.item(row)).height() for row in range(len(rows)))
        self.list.setFixedHeight(sum(heights))
        for each in (self.kind, self.correct, self.link, self.remove):
            each.setEnabled(lesion is not None)
        self.confirm.setEnabled(bool(lesion and not lesion.is_confirmed))
        self.link.setChecked(bool(lesion and len(lesion.findings) > 1))
        if not self.kind.view().isVisible():
            self.kind.setCurrentIndex(self.kind.findData(lesion.kind) if lesion else -1)

    def _choose(self, row: int) -> None:
        if self._reading and row >= 0:
            self._host.do(partial(self._reading.show_finding, self._lesions[row].findings[0]))

    def _change(self, change: Callable[[Marking], object]) -> None:
        if self._reading:
            self._host.do(partial(change, self._reading.marking))

    def _ask_position(self) -> None:
        if self._reading and (lesion := self._reading.marking.lesion):
            self._host.show_dialog(partial(PositionDialog, host=self._host, lesion=lesion))

    def _link(self) -> None:
        if not (self._reading and (lesion := self._reading.marking.lesion)):
            return
        choices, is_linked = self._reading.marking.linkable, len(lesion.findings) > 1
        if len(choices) + is_linked <= 1:
            self._change(Marking.unlink if is_linked else Marking.link)
            return
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for other in choices:
            link = partial(self._change, partial(Marking.link, other=other))
            menu.addAction(literal(f"Link to {other.title}")).triggered.connect(
                lambda _=False, link=link: link()
            )
        if is_linked:
            menu.addAction("Unlink").triggered.connect(lambda: self._change(Marking.unlink))
        menu.popup(self.link.mapToGlobal(self.link.rect().bottomLeft()))


def _words(reading: Reading, lesion: Lesion) -> str:
    views = ", ".join(str(reading.case.images[each.image].label) for each in lesion.findings)
    return f"{lesion.title} ({views})\n{lesion.place}"
