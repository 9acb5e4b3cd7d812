"""The bodies of the routes for closing a case and for a locked workstation."""

from typing import Self

from pydantic import Field

from shared.cases.formatting import count, duration, joined
from shared.record import Record


class PacsHolding(Record):
    """How many of a case's current views one PACS has accepted."""

    pacs: str
    originals: int
    others: int
    """Compressed copies, reports, and objects from before a correction."""
    archived: int = 0
    """Of the originals, those that it has taken charge of by storage commitment."""


class Whereabouts(Record):
    """Where a case's originals are. A final interpretation needs them."""

    views: int
    originals_at_hub: int
    holdings: tuple[PacsHolding, ...] = ()

    def __str__(self) -> str:
        if not self.originals_at_hub:
            lines = ["No original has reached the hub: they are still at the clinic."]
        else:
            lines = [f"The hub has {self.originals_at_hub} of {count(self.views, 'original')}."]
        for each in self.holdings:
            others = f", and {count(each.others, 'other object')} (compressed copies or reports)"
            held = f"{each.originals} of {count(self.views, 'original')}"
            lines.append(f"{each.pacs} has {held}{others if each.others else ''}.")
            if each.archived:
                lines.append(f"It has archived {count(each.archived, 'original')}.")
        if not self.holdings:
            lines.append("Nothing has gone to a PACS.")
        return " ".join(lines)


class CountsToken(Record):
    """A bearer token that reads `WaitingCounts` and nothing else."""

    token: str = Field(repr=False)


class WaitingCounts(Record):
    """All that a locked workstation may know. It names no patient and no site."""

    waiting: int
    longest_wait_s: float
    overdue: int
    unread: int
    """Messages from clinics."""
    arrivals: int
    """Grows whenever a patient starts to wait or a clinic writes."""

    def has_news_since(self, before: Self) -> bool:
        return self.arrivals > before.arrivals or self.waiting > before.waiting

    def __str__(self) -> str:
        unread = count(self.unread, "unread message") if self.unread else ""
        if not self.waiting:
            return joined(["Nobody is waiting", unread])
        waiting = f"{count(self.waiting, 'patient')} waiting, the longest for {duration(self.longest_wait_s)}"
        return joined([waiting, f"{self.overdue} overdue" if self.overdue else "", unread])
