"""Training the last stage of the cluster scheme on a sample of candidates."""

import numpy as np

from cad.classifiers import Calibration
from cad.clusters.scheme import Clusters
from cad.training.discriminants import logistic
from cad.training.sample import CandidateSample

FEATURES = ("heat", "log_count")
BREAST_MM2 = 15_000
"""A typical breast's area on a film."""
THRESHOLD, MEDIUM, HIGH = 0.142, 0.3, 0.7
"""Crops cannot tell the rate on whole films. These were chosen on films of women who have only a mass."""


def fit_clusters(sample: CandidateSample, networks: tuple[str, ...]) -> Clusters:
    # A lesion's box is loose, and its weaker candidates are mostly grain, so only the best one counts.
    best = {sample.lesions[each]: each for each in sorted(sample.lesions, key=lambda each: each.score)}
    counted = [each for each in sample.candidates if each not in sample.lesions] + list(best.values())
    discriminant = logistic(sample.table({each: each.features for each in counted}, FEATURES))
    # A whole film has more room for false clusters than a crop has, and the odds fall by as much.
    offset = -max(np.log(BREAST_MM2 / np.mean(sample.areas_mm2)), 0)
    decision = Calibration(slope=1, offset=offset, threshold=THRESHOLD, medium=MEDIUM, high=HIGH)
    return Clusters(networks=networks, discriminant=discriminant, decision=decision)
