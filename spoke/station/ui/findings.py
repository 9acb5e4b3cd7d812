"""What the radiologist wants a closer look at: on the film, on a diagram and in words."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from shared.cases.follow_up_words import format_item
from shared.ui import design
from shared.ui.breast_diagram import BreastDiagram, spot_of
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import plain_label
from spoke.station.model.board import BoardRow
from spoke.station.model.slots import Slot
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.cards import absence, shown_picture
from spoke.station.ui.pictures import PictureView

_MOST_FILMS = 2
_LEAST_FILM = 170
_WORDS_WIDTH = 220


class FindingPanel(QFrame):
    """The findings of one row of the board, on each film that they were drawn on."""

    pressed = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.films: list[Slot] = []
        self.pictures = [PictureView("The finding") for _ in range(_MOST_FILMS)]
        self._names = [plain_label(role="strong") for _ in self.pictures]
        self.title, self.place, self.asked = (
            plain_label(role="strong"),
            plain_label(),
            plain_label(role="warning"),
        )
        self.diagram = BreastDiagram(colour=design.FINDING)
        self.diagram.setFixedWidth(_WORDS_WIDTH)
        self.diagram.setMaximumHeight(150)
        for label in (self.title, self.place, self.asked):
            label.setFixedWidth(_WORDS_WIDTH)
        self._columns = hbox(margins=design.GAP, spacing=design.GAP)
        for position, (name, picture) in enumerate(zip(self._names, self.pictures, strict=True)):
            picture.clicked.connect(lambda _, position=position: self.pressed.emit(self.films[position]))
            self._columns.addLayout(vbox(name, Grow(picture), spacing=design.GAP_SMALL), 1)
        self._columns.addLayout(vbox(self.title, self.place, Grow(self.diagram, 9), self.asked, Grow()))
        self.setLayout(self._columns)

    def show_row(self, row: BoardRow, snapshot: Snapshot) -> None:
        drawn_on = [finding.image for lesion in row.lesions for finding in lesion.findings]
        views = {(item.view.side, item.view.view) for item in row.items if item.view}
        films = [slot for slot in snapshot.slots if slot.image and slot.image.id in drawn_on]
        # The film of the view that is to be taken comes first, since that is the one to aim by.
        films.sort(key=lambda slot: not (slot.label and (slot.label.side, slot.label.view) in views))
        self.films = films[:_MOST_FILMS]
        for slot, name, picture in zip(self.films, self._names, self.pictures, strict=False):
            name.setText(f"{slot.name} of {slot.prior_date}" if slot.prior_date else slot.name)
            picture.setAccessibleName(f"The finding on {slot.name}")
            picture.show_picture(shown_picture(slot, snapshot), absence(slot, snapshot))
        self._show_what_fits()
        self.title.setText("\n".join(lesion.title for lesion in row.lesions))
        self.place.setText("\n".join(lesion.place for lesion in row.lesions))
        self.asked.setText(f"Asked for: {', '.join(map(format_item, row.items))}")
        self.diagram.show_spots([spot_of(lesion.side, lesion.position) for lesion in row.lesions])
        self.diagram.setAccessibleDescription(self.place.text())

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._show_what_fits()

    def _show_what_fits(self) -> None:
        """One film that can be read is worth more than two that cannot."""
        fitting = max(1, (self.width() - _WORDS_WIDTH) // _LEAST_FILM)
        for position, (name, picture) in enumerate(zip(self._names, self.pictures, strict=True)):
            is_shown = position < min(fitting, len(self.films))
            self._columns.setStretch(position, int(is_shown))
            name.setVisible(is_shown)
            picture.setVisible(is_shown)
