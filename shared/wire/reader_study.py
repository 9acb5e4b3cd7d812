"""What passes between the hub and a reader in a study. None of it says who the patient is."""

from enum import StrEnum

from pydantic import Field

from shared.cases.case import Case
from shared.imaging.marks import MarkKind
from shared.record import Id, Record

MAX_FINDINGS = 20  # in one case


class ReaderTask(StrEnum):
    """What a study asks of its readers."""

    FINDINGS = "findings"
    """Click each finding and rate it."""
    RECALL = "recall"
    """Say whether the patient would be recalled."""


class StudyProgress(Record):
    """How one reader stands in one study."""

    study: Id
    name: str
    task: ReaderTask
    done: int
    total: int
    wait_s: float = 0
    """How long the minimum gap keeps back every case that is left."""


class Assignment(Record):
    """The next case that a reader has to read in a study."""

    offer: StudyProgress
    case: Case | None
    """None while there is nothing to read. Its id, and those of its images, serve for this one reading."""


class StudyFinding(Record):
    """A place that a reader marked in a study."""

    image: Id
    kind: MarkKind
    x: float
    y: float
    score: float = Field(ge=0, le=1)
    """The reader's confidence that it is there."""


class Rating(Record):
    """A reader's whole answer on one case: the findings, or the recall, as the task is."""

    findings: tuple[StudyFinding, ...] = Field((), max_length=MAX_FINDINGS)
    recall: bool | None = None
