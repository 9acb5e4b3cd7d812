"""Where the nipple is, judged from the breast's outline."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.preprocessing import Plane, blur
from shared.imaging.views import View

OBLIQUE_DEGREES = 20
"""How far below the horizontal the nipple points in an MLO view. Chosen on CBIS-DDSM's pairs of masses."""
BUMP_COVER = 0.36
"""Half of the neighbourhood of smooth skin is breast. At a nipple in profile it is less than this."""
DEEPEST_MM = 125
"""Without a bump, a deeper breast's front is too broad to place the nipple on: in CBIS-DDSM, a mass's distances
from it differ by over 25 mm between the views twice as often."""
FLAT_MM = 40
"""A front that runs straight for this long is the film's edge."""


def find_nipple(plane: Plane, view: View | None) -> NDArray[np.float64] | None:
    """Return the foremost point of the skin, drawn to a bump if there is one. None if no skin is in view."""
    if plane.mask.mean() > 0.97:
        return None
    contours, _ = cv2.findContours(plane.mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return None
    skin = (max(contours, key=len)[:, 0] + 0.5) * plane.pixel_mm
    angle = np.radians(OBLIQUE_DEGREES if view is View.MLO else 0)
    forward = skin @ (np.cos(angle), np.sin(angle))
    # Where the skin bulges, less of the neighbourhood is breast.
    cover = _cover(plane)[plane.index(skin)]
    merit = forward - 40 * cover
    weight = np.exp(merit - merit.max())
    return skin[np.argmin(np.linalg.norm(skin - weight @ skin / weight.sum(), axis=1))]


def is_certain(plane: Plane, nipple_mm: NDArray) -> bool:
    """Return whether the outline places the nipple well enough to show distances from it."""
    if _cover(plane)[plane.index(nipple_mm)] < BUMP_COVER:
        return True
    is_cut_off = plane.mask[:, -1].sum() * plane.pixel_mm > FLAT_MM
    return not is_cut_off and plane.mask.shape[1] * plane.pixel_mm <= DEEPEST_MM


def _cover(plane: Plane) -> NDArray:
    return blur(plane.mask.astype(np.float32), 4 / plane.pixel_mm)
