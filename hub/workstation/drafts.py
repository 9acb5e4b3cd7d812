"""What a reader has begun on a case and not sent. It outlasts another case and a lock, in memory alone."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from hub.workstation.display.presentation import Ruler
from hub.workstation.display.sheets import SheetKey
from hub.workstation.seen import Seen
from shared.cases.events import Answer, Procedures
from shared.imaging.views import ViewLabel


class ProcedureKind(Enum):
    """What sort of thing is ordered."""

    VIEW = auto()
    RETAKE = auto()
    MORE_VIEWS = auto()
    ULTRASOUND = auto()


class Procedure(NamedTuple):
    """One thing that a reader can order."""

    kind: ProcedureKind
    view: ViewLabel | None = None

    def __str__(self) -> str:
        return {
            ProcedureKind.VIEW: f"{self.view}",
            ProcedureKind.RETAKE: f"Retake {self.view}",
            ProcedureKind.MORE_VIEWS: "More views, of the technologist's choice",
            ProcedureKind.ULTRASOUND: "Ultrasound",
        }[self.kind]

    @property
    def is_whole(self) -> bool:
        """False for a retake that has no view yet."""
        return self.view is not None or self.kind is not ProcedureKind.RETAKE

    @property
    def short(self) -> str:
        """For a small button."""
        words = str(self).replace("spot compression", "spot").replace("magnification", "mag")
        return words if self.is_whole else "Retake"


@dataclass
class AnswerDraft:
    """An answer that is being put together."""

    answer: Answer | None = None
    orders: dict[Procedure, set[str]] = field(default_factory=dict)
    """Each with the findings that it was chosen for."""
    note: str = ""
    confirmed_early: bool = False
    symptoms_read: str = ""
    """The symptoms as they stood when the reader acknowledged them."""
    missing_views_reason: str = ""
    amending: bool = False
    problem: str = ""

    @property
    def procedures(self) -> Procedures:
        def views(kind: ProcedureKind) -> tuple[ViewLabel, ...]:
            return tuple(each.view for each in self.orders if each.view and each.kind is kind)

        return Procedures(
            views=views(ProcedureKind.VIEW),
            retakes=views(ProcedureKind.RETAKE),
            more_views=Procedure(ProcedureKind.MORE_VIEWS) in self.orders,
            ultrasound=Procedure(ProcedureKind.ULTRASOUND) in self.orders,
        )


@dataclass
class CaseDraft:
    """One reader's unsent work on one case."""

    answer: AnswerDraft = field(default_factory=AnswerDraft)
    rulers: dict[SheetKey, tuple[Ruler, ...]] = field(default_factory=dict)
    seen: Seen = field(default_factory=Seen)
    state: tuple[int, Procedures | None] | None = None
    """The case's revision and proposal, when the answer was last in step with it."""
    decisions: int = 0
    """How many the case had then."""
