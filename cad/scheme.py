"""A scheme is a choice of stages, together with the numbers that they were trained to."""

from abc import abstractmethod
from collections.abc import Callable, Sequence

from numpy.typing import NDArray

from cad.candidates import Candidate, Features, Sighting
from cad.classifiers import Decision
from cad.models import Models
from cad.preprocessing import Film
from shared.record import Record


class Scheme(Record):
    decision: Decision = Decision(slope=1, offset=0, threshold=0.5)

    @abstractmethod
    def sight(self, film: Film, models: Models) -> Sighting:
        """Prescreen, segment and describe: the stages that need only one image."""

    @abstractmethod
    def judge(self, sightings: Sequence[Sighting]) -> None:
        """Score, pair and fuse the candidates of one exam."""


Classifier = Callable[[Sequence[Features]], NDArray]


def score_each(sightings: Sequence[Sighting], classifier: Classifier) -> None:
    """Score every candidate by its own features."""
    rescore({each: each.features for sighting in sightings for each in sighting.candidates}, classifier)


def rescore(rows: dict[Candidate, Features], classifier: Classifier) -> None:
    for candidate, score in zip(rows, classifier(list(rows.values())).tolist(), strict=True):
        candidate.score = score
