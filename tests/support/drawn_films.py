"""Small drawn films whose every part is known."""

from dataclasses import replace

import cv2
import numpy as np

from shared.imaging.geometry import Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.mammogram import Mammogram
from shared.imaging.views import ViewLabel

HEIGHT_MM, WIDTH_MM = 200, 130
NIPPLE_MM = (85, 100)


def grid_mm(pixel_mm):
    y, x = (
        np.indices((round(HEIGHT_MM / pixel_mm), round(WIDTH_MM / pixel_mm)), np.float32) + 0.5
    ) * pixel_mm
    return x, y


def thickness(pixel_mm, oblique=False):
    """From 0 outside the breast to 1 inside. An oblique view hangs low, and reaches the top edge."""
    x, y = grid_mm(pixel_mm)
    inside = 1 - (x / 85) ** 2 - ((y - (118 if oblique else 100)) / 75) ** 2
    if oblique:
        inside = np.maximum(inside, (1 - x / 55 - y / 260) * (y < 130))
    return np.clip(inside * 3, 0, 1) ** 0.5


def film(pixel_mm=0.25, view="CC", side="L", mass_mm=None, cluster_mm=None, seed=0):
    """A 12-bit film with the chest wall on the left, a lead marker, and a clear strip along the bottom."""
    x, y = grid_mm(pixel_mm)
    rng = np.random.default_rng(seed)
    texture = 0
    for cell_mm, strength in ((12, 0.02), (5, 0.014), (2, 0.01), (1, 0.006)):
        cells = rng.standard_normal((HEIGHT_MM // cell_mm, WIDTH_MM // cell_mm), np.float32)
        texture = texture + strength * cv2.resize(cells, x.shape[::-1], interpolation=cv2.INTER_CUBIC)
    values = 0.06 + thickness(pixel_mm, view == "MLO") * (0.45 + texture)
    if view == "MLO":
        values += 0.2 * np.clip((1 - x / 38 - y / 105) * 8, 0, 1)
    if mass_mm:
        values += 0.2 * np.clip(1 - (np.hypot(x - mass_mm[0], y - mass_mm[1]) / 8) ** 2, 0, 1) ** 0.6
    for u, v in calcifications_mm(cluster_mm) if cluster_mm else ():
        row, column = int(v / pixel_mm), int(u / pixel_mm)
        near = slice(row - 8, row + 9), slice(column - 8, column + 9)
        values[near] += 0.07 * np.exp(-((x[near] - u) ** 2 + (y[near] - v) ** 2) / (2 * 0.15**2))
    values[(abs(x - 108) < 10) & (abs(y - 22) < 6) & (x % 7 < 5)] = 0.95
    values[y > HEIGHT_MM - 3] = 0.98
    values += 0.005 * rng.standard_normal(values.shape, np.float32)
    pixels = (values.clip(0, 1) * 4095).astype(np.uint16)
    return Mammogram(
        pixels, Greyscale(bits_stored=12), Spacing.square(pixel_mm), ViewLabel(side=side, view=view)
    )


def calcifications_mm(centre_mm):
    offsets = [
        (0, 0),
        (1.3, 0.5),
        (-1.1, 1.2),
        (0.4, -1.6),
        (2.2, -0.9),
        (-2, -0.6),
        (0.9, 2.1),
        (-0.9, -2.4),
        (2.7, 1.4),
    ]
    return np.add(centre_mm, offsets)


def with_pixels(image, pixels, **changes):
    return replace(image, pixels=np.ascontiguousarray(pixels), **changes)
