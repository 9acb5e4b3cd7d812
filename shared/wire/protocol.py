"""The frames on a spoke's WebSocket. docs/protocol.md describes the exchange."""

import hashlib
import struct
import zlib
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from shared.cases.events import ClinicPayload, Event, Name
from shared.errors import TelemammoError
from shared.imaging.pictures import Digest, LayerPlan, ReleaseStage, Stage
from shared.record import Id, Record, one_line

PATH = "/link"
SUBPROTOCOL = "telemammo.1"
CURSOR_HEADER = "Last-Event-ID"

MAX_CHUNK_BYTES = 64_000
MAX_BATCH_BYTES = 2_000_000  # inflated; 40 digital images with their makers' curves take half of it
MAX_FRAME_BYTES = 4_000_000  # inflated too; room for any one fact as an event
MAX_LAYER_BYTES = 256_000_000  # above the largest image, uncompressed
MAX_LAYERS = 16
DEFAULT_RATIO = 75.0  # what the Pittsburgh system's readers accepted
HEARTBEAT_S = 15.0
"""A spoke sends its status this often, and the hub answers with its own."""

_T = TypeVar("_T")
_CHUNK, _ACK, _CONTROL = b"C", b"A", b"J"
_COUNT = struct.Struct(">I")
_RAW_DEFLATE = -15


class ProtocolError(TelemammoError):
    """The peer sent something that this version does not allow."""


class Layer(Record):
    picture: Id
    index: int = Field(ge=0, lt=MAX_LAYERS)
    stage: Stage
    """What the picture reaches with this layer."""
    lossless: bool = False
    plan: LayerPlan | None = None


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


# From the spoke.


class Chunk(bytes):
    """The next bytes of the part last offered."""


class Offer(Record):
    type: Literal["offer"] = "offer"
    part: Part
    offset: int = Field(0, ge=0)
    age_s: float = Field(0, ge=0, le=1e9)
    """How long ago the part was queued. Unlike a time of day, this survives a wrong clock."""


class SpokeStatus(Record):
    type: Literal["status"] = "status"
    version: Annotated[str, one_line(32)] = ""
    rate_bps: int = Field(0, ge=0, le=10**12)
    queued_bytes: int = Field(0, ge=0, le=10**15)
    disk_free_mb: int = Field(0, ge=0, le=10**12)


# From the hub.


class Ack(int):
    """How many frames the hub has read on this connection. It paces the sender and promises nothing."""


class HubStatus(Record):
    type: Literal["status"] = "status"
    policy: Policy = Policy()
    readers: int = 0
    """Radiologists signed in."""
    phone: str = ""
    overdue_minutes: float = 15
    clock: float = 0
    """Seconds since 1970, by the hub."""


class Welcome(Record):
    type: Literal["welcome"] = "welcome"
    status: HubStatus
    offsets: dict[Id, int] = Field(default_factory=dict)
    """How much the hub holds of parts that were cut short."""
    parts_stored: int = 0
    """Parts confirmed with a higher number were lost to a restored backup, and must go again."""


class Stored(Record):
    """The part is verified and on the hub's disk."""

    type: Literal["stored"] = "stored"
    part: Id
    sha256: Digest
    number: int
    """Counts the site's parts."""


class Refused(Record):
    """The part arrived whole and cannot be used. Sending it again will not help."""

    type: Literal["refused"] = "refused"
    part: Id
    reason: str


class Events(Record):
    type: Literal["events"] = "events"
    events: tuple[Event, ...]


_FromSpoke = Annotated[Offer | SpokeStatus, Field(discriminator="type")]
_FromHub = Annotated[Welcome | HubStatus | Stored | Refused | Events, Field(discriminator="type")]


def write(frame: Chunk | Ack | Record) -> bytes:
    if isinstance(frame, Chunk):
        return _CHUNK + frame
    if isinstance(frame, Ack):
        return _ACK + _COUNT.pack(frame % 2**32)
    return _CONTROL + pack(frame)


def read_from_spoke(data: bytes) -> Chunk | Offer | SpokeStatus:
    if data[:1] == _CHUNK:
        return Chunk(data[1:])
    return _read_control(data, _FromSpoke)


def read_from_hub(data: bytes) -> Ack | Welcome | HubStatus | Stored | Refused | Events:
    if data[:1] == _ACK and len(data) == 1 + _COUNT.size:
        return Ack(_COUNT.unpack(data[1:])[0])
    return _read_control(data, _FromHub)


def pack(record: BaseModel) -> bytes:
    """Deflated JSON."""
    return zlib.compress(record.model_dump_json(exclude_none=True).encode(), 9, _RAW_DEFLATE)


def unpack(data: bytes, kind: type[_T], max_bytes: int = MAX_BATCH_BYTES) -> _T:
    inflater = zlib.decompressobj(_RAW_DEFLATE)
    try:
        return _adapter(cast(Any, kind)).validate_json(inflater.decompress(data, max_bytes))
    except (zlib.error, ValidationError):
        # No cause is kept: a validation error quotes its input, which may name a patient.
        raise ProtocolError("A frame is malformed or too large.") from None


def sha256(data: Any) -> str:
    return hashlib.sha256(data).hexdigest()


def event_id(part: str, position: int) -> str:
    """The id of the event that a fact in a batch becomes. Both ends work it out, so neither doubles one."""
    return sha256(f"{part}/{position}".encode())[:16]


def _read_control(data: bytes, kind: Any) -> Any:
    if data[:1] != _CONTROL:
        raise ProtocolError("A frame is of an unknown kind.")
    return unpack(data[1:], kind, MAX_FRAME_BYTES)


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(kind)
