"""Wei's prescreen and segmentation: places on which the gradient converges, outlined by an active contour.

The paper leaves these steps to earlier ones, so the constants were chosen on CBIS-DDSM's training women.
"""

from functools import cache, cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.candidates import Features
from cad.masses.topography import GrownRegion, GrowthLayer
from cad.preprocessing import Plane, blur

SEEDS = 20
RADII_MM = (3, 4.2, 5.9, 8.2, 11.5, 16, 22)
RAYS = 32
_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
_OUTWARD = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]
TINY = 1e-6


class GradientField:
    """The direction in which brightness rises at each place of a breast, less the rise in from the skin."""

    def __init__(self, plane: Plane) -> None:
        self.plane = plane
        self.relief = np.where(plane.mask, plane.tissue - _by_depth(plane), 0).astype(np.float32)

    def seeds(self) -> list[tuple[NDArray[np.float64], float, float]]:
        """Return the centre (mm), radius (mm) and convergence of the places where that is highest."""
        rows, columns = self.plane.mask.shape
        size, step_mm = (max(columns // 2, 1), max(rows // 2, 1)), 2 * self.plane.pixel_mm
        relief = cv2.resize(self.relief, size, interpolation=cv2.INTER_AREA)
        inside = cv2.resize(self.plane.depth_mm, size) > 3
        maps = []
        for radius_mm in RADII_MM:
            field = _directions(blur(relief, max(0.6, 0.12 * radius_mm / step_mm)), inside)
            kernels = _ring(radius_mm / step_mm)
            maps.append(
                sum(
                    cv2.filter2D(a, -1, b, borderType=cv2.BORDER_CONSTANT)
                    for a, b in zip(field, kernels, strict=True)
                )
                * (radius_mm / 8) ** 0.15  # a small ring converges by chance more often
            )
        best, scale = np.max(maps, axis=0), np.argmax(maps, axis=0)
        down, across = np.nonzero((best == cv2.dilate(best, np.ones((5, 5), np.uint8))) & inside & (best > 0))
        seeds: list[tuple[NDArray, float, float]] = []
        for i in np.argsort(-best[down, across], kind="stable"):
            centre_mm, radius_mm = (
                (np.array([across[i], down[i]]) + 0.5) * step_mm,
                RADII_MM[scale[down[i], across[i]]],
            )
            if all(np.hypot(*(centre_mm - other)) > max(reach, 6) for other, reach, _ in seeds):
                seeds.append((centre_mm, radius_mm, float(best[down[i], across[i]])))
                if len(seeds) == SEEDS:
                    break
        return seeds

    @cached_property
    def smooth(self) -> NDArray[np.float32]:
        return blur(self.relief, 0.6 / self.plane.pixel_mm)

    @cached_property
    def slopes(self) -> NDArray[np.float32]:
        """Rows x columns x 2, in units of the breast's median slope."""
        slopes = cv2.merge([cv2.Sobel(self.smooth, -1, 1 - dy, dy) for dy in (0, 1)])
        usual = np.linalg.norm(slopes[::3, ::3][self.plane.mask[::3, ::3]], axis=-1)
        return slopes / (float(np.median(usual)) + TINY if usual.size else 1)

    def sample(self, values: NDArray, places_mm: NDArray) -> NDArray:
        places = (places_mm / self.plane.pixel_mm - 0.5).astype(np.float32)
        return cv2.remap(values, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _by_depth(plane: Plane) -> NDArray:
    """The mean brightness at each depth in the breast's rim, where it thins toward the skin."""
    bins = np.minimum(plane.depth_mm, 25).astype(int)
    counts = np.bincount(bins[plane.mask], minlength=26)
    means = np.bincount(bins[plane.mask], plane.tissue[plane.mask], minlength=26) / np.maximum(counts, 1)
    return np.interp(plane.depth_mm, np.arange(26) + 0.5, np.maximum.accumulate(means))


def _directions(values: NDArray, inside: NDArray[np.bool_]) -> list[NDArray]:
    """Unit vectors, shortened where the slope is gentler than is usual in this breast."""
    field = [cv2.Sobel(values, -1, 1 - dy, dy) for dy in (0, 1)]
    length = cv2.magnitude(*field)
    usual = float(np.median(length[inside])) if inside.any() else 0
    return [each * inside / (length + usual + TINY) for each in field]


@cache
def _ring(radius: float) -> list[NDArray]:
    """Weights that take the mean inward part of a field over a ring."""
    half = int(1.4 * radius) + 1
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    reach = np.hypot(x, y) + TINY
    weight = np.exp(-(((reach / radius - 0.85) / 0.25) ** 2) / 2)
    return [(-each / reach * weight / weight.sum()).astype(np.float32) for each in (x, y)]


def active_contour(field: GradientField, centre_mm: NDArray, radius_mm: float) -> NDArray[np.float64]:
    """Return the margin's distance along each ray: the smooth closed path over the steepest inward slopes."""
    radii_mm = radius_mm * np.geomspace(0.5, 1.9, 20)
    slopes = field.sample(field.slopes, centre_mm + radii_mm[:, None, None] * _OUTWARD)
    gain = np.arcsinh(-np.sum(slopes * _OUTWARD, axis=-1)) - 1.5 * np.log(radii_mm / radius_mm)[:, None] ** 2
    bend = 0.3 * np.subtract.outer(*[np.arange(len(radii_mm))] * 2) ** 2
    # Dynamic programming, run on round the circle so that the path's ends meet.
    total, choices = np.zeros(len(radii_mm)), []
    for ray in range(-RAYS // 4, RAYS + RAYS // 4):
        options = total - bend
        choices.append(options.argmax(axis=1))
        total = options.max(axis=1) + gain[:, ray % RAYS]
    path = [total.argmax()]
    for choice in choices[:0:-1]:
        path.append(choice[path[-1]])
    return radii_mm[path[::-1][RAYS // 4 :][:RAYS]]


def outlined_region(plane: Plane, centre_mm: NDArray, margin_mm: NDArray) -> GrownRegion:
    """Return the region within a contour, as one layer."""
    row, column = map(int, plane.index(centre_mm))
    half = round((margin_mm.max() + 6) / plane.pixel_mm)
    window = slice(max(row - half, 0), row + half + 1), slice(max(column - half, 0), column + half + 1)
    origin = window[1].start, window[0].start
    corners = (centre_mm + margin_mm[:, None] * _OUTWARD) / plane.pixel_mm - origin
    inside = cv2.fillPoly(np.zeros(plane.mask[window].shape, np.uint8), [corners.astype(np.int32)], 1)
    return GrownRegion(plane, window, (GrowthLayer(inside),))


def convergence(field: GradientField, centre_mm: NDArray, margin_mm: NDArray) -> Features:
    """Return how the gradient and the brightness behave in bands inside, on and outside the margin."""
    shares = np.linspace(0.1, 2.4, 24)
    places_mm = centre_mm + shares[:, None, None] * (margin_mm[:, None] * _OUTWARD)
    slopes, relief = field.sample(field.slopes, places_mm), field.sample(field.smooth, places_mm)
    length = np.linalg.norm(slopes, axis=-1) + TINY
    cosine = -np.sum(slopes * _OUTWARD, axis=-1) / length
    features: Features = {}
    for name, band in (
        ("core", np.s_[:4]),
        ("inner", np.s_[4:8]),
        ("margin", np.s_[8:11]),
        ("outer", np.s_[11:16]),
        ("far", np.s_[16:]),
    ):
        features |= {
            f"{name}_convergence": cosine[band].mean(),
            f"{name}_worst_rays": np.sort(cosine[band].mean(axis=0))[: RAYS // 4].mean(),
            f"{name}_slope": np.log(length[band].mean()),
            f"{name}_spicules": np.average(1 - 2 * cosine[band] ** 2, weights=length[band]),
        }
    drops = np.sort(relief[:7].mean(axis=0) - relief[12:18].mean(axis=0))
    around = relief[13:]
    return features | {
        "drop": np.arcsinh(drops.mean() / 0.05),
        "least_drop": np.arcsinh(drops[: RAYS // 4].mean() / 0.05),
        "even_drop": np.arcsinh(drops.mean() / (drops.std() + TINY)),
        "drop_to_surround": np.arcsinh(drops.mean() / (around.std() + TINY)),
        "isolation": np.mean(around < np.median(relief[:7])),
        "brightness": relief[:7].mean(),
    }
