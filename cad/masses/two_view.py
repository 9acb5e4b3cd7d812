"""How much a candidate's partner in the other view vouches for it."""

from collections.abc import Sequence

import cv2
import numpy as np

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Linear, sigmoid
from cad.pairing import Pair, best_of_pairs, match_partners, opposite_views, pair_by_nipple_distance

SEARCH_MM = 1
"""Half the side of the square over which Wei slides one view's region on the other."""
NO_PARTNER = -2.0
"""Wei's penalty. Training scales the similarity so that this is just under the least fusion score."""


def cross_correlation(pair: Pair) -> float:
    """The best correlation of the box around the CC candidate with the MLO view around its partner."""
    size_mm = np.ptp(pair.candidates[0].outline_mm, axis=0)
    patches = []
    for candidate, view, spare_mm in zip(pair.candidates, pair.views, (0, 2 * SEARCH_MM), strict=True):
        plane = view.plane
        assert plane is not None
        size = np.ceil((size_mm + spare_mm) / plane.pixel_mm).astype(int) + 2
        centre = candidate.centre_mm / plane.pixel_mm - 0.5
        patches.append(cv2.getRectSubPix(plane.tissue, size.tolist(), centre.tolist()))
    return float(cv2.matchTemplate(patches[1], patches[0], cv2.TM_CCOEFF_NORMED).max())


def with_other_view(views: Sequence[ViewCandidates]) -> list[Candidate]:
    """The candidates whose breast was also seen from the other direction."""
    seen_twice = {view for pair in opposite_views(views) for view in pair}
    return [candidate for view in views if view in seen_twice for candidate in view.candidates]


def wei_fusion(views: Sequence[ViewCandidates], similarity: Linear) -> dict[Candidate, Features]:
    """Pair the views, and give the two inputs of Wei's last discriminant for all but lone views."""
    pairs = pair_by_nipple_distance(views)
    alike = similarity([pair.features() for pair in pairs])
    match_partners(pairs, alike, least=0)
    fusion = best_of_pairs(pairs, alike * [cross_correlation(pair) for pair in pairs])
    return {
        candidate: {"single_view": candidate.score, "fusion": fusion.get(candidate, NO_PARTNER)}
        for candidate in with_other_view(views)
    }


def pair_evidence(pair: Pair) -> Features:
    """Return the features that tell whether a pair is one lesion."""
    first, second = pair.candidates
    return pair.features() | {
        "weaker": min(first.score, second.score),
        "stronger": max(first.score, second.score),
        "size_mismatch": abs(np.log(first.radius_mm / second.radius_mm)),
        "correlation": cross_correlation(pair),
    }


def learned_fusion(views: Sequence[ViewCandidates], one_lesion: Linear) -> dict[Candidate, Features]:
    """Pair the views, and give each candidate that has another view the chance of its likeliest pair."""
    pairs = pair_by_nipple_distance(views)
    chances = sigmoid(one_lesion([pair_evidence(pair) for pair in pairs]))
    match_partners(pairs, chances, least=0.1)
    support = best_of_pairs(pairs, chances)
    return {
        candidate: {"single_view": candidate.score, "support": np.sqrt(support.get(candidate, 0))}
        for candidate in with_other_view(views)
    }
