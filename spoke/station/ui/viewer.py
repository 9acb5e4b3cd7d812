"""One film on the whole screen, where every question about it is answered."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from numpy.typing import NDArray
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QShortcut
from PySide6.QtWidgets import QApplication, QCheckBox, QDialog, QGridLayout, QPushButton, QWidget

from shared.cases.relabelling import other_side
from shared.imaging.geometry import UPSIDE_DOWN, Orientation, Point
from shared.imaging.views import STANDARD_VIEWS, ViewLabel
from shared.ui import design
from shared.ui.icons import icon_button
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import button, literal, plain_label, say, set_role
from spoke.station.model.slots import FilmQuestion, Slot, format_slot
from spoke.station.model.snapshot import Snapshot
from spoke.station.model.thumbnails import thumbnail
from spoke.station.ui.cards import absence, shown_picture
from spoke.station.ui.dispatcher import Dispatcher
from spoke.station.ui.film_actions import TURNS, FilmActions
from spoke.station.ui.pictures import PictureView
from spoke.station.ui.prompts import pop_up
from spoke.station.ui.widgets import card_frame, keep_room, large_button

_PANEL_WIDTH = 340
_MOST_AWAITED = 3


class FilmViewer(QDialog):
    """Shows one film as large as the screen allows, and follows it as the exam changes.

    Opened on a film with a question, it goes on to the next such film, and closes after the last.
    """

    point_picked = Signal(object, object)
    """The slot, and the place in its source's pixels."""

    def __init__(
        self,
        parent: QWidget,
        dispatcher: Dispatcher,
        actions: Callable[[QWidget, Snapshot], FilmActions],
        snapshot: Snapshot,
        slot: Slot,
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("telemammo")
        self.setAccessibleName("The film, enlarged")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.slot = slot
        self.pin: Point | None = None
        self._dispatcher, self._actions, self._snapshot = dispatcher, actions, snapshot
        self._is_asking, self._is_picking = slot.question is not None, False
        self._wanted: tuple[str, bool] | None = None
        self._grey: NDArray | None = None
        self._settling = QTimer(self, singleShot=True)
        self._settling.timeout.connect(self._show)
        self.picture = PictureView("The film")
        self.title, self.whose = plain_label(role="headline"), plain_label(role="strong")
        self.caption, self.question = plain_label(role="dim"), plain_label()
        self.keep_button, self.change_button = large_button("", self._keep), large_button("", self._change)
        self.upside_down_button = large_button("Upside down: turn it round", lambda: self._turn(UPSIDE_DOWN))
        self.swap_button = large_button("All on the wrong side: swap them", lambda: self._act().swap_sides())
        self.label_buttons = {label: self._label_button(label) for label in STANDARD_VIEWS}
        self.awaited_buttons = [
            large_button("", partial(self._name_as_awaited, at)) for at in range(_MOST_AWAITED)
        ]
        self.other_button = button("Another view…", lambda: self._act().choose_label(self.slot))
        self.whole_range = QCheckBox("Whole range of grey, for a faint label")
        self.more = button("More ▾", lambda: pop_up(self.more, self._act().menu(self.slot)))
        self.whole_range.setChecked(self._is_asking)  # the answers are in the lettering
        self._asking = card_frame()
        self._lay_out()
        self.whole_range.toggled.connect(lambda: self._show())
        self.picture.clicked.connect(self._pick)
        dispatcher.refreshed.connect(self._follow)
        self._show()
        self.setGeometry(parent.screen().geometry())
        self.setWindowModality(Qt.WindowModality.WindowModal)
        self.showFullScreen()
        self.picture.setFocus()

    def point_at(self, pin: Point) -> None:
        self.pin = pin
        self._is_asking = False
        self._show()

    def ask_for_a_point(self) -> None:
        self._is_picking, self._is_asking = True, False
        self._show()

    def _lay_out(self) -> None:
        grid = QGridLayout()
        grid.setSpacing(design.GAP_SMALL)
        for position, each in enumerate(self.label_buttons.values()):
            grid.addWidget(each, *divmod(position, 2))
        grid.addWidget(self.other_button, 2, 0, 1, 2)
        turns = [icon_button(name, words, partial(self._turn, turn)) for name, (words, turn) in TURNS.items()]
        steps = [
            icon_button("chevron-left", "The film before", partial(self._step, -1), "Left"),
            icon_button("chevron-right", "The next film", partial(self._step, 1), "Right"),
        ]
        for key, offset in ((Qt.Key.Key_Left, -1), (Qt.Key.Key_Right, 1)):
            QShortcut(key, self, partial(self._step, offset))
        self._asking.setLayout(
            vbox(
                self.question,
                self.keep_button,
                self.change_button,
                self.upside_down_button,
                self.swap_button,
                margins=12,
            )
        )
        set_role(self._asking, "warning")
        self._controls = panel(
            vbox(
                plain_label("Side and view, by the lead marker", "dim"),
                *self.awaited_buttons,
                grid,
                hbox(*turns, Grow(), self.more),
            )
        )
        keep_room(self._controls)
        heading = hbox(Grow(self.title), *steps), self.whose, self.caption
        close = large_button("Close", self.reject, "fullscreen-exit", "Esc")
        side = panel(
            vbox(*heading, self._asking, Grow(), self._controls, self.whole_range, close, spacing=design.GAP)
        )
        side.setFixedWidth(_PANEL_WIDTH)
        self.setLayout(hbox(Grow(self.picture), side, margins=design.GAP, spacing=design.GAP_LARGE))

    def _label_button(self, label: ViewLabel) -> QPushButton:
        return large_button(str(label), lambda: self._act().relabel(self.slot, label))

    def _awaited(self) -> list[ViewLabel]:
        """The views beyond the standard ones that have an empty slot, for a film that has no label."""
        empty = self._snapshot.empty_slots if self.slot.question is FilmQuestion.LABEL else []
        return [slot.label for slot in empty if slot.label and slot.label not in STANDARD_VIEWS]

    def _name_as_awaited(self, position: int) -> None:
        self._act().relabel(self.slot, self._awaited()[position])

    def _act(self) -> FilmActions:
        return self._actions(self, self._snapshot)

    def _films(self) -> list[Slot]:
        return [slot for slot in self._snapshot.slots if slot.picture]

    def _follow(self, snapshot: Snapshot) -> None:
        is_same_exam, self._snapshot = snapshot.draft is self._snapshot.draft, snapshot
        loose = [Slot(held=held) for held in snapshot.tray]
        slot = next((slot for slot in [*snapshot.slots, *loose] if slot.key == self.slot.key), None)
        if self._is_asking and not (slot and slot.question):
            slot = next((each for each in snapshot.slots if each.question), None)
        if slot is None or not is_same_exam:
            self._dispatcher.refreshed.disconnect(self._follow)
            self.accept()
        else:
            if slot.question not in (None, self.slot.question):
                self._settling.start(QApplication.doubleClickInterval())
            self.slot = slot
            self._show()

    def _step(self, offset: int) -> None:
        keys = [slot.key for slot in self._films()]
        if self.slot.key in keys:
            self.slot = self._films()[(keys.index(self.slot.key) + offset) % len(keys)]
            self._is_asking, self.pin = False, None
            self._show()

    def _show(self) -> None:
        slot, snapshot = self.slot, self._snapshot
        is_in_exam = any(each.key == slot.key for each in snapshot.slots)
        self._load()
        shown = shown_picture(slot, snapshot)
        if shown and self._grey is not None:
            shown = replace(shown, grey=self._grey)
        self.picture.show_picture(shown and replace(shown, pin=self.pin), absence(slot, snapshot))
        if is_in_exam:
            self.title.setText(f"Click the place on {slot.name}" if self._is_picking else slot.name)
            say(self.whose, snapshot.whose)
        else:
            self.title.setText("In the tray")
            say(self.whose, str(slot.held.patient or "") if slot.held else "")
        say(
            self.caption,
            "\n".join(
                filter(None, [slot.held.file_name if slot.held else "", format_slot(slot, snapshot.case)])
            ),
        )
        self._controls.setVisible(is_in_exam and not self._is_picking)
        for label, each in self.label_buttons.items():
            set_role(each, "primary" if label == slot.label else "")
        for each, awaited in zip_longest(self.awaited_buttons, self._awaited()[:_MOST_AWAITED]):
            each.setText(str(awaited or "A view that is awaited"))
            each.setVisible(awaited is not None)
        self._show_question(slot.question if is_in_exam else None)
        # No answer before the film has been seen large, and none by the second half of a double click.
        is_seen = self._grey is not None and not self._settling.isActive()
        for answers in (self._asking, self._controls):
            answers.setEnabled(is_seen or slot.image is not None)

    def _show_question(self, question: FilmQuestion | None) -> None:
        slot, keep, change = self.slot, "", ""
        self._asking.setVisible(question is not None)
        if question is FilmQuestion.MIRRORED and slot.label:
            words = (
                f"Shown as it was scanned, it fits {slot.label} only mirrored. "
                "If its lettering reads backwards, it was face down."
            )
            keep, change = f"Face down: it is {slot.label}", f"Other side: it is {other_side(slot.label)}"
        elif question is FilmQuestion.LOOKS_OTHERWISE:
            words = f"It is in the slot for {slot.label}, but {' and '.join(slot.doubts)}. Which is right?"
            keep, change = f"Keep it as {slot.label}", f"It is {slot.likely_label}"
        else:
            words = "Which side and view is it? Read its lead marker, and choose below."
        self.question.setText(words)
        self.upside_down_button.setVisible(question is not None and slot.may_be_upside_down)
        self.swap_button.setVisible(question is FilmQuestion.MIRRORED and self._snapshot.seems_swapped)
        for each, text in ((self.keep_button, keep), (self.change_button, change)):
            each.setText(literal(text))
            each.setVisible(bool(text))

    def _load(self) -> None:
        film, store = self.slot.picture, self._dispatcher.session.clinic.store
        if film is None or (wanted := (film.pixels_sha256, self.whole_range.isChecked())) == self._wanted:
            return
        self._wanted, self._grey = wanted, None
        self._settling.start(QApplication.doubleClickInterval())
        side = round(max(self.screen().size().height(), 1000) * self.devicePixelRatioF())

        def loaded(grey: NDArray | None) -> None:
            if wanted == self._wanted:
                self._grey = grey
                self._show()

        self._dispatcher.run_in_background(
            lambda: thumbnail(store, film, side, wanted[1]), loaded, asker=self
        )

    def _keep(self) -> None:
        if self.slot.question is FilmQuestion.MIRRORED:
            self._act().say_face_down(self.slot)
        elif self.slot.label:
            self._act().relabel(self.slot, self.slot.label)

    def _change(self) -> None:
        slot = self.slot
        is_mirrored = slot.question is FilmQuestion.MIRRORED
        if label := other_side(slot.label) if slot.label and is_mirrored else slot.likely_label:
            self._act().relabel(slot, label)

    def _turn(self, turn: Orientation) -> None:
        self._act().turn(self.slot, turn)

    def _pick(self, place: Point | None) -> None:
        if self._is_picking and place and self.slot.image:
            self.point_picked.emit(self.slot, place)
            self.accept()
