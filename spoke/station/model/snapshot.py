"""All that the window shows at one moment."""

from dataclasses import dataclass
from datetime import date

from shared.cases.case import Case
from shared.cases.events import Event
from shared.cases.patients import tidy
from shared.cases.states import State
from shared.files.describe import ImageProperties
from spoke.intake.tray import TrayItem
from spoke.settings import SpokeSettings
from spoke.station.model.board import Board
from spoke.station.model.draft import Draft
from spoke.station.model.form import Form, format_whose
from spoke.station.model.rows import Row
from spoke.station.model.slots import FilmQuestion, Slot, feeder_order
from spoke.station.model.thumbnails import Thumbnails
from spoke.station.model.worklist import Overview


@dataclass(frozen=True)
class Snapshot:
    """The session's state as plain values. Actions name its draft, so none can land on another patient."""

    overview: Overview
    draft: Draft
    """Only the session's thread may read or change it."""
    form: Form
    form_version: int
    """Counts the times that the form was replaced other than by typing."""
    suggested: Form
    row: Row | None
    slots: list[Slot]
    board: Board
    reports: list[str]
    """The titles of those that will go with a new exam."""
    events: list[Event]
    tray: list[TrayItem]
    """Those in no slot."""
    notices: dict[str, str]
    unchecked: set[str | None]
    """The cases that have films in their slots that the technologist has not checked."""
    thumbnails: Thumbnails
    settings: SpokeSettings
    goes_unsized: bool
    has_appointments: bool

    @property
    def case(self) -> Case | None:
        return self.row.case if self.row else None

    @property
    def case_id(self) -> str | None:
        return self.row.case.id if self.row else None

    @property
    def takes_films(self) -> bool:
        return self.case is None or self.case.state is not State.WITHDRAWN

    @property
    def is_building(self) -> bool:
        """Whether the exam's first films are still being gathered."""
        return self.case is None or (self.takes_films and not (self.case.finished or self.case.verdicts))

    @property
    def empty_slots(self) -> list[Slot]:
        return feeder_order(self.slots, self.case)

    @property
    def held_slots(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.held]

    @property
    def seems_swapped(self) -> bool:
        """Whether the exam has several films, none sent yet, and each fits its slot only mirrored."""
        views = [slot for slot in self.slots if slot.picture and slot.label and not slot.prior_date]
        return len(views) > 1 and all(slot.question is FilmQuestion.MIRRORED for slot in views)

    @property
    def owed_before(self) -> Case | None:
        """An exam on file under the id that is being typed, with something still to do."""
        typed = "" if self.case else tidy(self.form.patient_id)
        return next(
            (row.case for row in self.overview.follow_ups if row.case.details.patient.has_id(typed)), None
        )

    @property
    def likely_exam_date(self) -> date | None:
        """The day of a new exam's newest films, if all its films are older than the form says that it is."""
        held = [] if self.case else self.held_slots
        if any(slot.prior_date is None for slot in held):
            return None
        return max((slot.held.exam_date for slot in held if slot.held and slot.held.exam_date), default=None)

    @property
    def unsized(self) -> list[ImageProperties]:
        """The held films that have no pixel size."""
        return [slot.held.scan for slot in self.slots if slot.held and not slot.held.scan.spacing]

    @property
    def whose(self) -> str:
        return format_whose(self.case, self.form)
