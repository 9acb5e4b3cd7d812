"""A case as its events have made it. Hub, spoke and workstation all use this one reading of the log."""

from datetime import datetime, timedelta
from typing import Self

from pydantic import BaseModel

from shared.cases import events
from shared.cases.events import CadResult, CadState, Decision, Details, Event, Origin, Presence, Procedures
from shared.cases.findings import Finding, unconfirmed
from shared.cases.patients import Patient
from shared.cases.states import MOVES, Move, State
from shared.errors import NotFoundError
from shared.imaging.pictures import Image, Page, Purpose, Received, Region, Shape, Stage
from shared.imaging.views import ViewLabel
from shared.record import Id, Record


class RecordedDecision(Record):
    """A decision as it stands in the case."""

    id: Id
    reader: str
    at: datetime
    decision: Decision
    voided: bool = False


class SecondOpinion(Record):
    """A reader's request that a colleague look at a case. It stands until the next decision."""

    by: str
    to: str
    note: str = ""


class Summary(Record):
    """One line of a worklist."""

    id: Id
    site: str
    patient: Patient
    opened_at: datetime
    state: State
    presence: Presence
    finished: bool
    images: int
    transfer: Stage
    bytes_left: int
    cad: CadState
    marks: int
    reader: str | None
    unread: int
    """Messages from the clinic that no reader has seen."""
    seq: int
    passed_to: str | None = None
    """The colleague who has been asked for a second opinion."""


class Case(BaseModel):
    id: Id
    site: Id
    site_name: str = ""
    opened_at: datetime
    details: Details
    presence: Presence
    state: State = State.OPEN
    seq: int = 0
    """The last event applied."""
    revision: int = 0
    """Counts the changes that could alter a decision."""
    finished: bool = False
    was_corrected: bool = False
    """The patient's details have changed since the case was opened."""
    images: dict[Id, Image] = {}
    pages: dict[Id, Page] = {}
    regions: dict[Id, Region] = {}
    withdrawn: set[Id] = set()
    received: dict[Id, Received] = {}
    tissue_psnr_db: dict[Id, float] = {}
    cad: CadResult = CadResult(state=CadState.NOT_RUN)
    reader: str | None = None
    second_opinion: SecondOpinion | None = None
    findings: dict[Id, Finding] = {}
    """Read them through `shared.cases.lesions`, which leaves out those on withdrawn images."""
    proposal: Procedures | None = None
    verdicts: list[RecordedDecision] = []
    wanted: list[ViewLabel] = []
    """Views and retakes that were ordered and have not come."""
    follow_up: bool = False
    """Something was asked of the clinic, and nothing says that it was done."""
    unseen: dict[Id, Origin] = {}
    """Messages and decisions that the other end has not had on screen."""

    @classmethod
    def open(cls, event: Event, site_name: str = "") -> Self:
        if not (isinstance(event.fact, events.Opened) and event.case and event.site):
            raise NotFoundError("There is no such case.")
        return cls(
            id=event.case,
            site=event.site,
            site_name=site_name,
            opened_at=event.at - timedelta(seconds=event.delay_s),
            details=event.fact.details,
            presence=event.fact.presence,
            seq=event.seq,
        )

    @property
    def live_images(self) -> list[Image]:
        """Every image that is not withdrawn, priors and replaced ones included."""
        return [image for image in self.images.values() if image.id not in self.withdrawn]

    @property
    def current_images(self) -> list[Image]:
        """Today's views, less those that a retake replaces."""
        replaced = {image.replaces for image in self.live_images}
        return [image for image in self.live_images if not image.prior_date and image.id not in replaced]

    def held(self, picture: str) -> Received:
        return self.received.get(picture, Received())

    def regions_of(self, image: str) -> list[Region]:
        return [region for region in self.regions.values() if region.image == image]

    def original_of(self, image: str) -> Region | None:
        """The region that holds the image's lossless original, once that has arrived."""
        originals = (each for each in self.regions_of(image) if each.purpose is Purpose.ORIGINAL)
        return next((each for each in originals if self.held(each.id).lossless), None)

    def stage_of(self, image: str) -> Stage:
        return Stage.ORIGINAL if self.original_of(image) else self.held(image).stage

    def shape_of(self, picture: str) -> Shape:
        if region := self.regions.get(picture):
            return Shape(region.box.height, region.box.width, self.shape_of(region.image).bits)
        if image := self.images.get(picture):
            return Shape(*image.shape, image.greyscale.bits_stored)
        if page := self.pages.get(picture):
            return Shape(*page.shape, 8)
        raise NotFoundError("The case has no such picture.")

    @property
    def transfer(self) -> Stage:
        """The stage that every current view has reached."""
        stages = [self.stage_of(image.id) for image in self.current_images]
        return min(stages, key=lambda stage: stage.rank, default=Stage.RECEIVING)

    @property
    def bytes_left(self) -> int:
        """About how much of the current views is still to come."""
        return sum(
            max(0, image.budget_bytes - self.held(image.id).size_bytes)
            for image in self.current_images
            if not self.stage_of(image.id).reaches(Stage.COMPLETE)
        )

    @property
    def verdict(self) -> RecordedDecision | None:
        """The decision in force. An open or withdrawn case has none."""
        return None if self.state in (State.OPEN, State.WITHDRAWN) else self.verdicts[-1]

    @property
    def needs_call_back(self) -> bool:
        return self.follow_up and self.presence is not Presence.WAITING and self.state is not State.WITHDRAWN

    def summary(self) -> Summary:
        return Summary(
            id=self.id,
            site=self.site_name,
            patient=self.details.patient,
            opened_at=self.opened_at,
            state=self.state,
            presence=self.presence,
            finished=self.finished,
            images=len(self.current_images),
            transfer=self.transfer,
            bytes_left=self.bytes_left,
            cad=self.cad.state,
            marks=sum(len(self.cad.shown_on(image.id)) for image in self.current_images),
            reader=self.reader,
            unread=sum(origin is Origin.CLINIC for origin in self.unseen.values()),
            seq=self.seq,
            passed_to=self.second_opinion.to if self.second_opinion else None,
        )

    def apply(self, event: Event) -> None:
        """Take in an event that `shared.cases.rules` allows."""
        self.seq = max(self.seq, event.seq)
        match fact := event.fact:
            case events.Corrected():
                self.was_corrected |= fact.details.patient != self.details.patient
                self.details = fact.details
                self._void()
            case events.PresenceChanged():
                self.presence = fact.presence
            case events.ImageAdded():
                self._add(fact.image)
            case events.ImageRelabelled():
                change = {"label": fact.label, "hanging": fact.hanging}
                self.images[fact.image] = self.images[fact.image].model_copy(update=change)
                self.findings = unconfirmed(self.findings, fact.image)
                self._void(fact.image)
            case events.Withdrawn(picture=None):
                self._void()
                self._move(Move.WITHDRAW)
            case events.Withdrawn(picture=str(picture)):
                self.withdrawn.add(picture)
                self._void(picture)
            case events.PageAdded():
                self.pages[fact.page.id] = fact.page
            case events.RegionAdded():
                self.regions[fact.region.id] = fact.region
            case events.LayerStored():
                self.received[fact.picture] = fact.received
            case events.Finished():
                self.finished = True
            case events.CadResult(state=CadState.RUNNING | CadState.FAILED):
                # The marks on the earlier views still stand.
                self.cad = self.cad.model_copy(update={"state": fact.state, "reason": fact.reason})
            case events.CadResult():
                self.cad = fact
            case events.FidelityMeasured():
                self.tissue_psnr_db[fact.image] = fact.tissue_psnr_db
            case events.FollowedUp():
                self.follow_up = False
            case events.Message():
                self.unseen[event.id] = event.origin
                if event.origin is Origin.CLINIC and fact.proposal:
                    self.proposal = fact.proposal
            case events.Receipt(seen=True):
                for seen in fact.events:
                    if self.unseen.get(seen, event.origin) is not event.origin:
                        del self.unseen[seen]
            case events.Decision():
                self._decide(event, fact)
                self.second_opinion = None
            case events.FindingDrawn():
                self.findings[fact.finding.id] = fact.finding
            case events.FindingRemoved():
                self.findings.pop(fact.finding, None)
            case events.HandedOver():
                self.second_opinion = SecondOpinion(by=event.actor, to=fact.to, note=fact.note)
                self.reader = None
            case events.Claimed():
                self.reader = event.actor
                if self.second_opinion and self.second_opinion.to != event.actor:
                    self.second_opinion = None
            case events.Unclaimed() if self.reader == event.actor:
                self.reader = None
            case events.Closed():
                self._move(Move.CLOSE)
                self.reader = None

    def _add(self, image: Image) -> None:
        self.images[image.id] = image
        if image.prior_date:
            return
        if image.label in self.wanted:
            self.wanted.remove(image.label)
        if self.verdicts and not self.wanted:
            asked = self.verdicts[-1].decision
            self.follow_up &= asked.procedures.ultrasound or not asked.answer.is_order
        self.finished = False
        self.revision += 1
        self._move(Move.REOPEN)

    def _decide(self, event: Event, decision: Decision) -> None:
        verdict = RecordedDecision(id=event.id, reader=event.actor, at=event.at, decision=decision)
        if decision.revision != self.revision:  # after a restore, events may come back in another order
            self.verdicts.insert(0, verdict.model_copy(update={"voided": True}))
            return
        self.verdicts.append(verdict)
        self.wanted = [*decision.procedures.views, *decision.procedures.retakes]
        self.follow_up = decision.answer is not events.Answer.NO_FURTHER
        self.unseen[event.id] = event.origin
        self.proposal = None
        self._move(Move.ORDER if decision.answer.is_order else Move.ANSWER)

    def _void(self, picture: str | None = None) -> None:
        """Void the last decision if it rested on `picture`, or whatever it rested on."""
        self.revision += 1
        if self.verdicts and (
            picture is None or picture in self.pages or picture in self.verdicts[-1].decision.basis
        ):
            self.verdicts[-1] = self.verdicts[-1].model_copy(update={"voided": True})
            self.wanted, self.follow_up = [], False
            self._move(Move.REOPEN)

    def _move(self, move: Move) -> None:
        self.state = MOVES[self.state].get(move, self.state)
