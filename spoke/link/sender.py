"""The spoke's end of the link: one WebSocket, dialled again whenever it breaks."""

import asyncio
import contextlib
import logging
import random
import shutil
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import sqlalchemy as sa
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.typing import Subprotocol

from shared import VERSION
from shared.errors import TelemammoError
from shared.record import Record
from shared.wire import protocol
from shared.wire.protocol import Ack, Chunk, Events, HubStatus, Offer, ProtocolError, Refused, Stored, Welcome
from spoke.clinic import Clinic
from spoke.link.pacing import Pacer
from spoke.link.schedule import Schedule
from spoke.store import hub_events, outbox
from spoke.store.outbox import Priority, QueuedPart
from spoke.store.state import Cursor, LinkStatus

_POLL_S = 0.05  # for parts that another thread or process has queued
_BACK_OFF_S = (0.25, 15.0)
_NOTE_EVERY_S = 0.5
_FIRST_REPORT_S = 4.0  # soon, so that readers are told the time left
_MAX_UNCONFIRMED = 64

logger = logging.getLogger(__name__)


class Sender:
    def __init__(self, clinic: Clinic, last_priority: Callable[[LinkStatus], Priority]) -> None:
        self.clinic, self.last_priority = clinic, last_priority
        self.schedule = Schedule()
        earlier = clinic.line()
        self.line = LinkStatus(hub=earlier.hub, rate_bps=earlier.rate_bps)

    async def run(self) -> None:
        """Until cancelled."""
        delay_s = _BACK_OFF_S[0]
        try:
            while True:
                session = _Session(self)
                try:
                    await session.run()
                except* (OSError, WebSocketException, TelemammoError, sa.exc.OperationalError) as errors:
                    problem, shut_out = _describe(errors.exceptions[0])
                if problem != self.line.problem:
                    logger.info("%s", problem)
                with contextlib.suppress(sa.exc.OperationalError):
                    await self.note(connected=False, problem=problem, shut_out=shut_out, sent={})
                delay_s = _BACK_OFF_S[0] if session.was_of_use else min(2 * delay_s, _BACK_OFF_S[1])
                await asyncio.sleep(delay_s * random.uniform(0.5, 1))
        finally:
            await self.note(connected=False, problem="", sent={})

    async def note(self, **changes: Any) -> None:
        self.line = self.line.model_copy(update=changes | {"noted_at": time.time()})
        await self.write(lambda connection: self.line.write(connection))

    async def write(self, change: Callable[[sa.Connection], object]) -> None:
        """In a thread, so that waiting for the disk never leaves the line idle."""

        def in_transaction() -> None:
            with self.clinic.database.write() as connection:
                change(connection)

        await asyncio.to_thread(in_transaction)


class _Session:
    """One connection. It ends only by an exception."""

    def __init__(self, sender: Sender) -> None:
        self._sender, self._clinic = sender, sender.clinic
        self._wake = asyncio.Event()
        self._answers: asyncio.Queue[HubStatus | Stored | Refused | Events] = asyncio.Queue()
        self._offsets: dict[str, int] = {}
        self._unconfirmed: set[str] = set()  # parts that are all sent
        self._on_offer: tuple[str, bytes] | None = None
        self._started_at = self._heard_at = time.monotonic()
        self._confirmed_any = False

    @property
    def was_of_use(self) -> bool:
        return self._confirmed_any or self._heard_at - self._started_at > protocol.HEARTBEAT_S

    async def run(self) -> None:
        enrolment = self._clinic.require_enrolment()
        with self._clinic.database.read() as connection:
            cursor = Cursor.read(connection)
        headers = {"Authorization": f"Bearer {enrolment.credential}"}
        silence_s = self._clinic.settings.silence_s
        self._socket: ClientConnection = await connect(
            enrolment.hub.url.replace("https", "wss", 1) + protocol.PATH,
            ssl=enrolment.hub.context(),
            subprotocols=[Subprotocol(protocol.SUBPROTOCOL)],
            additional_headers=headers | ({protocol.CURSOR_HEADER: cursor.event} if cursor else {}),
            user_agent_header=None,
            compression=None,
            proxy=None,
            open_timeout=silence_s,
            ping_interval=None,
            max_size=protocol.MAX_FRAME_BYTES,
        )
        cap_kbps = self._clinic.settings.max_rate_kbps
        self._pacer = Pacer(time.monotonic() - self._started_at, cap_kbps * 1000 if cap_kbps else None)
        try:
            async with asyncio.timeout(silence_s):
                welcome = protocol.read_from_hub(await self._socket.recv(decode=False))
            if not isinstance(welcome, Welcome):
                raise ProtocolError("The hub did not begin with a welcome.")
            self._offsets = dict(welcome.offsets)
            await self._sender.write(lambda connection: outbox.requeue_lost(connection, welcome.parts_stored))
            await self._sender.note(connected=True, problem="", shut_out=False, hub=welcome.status)
            async with asyncio.TaskGroup() as tasks:
                for work in (self._receive(), self._record(), self._transmit(), self._watch()):
                    tasks.create_task(work)
        finally:
            self._socket.transport.abort()  # a closing handshake would hang on a dead line

    async def _transmit(self) -> None:
        # The status goes first: a small frame on an empty line measures the round trip.
        await self._send(self._status())
        status_at = time.monotonic() + _FIRST_REPORT_S
        while True:
            self._wake.clear()
            now = time.monotonic()
            wait_s = self._pacer.wait_s(now)
            if not wait_s and now >= status_at:
                await self._send(self._status())
                status_at = now + protocol.HEARTBEAT_S
            elif not wait_s and (queued := self._next(now)):
                await self._send_chunk(queued)
                await asyncio.sleep(0)
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_s, 1.0) or _POLL_S):
                        await self._wake.wait()

    def _next(self, now: float) -> QueuedPart | None:
        if len(self._unconfirmed) >= _MAX_UNCONFIRMED:
            return None
        with self._clinic.database.read() as connection:
            last_priority = self._sender.last_priority(self._sender.line)
            return self._sender.schedule.next(connection, list(self._unconfirmed), last_priority, now)

    async def _send_chunk(self, queued: QueuedPart) -> None:
        part = queued.part
        offset = self._offsets.get(part.id, 0) % part.size
        if self._on_offer is None or self._on_offer[0] != part.id:
            with self._clinic.database.read() as connection:
                body = outbox.body(connection, part.id)
            if protocol.sha256(body) != part.sha256:
                self._unconfirmed.add(part.id)
                self._answers.put_nowait(
                    Refused(part=part.id, reason="It was damaged on this computer's disk.")
                )
                return
            self._on_offer = part.id, body
            await self._send(
                Offer(part=part, offset=offset, age_s=round(max(0, time.time() - queued.queued_at), 1))
            )
        chunk = Chunk(self._on_offer[1][offset : offset + self._pacer.chunk_bytes])
        self._offsets[part.id] = offset + len(chunk)
        if self._offsets[part.id] == part.size:
            self._unconfirmed.add(part.id)
            self._on_offer = None
        await self._send(chunk)

    async def _send(self, frame: Chunk | Record) -> None:
        data = protocol.write(frame)
        self._pacer.sent(len(data), time.monotonic())
        await self._socket.send(data)

    async def _receive(self) -> None:
        while True:
            frame = protocol.read_from_hub(await self._socket.recv(decode=False))
            self._heard_at = time.monotonic()
            if isinstance(frame, Ack):
                self._pacer.acknowledged(frame, self._heard_at)
                self._wake.set()
            elif not isinstance(frame, Welcome):
                self._answers.put_nowait(frame)

    async def _record(self) -> None:
        while True:
            answer = await self._answers.get()
            if isinstance(answer, HubStatus):
                await self._sender.note(hub=answer)
            elif isinstance(answer, Events):
                await self._sender.write(partial(hub_events.take_events, news=answer.events))
            else:
                await self._sender.write(partial(outbox.settle, answer=answer))
                self._unconfirmed.discard(answer.part)
                self._offsets.pop(answer.part, None)
                self._confirmed_any = True
            self._wake.set()

    async def _watch(self) -> None:
        """Notice a silent hub, and keep the line's note fresh for whoever shows progress."""
        while True:
            await asyncio.sleep(_NOTE_EVERY_S)
            sent_at = self._pacer.oldest_sent_at
            if sent_at and time.monotonic() - max(sent_at, self._heard_at) > self._clinic.settings.silence_s:
                raise TimeoutError
            if self._offsets != self._sender.line.sent or self._rate_bps() != self._sender.line.rate_bps:
                await self._sender.note(sent=dict(self._offsets), rate_bps=self._rate_bps())

    def _rate_bps(self) -> int:
        return int(self._pacer.typical_rate * 8) or self._sender.line.rate_bps

    def _status(self) -> protocol.SpokeStatus:
        with self._clinic.database.read() as connection:
            queued = outbox.unsent_bytes(connection, Priority.PRIOR)
        free_mb = shutil.disk_usage(self._clinic.folder).free // 10**6
        return protocol.SpokeStatus(
            version=VERSION, rate_bps=self._rate_bps(), queued_bytes=queued, disk_free_mb=free_mb
        )


def _describe(error: BaseException) -> tuple[str, bool]:
    """In plain words, and whether the hub has shut the spoke out."""
    match error:
        case InvalidStatus(response=response) if response.status_code in (401, 426):
            return bytes(response.body).decode(errors="replace")[:200], True
        case ConnectionClosed(rcvd=close) if close and close.reason:
            return close.reason, False
        case ssl.SSLCertVerificationError():
            return "The server that answers is not the hub that this clinic enrolled with.", False
        case TimeoutError():
            return "The hub does not answer.", False
        case TelemammoError():
            return str(error), False
        case sa.exc.OperationalError():
            return f"This computer cannot store anything: {error.orig}.", False
    return "The hub cannot be reached.", False
