"""When the workstation calls its reader, and with what words. None of them is about a patient."""

import time
from collections.abc import Callable

from shared.cases import formatting

REPEAT_S = 60


class Bell:
    """Rings once for each new waiting patient or message, and every minute while anyone is overdue."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._arrivals: int | None = None
        self._rang_at = -float("inf")

    def restart(self) -> None:
        """Arrivals will be counted from another start, as after signing in or locking."""
        self._arrivals = None

    def notice(self, arrivals: int, waiting: int, unread: int, overdue: int) -> str:
        """Return what to ring for now, or nothing. `arrivals` grows whenever a patient or a message comes."""
        is_new = self._arrivals is not None and arrivals > self._arrivals
        self._arrivals = arrivals
        if not (is_new or (overdue and self._clock() - self._rang_at >= REPEAT_S)):
            return ""
        self._rang_at = self._clock()
        words = [
            f"{formatting.count(waiting, 'patient')} waiting" if waiting else "",
            f"{overdue} overdue" if overdue else "",
            formatting.count(unread, "unread message") if unread else "",
        ]
        return formatting.joined(words) or "A case needs a radiologist"
