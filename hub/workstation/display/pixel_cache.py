"""The pictures held in memory: those on the screen first, then those that may be next. None goes to disk."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from hub.workstation.display.pixels import Pixels, Recipe, develop
from hub.workstation.display.sheets import Sheet, SheetKey
from shared.errors import TelemammoError

MEMORY_BYTES = 800_000_000  # five exams of four native films
_RETRY_S = 1.0
_WORKERS = 2  # one fetches while the other decodes

Fetch = Callable[[str, str], tuple[bytes, int]]


class Wish(NamedTuple):
    sheet: Sheet
    recipe: Recipe
    """Made beforehand, since workers must not read a case that events are changing."""
    halvings: int
    urgent: bool
    settle_for: Recipe | None = None

    @property
    def size_bytes(self) -> float:
        return 2 * 4 / 3 * self.sheet.picture.rows * self.sheet.picture.columns / 4**self.halvings

    def is_met_by(self, pixels: Pixels | None) -> bool:
        return bool(
            pixels and pixels.recipe in (self.recipe, self.settle_for) and pixels.finest <= self.halvings
        )


class Lightbox:
    def __init__(self, fetch: Fetch, changed: Callable[[], object]) -> None:
        """`changed` is called from a worker's thread."""
        self._fetch, self._changed = fetch, changed
        self._turn = threading.Condition()
        self._held: dict[SheetKey, Pixels] = {}
        self._failed: dict[SheetKey, tuple[float, str]] = {}
        self._wishes: list[Wish] = []
        self._busy: set[SheetKey] = set()
        self._closed = False
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, name="lightbox", daemon=True).start()

    def pixels(self, sheet: Sheet) -> Pixels | None:
        return self._held.get(sheet.key)

    def failure(self, sheet: Sheet) -> str:
        return self._failed.get(sheet.key, (0, ""))[1]

    @property
    def is_idle(self) -> bool:
        with self._turn:
            return not any(self._unmet())

    def want(
        self, on_screen: Iterable[tuple[Sheet, int]], near: Iterable[Sheet], next_up: Iterable[Sheet]
    ) -> None:
        """Sheets with the halvings at which they show; the open case's others; other cases'. The rest is let go."""
        showing = sorted(on_screen, key=lambda each: each[1])
        finest = {sheet.key: halvings for sheet, halvings in reversed(showing)}
        sheets = {sheet.key: sheet for sheet, _ in showing}
        # An empty frame gets the quick picture first, and the one with large regions in it after.
        wishes = [_quick(sheet, finest[key], True) for key, sheet in sheets.items() if key not in self._held]
        wishes += [Wish(sheet, Recipe.of(sheet), finest[key], True) for key, sheet in sheets.items()]
        spare = [Wish(sheet, Recipe.of(sheet), 0, False) for sheet in sheets.values()]
        spare += [_quick(sheet, 0, False) for sheet in (*near, *next_up) if sheet.key not in sheets]
        spare.sort(
            key=lambda wish: wish.recipe != Recipe.of(wish.sheet, quick=True)
        )  # originals take seconds
        room = MEMORY_BYTES - sum(wish.size_bytes for wish in wishes[-len(sheets) :])
        for wish in spare:
            if (room := room - wish.size_bytes) > 0:
                wishes.append(wish)
        with self._turn:
            self._wishes = [wish for wish in wishes if wish.recipe.received.layers]
            self._let_go()
            self._turn.notify_all()

    def close(self, wait_s: float = 0) -> None:
        """Wait, if the process is about to end: a thread that is cut off inside OpenCV aborts it."""
        with self._turn:
            self._closed, self._wishes = True, []
            self._let_go()
            self._turn.notify_all()
            self._turn.wait_for(lambda: not self._busy, wait_s)

    def _let_go(self) -> None:
        needed: dict[SheetKey, int] = {}
        for wish in self._wishes:
            needed[wish.sheet.key] = min(wish.halvings, needed.get(wish.sheet.key, wish.halvings))
        self._held = {key: pixels.down_to(needed[key]) for key, pixels in self._held.items() if key in needed}
        self._failed = {key: failure for key, failure in self._failed.items() if key in needed}

    def _unmet(self) -> Iterable[Wish]:
        return (wish for wish in self._wishes if not wish.is_met_by(self._held.get(wish.sheet.key)))

    def _next(self) -> Wish | None:
        """Work ahead is done one sheet at a time, and only while the screen waits for nothing."""
        for wish in self._unmet():
            key = wish.sheet.key
            is_due = self._failed.get(key, (0, ""))[0] <= time.monotonic()
            if is_due and key not in self._busy and (wish.urgent or not self._busy):
                return wish
        return None

    def _work(self) -> None:
        while True:
            with self._turn:
                while not self._closed and (wish := self._next()) is None:
                    self._turn.wait(_RETRY_S)
                if self._closed or wish is None:
                    return
                self._busy.add(wish.sheet.key)
            self._grant(wish)
            if not self._closed:
                self._changed()

    def _grant(self, wish: Wish) -> None:
        key, outcome, problem = wish.sheet.key, None, ""
        earlier = self._held.get(key)
        known = earlier.codestreams if earlier else {}
        try:
            data = {part: known.get(part) or self._fetch(key[0], part[0])[0] for part in wish.recipe.parts}
            if not self._closed:
                outcome = develop(wish.recipe, data, wish.sheet.greyscale, wish.halvings, earlier)
        except TelemammoError as error:
            problem = str(error)
        with self._turn:
            self._busy.remove(key)
            if outcome:
                self._held[key] = outcome
                self._failed.pop(key, None)
            else:
                self._failed[key] = time.monotonic() + _RETRY_S, problem
            self._let_go()
            self._turn.notify_all()


def _quick(sheet: Sheet, halvings: int, urgent: bool) -> Wish:
    return Wish(sheet, Recipe.of(sheet, quick=True), halvings, urgent, settle_for=Recipe.of(sheet))
