"""The cluster scheme: find single calcifications, group them, score each group, and pair the views."""

from collections.abc import Sequence

from cad.candidates import ViewCandidates
from cad.classifiers import Linear
from cad.clusters.contrast import PIXEL_MM
from cad.clusters.grouping import find_clusters
from cad.models import Models, Network
from cad.nipple import find_nipple
from cad.pairing import TOLERANCE_MM, match_partners, pair_by_nipple_distance
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme, score_each

FINE_ENOUGH_MM = 0.14
"""The coarsest pixel that shows a calcification's shape."""
COARSE_LOGITS_PER_MM = 25
"""Beyond that, dust looks like calcifications. This much less heat gives 0.2 marks a normal film at 0.2 mm."""
LOGITS_PER_RANK = 1.5
"""A cluster loses this much for each stronger one on its film. Calcifications in many places are nearly always
vascular or otherwise benign, and where they are not, the first mark has already brought the reader's eye."""
COARSEST_MM = 0.21
"""Calcifications are lost in larger pixels, so a coarser image is not searched for them."""


class Clusters(Scheme):
    """A network finds calcifications and scores their groups, and a regression gives each group its chance."""

    networks: tuple[str, ...]
    discriminant: Linear

    def detect_candidates(self, film: PreprocessedImage, models: Models) -> ViewCandidates:
        return cluster_candidates(film, [models.network(name) for name in self.networks])

    def score_exam(self, views: Sequence[ViewCandidates]) -> None:
        """A partner adds nothing to the score: there were no whole films with clusters to learn that from."""
        score_each(views, self.discriminant)
        for view in views:
            for rank, each in enumerate(sorted(view.candidates, key=lambda each: -each.score)):
                each.score -= LOGITS_PER_RANK * rank
        pairs = pair_by_nipple_distance(views)
        merits = [
            min(self.decision.chance(each.score) for each in pair.candidates)
            * (1 - pair.mismatch_mm / TOLERANCE_MM / 2)
            for pair in pairs
        ]
        match_partners(pairs, merits, least=self.decision.threshold / 4)


def cluster_candidates(film: PreprocessedImage, networks: Sequence[Network]) -> ViewCandidates:
    """Return the clusters on one film, described but not yet scored."""
    candidates = find_clusters(film.plane(PIXEL_MM), networks) if film.pixel_mm <= COARSEST_MM else []
    for each in candidates:
        each.features["heat"] -= COARSE_LOGITS_PER_MM * max(0, film.pixel_mm - FINE_ENOUGH_MM)
    return ViewCandidates(film.image.label, find_nipple(film.plane(1), film.view), candidates)
