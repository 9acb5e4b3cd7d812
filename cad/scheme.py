"""A scheme is a choice of stages, together with the numbers that they were trained to."""

from abc import abstractmethod
from collections.abc import Sequence

from cad.candidates import Sighting
from cad.classifiers import Decision
from cad.film import Film
from cad.models import Models
from shared.record import Record


class Scheme(Record):
    decision: Decision = Decision(slope=1, offset=0, threshold=0.5)

    @abstractmethod
    def sight(self, film: Film, models: Models) -> Sighting:
        """Prescreen, segment and describe: the stages that need only one image."""

    @abstractmethod
    def judge(self, sightings: Sequence[Sighting]) -> None:
        """Score, pair and fuse the candidates of one exam."""
