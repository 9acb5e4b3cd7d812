"""What the station has open, with no Qt: a script can do here all that the window does."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.cases.case import Case
from shared.cases.events import Event, Presence
from shared.cases.states import State
from shared.files.describe import ImageProperties
from shared.imaging.pictures import Image
from shared.runtime.inbox import Inbox
from spoke.clinic import Clinic
from spoke.intake.tray import Tray, TrayItem
from spoke.station.model.draft import Draft, Slot, feeder_order
from spoke.station.model.form import Form
from spoke.station.model.thumbnails import thumbnail
from spoke.station.model.worklist import ClinicWorklist, Overview, Row

THUMBNAIL_SIDE = 560
TRAY_SHOWN = 40

Thumbnails = dict[str, NDArray[np.uint8] | None]
"""By the digest of the pixels."""


@dataclass(frozen=True)
class Snapshot:
    """All that the window shows at one moment. Her actions name its draft, so none can land on another patient."""

    overview: Overview
    draft: Draft
    """For naming in an action. Only the session's thread may read or change it."""
    form: Form
    row: Row | None
    slots: list[Slot]
    suggested: Form
    events: list[Event]
    tray: list[TrayItem]
    """Those in no slot."""
    notices: dict[str, str]
    unchecked: set[str | None]
    """The cases that have films in their slots that she has not checked."""
    thumbnails: Thumbnails

    @property
    def case(self) -> Case | None:
        return self.row.case if self.row else None

    @property
    def case_id(self) -> str | None:
        return self.row.case.id if self.row else None

    @property
    def is_done(self) -> bool:
        """Whether nothing is left for the technologist to send."""
        case = self.case
        if case is None or any(slot.held for slot in self.slots):
            return False
        is_owed = bool(case.wanted) and case.presence is Presence.WAITING
        return case.state is State.WITHDRAWN or (case.finished and not is_owed)

    @property
    def empty_slots(self) -> list[Slot]:
        return feeder_order(self.slots)


class StationSession:
    """The drafts that are open and the one on screen. One thread owns it; others post calls to its inbox."""

    def __init__(self, clinic: Clinic) -> None:
        self.clinic, self.tray, self.inbox = clinic, Tray(clinic), Inbox()
        self.draft = self._new = Draft(clinic)
        self._drafts: list[Draft] = [self._new]
        self._day = ClinicWorklist(clinic)
        self._held: dict[str, TrayItem] | None = None
        self._thumbnails: Thumbnails = {}
        self._events: tuple[Case | None, list[Event]] = (None, [])

    def open(self, case_id: str | None) -> Draft:
        """With None, the new exam, as she left it."""
        if self._new.case_id:
            self._drafts.append(new := Draft(self.clinic))
            self._new = new
        hers = (draft for draft in self._drafts[::-1] if draft.case_id == case_id)
        if (draft := next(hers, None)) is None:
            self.clinic.case(str(case_id))
            self._drafts.append(draft := Draft(self.clinic, case_id))
        self.draft = draft
        return draft

    def place_from_tray(self, draft: Draft, held: TrayItem, target: Slot | None = None) -> None:
        """With any others whose tags name the same patient and day, and say their own view."""
        draft.place(held, target)
        in_slots = self._in_slots()
        for other in self.tray.contents() if held.patient else ():
            is_hers = (other.patient, other.exam_date) == (held.patient, held.exam_date)
            if is_hers and other.scan.label and not other.for_processing and other.id not in in_slots:
                draft.place(other)

    def start_over(self) -> None:
        """Forget a new exam that was not sent. Its films go to the tray."""
        if self._new.case_id is None:
            self._drafts.remove(self._new)
        self._drafts.append(new := Draft(self.clinic))
        self.draft = self._new = new

    def refresh(self, *, is_attended: bool = True) -> Snapshot:
        draft = self.draft
        loose = self._loose_films(is_attended)
        slots, overview = draft.slots(), self._day.overview(also=draft.case_id)
        row = next((row for row in overview.rows if row.case.id == draft.case_id), None)
        if row is None:
            self._events = None, []
        elif row.case is not self._events[0]:
            self._events = row.case, self.clinic.history(row.case.id)
        pictures = [
            *filter(None, (slot.picture for slot in slots)),
            *(held.scan for held in loose[:TRAY_SHOWN]),
        ]
        self._thumbnails = {picture.pixels_sha256: self._thumbnail(picture) for picture in pictures}
        return Snapshot(
            overview=overview,
            draft=draft,
            form=draft.form,
            row=row,
            slots=slots,
            suggested=draft.suggested_form(),
            events=self._events[1],
            tray=loose,
            notices=self.tray.notices(),
            unchecked={each.case_id for each in self._drafts if each.held_ids},
            thumbnails=self._thumbnails,
        )

    def _loose_films(self, is_attended: bool) -> list[TrayItem]:
        placed = {
            draft: draft.held_ids for draft in self._drafts
        }  # before the tray, which a film enters first
        known, ids = self._held or {}, self.tray.ids()
        arrived = self.tray.contents([held_id for held_id in ids if held_id not in known])
        newest = {draft.case_id: draft for draft in self._drafts}
        for draft, held_ids in placed.items():
            # A film that was sent elsewhere leaves its slot, and so does one in slots that she cannot reach.
            is_reachable = held_ids and newest[draft.case_id] is draft and draft.slots()
            draft.put_back(held_ids - set(ids) if is_reachable else held_ids)
        if is_attended and self._held is not None:
            for held in arrived:
                self._offer(held)
        known = known | {held.id: held for held in arrived}
        self._held = {held_id: known[held_id] for held_id in ids if held_id in known}
        in_slots = self._in_slots()
        return [held for held in self._held.values() if held.id not in in_slots]

    def _in_slots(self) -> set[str]:
        return set().union(*(draft.held_ids for draft in self._drafts))

    def _offer(self, held: TrayItem) -> None:
        """A film from a folder whose named slot is on screen and empty goes there, to be checked."""
        if held.reason and not held.patient and held.scan.label:
            for slot in feeder_order(self.draft.slots()):
                if slot.label == held.scan.label:
                    self.draft.place(held, slot)
                    return

    def _thumbnail(self, picture: Image | ImageProperties) -> NDArray[np.uint8] | None:
        if picture.pixels_sha256 in self._thumbnails:
            return self._thumbnails[picture.pixels_sha256]
        return thumbnail(self.clinic.store, picture, THUMBNAIL_SIDE)
