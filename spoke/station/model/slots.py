"""The places for an exam's films, and what is still to be asked about the film in each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import Enum, auto
from functools import cached_property

from shared.cases import formatting, losses
from shared.cases.admission import Doubt
from shared.cases.case import Case
from shared.cases.follow_up import FollowUpItem, FollowUpKind
from shared.files.describe import ImageProperties
from shared.imaging.film_check import FilmCheck, FilmWarning
from shared.imaging.geometry import Orientation
from shared.imaging.pictures import Image, Stage, by_slot
from shared.imaging.views import STANDARD_VIEWS, ViewLabel
from shared.wire.protocol import DEFAULT_RATIO
from spoke.intake.tray import TrayItem
from spoke.store.originals import StoredImage

_LOST = "Lost: add it again"


class SlotRole(Enum):
    """Why a slot is there."""

    ASKED = auto()
    STANDARD = auto()
    OTHER = auto()


class FilmQuestion(Enum):
    """What the technologist must say of a film, having seen it large, before it can be sent."""

    LABEL = auto()
    """Which side and view is it?"""
    MIRRORED = auto()
    """It fits its slot only mirrored. Is it face down, or of the other side?"""
    LOOKS_OTHERWISE = auto()
    """Its pixels or its file speak for another slot. Which is right?"""


@dataclass(frozen=True)
class Slot:
    """A place that is empty, holds a film that is not checked yet, or shows an image of the case."""

    label: ViewLabel | None = None
    prior_date: date | None = None
    replaces: str | None = None
    role: SlotRole = SlotRole.OTHER
    item: FollowUpItem | None = None
    """The order that it is to fill."""
    held: TrayItem | None = None
    image: Image | None = None

    # What the technologist has said of a held film
    turn: Orientation = field(default_factory=Orientation)
    """On top of the one that was measured."""
    face_down: bool = False
    is_vouched_for: bool = False
    """The label was chosen with the film seen large, so it outranks the file's."""
    overruled: tuple[FilmWarning, ...] = ()
    repeat_reason: str = ""

    # What has been found out about a held film
    ratio: float = DEFAULT_RATIO
    check: FilmCheck = field(default_factory=FilmCheck)
    advice: tuple[FilmWarning, ...] = ()
    is_repeat: bool = False
    """The exam has this view already, and nobody has said why."""
    is_on_file: bool = False
    """The case has it already. Sending it again makes good a copy that was lost."""
    refusal: Doubt | None = None
    """Why the case would not take it, whatever anyone said."""

    @property
    def key(self) -> str:
        """What stays the same while its film moves about."""
        film = self.held or self.image or self.item
        return film.id if film else str(self.label)

    @property
    def name(self) -> str:
        if self.label is None:
            return "Which view?" if self.held else "A view of your choice"
        return f"{self.label} {self.picture.kind.caption if self.picture else ''}".strip()

    @property
    def picture(self) -> Image | ImageProperties | None:
        return self.held.scan if self.held else self.image

    @property
    def hanging(self) -> Orientation:
        """How it is shown. Nothing is shown mirrored until the technologist has said that it is face down."""
        if self.image:
            return self.image.hanging
        if self.film is None or self.question is FilmQuestion.MIRRORED:
            return Orientation()
        return self.film.image.hanging

    @cached_property
    def film(self) -> StoredImage | None:
        """A held film as it would join the case, once it has a label."""
        if self.held is None or self.label is None:
            return None
        return self.held.film(self.label, self.ratio).changed(
            hanging=self.held.scan.hanging(self.label).then(self.turn),
            prior_date=self.prior_date,
            replaces=None if self.prior_date else self.replaces,
            face_down=self.face_down,
            overruled=self.overruled,
            repeat_reason=self.repeat_reason,
        )

    @property
    def question(self) -> FilmQuestion | None:
        if self.film is None:
            return FilmQuestion.LABEL if self.held else None
        if self.film.image.is_mirrored and not self.face_down:
            return FilmQuestion.MIRRORED
        return FilmQuestion.LOOKS_OTHERWISE if self.disagreements or self.stated_otherwise else None

    @property
    def disagreements(self) -> tuple[FilmWarning, ...]:
        found = self.check.disagreements(self.label) if self.label else ()
        return tuple(each for each in found if each not in self.overruled)

    @property
    def stated_otherwise(self) -> ViewLabel | None:
        """The label in its file, where that names another side or view and nobody has said which is right."""
        stated = self.held.scan.label if self.held and not self.is_vouched_for else None
        if stated and self.label and (stated.side, stated.view) != (self.label.side, self.label.view):
            return stated
        return None

    @property
    def likely_label(self) -> ViewLabel | None:
        """What the film's pixels, or else its file, speak for."""
        if self.label is None or not self.disagreements:
            return self.stated_otherwise
        side = self.check.side if FilmWarning.OTHER_SIDE in self.disagreements else None
        view = self.check.view if FilmWarning.OTHER_VIEW in self.disagreements else None
        return self.label.model_copy(
            update={"side": side or self.label.side, "view": view or self.label.view}
        )

    @property
    def doubts(self) -> list[str]:
        """A phrase for each thing that speaks against its label."""
        mirrored = ["it fits only mirrored"] if self.question is FilmQuestion.MIRRORED else []
        stated = [f"its file says {self.stated_otherwise}"] if self.stated_otherwise else []
        return [*mirrored, *self.disagreements, *stated]

    @property
    def may_be_upside_down(self) -> bool:
        """Whether half a turn would fit it to its slot as well as mirroring. A view from above has no plain top."""
        is_from_above = self.label is not None and self.label.view.is_from_above
        return is_from_above and self.question is FilmQuestion.MIRRORED and self.turn == Orientation()

    @property
    def is_another_patients(self) -> bool:
        """Whether its file names another patient than the case does."""
        return self.refusal is Doubt.OTHER_PATIENT

    def is_as_seen(self, seen: "Slot") -> bool:
        """Return whether it holds the same film, under the same label and hung the same way."""
        return all(
            getattr(self, name) == getattr(seen, name) for name in ("key", "label", "prior_date", "turn")
        )


def lay_out(case: Case | None, held: Sequence[Slot], planned: Sequence[ViewLabel]) -> list[Slot]:
    """Return what was asked for, the standard views, any others, then priors, newest first."""
    current = case.current_images if case else []
    standing = by_slot(current)
    rest = (
        [Slot(each.label, each.prior_date, each.replaces, image=each) for each in case.live_images]
        if case
        else []
    )
    rest = [*held, *rest]

    def take(candidates: list[Slot], empty: Slot) -> Slot:
        if not candidates:
            return empty
        rest.remove(candidates[0])
        return replace(candidates[0], role=empty.role, item=empty.item)

    def held_as(label: ViewLabel | None) -> list[Slot]:
        fitting = [
            slot
            for slot in rest
            if slot.held and slot.held.scan.kind.fills_slot and not slot.prior_date
            and (slot.label == label if label else slot.label not in (None, *STANDARD_VIEWS))
        ]  # fmt: skip
        return sorted(fitting, key=lambda slot: slot.held.scan.kind.rank if slot.held else 0)

    orders = (
        [item for item in case.open_items if item.kind is FollowUpKind.VIEW and not item.voided]
        if case
        else []
    )
    asked = [
        take(held_as(item.view), Slot(item.view, role=SlotRole.ASKED, item=item))
        for item in sorted(orders, key=lambda item: item.view is None)
    ]
    standard = [
        take(
            [slot for slot in rest if slot.image and slot.image is standing.get(label)] or held_as(label),
            Slot(label, role=SlotRole.STANDARD),
        )
        for label in STANDARD_VIEWS
    ]
    if case:
        standard = [slot for slot in standard if slot.picture or slot.label not in case.wanted]
    taken = {slot.label for slot in [*asked, *standard, *held] if not slot.prior_date}
    empty = [Slot(label) for label in planned if label not in taken]
    others = [slot for slot in rest if not slot.prior_date]
    priors = sorted(
        (slot for slot in rest if slot.prior_date), key=lambda slot: str(slot.prior_date), reverse=True
    )
    return [*asked, *standard, *others, *empty, *priors]


def feeder_order(slots: Sequence[Slot], case: Case | None = None) -> list[Slot]:
    """Return the labelled slots that wait for a film. A view that an exam ended without is not awaited."""
    empty = [slot for slot in slots if slot.label and not slot.picture]
    if case is None:
        return empty
    had = {image.label for image in case.images.values() if not image.prior_date}  # so it was withdrawn
    is_over = case.finished or bool(case.verdicts)
    return [
        slot
        for slot in empty
        if slot.role is not SlotRole.STANDARD
        or (slot.label in case.unexplained_views and (slot.label in had or not is_over))
    ]


def repeated(slots: Sequence[Slot]) -> list[Slot]:
    """Return the held films that repeat a view of the case, or of one another, with no reason given."""
    views = [slot for slot in slots if slot.held and slot.label and not slot.prior_date]
    return [
        slot
        for position, slot in enumerate(views)
        if slot.is_repeat
        or (not slot.repeat_reason and any(each.name == slot.name for each in views[:position]))
    ]


def format_slot(slot: Slot, case: Case | None) -> str:
    """Return what stands under a slot's picture."""
    notes = [f"Prior {slot.prior_date}" if slot.prior_date else ""]
    if slot.item:
        notes.append("Retake asked for" if slot.item.retake else "Asked for")
    elif slot.replaces:
        notes.append("Retake")
    if slot.held:
        notes += [each[:1].upper() + each[1:] for each in [*slot.doubts, *slot.advice]]
        notes += [
            "Repeats a view" if slot.is_repeat else "",
            slot.refusal or "",
            "In this exam already" if slot.is_on_file else "",
        ]
    elif slot.image and case:
        if not slot.prior_date and slot.image not in case.current_images:
            notes.append("Replaced")
        notes.append(_LOST if is_lost(slot, case) else _format_stage(case.stage_of(slot.image.id)))
    elif case and (reason := case.omitted.get(str(slot.label))) and not slot.item:
        notes.append(f"Not taken: {reason}")
    if (image := slot.film.image if slot.film else slot.image) and image.is_mirrored and not slot.question:
        notes.append("Shown mirrored")
    return formatting.joined(notes)


def is_lost(slot: Slot, case: Case | None) -> bool:
    """Return whether the hub lacks a slot's film, and this computer has no good copy to send."""
    image = slot.image
    return bool(image and case and image.id in case.unavailable and losses.is_owed(case, image.id))


def _format_stage(stage: Stage) -> str:
    if stage.reaches(Stage.COMPLETE):
        return "Sent"
    if stage is Stage.READABLE:
        return "Readable; the rest follows"
    return "Not sent yet" if stage is Stage.RECEIVING else f"Partly sent: {stage.words}"
