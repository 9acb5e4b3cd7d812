"""Single records that the spoke's processes share: its enrolment, the state of its line, its place in the log."""

import time
from typing import ClassVar, Self

import sqlalchemy as sa
from pydantic import Field

from shared.record import Id, Record
from shared.wire.protocol import HubStatus
from shared.wire.trust import KnownHub
from spoke.tables import notes

_READ = sa.select(notes.c.record).where(notes.c.name == sa.bindparam("key"))


class StateRecord(Record):
    """A single record in the spoke's database, stored under its class's `KEY`."""

    KEY: ClassVar[str]
    """Stored: changing one loses the record."""

    @classmethod
    def read(cls, connection: sa.Connection) -> Self | None:
        record = connection.scalar(_READ, {"key": cls.KEY})
        return cls.model_validate_json(record) if record else None

    @classmethod
    def clear(cls, connection: sa.Connection) -> None:
        connection.execute(notes.delete().where(notes.c.name == cls.KEY))

    def write(self, connection: sa.Connection) -> None:
        row = {"name": self.KEY, "record": self.model_dump_json()}
        connection.execute(notes.insert().prefix_with("OR REPLACE"), row)


class Enrolment(StateRecord):
    """The hub and the site that this computer belongs to, and its credential."""

    KEY = "Membership"

    hub: KnownHub
    site: Id
    name: str
    credential: str = Field(repr=False)


class PendingEnrolment(StateRecord):
    """The credential offered with a code, kept in case the hub accepts it and its answer is lost."""

    KEY = "Application"

    secret: str = Field(repr=False)
    credential: str = Field(repr=False)


class Cursor(StateRecord):
    """The last event that the hub has sent."""

    KEY = "Cursor"

    event: Id
    is_taking_over: bool = False
    """This computer has yet to fetch all that the site had before it enrolled."""


class LinkStatus(StateRecord):
    """What the sender last knew."""

    KEY = "Line"

    connected: bool = False
    problem: str = ""
    shut_out: bool = False
    """The hub turned the spoke away, so trying again will not help by itself."""
    compared: bool = False
    """On this connection, the cases that are here or open have been checked against the hub's."""
    has_history: bool = False
    """So have all the rest."""
    rate_bps: int = 0
    sent: dict[Id, int] = Field(default_factory=dict)
    """Bytes sent of parts that are not confirmed yet."""
    hub: HubStatus = HubStatus()
    noted_at: float = Field(default_factory=time.time)
