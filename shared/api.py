"""The bodies of the hub's HTTP requests and answers."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field, StringConstraints

from shared.cases import Summary
from shared.facts import Event, ReaderFact
from shared.pictures import Digest
from shared.protocol import Policy
from shared.record import Id, Record, new_id, one_line

LAYERS_HEADER = "X-Layers"
"""On a codestream: how many layers it holds."""


class Role(StrEnum):
    RADIOLOGIST = "radiologist"
    ADMIN = "admin"


class Enrolment(Record):
    secret: Annotated[str, StringConstraints(max_length=64)]
    credential_sha256: Digest
    """The spoke makes its own credential, so an answer lost on the line costs only a retry."""


class Enrolled(Record):
    site: Id
    name: str
    policy: Policy


class SignIn(Record):
    name: Annotated[str, one_line(64)]
    password: Annotated[str, StringConstraints(max_length=1024)] = Field(repr=False)


class Session(Record):
    token: str = Field(repr=False)
    name: str
    role: Role


class Action(Record):
    """Something that a reader adds to a case. Sent again with the same id, it takes effect once."""

    id: Id = Field(default_factory=new_id)
    fact: ReaderFact


class Search(Record):
    """Sent as a body, since a patient's name has no place in a URL."""

    text: Annotated[str, one_line(200)] = ""
    """The start of a patient's id, or of a word in her name."""
    site: Annotated[str, one_line(64)] = ""
    closed: bool = False
    """Whether to include closed and withdrawn cases."""
    limit: int = Field(200, ge=1, le=1000)


class SiteLine(Record):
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
