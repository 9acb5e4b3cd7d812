"""The hub's end of one spoke's WebSocket: parts in, acknowledgements and events out."""

import asyncio
import contextlib
import logging
import time
from collections import deque
from concurrent.futures import Executor
from dataclasses import dataclass, field

from fastapi import WebSocket, WebSocketDisconnect

from hub.access import computers
from hub.access.accounts import Accounts
from hub.access.sites import Site, Sites
from hub.archive.parts import Archive, DamagedPartError, Fragment, OtherStreamError, SupersededError
from hub.cases.notifier import EventNotifier
from hub.server.batch_writer import BatchWriter, Wait
from hub.server.feed import Feed
from hub.settings import HubSettings
from shared.errors import TelemammoError, UnreachableError, trace_safely
from shared.record import Record, new_id
from shared.runtime.database import STORAGE_ERRORS, DamagedDatabaseError, Database
from shared.wire import protocol
from shared.wire.protocol import (
    Ack,
    Cause,
    Chunk,
    Compare,
    Fetch,
    Offer,
    Part,
    ProtocolError,
    Refused,
    SpokeStatus,
    Stored,
)

_SILENCE_S = 8 * protocol.HEARTBEAT_S
_SAVE_EVERY_S = 2.0  # a break costs at most this much of the line, and one window
_SAVE_EVERY_BYTES = 8_000_000
_LAYERS_WAITING = 8
_GONE = (WebSocketDisconnect, RuntimeError, OSError)  # each is how some layer says that the line has dropped
_TRY_AGAIN_LATER = 1013  # RFC 6455's registry of close codes
_CAUSES = {
    OtherStreamError: Cause.OTHER_STREAM,
    SupersededError: Cause.SUPERSEDED,
    UnreachableError: Cause.PASSING,
    TelemammoError: Cause.UNUSABLE,
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class LinkServices:
    """The parts of a serving hub that all its links use."""

    settings: HubSettings
    database: Database
    archive: Archive
    sites: Sites
    accounts: Accounts
    notifier: EventNotifier
    writer: BatchWriter
    decoding: Executor


@dataclass
class _Arrival:
    """The part on offer, and those of its bytes that are not saved yet."""

    part: Part
    start: int
    queued_at: float
    data: bytearray = field(default_factory=bytearray)
    saved_at: float = field(default_factory=time.monotonic)
    saves: tuple[Wait, ...] = ()
    """For its earlier bytes, which may not be written yet."""


class Link:
    """The hub's end of one connection from a spoke."""

    def __init__(self, socket: WebSocket, services: LinkServices, site: Site, credential: str) -> None:
        self._socket, self._services = socket, services
        self._archive, self._sites = services.archive, services.sites
        self._saves: deque[Wait] = deque()
        self._site, self._credential = site, credential
        self._id = new_id()
        self._feed, self._feeding = Feed(services.database, site.id), asyncio.Lock()
        self._put_off: dict[str, str] = {}
        """By case, facts that could not be stored just now, and that nothing of the case may overtake."""
        self._arrival: _Arrival | None = None
        # Layers take a while to verify, so they wait here while messages go past.
        self._layers: asyncio.Queue[_Arrival | None] = asyncio.Queue(_LAYERS_WAITING)

    async def serve(self) -> None:
        """Any failure closes the link. The spoke then sends again, in order, whatever was not confirmed."""
        reason = ""
        try:
            await asyncio.to_thread(self._sites.connected, self._site.id, self._id)
            await self._send(await asyncio.to_thread(self._welcome))
            async with asyncio.TaskGroup() as tasks:
                pushing = tasks.create_task(self._push_events())
                tasks.create_task(self._store_layers())
                await self._read_frames()
                pushing.cancel()
                self._save_fragment()
                for saved in self._saves:
                    await saved()
                await self._layers.put(None)
        except* DamagedDatabaseError as errors:
            logger.error("%s", errors.exceptions[0])
            reason = "The hub's database is damaged. Tell its admin."
        except* TelemammoError as errors:
            reason = str(errors.exceptions[0])
        except* STORAGE_ERRORS as errors:
            logger.error("Storage failed: %r", errors.exceptions[0])
            reason = "The hub cannot store anything just now. Its disk may be full."
        except* Exception as errors:
            logger.error("The link to %s failed. %s", self._site.name, trace_safely(errors))
            reason = "The hub met an unforeseen error."
        if reason:
            logger.warning("Closing the link to %s: %s", self._site.name, reason)
        with contextlib.suppress(*_GONE):
            await self._socket.close(_TRY_AGAIN_LATER, reason[:120])
        with contextlib.suppress(*STORAGE_ERRORS):
            await asyncio.to_thread(self._sites.disconnected, self._id)

    async def _read_frames(self) -> None:
        count = 0
        while (data := await self._receive()) is not None:
            count += 1
            await self._send(Ack(count))
            match frame := protocol.read_from_spoke(data):
                case Chunk():
                    await self._take(frame)
                case Offer():
                    await self._consider(frame)
                case Compare() | Fetch():
                    await self._catch_up(frame)
                case SpokeStatus():
                    self._services.writer.heard(self._id, frame)
                    await self._send(await asyncio.to_thread(self._status))

    async def _consider(self, offer: Offer) -> None:
        self._save_fragment()
        if offer.offset >= offer.part.size or (
            not offer.part.layer and offer.part.size > protocol.MAX_BATCH_BYTES
        ):
            raise ProtocolError("An offer is out of bounds.")
        stored = await asyncio.to_thread(self._archive.confirmation, self._site.id, offer.part)
        self._arrival = None if stored else _Arrival(offer.part, offer.offset, time.monotonic() - offer.age_s)
        if stored:
            if self._put_off.get(offer.part.case) == stored.part:
                del self._put_off[offer.part.case]
            await self._send(stored)
        elif offer.part.layer:
            self._archive.require_room(offer.part.size)

    async def _take(self, chunk: Chunk) -> None:
        if (arrival := self._arrival) is None:
            return  # it was on its way when the part was confirmed
        arrival.data += chunk
        missing = arrival.part.size - arrival.start - len(arrival.data)
        if missing < 0:
            raise ProtocolError("A part is longer than it was offered.")
        if missing == 0:
            self._arrival = None
            arrival.saves = tuple(self._saves) if arrival.start else ()
            await (self._layers.put(arrival) if arrival.part.layer else self._store(arrival, None))
        elif time.monotonic() - arrival.saved_at > _SAVE_EVERY_S or len(arrival.data) > _SAVE_EVERY_BYTES:
            self._save_fragment()
        if len(self._saves) > 2:  # the disk is behind the line
            await self._saves.popleft()()

    def _save_fragment(self) -> None:
        if (arrival := self._arrival) and arrival.data:
            data = bytes(arrival.data)
            stop = arrival.start + len(data)
            self._saves.append(
                self._services.writer.keep(
                    Fragment(self._site.id, arrival.part.id, arrival.start, stop, data)
                )
            )
            self._arrival = _Arrival(arrival.part, stop, arrival.queued_at)

    async def _store_layers(self) -> None:
        while arrival := await self._layers.get():
            await self._store(arrival, self._services.decoding)

    async def _store(self, arrival: _Arrival, executor: Executor | None) -> None:
        for saved in arrival.saves:
            await saved()
        answer = await self._answer(arrival, executor)
        self._services.notifier.poke()
        # The events go first, or a spoke could think itself done before it hears of more damage.
        if arrival.part.layer:
            await self._catch_up()
        await self._send(answer)

    async def _answer(self, arrival: _Arrival, executor: Executor | None) -> Stored | Refused:
        """A part that fails is answered, so that it holds back no other. Only failing storage closes the link."""
        part = arrival.part
        if self._put_off.get(part.case, part.id) != part.id:
            return Refused(part=part.id, reason="It waits for an earlier part.", cause=Cause.PASSING)
        self._put_off.pop(part.case, None)
        job = (self._site.id, part, bytes(arrival.data), time.monotonic() - arrival.queued_at)
        try:
            return await asyncio.get_running_loop().run_in_executor(executor, self._archive.store, *job)
        except (*STORAGE_ERRORS, DamagedPartError, DamagedDatabaseError):
            raise
        except Exception as error:
            refusal = _refusal(part, error)
        if refusal.cause is Cause.PASSING and not part.layer:
            self._put_off[part.case] = part.id
        logger.warning("Did not take part %s from %s: %s", part.id, self._site.name, refusal.reason)
        return refusal

    async def _push_events(self) -> None:
        while True:
            signal = self._services.notifier.signal(self._site.id)
            await self._catch_up()
            await signal.wait()

    async def _catch_up(self, question: Compare | Fetch | None = None) -> None:
        """Send the site's new events, and then the answer to a question."""
        async with self._feeding:
            answers = None
            while answers is None:
                news, answers = await asyncio.to_thread(self._feed.read, question)
                if any(event.fact.kind == "administered" for event in news):
                    # The site may be revoked, or its policy new.
                    await self._send(await asyncio.to_thread(self._status))
                if wanted := [event for event in news if event.case and event.fact.kind != "accessed"]:
                    await self._send(protocol.Events(events=tuple(wanted)))
            for answer in answers:
                await self._send(answer)

    def _welcome(self) -> protocol.Welcome:
        cursor, digest = self._feed.start(self._socket.headers.get(protocol.CURSOR_HEADER, ""))
        offsets = self._archive.offsets(self._site.id)
        return protocol.Welcome(
            status=self._status(), offsets=offsets, cursor=cursor, digest=digest, latest=self._feed.latest()
        )

    def _status(self) -> protocol.HubStatus:
        self._site = self._sites.authenticate(self._credential)
        computer = self._socket.headers.get(protocol.COMPUTER_HEADER, "")[:64]
        computers.note_contact(self._services.database, self._site.id, computer)
        return protocol.HubStatus(
            policy=self._site.policy,
            readers=len(self._services.accounts.readers_present()),
            phone=self._services.settings.phone,
            overdue_minutes=self._services.settings.overdue_minutes,
            clock=round(time.time(), 1),
        )

    async def _receive(self) -> bytes | None:
        """None once the spoke has gone, or gone silent."""
        try:
            async with asyncio.timeout(_SILENCE_S):
                message = await self._socket.receive()
        except OSError:
            return None
        except AttributeError as error:
            # uvicorn resumes reading a TLS transport that asyncio has closed and unhooked. Any other is a fault.
            if (error.obj, error.name) != (None, "_resume_reading"):
                raise
            return None
        return message.get("bytes") or b"" if message["type"] == "websocket.receive" else None

    async def _send(self, frame: Ack | Record) -> None:
        with contextlib.suppress(*_GONE):  # the reader finds out, and winds up
            await self._socket.send_bytes(protocol.write(frame))


def _refusal(part: Part, error: Exception) -> Refused:
    """Only what is proven against a part refuses it for good."""
    if cause := next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), None):
        return Refused(part=part.id, reason=str(error), cause=cause)
    if isinstance(error, MemoryError):
        return Refused(part=part.id, reason="The hub is short of memory.", cause=Cause.PASSING)
    logger.error("Storing part %s failed. %s", part.id, trace_safely(error))
    return Refused(part=part.id, reason="The hub met an unforeseen error.", cause=Cause.PASSING)
