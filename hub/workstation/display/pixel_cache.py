"""The pictures held in memory: those on the screen first, then those that may be next. None goes to disk."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hub.workstation.display.pixels import DecodePlan, Pixels, decode, level_for_zoom
from hub.workstation.display.sheets import Sheet, SheetKey
from shared.errors import TelemammoError

MEMORY_BYTES = 800_000_000  # five exams of four native films
THUMBNAIL_PX = 160
_RETRY_S = 1.0
_WORKERS = 2  # one fetches while the other decodes

_log = logging.getLogger(__name__)

Fetch = Callable[[str, str, int], bytes]
"""From a case's id, a picture's, and the bytes of it that the hub is said to hold, to its codestream."""


class DecodeRequest(NamedTuple):
    """A sheet that is wanted, and how finely."""

    sheet: Sheet
    plan: DecodePlan
    """Made beforehand, since workers must not read a case that events are changing."""
    level: int
    urgent: bool
    settle_for: DecodePlan | None = None

    @property
    def size_bytes(self) -> float:
        return 2 * 4 / 3 * self.sheet.picture.rows * self.sheet.picture.columns / 4**self.level

    def is_met_by(self, pixels: Pixels | None) -> bool:
        return bool(pixels and pixels.plan in (self.plan, self.settle_for) and pixels.finest <= self.level)


class PixelCache:
    """Fetches and decodes sheets on threads of its own, and holds those that are wanted."""

    def __init__(self, fetch: Fetch, changed: Callable[[], object]) -> None:
        """`changed` is called from a worker's thread."""
        self._fetch, self._changed = fetch, changed
        self._turn = threading.Condition()
        self._held: dict[SheetKey, Pixels] = {}
        self._failed: dict[SheetKey, tuple[float, str]] = {}
        self._requests: list[DecodeRequest] = []
        self._busy: set[SheetKey] = set()
        self._closed = False
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, name="pixel cache", daemon=True).start()

    def pixels(self, sheet: Sheet) -> Pixels | None:
        return self._held.get(sheet.key)

    def failure(self, sheet: Sheet) -> str:
        return self._failed.get(sheet.key, (0, ""))[1]

    @property
    def is_idle(self) -> bool:
        with self._turn:
            return not any(self._unmet())

    def want(
        self,
        on_screen: Iterable[tuple[Sheet, int]],
        near: Iterable[Sheet],
        next_up: Iterable[Sheet],
        thumbnails: Iterable[Sheet] = (),
    ) -> None:
        """Say which sheets to hold, and let the rest go.

        They are those on screen, with the halvings at which they show; the open case's others; other cases'; and
        those of which a thumbnail is enough.
        """
        showing = sorted(on_screen, key=lambda each: each[1])
        finest = {sheet.key: level for sheet, level in reversed(showing)}
        sheets = {sheet.key: sheet for sheet, _ in showing}
        # An empty frame gets the quick picture first, and the one with large regions in it after.
        requests = [
            _quick(sheet, finest[key], True)
            for key, sheet in sheets.items()
            if key not in self._held
            or self._held[key].finest >= max(_thumbnail_level(sheet), finest[key] + 1)
        ]
        requests += [
            DecodeRequest(sheet, DecodePlan.of(sheet), finest[key], True) for key, sheet in sheets.items()
        ]
        spare = [DecodeRequest(sheet, DecodePlan.of(sheet), 0, False) for sheet in sheets.values()]
        small = [_quick(sheet, _thumbnail_level(sheet), False) for sheet in thumbnails]
        ahead = [*small, *(_quick(sheet, 0, False) for sheet in (*near, *next_up))]
        spare += [request for request in ahead if request.sheet.key not in sheets]
        spare.sort(
            key=lambda request: request.plan != DecodePlan.of(request.sheet, quick=True)
        )  # originals take seconds
        room = MEMORY_BYTES - sum(request.size_bytes for request in requests[-len(sheets) :])
        for request in spare:
            if (room := room - request.size_bytes) > 0:
                requests.append(request)
        with self._turn:
            self._requests = [request for request in requests if request.plan.received.layers]
            self._let_go()
            self._turn.notify_all()

    def close(self, wait_s: float = 0) -> None:
        """Wait, if the process is about to end: a thread that is cut off inside OpenCV aborts it."""
        with self._turn:
            self._closed, self._requests = True, []
            self._let_go()
            self._turn.notify_all()
            self._turn.wait_for(lambda: not self._busy, wait_s)

    def _let_go(self) -> None:
        needed: dict[SheetKey, int] = {}
        for request in self._requests:
            needed[request.sheet.key] = min(request.level, needed.get(request.sheet.key, request.level))
        self._held = {key: pixels.down_to(needed[key]) for key, pixels in self._held.items() if key in needed}
        self._failed = {key: failure for key, failure in self._failed.items() if key in needed}

    def _unmet(self) -> Iterable[DecodeRequest]:
        return (
            request for request in self._requests if not request.is_met_by(self._held.get(request.sheet.key))
        )

    def _next(self) -> DecodeRequest | None:
        """Work ahead is done one sheet at a time, and only while the screen waits for nothing."""
        for request in self._unmet():
            key = request.sheet.key
            is_due = self._failed.get(key, (0, ""))[0] <= time.monotonic()
            if is_due and key not in self._busy and (request.urgent or not self._busy):
                return request
        return None

    def _work(self) -> None:
        while True:
            with self._turn:
                while not self._closed and (request := self._next()) is None:
                    self._turn.wait(_RETRY_S)
                if self._closed or request is None:
                    return
                self._busy.add(request.sheet.key)
            self._grant(request)
            if not self._closed:
                self._changed()

    def _grant(self, request: DecodeRequest) -> None:
        key, outcome, problem = request.sheet.key, None, ""
        earlier = self._held.get(key)
        known = earlier.codestreams if earlier else {}
        try:
            data = {part: known.get(part) or self._fetch(key[0], *part) for part in request.plan.parts}
            if not self._closed:
                outcome = decode(request.plan, data, request.sheet, request.level, earlier)
        except TelemammoError as error:
            problem = str(error)
        except Exception as error:  # such as MemoryError: the thread must live, and the sheet be tried again
            _log.exception("A picture could not be decoded.")
            is_memory = isinstance(error, MemoryError)
            problem = f"{'Out of memory' if is_memory else 'This picture could not be shown'}. Trying again…"
        with self._turn:
            self._busy.remove(key)
            if outcome:
                self._held[key] = outcome
                self._failed.pop(key, None)
            else:
                self._failed[key] = time.monotonic() + _RETRY_S, problem
            self._let_go()
            self._turn.notify_all()


def _thumbnail_level(sheet: Sheet) -> int:
    return level_for_zoom(THUMBNAIL_PX / max(sheet.picture.shape))


def _quick(sheet: Sheet, level: int, urgent: bool) -> DecodeRequest:
    return DecodeRequest(
        sheet, DecodePlan.of(sheet, quick=True), level, urgent, settle_for=DecodePlan.of(sheet)
    )
