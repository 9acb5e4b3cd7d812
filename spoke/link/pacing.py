"""How much to have in flight: enough to fill the line, never enough to fill its queue and hold up a message."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from shared.wire.protocol import MAX_CHUNK_BYTES, ProtocolError

MIN_CHUNK_BYTES = 1400
FRAMING_BYTES = 30  # a TLS 1.3 record's 22 and a masked WebSocket frame's 8
_CHUNK_S = 0.05
# What may wait in the line's queue. It is little, since a mobile line's rate can fall tenfold at once.
_QUEUE_S, _QUEUE_ROUND_TRIPS = 0.1, 0.25
_SLOW_QUEUE_S, _SLOW_QUEUE_BYTES = 0.4, 3000  # a slow line needs longer, for two chunks
_SAMPLES = 8
_MAX_LEAP = 64  # the most that one burst may raise the rate over what it has really carried


class _Flight(NamedTuple):
    size: int
    sent_at: float
    delivered: int
    """The bytes acknowledged when it left, and (next) since when."""
    since: float
    from_idle: bool


class Pacer:
    """Times are seconds on any steady clock."""

    def __init__(self, handshake_s: float, cap_bps: float | None = None) -> None:
        # TLS and the upgrade took a round trip each. If the first acknowledgements take longer, the hub was
        # slow, and their coming together says nothing of the line.
        self._longest_round_trip_s = handshake_s / 2
        self._cap = cap_bps / 8 if cap_bps else math.inf
        self._flights: deque[_Flight] = deque()
        self._in_flight = self._delivered = self._frames_acknowledged = 0
        self._since = 0.0
        self._from_idle = True
        self._least_round_trip_s = math.inf
        self._rates: deque[float] = deque(maxlen=_SAMPLES)
        self._free_at = 0.0

    @property
    def rate(self) -> float:
        """Bytes a second, or 0 until it is known."""
        return min(max(self._rates, default=0), self._cap)

    @property
    def typical_rate(self) -> float:
        """For people to read. `rate` leans high, to keep the line full."""
        return min(statistics.median(self._rates or [0]), self._cap)

    @property
    def chunk_bytes(self) -> int:
        return int(min(max(self.rate * _CHUNK_S, MIN_CHUNK_BYTES), MAX_CHUNK_BYTES))

    @property
    def oldest_sent_at(self) -> float | None:
        """When the oldest frame that is not acknowledged left."""
        return self._flights[0].sent_at if self._flights else None

    def wait_s(self, now: float) -> float:
        """0 when a frame may leave; infinite until an acknowledgement comes."""
        if self._in_flight >= max(self._window_bytes() if self._rates else 0, 2 * MIN_CHUNK_BYTES):
            return math.inf
        return max(0, self._free_at - now)

    def _window_bytes(self) -> float:
        round_trip_s = self._least_round_trip_s
        queue_s = max(
            _QUEUE_S, _QUEUE_ROUND_TRIPS * round_trip_s, min(_SLOW_QUEUE_S, _SLOW_QUEUE_BYTES / self.rate)
        )
        return self.rate * (round_trip_s + queue_s)

    def sent(self, frame_bytes: int, now: float) -> None:
        size = frame_bytes + FRAMING_BYTES
        if not self._flights:
            self._since, self._from_idle = now, True
        self._flights.append(_Flight(size, now, self._delivered, self._since, self._from_idle))
        self._in_flight += size
        # A little credit makes up for a timer that fires late.
        self._free_at = max(self._free_at, now - 0.05) + size / self._cap

    def acknowledged(self, count: int, now: float) -> None:
        frames = (count - self._frames_acknowledged) % 2**32
        if not 0 < frames <= len(self._flights):
            raise ProtocolError("The hub acknowledged frames that were not sent.")
        self._frames_acknowledged = count
        for _ in range(frames):
            flight = self._flights.popleft()
            self._in_flight -= flight.size
            self._delivered += flight.size
        self._least_round_trip_s = min(self._least_round_trip_s, now - flight.sent_at)
        carried, elapsed = self._delivered - flight.delivered, max(now - flight.since, 1e-4)
        if flight.from_idle:
            # A burst into an empty line spent one round trip carrying nothing. The rest is the line's rate,
            # which is how a satellite's is learnt from the first acknowledgements.
            round_trip_s = min(self._least_round_trip_s, self._longest_round_trip_s)
            elapsed = max(elapsed - round_trip_s, elapsed / _MAX_LEAP)
        if carried >= MIN_CHUNK_BYTES:
            self._rates.append(carried / elapsed)
        self._since, self._from_idle = now, False
