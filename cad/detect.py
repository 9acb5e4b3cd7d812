"""Marks for the images of one exam."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, ViewCandidates
from cad.classifiers import Calibration
from cad.clusters.scheme import Clusters
from cad.masses.schemes import Adaptive, Dual, HeatMap, Pittsburgh, Single, TwoViewDual
from cad.models import FILMS_AT_ONCE, SHIPPED, models_in
from cad.names import CLUSTERS, MassScheme
from cad.nipple import is_certain
from cad.preprocessing import PreprocessedImage
from cad.scheme import Scheme
from shared.imaging.geometry import Point
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import CadFindings, Mark, MarkKind, Partner

ALGORITHM = "telemammo-cad 2"

MASS_SCHEMES: dict[MassScheme, type[Scheme]] = {
    MassScheme.DEFAULT: HeatMap,
    MassScheme.PITTSBURGH: Pittsburgh,
    MassScheme.SINGLE: Single,
    MassScheme.DUAL: Dual,
    MassScheme.TWO_VIEW_DUAL: TwoViewDual,
    MassScheme.ADAPTIVE: Adaptive,
}

_Rated = dict[Candidate, tuple[MarkKind, Calibration]]


def detect_exam(
    images: Sequence[Mammogram],
    kinds: Collection[MarkKind] = tuple(MarkKind),
    *,
    scheme: MassScheme = MassScheme.DEFAULT,
    folder: Path = SHIPPED,
) -> list[CadFindings]:
    """Return each image's findings, with the marks under the threshold too. Each image needs its spacing."""
    models = models_in(folder)
    choices: dict[MarkKind, tuple[str, type[Scheme]]] = {
        MarkKind.MASS: (scheme, MASS_SCHEMES[scheme]),
        MarkKind.CALCIFICATIONS: (CLUSTERS, Clusters),
    }
    schemes = {kind: models.scheme(*choice) for kind, choice in choices.items() if kind in kinds}

    def look_at(image: Mammogram) -> tuple[PreprocessedImage, dict[MarkKind, ViewCandidates], Point | None]:
        film = PreprocessedImage(image)
        views = {kind: each.detect_candidates(film, models) for kind, each in schemes.items()}
        return film, views, _nipple(film, views)

    with ThreadPoolExecutor(FILMS_AT_ONCE) as pool:
        seen = list(pool.map(look_at, images))
    for kind, each in schemes.items():
        each.score_exam([views[kind] for _, views, _ in seen])
    ranked = [_rank(views, schemes) for _, views, _ in seen]
    positions = {
        candidate: Partner(image=image, mark=mark)
        for image, rated in enumerate(ranked)
        for mark, candidate in enumerate(rated)
    }
    return [
        CadFindings(marks=_marks(film, rated, positions), nipple=nipple)
        for (film, _, nipple), rated in zip(seen, ranked, strict=True)
    ]


def _rank(views: dict[MarkKind, ViewCandidates], schemes: dict[MarkKind, Scheme]) -> _Rated:
    rated = {
        candidate: (kind, schemes[kind].decision)
        for kind, view in views.items()
        for candidate in view.candidates
    }
    return dict(sorted(rated.items(), key=lambda item: -item[1][1].chance(item[0].score)))


def _marks(film: PreprocessedImage, rated: _Rated, positions: dict[Candidate, Partner]) -> tuple[Mark, ...]:
    marks = []
    for candidate, (kind, decision) in rated.items():
        ((x, y),) = _points(film, candidate.centre_mm[None])
        chance = decision.chance(candidate.score)
        mark = Mark(
            kind=kind,
            x=x,
            y=y,
            score=round(chance, 4),
            shown=chance >= decision.threshold,
            grade=decision.grade(chance),
            outline=_points(film, candidate.outline_mm),
            calcifications=_points(film, candidate.calcifications_mm),
            partner=positions[candidate.partner] if candidate.partner else None,
        )
        marks.append(mark)
    return tuple(marks)


def _nipple(film: PreprocessedImage, views: dict[MarkKind, ViewCandidates]) -> Point | None:
    found = [view.nipple_mm for view in views.values() if view.nipple_mm is not None]
    return _points(film, found[0][None])[0] if found and is_certain(film.plane(1), found[0]) else None


def _points(film: PreprocessedImage, places_mm: NDArray) -> tuple[Point, ...]:
    """In source pixels, to a tenth: more digits would only cost time on the line."""
    places = np.clip(film.to_source(places_mm), 0, film.image.pixels.shape[::-1]).round(1)
    return tuple((x, y) for x, y in places.tolist())
