"""What can be done to one film, before or after it is sent."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial

from numpy.typing import NDArray

from shared.cases.relabelling import other_side
from shared.imaging.geometry import MIRROR, QUARTER_TURN, UPSIDE_DOWN, Orientation
from shared.imaging.pictures import Image
from shared.imaging.views import ViewLabel
from shared.ui.layouts import Grow, hbox, panel, vbox
from shared.ui.theme import plain_label
from spoke.intake.tray import TrayItem
from spoke.station.model.corrections import mirrored_by
from spoke.station.model.session import LARGE_SIDE
from spoke.station.model.slots import Slot, SlotRole
from spoke.station.model.thumbnails import thumbnail
from spoke.station.ui.actions import BoundActions
from spoke.station.ui.labels import LabelMenus
from spoke.station.ui.pictures import PictureView, ShownPicture
from spoke.station.ui.prompts import Prompt

TURNS = {
    "flip-horizontal": ("Flip left to right", MIRROR),
    "flip-vertical": ("Flip top to bottom", UPSIDE_DOWN),
    "rotate-right": ("Turn clockwise", QUARTER_TURN),
}
"""By their icons."""
_MOST_SHOWN = 4


class FilmActions(BoundActions):
    """The actions on a slot."""

    def menu(self, slot: Slot) -> dict[str, Callable[[], object]]:
        draft, acquisition, held = self._draft, self._acquisition, slot.held
        items: dict[str, Callable[[], object]] = {}
        if slot.picture:
            items["Change side or view…"] = lambda: self.choose_label(slot)
            items |= {words: partial(self.turn, slot, turn) for words, turn in TURNS.values()}
        if held or not slot.prior_date:
            if self._snapshot.settings.digitizer:
                words = "Scan again" if held else "Scan a retake" if slot.image else "Scan it"
                items[words] = lambda: acquisition.scan(draft, [slot], 1)
            words = "Choose another file…" if held else "Choose a retake…" if slot.image else "Choose a file…"
            items[words] = lambda: acquisition.choose(draft, slot)
        if held:
            items["Move to the tray"] = partial(self._submit, lambda: draft.put_back([held.id]))
        elif image := slot.image:
            items["Withdraw…"] = lambda: self._withdraw(f"Withdraw {image.name}?", [image.id])
        elif slot.role is SlotRole.OTHER:
            items["Remove this slot"] = partial(self._submit, lambda: draft.unplan(slot.label))
        return items

    def choose_label(self, slot: Slot) -> None:
        menus = LabelMenus(slot.label)
        choices = {"Change": lambda: self.relabel(slot, menus.label())}
        Prompt(self._parent, "What does the film's marker say?", choices, [menus])

    def relabel(self, slot: Slot, label: ViewLabel) -> None:
        if slot.held:
            self._submit(lambda: self._draft.name(slot, label))
        elif slot.image and label != slot.label:
            self._change_sent(f"Change {slot.label} to {label}?", slot.image, label, None)

    def say_face_down(self, slot: Slot) -> None:
        self._submit(lambda: self._draft.say_face_down(slot))

    def turn(self, slot: Slot, turn: Orientation) -> None:
        if slot.held:
            self._submit(lambda: self._draft.turn(slot, turn))
        elif image := slot.image:
            self._change_sent(f"Turn {image.name}?", image, image.label, image.hanging.then(turn))

    def swap_sides(self) -> None:
        """Make every left film of this exam a right one, and every right one a left one."""
        case = self._case
        sent = [image for image in case.live_images if not image.prior_date] if case else []
        if not (case and sent):
            return self._submit(self._draft.swap_sides)

        def swap(face_down: bool) -> None:
            self._exams.swap_sides(case.id, self._actor, face_down=face_down)
            self._draft.swap_sides()

        mirrored = [
            (each, other_side(each.label)) for each in sent if mirrored_by(case, each, other_side(each.label))
        ]
        return self._confirm("Swap left and right on every film of this exam?", "Swap sides", mirrored, swap)

    def drop(self, held_id: str, target: Slot | None) -> None:
        """A film was dragged from another slot, or from the tray."""
        slot = next((each for each in self._snapshot.slots if each.key == held_id), None)
        if slot and target and slot.prior_date and not target.prior_date and target.label:
            self._drop_prior(slot, target, slot.prior_date)
        elif slot and target:
            self._submit(lambda: self._draft.move(slot, target))
        elif held := next((each for each in self._snapshot.tray if each.id == held_id), None):
            self.take_from_tray(held, target)

    def take_from_tray(self, held: TrayItem, target: Slot | None = None) -> None:
        place = target and replace(target, image=None)  # a drop alone never replaces a film that was sent
        self._submit(lambda: self._session.place_from_tray(self._draft, held, place))

    def _drop_prior(self, slot: Slot, target: Slot, taken_on: date) -> None:
        """A prior never fills a slot of this exam by a drag alone."""
        as_prior = Slot(target.label, taken_on)
        choices = {
            f"An earlier {target.label}": partial(self._submit, lambda: self._draft.move(slot, as_prior))
        }
        if slot.held and slot.held.exam_date is None:
            choices[f"This exam's {target.label}"] = partial(
                self._submit, lambda: self._draft.move(slot, target)
            )
        elif self._case is None:

            def read_that_exam() -> None:
                self._draft.move(slot, target)
                self._draft.date_exam(taken_on)

            choices[f"The exam to send is of {taken_on}"] = partial(self._submit, read_that_exam)
        Prompt(self._parent, f"This film is dated {taken_on}. What is it?", choices)

    def _change_sent(
        self, question: str, image: Image, label: ViewLabel, hanging: Orientation | None
    ) -> None:
        assert self._case is not None

        def change(face_down: bool) -> None:
            self._exams.relabel(self._case_id, image.id, label, hanging, self._actor, face_down=face_down)

        mirrored = [(image, label)] if mirrored_by(self._case, image, label, hanging) else []
        if mirrored or self._case.verdict or label != image.label:
            self._confirm(question, "Change it", mirrored, change)
        else:
            self._submit(lambda: change(False))

    def _confirm(
        self,
        question: str,
        yes: str,
        mirrored: Sequence[tuple[Image, ViewLabel]],
        change: Callable[[bool], object],
    ) -> None:
        """A film that would hang mirrored is first shown large, as it was scanned."""
        if not mirrored:
            Prompt(
                self._parent,
                question,
                {yes: partial(self._submit, lambda: change(False))},
                detail=self._consequence(),
            )
            return
        store, shown = self._session.clinic.store, mirrored[:_MOST_SHOWN]
        detail = (
            "That fits only mirrored. As scanned, the lettering reads backwards if a film was face down. "
            f"If it does not, leave it as it is. {self._consequence()}"
        )

        def ask(greys: list[NDArray | None]) -> None:
            films, window = hbox(), self._parent.window()
            for (image, label), grey in zip(shown, greys, strict=True):
                picture = PictureView(f"{image.name} as scanned")
                picture.setMinimumSize(window.width() // 5, int(0.6 * window.height()))
                picture.show_picture(
                    None if grey is None else ShownPicture(grey, image.shape), "No longer on this computer"
                )
                films.addLayout(vbox(plain_label(f"To be {label}", "strong"), Grow(picture)), 1)
            choices = {f"Face down: {yes.lower()}": partial(self._submit, lambda: change(True))}
            if self._dispatcher.technologist:
                Prompt(self._parent, question, choices, [panel(films)], detail=detail, by_enter=False)

        self._dispatcher.run_in_background(
            lambda: [thumbnail(store, image, LARGE_SIDE) for image, _ in shown], ask, asker=self._parent
        )
