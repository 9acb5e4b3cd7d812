"""Ways to make one film stand for many: other machines, other poses, and masses moved or simulated."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cad.preprocessing import Plane, blur, stretch


def retone(plane: Plane, rng: Generator) -> Plane:
    """The same breast from another film and digitizer or, a third of the time, a digital unit."""
    tissue = plane.tissue
    if rng.random() < 0.33:
        # Digital processing evens out thickness, lifts detail and shows the skin as a bright line.
        wide, fine = plane.background(rng.uniform(5, 18)), blur(tissue, rng.uniform(1, 4))
        tissue = tissue - rng.uniform(0.2, 0.8) * wide + rng.uniform(0, 1.2) * (tissue - fine)
        rim = np.exp(-plane.depth_mm / rng.uniform(2, 8)) * rng.uniform(0, 0.25)
        tissue = stretch(tissue + rim + (plane.depth_mm < 1.5) * np.float32(rng.uniform(0, 0.15)), plane.mask)
    elif rng.random() < 0.25:
        tissue = blur(tissue, rng.uniform(0.4, 0.9))
    knots = np.cumsum(np.r_[0, np.exp(rng.normal(0, 0.22, 6) + rng.normal(0, 0.4) * np.linspace(-1, 1, 6))])
    curve = blur(np.interp(np.linspace(0, 6, 4096), range(7), knots).astype(np.float32), 100).ravel()
    tissue = stretch(curve[np.clip((tissue + 0.1) * (4095 / 1.4), 0, 4095).astype(np.intp)], plane.mask)
    if rng.random() < 0.4:
        tissue += (rng.random(tissue.shape, np.float32) - 0.5) * rng.uniform(0, 0.05)
    return with_tissue(plane, tissue)


def with_tissue(plane: Plane, tissue: NDArray) -> Plane:
    changed = replace(plane, tissue=tissue)
    vars(changed)["depth_mm"] = plane.depth_mm  # the outline is the same, so it need not be measured again
    return changed


def random_pose(centre: NDArray, side: int, zoom: float, rng: Generator) -> NDArray[np.float64]:
    """A 2 x 3 map onto a square, turned, mirrored and stretched, with `centre` well inside."""
    angle, squeeze = rng.uniform(0, 2 * np.pi), np.exp(rng.normal(0, 0.07))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = np.diag([zoom * squeeze * rng.choice([-1, 1]), zoom / squeeze]) @ turn
    return np.c_[linear, side / 2 + rng.uniform(-1, 1, 2) * max(0, side / 2 - 44) - linear @ centre]


def lift_patch(plane: Plane, centre: NDArray, radii: NDArray, rng: Generator) -> NDArray[np.float32]:
    """What an ellipse (in pixels) adds to the tissue around it, fading out at its rim, at a random pose."""
    half = int(1.7 * radii.max()) + 2
    patch = cv2.getRectSubPix(plane.tissue, (2 * half + 1,) * 2, tuple(centre.tolist()))
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    reach = np.hypot(x / radii[0], y / radii[1])
    ring = (reach > 1.15) & (reach < 1.7)
    terms = np.stack([np.ones_like(x), x, y], axis=-1)
    slope = np.linalg.lstsq(terms[ring], patch[ring])[0]
    lifted = (patch - terms @ slope) * np.clip((1.7 - reach) / 0.6, 0, 1)
    turn = cv2.getRotationMatrix2D((half, half), rng.uniform(0, 360), 1)
    return cv2.warpAffine(lifted.astype(np.float32), turn, patch.shape)


def simulated_mass(radius: float, rng: Generator) -> NDArray[np.float32]:
    """The shadow, 1 at its middle, of a lobed ball of `radius` pixels; half of them have spicules."""
    half = int(2.4 * radius)
    y, x = np.mgrid[-half : half + 1, -half : half + 1]
    angle = np.arctan2(y, x)
    lobes = sum(rng.normal(0, 0.16 / n) * np.cos(n * angle + rng.uniform(0, 7)) for n in range(2, 8))
    ball = np.clip(1 - (np.hypot(x, y) / (radius * (1 + lobes))) ** 2, 0, 1) ** rng.uniform(0.5, 1.2)
    spicules = np.zeros(ball.shape, np.uint8)
    for heading in rng.uniform(0, 2 * np.pi, rng.integers(8, 30) * rng.integers(2)):
        tip = half + radius * rng.uniform(1.3, 2.3) * np.array([np.cos(heading), np.sin(heading)])
        cv2.line(spicules, (half, half), tip.astype(int).tolist(), int(rng.integers(30, 110)), 1, cv2.LINE_AA)
    shadow = np.maximum(ball, spicules / 255 * np.clip(1.3 - np.hypot(x, y) / half * 1.3, 0, 1))
    return blur(shadow.astype(np.float32), rng.uniform(0.6, 2.0))


def add_patch(values: NDArray, patch: NDArray, centre: NDArray) -> None:
    """Add as much of a square `patch` as falls on `values`."""
    left, top = centre.astype(int) - len(patch) // 2
    target = values[max(top, 0) : max(top + len(patch), 0), max(left, 0) : max(left + len(patch), 0)]
    target += patch[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]
