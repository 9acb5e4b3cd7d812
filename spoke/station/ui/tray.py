"""The films that wait to be identified, and what could not be read."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame

from shared.cases import formatting
from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, plain_label, say
from spoke.intake.tray import TrayItem
from spoke.station.model.session import TRAY_SHOWN
from spoke.station.model.slots import Slot
from spoke.station.model.snapshot import Snapshot
from spoke.station.ui.cards import drag_film, shown_picture
from spoke.station.ui.pictures import PictureView
from spoke.station.ui.widgets import ElidedLabel

_PICTURE = 84, 120


class TrayPanel(QFrame):
    """Stands under the lists whenever anything waits, and shows one film and one notice at a time."""

    place_wanted = Signal(object)
    discard_wanted = Signal(object)
    enlarge_wanted = Signal(object)
    notice_read = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName("Tray")
        self.setProperty("role", "warning")
        self._snapshot: Snapshot | None = None
        self._position, self._subject = 0, ""
        self.title, self.name = ElidedLabel("strong"), ElidedLabel(mode=Qt.TextElideMode.ElideMiddle)
        self.picture, self.reason = PictureView("The film in the tray"), plain_label(role="dim")
        self.notice = plain_label(role="warning")
        self.place_button = button("Put in this exam", lambda: self.place_wanted.emit(self.held), "primary")
        self.discard_button = icon_button(
            "delete-outline", "Discard", lambda: self.discard_wanted.emit(self.held)
        )
        self.read_button = button("I have read this", lambda: self.notice_read.emit(self._subject))
        self.next_button = icon_button("chevron-right", "The next film in the tray", lambda: self._step(1))
        back = icon_button("chevron-left", "The film before in the tray", lambda: self._step(-1))
        self.picture.setFixedSize(*_PICTURE)
        self.reason.setMaximumHeight(_PICTURE[1])
        self.reason.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._film = panel(
            vbox(
                hbox(Grow(self.title), back, self.next_button, spacing=0),
                self.name,
                hbox(self.picture, Grow(self.reason)),
                hbox(Grow(self.place_button), self.discard_button),
                spacing=design.GAP_SMALL,
            )
        )
        self.setLayout(vbox(self._film, self.notice, self.read_button, margins=design.GAP))
        self.picture.clicked.connect(lambda _: self.enlarge_wanted.emit(Slot(held=self.held)))
        self.picture.dragged.connect(lambda: drag_film(self.picture, self.held) if self.held else None)
        self.hide()

    @property
    def held(self) -> TrayItem | None:
        shown = self._snapshot.tray[:TRAY_SHOWN] if self._snapshot else []
        return shown[self._position % len(shown)] if shown else None

    def show_snapshot(self, snapshot: Snapshot) -> None:
        before, ids = self.held, [held.id for held in snapshot.tray[:TRAY_SHOWN]]
        self._position = (
            ids.index(before.id) if before and before.id in ids else self._position % max(1, len(ids))
        )
        self._snapshot = snapshot
        self.setVisible(bool(snapshot.tray or snapshot.notices))
        self._film.setVisible(self.held is not None)
        if held := self.held:
            self.title.setText(f"Tray: {self._position + 1} of {len(snapshot.tray)}")
            self.name.setText(held.file_name)
            self.picture.show_picture(shown_picture(Slot(held=held), snapshot))
            said = [str(held.patient or ""), str(held.scan.label or ""), str(held.exam_date or "")]
            self.reason.setText("\n".join(filter(None, [formatting.joined(said), held.brief_reason])))
        self._subject, notice = next(iter(snapshot.notices.items()), ("", ""))
        say(self.notice, notice)
        self.read_button.setVisible(bool(notice))
        self.place_button.setEnabled(snapshot.takes_films)

    def _step(self, offset: int) -> None:
        if self._snapshot:
            self._position += offset
            self.show_snapshot(self._snapshot)
