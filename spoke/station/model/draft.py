"""An exam as the technologist builds it: a form, slots, and films that she has yet to check.

A film in a slot is still in the tray, so a crash loses none. Its slot is only a proposal until she checks it.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import combinations

from shared.cases import events
from shared.cases.admission import Doubt
from shared.cases.case import Case
from shared.cases.states import State
from shared.errors import InputError
from shared.files.describe import ImageProperties
from shared.imaging.geometry import MIRROR, Orientation
from shared.imaging.pictures import Image
from shared.imaging.views import STANDARD_VIEWS, ViewLabel
from spoke.clinic import Clinic
from spoke.intake.tray import Tray, TrayItem
from spoke.station.model.form import Form
from spoke.store.originals import StoredImage

_PATIENT_DOUBTS = (Doubt.KNOWN_PATIENT, Doubt.LIKE_ID)
FREE_SLOTS = 2  # the Pittsburgh feeder took six films


class DoubtError(InputError):
    """Something looks like a slip. If it is meant, ask again with `despite_doubts`."""


@dataclass(frozen=True)
class Slot:
    """Empty, holding a film that is not checked yet, or showing an image of the case."""

    label: ViewLabel | None = None
    prior_date: date | None = None
    replaces: str | None = None
    free: int | None = None
    """Which of the free slots it is."""
    requested: bool = False
    held: TrayItem | None = None
    turn: Orientation = field(default_factory=Orientation)
    """Hers, on top of the one that was measured."""
    image: Image | None = None

    @property
    def picture(self) -> Image | ImageProperties | None:
        return self.held.scan if self.held else self.image

    @property
    def hanging(self) -> Orientation:
        if self.held:
            return self.held.scan.hanging(self.label).then(self.turn)
        return self.image.hanging if self.image else Orientation()

    @property
    def doubt(self) -> str:
        stated = self.held and self.held.scan.label
        if stated and self.label and (stated.side, stated.view) != (self.label.side, self.label.view):
            return f"Its file says {stated}."
        return ""


class Draft:
    def __init__(self, clinic: Clinic, case_id: str | None = None) -> None:
        self.case_id, self.form = case_id, Form()
        self._clinic, self._tray = clinic, Tray(clinic)
        self._placed: dict[str, Slot] = {}
        self._free: list[ViewLabel | None] = [None] * FREE_SLOTS
        self._started_at: float | None = None

    @property
    def held_ids(self) -> set[str]:
        return set(self._placed)

    def case(self) -> Case | None:
        return self._clinic.case(self.case_id) if self.case_id else None

    def slots(self) -> list[Slot]:
        """What was asked for, the standard views, any others, the free slots, then priors."""
        case = self.case()
        if case and case.state is State.WITHDRAWN:
            return []
        sent = [
            Slot(each.label, each.prior_date, each.replaces, image=each)
            for each in (case.live_images if case else ())
        ]
        rest = self._dated(case) + sent

        def first(label: ViewLabel, among: Iterable[Slot], requested: bool = False) -> Slot:
            found = next((slot for slot in among if slot.label == label and not slot.prior_date), None)
            if found:
                rest.remove(found)
            return replace(found or Slot(label), requested=requested)

        asked = [first(label, (s for s in rest if s.held), True) for label in (case.wanted if case else ())]
        standard = [first(label, sorted(rest, key=lambda slot: not slot.image)) for label in STANDARD_VIEWS]
        if case and (case.finished or case.verdicts):
            # A view that the exam ended without is not awaited, unless its film was withdrawn.
            lost = {image.label for image in case.images.values() if not image.prior_date} - set(case.wanted)
            standard = [slot for slot in standard if slot.picture or slot.label in lost]
        extra = sorted((slot for slot in rest if not slot.prior_date), key=lambda slot: not slot.image)
        priors = sorted(
            (slot for slot in rest if slot.prior_date), key=lambda slot: str(slot.prior_date), reverse=True
        )
        free = [
            Slot(label, free=number)
            for number, label in enumerate(self._free)
            if label or number < max(1, FREE_SLOTS - len(extra))
        ]
        return [*asked, *standard, *extra, *free, *priors]

    def suggested_form(self) -> Form:
        """What the first film with DICOM tags says."""
        for held in (slot.held for slot in self._placed.values()):
            if held and held.patient:
                return Form.from_tags(
                    held.patient,
                    held.scan.provenance.accession
                    if held.scan.provenance and not self._is_earlier(held, None)
                    else "",
                )
        return Form()

    def fill_in(self, form: Form) -> None:
        self.form, self._started_at = form, self._started_at or time.monotonic()

    def drop_raw_twins(self) -> None:
        """A raw image gives way to its processed twin."""
        placed = [slot.held for slot in self._placed.values() if slot.held]
        shown = [held for held in placed if not held.for_processing]
        for raw in placed:
            if any(raw.is_raw_twin_of(held.scan.label, held.patient, held.exam_date) for held in shown):
                self._drop(raw)

    def place(self, held: TrayItem, target: Slot | None = None) -> None:
        """A film that was in that slot goes back to the tray."""
        target = target or Slot()
        self._started_at = self._started_at or time.monotonic()
        if target.held:
            self._placed.pop(target.held.id, None)
        if target.free is not None:
            self._free[target.free] = None
        replaces = target.image.id if target.image and not target.prior_date else target.replaces
        self._placed[held.id] = Slot(target.label or held.scan.label, target.prior_date, replaces, held=held)

    def put_back(self, held_ids: Iterable[str]) -> None:
        for held_id in held_ids:
            self._placed.pop(held_id, None)

    def relabel(self, slot: Slot, label: ViewLabel | None, actor: str) -> None:
        if slot.free is not None:
            self._free[slot.free] = label
        elif slot.held:
            self._change(slot.held, label=label, replaces=None)  # another view is no retake of that one
        elif slot.image and label and self.case_id:
            hanging = slot.hanging if label.side is slot.image.label.side else slot.hanging.then(MIRROR)
            self._clinic.exams.relabel(self.case_id, slot.image.id, label, hanging, actor)

    def turn(self, slot: Slot, turn: Orientation, actor: str) -> None:
        if slot.held:
            self._change(slot.held, turn=slot.turn.then(turn))
        elif slot.image and self.case_id:
            self._clinic.exams.relabel(
                self.case_id, slot.image.id, slot.image.label, slot.hanging.then(turn), actor
            )

    def send(
        self,
        seen: Sequence[Slot],
        actor: str,
        *,
        finish: bool,
        despite_doubts: bool = False,
        confirmed_patient: bool = False,
    ) -> Case:
        """She has checked these slots against the form. Their films start to upload, all or none."""
        case, slots = self.case(), self.slots()
        checked = [slot for slot in seen if slot.held]
        waiting = [slot for slot in slots if slot.held]
        # Nothing goes that she did not see: a film may have come, or moved, since.
        if any(slot not in waiting for slot in checked) or (finish and len(checked) != len(waiting)):
            raise InputError("The films have just changed. Check them again.")
        films = [self._film(slot, case) for slot in checked]
        details = None if case else self._details(films)
        if not despite_doubts and (doubts := _doubts(checked, slots if finish else [])):
            raise DoubtError(" ".join(doubts))
        exams = self._clinic.exams
        if case:
            case = exams.add(case.id, films, actor, finished=finish)
        else:
            assert details is not None
            entry_s = min(time.monotonic() - (self._started_at or time.monotonic()), 86_400)
            opened = events.Opened(details=details, presence=self.form.presence, entry_s=round(entry_s, 1))
            case = exams.open(
                opened, films, actor, finished=finish, confirmed=_PATIENT_DOUBTS if confirmed_patient else ()
            )
        self.case_id = case.id
        for held in filter(None, (slot.held for slot in checked)):
            self._drop(held)
        return case

    def correct(self, form: Form, actor: str, *, confirmed_patient: bool = False) -> None:
        """After sending. The radiologist is told, and a decision on the case is voided."""
        case = self.case()
        if case and form != Form.of(case.details):
            self._clinic.exams.correct(
                case.id,
                form.details(case.details.study_uid),
                actor,
                confirmed=_PATIENT_DOUBTS if confirmed_patient else (),
            )

    def _details(self, films: list[StoredImage]) -> events.Details:
        current = [film.image for film in films if not film.image.prior_date]
        if not current:
            hint = (
                f" If those of {films[0].image.prior_date} are the exam, type that as its date."
                if films
                else ""
            )
            raise InputError(f"Add a film of this exam first.{hint}")
        study = next((image.provenance for image in current if image.provenance), None)
        return self.form.details(study.study_uid if study else "")

    def _film(self, slot: Slot, case: Case | None) -> StoredImage:
        assert slot.held is not None
        if slot.label is None:
            raise InputError(f"Choose the side and view of {slot.held.name}, or move it to the tray.")
        replaces = None if slot.prior_date else slot.replaces
        return slot.held.film(slot.label, self._clinic.ratio()).changed(
            hanging=slot.hanging,
            prior_date=slot.prior_date,
            replaces=replaces,
            repeat_reason="Taken again." if replaces else "",
        )

    def _dated(self, case: Case | None) -> list[Slot]:
        """A film whose tags date it before the exam is a prior, whatever slot it was put in."""
        return [
            replace(slot, prior_date=slot.held.exam_date)
            if slot.held and self._is_earlier(slot.held, case)
            else slot
            for slot in self._placed.values()
        ]

    def _is_earlier(self, held: TrayItem, case: Case | None) -> bool:
        taken_on = date.today()
        with suppress(InputError):  # half typed
            taken_on = case.details.exam_date if case else self.form.taken_on()
        return held.exam_date is not None and held.exam_date < taken_on

    def _change(self, held: TrayItem, **fields: object) -> None:
        if slot := self._placed.get(held.id):
            self._placed[held.id] = replace(slot, **fields)  # type: ignore[arg-type]

    def _drop(self, held: TrayItem) -> None:
        self._placed.pop(held.id, None)
        self._tray.release(held)


def feeder_order(slots: Sequence[Slot]) -> list[Slot]:
    """The labelled slots that have no film yet."""
    return [slot for slot in slots if slot.label and not slot.picture]


def _doubts(checked: Sequence[Slot], finishing: Sequence[Slot]) -> list[str]:
    doubts = [f"The film in {slot.label} may be misplaced. {slot.doubt}" for slot in checked if slot.doubt]
    for one, other in combinations(checked, 2):
        if one.held and other.held and one.held.scan.pixels_sha256 == other.held.scan.pixels_sha256:
            doubts.append(f"{one.label} and {other.label} are the same film.")
    if missing := [str(slot.label) for slot in feeder_order(finishing)]:
        doubts.append(f"There is no film for {', '.join(missing)}.")
    return doubts
