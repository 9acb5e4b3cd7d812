"""The mass schemes. docs/cad.md compares them."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Linear, Perceptron, Split
from cad.masses.regions import candidates_by_convergence, candidates_by_filtering, candidates_by_heat_map
from cad.masses.two_view import learned_fusion, wei_fusion
from cad.models import Models
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme, rescore, score_each

WEI_CANDIDATES = 5
"""How many of a view's candidates go on to Wei's two-view analysis."""


class SingleView(Scheme):
    """Scores each candidate by its own features."""

    @abstractmethod
    def score(self, rows: Sequence[Features]) -> NDArray: ...

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        score_each(views, self.score)


class _ByFiltering(SingleView):
    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return candidates_by_filtering(film)


class _ByConvergence(SingleView):
    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return candidates_by_convergence(film)


class _Discriminant(SingleView):
    discriminant: Linear

    def score(self, rows: Sequence[Features]) -> NDArray:
        return self.discriminant(rows)


class Pittsburgh(_ByFiltering, _Discriminant):
    """Pittsburgh's first scheme: one linear discriminant on topographic features."""


class Single(_ByConvergence, _Discriminant):
    """Wei's single system: one linear discriminant, trained on average masses."""


class Adaptive(_ByFiltering):
    """Zheng's nine networks: the mean of three scores, each from the network for the region's own third."""

    splits: tuple[Split, Split, Split]

    def score(self, rows: Sequence[Features]) -> NDArray:
        return np.mean([split(rows) for split in self.splits], axis=0)


class Dual(_ByConvergence):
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
    usual_fusion: Linear
    """The fusion score that goes with a single-view score. A lone view gets it, and so neither gains nor loses."""

    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return self.dual.detect_candidates(film, models)

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        shortlist(self.dual, views)
        alone = {each: {"single_view": each.score} for view in views for each in view.candidates}
        usual = self.usual_fusion(list(alone.values()))
        rows = {
            each: row | {"fusion": fusion} for (each, row), fusion in zip(alone.items(), usual, strict=True)
        }
        rows |= wei_fusion(views, self.similarity)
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
    """Return each candidate's score from both of Wei's discriminants."""
    return [{"average": one, "subtle": other} for one, other in zip(average(rows), subtle(rows), strict=True)]


def shortlist(dual: Dual, views: Sequence[ViewCandidates]) -> None:
    """Score the candidates by the dual system, and keep each view's best few."""
    dual.score_exam(views)
    for view in views:
        view.keep_best(WEI_CANDIDATES)
