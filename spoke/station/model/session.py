"""What the station has open, with no Qt: a script can do here all that the window does."""

from collections.abc import Mapping, Sequence
from typing import Any

from shared.cases.case import Case
from shared.cases.events import Event
from shared.errors import InputError
from shared.imaging.geometry import Spacing
from shared.runtime.inbox import Inbox
from spoke.clinic import Clinic
from spoke.intake.tray import Tray, TrayItem, without_folder
from spoke.sources.appointments import has_appointments
from spoke.station.model import setup
from spoke.station.model.board import Board, arrange
from spoke.station.model.draft import Draft
from spoke.station.model.film_checks import FilmChecks
from spoke.station.model.slots import Slot, feeder_order
from spoke.station.model.snapshot import Snapshot
from spoke.station.model.thumbnails import ThumbnailCache, Thumbnails
from spoke.station.model.worklist import ClinicWorklist

LARGE_SIDE, SMALL_SIDE = 720, 240
TRAY_SHOWN = 40


class StationSession:
    """The drafts that are open and the one on screen. One thread owns it; others post calls to its inbox."""

    def __init__(self, clinic: Clinic) -> None:
        self.clinic, self.tray, self.inbox = clinic, Tray(clinic), Inbox()
        self.checks = FilmChecks(clinic.store)
        self.worklist = ClinicWorklist(clinic)
        self.draft = self._new = Draft(clinic, self.checks)
        self._drafts: list[Draft] = [self._new]
        self._held: dict[str, TrayItem] | None = None
        self._thumbnails = ThumbnailCache(clinic.store)
        self._events: tuple[Case | None, list[Event]] = (None, [])

    def open(self, case_id: str | None) -> Draft:
        """Put a case on screen or, with None, the new exam as it was left."""
        self._new_exam()
        if (draft := next((each for each in self._drafts[::-1] if each.case_id == case_id), None)) is None:
            self.clinic.case(str(case_id))
            self._drafts.append(draft := Draft(self.clinic, self.checks, case_id))
        self.draft = draft
        return draft

    def start_over(self, *, discard_films: bool = False) -> None:
        """Forget a new exam that was not sent. Its films go to the tray, unless they are discarded."""
        self._drafts.remove(old := self._new_exam())
        self._drafts.append(new := Draft(self.clinic, self.checks))
        self.draft = self._new = new
        for held in self.tray.contents(old.held_ids - self._in_slots()) if discard_films else ():
            self.tray.release(held)

    def continue_in(self, case_id: str, draft: Draft) -> None:
        """Open a returning patient's earlier exam, in place of a new one that has no films yet."""
        if draft is self._new_exam() and not draft.held_ids:  # or the next patient's form would hold this id
            self.start_over()
        self.open(case_id)

    def give_to_new_patient(self, draft: Draft, doubted: Sequence[Slot]) -> None:
        """Move a case's doubted films, and those that came with them, to the new exam, and put that on screen."""
        if self._new_exam().held_ids:
            draft.hand_over(doubted, Draft(self.clinic, self.checks))
            raise InputError("The new exam has films already, so these wait in the tray.")
        draft.hand_over(doubted, self.open(None))

    def place_from_tray(self, draft: Draft, held: TrayItem, target: Slot | None = None) -> None:
        """Put a film in an exam, with any others whose tags name the same patient and day, and their own view."""
        draft.place(held, target, held.id)
        in_slots = self._in_slots()
        for other in self.tray.contents() if held.patient else ():
            is_same_visit = (other.patient, other.exam_date) == (held.patient, held.exam_date)
            if is_same_visit and other.scan.label and not other.for_processing and other.id not in in_slots:
                draft.place(other, batch=held.id)

    def change_settings(self, changes: Mapping[str, Any]) -> None:
        """A new pixel size for files holds for those on screen that have none, too."""
        before_mm = self.clinic.settings.files.pixel_size_mm
        setup.save_settings(self.clinic, changes)
        if (size_mm := self.clinic.settings.files.pixel_size_mm) and size_mm != before_mm:
            self.give_pixel_size(self.draft, size_mm)

    def mark_seen(self, case_id: str, event_ids: list[str], actor: str) -> None:
        """Tell the hub, once, that these have been on screen."""
        unseen = self.clinic.case(case_id).unseen
        if fresh := [each for each in event_ids if each in unseen]:
            self.clinic.exams.mark_seen(case_id, fresh, actor)

    def give_pixel_size(self, draft: Draft, size_mm: float, *, remember: bool = False) -> None:
        """State the pixel size of an exam's held films that have none and, with `remember`, of all later files."""
        if remember:
            files = self.clinic.settings.files.model_copy(update={"pixel_size_mm": size_mm})
            setup.save_settings(self.clinic, {"files": files.model_dump()})
        for held in self.tray.contents(draft.held_ids):
            if held.scan.spacing is None:
                scan = held.scan.model_copy(update={"spacing": Spacing.square(size_mm)})
                draft.remeasure(self.tray.update(held.model_copy(update={"scan": scan})))
                (self._held or {}).pop(held.id, None)

    def refresh(self, *, is_attended: bool = True) -> Snapshot:
        """Return all that the window is to show now."""
        draft = self.draft
        loose = self._loose_films(is_attended)
        slots, overview = draft.slots(), self.worklist.overview(also=draft.case_id)
        row = next((row for row in overview.rows if row.case.id == draft.case_id), None)
        if row is None:
            self._events = None, []
        elif row.case is not self._events[0]:
            self._events = row.case, self.clinic.history(row.case.id)
        board = arrange(slots, row.case if row else None)
        return Snapshot(
            overview=overview,
            draft=draft,
            form=draft.form,
            form_version=draft.form_version,
            suggested=draft.suggested_form(),
            row=row,
            slots=slots,
            board=board,
            reports=[report.title for report in draft.reports],
            events=self._events[1],
            tray=loose,
            notices={subject: without_folder(text, subject) for subject, text in self.tray.notices().items()},
            unchecked={each.case_id for each in self._drafts if each.held_ids},
            thumbnails=self._pictures(board, loose[:TRAY_SHOWN]),
            settings=self.clinic.settings,
            goes_unsized=draft.goes_unsized,
            has_appointments=has_appointments(self.clinic),
        )

    def close(self) -> None:
        self._thumbnails.close()
        self.checks.close()

    def _new_exam(self) -> Draft:
        if self._new.case_id:
            self._drafts.append(new := Draft(self.clinic, self.checks))
            self._new = new
        return self._new

    def _loose_films(self, is_attended: bool) -> list[TrayItem]:
        known, ids = self._held or {}, self.tray.ids()
        arrived = self.tray.contents([held_id for held_id in ids if held_id not in known])
        newest = {draft.case_id: draft for draft in self._drafts}
        for draft in (each for each in self._drafts if each.held_ids):
            # A film that was sent elsewhere leaves its slot, and so does one in slots that nobody can reach.
            is_reachable = newest[draft.case_id] is draft and draft.slots()
            draft.put_back(draft.held_ids - set(ids) if is_reachable else draft.held_ids)
        if is_attended and self._held is not None:
            for held in arrived:
                self._offer(held)
        known = known | {held.id: held for held in arrived}
        self._held = {held_id: known[held_id] for held_id in ids if held_id in known}
        in_slots = self._in_slots()
        self.checks.keep_only(in_slots)
        return [held for held in self._held.values() if held.id not in in_slots]

    def _in_slots(self) -> set[str]:
        return set().union(*(draft.held_ids for draft in self._drafts))

    def _offer(self, held: TrayItem) -> None:
        """A film from a folder whose named slot is on screen and empty goes there, to be checked."""
        if held.reason and not held.patient and held.scan.label and held.id not in self._in_slots():
            for slot in feeder_order(self.draft.slots(), self.draft.case()):
                if slot.label == held.scan.label:
                    self.draft.place(held, slot)
                    return

    def _pictures(self, board: Board, loose: list[TrayItem]) -> Thumbnails:
        """Each is made once, and only as large as it is shown."""
        small = [slot.picture for slot in board.shelf] + [held.scan for held in loose]
        large = [slot.picture for row in board.rows for slot in row.slots]
        large += [slot.picture for slot in board.shelf if board.findings_on(slot)]
        sized = [(picture, LARGE_SIDE) for picture in large if picture]
        return self._thumbnails.get(sized + [(picture, SMALL_SIDE) for picture in small if picture])
