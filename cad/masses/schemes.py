"""The mass schemes. docs/cad.md compares them."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, Sighting
from cad.classifiers import Linear, Perceptron, Split
from cad.masses.regions import sight_by_filtering, sight_by_heat_map
from cad.masses.two_view import learned_fusion, wei_fusion
from cad.models import Models
from cad.preprocessing import Film
from cad.scheme import Scheme, rescore, score_each

WEI_CANDIDATES = 5
"""How many of a view's candidates go on to Wei's two-view analysis."""


class SingleView(Scheme):
    """Scores each candidate by its own features. The Pittsburgh prescreen finds them."""

    def sight(self, film: Film, models: Models) -> Sighting:
        return sight_by_filtering(film)

    @abstractmethod
    def score(self, rows: Sequence[Features]) -> NDArray: ...

    def judge(self, sightings: Sequence[Sighting]) -> None:
        score_each(sightings, self.score)


class Discriminant(SingleView):
    """One linear discriminant: Pittsburgh's first scheme, or Wei's single system, by its features."""

    discriminant: Linear

    def score(self, rows: Sequence[Features]) -> NDArray:
        return self.discriminant(rows)


class Adaptive(SingleView):
    """Zheng's nine networks: the mean of three scores, each from the network for the region's own third."""

    splits: tuple[Split, Split, Split]

    def score(self, rows: Sequence[Features]) -> NDArray:
        return np.mean([split(rows) for split in self.splits], axis=0)


class Dual(SingleView):
    """Wei's dual system: a discriminant for average masses and one for subtle ones, merged by a network."""

    average: Linear
    subtle: Linear
    merge: Perceptron

    def score(self, rows: Sequence[Features]) -> NDArray:
        return self.merge(both_opinions(self.average, self.subtle, rows))


class TwoViewDual(Scheme):
    """Wei's whole system: the dual system, then two-view analysis of each view's best five."""

    dual: Dual
    similarity: Linear
    final: Linear
    usual_fusion: float
    """The mean fusion score in training. A lone view gets it, and so neither gains nor loses."""

    def sight(self, film: Film, models: Models) -> Sighting:
        return self.dual.sight(film, models)

    def judge(self, sightings: Sequence[Sighting]) -> None:
        shortlist(self.dual, sightings)
        rows = {
            candidate: {"single_view": candidate.score, "fusion": self.usual_fusion}
            for sighting in sightings
            for candidate in sighting.candidates
        } | wei_fusion(sightings, self.similarity)
        rescore(rows, self.final)


class HeatMap(Scheme):
    """The default: convolutional networks prescreen and score, then the two views vouch for each other."""

    networks: tuple[str, ...]
    discriminant: Linear
    one_lesion: Linear
    final: Linear

    def sight(self, film: Film, models: Models) -> Sighting:
        return sight_by_heat_map(film, [models.network(name) for name in self.networks])

    def judge(self, sightings: Sequence[Sighting]) -> None:
        rescore(among_rivals(sightings), self.discriminant)
        rows = learned_fusion(sightings, self.one_lesion)
        rescore(rows, self.final)


def among_rivals(sightings: Sequence[Sighting]) -> dict[Candidate, Features]:
    """Each candidate's heat, and how far that is behind the best on its film. Busy tissue peaks in many places."""
    rows: dict[Candidate, Features] = {}
    for sighting in sightings:
        heats = {candidate: candidate.features["heat"] for candidate in sighting.candidates}
        rows |= {
            each: {"heat": heat, "behind_best": max(heats.values()) - heat} for each, heat in heats.items()
        }
    return rows


def both_opinions(average: Linear, subtle: Linear, rows: Sequence[Features]) -> list[Features]:
    return [{"average": one, "subtle": other} for one, other in zip(average(rows), subtle(rows), strict=True)]


def shortlist(dual: Dual, sightings: Sequence[Sighting]) -> None:
    dual.judge(sightings)
    for sighting in sightings:
        sighting.keep_best(WEI_CANDIDATES)
