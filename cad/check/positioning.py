"""Positioning advice: tissue cut off, the pectoral muscle, and the depth behind the nipple."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.nipple import find_nipple
from cad.preprocessing import Plane, blur
from shared.imaging.film_check import FilmWarning
from shared.imaging.views import View

CUT_MM, CUT_BRIGHTNESS = 20, 0.2
"""Tissue is cut off where this much of an edge is this bright. A whole breast fades out toward its skin."""
WALL_MM = 35
"""This near the chest wall, the abdomen and the armpit run off any film."""
LEAST_EDGE = 0.055
"""The faintest step in brightness that counts as the edge of the pectoral muscle."""
SHORT_MM = 20
"""The muscle's edge fades where it meets the film's, so it may seem to end this much too soon."""


class PectoralEdge(NamedTuple):
    """The muscle's front edge, as a line from the top of the breast's box to the chest wall."""

    top_mm: NDArray
    wall_mm: NDArray


def judge_positioning(plane: Plane, view: View | None) -> tuple[tuple[FilmWarning, ...], float | None]:
    """Return the warnings about one upright breast, and its depth along the posterior nipple line in mm."""
    warnings = [FilmWarning.CUT_OFF] if _is_cut_off(plane, view) else []
    nipple_mm = find_nipple(plane, view) if view else None
    depth_mm = None
    if view is View.CC and nipple_mm is not None:
        depth_mm = round(float(nipple_mm[0]), 1)
    elif view is View.MLO and (edge := find_pectoral_edge(plane)) is None:
        warnings.append(FilmWarning.NO_PECTORAL)
    elif view is View.MLO and edge and nipple_mm is not None:
        length_mm = np.linalg.norm(edge.wall_mm - edge.top_mm)
        along = (edge.wall_mm - edge.top_mm) / length_mm
        # The nipple's level is where a line from it meets the muscle at right angles.
        level_mm = (nipple_mm - edge.top_mm) @ along
        if level_mm > length_mm + SHORT_MM:
            warnings.append(FilmWarning.SHORT_PECTORAL)
        to_muscle_mm = np.linalg.norm(edge.top_mm + level_mm * along - nipple_mm)
        depth_mm = round(float(min(to_muscle_mm, nipple_mm[0] / along[1])), 1)
    return tuple(warnings), depth_mm


def _is_cut_off(plane: Plane, view: View | None) -> bool:
    bright = (plane.tissue > CUT_BRIGHTNESS) & plane.mask
    wall, inset = round(WALL_MM / plane.pixel_mm), round(2 / plane.pixel_mm)
    # Each pair is turned so that the edge in question is its first row.
    sides = [(each.T[::-1], each[::-1, wall:], each[:, wall:]) for each in (bright, plane.mask)]
    edges = list(zip(*sides, strict=True))[: 3 if view is View.CC else 2]
    # A digital image is bright up to the skin, but skin curves away from the edge, and a cut does not.
    return any(
        lit[inset].sum() * plane.pixel_mm >= CUT_MM and mask[0].sum() > 0.55 * mask[3 * inset].sum()
        for lit, mask in edges
    )


def find_pectoral_edge(plane: Plane) -> PectoralEdge | None:
    """Return the straight line across the upper corner along which brightness falls most steadily."""
    rows, columns = plane.mask.shape
    smooth = blur(plane.tissue, 1.5 / plane.pixel_mm)
    inner = cv2.erode((plane.depth_mm > 6).view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
    tops, walls = np.meshgrid(np.arange(10, 110, 2.0), np.arange(30, 1.5 * rows * plane.pixel_mm, 4.0))
    steep = (walls > 0.8 * tops) & (walls < 12 * tops) & (tops < columns * plane.pixel_mm)
    tops, walls = tops[steep, None], walls[steep, None]
    if not len(tops):
        return None
    share, lengths = np.linspace(0.08, 0.85, 32), np.hypot(tops, walls)
    x, y = tops * (1 - share), walls * share

    def sample(values: NDArray, ahead_mm: float) -> NDArray:
        places = x + ahead_mm * walls / lengths, y + ahead_mm * tops / lengths
        across, down = ((each / plane.pixel_mm - 0.5).astype(np.float32) for each in places)
        return cv2.remap(values, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    seen = sample(inner, 0) * (y < rows * plane.pixel_mm) * (x > 4)
    steps = np.clip(sample(smooth, -3) - sample(smooth, 3), -0.2, 0.2) * seen
    # A root rewards a step that holds all along the line; a longer line is less likely to be a fold of skin.
    merit = np.mean(np.sign(steps) * np.sqrt(np.abs(steps)), axis=1) * lengths[:, 0] ** 0.25
    best = merit.argmax()
    if steps[best].mean() < LEAST_EDGE:
        return None
    return PectoralEdge(np.array([tops[best, 0], 0]), np.array([0, walls[best, 0]]))
