"""The mass schemes. docs/cad.md compares them."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Linear, Perceptron, Split
from cad.masses.regions import candidates_by_filtering, candidates_by_heat_map
from cad.masses.two_view import learned_fusion, wei_fusion
from cad.models import Models
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme, rescore, score_each

WEI_CANDIDATES = 5
"""How many of a view's candidates go on to Wei's two-view analysis."""


class SingleView(Scheme):
    """Scores each candidate by its own features. The Pittsburgh prescreen finds them."""

    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return candidates_by_filtering(film)

    @abstractmethod
    def score(self, rows: Sequence[Features]) -> NDArray: ...

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        score_each(views, self.score)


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

    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return self.dual.detect_candidates(film, models)

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        shortlist(self.dual, views)
        rows = {
            candidate: {"single_view": candidate.score, "fusion": self.usual_fusion}
            for view in views
            for candidate in view.candidates
        } | wei_fusion(views, self.similarity)
        rescore(rows, self.final)


class HeatMap(Scheme):
    """The default: convolutional networks prescreen and score, then the two views vouch for each other."""

    networks: tuple[str, ...]
    discriminant: Linear
    one_lesion: Linear
    final: Linear

    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return candidates_by_heat_map(film, [models.network(name) for name in self.networks])

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        rescore(among_rivals(views), self.discriminant)
        rows = learned_fusion(views, self.one_lesion)
        rescore(rows, self.final)


def among_rivals(views: Sequence[ViewCandidates]) -> dict[Candidate, Features]:
    """Each candidate's heat, and how far that is behind the best on its film. Busy tissue peaks in many places."""
    rows: dict[Candidate, Features] = {}
    for view in views:
        heats = {candidate: candidate.features["heat"] for candidate in view.candidates}
        rows |= {
            each: {"heat": heat, "behind_best": max(heats.values()) - heat} for each, heat in heats.items()
        }
    return rows


def both_opinions(average: Linear, subtle: Linear, rows: Sequence[Features]) -> list[Features]:
    return [{"average": one, "subtle": other} for one, other in zip(average(rows), subtle(rows), strict=True)]


def shortlist(dual: Dual, views: Sequence[ViewCandidates]) -> None:
    dual.score_exam(views)
    for view in views:
        view.keep_best(WEI_CANDIDATES)
