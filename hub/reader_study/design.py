"""A reader study: its cases, readers and modes, and the order in which each reader meets them."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from shared.imaging.geometry import Spacing
from shared.imaging.views import ViewLabel
from shared.record import Id, Record, new_id, one_line
from shared.wire.protocol import sha256
from shared.wire.reader_study import ReaderTask

# The Pittsburgh studies had up to 310 cases, seven readers and five modes.
MAX_CASES, MAX_READERS, MAX_MODES = 500, 20, 8


class Plan(Record):
    """What the admin chooses first."""

    name: Annotated[str, one_line(64, min_length=1)]
    task: ReaderTask
    cases: tuple[Id, ...] = Field(max_length=MAX_CASES)
    readers: tuple[str, ...] = Field(max_length=MAX_READERS)
    gap_days: float = Field(10, ge=0, le=365)  # the cueing paper's
    seed: int = Field(1, ge=0, lt=10**9)


class StudyImage(Record):
    """One image of a study."""

    case: Id
    image: Id
    file: str
    """What the tables call it."""
    label: ViewLabel
    spacing: Spacing | None
    rows: int
    columns: int

    def holds(self, x: float, y: float) -> bool:
        return -1 <= x <= self.columns and -1 <= y <= self.rows


class Mode(Record):
    """One way in which every case is read."""

    name: Annotated[str, one_line(40, min_length=1)]
    cues: int | None
    """How many there are in all; None for the mode that has no CAD."""
    from_cad: bool = False
    """Its cues are the marks that came with the cases, and not a table's."""


class Study(Plan):
    """A study's design, and what its admin has done to it since."""

    id: Id = Field(default_factory=new_id)
    created_at: float
    seq: int
    """The log's head when the films were listed."""
    films: tuple[StudyImage, ...]
    modes: tuple[Mode, ...] = ()
    started: bool = False
    ended: bool = False
    """The admin stopped it before every reading was done."""
    dropped_readers: tuple[str, ...] = ()
    outcomes: dict[Id, bool] = Field(default_factory=dict)
    """Whether each case was recalled clinically, as uploaded."""

    def is_open_to(self, reader: str) -> bool:
        return not self.ended and reader not in self.dropped_readers

    def order(self, reader: int) -> Iterator[tuple[str, int]]:
        """Each case and mode, for the reader with that number.

        The cases are dealt into a group for each mode. A round goes through the groups, each in a mode of its
        own, and a Latin square moves the modes on from reader to reader and from round to round. So every round
        has each mode equally often, and a case's readings lie a round apart.
        """
        count = len(self.modes)
        dealt = self._shuffled(self.cases, "groups")
        for round_ in range(count):
            shift = (round_ + 1) // 2 * (1 if round_ % 2 else -1)  # Williams's 0, 1, -1, 2, ...
            for group in range(count):
                for case in self._shuffled(dealt[group::count], f"{reader}/{round_}"):
                    yield case, (reader + group + shift) % count

    def _shuffled(self, cases: tuple[str, ...], occasion: str) -> tuple[str, ...]:
        """By a digest, which no version of any library changes."""
        return tuple(sorted(cases, key=lambda case: sha256(f"{self.seed}/{occasion}/{case}".encode())))
