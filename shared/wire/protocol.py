"""The frames on a spoke's WebSocket. docs/protocol.md describes the exchange."""

import hashlib
import struct
import zlib
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar, cast

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError, model_validator

from shared.cases.events import ClinicPayload, Event, Name
from shared.errors import TelemammoError
from shared.imaging.pictures import Digest, LayerPlan, ReleaseStage, Stage
from shared.record import Id, Record, one_line

PATH = "/link"
SUBPROTOCOL = "telemammo.2"
CURSOR_HEADER = "Last-Event-ID"
COMPUTER_HEADER = "Telemammo-Computer"

MAX_CHUNK_BYTES = 64_000
MAX_BATCH_BYTES = 2_000_000  # inflated; 40 digital images with their makers' curves take half of it
MAX_FRAME_BYTES = 4_000_000  # inflated too; room for any one fact as an event
MAX_LAYER_BYTES = 256_000_000  # above the largest image, uncompressed
MAX_LAYERS = 16
CASES_IN_A_LEAF = 16
MAX_OPEN_CASES = 200
DEFAULT_RATIO = 75.0  # what the Pittsburgh system's readers accepted
HEARTBEAT_S = 15.0
"""A spoke sends its status this often, and the hub answers with its own."""

_T = TypeVar("_T")
_CHUNK, _ACK, _CONTROL = b"C", b"A", b"J"
_COUNT = struct.Struct(">I")
_RAW_DEFLATE = -15


class ProtocolError(TelemammoError):
    """The peer sent something that this version does not allow."""


_Tag = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{0,15}$")]
_Sum = Annotated[int, Field(ge=0, lt=2**62)]


class Layer(Record):
    """Where a part belongs in a picture."""

    picture: Id
    index: int = Field(ge=0, lt=MAX_LAYERS)
    stage: Stage
    """What the picture reaches with this layer."""
    lossless: bool = False
    plan: LayerPlan | None = None
    follows: _Tag | None = None
    """The `stream_tag` of the layers before it, so that it can join no other encoding of the picture."""


class Part(Record):
    """An immutable piece of a case: one layer of a picture or, without `layer`, a batch of facts."""

    id: Id
    case: Id
    size: int = Field(gt=0, le=MAX_LAYER_BYTES)
    sha256: Digest
    layer: Layer | None = None


class Batch(Record):
    """Facts that the hub takes together or not at all."""

    actor: Name = ""
    facts: tuple[ClinicPayload, ...] = Field(min_length=1, max_length=500)
    returned: tuple[Event, ...] = Field((), max_length=500)
    """Sealed events that the facts answer. A hub that has lost them logs them again, first."""
    ids: tuple[Id, ...] | None = None
    """For facts that a hub has logged before: the ids of their events."""

    @model_validator(mode="after")
    def _one_id_a_fact(self) -> Self:
        if self.ids is not None and len(self.ids) != len(self.facts):
            raise ValueError("the ids do not match the facts")
        return self

    def event_ids(self, part_id: str) -> Sequence[str]:
        return self.ids or [event_id(part_id, position) for position in range(len(self.facts))]


class OriginalsPolicy(StrEnum):
    """When lossless originals follow."""

    AUTOMATIC = "automatic"
    """When idle on a line over 1 Mbit/s; otherwise on request."""
    IDLE = "idle"
    HOURS = "hours"
    REQUEST = "request"


class Policy(Record):
    """What the hub's admin sets for a site."""

    ratio: float = Field(DEFAULT_RATIO, ge=5, le=200)
    originals: OriginalsPolicy = OriginalsPolicy.AUTOMATIC
    originals_hours: tuple[Annotated[int, Field(ge=0, le=23)], Annotated[int, Field(ge=0, le=23)]] = (19, 6)
    """From and until, by the clinic's clock."""
    release_at: ReleaseStage = Stage.READABLE
    """The stage at which every view must have been seen before the patient is released."""

    @property
    def tag(self) -> str:
        """A short hash, by which a spoke says which policy it has."""
        return sha256(self.model_dump_json().encode())[:6]


# From the spoke.


class Chunk(bytes):
    """The next bytes of the part last offered."""


class Offer(Record):
    """The part that the next chunks belong to."""

    type: Literal["offer"] = "offer"
    part: Part
    offset: int = Field(0, ge=0)
    age_s: float = Field(0, ge=0, le=1e9)
    """How long ago the part was queued. Unlike a time of day, this survives a wrong clock."""


class SpokeStatus(Record):
    """How a clinic's line, queue and disk stand."""

    type: Literal["status"] = "status"
    version: Annotated[str, one_line(32)] = ""
    rate_bps: int = Field(0, ge=0, le=10**12)
    queued_bytes: int = Field(0, ge=0, le=10**15)
    disk_free_mb: int = Field(0, ge=0, le=10**12)
    disk_is_low: bool = False
    oldest_original_days: int = Field(0, ge=0, le=10**6)
    """The age of the oldest original that exists only at the clinic."""
    policy: _Tag = ""
    """The `tag` of the policy that the clinic has stored."""
    own_ratio: float | None = None
    """The clinic's own setting, which outranks the policy's ratio."""


class Compare(Record):
    """Asks for the digests of the cases whose ids start with `prefix` or, with None, of the open cases."""

    type: Literal["compare"] = "compare"
    prefix: _Tag | None = None


class Fetch(Record):
    """Asks for a case's log, from where it parts from the clinic's copy."""

    type: Literal["fetch"] = "fetch"
    case: Id
    checkpoints: dict[int, _Sum] = Field(default_factory=dict, max_length=64)


# From the hub.


class Ack(int):
    """How many frames the hub has read on this connection. It paces the sender and promises nothing."""


class HubStatus(Record):
    """What a clinic needs to know of the hub."""

    type: Literal["status"] = "status"
    policy: Policy = Policy()
    readers: int = 0
    """Radiologists signed in."""
    phone: str = ""
    overdue_minutes: float = 15
    clock: float = 0
    """Seconds since 1970, by the hub."""


class Welcome(Record):
    """The hub's first frame on every connection."""

    type: Literal["welcome"] = "welcome"
    status: HubStatus
    offsets: dict[Id, int] = Field(default_factory=dict)
    """How much the hub holds of parts that were cut short."""
    cursor: Id | None = None
    """The event that the hub goes on from: the spoke's last, if the log has it."""
    digest: _Sum = 0
    """Of the site's cases as of that event. A spoke whose own differs finds out where."""
    latest: Id | None = None
    """The last event that follows the cursor. Until it has come, what the spoke knows is out of date."""


class Stored(Record):
    """The part is verified and on the hub's disk."""

    type: Literal["stored"] = "stored"
    part: Id
    sha256: Digest


class Cause(StrEnum):
    """Why a part was not stored, which tells the spoke what to do."""

    UNUSABLE = "unusable"
    """Sending it again as it is will not help."""
    PASSING = "passing"
    """Send it again later."""
    OTHER_STREAM = "other_stream"
    """The hub has another encoding of the picture. Send this one from its first layer."""
    SUPERSEDED = "superseded"
    """The hub has the whole picture already."""


class Refused(Record):
    """The part arrived whole and was not stored."""

    type: Literal["refused"] = "refused"
    part: Id
    reason: str
    cause: Cause = Cause.UNUSABLE


class Events(Record):
    """The next events of the site's cases, in the log's order."""

    type: Literal["events"] = "events"
    events: tuple[Event, ...]


class Digests(Record):
    """The answer to `Compare`: digests by case id or, unless `of_cases`, by the prefix one digit longer."""

    type: Literal["digests"] = "digests"
    prefix: _Tag | None = None
    digests: dict[Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{1,16}$")], _Sum]
    of_cases: bool = True


class CaseLog(Record):
    """The answer to `Fetch`: the events that follow the first `agreed`, over several frames if `more`."""

    type: Literal["log"] = "log"
    case: Id
    agreed: int = Field(ge=0)
    events: tuple[Event, ...]
    more: bool = False


FromSpoke = Offer | SpokeStatus | Compare | Fetch
FromHub = HubStatus | Stored | Refused | Events | Digests | CaseLog
_FromSpoke = Annotated[FromSpoke, Field(discriminator="type")]
_FromHub = Annotated[Welcome | FromHub, Field(discriminator="type")]


def write(frame: Chunk | Ack | Record) -> bytes:
    """Return a frame as it goes on the line."""
    if isinstance(frame, Chunk):
        return _CHUNK + frame
    if isinstance(frame, Ack):
        return _ACK + _COUNT.pack(frame % 2**32)
    return _CONTROL + pack(frame)


def read_from_spoke(data: bytes) -> Chunk | FromSpoke:
    """Parse a spoke's frame, or raise ProtocolError."""
    if data[:1] == _CHUNK:
        return Chunk(data[1:])
    return _read_control(data, _FromSpoke)


def read_from_hub(data: bytes) -> Ack | Welcome | FromHub:
    """Parse a hub's frame, or raise ProtocolError."""
    if data[:1] == _ACK and len(data) == 1 + _COUNT.size:
        return Ack(_COUNT.unpack(data[1:])[0])
    return _read_control(data, _FromHub)


def pack(record: BaseModel) -> bytes:
    """Return a record as deflated JSON."""
    return zlib.compress(record.model_dump_json(exclude_none=True).encode(), 9, _RAW_DEFLATE)


def unpack(data: bytes, kind: type[_T], max_bytes: int = MAX_BATCH_BYTES) -> _T:
    """Parse what `pack` made, or raise ProtocolError."""
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    try:
        return _adapter(cast(Any, kind)).validate_json(inflater.decompress(data, max_bytes))
    except (zlib.error, ValidationError):
        # No cause is kept: a validation error quotes its input, which may name a patient.
        raise ProtocolError("A frame is malformed or too large.") from None


def sha256(data: Any) -> str:
    """Return the SHA-256 of bytes or an array, in hex."""
    return hashlib.sha256(data).hexdigest()


def event_id(part: str, position: int) -> str:
    """The id of the event that a fact in a batch becomes. Both ends work it out, so neither doubles one."""
    return sha256(f"{part}/{position}".encode())[:16]


def stream_tag(layer_hashes: Sequence[str]) -> str:
    """Return a short hash of a picture's first layers."""
    return sha256("".join(layer_hashes).encode())[:10]


def _read_control(data: bytes, kind: Any) -> Any:
    if data[:1] != _CONTROL:
        raise ProtocolError("A frame is of an unknown kind.")
    return unpack(data[1:], kind, MAX_FRAME_BYTES)


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)
