"""Finding the cases in which the clinic's copy of the log differs from the hub's, most urgent first.

When the two digests of the site agree, there is nothing to do. Otherwise the spoke asks for the digests of ever
longer prefixes of case ids, only where they differ, and fetches each differing case from where its logs part.
"""

from collections import deque
from enum import IntEnum

import sqlalchemy as sa

from shared.wire.protocol import Compare, Digests, Fetch
from spoke.store import log_copy

_ASKED_AT_ONCE = 8
_OPEN_CASES = "open"  # stands among the prefixes for the question that has none


class _Rank(IntEnum):
    BLOCKING = 0
    """The case has parts to send, which must follow whatever the hub has lost of it."""
    LIVE = 1
    OPEN = 2
    KNOWN = 3
    HISTORY = 4
    """This computer has never held it."""


class HashComparison:
    """The state of one connection's comparison. Subjects are case ids, or prefixes of them."""

    def __init__(self, site_id: str) -> None:
        self._site_id = site_id
        self._ranks: dict[str, _Rank] = {}
        self._counts = dict.fromkeys(_Rank, 0)
        self._queues: dict[_Rank, deque[str]] = {rank: deque() for rank in _Rank}
        self._asked: set[str] = set()
        self._agreed: set[str] = set()

    def begin(self, connection: sa.Connection, hub_digest: int, is_taking_over: bool) -> None:
        if log_copy.digest(connection, self._site_id) == hub_digest:
            return
        for case_id in log_copy.half_sent(connection, self._site_id):
            self._want(case_id, _Rank.BLOCKING)
        if is_taking_over:
            self._want(_OPEN_CASES, _Rank.LIVE)
        self._want("", _Rank.KNOWN)

    @property
    def is_finished(self) -> bool:
        return not self._ranks

    @property
    def only_history_is_left(self) -> bool:
        return len(self._ranks) == self._counts[_Rank.HISTORY]

    @property
    def holds_back_parts(self) -> bool:
        return self._counts[_Rank.BLOCKING] > 0

    def doubts(self, case_id: str) -> bool:
        """Return whether the two copies of a case may differ, so that a new event cannot simply be added."""
        if case_id in self._ranks:
            return True
        return case_id not in self._agreed and any(case_id[:length] in self._ranks for length in range(16))

    def hurry(self, case_id: str, has_parts_to_send: bool = False) -> None:
        """Fetch a case next, because something is happening to it."""
        self._want(case_id, _Rank.BLOCKING if has_parts_to_send else _Rank.LIVE)

    def question(self, connection: sa.Connection, line_is_idle: bool) -> Compare | Fetch | None:
        """Return what to ask now. History comes a case at a time, so that no answer waits long behind it."""
        for rank, queue in self._queues.items():
            while queue and (self._ranks.get(queue[0]) is not rank or queue[0] in self._asked):
                queue.popleft()
            if rank is _Rank.HISTORY and (self._asked or not line_is_idle):
                return None
            if queue and len(self._asked) < _ASKED_AT_ONCE:
                self._asked.add(subject := queue.popleft())
                if len(subject) == 16:
                    return Fetch(case=subject, checkpoints=log_copy.checkpoints(connection, subject))
                return Compare(prefix=None if subject == _OPEN_CASES else subject)
        return None

    def take_digests(self, connection: sa.Connection, answer: Digests) -> None:
        if answer.prefix is None:
            for case_id, digest in answer.digests.items():
                if log_copy.digest(connection, self._site_id, case_id) != digest:
                    self._want(case_id, _Rank.OPEN)
            self._settle(_OPEN_CASES)
            return
        length = 16 if answer.of_cases else len(answer.prefix) + 1
        ours = log_copy.branches(connection, self._site_id, answer.prefix, length)
        for subject in sorted(ours.keys() | answer.digests.keys()):
            if ours.get(subject) != answer.digests.get(subject):
                self._want(subject, _Rank.KNOWN if subject in ours else _Rank.HISTORY)
        self._settle(answer.prefix)

    def agree(self, case_id: str) -> None:
        """Note that the clinic has taken the hub's log of a case."""
        self._agreed.add(case_id)
        self._settle(case_id)

    def _want(self, subject: str, rank: _Rank) -> None:
        before = self._ranks.get(subject)
        if before is None or rank < before:
            if before is not None:
                self._counts[before] -= 1
            self._ranks[subject] = rank
            self._counts[rank] += 1
            self._queues[rank].append(subject)

    def _settle(self, subject: str) -> None:
        self._asked.discard(subject)
        if (rank := self._ranks.pop(subject, None)) is not None:
            self._counts[rank] -= 1
