"""The stages that see one film: each family of schemes has its prescreen, segmentation and features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.classifiers import as_matrix
from cad.masses import features, heatmap, topography
from cad.masses.gradient_field import GradientField, active_contour, convergence, outlined_region
from cad.masses.topography import GrownRegion, dual_kernel_seeds, grow_region
from cad.models import Network
from cad.nipple import find_nipple
from cad.preprocessing import Plane, PreprocessedImage

OUTLINE_POINTS = 24
"""Smooth enough to draw, and few enough for a modem."""
PEAKS = 8
NIPPLE_REACH_MM, NIPPLE_DEPTH_MM = 25, 10
"""This zone under the skin held 1 of 323 masses found out of fold."""


def candidates_by_filtering(film: PreprocessedImage) -> ViewCandidates:
    """Return Pittsburgh's candidates: filtered peaks, grown into three layers."""
    plane = film.plane(topography.PIXEL_MM)
    candidates = []
    for centre_mm, radius_mm in dual_kernel_seeds(plane):
        region = grow_region(plane, centre_mm, radius_mm)
        if region.is_plausible():
            centre_mm, described = region.to_mm(region.layers[1].centre), features.topographic(region)
            candidates.append(
                Candidate(centre_mm, radius_mm, _outline_mm(region), _named(topography=described))
            )
    return ViewCandidates(film.image.label, find_nipple(plane, film.view), candidates, plane)


def candidates_by_convergence(film: PreprocessedImage) -> ViewCandidates:
    """Return Wei's candidates: places on which the gradient converges, outlined by an active contour."""
    plane = film.plane(topography.PIXEL_MM)
    field, response = GradientField(plane), features.blob_response(plane)
    candidates = []
    for centre_mm, radius_mm, strength in field.seeds():
        margin_mm = active_contour(field, centre_mm, radius_mm)
        region = outlined_region(plane, centre_mm, margin_mm)
        described = _named(
            gradient={"peak": strength} | convergence(field, centre_mm, margin_mm),
            shape=features.morphological(region),
            hessian=features.hessian(region, response),
            texture=features.run_lengths(region),
        )
        described |= _named(place=features.place(plane, centre_mm))
        candidates.append(Candidate(centre_mm, float(margin_mm.mean()), _outline_mm(region), described))
    relate_to_film(candidates)
    return ViewCandidates(film.image.label, find_nipple(plane, film.view), candidates, plane)


def relate_to_film(candidates: Sequence[Candidate]) -> None:
    """Measure each feature from its median on the film, which takes out the look of the breast and the scanner."""
    if candidates:
        names = [name for name in candidates[0].features if not name.startswith("place.")]
        values = as_matrix([each.features for each in candidates], names)
        for each, row in zip(candidates, values - np.median(values, axis=0), strict=True):
            each.features |= dict(zip(names, row.tolist(), strict=True))


def candidates_by_heat_map(film: PreprocessedImage, networks: Sequence[Network]) -> ViewCandidates:
    """The regions are not described: on out-of-fold scores, no feature of the papers added to the heat."""
    plane = film.plane(heatmap.PIXEL_MM)
    nipple_mm = find_nipple(plane, film.view)
    candidates = []
    for peak in heatmap.heat_map_peaks(plane, networks, PEAKS):
        centre_mm, (radius_mm, heat) = peak[:2], peak[2:]
        if _is_nipple(centre_mm, nipple_mm, plane):
            continue
        outline_mm = _outline_mm(grow_region(plane, centre_mm, radius_mm))
        candidates.append(Candidate(centre_mm, radius_mm, outline_mm, {"heat": heat}))
    return ViewCandidates(film.image.label, nipple_mm, candidates, plane)


def _is_nipple(place_mm: NDArray, nipple_mm: NDArray | None, plane: Plane) -> bool:
    """CBIS-DDSM's scans mostly clip the nipple to black, so the networks take a visible one for a mass."""
    near = nipple_mm is not None and np.linalg.norm(place_mm - nipple_mm) < NIPPLE_REACH_MM
    return bool(near and plane.depth_mm[plane.index(place_mm)] < NIPPLE_DEPTH_MM)


def _outline_mm(region: GrownRegion) -> NDArray:
    return region.to_mm(region.layers[-1].margin(OUTLINE_POINTS))


def _named(**groups: Features) -> Features:
    return {f"{group}.{name}": float(value) for group, each in groups.items() for name, value in each.items()}
