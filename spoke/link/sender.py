"""The spoke's end of the link: one WebSocket, dialled again whenever it breaks."""

import asyncio
import contextlib
import logging
import platform
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import WebSocketException
from websockets.typing import Subprotocol

from shared.cases.events import Event
from shared.errors import TelemammoError, UnreachableError
from shared.record import Record
from shared.wire import protocol
from shared.wire.protocol import (
    Ack,
    CaseLog,
    Cause,
    Chunk,
    Digests,
    Events,
    FromHub,
    HubStatus,
    Part,
    ProtocolError,
    Refused,
    SpokeStatus,
    Stored,
    Welcome,
)
from shared.wire.proxy import Proxy, proxy_for
from spoke.clinic import Clinic
from spoke.link.comparison import HashComparison
from spoke.link.failures import describe_failure
from spoke.link.pacing import Pacer
from spoke.link.postponed import Postponed
from spoke.link.schedule import Schedule
from spoke.store import hub_events, log_copy, outbox, recovery
from spoke.store.outbox import Priority, QueuedPart
from spoke.store.state import Cursor, Enrolment, LinkStatus

_T = TypeVar("_T")

_DAMAGED = "It was damaged on this computer's disk. Withdraw the case, and send it again."
_POLL_S = 0.05  # for parts that another thread or process has queued
_BACK_OFF_S = (0.25, 15.0)
_NOTE_EVERY_S = 0.5
_FIRST_REPORT_S = 4.0  # soon, so that readers are told the time left
_MAX_UNCONFIRMED = 64
_OFFLINE: dict[str, Any] = {"connected": False, "compared": False, "has_history": False, "sent": {}}

logger = logging.getLogger(__name__)


class Sender:
    """Keeps a connection to the hub, and sends the outbox over it."""

    def __init__(
        self,
        clinic: Clinic,
        last_priority: Callable[[LinkStatus], Priority],
        status: Callable[[], SpokeStatus],
    ) -> None:
        """`last_priority` says what may leave now, and `status` how the clinic stands."""
        self.clinic, self.last_priority, self.status = clinic, last_priority, status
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
                    problem, shut_out = describe_failure(errors.exceptions[0], session.proxy)
                if problem != self.line.problem:
                    logger.info("%s", problem)
                with contextlib.suppress(sa.exc.OperationalError):
                    await self.note(problem=problem, shut_out=shut_out, **_OFFLINE)
                delay_s = _BACK_OFF_S[0] if session.was_of_use else min(2 * delay_s, _BACK_OFF_S[1])
                await asyncio.sleep(delay_s * random.uniform(0.5, 1))
        finally:
            await self.note(problem="", **_OFFLINE)

    async def note(self, **changes: Any) -> None:
        self.line = self.line.model_copy(update=changes | {"noted_at": time.time()})
        await self.write(lambda connection: self.line.write(connection))

    async def write(self, change: Callable[[sa.Connection], _T]) -> _T:
        """In a thread, so that waiting for the disk never leaves the line idle."""

        def in_transaction() -> _T:
            with self.clinic.database.write() as connection:
                return change(connection)

        return await asyncio.to_thread(in_transaction)


class _Session:
    """One connection. It ends only by an exception."""

    def __init__(self, sender: Sender) -> None:
        self._sender, self._clinic = sender, sender.clinic
        self._wake = asyncio.Event()
        self._answers: asyncio.Queue[FromHub] = asyncio.Queue()
        self._offsets: dict[str, int] = {}
        self._unconfirmed: set[str] = set()  # parts that are all sent
        self._offered: dict[str, Part] = {}
        self._postponed = Postponed()
        self._log_so_far: list[Event] = []
        self._catching_up_to: str | None = None
        self._on_offer: tuple[str, bytes] | None = None
        self._started_at = self._heard_at = time.monotonic()
        self._status_at = 0.0
        self._confirmed_any = False
        self.proxy: Proxy | None = None

    @property
    def was_of_use(self) -> bool:
        return self._confirmed_any or self._heard_at - self._started_at > protocol.HEARTBEAT_S

    async def run(self) -> None:
        self._enrolment = enrolment = self._clinic.require_enrolment()
        self._comparison = HashComparison(enrolment.site)
        with self._clinic.database.read() as connection:
            cursor = Cursor.read(connection)
        headers = {"Authorization": f"Bearer {enrolment.credential}"}
        headers[protocol.COMPUTER_HEADER] = _computer(self._clinic.folder)
        silence_s = self._clinic.settings.silence_s
        self.proxy = proxy_for(enrolment.hub.url, self._clinic.settings.proxy)
        self._socket: ClientConnection = await connect(
            enrolment.hub.url.replace("https", "wss", 1) + protocol.PATH,
            ssl=enrolment.hub.context(),
            subprotocols=[Subprotocol(protocol.SUBPROTOCOL)],
            additional_headers=headers | ({protocol.CURSOR_HEADER: cursor.event} if cursor else {}),
            user_agent_header=None,
            compression=None,
            proxy=self.proxy.url if self.proxy else None,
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
            self._offsets, self._catching_up_to = dict(welcome.offsets), welcome.latest
            self._hub_clock_offset_s = welcome.status.clock - time.monotonic()
            await self._sender.write(partial(self._begin, welcome=welcome, cursor=cursor))
            await self._note_comparison(connected=True, problem="", shut_out=False, hub=welcome.status)
            async with asyncio.TaskGroup() as tasks:
                for work in (self._receive(), self._record(), self._transmit(), self._watch()):
                    tasks.create_task(work)
        finally:
            self._socket.transport.abort()  # a closing handshake would hang on a dead line

    def _begin(self, connection: sa.Connection, welcome: Welcome, cursor: Cursor | None) -> None:
        outbox.requeue_unlogged(connection)
        self._is_taking_over = cursor is None or cursor.is_taking_over
        self._comparison.begin(connection, welcome.digest, self._is_taking_over)
        self._is_taking_over &= not self._comparison.is_finished
        if welcome.cursor:
            Cursor(event=welcome.cursor, is_taking_over=self._is_taking_over).write(connection)

    async def _note_comparison(self, **changes: Any) -> None:
        is_caught_up = self._catching_up_to is None
        changes |= {
            "compared": is_caught_up and self._comparison.only_history_is_left,
            "has_history": is_caught_up and self._comparison.is_finished,
        }
        if any(getattr(self._sender.line, name) != value for name, value in changes.items()):
            await self._sender.note(**changes)

    async def _transmit(self) -> None:
        # The status goes first: a small frame on an empty line measures the round trip.
        await self._send(self._status())
        self._status_at = time.monotonic() + _FIRST_REPORT_S
        while True:
            self._wake.clear()
            now = time.monotonic()
            wait_s = self._pacer.wait_s(now)
            if not wait_s and now >= self._status_at:
                self._status_at = now + protocol.HEARTBEAT_S
                await self._send(self._status())
            elif not wait_s and (due := self._next(now)):
                await (self._send_chunk(due) if isinstance(due, QueuedPart) else self._send(due))
                await asyncio.sleep(0)
            else:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(wait_s, 1.0) or _POLL_S):
                        await self._wake.wait()

    def _next(self, now: float) -> QueuedPart | Record | None:
        """Return the part that has the line now, or a question for the hub."""
        comparison, queued = self._comparison, None
        with self._clinic.database.read() as connection:
            if Enrolment.read(connection) != self._enrolment:  # the queue may now be another site's
                raise UnreachableError("This computer has enrolled again.")
            if len(self._unconfirmed) < _MAX_UNCONFIRMED and not comparison.holds_back_parts:
                skip = [*self._unconfirmed, *self._postponed.part_ids(now)]
                last_priority = self._sender.last_priority(self._sender.line)
                queued = self._sender.schedule.next(connection, skip, last_priority, now)
            if comparison.is_finished:
                return queued
            is_idle = queued is None or queued.can_wait
            if (
                queued
                and comparison.doubts(queued.part.case)
                and log_copy.has_begun(connection, queued.part.case)
            ):
                comparison.hurry(queued.part.case, has_parts_to_send=True)
                queued = None
            return comparison.question(connection, is_idle) or queued

    async def _send_chunk(self, queued: QueuedPart) -> None:
        part = queued.part
        offset = self._offsets.get(part.id, 0) % part.size
        if self._on_offer is None or self._on_offer[0] != part.id:
            with self._clinic.database.read() as connection:
                body, offer = outbox.checked_body(connection, part), outbox.offer(connection, queued, offset)
            if body is None:
                await self._sender.write(partial(self._mend, part=part))
                return
            self._on_offer, self._offered[part.id] = (part.id, body), part
            await self._send(offer)
            if self._on_offer is None:  # it was confirmed at an earlier offer
                return
        chunk = Chunk(self._on_offer[1][offset : offset + self._pacer.chunk_bytes])
        self._offsets[part.id] = offset + len(chunk)
        if self._offsets[part.id] == part.size:
            self._unconfirmed.add(part.id)
            self._on_offer = None
        await self._send(chunk)

    def _mend(self, connection: sa.Connection, part: Part) -> None:
        if not outbox.body(connection, part.id) and part.id not in outbox.with_followers(connection, part):
            return  # withdrawn just now
        if part.layer:
            recovery.encode_again(connection, self._clinic.store, part.case, part.layer.picture)
        else:
            outbox.refuse(connection, part, _DAMAGED, for_good=True)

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
            match frame := await self._answers.get():
                case HubStatus():
                    if frame.policy != self._sender.line.hub.policy:
                        self._status_at = 0  # the admin waits to hear that the clinic has it
                    await self._sender.note(hub=frame)
                case Events():
                    await self._take_events(frame.events)
                case Stored() | Refused():
                    await self._take_answer(frame)
                case Digests() | CaseLog():
                    await self._compare(frame)
            self._wake.set()

    async def _take_events(self, news: tuple[Event, ...]) -> None:
        """Those of a case in doubt are passed over: its log is fetched next, and will hold them."""
        in_doubt = {str(event.case) for event in news if self._comparison.doubts(str(event.case))}

        def take(connection: sa.Connection) -> list[str]:
            if news:
                Cursor(event=news[-1].id, is_taking_over=self._is_taking_over).write(connection)
            following_on = [event for event in news if event.case and event.case not in in_doubt]
            misfits = hub_events.take_events(connection, self._clinic.store, following_on)
            # Films that were sent behind this folder's back show that it is an old copy. If that goes on once
            # it has caught up, another computer is at work, and it is for that one to finish its cases.
            return misfits + (hub_events.with_strange_films(connection, news) if self._catching_up_to else [])

        for case_id in (*in_doubt, *await self._sender.write(take)):
            self._comparison.hurry(case_id)
        if any(event.id == self._catching_up_to for event in news):
            self._catching_up_to = None
        await self._note_comparison()

    async def _take_answer(self, answer: Stored | Refused) -> None:
        if (part := self._offered.get(answer.part)) is None:
            return  # the second answer to a part that was offered twice
        self._unconfirmed.add(part.id)
        await self._sender.write(partial(hub_events.take_answer, part=part, answer=answer))
        if isinstance(answer, Refused) and answer.cause is Cause.PASSING:
            with self._clinic.database.read() as connection:
                self._postponed.add(part, outbox.with_followers(connection, part), time.monotonic())
        else:
            self._postponed.end(part)
            self._confirmed_any = True
        if self._on_offer and self._on_offer[0] == part.id:
            self._on_offer = None
        self._unconfirmed.discard(part.id)
        self._offsets.pop(part.id, None)
        del self._offered[part.id]

    async def _compare(self, answer: Digests | CaseLog) -> None:
        if isinstance(answer, Digests):
            with self._clinic.database.read() as connection:
                self._comparison.take_digests(connection, answer)
        else:
            self._log_so_far += answer.events
            if answer.more:
                return
            rest, self._log_so_far = self._log_so_far, []
            log = (answer.case, answer.agreed, rest, time.monotonic() + self._hub_clock_offset_s)
            await self._sender.write(
                lambda connection: hub_events.take_log(connection, self._clinic.store, *log)
            )
            self._comparison.agree(answer.case)
        self._is_taking_over &= not self._comparison.is_finished
        await self._note_comparison()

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

    def _status(self) -> SpokeStatus:
        of_the_line = {"rate_bps": self._rate_bps(), "policy": self._sender.line.hub.policy.tag}
        return self._sender.status().model_copy(update=of_the_line)


def _computer(folder: Path) -> str:
    """Return a tag that differs for a copy of the data folder, whether here or on another computer."""
    place = f"{platform.node()} {folder.resolve()} {folder.stat().st_ino}"
    return protocol.sha256(place.encode(errors="replace"))[:8]
