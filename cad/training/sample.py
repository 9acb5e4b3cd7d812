"""Candidates found on labelled exams, and which of them are lesions."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Calibration
from cad.dataset import LabelledImage, by_exam
from cad.pairing import Pair, pair_by_nipple_distance
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme
from cad.training.discriminants import FeatureTable, logistic
from shared.datasets.lesions import LesionRow
from shared.imaging.marks import MarkKind

AnyScheme = TypeVar("AnyScheme", bound=Scheme)
MEDIUM_PER_FILM, HIGH_PER_FILM = 0.1, 0.025
"""False marks of at least this grade on a normal film. A four-view exam gets four times as many."""


def score_at_rate(views: Sequence[ViewCandidates], marks_per_film: float) -> float:
    """Return the score that this many candidates a film reach."""
    scores = sorted(each.score for view in views for each in view.candidates)
    return scores[-min(max(round(marks_per_film * len(views)), 1), len(scores))]


class CandidateSample:
    """The candidates of labelled exams, from which the later stages are trained."""

    def __init__(
        self,
        cases: list[LabelledImage],
        kind: MarkKind,
        detect_candidates: Callable[[LabelledImage, PreprocessedImage], ViewCandidates],
    ) -> None:
        self.exams: list[list[ViewCandidates]] = []
        self.lesions: dict[Candidate, LesionRow] = {}
        self.areas_mm2: list[float] = []
        for exam in by_exam(cases):
            self.exams.append([])
            for case in exam:
                film = PreprocessedImage(case.read())
                self.areas_mm2.append(film.area_mm2)
                self.exams[-1].append(view := detect_candidates(case, film))
                for candidate in view.candidates:
                    for lesion in case.lesions_of(kind):
                        if lesion.needs_mark and lesion.holds(film.to_source(candidate.centre_mm)):
                            self.lesions[candidate] = lesion

    @property
    def candidates(self) -> list[Candidate]:
        return [candidate for exam in self.exams for view in exam for candidate in view.candidates]

    def truth(self, candidates: Iterable[Candidate]) -> NDArray[np.bool_]:
        return np.array([candidate in self.lesions for candidate in candidates], bool)

    def table(self, rows: dict[Candidate, Features], names: Sequence[str]) -> FeatureTable:
        return FeatureTable(list(rows.values()), self.truth(rows), names)

    def pairs(self, exams: Iterable[list[ViewCandidates]]) -> tuple[list[Pair], list[bool]]:
        """Return every pair in `exams`, and whether both of its candidates are lesions."""
        pairs = [pair for exam in exams for pair in pair_by_nipple_distance(exam)]
        return pairs, [all(candidate in self.lesions for candidate in pair.candidates) for pair in pairs]

    def calibrate(self, scheme: AnyScheme, false_marks_per_film: float) -> AnyScheme:
        """Return `scheme` with scores that are chances, and a threshold that shows this many on a normal film."""
        normal = self.normal_exams()
        for exam in self.exams + normal:
            scheme.score_exam(exam)
        fitted = logistic(self.table({each: {"score": each.score} for each in self.candidates}, ["score"]))
        scale = Calibration(slope=fitted.weights["score"], offset=fitted.offset, threshold=0)
        views = [view for exam in normal for view in exam]
        rates = {"threshold": false_marks_per_film, "medium": MEDIUM_PER_FILM, "high": HIGH_PER_FILM}
        limits = {name: scale.chance(score_at_rate(views, rate)) for name, rate in rates.items()}
        return scheme.model_copy(update={"decision": scale.model_copy(update=limits)})

    def normal_exams(self) -> list[list[ViewCandidates]]:
        """Return a copy of each exam less the candidates on its lesions, which stands in for a normal one."""

        def false_only(view: ViewCandidates) -> ViewCandidates:
            kept = [replace(each, partner=None) for each in view.candidates if each not in self.lesions]
            return replace(view, candidates=kept)

        return [list(map(false_only, exam)) for exam in self.exams]
