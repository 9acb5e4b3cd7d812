"""A reader in a study: the blinded case, what the reader says of it, and the way to the next."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewer import MonitorLayout
from hub.workstation.marking import Marking
from hub.workstation.reading import Reading
from hub.workstation.sync.client import HubClient
from hub.workstation.sync.connection import HubConnection
from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.events import CadState, Pin
from shared.errors import RefusedError
from shared.imaging.geometry import Point
from shared.imaging.marks import MarkKind
from shared.wire.reader_study import MAX_FINDINGS, Assignment, Rating, ReaderTask, StudyFinding, StudyProgress

_OFFERS_EVERY_S = 60


def refuse_in_study(_: object = None) -> None:
    """Raise RefusedError, for anything that would be added to a case."""
    raise RefusedError("Nothing goes to a clinic from a study.")


@dataclass
class StudySpot:
    """A study's finding as the reader builds it up. Nothing is filled in beforehand."""

    pin: Pin
    kind: MarkKind | None = None
    score: float | None = None


class StudyReading(Reading):
    """A blinded case, with the reader's rating of it so far."""

    def __init__(self, case: Case, reader: str, wall: MonitorLayout, task: ReaderTask) -> None:
        # The cued image comes first, as in the paper.
        super().__init__(
            case, reader, wall, Marking(lambda: case, refuse_in_study, lambda _: None), cad_at_once=True
        )
        self.task = task
        self.spots: list[StudySpot] = []
        self.recall: bool | None = None

    @property
    def pins(self) -> list[Pin]:
        return [spot.pin for spot in self.spots]

    @property
    def cad_words(self) -> str:
        return formatting.count(len(self.cues), "cue") if self.case.cad.state is CadState.DONE else "No cues"

    @property
    def spot(self) -> StudySpot | None:
        """The one in hand."""
        return next((spot for spot in self.spots if spot.pin == self.pin), None)

    def pin_at(self, sheet: Sheet, point: Point) -> Pin:
        if self.task is not ReaderTask.FINDINGS:
            raise RefusedError("This study asks only whether you would recall the patient.")
        if len(self.spots) == MAX_FINDINGS:
            raise RefusedError(f"A case may have at most {MAX_FINDINGS} findings.")
        pin = super().pin_at(sheet, point)
        if self.spot is None:
            self.spots.append(StudySpot(pin))
        return pin

    def remove_spot(self) -> None:
        self.spots = [spot for spot in self.spots if spot.pin != self.pin]
        self.pin = None

    def rating(self) -> Rating:
        if unseen := [str(image.label) for image in self.case.current_images if image.id not in self.basis]:
            raise RefusedError(f"{', '.join(unseen)} has not been on the screen yet.")
        if self.task is ReaderTask.RECALL and self.recall is None:
            raise RefusedError("Choose Recall or No recall.")
        findings = []
        for number, spot in enumerate(self.spots, 1):
            if spot.kind is None or spot.score is None:
                self.pin = spot.pin
                raise RefusedError(f"Give finding {number} its kind and your confidence.")
            findings.append(StudyFinding(**dict(spot.pin), kind=spot.kind, score=spot.score))
        return Rating(findings=tuple(findings), recall=self.recall)


class StudySession:
    """The studies on offer to a reader, and the way through one of them."""

    def __init__(
        self, client: HubClient, line: HubConnection, reader: str, wall: Callable[[], MonitorLayout]
    ) -> None:
        self._client, self._line, self._reader, self._wall = client, line, reader, wall
        self.offers: list[StudyProgress] = []
        self.offer: StudyProgress | None = None
        """The study that the reader is in."""
        self.reading: StudyReading | None = None
        self.is_busy, self.problem = False, ""
        self._offers_due_at = 0.0
        self._visit = 0  # so that an answer which comes after leaving is dropped

    @property
    def format_waiting(self) -> str:
        """Why a study shows no case."""
        if self.offer is None:
            return ""
        if self.is_busy or self.problem:
            return self.problem or "Opening the case…"
        if self.offer.wait_s:
            return (
                f"That is all for now. The next case may be read in {formatting.duration(self.offer.wait_s)}."
            )
        return "You have read every case. Thank you."

    def look_for_offers(self) -> None:
        if time.monotonic() >= self._offers_due_at:
            self._offers_due_at = time.monotonic() + _OFFERS_EVERY_S
            self._line.ask(self._client.studies, partial(setattr, self, "offers"), lambda _: None)

    def begin(self, offer: StudyProgress) -> None:
        self.leave()
        self.offer = offer
        self.go_on()

    def leave(self) -> None:
        """A case that is not rated comes back the next time."""
        if self.offer:
            self.offer, self.reading, self.is_busy, self.problem = None, None, False, ""
            self._visit, self._offers_due_at = self._visit + 1, 0

    def go_on(self) -> None:
        """Send the rating, and fetch the next case. If that fails, all stays as it is, to be tried again."""
        if self.offer is None or self.is_busy:
            return
        study_id = self.offer.study
        rated = (self.reading.case.id, self.reading.rating()) if self.reading else None

        def call() -> Assignment:
            if rated:
                self._client.rate(*rated)
            return self._client.take_turn(study_id)

        self.is_busy, self.problem = True, ""
        self._line.ask(call, partial(self._take, self._visit), partial(self._fail, self._visit))

    def _take(self, visit: int, turn: Assignment) -> None:
        if visit == self._visit:
            self.offer, self.is_busy = turn.offer, False
            case, task = turn.case, turn.offer.task
            self.reading = StudyReading(case, self._reader, self._wall(), task) if case else None

    def _fail(self, visit: int, problem: str) -> None:
        if visit == self._visit:
            self.is_busy, self.problem = False, problem
