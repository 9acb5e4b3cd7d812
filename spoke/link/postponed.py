"""Parts that the hub could not take just now. Each waits with what must follow it, and all else goes on."""

from collections.abc import Collection
from dataclasses import dataclass

from shared.wire.protocol import Part

_WAIT_S = (1.0, 60.0)  # the first, doubling to the longest


@dataclass
class _Wait:
    part_ids: set[str]
    seconds: float
    until: float


class Postponed:
    """The waits of one connection, by picture or, for facts, by case."""

    def __init__(self) -> None:
        self._waits: dict[str, _Wait] = {}

    def add(self, part: Part, with_followers: Collection[str], now: float) -> None:
        wait = self._waits.get(_subject(part))
        if wait and wait.until > now:  # it was on its way behind the first
            wait.part_ids |= set(with_followers)
            return
        seconds = min(2 * wait.seconds, _WAIT_S[1]) if wait else _WAIT_S[0]
        self._waits[_subject(part)] = _Wait(set(with_followers), seconds, now + seconds)

    def end(self, part: Part) -> None:
        """Stop waiting for a picture or case of which the hub has just taken a part."""
        self._waits.pop(_subject(part), None)

    def part_ids(self, now: float) -> list[str]:
        return [part_id for wait in self._waits.values() if wait.until > now for part_id in wait.part_ids]


def _subject(part: Part) -> str:
    return part.layer.picture if part.layer else part.case
