"""Refused sign-ins, for the audit trail. A flood of them is folded into a few rows."""

import re
import threading
import time
from collections import Counter, defaultdict, deque

from hub.cases import event_log
from shared.runtime.database import Database

REFUSED = "was refused sign-in"
UNKNOWN_NAME = "An unknown name"
"""The actor where no user has the name. What was typed is not kept, since it may be a password."""
FLOOD_ROWS, FLOOD_WINDOW_S = 30, 300
"""A hub logs this many refusals one by one in that time, and counts the rest."""


def printable(address: str) -> str:
    """Return a caller's address as the log may hold it. A proxy can pass on any text."""
    return re.sub(r"[^\w.:%-]", "", address)[:45] or "this machine"


class RefusalLog:
    """Writes refused sign-ins to the hub's log."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._logged_at: deque[float] = deque(maxlen=FLOOD_ROWS)
        self._folded: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._folded_since: dict[str, float] = {}

    def add(self, user: str | None, address: str, reason: str) -> None:
        actor, address, now = user or UNKNOWN_NAME, printable(address), time.monotonic()
        with self._lock:
            if len(self._logged_at) == FLOOD_ROWS and now - self._logged_at[0] < FLOOD_WINDOW_S:
                self._folded[actor][address] += 1
                self._folded_since.setdefault(actor, now)
                return
            self._logged_at.append(now)
        with self._database.write() as connection:
            event_log.administer(connection, actor, REFUSED, f"{reason}, from {address}")

    def flush(self) -> None:
        """Log a row for each name with refusals that have only been counted."""
        with self._lock:
            if not self._folded:
                return
            with self._database.write() as connection:
                for actor, addresses in self._folded.items():
                    seconds = time.monotonic() - self._folded_since[actor]
                    named = [address for address, _ in addresses.most_common(3)]
                    others = f" and {len(addresses) - 3} more" if len(addresses) > 3 else ""
                    subject = f"{addresses.total()} more in the last {seconds:.0f} s, from {', '.join(named)}{others}"
                    event_log.administer(connection, actor, REFUSED, subject)
            self._folded.clear()
            self._folded_since.clear()
