"""Regional registration: a lesion lies about as far from the nipple in both views (Wei and others, 2009)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from cad.candidates import Candidate, Features, ViewCandidates
from shared.imaging.views import Modifier

TOLERANCE_MM = 30
"""The paper's bound on the difference in nipple distance, which held for 98% of its masses."""
CLOSE_UPS = {Modifier.MAGNIFICATION, Modifier.SPOT_COMPRESSION}


@dataclass(frozen=True, eq=False)
class Pair:
    """Two candidates, in two views of one breast, that may be one lesion."""

    candidates: tuple[Candidate, Candidate]
    views: tuple[ViewCandidates, ViewCandidates]
    mismatch_mm: float

    def features(self) -> Features:
        """The mean and the difference of each feature, and how well the two places agree."""
        first, second = (candidate.features for candidate in self.candidates)
        return (
            {"mismatch_mm": self.mismatch_mm}
            | {f"mean_{name}": (first[name] + second[name]) / 2 for name in first}
            | {f"difference_{name}": abs(first[name] - second[name]) for name in first}
        )


def opposite_views(views: Sequence[ViewCandidates]) -> list[tuple[ViewCandidates, ViewCandidates]]:
    """Each whole view from above with each whole view from the side of the same breast."""
    whole = [
        (each, each.label)
        for each in views
        if each.label and each.nipple_mm is not None and not CLOSE_UPS.intersection(each.label.modifiers)
    ]
    return [
        (first, second) if one.view.is_from_above else (second, first)
        for (first, one), (second, other) in combinations(whole, 2)
        if one.side == other.side and one.view.is_from_above != other.view.is_from_above
    ]


def pair_by_nipple_distance(views: Sequence[ViewCandidates]) -> list[Pair]:
    """Pair the candidates in opposite views that lie about as far from the nipple."""
    pairs = []
    for above, side in opposite_views(views):
        for first, second in product(above.candidates, side.candidates):
            mismatch_mm = abs(_nipple_distance_mm(first, above) - _nipple_distance_mm(second, side))
            if mismatch_mm <= TOLERANCE_MM:
                pairs.append(Pair((first, second), (above, side), mismatch_mm))
    return pairs


def _nipple_distance_mm(candidate: Candidate, view: ViewCandidates) -> float:
    assert view.nipple_mm is not None
    return float(np.linalg.norm(candidate.centre_mm - view.nipple_mm))


def best_of_pairs(pairs: Sequence[Pair], scores: Iterable[float]) -> dict[Candidate, float]:
    """Each paired candidate's highest score."""
    ranked = sorted(zip(scores, pairs, strict=True), key=lambda scored: scored[0])
    return {candidate: score for score, pair in ranked for candidate in pair.candidates}


def match_partners(pairs: Sequence[Pair], scores: Iterable[float], least: float) -> None:
    """Give candidates one partner each, the best pairs first."""
    for score, pair in sorted(zip(scores, pairs, strict=True), key=lambda scored: -scored[0]):
        first, second = pair.candidates
        if score >= least and first.partner is None and second.partner is None:
            first.partner, second.partner = second, first
