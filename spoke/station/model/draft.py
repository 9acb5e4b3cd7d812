"""An exam as the technologist builds it: a form, and films that wait in slots to be checked.

A film in a slot is still in the tray, so a crash loses none. Its slot is only a proposal until it is checked.
Which patient and visit a film may join is for `shared.cases.admission` to say, here as at every door.
"""

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from typing import Any

from shared.cases import events
from shared.cases.admission import Ask, Doubt, OnFile, Prior, Refuse, Statement, admit
from shared.cases.case import Case
from shared.cases.intake import Intake
from shared.cases.patients import Patient
from shared.cases.relabelling import other_side
from shared.cases.states import State
from shared.errors import InputError
from shared.files.describe import ImageProperties
from shared.imaging.geometry import Orientation
from shared.imaging.views import STANDARD_VIEWS, View, ViewLabel
from spoke import lookup
from spoke.clinic import Clinic
from spoke.encoding.documents import Document
from spoke.intake import paperwork
from spoke.intake.tray import Tray, TrayItem
from spoke.station.model.film_checks import FilmChecks
from spoke.station.model.form import Form, format_whose
from spoke.station.model.slots import Slot, SlotRole, feeder_order, lay_out

_DAY_S = 86_400


class UnansweredError(InputError):
    """A film cannot be sent until the technologist has seen it large and answered its question."""

    def __init__(self, slot: Slot) -> None:
        super().__init__(f"Look at {slot.held.file_name if slot.held else slot.name} first.")
        self.slot = slot


class MissingViewsError(InputError):
    """The exam would end with empty slots. The same call succeeds with a reason, which may be empty for an order."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        super().__init__(f"There is no film for {', '.join(str(slot.label) for slot in slots)}.")
        self.needs_reason = any(slot.role is SlotRole.STANDARD for slot in slots)


class Draft:
    """A new exam, or films that are to join a case. The session's thread alone uses it."""

    def __init__(self, clinic: Clinic, checks: FilmChecks, case_id: str | None = None) -> None:
        self.case_id, self.form, self.form_version = case_id, Form(), 0
        self._clinic, self._tray, self._checks = clinic, Tray(clinic), checks
        self._placed: dict[str, Slot] = {}
        self._batches: dict[str, object] = {}
        """For each held film, what it shares with those that were dropped or scanned along with it."""
        self.goes_unsized = False
        """The technologist has chosen to send films that have no pixel size."""
        self._planned: list[ViewLabel] = []
        self.reports: list[Document] = []
        """Those that wait for the exam to be sent."""
        self._started_at: float | None = None

    @property
    def held_ids(self) -> set[str]:
        return set(self._placed)

    def case(self) -> Case | None:
        return self._clinic.case(self.case_id) if self.case_id else None

    def slots(self, *, wait: bool = False) -> list[Slot]:
        """Return every slot. With `wait`, not before each held film's check has ended."""
        case = self.case()
        if case and case.state is State.WITHDRAWN:
            return []
        exam, ratio = case or self._as_case(), self._clinic.ratio()
        held = [self._judged(replace(slot, ratio=ratio), exam, wait) for slot in self._placed.values()]
        return lay_out(case, [_advised(slot, held) for slot in held], self._planned)

    def suggested_form(self) -> Form:
        """Return what the first film with DICOM tags says. A prior's accession is not this exam's."""
        for slot in self.slots() if self.case_id is None else ():
            if slot.held and slot.held.patient:
                source = None if slot.prior_date else slot.held.scan.provenance
                return Form.from_tags(slot.held.patient, source.accession if source else "")
        return Form()

    def fill_in(self, form: Form) -> None:
        self.form, self._started_at = form.less_lapsed_booking(), self._started_at or time.monotonic()

    def take_form(self, form: Form) -> None:
        """Replace the form by one that was not typed, which the window must then show."""
        self.fill_in(form)
        self.form_version += 1

    def date_exam(self, taken_on: date) -> None:
        """Make a new exam one of an earlier day, so that the films of that day are its views."""
        self.take_form(replace(self.form, exam_date=str(taken_on)))

    def whose(self) -> str:
        """Return the patient as the case or the form has it."""
        return format_whose(self.case(), self.form)

    def add_report(self, report: Document, actor: str) -> None:
        if case := self.case():
            paperwork.attach(self._clinic, case, report, report.title, actor)
        else:
            self.reports.append(report)

    def plan(self, label: ViewLabel) -> None:
        """Add an empty slot for another view, which the feeder fills after the standard ones."""
        self._planned.append(label)

    def unplan(self, label: ViewLabel | None) -> None:
        self._planned = [each for each in self._planned if each != label]

    def place(self, held: TrayItem, target: Slot | None = None, batch: object = None) -> None:
        """Put a film in a slot, or where its file says. A film that was in that slot goes back to the tray."""
        target = target or Slot()
        self._started_at = self._started_at or time.monotonic()
        if target.held:
            self._placed.pop(target.held.id, None)
        replaces = target.image.id if target.image and not target.prior_date else target.replaces
        self._placed[held.id] = Slot(target.label or held.scan.label, target.prior_date, replaces, held=held)
        self._batches[held.id] = batch or self._batches.get(held.id, held.id)
        self._checks.of(held)

    def move(self, slot: Slot, target: Slot) -> None:
        """Move a held film to another slot. One that is held there changes places with it."""
        if slot.held is None or slot.held.id not in self._placed or slot.key == target.key:
            return
        self.place(slot.held, replace(target, held=None, image=None))
        if target.held and target.held.id in self._placed:
            self._placed[target.held.id] = Slot(slot.label, slot.prior_date, held=target.held)

    def put_back(self, held_ids: Iterable[str]) -> None:
        for held_id in held_ids:
            self._placed.pop(held_id, None)

    def hand_over(self, doubted: Iterable[Slot], other: "Draft") -> None:
        """Give these held films to another exam, with all that came along with them, under their labels."""
        batches = [self._batches.get(slot.key) for slot in doubted]
        for key in [key for key in self._placed if self._batches[key] in batches]:
            other._placed[key] = replace(self._placed.pop(key), replaces=None, repeat_reason="")
            other._batches[key] = self._batches.pop(key)

    def drop_raw_twins(self) -> None:
        """Let each raw image give way to its processed twin."""
        placed = [slot.held for slot in self._placed.values() if slot.held]
        shown = [held for held in placed if not held.for_processing]
        for raw in placed:
            if any(raw.is_raw_twin_of(held.scan.label, held.patient, held.exam_date) for held in shown):
                self._drop(raw)

    def name(self, slot: Slot, label: ViewLabel) -> None:
        """The technologist has seen a held film large, and says which view it is."""
        if (placed := self._as_seen(slot)) is None:
            return
        if label == placed.label:
            self._change(slot, is_vouched_for=True, overruled=(*slot.overruled, *slot.disagreements))
        else:  # what was said under another label does not hold under this one
            self._placed[slot.key] = Slot(label, placed.prior_date, held=slot.held, is_vouched_for=True)

    def say_face_down(self, slot: Slot) -> None:
        """The technologist has seen a held film large, as scanned, and says that it was face down."""
        self._change(slot, face_down=True)

    def give_reason(self, slots: Iterable[Slot], reason: str) -> None:
        """Say why these held films repeat a view."""
        for slot in slots:
            self._change(slot, repeat_reason=reason)

    def turn(self, slot: Slot, turn: Orientation) -> None:
        self._change(slot, turn=slot.turn.then(turn))

    def swap_sides(self) -> None:
        """Give each held film of this exam the other side's label."""
        for slot in self.slots():
            if slot.held and slot.label and not slot.prior_date:
                self._placed[slot.key] = Slot(
                    other_side(slot.label), held=slot.held, is_vouched_for=not slot.stated_otherwise
                )

    def allow_unsized(self) -> None:
        self.goes_unsized = True

    def remeasure(self, held: TrayItem) -> None:
        """Take a new record of a film that may be in a slot."""
        if placed := self._placed.get(held.id):
            self._change(placed, held=held)

    def send(
        self,
        seen: Sequence[Slot],
        actor: str,
        *,
        finish: bool,
        confirmed: frozenset[Doubt] = frozenset(),
        missing_reason: str | None = None,
    ) -> Case:
        """The technologist has checked these slots against the form. Their films start to upload, all or none."""
        case, slots = self.case(), self.slots(wait=True)
        held = [slot for slot in slots if slot.held]
        shown = [slot for slot in seen if slot.held]
        checked = [slot for slot in held if any(map(slot.is_as_seen, shown))]
        # Nothing goes unseen: a film may have come, or moved, since.
        if len(checked) != len(shown) or (finish and len(checked) != len(held)):
            raise InputError("The films have just changed. Check them again.")
        if unanswered := next((slot for slot in checked if slot.question), None):
            raise UnansweredError(unanswered)
        advice = {slot.key: slot.advice for slot in shown}  # sending in spite of it overrules it
        told = [replace(slot, overruled=(*slot.overruled, *advice[slot.key])) for slot in checked]
        films = [slot.film for slot in told if slot.film]
        opened = None if case else self._opened(checked)
        if finish and missing_reason is None and (empty := feeder_order(slots, case)):
            raise MissingViewsError(empty)
        exams = self._clinic.exams
        if opened:
            case = exams.open(opened, films, actor, finished=finish, confirmed=confirmed, in_window=True)
        else:
            case = exams.add(
                str(self.case_id), films, actor, finished=finish, confirmed=confirmed, in_window=True
            )
        self.case_id = case.id
        self._planned = (
            [] if finish else [each for each in self._planned if each not in {s.label for s in checked}]
        )
        for film in filter(None, (slot.held for slot in checked)):
            self._drop(film)
        if missing_reason and case.unexplained_views:
            case = exams.omit_views(case.id, case.unexplained_views, missing_reason, actor)
        self._attach_reports(actor)
        return case

    def register(self, actor: str, confirmed: frozenset[Doubt] = frozenset()) -> Case:
        """Open the case before any film, so that a digital unit finds the patient on its worklist."""
        if case := self.case():
            return case
        opened = self._opening(())
        patient = opened.details.patient
        for case in lookup.cases_on(self._clinic.database, date.today()):
            is_unfinished = case.state is State.OPEN and not case.finished
            if is_unfinished and not case.details.patient.conflicts_with(patient):
                raise InputError(f"{patient} is registered already. Open the exam under Today.")
        case = self._clinic.exams.open(opened, (), actor, confirmed=confirmed, in_window=True)
        self.case_id = case.id
        self._attach_reports(actor)
        return case

    def _attach_reports(self, actor: str) -> None:
        while self.reports:
            self.add_report(self.reports.pop(0), actor)

    def _opened(self, checked: Sequence[Slot]) -> events.Opened:
        current = [slot.held.scan for slot in checked if slot.held and not slot.prior_date]
        if not current:
            hint = (
                f" If those of {checked[0].prior_date} are the exam, type that as its date."
                if checked
                else ""
            )
            raise InputError(f"Add a film of this exam first.{hint}")
        return self._opening(current)

    def _opening(self, current: Sequence[ImageProperties]) -> events.Opened:
        """The study is the one that the films state, or else the appointment's."""
        studies = [scan.provenance.study_uid for scan in current if scan.provenance]
        studies += [self.form.booked.study_uid] if self.form.booked else []
        details = self.form.details(next(filter(None, studies), ""))
        entry_s = min(time.monotonic() - (self._started_at or time.monotonic()), _DAY_S)
        return events.Opened(details=details, presence=self.form.presence, entry_s=round(entry_s, 1))

    def _as_case(self) -> Case:
        """The case that a new exam would be, as far as its date goes."""
        taken_on = date.today()
        with suppress(InputError):  # half typed
            taken_on = self.form.taken_on()
        details = events.Details(patient=Patient(id="?"), exam_date=taken_on)
        return Intake.opening(events.Opened(details=details)).case

    def _judged(self, slot: Slot, exam: Case, wait: bool) -> Slot:
        """The slot with its film's check, and what admission would say of it now."""
        assert slot.held is not None
        film = (slot if slot.label else replace(slot, label=STANDARD_VIEWS[0])).film
        assert film is not None
        offer = film if self.case_id else replace(film, patient=None)  # the form may be half typed
        outcome = admit(offer, [exam], date.today(), Statement(case=exam.id))
        found: dict[str, Any] = {
            "check": self._checks.of(slot.held, wait=wait),
            "is_on_file": isinstance(outcome, OnFile),
        }
        if isinstance(outcome, Prior):
            found["prior_date"] = outcome.image.prior_date
        elif isinstance(outcome, Ask):
            found["is_repeat"] = slot.label is not None and outcome.doubt is Doubt.REPEATED_VIEW
        elif isinstance(outcome, Refuse) and (slot.label or outcome.doubt is Doubt.OTHER_PATIENT):
            found["refusal"] = outcome.doubt
        return replace(slot, **found)

    def _change(self, slot: Slot, **fields: Any) -> None:
        if placed := self._as_seen(slot):
            self._placed[slot.key] = replace(placed, **fields)

    def _as_seen(self, slot: Slot) -> Slot | None:
        """What is said of a film under one label says nothing once it has another."""
        placed = self._placed.get(slot.key)
        return placed if placed and placed.label == slot.label else None

    def _drop(self, held: TrayItem) -> None:
        self._placed.pop(held.id, None)
        self._tray.release(held)


def _advised(slot: Slot, held: Sequence[Slot]) -> Slot:
    """Nothing can be done about how a prior was positioned."""
    if slot.label is None or slot.prior_date:
        return slot
    oblique = ViewLabel(side=slot.label.side, view=View.MLO)
    mlo = next((each.check for each in held if each.label == oblique and not each.prior_date), None)
    return replace(slot, advice=slot.check.advice(slot.label, mlo))
