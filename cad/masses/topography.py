"""The Pittsburgh prescreen and segmentation (Zheng, Chang, Good and Gur, 2001).

The paper outlines these steps and gives no constants. These were chosen on CBIS-DDSM's training women.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.preprocessing import Plane, blur

PIXEL_MM = 0.4
SEEDS = 24
"""The paper's average number of regions on a film after filtering."""
LEVELS = (0.3, 0.55, 0.85)
"""How far each layer reaches down from a region's peak to its background."""


def dual_kernel_seeds(plane: Plane) -> list[tuple[NDArray[np.float64], float]]:
    """The centre and rough radius (mm) of each place that a small kernel finds brighter than a large one."""
    difference = plane.background(2) - plane.background(8)
    reach = np.ones((2 * round(4 / plane.pixel_mm) + 1,) * 2, np.uint8)
    peaks = (difference == cv2.dilate(difference, reach)) & (difference > 0.01) & (plane.depth_mm > 3)
    rows, columns = np.nonzero(peaks)
    best = np.argsort(-difference[rows, columns], kind="stable")[:SEEDS]
    centres = (np.c_[columns[best], rows[best]] + 0.5) * plane.pixel_mm
    return [(centre, _steepest_radius_mm(plane, centre)) for centre in centres]


def _steepest_radius_mm(plane: Plane, centre_mm: NDArray) -> float:
    radii_mm, angles = np.arange(1.0, 22), np.linspace(0, 2 * np.pi, 32, endpoint=False)
    rings = centre_mm + radii_mm[:, None, None] * np.c_[np.cos(angles), np.sin(angles)]
    profile = np.median(plane.tissue[plane.index(rings)], axis=1)
    # Radiologists draw a margin about a quarter beyond the steepest slope.
    return 1.25 * float(radii_mm[2 + np.argmax(profile[:-4] - profile[4:])])


class GrowthLayer:
    """One closed contour of a region's relief."""

    def __init__(self, grown: NDArray[np.uint8]) -> None:
        contours, _ = cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        self.contour = max(contours, key=len)[:, 0]
        self.mask = cv2.drawContours(np.zeros_like(grown), [self.contour], -1, 1, cv2.FILLED).view(bool)
        self.pixels = np.argwhere(self.mask)[:, ::-1]
        self.area = len(self.pixels)
        self.centre = self.pixels.mean(axis=0)

    @cached_property
    def circularity(self) -> float:
        """The share of the layer within the circle of the same area and centre."""
        return float(np.mean(np.sum((self.pixels - self.centre) ** 2, axis=1) <= self.area / np.pi))

    def margin(self, count: int) -> NDArray[np.float64]:
        """`count` evenly spaced points on the contour, smoothed of its pixel steps."""
        closed = np.vstack([self.contour, self.contour[:1]])
        along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
        steps = np.linspace(0, along[-1], 3 * count, endpoint=False)
        points = np.c_[np.interp(steps, along, closed[:, 0]), np.interp(steps, along, closed[:, 1])]
        return points.reshape(count, 3, 2).mean(axis=1)


@dataclass(frozen=True, eq=False)
class GrownRegion:
    """A candidate's three layers, innermost first, on a window of the plane."""

    plane: Plane
    window: tuple[slice, slice]
    layers: tuple[GrowthLayer, ...]

    @property
    def tissue(self) -> NDArray[np.float32]:
        return self.plane.tissue[self.window]

    @cached_property
    def surround(self) -> NDArray[np.bool_]:
        """The breast within 4 mm outside the last layer."""
        distance = cv2.distanceTransform((~self.layers[-1].mask).view(np.uint8), cv2.DIST_L2, 3)
        band = (distance > 0) & (distance * self.plane.pixel_mm <= 4) & self.plane.mask[self.window]
        return band if band.any() else self.layers[-1].mask

    def to_mm(self, pixels: NDArray) -> NDArray[np.float64]:
        return (pixels + np.array([self.window[1].start, self.window[0].start]) + 0.5) * self.plane.pixel_mm

    def is_plausible(self) -> bool:
        """The rules on growth and shape that rid the prescreen of specks and strands."""
        inner, middle, outer = self.layers
        return (
            outer.area * self.plane.pixel_mm**2 > 12
            and middle.area < 8 * inner.area
            and outer.area < 4 * middle.area
            and outer.circularity > 0.55
        )


def grow_region(plane: Plane, centre_mm: NDArray, radius_mm: float) -> GrownRegion:
    """Grow three layers down from the peak, by steps that adapt to the region's own contrast."""
    row, column = map(int, plane.index(centre_mm))
    half = round((1.5 * radius_mm + 6) / plane.pixel_mm)
    window = slice(max(row - half, 0), row + half + 1), slice(max(column - half, 0), column + half + 1)
    smooth = blur(plane.tissue[window], max(0.5, 0.08 * radius_mm) / plane.pixel_mm)
    y, x = np.indices(smooth.shape)
    reach = np.hypot(y + window[0].start - row, x + window[1].start - column) * plane.pixel_mm / radius_mm
    core, ring = reach <= 0.5, (reach > 1.1) & (reach < 1.6) & plane.mask[window]
    peak = np.percentile(smooth[core], 75)
    contrast = max(peak - np.median(smooth[ring]) if ring.any() else 0, 0.02)
    # A slope away from the centre keeps a layer from running off along a ridge of dense tissue.
    drop = np.maximum((peak - smooth) / contrast, 0) + 1.2 * np.maximum(reach - 0.8, 0)
    drop[~plane.mask[window]] = np.inf
    drop[reach <= 0.25] = 0
    layers = []
    for level in LEVELS:
        _, labels = cv2.connectedComponents((drop <= level).view(np.uint8), connectivity=4)
        layers.append(GrowthLayer((labels == labels.flat[reach.argmin()]).view(np.uint8)))
    return GrownRegion(plane, window, tuple(layers))
