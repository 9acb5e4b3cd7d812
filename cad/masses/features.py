"""What is measured on a region. Sizes enter as logarithms, which suits linear discriminants."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.candidates import Features
from cad.masses.topography import GrownRegion
from cad.preprocessing import Plane, blur

HESSIAN_SIGMAS_MM = (4, 6, 8, 10)
RUBBER_BAND_MM = 6
"""Wei's 60 pixels of 100 µm."""
TINY = 1e-6


def topographic(region: GrownRegion) -> Features:
    """Pittsburgh's kind of features, 36 as in the paper: size, shape and grey levels, layer by layer."""
    tissue, pixel_mm = region.tissue, region.plane.pixel_mm
    around = tissue[region.surround]
    down, across = (cv2.Sobel(tissue, -1, dx, 1 - dx) / (8 * pixel_mm) for dx in (0, 1))
    slope = np.hypot(down, across)
    inner, middle, outer = region.layers
    features: Features = {}
    for number, layer in enumerate(region.layers, 1):
        values, (x, y) = tissue[layer.mask], layer.contour.T
        inward = layer.centre - layer.contour
        radii = np.linalg.norm(inward, axis=1) + TINY
        facing = (across[y, x] * inward[:, 0] + down[y, x] * inward[:, 1]) / (radii * slope[y, x] + TINY)
        measures = {
            "area": np.log(layer.area * pixel_mm**2),
            "contrast": values.mean() - around.mean(),
            "circularity": layer.circularity,
            "radial_deviation": radii.std() / radii.mean(),
            "deviation": values.std(),
            "skewness": np.mean((values - values.mean()) ** 3) / (values.std() ** 3 + TINY),
            "edge_slope": slope[y, x].mean(),
            "convergence": facing.mean(),
        }
        features |= {f"layer{number}_{name}": value for name, value in measures.items()}
    contrast, area_mm2 = features["layer3_contrast"], outer.area * pixel_mm**2
    breast = region.plane.mask
    return features | {
        "size_x_contrast": np.arcsinh(area_mm2 * contrast),
        "conspicuity": np.arcsinh(contrast / (slope[region.surround].mean() + TINY)),
        "first_growth": np.log(middle.area / inner.area),
        "second_growth": np.log(outer.area / middle.area),
        "centre_drift": np.linalg.norm(outer.centre - inner.centre) / np.sqrt(outer.area),
        "brightness": tissue[outer.mask].mean(),
        "surround_deviation": around.std(),
        "surround_slope": slope[region.surround].mean(),
        "contrast_to_surround": np.arcsinh(contrast / (around.std() + TINY)),
        "skin_distance": np.log1p(min(region.plane.depth_mm[region.window][outer.mask].mean(), 60)),
        "wall_distance": np.log1p(region.to_mm(outer.centre)[0]),
        "height_off_middle": abs(region.to_mm(outer.centre)[1] / (len(breast) * pixel_mm) - 0.5),
    }


def morphological(region: GrownRegion) -> Features:
    """Wei's 13 descriptors of shape. NRL is the radial length of the margin, over its greatest value."""
    layer, pixel_mm = region.layers[-1], region.plane.pixel_mm
    margin = layer.margin(64)
    radii = np.linalg.norm(margin - layer.centre, axis=1) + TINY
    nrl = radii / radii.max()
    shares = np.bincount(np.minimum(nrl * 10, 9).astype(int)) / len(nrl)
    perimeter_mm = max(cv2.arcLength(layer.contour, True), 1) * pixel_mm
    area_mm2, enclosed = layer.area * pixel_mm**2, cv2.contourArea(layer.contour)
    harmonics = np.abs(np.fft.fft(margin @ (1, 1j)))[1:] + TINY
    above = nrl > nrl.mean()
    return {
        "area": np.log(area_mm2),
        "circularity": layer.circularity,
        "contrast": region.tissue[layer.mask].mean() - region.tissue[region.surround].mean(),
        "convexity": enclosed / (cv2.contourArea(cv2.convexHull(layer.contour)) + TINY),
        "fourier_descriptor": np.sum(harmonics / np.abs(np.fft.fftfreq(64, 1 / 64)[1:])) / harmonics.sum(),
        "nrl_mean": nrl.mean(),
        "nrl_area_ratio": np.mean(np.maximum(nrl - nrl.mean(), 0)) / nrl.mean(),
        "nrl_entropy": -shares @ np.log(shares + TINY),
        "nrl_deviation": nrl.std(),
        "nrl_zero_crossings": np.sum(above != np.roll(above, 1)),
        "perimeter": np.log(perimeter_mm),
        "perimeter_to_area": np.log(perimeter_mm / area_mm2),
        "rectangularity": enclosed / (np.prod(cv2.minAreaRect(layer.contour)[1]) + TINY),
    }


def place(plane: Plane, centre_mm: NDArray) -> Features:
    """Where in the breast a candidate lies, and how bright that place is."""
    height_mm, pixel = len(plane.mask) * plane.pixel_mm, plane.index(centre_mm)
    return {
        "skin_distance": np.log1p(min(plane.depth_mm[pixel], 60)),
        "wall_distance": np.log1p(centre_mm[0]),
        "height_off_middle": abs(centre_mm[1] / height_mm - 0.5),
        "brightness": plane.tissue[pixel],
    }


def blob_response(plane: Plane) -> NDArray[np.float32]:
    """How round and bright each place is at its best scale, from the Hessian's eigenvalues."""
    rows, columns = plane.mask.shape
    step_mm = 4 * plane.pixel_mm
    filled = np.where(plane.mask, plane.tissue, plane.background(8))
    coarse = cv2.resize(filled, (max(columns // 4, 1), max(rows // 4, 1)), interpolation=cv2.INTER_AREA)
    best = np.zeros_like(coarse)
    for sigma in np.divide(HESSIAN_SIGMAS_MM, step_mm).tolist():
        smooth = blur(coarse, sigma) * sigma**2 / 4
        xx, xy, yy = (cv2.Sobel(smooth, -1, 2 - dy, dy) for dy in range(3))
        middle, spread = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        strong, weak = middle - spread, np.minimum(middle + spread, 0)
        best = np.maximum(best, weak**2 / (np.abs(strong) + TINY))
    return cv2.resize(best, (columns, rows))


def hessian(region: GrownRegion, response: NDArray) -> Features:
    layer = region.layers[-1]
    centre = response[region.plane.index(region.to_mm(layer.centre))]
    greatest = max(response[region.window][layer.mask].max(), centre)
    return {"centre": centre, "maximum": greatest, "difference": greatest - centre}


def run_lengths(region: GrownRegion) -> Features:
    """Five run-length statistics, along and across the margin, of the straightened band's gradient."""
    layer, plane = region.layers[-1], region.plane
    margin = layer.margin(max(len(layer.contour), 16))
    tangent = np.roll(margin, -3, axis=0) - np.roll(margin, 3, axis=0)
    outward = tangent[:, ::-1] * (-1, 1) / (np.linalg.norm(tangent, axis=1, keepdims=True) + TINY)
    steps = np.arange(round(RUBBER_BAND_MM / plane.pixel_mm))[:, None, None]
    places = region.to_mm(margin + steps * outward) / plane.pixel_mm - 0.5
    band = cv2.remap(
        plane.tissue, places.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    slope = np.hypot(cv2.Sobel(band, -1, 1, 0), cv2.Sobel(band, -1, 0, 1))
    levels = np.minimum(slope / (slope.mean() + TINY) * 3, 7).astype(int)
    return {
        f"{name}_{direction}": value
        for direction, lines in (("along", levels), ("across", levels.T))
        for name, value in run_length_statistics(lines).items()
    }


def run_length_statistics(levels: NDArray) -> Features:
    """Galloway's statistics of the runs of equal values in each row."""
    starts = np.flatnonzero(np.diff(levels, axis=1, prepend=-1))
    lengths = np.diff(starts, append=levels.size)
    return {
        "short_runs": np.mean(1 / lengths**2),
        "long_runs": np.log(np.mean(lengths**2)),
        "grey_nonuniformity": np.log(np.sum(np.bincount(levels.ravel()[starts]) ** 2) / len(starts)),
        "run_nonuniformity": np.log(np.sum(np.bincount(lengths) ** 2) / len(starts)),
        "run_percentage": len(starts) / levels.size,
    }
