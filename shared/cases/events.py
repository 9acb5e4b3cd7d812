"""All that can happen to a case, and the event that records each in the hub's log."""

from datetime import date, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Literal, Self, get_args

from pydantic import AwareDatetime, ConfigDict, Field, StringConstraints, field_validator, model_validator

from shared.cases.findings import MAX_FINDINGS, Finding, Target
from shared.cases.patients import History, Patient
from shared.cases.results import FinalResult
from shared.imaging.geometry import Orientation
from shared.imaging.marks import CadFindings, Mark, MarkKind
from shared.imaging.pictures import (
    MAX_IMAGES,
    Image,
    Page,
    Provenance,
    Received,
    Region,
    ReleaseStage,
    Stage,
    Uid,
)
from shared.imaging.views import Laterality, View, ViewLabel
from shared.record import Id, Record, one_line

MAX_CHARACTERS = 2000
MAX_ORDERED_VIEWS = 12
MAX_MARKS = 1000
MAX_COMPANION_CHARACTERS = 1_500_000  # it must fit in one batch

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=MAX_CHARACTERS, pattern=r"^[^\x00]*$")
]
Name = Annotated[str, one_line(64)]

RELEASE_TEXT = "No more images today. This is not a result."


class Origin(StrEnum):
    """Which end an event came from."""

    CLINIC = "clinic"
    READER = "reader"
    HUB = "hub"


class Presence(StrEnum):
    """Whether the patient is at the clinic, waiting for the answer."""

    WAITING = "waiting"
    GONE = "gone"
    NOT_URGENT = "not_urgent"


class CadState(StrEnum):
    """How far CAD has got with a case."""

    RUNNING = "running"
    DONE = "done"
    NOT_RUN = "not_run"
    FAILED = "failed"


class Details(Record):
    """Who an exam is of, when it was taken, and what the patient told the technologist."""

    patient: Patient
    exam_date: date
    study_uid: Uid = ""
    accession: Annotated[str, one_line(16)] = ""
    history: History = History()
    phone: Annotated[str, one_line(64)] = ""
    """Where to ring the patient, as typed."""

    @classmethod
    def of_study(cls, patient: Patient, exam_date: date, source: Provenance | None) -> Self:
        source = source or Provenance()
        return cls(
            patient=patient, exam_date=exam_date, study_uid=source.study_uid, accession=source.accession
        )


# What the clinic says.


class Opened(Record):
    """The clinic started a case."""

    kind: Literal["opened"] = "opened"
    details: Details
    presence: Presence = Presence.WAITING
    entry_s: float = Field(0, ge=0, le=86_400)
    """How long the technologist spent on the case before it was queued."""


class Corrected(Record):
    """The clinic changed a case's details."""

    kind: Literal["corrected"] = "corrected"
    details: Details
    before: Details | None = None
    same_patient: bool | None = None
    """True for a mended typo, False if the films are another woman's. None if nobody said: then the id tells."""
    kept: tuple[Id, ...] = Field((), max_length=200)
    """The priors and pages that are the other woman's too. The rest leave the case."""


class PresenceChanged(Record):
    """The patient left, or came back."""

    kind: Literal["presence"] = "presence"
    presence: Presence


class ImageAdded(Record):
    """A view or a prior is on its way."""

    kind: Literal["image"] = "image"
    image: Image


class ImageRelabelled(Record):
    """An image has another side or view, or hangs another way."""

    kind: Literal["relabelled"] = "relabelled"
    image: Id
    label: ViewLabel
    hanging: Orientation
    before: ViewLabel | None = None
    face_down: bool = False


class Withdrawn(Record):
    """The clinic took back a picture or the whole case."""

    kind: Literal["withdrawn"] = "withdrawn"
    picture: Id | None = None
    """An image or a page; None for the whole case."""
    reason: Text = ""


class PageAdded(Record):
    """A page of a document is on its way."""

    kind: Literal["page"] = "page"
    page: Page


class Finished(Record):
    """The technologist will add no more views unless asked."""

    kind: Literal["finished"] = "finished"


class CadResult(Record):
    """CAD's state and, once it is done, its marks."""

    kind: Literal["cad"] = "cad"
    state: CadState
    reason: Text = ""
    algorithm: Name = ""
    images: tuple[Id, ...] = Field((), max_length=MAX_IMAGES)
    findings: tuple[CadFindings, ...] = ()
    """One for each of `images`, which a mark's partner also counts in."""

    @model_validator(mode="after")
    def _paired(self) -> Self:
        partners = [mark.partner for each in self.findings for mark in each.marks if mark.partner]
        if len(self.images) != len(self.findings) or any(
            at.image >= len(self.findings) or at.mark >= len(self.findings[at.image].marks) for at in partners
        ):
            raise ValueError("the marks do not match the images")
        return self

    def on(self, image: str) -> CadFindings | None:
        """None where CAD has not looked, which is not the same as no marks."""
        return dict(zip(self.images, self.findings, strict=True)).get(image)

    def shown_on(self, image: str) -> tuple[Mark, ...]:
        return tuple(mark for mark in (self.on(image) or CadFindings()).marks if mark.shown)


class FidelityMeasured(Record):
    """How near a compressed image is to its original."""

    kind: Literal["fidelity"] = "fidelity"
    image: Id
    tissue_psnr_db: float


class SourceHeader(Record):
    """A DICOM source without its pixels, sent ahead of the lossless original."""

    kind: Literal["header"] = "header"
    image: Id
    dicom_base64: str


class CompanionAdded(Record):
    """A unit's own CAD report, dose report or presentation state, sent with the originals. It changes no case."""

    kind: Literal["companion"] = "companion"
    sop_class_uid: Uid
    sop_instance_uid: Uid
    study_uid: Uid
    deflated_base64: str = Field(max_length=MAX_COMPANION_CHARACTERS)
    """Its DICOM file."""


class FollowedUp(Record):
    """An attempt to reach a patient, and what came of it. It ends nothing."""

    kind: Literal["followed_up"] = "followed_up"
    outcome: Text
    items: tuple[Id, ...] | None = Field(None, max_length=100)
    """What it was about. A note stored without any was taken to close the case's call-back."""


class ViewsOmitted(Record):
    """Why the exam lacks these standard views, such as a mastectomy. An empty reason takes that back."""

    kind: Literal["omitted"] = "omitted"
    views: tuple[ViewLabel, ...] = Field(min_length=1, max_length=4)
    reason: Text


class Unavailable(Record):
    """The clinic has no good copy of a picture that the hub is owed."""

    kind: Literal["unavailable"] = "unavailable"
    picture: Id
    reason: Text = ""


# What either end says.


class Pin(Record):
    """A point on an image, in the source file's pixels."""

    image: Id
    x: float
    y: float


class Comparison(StrEnum):
    """How what the technologist noticed compares with earlier exams."""

    BASELINE = "baseline"
    NEW = "new"
    INCREASED = "increased"


class Procedures(Record):
    """Things to do before the patient leaves, as proposed or as ordered."""

    views: tuple[ViewLabel, ...] = Field((), max_length=MAX_ORDERED_VIEWS)
    retakes: tuple[ViewLabel, ...] = Field((), max_length=MAX_ORDERED_VIEWS)
    more_views: bool = False
    """Further views of the technologist's choice."""
    ultrasound: bool = False

    def __bool__(self) -> bool:
        return bool(self.views or self.retakes or self.more_views or self.ultrasound)


class Observation(Record):
    """What the technologist noticed, from the Pittsburgh system's menus."""

    side: Laterality | None = None
    views: tuple[View, ...] = Field((), max_length=4)
    finding: MarkKind | None = None
    comparison: Comparison | None = None


class Message(Record):
    """What one end writes to the other."""

    kind: Literal["message"] = "message"
    text: Text = ""
    observation: Observation | None = None
    proposal: Procedures | None = None
    pin: Pin | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text or self.observation or self.proposal or self.pin):
            raise ValueError("the message is empty")
        return self


class Receipt(Record):
    """The other end's messages or decisions have arrived here, or have been on screen."""

    kind: Literal["receipt"] = "receipt"
    events: tuple[Id, ...] = Field(min_length=1, max_length=10_000)
    seen: bool = False


class RegionAdded(Record):
    """From the clinic, a region that is on its way. From a reader, a request for one."""

    kind: Literal["region"] = "region"
    region: Region


class Outcome(StrEnum):
    """How a follow-up item ended."""

    DONE = "done"
    REFERRED = "referred"
    DECLINED = "declined"
    UNREACHABLE = "unreachable"
    CANCELLED = "cancelled"
    """A radiologist no longer needs it."""
    ARRIVED = "arrived"
    """The view came."""
    REPLACED = "replaced"
    """A later decision or result took its place."""

    @property
    def is_chosen(self) -> bool:
        """Whether a person picks it. The others follow from other events."""
        return self not in (Outcome.ARRIVED, Outcome.REPLACED)

    @property
    def is_loss(self) -> bool:
        """Whether the patient went without what was asked."""
        return self in (Outcome.DECLINED, Outcome.UNREACHABLE)


class FollowUpEnded(Record):
    """A person ended a follow-up item."""

    kind: Literal["follow_up_ended"] = "follow_up_ended"
    item: Id
    outcome: Outcome
    note: Text = ""
    where: Annotated[str, one_line(200)] = ""
    when: date | None = None
    """With `where`, the appointment of a referral."""


class FollowUpReopened(Record):
    """An item's outcome was a slip, or the patient is to be tried again."""

    kind: Literal["follow_up_reopened"] = "follow_up_reopened"
    item: Id


# What a radiologist says.


class Answer(StrEnum):
    """The five things that a reader can tell a clinic."""

    AS_PROPOSED = "as_proposed"
    INSTEAD = "instead"
    NO_FURTHER = "no_further"
    WORK_UP = "work_up"
    CANNOT_JUDGE = "cannot_judge"

    @property
    def is_order(self) -> bool:
        return self in (Answer.AS_PROPOSED, Answer.INSTEAD)


class ReleaseChecks(Record):
    """What a reader did before releasing a patient. A script has no screen, and may leave out the first two."""

    seen_large: tuple[Id, ...] | None = Field(None, max_length=MAX_IMAGES)
    """The views that have hung alone or in a pair."""
    marks_shown: tuple[Pin, ...] | None = Field(None, max_length=MAX_MARKS)
    """The centre of each CAD mark that was on screen."""
    symptoms_acknowledged: bool = False
    missing_views_reason: Text = ""
    """Why the patient may go without the standard views that the exam lacks."""


class Decision(Record):
    """A reader's answer to a case, and what it rested on."""

    kind: Literal["decision"] = "decision"
    answer: Answer
    procedures: Procedures = Procedures()
    """What to do. With AS_PROPOSED, the proposal as the reader saw it."""
    text: Text = ""
    basis: dict[Id, Stage] = Field(max_length=MAX_IMAGES)
    """Each image that was displayed, and the best stage at which it was."""
    revision: int
    """The case's revision as the reader saw it."""
    amends: Id | None = None
    confirmed_early: bool = False
    """The reader accepts that blur in an incomplete image may be compression."""
    default_window: bool = True
    """No image's window was changed."""
    targets: tuple[Target, ...] = Field((), max_length=MAX_FINDINGS)
    """The findings that the views, the ultrasound or the work-up are for."""
    checks: ReleaseChecks | None = None

    @model_validator(mode="after")
    def _orders_something(self) -> Self:
        if self.answer.is_order != bool(self.procedures):
            raise ValueError("an order, and only an order, names procedures")
        return self


class FindingDrawn(Record):
    """A reader drew a finding, or changed the one of this id."""

    kind: Literal["finding"] = "finding"
    finding: Finding


class FindingRemoved(Record):
    """A reader took a finding back."""

    kind: Literal["finding_removed"] = "finding_removed"
    finding: Id


class HandedOver(Record):
    """A reader passed the case to a colleague, for a second opinion."""

    kind: Literal["handed_over"] = "handed_over"
    to: Annotated[str, one_line(64, min_length=1)]
    note: Text = ""
    """For the colleague. The clinic is shown only who has the case."""


class Claimed(Record):
    """A reader opened the case, and others may not decide it."""

    kind: Literal["claimed"] = "claimed"
    take_over: bool = False


class Unclaimed(Record):
    """A reader left the case."""

    kind: Literal["unclaimed"] = "unclaimed"


class PriorOpened(Record):
    """The rest of this prior is wanted sooner."""

    kind: Literal["prior_opened"] = "prior_opened"
    image: Id


class Closed(Record):
    """A reader took the case off the worklist. This sends nothing, and ends no follow-up."""

    kind: Literal["closed"] = "closed"


class Reopened(Record):
    """A reader undid the closing of a case."""

    kind: Literal["reopened"] = "reopened"


class FollowUpAcknowledged(Record):
    """A radiologist knows that the patient declined, or could not be reached."""

    kind: Literal["follow_up_acknowledged"] = "follow_up_acknowledged"
    item: Id


class ResultRecorded(Record):
    """The final result, in place of any before it. None takes back one that was entered by mistake."""

    kind: Literal["result"] = "result"
    result: FinalResult | None = None


# What the hub says.


class LayerStored(Record):
    """The hub has verified and stored one more layer of a picture."""

    kind: Literal["layer"] = "layer"
    picture: Id
    received: Received


class LayerLost(Record):
    """A stored layer is damaged or missing. The hub can now use only those before it."""

    kind: Literal["layer_lost"] = "layer_lost"
    picture: Id
    received: Received


class ReleaseStageSet(Record):
    """The site's policy asks for another stage before this patient is released."""

    kind: Literal["release_stage"] = "release_stage"
    stage: ReleaseStage


class Accessed(Record):
    """Someone fetched the case, or took a copy of it out of the hub."""

    kind: Literal["accessed"] = "accessed"
    how: Name = "viewed"


class Administered(Record):
    """A change to a site, a user or the hub. It belongs to no case."""

    kind: Literal["administered"] = "administered"
    action: Name
    subject: Annotated[str, one_line(200)] = ""


class Connected(Record):
    """A site's link came up."""

    kind: Literal["connected"] = "connected"


class UnknownPayload(Record):
    """A fact of a kind that a later release added. It is kept whole and passed on, and changes no case."""

    model_config = ConfigDict(extra="allow")

    kind: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,63}$")]

    @field_validator("kind")
    @classmethod
    def _is_not_known(cls, kind: str) -> str:
        if kind in _KINDS:
            raise ValueError("is not allowed here, or its fields are wrong")
        return kind


_Shared = Message | Receipt | RegionAdded | FollowUpEnded | FollowUpReopened
_Clinic = (
    Opened
    | Corrected
    | PresenceChanged
    | ImageAdded
    | ImageRelabelled
    | Withdrawn
    | PageAdded
    | Finished
    | CadResult
    | FidelityMeasured
    | SourceHeader
    | CompanionAdded
    | FollowedUp
    | ViewsOmitted
    | Unavailable
)
_Reader = (
    Decision
    | FindingDrawn
    | FindingRemoved
    | HandedOver
    | Claimed
    | Unclaimed
    | PriorOpened
    | Closed
    | Reopened
    | FollowUpAcknowledged
    | ResultRecorded
)
_Hub = LayerStored | LayerLost | ReleaseStageSet | Accessed | Administered | Connected

_KINDS = {each.model_fields["kind"].default for each in get_args(_Clinic | _Reader | _Shared | _Hub)}

ClinicPayload = Annotated[
    Annotated[_Clinic | _Shared, Field(discriminator="kind")] | UnknownPayload,
    Field(union_mode="left_to_right"),
]
ReaderPayload = Annotated[_Reader | _Shared, Field(discriminator="kind")]
EventPayload = Annotated[
    Annotated[_Clinic | _Reader | _Shared | _Hub, Field(discriminator="kind")] | UnknownPayload,
    Field(union_mode="left_to_right"),
]

SIGNED = (
    Message,
    Decision,
    FindingDrawn,
    FindingRemoved,
    HandedOver,
    RegionAdded,
    Closed,
    Reopened,
    FollowUpEnded,
    FollowUpReopened,
    FollowUpAcknowledged,
    ResultRecorded,
)
"""What a reader says that must outlive a restore, and that the clinic acknowledges."""


class Event(Record):
    """One entry in the hub's log."""

    id: Id
    seq: int = 0
    """Its place in the hub's log; 0 until it has one."""
    at: AwareDatetime
    """When the hub logged it, by the hub's clock."""
    delay_s: float = 0
    """How long before that it happened: the time that it spent in the outbox and on the line."""
    site: Id | None = None
    case: Id | None = None
    origin: Origin
    actor: Name = ""
    fact: EventPayload
    seal: Annotated[str, StringConstraints(max_length=64)] | None = None
    """On what a reader said: the hub's proof of it, by which a restored hub can take it back from the clinic."""

    @property
    def happened_at(self) -> datetime:
        return self.at - timedelta(seconds=self.delay_s)
