"""Candidates found on labelled exams, and which of them are lesions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import Calibration
from cad.dataset import LabelledImage, Lesion, by_exam
from cad.pairing import Pair, pair_by_nipple_distance
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme
from cad.training.discriminants import Table, logistic
from shared.imaging.marks import MarkKind

AnyScheme = TypeVar("AnyScheme", bound=Scheme)


class CandidateSample:
    def __init__(
        self,
        cases: list[LabelledImage],
        kind: MarkKind,
        detect_candidates: Callable[[LabelledImage, PreprocessedImage], ViewCandidates],
    ) -> None:
        self.exams: list[list[ViewCandidates]] = []
        self.lesions: dict[Candidate, Lesion] = {}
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

    def table(self, rows: dict[Candidate, Features], names: Sequence[str]) -> Table:
        return Table(list(rows.values()), self.truth(rows), names)

    def pairs(self) -> tuple[list[Pair], list[bool]]:
        """Every pair, and whether both of its candidates are lesions."""
        pairs = [pair for exam in self.exams for pair in pair_by_nipple_distance(exam)]
        return pairs, [all(candidate in self.lesions for candidate in pair.candidates) for pair in pairs]

    def calibrate(self, scheme: AnyScheme, false_marks_per_film: float) -> AnyScheme:
        """`scheme` with scores that are chances, and the threshold that shows this many on a normal film."""
        for exam in self.exams:
            scheme.score_exam(exam)
        fitted = logistic(self.table({each: {"score": each.score} for each in self.candidates}, ["score"]))
        decision = Calibration(slope=fitted.weights["score"], offset=fitted.offset, threshold=0)
        false = sorted(decision.chance(score) for score in self._scores_if_normal(scheme))
        allowed = round(false_marks_per_film * sum(map(len, self.exams)))
        threshold = false[-min(max(allowed, 1), len(false))]
        return scheme.model_copy(update={"decision": decision.model_copy(update={"threshold": threshold})})

    def _scores_if_normal(self, scheme: Scheme) -> Iterator[float]:
        """Every training film has a lesion. Judged without it, the rest stands in for a normal film."""
        for exam in self.exams:
            normal = [
                replace(
                    each,
                    candidates=[replace(c, partner=None) for c in each.candidates if c not in self.lesions],
                )
                for each in exam
            ]
            scheme.score_exam(normal)
            yield from (candidate.score for view in normal for candidate in view.candidates)
