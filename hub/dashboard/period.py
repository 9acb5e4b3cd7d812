"""The days and the site that a page's figures are for."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from fastapi import Depends, Query
from pydantic import BeforeValidator

from hub.access.sites import Site
from hub.cases.cycle_stats import Selection
from hub.dashboard.dependencies import TheSettings, TheSites
from shared.record import Id

QUICK_DAYS = {"Today": 1, "7 days": 7, "30 days": 30, "90 days": 90, "Year": 365}
_EARLIEST, _LATEST = date(2000, 1, 1), date(2200, 1, 1)

_Blank = BeforeValidator(lambda value: value or None)  # as a form sends a field that was left empty
MaybeId = Annotated[Id | None, _Blank, Query()]
MaybeDate = Annotated[date | None, _Blank, Query()]


@dataclass(frozen=True)
class Period:
    """A choice of days and a site. Both days are included, by the hub's time zone."""

    zone: tzinfo | None
    sites: list[Site]
    """All that there are to choose from."""
    today: date
    first: date
    last: date
    site: str | None
    waiting: bool

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def selection(self) -> Selection:
        return Selection(
            self._start(self.first), self._start(self.last + timedelta(1)), self.site, self.waiting
        )

    def query(self, **changes: Any) -> str:
        chosen = {
            "first": self.first,
            "last": self.last,
            "site": self.site,
            "waiting": self.waiting and "yes",
        }
        return urlencode({name: value for name, value in (chosen | changes).items() if value})

    def quick(self) -> list[tuple[str, str, bool]]:
        """The words, the query and whether it is the present choice, for each of QUICK_DAYS."""
        starts = {words: self.today - timedelta(days - 1) for words, days in QUICK_DAYS.items()}
        return [
            (words, self.query(first=first, last=self.today), (first, self.today) == (self.first, self.last))
            for words, first in starts.items()
        ]

    def slices(self) -> tuple[list[float], list[str], Literal["hour", "day", "week", "quarter"]]:
        """The edges of up to a few hundred slices of time, a label for each slice, and how long one is."""
        if self.days == 1:
            edges = [self._start(self.first, hour) for hour in range(24)]
            return [*edges, self.selection.until], [f"{hour:02}:00" for hour in range(24)], "hour"
        step = 1 if self.days <= 92 else 7 if self.days <= 1100 else 91
        starts = [self.first + timedelta(offset) for offset in range(0, self.days, step)]
        labels = [f"{day:%b %Y}" if step > 7 else f"{day.day} {day:%b}" for day in starts]
        edges = [*map(self._start, starts), self.selection.until]
        return edges, labels, "day" if step == 1 else "week" if step == 7 else "quarter"

    def __str__(self) -> str:
        site = next((site.name for site in self.sites if site.id == self.site), "all sites")
        return f"{self.first} to {self.last}, {site}{', those who waited' if self.waiting else ''}"

    def _start(self, day: date, hour: int = 0) -> float:
        return start_of(day, self.zone, hour)


def start_of(day: date, zone: tzinfo | None, hour: int = 0) -> float:
    """Return the seconds since 1970 at which a day, or one of its hours, starts."""
    return datetime.combine(day, time(hour), zone).timestamp()


def clamped(day: date) -> date:
    """Return the nearest day that every platform can count from."""
    return min(max(day, _EARLIEST), _LATEST)


def _period(
    settings: TheSettings,
    sites: TheSites,
    first: MaybeDate = None,
    last: MaybeDate = None,
    site: MaybeId = None,
    waiting: bool = False,
) -> Period:
    today = datetime.now(settings.time_zone).date()
    last = clamped(last or today)
    first = clamped(first or last - timedelta(29))
    return Period(settings.time_zone, sites.all(), today, min(first, last), max(first, last), site, waiting)


ThePeriod = Annotated[Period, Depends(_period)]
