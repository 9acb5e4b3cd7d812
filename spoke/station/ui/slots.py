"""The slots of an exam, as cards."""

from itertools import groupby
from pathlib import Path

from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QResizeEvent
from PySide6.QtWidgets import QComboBox, QFrame, QGridLayout, QScrollArea, QWidget

from shared.cases import formatting
from shared.cases.case import Case
from shared.imaging.marks import Mark
from shared.imaging.pictures import Stage
from shared.imaging.views import Laterality, Modifier, View, ViewLabel
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label, say, set_role
from spoke.station.model.draft import Slot
from spoke.station.model.session import Snapshot
from spoke.station.ui.pictures import PictureView

_LEAST_CARD_WIDTH = 160
_LOW_CARD = 170
_GAP = 8


class LabelMenus(QWidget):
    chosen = Signal(object)
    """A Label, or None while side or view is missing."""

    def __init__(self) -> None:
        super().__init__()
        self.side, self.view, self.modifier, self.second = QComboBox(), QComboBox(), QComboBox(), QComboBox()
        self._choices: dict[QComboBox, list] = {
            self.side: [None, *Laterality],
            self.view: [None, *View],
            self.modifier: [None, *Modifier],
            self.second: [None, *Modifier],
        }
        self.side.addItems(["Side", *(side.name.capitalize() for side in Laterality)])
        self.view.addItems(["View", *View])
        for box, none in ((self.modifier, "No modifier"), (self.second, "No other modifier")):
            box.addItems([none, *(modifier.capitalize() for modifier in Modifier)])
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        for box, place in zip(
            self._choices, [(0, 0, 1, 1), (0, 1, 1, 1), (1, 0, 1, 2), (2, 0, 1, 2)], strict=True
        ):
            box.setMinimumSize(60, 30)
            box.setAccessibleName(box.itemText(0))
            box.activated.connect(self._choose)
            grid.addWidget(box, *place)
        self.second.hide()

    @property
    def label(self) -> ViewLabel | None:
        side, view, *modifiers = (choices[box.currentIndex()] for box, choices in self._choices.items())
        stated = tuple(dict.fromkeys(filter(None, modifiers)))
        return ViewLabel(side=side, view=view, modifiers=stated) if side and view else None

    def show_label(self, label: ViewLabel | None) -> None:
        values = [label.side, label.view, *label.modifiers] if label else []
        for (box, choices), value in zip(self._choices.items(), values + [None] * 4, strict=False):
            box.setCurrentIndex(choices.index(value))
        self.second.setVisible(bool(label and label.modifiers))

    def _choose(self) -> None:
        self.second.setVisible(bool(self.modifier.currentIndex() or self.second.currentIndex()))
        self.chosen.emit(self.label)


class Card(QFrame):
    """Its signals carry the slot as she saw it."""

    pressed = Signal(object, object)
    menu_wanted = Signal(object, object)
    checked = Signal(object)
    labelled = Signal(object, object)
    dropped = Signal(object, list)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAcceptDrops(True)
        self.slot = Slot(free=-1)
        self.title, self.caption = plain_label(role="strong"), plain_label(role="dim")
        self.picture, self.menus = PictureView(), LabelMenus()
        self.more = button("⋯", lambda: self.menu_wanted.emit(self.slot, self.more), "quiet")
        self.more.setAccessibleName("More for this film")
        self.check = button("Label is right", lambda: self.checked.emit(self.slot))
        self.check.setToolTip("The film's own label matches the form and this slot. It starts to upload.")
        self.picture.clicked.connect(lambda place: self.pressed.emit(self.slot, place))
        self.menus.chosen.connect(lambda label: self.labelled.emit(self.slot, label))
        heading, below = hbox(Grow(self.title), self.more), (self.caption, self.menus, self.check)
        self.setLayout(vbox(heading, Grow(self.picture), *below, margins=(7, 5, 7, 7), spacing=5))

    def show_slot(self, slot: Slot, snapshot: Snapshot) -> None:
        before, self.slot, picture = self.slot, slot, slot.picture
        if (before.label, before.free, before.held) != (slot.label, slot.free, slot.held):
            self.menus.show_label(slot.label)
        self.title.setText(str(slot.label or ("Which view?" if slot.held else "Extra view")))
        hint = "No longer on this computer" if picture else "Drop a film here, or click to choose"
        self.picture.hint = hint
        grey = snapshot.thumbnails.get(picture.pixels_sha256) if picture else None
        shape = (picture.rows, picture.columns) if picture else (1, 1)
        self.picture.show_picture(grey, slot.hanging, shape, marks_on(slot, snapshot.case))
        say(self.caption, _caption(slot, snapshot.case))
        needs_care = slot.doubt or slot.requested or slot.prior_date or _is_anothers(slot, snapshot.case)
        set_role(self.caption, "warning" if needs_care else "dim")
        set_role(self, "asked" if slot.requested else "unchecked" if slot.held else "")
        # A film that came with no label keeps its menus, so that she can add a modifier after side and view.
        is_unnamed = slot.held is not None and (
            slot.label is None or (before.held == slot.held and not self.menus.isHidden())
        )
        self.menus.setVisible(slot.free is not None or is_unnamed)
        self.more.setEnabled(picture is not None)
        self.check.setVisible(slot.held is not None)
        self.check.setEnabled(slot.label is not None)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(local_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        event.setDropAction(Qt.DropAction.CopyAction)  # a move would have the file manager delete her file
        event.accept()
        self.dropped.emit(self.slot, local_paths(event.mimeData()))


class SlotGrid(QScrollArea):
    card_added = Signal(object)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.cards: list[Card] = []
        self._spare: list[Card] = []
        self._arranged: object = None
        self.setWidget(holder := QWidget())
        self._grid = QGridLayout(holder)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(_GAP)
        self._grid.setAlignment(Qt.AlignmentFlag.AlignTop)

    def show_slots(self, snapshot: Snapshot) -> None:
        while len(self.cards) > len(snapshot.slots):
            self._spare.append(self.cards.pop())
            self._grid.removeWidget(self._spare[-1])
            self._spare[-1].hide()
        while len(self.cards) < len(snapshot.slots):
            if not self._spare:
                self._spare.append(Card())
                self.card_added.emit(self._spare[-1])
            self.cards.append(self._spare.pop())
        for card, slot in zip(self.cards, snapshot.slots, strict=True):
            card.show_slot(slot, snapshot)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        """Four across, so that each pair of views hangs back to back. A row with no film in it is kept low."""
        columns = 4 if self.width() >= 4 * _LEAST_CARD_WIDTH else 2
        rows: list[list[Card]] = []
        for _, group in groupby(self.cards, lambda card: (card.slot.requested, card.slot.prior_date)):
            cards = list(group)
            rows += [cards[start : start + columns] for start in range(0, len(cards), columns)]
        is_low = [all(_is_spare(card.slot) for card in row) for row in rows]
        if (arranged := (list(map(len, rows)), is_low, self.size())) == self._arranged:
            return
        self._arranged = arranged
        tall = min(int(1.6 * self.width() / columns) + 70, max(270, self.height() - _LOW_CARD - 2 * _GAP))
        for number, row in enumerate(rows):
            for column, card in enumerate(row):
                card.setFixedHeight(_LOW_CARD if is_low[number] else tall)
                self._grid.addWidget(card, number, column)
                card.show()
        for column in range(4):
            self._grid.setColumnStretch(column, int(column < columns))


def _is_spare(slot: Slot) -> bool:
    return slot.free is not None or (slot.requested and not slot.held)


def marks_on(slot: Slot, case: Case | None) -> tuple[Mark, ...]:
    return case.cad.shown_on(slot.image.id) if case and slot.image else ()


def local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def _is_anothers(slot: Slot, case: Case | None) -> bool:
    return bool(
        case and slot.held and slot.held.patient and slot.held.patient.conflicts_with(case.details.patient)
    )


def _caption(slot: Slot, case: Case | None) -> str:
    notes = [f"Prior of {slot.prior_date}" if slot.prior_date else "", slot.doubt]
    if slot.requested:
        is_retake = case and slot.label in case.verdicts[-1].decision.procedures.retakes
        notes.append("Retake asked for" if is_retake else "Asked for")
    elif slot.replaces:
        notes.append("Retake")
    if slot.image and case:
        stage = case.stage_of(slot.image.id)
        if not slot.prior_date and slot.image not in case.current_images:
            notes.append("Replaced")
        notes.append(
            "Sent"
            if stage.reaches(Stage.COMPLETE)
            else "Sending"
            if stage is Stage.RECEIVING
            else f"Sending: {stage.words}"
        )
        if marks := marks_on(slot, case):
            notes.append(formatting.count(len(marks), "CAD mark"))
    if _is_anothers(slot, case):
        notes.append("Its tags name another patient")
    if slot.held and not slot.held.scan.spacing:
        notes.append("No pixel size: no CAD")
    return formatting.joined(notes)
