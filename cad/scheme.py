"""A scheme is a choice of stages, together with the numbers that they were trained to."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Calibration
from cad.models import Models
from cad.preprocessing import PreprocessedImage
from shared.record import Record


class Scheme(Record):
    """A way to find one kind of lesion, with its trained numbers."""

    decision: Calibration = Calibration(slope=1, offset=0, threshold=0.5)

    @abstractmethod
    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        """Prescreen, segment and describe: the stages that need only one image."""

    @abstractmethod
    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        """Score, pair and fuse the candidates of one exam."""


Classifier = Callable[[Sequence[Features]], NDArray]


def score_each(views: Sequence[ViewCandidates], classifier: Classifier) -> None:
    """Score every candidate by its own features."""
    rescore({each: each.features for view in views for each in view.candidates}, classifier)


def rescore(rows: dict[Candidate, Features], classifier: Classifier) -> None:
    """Set each candidate's score to what `classifier` makes of its row."""
    for candidate, score in zip(rows, classifier(list(rows.values())).tolist(), strict=True):
        candidate.score = score
