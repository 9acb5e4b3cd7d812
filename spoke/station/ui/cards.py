"""One slot of an exam, as a card."""

from pathlib import Path

from PySide6.QtCore import QByteArray, QMimeData, Qt, Signal
from PySide6.QtGui import QDrag, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame

from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.layouts import Grow, hbox, vbox
from shared.ui.theme import button, plain_label, say, set_role
from spoke.intake.tray import TrayItem
from spoke.station.model.slots import FilmQuestion, Slot, format_slot, is_lost
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.pictures import PictureView, ShownPicture
from spoke.station.ui.widgets import ElidedLabel, as_tooltip

FILM_TYPE = "application/x-telemammo-film"
"""A drag of a film inside the window. Its data is the film's id in the tray."""
_DRAGGED_SIDE = 140
_ASKING = {
    FilmQuestion.LABEL: "Name it…",
    FilmQuestion.MIRRORED: "Look at it…",
    FilmQuestion.LOOKS_OTHERWISE: "Look at it…",
}


class Card(QFrame):
    """A slot with its film. Its signals carry the slot as the technologist saw it."""

    pressed = Signal(object)
    menu_wanted = Signal(object, object)
    checked = Signal(object)
    files_dropped = Signal(object, list)
    film_dropped = Signal(object, str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAcceptDrops(True)
        self.slot, self._role = Slot(), ""
        self.title, self.picture = plain_label(role="strong"), PictureView("Film")
        self.caption, self.brief = plain_label(role="dim"), ElidedLabel("dim")
        self.brief.setObjectName("small")
        self.more = icon_button(
            "dots-horizontal", "More", lambda: self.menu_wanted.emit(self.slot, self.more)
        )
        self.check = button("Label is right", self._check)
        self.check.setToolTip("The film's own label matches the form and this slot. It starts to upload.")
        self.picture.clicked.connect(lambda _: self.pressed.emit(self.slot))
        self.picture.dragged.connect(self._drag)
        heading, gap = hbox(Grow(self.title), self.more, margins=(3, 0, 0, 0), spacing=0), design.GAP_SMALL
        self.setLayout(
            vbox(heading, Grow(self.picture), self.caption, self.brief, self.check, margins=gap, spacing=gap)
        )

    def show_slot(self, slot: Slot, snapshot: Snapshot, *, is_small: bool) -> None:
        self.slot, words = slot, format_slot(slot, snapshot.case)
        self.title.setText(slot.name)
        self.picture.setAccessibleName(f"{slot.name}. {words}")
        self.more.setAccessibleName(f"More for {slot.name}")
        hint = "Drop a film here, or click to choose" if slot.label or slot.item else ""
        self.picture.show_picture(
            shown_picture(slot, snapshot), absence(slot, snapshot) if slot.picture else hint
        )
        say(self.caption, "" if is_small else words)
        say(self.brief, (words or (slot.held.file_name if slot.held else "")) if is_small else "")
        self.setToolTip(as_tooltip(words) if is_small else "")
        needs_care = bool(slot.question or slot.item or slot.is_repeat or slot.refusal)
        needs_care |= is_lost(slot, snapshot.case)
        for label in (self.caption, self.brief):
            set_role(label, "warning" if needs_care or slot.advice else "dim")
        self._role = "warning" if needs_care else "unchecked" if slot.held else ""
        if self.property("role") != "target":
            set_role(self, self._role)
        self.more.setVisible(not is_small or slot.picture is None)
        self.check.setVisible(slot.held is not None and not is_small)
        self.check.setText(_ASKING[slot.question] if slot.question else "Label is right")
        set_role(self.check, "warning" if slot.question else "")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(is_droppable(event.mimeData()))
        set_role(self, "target" if event.isAccepted() else self._role)

    def dragLeaveEvent(self, _: object) -> None:
        set_role(self, self._role)

    def dropEvent(self, event: QDropEvent) -> None:
        set_role(self, self._role)
        event.setDropAction(Qt.DropAction.CopyAction)  # a move would have the file manager delete the file
        event.accept()
        if held_id := dragged_film(event.mimeData()):
            self.film_dropped.emit(self.slot, held_id)
        else:
            self.files_dropped.emit(self.slot, local_paths(event.mimeData()))

    def _check(self) -> None:
        (self.pressed if self.slot.question else self.checked).emit(self.slot)

    def _drag(self) -> None:
        if self.slot.held:
            drag_film(self.picture, self.slot.held)


def shown_picture(slot: Slot, snapshot: Snapshot) -> ShownPicture | None:
    """Return a slot's thumbnail. Where the radiologist has pointed something out, CAD's marks would mislead."""
    picture, case = slot.picture, snapshot.case
    if picture is None or (grey := snapshot.thumbnails.get(picture.pixels_sha256)) is None:
        return None
    has_findings = any(row.lesions for row in snapshot.board.rows)
    marks = case.cad.shown_on(slot.image.id) if case and slot.image and not has_findings else ()
    return ShownPicture(
        grey, (picture.rows, picture.columns), slot.hanging, marks, snapshot.board.findings_on(slot)
    )


def absence(slot: Slot, snapshot: Snapshot) -> str:
    """Return what to say in place of a film's picture."""
    is_gone = slot.picture is not None and slot.picture.pixels_sha256 in snapshot.thumbnails
    return "No longer on this computer" if is_gone else "Loading…"


def drag_film(picture: PictureView, held: TrayItem) -> None:
    """Start dragging a film that has not been sent."""
    drag = QDrag(picture.window())
    drag.setMimeData(film_data(held.id))
    drag.setPixmap(picture.grab().scaledToHeight(_DRAGGED_SIDE))
    drag.exec(Qt.DropAction.CopyAction)


def film_data(held_id: str) -> QMimeData:
    data = QMimeData()
    data.setData(FILM_TYPE, QByteArray(held_id.encode()))
    return data


def dragged_film(data: QMimeData) -> str:
    return bytes(data.data(FILM_TYPE).data()).decode(errors="replace")


def local_paths(data: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]


def is_droppable(data: QMimeData) -> bool:
    return bool(dragged_film(data) or local_paths(data))
