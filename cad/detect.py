"""Marks for the images of one exam."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Sighting
from cad.classifiers import Decision
from cad.clusters.scheme import Clusters
from cad.masses.schemes import Adaptive, Discriminant, Dual, HeatMap, TwoViewDual
from cad.models import FILMS_AT_ONCE, SHIPPED, models_in
from cad.names import CLUSTERS, MassScheme
from cad.preprocessing import Film
from cad.scheme import Scheme
from shared.imaging.geometry import Point
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import Findings, Mark, MarkKind, Partner

ALGORITHM = "telemammo-cad 1"

MASS_SCHEMES: dict[MassScheme, type[Scheme]] = {
    MassScheme.DEFAULT: HeatMap,
    MassScheme.PITTSBURGH: Discriminant,
    MassScheme.SINGLE: Discriminant,
    MassScheme.DUAL: Dual,
    MassScheme.TWO_VIEW_DUAL: TwoViewDual,
    MassScheme.ADAPTIVE: Adaptive,
}

_Rated = dict[Candidate, tuple[MarkKind, Decision]]


def detect_exam(
    images: Sequence[Mammogram],
    kinds: Collection[MarkKind] = tuple(MarkKind),
    *,
    scheme: MassScheme = MassScheme.DEFAULT,
    folder: Path = SHIPPED,
) -> list[Findings]:
    """One `Findings` for each image, with the marks under the threshold too. Each image needs its spacing."""
    models = models_in(folder)
    choices: dict[MarkKind, tuple[str, type[Scheme]]] = {
        MarkKind.MASS: (scheme, MASS_SCHEMES[scheme]),
        MarkKind.CALCIFICATIONS: (CLUSTERS, Clusters),
    }
    schemes = {kind: models.scheme(*choice) for kind, choice in choices.items() if kind in kinds}

    def sight(image: Mammogram) -> tuple[Film, dict[MarkKind, Sighting]]:
        film = Film(image)
        return film, {kind: each.sight(film, models) for kind, each in schemes.items()}

    with ThreadPoolExecutor(FILMS_AT_ONCE) as pool:
        seen = list(pool.map(sight, images))
    for kind, each in schemes.items():
        each.judge([sightings[kind] for _, sightings in seen])
    ranked = [_rank(sightings, schemes) for _, sightings in seen]
    positions = {
        candidate: Partner(image=image, mark=mark)
        for image, rated in enumerate(ranked)
        for mark, candidate in enumerate(rated)
    }
    return [
        Findings(marks=_marks(film, rated, positions), nipple=_nipple(film, sightings))
        for (film, sightings), rated in zip(seen, ranked, strict=True)
    ]


def _rank(sightings: dict[MarkKind, Sighting], schemes: dict[MarkKind, Scheme]) -> _Rated:
    rated = {
        candidate: (kind, schemes[kind].decision)
        for kind, sighting in sightings.items()
        for candidate in sighting.candidates
    }
    return dict(sorted(rated.items(), key=lambda item: -item[1][1].chance(item[0].score)))


def _marks(film: Film, rated: _Rated, positions: dict[Candidate, Partner]) -> tuple[Mark, ...]:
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
            outline=_points(film, candidate.outline_mm),
            calcifications=_points(film, candidate.calcifications_mm),
            partner=positions[candidate.partner] if candidate.partner else None,
        )
        marks.append(mark)
    return tuple(marks)


def _nipple(film: Film, sightings: dict[MarkKind, Sighting]) -> Point | None:
    found = [sighting.nipple_mm for sighting in sightings.values() if sighting.nipple_mm is not None]
    return _points(film, found[0][None])[0] if found else None


def _points(film: Film, places_mm: NDArray) -> tuple[Point, ...]:
    """In source pixels, to a tenth: more digits would only cost time on the line."""
    places = np.clip(film.to_source(places_mm), 0, film.image.pixels.shape[::-1]).round(1)
    return tuple((x, y) for x, y in places.tolist())
