"""Simulated calcifications, and the dust and scratches that look like them. Sizes are in 100 µm pixels."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cad.film import blur
from cad.training.augment import add_patch


def cluster_places(centre: NDArray, rng: Generator) -> NDArray[np.float64]:
    """Four to twenty places over 3 to 15 mm, in a round group or drawn out as along a duct."""
    count, angle = int(np.exp(rng.uniform(1.5, 3))), rng.uniform(0, np.pi)
    offsets = rng.normal(0, 1, (count, 2)).clip(-2, 2) * rng.uniform(9, 26) * (1.2, rng.uniform(0.35, 1))
    return centre + offsets @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def add_calcifications(tissue: NDArray, places: NDArray, grain: float, rng: Generator) -> None:
    """Grains and short rods of 0.15 to 0.8 mm, blurred as by a screen, from barely to plainly visible."""
    strength, size, unsharpness = np.exp(rng.uniform(1.1, 2.5)), rng.uniform(2.5, 7), rng.uniform(1.6, 3.2)
    for place in places:
        shape = np.zeros((60, 60), np.uint8)  # drawn four times too large
        path = 30 + np.cumsum(rng.normal(0, size * rng.uniform(0.2, 1), (3, 2)), axis=0).clip(-16, 16)
        path += 30 - path.mean(axis=0)
        cv2.polylines(shape, [path.astype(np.int32)], False, 1, int(size * rng.uniform(1.2, 2.4)))
        speck = cv2.resize(
            blur(shape.astype(np.float32), unsharpness), (15, 15), interpolation=cv2.INTER_AREA
        )
        add_patch(tissue, speck / speck.max() * grain * strength * rng.uniform(0.65, 1.3), place)


def add_flaws(tissue: NDArray, grain: float, rng: Generator) -> None:
    """Dust, hairs and scratches lie on the film, so they are sharper than anything in the breast."""
    side = len(tissue)
    flaws = np.zeros((2 * side, 2 * side), np.uint8)
    start = rng.uniform(0.4, 1.6, 2) * side
    match rng.integers(3):
        case 0:
            for x, y in (start + rng.normal(0, 60, (rng.integers(1, 7), 2))).astype(int).tolist():
                cv2.line(flaws, (x, y), (x + int(rng.integers(2)), y), int(rng.integers(150, 256)))
            strength = rng.uniform(35, 90)
        case 1:
            hair = start + np.cumsum(np.cumsum(rng.normal(0, 2, (rng.integers(4, 14), 2)), axis=0), axis=0)
            cv2.polylines(flaws, [hair.astype(np.int32)], False, 255, 1, cv2.LINE_AA)
            strength = rng.uniform(6, 40)
        case _:
            heading = rng.normal(0, side, 2)
            ends = np.array([start - heading, start + heading], np.int32)
            cv2.polylines(flaws, [ends], False, 255, int(rng.integers(1, 4)), cv2.LINE_AA)
            flaws *= blur(rng.random(flaws.shape, np.float32), 2) > rng.uniform(0.42, 0.51)
            strength = rng.uniform(4, 18)
    tissue += cv2.resize(flaws, (side, side), interpolation=cv2.INTER_AREA) * np.float32(
        grain * strength / 255
    )
