"""A slow line on loopback: a TCP relay with a rate, a delay and one queue for all of its connections."""

import asyncio
import contextlib
import re
import socket
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from shared.errors import InputError

QUEUE_BYTES = 32_000
_SEGMENT_BYTES = 1460


class Swing:
    """How a line's rate varies: a cycle of steps, each some seconds at a share of the full rate."""

    def __init__(self, *steps: tuple[float, float]) -> None:
        self._times = np.cumsum([0, *(seconds for seconds, _ in steps)])
        self._work = np.cumsum([0, *(seconds * share for seconds, share in steps)])
        self.mean_share = float(self._work[-1] / self._times[-1])

    def work_by(self, moment: float) -> float:
        """Return what the line could have carried by this moment, in seconds at the full rate."""
        cycles, rest = divmod(moment, self._times[-1])
        return float(cycles * self._work[-1] + np.interp(rest, self._times, self._work))

    def after(self, start: float, work_s: float) -> float:
        """Return when the line has carried what takes `work_s` at the full rate."""
        cycles, rest = divmod(self.work_by(start) + work_s, self._work[-1])
        return float(cycles * self._times[-1] + np.interp(rest, self._work, self._times))


STEADY = Swing((1, 1))


@dataclass(frozen=True)
class LineSpeed:
    """Rates are of TCP payload."""

    up_bps: float
    down_bps: float
    round_trip_s: float
    swing: Swing = STEADY

    @property
    def mean_up_bps(self) -> float:
        return self.up_bps * self.swing.mean_share

    @classmethod
    def named(cls, name: str) -> "LineSpeed":
        name = name.strip().lower()
        if speed := _NAMED.get(name):
            return speed
        found = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmg])(?:bit/s|bps)?", name)
        if not found or (bps := float(found[1]) * 1000 ** ("kmg".index(found[2]) + 1)) < 1000:
            raise InputError(f"--link {name!r} is not a line. Give 33.6k, 256k, mobile, lan or a rate.")
        return cls(bps, bps, 0.25 if bps < 1e6 else 0.05)


MODEM = LineSpeed(33_600, 53_000, 0.25)
SATELLITE = LineSpeed(256_000, 256_000, 0.7)
LAN = LineSpeed(1e9, 1e9, 0.0005)
# Each minute has two stalls of 3 s, and a fall straight from 200 to 20 kbit/s.
_MOBILE_SHARES = (0.5, 0.8, 1, 1, 0.1, 0.1, 0.3, 0.6, 0, 0.6, 1, 0.7, 0.4, 0.2, 0.1, 0.5, 0.9, 0.4, 0, 0.2)
MOBILE = LineSpeed(200_000, 200_000, 0.2, Swing(*((3, share) for share in _MOBILE_SHARES)))
_NAMED = {
    "33.6k": MODEM,
    "modem": MODEM,
    "256k": SATELLITE,
    "satellite": SATELLITE,
    "mobile": MOBILE,
    "lan": LAN,
}


@dataclass
class Direction:
    """One way along the line. Times are on the monotonic clock."""

    rate_bps: float
    swing: Swing = STEADY
    carried_bytes: int = 0
    free_at: float = 0.0
    busy: list[tuple[float, float]] = field(default_factory=list)
    """Each stretch in which it was sending."""
    meddle: Callable[[bytes], bytes | None] = bytes
    """Applied to what passes, to damage it, swallow it or, with None, close this way alone."""

    def meddle_once(self, meddle: Callable[[bytes], bytes | None]) -> None:
        def once(data: bytes) -> bytes | None:
            self.meddle = bytes
            return meddle(data)

        self.meddle = once

    def enqueue(self, size: int) -> float:
        """When the last of these bytes will have left."""
        start = max(time.monotonic(), self.free_at)
        joined = self.busy.pop()[0] if self.busy and start == self.free_at else start
        self.free_at = self.sent_by(start, size)
        self.busy.append((joined, self.free_at))
        self.carried_bytes += size
        return self.free_at

    def sent_by(self, start: float, size: int) -> float:
        """Return when these bytes will have left, if they have the line from `start`."""
        return self.swing.after(start, size * 8 / self.rate_bps)

    def busy_share(self, start: float, stop: float) -> float:
        """Return what it carried between these moments, as a share of what it could have."""
        work = self.swing.work_by
        used = sum(max(0, work(min(end, stop)) - work(max(begin, start))) for begin, end in self.busy)
        return used / (work(stop) - work(start))


class LinkEmulator:
    """A context manager. Connections to `port` reach `target_port` on loopback."""

    def __init__(self, speed: LineSpeed, target_port: int) -> None:
        self.speed, self.target_port = speed, target_port
        self.up, self.down = Direction(speed.up_bps, speed.swing), Direction(speed.down_bps, speed.swing)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self.url = f"https://127.0.0.1:{self.port}"
        self._relays: set[asyncio.Task] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="line", daemon=True)

    def __enter__(self) -> Self:
        self._server = self._loop.run_until_complete(asyncio.start_server(self._accept, sock=self._listener))
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def cut(self) -> None:
        """Drop every connection, and what is on its way."""

        async def drop() -> None:
            for relay in self._relays:
                relay.cancel()
            await asyncio.gather(*self._relays, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(drop(), self._loop).result()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(near_writer), contextlib.suppress(OSError, ExceptionGroup):
            near_writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.sleep(self.speed.round_trip_s)  # TCP's own handshake
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.target_port)
            with contextlib.closing(far_writer):
                async with asyncio.TaskGroup() as tasks:
                    for reader, writer, direction in (
                        (near_reader, far_writer, self.up),
                        (far_reader, near_writer, self.down),
                    ):
                        on_the_way: asyncio.Queue[tuple[float, bytes | None]] = asyncio.Queue()
                        tasks.create_task(self._take(reader, direction, on_the_way))
                        tasks.create_task(self._deliver(on_the_way, writer))

    async def _take(
        self, reader: asyncio.StreamReader, direction: Direction, on_the_way: asyncio.Queue
    ) -> None:
        # A fast line is modelled in larger pieces and with a longer queue, or the timer would set its rate.
        piece_bytes = max(_SEGMENT_BYTES, int(direction.rate_bps / 8 * 0.002))
        queue_s = max(QUEUE_BYTES * 8 / direction.rate_bps, 0.02)
        delay_s = self.speed.round_trip_s / 2
        while data := await reader.read(piece_bytes):
            on_the_way.put_nowait((direction.enqueue(len(data)) + delay_s, direction.meddle(data)))
            await asyncio.sleep(direction.swing.after(direction.free_at, -queue_s) - time.monotonic())
        on_the_way.put_nowait((max(direction.free_at, time.monotonic()) + delay_s, None))

    async def _deliver(self, on_the_way: asyncio.Queue, writer: asyncio.StreamWriter) -> None:
        while True:
            due, data = await on_the_way.get()
            await asyncio.sleep(due - time.monotonic())
            if data is None:
                writer.write_eof()
                return
            writer.write(data)
            await writer.drain()
