"""The bodies of the hub's HTTP requests and answers."""

from datetime import date
from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from shared.cases.case import Summary
from shared.cases.events import Event, ReaderPayload
from shared.cases.patients import Patient
from shared.imaging.pictures import MAX_IMAGES, Digest, Uid
from shared.record import Id, Record, new_id, one_line
from shared.wire.protocol import Policy


class Role(StrEnum):
    """What a hub's user may do."""

    RADIOLOGIST = "radiologist"
    ADMIN = "admin"


class EnrolmentRequest(Record):
    """A spoke's request to join a hub, with the secret from its code."""

    secret: Annotated[str, StringConstraints(max_length=64)]
    credential_sha256: Digest
    """The spoke makes its own credential, so an answer lost on the line costs only a retry."""


class Enrolled(Record):
    """The hub's answer to an enrolment: the site that the spoke now is."""

    site: Id
    name: str
    policy: Policy


class SignIn(Record):
    """A request to sign in."""

    name: Annotated[str, one_line(64)]
    password: Annotated[str, StringConstraints(max_length=1024)] = Field(repr=False)


class Session(Record):
    """A signed-in user, with the token for further requests."""

    token: str = Field(repr=False)
    name: str
    role: Role


class Colleague(Record):
    """A radiologist to whom a case can be passed."""

    name: str
    present: bool
    """Signed in at a workstation."""


class Action(Record):
    """Something that a reader adds to a case. Sent again with the same id, it takes effect once."""

    id: Id = Field(default_factory=new_id)
    fact: ReaderPayload


class Search(Record):
    """Sent as a body, since a patient's name has no place in a URL."""

    text: Annotated[str, one_line(200)] = ""
    """The start of a patient's id, or of a word in the name."""
    site: Annotated[str, one_line(64)] = ""
    closed: bool = False
    """Whether to include closed and withdrawn cases."""
    limit: int = Field(200, ge=1, le=1000)


class SiteLine(Record):
    """The state of a site's line."""

    name: str
    online: bool
    rate_bps: int


class Update(Record):
    """Cases that changed, and where to ask from next."""

    seq: int
    clock: float
    """Seconds since 1970, by the hub."""
    overdue_minutes: float
    sites: tuple[SiteLine, ...]
    cases: tuple[Summary, ...]
    events: tuple[Event, ...] = ()


# The hospital's DICOM.

PeerName = Annotated[str, one_line(24, min_length=1)]
"""A PACS or a printer, as the hub's settings name it."""


class Destinations(Record):
    """All are empty until the hub's admin configures some."""

    pacs: tuple[str, ...] = ()
    prior_sources: tuple[str, ...] = ()
    """Each PACS that may be searched for priors."""
    printers: tuple[str, ...] = ()


class Order(Record):
    """Sent again with the same id, it takes effect once."""

    id: Id = Field(default_factory=new_id)


class SendOrder(Order):
    """A reader's request to send a case to a PACS."""

    pacs: PeerName
    lossy: bool = False
    """Send the compressed copy of each image whose original has not come."""


class PrintOrder(Order):
    """A reader's request to print images on film."""

    printer: PeerName
    images: tuple[Id, ...] = Field(min_length=1, max_length=MAX_IMAGES)
    """Each gets a film of its own."""


class PriorSearch(Record):
    """A request to look in a PACS for a patient's earlier exams."""

    pacs: PeerName


class PriorStudy(Record):
    """An earlier exam in a PACS, which may or may not be this patient's."""

    study_uid: Annotated[Uid, StringConstraints(min_length=1)]
    patient: Patient
    """The patient, as the PACS has the details."""
    issuer: str = Field("", max_length=64)
    """Whose patient id that is, where the PACS says."""
    exam_date: date
    description: str = Field("", max_length=64)
    images: int | None = None
    differs: bool = False
    """The patient's id, name or birth date is not the case's."""


class PriorOrder(Order):
    """A reader's request to fetch an earlier exam from a PACS."""

    pacs: PeerName
    study: PriorStudy
    """The one whose patient the reader has confirmed."""


class JobState(StrEnum):
    """How far a job with another system has come."""

    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobStatus(Record):
    """Work with another system, which the hub keeps trying until it is done."""

    id: Id
    case: Id | None
    words: str
    """Such as "Print LCC on Laser"."""
    actor: str
    ordered_at: float
    """Seconds since 1970, by the hub."""
    state: JobState
    attempts: int
    note: str
    """What came of the last try, or how far this one has got."""
    trying: bool = False
    """A hub is at it, or will be as soon as the jobs ahead of it are done."""
    stopping: bool = False
    """It is cancelled, and counts as waiting until what is on its way has ended."""

    @property
    def words_for_state(self) -> str:
        if self.stopping:
            return "Stopping"
        return "Trying now" if self.trying else self.state.capitalize()
