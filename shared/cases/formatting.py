"""Quantities and states in the words that every screen uses."""

from collections.abc import Iterable
from datetime import date, datetime

from shared.cases.case import Summary
from shared.cases.events import CadState


def duration(seconds: float) -> str:
    """Return a length of time in its most readable unit, like "5 min"."""
    if seconds < 90:
        return f"{max(0, round(seconds))} s"
    if seconds < 90 * 60:
        return f"{round(seconds / 60)} min"
    return f"{round(seconds / 3600)} h" if seconds < 48 * 3600 else f"{round(seconds / 86_400)} days"


def moment(at: datetime) -> str:
    """Return a local time, with its date unless that is today's."""
    local = at.astimezone()
    return f"{local:%H:%M}" if local.date() == date.today() else f"{local:%Y-%m-%d %H:%M}"


def rate(bps: float) -> str:
    """Return a line's speed, like "34 kbit/s"."""
    return f"{bps / 1000:.0f} kbit/s" if bps < 1e6 else f"{bps / 1e6:.1f} Mbit/s"


def size(size_bytes: float) -> str:
    """Return a size, like "1.2 MB"."""
    if size_bytes < 1e6:
        return f"{size_bytes / 1e3:.0f} kB"
    return f"{size_bytes / 1e6:.1f} MB" if size_bytes < 1e9 else f"{size_bytes / 1e9:.1f} GB"


def count(number: int, noun: str) -> str:
    """Return a number with its noun, like "2 views"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def joined(parts: Iterable[str | None]) -> str:
    """On one line, less the empty ones."""
    return " · ".join(filter(None, parts))


def cad(summary: Summary) -> str:
    """Return how far a case's CAD has come, in words."""
    if summary.cad is not CadState.DONE:
        return f"CAD {summary.cad.replace('_', ' ')}"
    return f"CAD: {count(summary.marks, 'mark') if summary.marks else 'no marks'}"
