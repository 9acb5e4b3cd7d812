"""Where the breast is on an image, which way it lies, and whether the image is a negative.

Everything is measured on a coarse copy, in fractions of the image, so no pixel size is needed.
The fractions were chosen on the DDSM films of three makes of digitizer.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.geometry import Box, Orientation
from shared.mammogram import Mammogram

COARSE_SIDE = 384
"""About 0.7 mm a pixel on a 24 x 30 cm film."""
LEAST_AIR = 0.04
"""With a smaller share of even, extreme pixels than this, an image is all tissue."""
LEAST_FILM_MM = 80
"""Anything shorter is a cut-out of tissue, too smooth at this scale to tell from air."""


@dataclass(frozen=True, eq=False)
class Breast:
    mask: NDArray[np.bool_]
    """Coarse, and covering the whole frame: resize it to the image's shape for the full mask."""
    box: Box
    """Encloses the breast, in source pixels."""
    negative: bool
    """True when tissue is darker than air in `Mammogram.brightness()`."""
    upright: Orientation
    """Turns the stored image so that the chest wall is on the left, and an oblique view's armpit up."""


def find_breast(image: Mammogram) -> Breast:
    """Outline the breast without labels or film edges. A view with no air in it is all breast."""
    rows, columns = image.pixels.shape
    if image.spacing and max(rows * image.spacing.row_mm, columns * image.spacing.column_mm) < LEAST_FILM_MM:
        return Breast(np.ones((8, 8), bool), Box(x=0, y=0, width=columns, height=rows), False, Orientation())
    coarse = _coarse_copy(image)
    frame = _inside_margins(coarse)
    film = _stretch(coarse[frame])
    negative = _is_negative(film)
    if negative:
        film = 1 - film
    tissue = _outline(film)
    mask = np.zeros(coarse.shape, bool)
    mask[frame] = True if tissue is None else tissue
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    down, across = np.divide(image.pixels.shape, mask.shape)
    box = Box.clipped(x * across, y * down, (x + width) * across, (y + height) * down, image.pixels.shape)
    return Breast(mask, box, negative, Orientation() if tissue is None else _upright(film, tissue))


def _coarse_copy(image: Mammogram) -> NDArray[np.float32]:
    """Brightness with square pixels. Averaging a 3 x 3 sample of each is as good as reading them all."""
    extent = np.array(image.pixels.shape, float)
    if image.spacing:
        extent *= image.spacing.row_mm, image.spacing.column_mm
    rows, columns = np.maximum(np.rint(extent * COARSE_SIDE / extent.max()), 1).astype(int).tolist()
    sample = cv2.resize(image.pixels, (3 * columns, 3 * rows), interpolation=cv2.INTER_NEAREST_EXACT)
    values = image.brightness(sample).astype(np.float32)
    return cv2.resize(values, (columns, rows), interpolation=cv2.INTER_AREA)


def _stretch(values: NDArray) -> NDArray:
    low, high = np.percentile(values, (0.5, 99.5)).tolist()
    return np.clip((values - low) / max(high - low, 1e-6), 0, 1)


def _inside_margins(coarse: NDArray) -> tuple[slice, slice]:
    """Leave out the even bands, of any shade, that a scanner bed or padding puts around a film."""
    values = _stretch(coarse)
    top, bottom, left, right = 0, values.shape[0], 0, values.shape[1]
    for _ in range(2):  # a band may be even only once the bands across its ends are gone
        inside = values[top:bottom, left:right]
        rows, columns = (np.flatnonzero(np.ptp(inside, axis=axis) > 0.03) for axis in (1, 0))
        if min(len(rows), len(columns)) < 16:
            break
        top, bottom = top + rows[0], top + rows[-1] + 1
        left, right = left + columns[0], left + columns[-1] + 1
    return slice(top, bottom), slice(left, right)


def _disc(radius: float) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def _even(film: NDArray) -> NDArray[np.bool_]:
    """Pixels with no texture around them, away from the film's edges."""
    even = cv2.morphologyEx(cv2.blur(film, (3, 3)), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) < 0.015
    rim = max(1, round(0.03 * max(film.shape)))
    even[:rim] = even[-rim:] = even[:, :rim] = even[:, -rim:] = False
    return even


def _is_negative(film: NDArray) -> bool:
    """Air is the larger even area at one end of the grey scale.

    Unexposed film around a collimated view is even and white too, so the texture has a veto:
    fibres and vessels are thin and bright on a positive.
    """
    even = _even(film)
    dark, bright = np.mean(even & (film < 0.25)), np.mean(even & (film > 0.75))
    return bool(bright > max(LEAST_AIR, 1.5 * dark) and _ridge_skew(film) < 0.25)


def _ridge_skew(film: NDArray) -> float:
    middle = cv2.erode(((film > 0.08) & (film < 0.92)).view(np.uint8), _disc(5)).view(bool)
    detail = (film - cv2.GaussianBlur(film, (0, 0), 1.5))[middle]
    if detail.size < 100:
        return 0.0
    limit = np.percentile(np.abs(detail), 99)
    detail = np.clip(detail, -limit, limit) - detail.mean()
    return float(np.mean(detail**3) / (detail.std() ** 3 + 1e-12))


def _outline(film: NDArray) -> NDArray[np.bool_] | None:
    """The largest thick shape that is brighter than air, or None if there is no air."""
    air = _even(film) & (film < 0.25)
    if air.mean() < LEAST_AIR:
        return None
    level, upper = np.percentile(film[air], (40, 75))
    threshold = level + np.clip(2 * (upper - level), 0.025, 0.08)
    above = ((cv2.blur(film, (3, 3)) > threshold) & ~_film_edges(film, threshold)).view(np.uint8)
    # Labels and edge glare join the breast by necks narrower than this; the nipple is put back after.
    radius = 0.028 * max(film.shape)
    body = cv2.morphologyEx(above, cv2.MORPH_OPEN, _disc(radius), borderValue=0)
    if not body.any():
        return None
    body = _largest(body)
    return _largest(above & cv2.dilate(body, _disc(0.6 * radius))).view(bool)


def _film_edges(film: NDArray, threshold: float) -> NDArray[np.bool_]:
    """Bands along the frame that are clear film, or that glare right across where air should be."""
    edges = np.zeros(film.shape, bool)
    for values, marked in ((film, edges), (film.T, edges.T)):
        depth = max(1, round(0.1 * len(values)))
        for step in (1, -1):
            lines = values[::step][:depth]
            clear = np.flatnonzero(np.mean(lines > 0.8, axis=1) > 0.85)
            if len(clear):
                marked[::step][: clear[-1] + 1] = True
            glare = np.flatnonzero(np.mean(lines > threshold, axis=1) > 0.85)
            if len(glare):  # the chest wall may glare too: keep what runs on inward
                marked[::step][: glare[-1] + 1] |= lines[min(glare[-1] + 3, depth - 1)] <= threshold
    return edges


def _largest(shapes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The largest shape, with its holes filled."""
    contours, _ = cv2.findContours(shapes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(shapes), [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)


def _upright(film: NDArray, tissue: NDArray[np.bool_]) -> Orientation:
    """The chest wall is the side along which the most tissue is cut off."""
    x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
    weight = (np.sqrt(film) * tissue)[y : y + height, x : x + width]

    def cut_off(turn: Orientation) -> float:
        turned = turn.apply(weight)
        band = turned[:, : max(2, round(0.08 * turned.shape[1]))]
        # Most films are stored upright or mirrored, so lying sideways needs clear evidence.
        return band.mean(axis=1).sum() * (0.75 if turn.transpose else 1)

    turns = [
        Orientation(transpose=transpose, flip_x=flip) for transpose in (False, True) for flip in (False, True)
    ]
    turn = max(turns, key=cut_off)
    return turn.then(Orientation(flip_y=_armpit_is_down(turn.apply(weight))))


def _armpit_is_down(weight: NDArray) -> bool:
    """In an oblique view the muscle leaves the film at the armpit, and the breast hangs away from it."""
    rows, columns = weight.shape
    end = max(1, rows // 8)
    top, bottom = weight[:end].sum(), weight[-end:].sum()
    front = weight[:, columns // 2 :].sum(axis=1)
    front_height = front @ np.linspace(0, 1, rows) / max(front.sum(), 1e-6)
    return bool(bottom > 1.6 * top and front_height < 0.46)
