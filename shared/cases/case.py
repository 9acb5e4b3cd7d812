"""A case as its events have made it. Hub, spoke and workstation all use this one reading of the log."""

from datetime import date, datetime
from itertools import takewhile
from typing import Self

from pydantic import BaseModel, computed_field

from shared.cases import events
from shared.cases.corrections import Correction, rested_on_id
from shared.cases.events import (
    Answer,
    CadResult,
    CadState,
    Decision,
    Details,
    Event,
    Origin,
    Pin,
    Presence,
    Procedures,
)
from shared.cases.findings import Finding, unconfirmed
from shared.cases.follow_up import FollowUpItem, FollowUps
from shared.cases.patients import Patient
from shared.cases.results import FinalResult
from shared.cases.states import MOVES, Move, State
from shared.errors import NotFoundError
from shared.imaging.pictures import Image, Page, Purpose, Received, Region, Shape, Stage, by_slot
from shared.imaging.views import STANDARD_VIEWS, ViewLabel
from shared.record import Id, Record


class RecordedDecision(Record):
    """A decision as it stands in the case."""

    id: Id
    reader: str
    at: datetime
    decision: Decision
    voided: bool = False


class RecordedResult(Record):
    """A final result as it was entered, or the taking back of one."""

    id: Id
    by: str
    at: datetime
    result: FinalResult | None = None
    voided: bool = False
    """The case has since been corrected to another woman."""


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
    release_stage: Stage = Stage.READABLE
    bytes_to_release: int = 0
    """About how much must still arrive for every view to reach `release_stage`."""
    cad: CadState
    marks: int
    reader: str | None
    unread: int
    """Messages from the clinic that no reader has seen."""
    seq: int
    passed_to: str | None = None
    """The colleague who has been asked for a second opinion."""
    answer: Answer | None = None
    """That of the decision in force."""
    has_symptoms: bool = False
    late_marks: bool = False
    unheard_since: datetime | None = None
    """Since when the clinic has had something from a reader that has not been on its screen."""
    former_patients: tuple[Patient, ...] = ()
    """The other women under whose names these films were sent."""
    follow_ups: tuple[FollowUpItem, ...] = ()
    """The items that are on a list."""
    result: FinalResult | None = None


class Case(BaseModel):
    """One exam of one patient, with all that has been sent, said and decided about it."""

    id: Id
    site: Id
    site_name: str = ""
    issuer: str | None = None
    """The site's first name, if it has been renamed. Read `id_issuer`."""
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
    corrections: list[Correction] = []
    editions: dict[Id, int] = {}
    """How often a correction has changed what a picture's DICOM object says. Each time gives it a new UID."""
    earlier_labels: dict[Id, tuple[ViewLabel, ...]] = {}
    images: dict[Id, Image] = {}
    pages: dict[Id, Page] = {}
    regions: dict[Id, Region] = {}
    withdrawn: set[Id] = set()
    received: dict[Id, Received] = {}
    damaged: set[Id] = set()
    """Pictures of which the hub has lost a layer. Read this and the next through `shared.cases.losses`."""
    unavailable: dict[Id, str] = {}
    """Pictures that the clinic cannot supply, and why."""
    release_stage: Stage = Stage.READABLE
    """The stage at which every view must have been seen before the patient is released."""
    tissue_psnr_db: dict[Id, float] = {}
    cad: CadResult = CadResult(state=CadState.NOT_RUN)
    cad_started_at: datetime | None = None
    late_marks: bool = False
    """CAD marked the exam after the patient was released, and nobody has decided it since."""
    omitted: dict[str, str] = {}
    """The technologist's reason for each standard view that was not taken, by the view's name."""
    reader: str | None = None
    second_opinion: SecondOpinion | None = None
    findings: dict[Id, Finding] = {}
    """Read them through `shared.cases.lesions`, which leaves out those on withdrawn images."""
    proposal: Procedures | None = None
    verdicts: list[RecordedDecision] = []
    follow_ups: FollowUps = FollowUps()
    results: list[RecordedResult] = []
    unseen: dict[Id, Origin] = {}
    """Messages, decisions and results calling for action that the other end has not had on screen."""
    unheard_since: datetime | None = None
    """Since when some of `unseen` have been readers'."""

    @classmethod
    def open(cls, event: Event, site_name: str = "") -> Self:
        if not (isinstance(event.fact, events.Opened) and event.case and event.site):
            raise NotFoundError("There is no such case.")
        return cls(
            id=event.case,
            site=event.site,
            site_name=site_name,
            opened_at=event.happened_at,
            details=event.fact.details,
            presence=event.fact.presence,
            seq=event.seq,
        )

    @property
    def id_issuer(self) -> str:
        """Who issued the patient's id, for other systems. Renaming the site does not change it."""
        return self.issuer or self.site_name

    @property
    def live_images(self) -> list[Image]:
        """Every image that is not withdrawn, priors and replaced ones included."""
        return [image for image in self.images.values() if image.id not in self.withdrawn]

    @property
    def current_images(self) -> list[Image]:
        """Today's views, less those that a retake of the same view replaces."""
        replaced = set()
        for retake in self.live_images:
            earlier = retake
            while earlier.replaces:
                earlier = self.images[earlier.replaces]
                if earlier.label == retake.label:
                    replaced.add(earlier.id)
        return [image for image in self.live_images if not image.prior_date and image.id not in replaced]

    @property
    def earlier_patients(self) -> list[Patient]:
        """The patient as named before each correction."""
        return [each.before.patient for each in self.corrections]

    @property
    def former_patients(self) -> list[Patient]:
        """The other women under whose names these films were sent."""
        return [each.before.patient for each in self.corrections if not each.same_patient]

    @property
    def mended_patients(self) -> list[Patient]:
        """The present patient as mistyped, or only partly named."""
        typos = takewhile(lambda each: each.same_patient, reversed(self.corrections))
        return [each.before.patient for each in typos]

    @property
    def exam_dates(self) -> set[date]:
        """The exam's date, and any that it was corrected from."""
        return {self.details.exam_date, *(each.before.exam_date for each in self.corrections)}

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
        return sum(self.bytes_to(Stage.COMPLETE, image) for image in self.current_images)

    @property
    def bytes_to_release(self) -> int:
        """About how much must still arrive for every current view to reach the stage that release needs."""
        return sum(self.bytes_to(self.release_stage, image) for image in self.current_images)

    def bytes_to(self, stage: Stage, image: Image) -> int:
        """How much of the image must still arrive to make it readable or complete. A guess until some has."""
        if self.stage_of(image.id).reaches(stage):
            return 0
        held = self.held(image.id)
        if held.plan is None:
            return max(0, image.budget_bytes - held.size_bytes)
        total = held.plan.readable_bytes if stage is Stage.READABLE else held.plan.complete_bytes
        return max(0, total - held.size_bytes)

    @property
    def verdict(self) -> RecordedDecision | None:
        """The decision in force. An open or withdrawn case has none."""
        return None if self.state in (State.OPEN, State.WITHDRAWN) else self.verdicts[-1]

    @property
    def result(self) -> FinalResult | None:
        """The final result in force."""
        return self.results[-1].result if self.results and not self.results[-1].voided else None

    @property
    def missing_views(self) -> list[ViewLabel]:
        """The standard views that the exam lacks."""
        held = by_slot(self.current_images)
        return [view for view in STANDARD_VIEWS if view not in held]

    @property
    def unexplained_views(self) -> list[ViewLabel]:
        """The missing views for which the technologist has given no reason."""
        return [view for view in self.missing_views if not self.omitted.get(str(view))]

    @property
    def cad_marks(self) -> list[Pin]:
        """The centre of each mark that CAD shows on a current view."""
        return [
            Pin(image=image.id, x=mark.x, y=mark.y)
            for image in self.current_images
            for mark in self.cad.shown_on(image.id)
        ]

    @property
    def open_items(self) -> list[FollowUpItem]:
        """What was asked of the patient and has not ended, voided items included."""
        return [item for item in self.follow_ups if item.is_open]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def follow_up(self) -> bool:
        """Whether anything that was asked is still open."""
        return bool(self.open_items)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def wanted(self) -> list[ViewLabel]:
        """Views and retakes that were ordered and have not come."""
        return [item.view for item in self.open_items if item.view and not item.voided]

    @property
    def retakes(self) -> list[ViewLabel]:
        """Those of `wanted` that are to replace an image."""
        return [item.view for item in self.open_items if item.view and item.retake and not item.voided]

    @property
    def has_left(self) -> bool:
        """A patient of an earlier day has left, whether or not anyone said so."""
        return self.presence is not Presence.WAITING or self.opened_at.astimezone().date() < date.today()

    @property
    def needs_call_back(self) -> bool:
        """Whether something is open that cannot be settled with the patient in the room."""
        is_gone = self.has_left or self.state.is_over or self.result is not None
        return self.follow_up and is_gone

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
            release_stage=self.release_stage,
            bytes_to_release=self.bytes_to_release,
            cad=self.cad.state,
            marks=sum(len(self.cad.shown_on(image.id)) for image in self.current_images),
            reader=self.reader,
            unread=sum(origin is Origin.CLINIC for origin in self.unseen.values()),
            seq=self.seq,
            passed_to=self.second_opinion.to if self.second_opinion else None,
            answer=self.verdict.decision.answer if self.verdict else None,
            has_symptoms=self.details.history.has_symptoms,
            late_marks=self.late_marks,
            unheard_since=self.unheard_since,
            former_patients=tuple(self.former_patients),
            follow_ups=tuple(item for item in self.follow_ups if item.is_listed),
            result=self.result,
        )

    def apply(self, event: Event) -> None:
        """Take in an event that `shared.cases.rules` allows."""
        self.seq = max(self.seq, event.seq)
        match fact := event.fact:
            case events.Corrected():
                self._correct(event, fact)
            case events.PresenceChanged():
                self.presence = fact.presence
            case events.ImageAdded():
                self._add(event, fact.image)
            case events.ImageRelabelled():
                self._relabel(event, fact)
            case events.Withdrawn(picture=None):
                self._void()
                self._move(Move.WITHDRAW)
            case events.Withdrawn(picture=str(picture)):
                self.withdrawn.add(picture)
                self.follow_ups.lose_view(picture)
                self._void(picture)
            case events.PageAdded():
                self.pages[fact.page.id] = fact.page
            case events.RegionAdded():
                self.regions[fact.region.id] = fact.region
            case events.LayerStored():
                self.received[fact.picture] = fact.received
                self.damaged.discard(fact.picture)
                self.unavailable.pop(fact.picture, None)
            case events.LayerLost():
                self.received[fact.picture] = fact.received
                self.damaged.add(fact.picture)
            case events.Unavailable():
                self.unavailable[fact.picture] = fact.reason
            case events.ReleaseStageSet():
                self.release_stage = fact.stage
            case events.Finished():
                self.finished = True
            case events.CadResult(state=CadState.RUNNING | CadState.FAILED):
                # The marks on the earlier views still stand.
                self.cad = self.cad.model_copy(update={"state": fact.state, "reason": fact.reason})
                self.cad_started_at = event.at
            case events.CadResult():
                known = self.cad_marks
                self.cad = fact
                self._recall_for_marks(known)
            case events.FidelityMeasured():
                self.tissue_psnr_db[fact.image] = fact.tissue_psnr_db
            case events.ViewsOmitted():
                self.omitted |= {str(view): fact.reason for view in fact.views}
            case (
                events.FollowedUp()
                | events.FollowUpEnded()
                | events.FollowUpAcknowledged()
                | events.FollowUpReopened()
            ):
                self.follow_ups.apply(event)
            case events.ResultRecorded():
                self._record_result(event, fact.result)
            case events.Message():
                self.unseen[event.id] = event.origin
                if event.origin is Origin.CLINIC and fact.proposal:
                    self.proposal = fact.proposal
                if event.origin is Origin.CLINIC:
                    self._unclose()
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
            case events.Reopened():
                self._unclose()
        is_unheard = any(origin is not Origin.CLINIC for origin in self.unseen.values())
        self.unheard_since = (self.unheard_since or event.at) if is_unheard else None

    def _correct(self, event: Event, fact: events.Corrected) -> None:
        """A decision stands unless the films are another woman's, or the history that it took into account changes."""
        before, after = self.details, fact.details
        is_same = before.patient.has_id(after.patient.id) if fact.same_patient is None else fact.same_patient
        self.corrections.append(
            Correction(at=event.happened_at, by=event.actor, before=before, same_patient=is_same)
        )
        self.was_corrected |= after.patient != before.patient
        self.details = after
        context = {*self.pages, *(image.id for image in self.images.values() if image.prior_date)}
        if after.patient != before.patient or not is_same:
            self._new_edition([*self.images, *self.pages])
        elif (after.accession, after.exam_date) != (before.accession, before.exam_date):
            self._new_edition([*(self.images.keys() - context), *self.pages])
        if not is_same:
            self.withdrawn |= context - set(fact.kept)
            self.omitted = {}
            self._void_follow_up()
        elif rested_on_id(before.patient, after.patient):
            priors = (each for each in self.live_images if each.prior_date)
            named = {each.id for each in priors if each.provenance and each.provenance.sop_instance_uid}
            for prior in named - set(fact.kept):
                self.withdrawn.add(prior)
                self._void(prior)
        # A correction that does not say what it is has always voided, and later decisions count on that revision.
        if not fact.same_patient or after.history != before.history:
            self._void()

    def _relabel(self, event: Event, fact: events.ImageRelabelled) -> None:
        image = self.images[fact.image]
        change: dict[str, object] = {
            "label": fact.label,
            "hanging": fact.hanging,
            "face_down": fact.face_down,
        }
        if fact.label != image.label:
            self.earlier_labels[image.id] = (*self.earlier_labels.get(image.id, ()), image.label)
            change |= {"overruled": (), "repeat_reason": ""}
        self.images[image.id] = image.model_copy(update=change)
        self._new_edition([image.id])
        self.findings = unconfirmed(self.findings, image.id)
        self._match_view(event, self.images[image.id])
        self._void(image.id)

    def _new_edition(self, pictures: list[str]) -> None:
        self.editions |= {picture: self.editions.get(picture, 0) + 1 for picture in pictures}

    def _add(self, event: Event, image: Image) -> None:
        self.images[image.id] = image
        if image.prior_date:
            return
        self._match_view(event, image)
        self.finished = False
        self.revision += 1
        self._move(Move.REOPEN)

    def _match_view(self, event: Event, image: Image) -> None:
        """Let an image end the item that asks for it under its present label, and no other."""
        self.follow_ups.lose_view(image.id)
        if image.kind.fills_slot and not (image.prior_date or image.id in self.withdrawn):
            self.follow_ups.take_view(event, image.id, image.label, list(self.images).index(image.id))

    def _decide(self, event: Event, decision: Decision) -> None:
        verdict = RecordedDecision(id=event.id, reader=event.actor, at=event.at, decision=decision)
        if decision.revision != self.revision:  # after a restore, events may come back in another order
            self.verdicts.insert(0, verdict.model_copy(update={"voided": True}))
            self.follow_ups.add_voided(event, decision, len(self.images))
            return
        self.verdicts.append(verdict)
        self.follow_ups.decide(event, decision, len(self.images))
        self.unseen[event.id] = event.origin
        self.proposal, self.late_marks = None, False
        self._move(Move.ORDER if decision.answer.is_order else Move.ANSWER)
        self._recall_for_marks(self.cad_marks)  # after a restore, the marks may be logged first

    def _recall_for_marks(self, known: list[Pin]) -> None:
        """Put a released case back on the worklist if it has marks that its reader was not shown.

        `known` stands for those that were shown, where the decision does not say.
        """
        if not (self.verdict and (decision := self.verdict.decision).answer is Answer.NO_FURTHER):
            return
        said = decision.checks.marks_shown if decision.checks else None
        if set(self.cad_marks) - set(known if said is None else said):
            self.late_marks = True
            self._move(Move.REOPEN)

    def _record_result(self, event: Event, result: FinalResult | None) -> None:
        entry = RecordedResult(id=event.id, by=event.actor, at=event.at, result=result)
        if (
            self.results and entry.at < self.results[-1].at
        ):  # it came back, after a restore, behind a newer one
            self.results.insert(0, entry)
            return
        self.follow_ups.take_result(event, result, self.result, self.details.exam_date)
        if any(each and each.calls_for_action for each in (result, self.result)):
            self.unseen[event.id] = event.origin
        self.results.append(entry)

    def _void_follow_up(self) -> None:
        """The films are another woman's, so no result or outcome on file is known to be about them."""
        self.results = [each.model_copy(update={"voided": True}) for each in self.results]
        self.follow_ups.change_patient()

    def _unclose(self) -> None:
        if self.state is State.CLOSED:
            self._move(Move.UNCLOSE)
            if self.verdicts[-1].decision.answer.is_order:
                self._move(Move.ORDER)

    def _void(self, picture: str | None = None) -> None:
        """Void the last decision, unless `picture` is a prior that its reader was not shown."""
        self.revision += 1
        is_prior = picture in self.images and self.images[picture].prior_date
        if self.verdicts and (not is_prior or picture in self.verdicts[-1].decision.basis):
            self.verdicts[-1] = self.verdicts[-1].model_copy(update={"voided": True})
            self.follow_ups.void()
            self._move(Move.REOPEN)

    def _move(self, move: Move) -> None:
        self.state = MOVES[self.state].get(move, self.state)
