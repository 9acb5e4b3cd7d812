"""The stages that see one film: two prescreens, then one segmentation and one set of features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate, Features, ViewCandidates
from cad.masses import features, heatmap, topography
from cad.masses.topography import GrownRegion, dual_kernel_seeds, grow_region
from cad.models import Network
from cad.pairing import find_nipple
from cad.preprocessing import Plane, PreprocessedImage

OUTLINE_POINTS = 24
"""Smooth enough to draw, and few enough for a modem."""
PEAKS = 8
NIPPLE_REACH_MM, NIPPLE_DEPTH_MM = 25, 10
"""This zone under the skin held 1 of 323 masses found out of fold."""


def candidates_by_filtering(film: PreprocessedImage) -> ViewCandidates:
    plane = film.plane(topography.PIXEL_MM)
    response = features.blob_response(plane)
    candidates = []
    for centre_mm, radius_mm in dual_kernel_seeds(plane):
        region = grow_region(plane, centre_mm, radius_mm)
        if region.is_plausible():
            centre_mm = region.to_mm(region.layers[1].centre)
            candidates.append(
                Candidate(centre_mm, radius_mm, _outline_mm(region), _describe(region, response))
            )
    return ViewCandidates(film.image.label, find_nipple(plane, film.image.label), candidates, plane)


def candidates_by_heat_map(film: PreprocessedImage, networks: Sequence[Network]) -> ViewCandidates:
    """The regions are not described: on out-of-fold scores, no feature of the papers added to the heat."""
    plane = film.plane(heatmap.PIXEL_MM)
    nipple_mm = find_nipple(plane, film.image.label)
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


def _describe(region: GrownRegion, response: NDArray) -> Features:
    """Each name starts with its group, so that a scheme can be trained on its own paper's features."""
    groups = {
        "topography": features.topographic(region),
        "shape": features.morphological(region),
        "hessian": features.hessian(region, response),
        "texture": features.run_lengths(region),
    }
    return {f"{group}.{name}": float(value) for group, each in groups.items() for name, value in each.items()}
