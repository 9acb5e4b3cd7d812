"""From the network's two maps to clusters of single calcifications."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.candidates import Candidate
from cad.classifiers import sigmoid
from cad.clusters.contrast import CLUSTER_STRIDE, SPECK_STRIDE, speck_contrast
from cad.models import Network
from cad.preprocessing import Plane, blur, depth_under_skin_mm

STRIP_ROWS, CONTEXT_ROWS = 768, 96
"""The network sees a strip at a time, which bounds its memory, and as far beyond it as it can look."""
LEAST_SPECK_LOGIT = -1.5
LEAST_CLUSTER_LOGIT = -6.0
NEAR_PEAK_MM = 5.0
"""A cluster starts as the calcifications within a centimetre's circle, as radiologists count them."""
LINK_MM = 3.5
APART_MM = 7.0
"""Nearer groups are one finding, and their marks would overlap."""
FEWEST, MOST = 3, 100
"""Calcifications in a cluster. Of a larger one the plainest are listed."""
CLUSTERS = 8
EDGE_MM = 1.5
"""The skin line and the film's edge are no place for a calcification."""
RIM_MM, RIM_LOGITS = 14.0, 4.0
"""Near the skin and the film's ends there is little grain to hide dust, and real specks are mostly in the skin.
Crops cannot teach that, so a cluster there loses up to this much."""


class _Group(NamedTuple):
    peak_mm: NDArray
    heat: float
    members: NDArray[np.bool_]


def heat_maps(contrast: NDArray, networks: Sequence[Network]) -> tuple[NDArray, NDArray]:
    """The mean logits of calcifications and of clusters, over the image as it is and upside down."""
    rows, columns = contrast.shape
    # Training saw no lesion at a window's very edge, so the image gets a border.
    side = 2 * CLUSTER_STRIDE
    padded = np.pad(
        contrast, [(side, side + -rows % CLUSTER_STRIDE), (side, side + -columns % CLUSTER_STRIDE)]
    )
    maps = {
        stride: np.zeros(np.floor_divide(padded.shape, stride), np.float32)
        for stride in (SPECK_STRIDE, CLUSTER_STRIDE)
    }
    for top in range(0, len(padded), STRIP_ROWS):
        start = max(top - CONTEXT_ROWS, 0)
        strip = padded[start : top + STRIP_ROWS + CONTEXT_ROWS]
        width = np.flatnonzero(strip.any(axis=0)).max(initial=0) + side  # the rest is air
        strip = strip[:, : width + -width % CLUSTER_STRIDE]
        for network in networks:
            for step in (1, -1):
                for (stride, total), output in zip(maps.items(), network(strip[None, ::step]), strict=True):
                    part = output[0, ::step][(top - start) // stride :][: STRIP_ROWS // stride]
                    total[top // stride :][: len(part), : part.shape[1]] += part / (2 * len(networks))
    specks, clusters = (
        total[side // stride :, side // stride :][: -(-rows // stride), : -(-columns // stride)]
        for stride, total in maps.items()
    )
    return specks, clusters


def find_clusters(plane: Plane, networks: Sequence[Network]) -> list[Candidate]:
    contrast = speck_contrast(plane.tissue) * plane.mask
    speck_map, cluster_map = heat_maps(contrast, networks)
    inside = plane.mask
    if not inside.all():
        reach = np.ones((2 * round(EDGE_MM / plane.pixel_mm) + 1,) * 2, np.uint8)
        inside = cv2.erode(inside.view(np.uint8), reach, borderValue=0).view(bool)
        cluster_map = cluster_map - RIM_LOGITS * _nearness_to_rim(plane, cluster_map.shape)
    specks_mm, strength = _peaks(speck_map, SPECK_STRIDE, LEAST_SPECK_LOGIT, plane, inside)
    specks_mm = _sharpen(specks_mm, contrast, plane)
    cell = np.divide(specks_mm, CLUSTER_STRIDE * plane.pixel_mm).astype(int)
    heat_at_speck = cv2.dilate(np.ascontiguousarray(cluster_map), np.ones((3, 3), np.uint8))[
        cell[:, 1], cell[:, 0]
    ]
    free = np.ones(len(specks_mm), bool)
    groups: list[_Group] = []
    for peak_mm, heat in zip(
        *_peaks(cluster_map, CLUSTER_STRIDE, LEAST_CLUSTER_LOGIT, plane, plane.mask), strict=True
    ):
        near = np.linalg.norm(specks_mm - peak_mm, axis=1) <= NEAR_PEAK_MM
        if near.sum() < FEWEST or not free[near].all():
            continue
        members = _linked(specks_mm, near, free & (heat_at_speck > min(heat - 3, 0)))
        free &= ~members
        beside = next(
            (each for each in groups if _gap_mm(specks_mm, each.members, members) <= APART_MM), None
        )
        if beside is None:
            groups.append(_Group(peak_mm, heat, members))
        elif heat > 0:
            beside.members[members] = True
        if len(groups) == CLUSTERS:
            break
    return [
        _cluster(specks_mm[members][:MOST], strength[members][:MOST], peak_mm, heat)
        for peak_mm, heat, members in groups
    ]


def _nearness_to_rim(plane: Plane, shape: tuple[int, ...]) -> NDArray:
    """For each cell of the cluster map: 1 at the rim, and 0 from RIM_MM inward."""
    mask = cv2.resize(plane.mask.view(np.uint8), shape[::-1], interpolation=cv2.INTER_NEAREST).view(bool)
    depth_mm = depth_under_skin_mm(np.pad(mask, [(1, 1), (0, 0)]), CLUSTER_STRIDE * plane.pixel_mm)[1:-1]
    return np.clip(1 - depth_mm / RIM_MM, 0, 1)


def _gap_mm(places_mm: NDArray, one: NDArray[np.bool_], other: NDArray[np.bool_]) -> float:
    return float(np.linalg.norm(places_mm[one][:MOST, None] - places_mm[other][:MOST], axis=2).min())


def _peaks(
    logits: NDArray, stride: int, least: float, plane: Plane, inside: NDArray
) -> tuple[NDArray, NDArray]:
    """The places (mm) and logits of a map's local maxima, highest first."""
    logits = np.ascontiguousarray(logits)
    rows, columns = np.nonzero((logits > least) & (logits == cv2.dilate(logits, np.ones((3, 3), np.uint8))))
    places_mm, values = (np.c_[columns, rows] + 0.5) * stride * plane.pixel_mm, logits[rows, columns]
    order = np.argsort(-values, kind="stable")
    order = order[inside[plane.index(places_mm[order])]][:5000]  # more would be a pattern, not calcifications
    return places_mm[order], values[order].astype(float)


def _sharpen(places_mm: NDArray, contrast: NDArray, plane: Plane) -> NDArray:
    """Move each place from the middle of its cell to the brightest pixel in or beside it."""
    steps = (
        np.array([(x, y) for x in (-1.5, -0.5, 0.5, 1.5) for y in (-1.5, -0.5, 0.5, 1.5)]) * plane.pixel_mm
    )
    rows, columns = plane.index(places_mm[:, None] + steps)
    best = np.arange(len(rows)), blur(contrast, 0.8)[rows, columns].argmax(axis=1)
    return (np.c_[columns[best], rows[best]] + 0.5) * plane.pixel_mm


def _linked(places_mm: NDArray, members: NDArray[np.bool_], eligible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """`members`, and every eligible place that a chain of short steps joins to them."""
    members, waiting = members.copy(), list(np.flatnonzero(members))
    while waiting:
        joining = (
            eligible & ~members & (np.linalg.norm(places_mm - places_mm[waiting.pop()], axis=1) <= LINK_MM)
        )
        members |= joining
        waiting += list(np.flatnonzero(joining))
    return members


def _cluster(places_mm: NDArray, strength: NDArray, peak_mm: NDArray, heat: float) -> Candidate:
    chance = sigmoid(strength)
    near = np.exp(-np.sum((places_mm - peak_mm) ** 2, axis=1) / (2 * NEAR_PEAK_MM**2))
    centre_mm = np.average(places_mm, axis=0, weights=chance**2 * near)
    # The outline is the sixteen-sided figure that clears every calcification by a millimetre.
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.c_[np.cos(angles), np.sin(angles)]
    outline_mm = places_mm[np.argmax(places_mm @ directions.T, axis=0)] + directions
    features = {"heat": heat, "log_count": np.log(chance.sum())}
    radius_mm = np.linalg.norm(outline_mm - centre_mm, axis=1).mean()
    return Candidate(centre_mm, radius_mm, outline_mm, features, places_mm, score=heat)
