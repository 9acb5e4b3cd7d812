"""Many spokes in one process. Each speaks the real protocol, with the real pacer capped at modem speed.

They send layers that were compressed beforehand, so that the cores are left to the hub.
"""

import asyncio
import contextlib
import itertools
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from shared import VERSION
from shared.cases import events
from shared.cases.patients import Patient
from shared.imaging import layering
from shared.imaging.pictures import Image
from shared.record import Record, new_id
from shared.wire import protocol
from shared.wire.protocol import Ack, Batch, Chunk, Events, Layer, Offer, Part, Refused, SpokeStatus, Stored
from spoke.link.pacing import FRAMING_BYTES, Pacer
from telemammo.link_emulator import MODEM

Exam = list[tuple[Image, layering.Layered]]


@dataclass
class Spoke:
    credential: str
    cursor: str
    delays_s: list[float]
    """Where it notes how long each reader's message took. A message's text is the time that it was sent."""
    case_id: str = ""
    has_case: bool = False
    has_message: bool = False
    sent_bytes: int = 0
    took_s: float = 0
    offered: dict[str, str] = field(default_factory=dict)
    confirmed: dict[str, str] = field(default_factory=dict)

    @property
    def slowdown(self) -> float:
        """Until the hub confirmed the last part, against the time that the line alone needs."""
        return self.took_s / (self.sent_bytes * 8 / MODEM.up_bps) - 1

    async def run(self, url: str, tls: ssl.SSLContext, exam: Exam, start_at: float, stop_at: float) -> None:
        """One view after another, ending with the part that is in hand at `stop_at`."""
        await asyncio.sleep(start_at - time.monotonic())
        self._pacer, self._wake = Pacer(2 * MODEM.round_trip_s, cap_bps=MODEM.up_bps), asyncio.Event()
        async with connect(
            url.replace("https", "wss") + protocol.PATH,
            ssl=tls,
            subprotocols=[Subprotocol(protocol.SUBPROTOCOL)],
            additional_headers={
                "Authorization": f"Bearer {self.credential}",
                protocol.CURSOR_HEADER: self.cursor,
            },
            compression=None,
            proxy=None,
            ping_interval=None,
            open_timeout=60,
        ) as socket:
            self._socket: ClientConnection = socket
            started = self._status_at = time.monotonic()
            async with asyncio.TaskGroup() as tasks:
                receiving = tasks.create_task(self._receive())
                for part, body in self._parts(exam):
                    await self._send_part(part, body)
                    if time.monotonic() > stop_at:
                        break
                while len(self.confirmed) < len(self.offered):
                    await self._woken(1)
                self.took_s = time.monotonic() - started
                receiving.cancel()

    def _parts(self, exam: Exam) -> Iterator[tuple[Part, bytes]]:
        for number in itertools.count():
            self.case_id, self.has_case = new_id(), False
            patient = Patient(id=f"L-{number}-{self.case_id[:6]}", name="Load^Phantom")
            yield self._batch(events.Opened(details=events.Details(patient=patient, exam_date=date.today())))
            for image, layered in exam:
                yield self._batch(events.ImageAdded(image=image))
                for index, (body, stage) in enumerate(zip(layered.layers, layered.stages, strict=True)):
                    yield self._part(body, Layer(picture=image.id, index=index, stage=stage))

    def _batch(self, fact: events.ClinicPayload) -> tuple[Part, bytes]:
        return self._part(protocol.pack(Batch(facts=(fact,))))

    def _part(self, body: bytes, layer: Layer | None = None) -> tuple[Part, bytes]:
        return Part(
            id=new_id(), case=self.case_id, size=len(body), sha256=protocol.sha256(body), layer=layer
        ), body

    async def _send_part(self, part: Part, body: bytes) -> None:
        self.offered[part.id], offset = part.sha256, 0
        await self._send(Offer(part=part))
        while offset < len(body):
            while wait_s := self._pacer.wait_s(time.monotonic()):
                await self._woken(min(wait_s, 1))
            if time.monotonic() > self._status_at:
                self._status_at += protocol.HEARTBEAT_S
                await self._send(SpokeStatus(version=VERSION, rate_bps=int(self._pacer.typical_rate * 8)))
            if self.has_message and part.layer:
                self.has_message = False
                message, text = self._batch(events.Message(text=str(time.monotonic())))
                self.offered[message.id] = message.sha256
                for frame in (Offer(part=message), Chunk(text), Offer(part=part, offset=offset)):
                    await self._send(frame)
            chunk = Chunk(body[offset : offset + self._pacer.chunk_bytes])
            offset += len(chunk)
            await self._send(chunk)

    async def _send(self, frame: Chunk | Record) -> None:
        data = protocol.write(frame)
        self._pacer.sent(len(data), time.monotonic())
        self.sent_bytes += len(data) + FRAMING_BYTES
        await self._socket.send(data)

    async def _woken(self, within_s: float) -> None:
        self._wake.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                await self._wake.wait()

    async def _receive(self) -> None:
        while True:
            match frame := protocol.read_from_hub(await self._socket.recv(decode=False)):
                case Ack():
                    self._pacer.acknowledged(frame, time.monotonic())
                case Stored():
                    self.confirmed[frame.part] = frame.sha256
                case Refused():
                    self.confirmed[frame.part] = frame.reason
                case Events():
                    for event in frame.events:
                        self.has_case |= event.case == self.case_id
                        if isinstance(event.fact, events.Message) and event.origin is events.Origin.READER:
                            self.delays_s.append(time.monotonic() - float(event.fact.text))
            self._wake.set()
