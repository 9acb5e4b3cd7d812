"""Simulated calcifications, and what else on a film looks like them. Sizes are in 100 µm pixels."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from cad.preprocessing import blur
from cad.training.augment import add_patch


def cluster_places(centre: NDArray, rng: Generator) -> NDArray[np.float64]:
    """Four to twenty places over 2 to 15 mm, in a round group or drawn out as along a duct."""
    count, angle = int(np.exp(rng.uniform(1.5, 3))), rng.uniform(0, np.pi)
    spread = np.exp(rng.uniform(1.5, 3.25))
    offsets = rng.normal(0, 1, (count, 2)).clip(-2, 2) * spread * (1.2, rng.uniform(0.35, 1))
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


def add_benign(tissue: NDArray, grain: float, rng: Generator) -> None:
    """One calcification of 1 to 2.5 mm: a solid ball, or a shell that is brightest at its patchy rim."""
    y, x = np.mgrid[-20:21, -20:21]
    reach = np.hypot(x / rng.uniform(0.75, 1), y) / rng.uniform(4, 12)
    ball = np.sqrt(np.clip(1 - reach**2, 0, 1))
    hollow = np.sqrt(np.clip(rng.uniform(0.5, 0.85) * (rng.random() < 0.65) - reach**2, 0, 1))
    patchy = np.exp(blur(rng.standard_normal(x.shape), 1.5) * rng.uniform(0, 2.5))
    shadow = blur((ball - hollow) * patchy, 0.7)
    add_patch(
        tissue,
        shadow / shadow.max() * grain * np.exp(rng.uniform(1.7, 3.2)),
        rng.uniform(20, len(tissue) - 20, 2),
    )


def fade_out(tissue: NDArray, grain: float, rng: Generator) -> NDArray[np.float32]:
    """Toward the skin and in unexposed film, grain dies away: gently, or at a step with a line along it."""
    side, angle = len(tissue), rng.uniform(0, 2 * np.pi)
    y, x = np.mgrid[:side, :side] - rng.uniform(0.25, 0.75) * side
    beyond = (1 + np.tanh((x * np.cos(angle) + y * np.sin(angle)) / np.exp(rng.uniform(0, 3.7)))) / 2
    detail = (tissue - blur(tissue, 6)) * beyond * rng.uniform(0.4, 0.95)
    step, line = rng.normal(0, 15, 2) * grain
    return (tissue - detail + step * beyond + line * beyond * (1 - beyond)).astype(np.float32)


def add_flaws(tissue: NDArray, grain: float, rng: Generator) -> None:
    """Dust, hairs and scratches lie on the film, so they are sharper than anything in the breast."""
    side = len(tissue)
    flaws = np.zeros((2 * side, 2 * side), np.uint8)
    start = rng.uniform(0.4, 1.6, 2) * side
    match rng.integers(3):
        case 0:
            for x, y in (start + rng.normal(0, 60, (rng.integers(1, 7), 2))).astype(int).tolist():
                cv2.line(flaws, (x, y), (x + int(rng.integers(2)), y), int(rng.integers(150, 256)))
            strength = np.exp(rng.uniform(2.7, 4.5))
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
