"""A generated four-view exam of no one: 12-bit film, with a mass in the left breast and a cluster in the right.

Each view is drawn with its chest wall on the left, in millimetres, and mirrored for the right breast.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from shared.imaging.geometry import Point, Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.mammogram import Mammogram
from shared.imaging.marks import MarkKind
from shared.imaging.views import STANDARD_VIEWS, Laterality, View, ViewLabel

NATIVE_MM = 0.05
_FILM_MM = (230.0, 140.0)  # an 18 x 24 cm film as digitizers crop it
_TISSUE_MM = 0.2  # anatomy is drawn at this size; grain and calcifications at the film's
_NIPPLE_MM = {View.CC: (103.0, 116.0), View.MLO: (106.0, 142.0)}
# Each finding is as far from the nipple in one view as in the other.
_FINDINGS_MM = {
    (Laterality.LEFT, View.CC): (50.0, 82.0),
    (Laterality.LEFT, View.MLO): (56.0, 104.0),
    (Laterality.RIGHT, View.CC): (58.0, 138.0),
    (Laterality.RIGHT, View.MLO): (57.0, 152.0),
}
_MASS_RADIUS_MM = 8.0
_AIR, _GRAIN = 260.0, 14.0


@dataclass(frozen=True)
class PhantomView:
    """One generated view, with the finding that was drawn in it."""

    mammogram: Mammogram
    finding: MarkKind
    place: Point
    """The finding's centre, in pixels."""


def make_exam(pixel_mm: float = NATIVE_MM, seed: int = 0) -> list[PhantomView]:
    """RCC, LCC, RMLO and LMLO. Another seed gives another woman."""
    return [make_view(label, pixel_mm, seed) for label in STANDARD_VIEWS]


def write_exam(folder: Path, pixel_mm: float = NATIVE_MM, seed: int = 0) -> list[Path]:
    """As TIFF files, named by view and stating their pixel size."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for label in STANDARD_VIEWS:
        paths.append(folder / f"phantom_{label}.tif")
        pixels = make_view(label, pixel_mm, seed).mammogram.pixels
        tifffile.imwrite(paths[-1], pixels, resolution=(10 / pixel_mm,) * 2, resolutionunit="CENTIMETER")
    return paths


def make_view(label: ViewLabel, pixel_mm: float = NATIVE_MM, seed: int = 0) -> PhantomView:
    random = np.random.default_rng([seed, STANDARD_VIEWS.index(label)])
    x_mm, y_mm = _FINDINGS_MM[label.side, label.view]
    has_mass = label.side is Laterality.LEFT
    rows, columns = (round(size / pixel_mm) for size in _FILM_MM)
    tissue = _tissue(label.view, (x_mm, y_mm) if has_mass else None, max(_TISSUE_MM, pixel_mm), random)
    film = cv2.resize(tissue, (columns, rows), interpolation=cv2.INTER_CUBIC)
    if not has_mass:
        _add_cluster(film, x_mm / pixel_mm, y_mm / pixel_mm, pixel_mm, random)
    if label.side is Laterality.RIGHT:
        film, x_mm = cv2.flip(film, 1), _FILM_MM[1] - x_mm
    _add_marker(film, label, pixel_mm)
    grain = cv2.GaussianBlur(random.standard_normal(film.shape, np.float32), (3, 3), 0.6)
    film += grain * (2 * _GRAIN * min(1.0, NATIVE_MM / pixel_mm))
    pixels = np.clip(film, 0, 4095).astype(np.uint16)
    mammogram = Mammogram(pixels, Greyscale(bits_stored=12), Spacing.square(pixel_mm), label)
    kind = MarkKind.MASS if has_mass else MarkKind.CALCIFICATIONS
    return PhantomView(mammogram, kind, (x_mm / pixel_mm, y_mm / pixel_mm))


def _tissue(
    view: View, mass_mm: Point | None, step_mm: float, random: np.random.Generator
) -> NDArray[np.float32]:
    shape = (round(_FILM_MM[0] / step_mm), round(_FILM_MM[1] / step_mm))
    y, x = (np.indices(shape, np.float32) + 0.5) * step_mm

    def noise(size_mm: float) -> NDArray[np.float32]:
        coarse = [max(2, round(size / max(size_mm, step_mm))) for size in _FILM_MM]
        return cv2.resize(
            random.standard_normal(coarse, np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC
        )

    nipple_x, nipple_y = _NIPPLE_MM[view]
    depth_mm = (
        cv2.distanceTransform(_inside(view, x, y).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        * step_mm
    )
    thickness = cv2.GaussianBlur(1 - np.exp(-depth_mm / 7), (0, 0), 0.5 / step_mm)
    from_nipple = np.hypot(x - nipple_x, y - nipple_y)
    gland = np.exp(-(((x - nipple_x + 36) / 40) ** 2) - ((y - nipple_y + 6) / 46) ** 2)

    # Parenchyma has a power-law spectrum; ducts fan out from the nipple; ligaments are thin curved ridges.
    parenchyma = sum(noise(size) * size**0.45 for size in (0.4, 0.8, 1.6, 3.2, 6.4, 12.8)) / 5
    fan = np.arctan2(y - nipple_y + 1.5 * noise(9), nipple_x + 6 - x) + np.pi
    streaks = random.standard_normal((16, 420), np.float32)
    ducts = cv2.remap(
        streaks, (fan * 66).astype(np.float32), from_nipple / 12, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )
    ligaments = sum(np.exp(-((noise(size) / 0.07) ** 2)) * np.clip(noise(14), 0, 1) for size in (7, 11, 16))
    density = (
        0.42
        + 0.22 * gland
        + (0.022 + 0.05 * gland) * parenchyma
        + (0.004 + 0.016 * gland) * ducts
        + 0.022 * ligaments
    )
    if view is View.MLO:
        muscle = 1 / (1 + np.exp(np.clip((x - (52 - 0.36 * y - 0.0004 * y**2)) / 1.2, -50, 50)))
        density += muscle * (0.27 - 0.018 * parenchyma - 0.0012 * x)
    if mass_mm:
        density += _mass(x - mass_mm[0], y - mass_mm[1], random)
    return (_AIR + 3700 * thickness * density).astype(np.float32)


def _inside(view: View, x: NDArray, y: NDArray) -> NDArray[np.bool_]:
    nipple_x, nipple_y = _NIPPLE_MM[view]
    if view is View.CC:
        skin = (nipple_x - 2) * np.clip(1 - np.abs((y - nipple_y) / 92) ** 2.2, 0, 1) ** 0.62
    else:
        upper = 56 + (nipple_x - 58) * np.exp(-(((y - nipple_y) / 62) ** 2))
        lower = (nipple_x - 2) * np.clip(1 - np.abs((y - nipple_y) / 64) ** 2.3, 0, 1) ** 0.55
        skin = np.where(y < nipple_y, upper, np.maximum(lower, 12 * np.exp(-(((y - 205) / 24) ** 2))))
    return (x < skin) | (np.hypot(x - nipple_x + 3, y - nipple_y) < 4.5)


def _mass(dx_mm: NDArray, dy_mm: NDArray, random: np.random.Generator) -> NDArray:
    """A lobulated ball with spicules."""
    angle, distance = np.arctan2(dy_mm, dx_mm), np.hypot(dx_mm, dy_mm)
    lobes = sum(0.16 / order * np.cos(order * angle + random.uniform(0, 7)) for order in (2, 3, 5, 7))
    reach = distance / (_MASS_RADIUS_MM * (1 + lobes))
    ball = 1 / (1 + np.exp(np.clip((reach - 0.9) * 6, -50, 50)))
    near = distance < 4 * _MASS_RADIUS_MM
    for direction in random.uniform(-np.pi, np.pi, 22):
        off_mm = distance[near] * np.abs(np.angle(np.exp(1j * (angle[near] - direction))))
        length = random.uniform(1.3, 2.4)
        ball[near] += (
            0.3
            * np.exp(-((off_mm / 0.4) ** 2) - (reach[near] / length) ** 3)
            * np.clip(reach[near], 0, 1) ** 2
        )
    return 0.24 * ball


def _add_cluster(film: NDArray, x: float, y: float, pixel_mm: float, random: np.random.Generator) -> None:
    reach = round(9 / pixel_mm)
    patch = film[round(y) - reach : round(y) + reach, round(x) - reach : round(x) + reach]
    dy, dx = (np.indices(patch.shape) - reach) * pixel_mm
    for across, down in random.normal(0, 2.2, (24, 2)).clip(-6, 6):
        turn, (long_mm, short_mm) = random.uniform(0, np.pi), random.uniform((0.12, 0.09), (0.34, 0.16))
        along = (dx - across) * np.cos(turn) + (dy - down) * np.sin(turn)
        aside = (dy - down) * np.cos(turn) - (dx - across) * np.sin(turn)
        patch += random.uniform(250, 600) * np.exp(-((along / long_mm) ** 2) - (aside / short_mm) ** 2)


def _add_marker(film: NDArray, label: ViewLabel, pixel_mm: float) -> None:
    """Lead letters in the corner away from the chest wall."""
    letters = np.zeros((200, 440), np.uint8)
    cv2.putText(
        letters, f"{label.side} {label.view}", (20, 90), cv2.FONT_HERSHEY_DUPLEX, 2.8, 255, 7, cv2.LINE_AA
    )
    cv2.putText(letters, "PHANTOM", (20, 170), cv2.FONT_HERSHEY_DUPLEX, 2.2, 255, 5, cv2.LINE_AA)
    width, height, margin = (round(size / pixel_mm) for size in (44, 20, 6))
    left = margin if label.side is Laterality.RIGHT else film.shape[1] - margin - width
    film[margin : margin + height, left : left + width] += 12.0 * cv2.resize(
        letters, (width, height), interpolation=cv2.INTER_AREA
    )
