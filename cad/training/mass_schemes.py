"""Training each mass scheme's classifiers on a sample of candidates."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from cad.classifiers import Linear, Split, as_matrix
from cad.masses.schemes import (
    Adaptive,
    Dual,
    HeatMap,
    Pittsburgh,
    Single,
    TwoViewDual,
    among_rivals,
    both_opinions,
    shortlist,
)
from cad.masses.two_view import NO_PARTNER, cross_correlation, learned_fusion, pair_evidence, wei_fusion
from cad.names import MassScheme
from cad.scheme import Scheme, rescore
from cad.training.discriminants import (
    FeatureTable,
    discriminant,
    evolved_perceptron,
    logistic,
    perceptron,
    stepwise_discriminant,
)
from cad.training.sample import CandidateSample, score_at_rate

FALSE_MARKS_PER_FILM = 0.3
"""Marks are shown down to this rate, which leaves a margin under the aim of 0.35 on normal films."""
DEFAULT_FALSE_MARKS_PER_FILM = 0.37
"""The default's rate is that of one network, out of fold. The networks together put fewer on normal films."""
SUBTLE = (1, 2, 3)
"""Wei's subtle masses were those on prior films. CBIS-DDSM has no priors, so its lowest ratings stand in."""
ZHENG_INDICES = ("topography.size_x_contrast", "topography.conspicuity", "topography.layer3_circularity")
PAIR_FEATURES = ("weaker", "stronger", "mismatch_mm", "size_mismatch", "correlation")


def fit_pittsburgh_schemes(sample: CandidateSample, generations: int) -> Iterator[tuple[MassScheme, Scheme]]:
    """Yield Pittsburgh's first scheme and Zheng's adaptive one."""
    rng = np.random.default_rng(0)
    rows = {candidate: candidate.features for candidate in sample.candidates}
    names = list(next(iter(rows.values()), ()))
    linear = Pittsburgh(discriminant=stepwise_discriminant(sample.table(rows, names)))
    yield MassScheme.PITTSBURGH, sample.calibrate(linear, FALSE_MARKS_PER_FILM)
    first, second, third = (_split(sample, index, names, rng, generations) for index in ZHENG_INDICES)
    yield MassScheme.ADAPTIVE, sample.calibrate(Adaptive(splits=(first, second, third)), FALSE_MARKS_PER_FILM)


def fit_wei_schemes(sample: CandidateSample) -> Iterator[tuple[MassScheme, Scheme]]:
    """Yield Wei's three systems. The two-view one comes last, since it cuts the sample to five candidates a view."""
    names = list(next((candidate.features for candidate in sample.candidates), ()))
    dual = _dual(sample, names, np.random.default_rng(0))
    yield MassScheme.SINGLE, sample.calibrate(Single(discriminant=dual.average), FALSE_MARKS_PER_FILM)
    yield MassScheme.DUAL, sample.calibrate(dual, FALSE_MARKS_PER_FILM)
    yield MassScheme.TWO_VIEW_DUAL, sample.calibrate(_two_view(sample, dual, names), FALSE_MARKS_PER_FILM)


def _dual(sample: CandidateSample, names: list[str], rng: Generator) -> Dual:
    def system(subtle: bool) -> Linear:
        rows = {
            each: each.features
            for each in sample.candidates
            if each not in sample.lesions or (sample.lesions[each].subtlety in SUBTLE) == subtle
        }
        if sample.truth(rows).sum() < 2:  # a table with no ratings: both systems learn from every mass
            rows = {each: each.features for each in sample.candidates}
        # Fisher's weights suit the middle of each class. A regression's suit the few regions that get marks.
        return logistic(sample.table(rows, list(stepwise_discriminant(sample.table(rows, names)).weights)))

    average, subtle = system(subtle=False), system(subtle=True)
    opinions = both_opinions(average, subtle, [each.features for each in sample.candidates])
    merge = perceptron(FeatureTable(opinions, sample.truth(sample.candidates), ["average", "subtle"]), 3, rng)
    return Dual(average=average, subtle=subtle, merge=merge)


def _two_view(sample: CandidateSample, dual: Dual, names: list[str]) -> TwoViewDual:
    for exam in sample.exams:
        shortlist(dual, exam)
    pairs, truth = sample.pairs(sample.exams)
    described = [pair.features() for pair in pairs]
    paired_names = ["mismatch_mm", *(f"{how}_{name}" for how in ("mean", "difference") for name in names)]
    similarity = stepwise_discriminant(FeatureTable(described, truth, paired_names))
    least = np.min(similarity(described) * [cross_correlation(pair) for pair in pairs])
    scale = abs(0.95 * NO_PARTNER / least)
    weights = {name: scale * weight for name, weight in similarity.weights.items()}
    similarity = Linear(weights=weights, offset=scale * similarity.offset)
    rows = {each: row for exam in sample.exams for each, row in wei_fusion(exam, similarity).items()}
    final = discriminant(sample.table(rows, ["single_view", "fusion"]))
    scores = as_matrix(list(rows.values()), ["single_view", "fusion"])
    slope, offset = np.polyfit(scores[:, 0], scores[:, 1], 1)
    usual = Linear(weights={"single_view": slope}, offset=offset)
    return TwoViewDual(dual=dual, similarity=similarity, final=final, usual_fusion=usual)


def _split(sample: CandidateSample, index: str, names: list[str], rng: Generator, generations: int) -> Split:
    low, high = np.quantile([mass.features[index] for mass in sample.lesions], [1 / 3, 2 / 3]).tolist()
    thirds: list[dict] = [{}, {}, {}]
    for each in sample.candidates:
        thirds[np.digitize(each.features[index], (low, high))][each] = each.features
    first, second, third = (
        evolved_perceptron(sample.table(rows, names), rng, generations) for rows in thirds
    )
    return Split(index=index, limits=(low, high), networks=(first, second, third))


def fit_default(sample: CandidateSample, networks: tuple[str, ...]) -> HeatMap:
    """Stack on `sample`, in which each film was seen only by a network that was not trained on it.

    Every training film has a mass, so each exam also counts once without it. Otherwise the stages would learn
    to trust any film's best peak.
    """
    normal = sample.normal_exams()
    exams = sample.exams + normal
    alone = among_rivals([view for exam in exams for view in exam])
    lone = logistic(sample.table(alone, ["heat", "behind_best"]))
    rescore(alone, lone)
    pairs, truth = sample.pairs(exams)
    one_lesion = logistic(FeatureTable([pair_evidence(pair) for pair in pairs], truth, PAIR_FEATURES))
    rows = {each: row for exam in exams for each, row in learned_fusion(exam, one_lesion).items()}
    final = _tempered(logistic(sample.table(rows, ["single_view", "support"])))
    # The two kinds of score share one threshold. Shift one, so that it gives each the same rate of false marks.
    lone_limit = score_at_rate([view for exam in normal for view in exam], DEFAULT_FALSE_MARKS_PER_FILM)
    rescore(rows, final)
    paired = [view for exam in normal for view in exam if any(each in rows for each in view.candidates)]
    shift = lone_limit - score_at_rate(paired, DEFAULT_FALSE_MARKS_PER_FILM)
    final = Linear(weights=final.weights, offset=final.offset + shift)
    scheme = HeatMap(networks=networks, discriminant=lone, one_lesion=one_lesion, final=final)
    return sample.calibrate(scheme, DEFAULT_FALSE_MARKS_PER_FILM)


def _tempered(final: Linear) -> Linear:
    """Halfway back to the single view's score. In full, fusion hides the masses that only one view shows."""
    weights = {name: (weight + (name == "single_view")) / 2 for name, weight in final.weights.items()}
    return Linear(weights=weights, offset=final.offset / 2)
