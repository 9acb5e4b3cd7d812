"""Where the breast is on an image, which way it lies, and whether the image is a negative.

Everything is measured on a coarse copy, in fractions of the image, so no pixel size is needed.
The fractions were chosen on the DDSM films of three makes of digitizer.
"""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.geometry import MIRROR, Box, Orientation
from shared.imaging.mammogram import Mammogram
from shared.imaging.markers import frame_with_markers
from shared.imaging.views import View, ViewLabel

COARSE_SIDE = 384
"""About 0.7 mm a pixel on a 24 x 30 cm film."""
EVEN = 0.015
"""The share of the grey scale within which air stays over 3 mm."""
LEAST_AIR = 0.025
"""With a smaller share of even, extreme pixels than this, an image is all tissue."""
LEAST_FILM_MM = 80
"""Anything shorter is a cut-out of tissue, too smooth at this scale to tell from air."""
ARMPIT_DOUBT = {View.MLO: 2.5, None: 3.0}
"""The evidence needed to turn an oblique or unlabelled view over: more than any upright film gave."""
PLAIN_WALL = 2.5
"""A chest wall is plain if this many times more tissue is cut off there than on the opposite side."""


class ChestWall(StrEnum):
    """How clearly an image shows which of its edges is the chest wall."""

    UNSEEN = "unseen"
    LIKELY = "likely"
    PLAIN = "plain"


@dataclass(frozen=True, eq=False)
class Breast:
    """The breast as found on an image."""

    mask: NDArray[np.bool_]
    """Coarse, and covering the whole frame: resize it to the image's shape for the full mask."""
    box: Box
    """Encloses the breast, in source pixels."""
    negative: bool
    """True when tissue is darker than air in `Mammogram.brightness()`."""
    upright: Orientation
    """Turns the stored image so that the chest wall is on the left, and an oblique view's armpit up."""
    wall: ChestWall = ChestWall.UNSEEN
    with_markers: Box | None = None
    """Encloses the breast, the lead markers and the labels. None for the whole image."""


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
    if tissue is None:
        return Breast(mask, box, negative, Orientation())
    padded = np.zeros(coarse.shape, np.float32)
    padded[frame] = film
    upright, wall = _upright(film, tissue, image.label)
    return Breast(mask, box, negative, upright, wall, frame_with_markers(padded, mask, image.pixels.shape))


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
    for _ in range(4):  # a band may be even only once the bands across its ends are gone
        inside = values[top:bottom, left:right]
        if min(inside.shape) < 16:
            break
        rows, columns = _uneven_rows(inside), _uneven_rows(inside.T)
        if min(len(rows), len(columns)) < 16:
            break
        top, bottom = top + rows[0], top + rows[-1] + 1
        left, right = left + columns[0], left + columns[-1] + 1
    return slice(top, bottom), slice(left, right)


def _uneven_rows(values: NDArray) -> NDArray:
    """The ends of each row are left out, since they may be part margin, and its grain is smoothed away."""
    return np.flatnonzero(np.ptp(cv2.blur(values[:, 2:-2], (5, 1)), axis=1) > 0.03)


def _disc(radius: float) -> NDArray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(radius) + 1,) * 2)


def _texture(film: NDArray) -> NDArray:
    """The range of grey around each pixel. It is high along the film's edges, which are not air."""
    texture = cv2.morphologyEx(cv2.blur(film, (3, 3)), cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
    rim = max(1, round(0.03 * max(film.shape)))
    texture[:rim] = texture[-rim:] = texture[:, :rim] = texture[:, -rim:] = 1
    return texture


def _is_negative(film: NDArray) -> bool:
    """Air is the larger even area at one end of the grey scale."""
    texture = _texture(film)
    dark, bright = (texture < EVEN) & (film < 0.25), (texture < EVEN) & (film > 0.75)
    air_is_white = bright.mean() > max(LEAST_AIR, 1.3 * dark.mean())
    if min(dark.mean(), bright.mean()) > 0.08:
        # A digital image's tissue may fill so little of the scale that it is even too, but less so than air.
        smoother, rougher = sorted((texture[bright].mean(), texture[dark].mean()))
        if smoother < 0.5 * rougher:
            air_is_white = smoother == texture[bright].mean()
    if not air_is_white:
        return False
    # Air is not the top of the scale where a name has been blanked out.
    white = film > min(0.93, np.median(film[bright]) - 0.03)
    return bool(white.mean() > 0.12 and not _is_collimated(film, white))


def _is_collimated(film: NDArray, white: NDArray[np.bool_]) -> bool:
    """Unexposed film around a spot view is white too, but ends sharply, at tissue with bright fibres."""
    near = cv2.dilate(white.view(np.uint8), _disc(3)).view(bool)
    inner = ~cv2.dilate((white | (film < 0.07)).view(np.uint8), _disc(8)).view(bool)
    if not inner.any() or np.median(film[near & ~white]) > 0.75 * np.median(film[white]):
        return False
    low, middle, high = np.percentile((film - cv2.GaussianBlur(film, (0, 0), 2))[inner], (2, 50, 98))
    return bool(high - middle > middle - low)


def _outline(film: NDArray) -> NDArray[np.bool_] | None:
    """The largest thick shape that is brighter than air, or None if there is no air."""
    air = (_texture(film) < EVEN) & (film < 0.25)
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
            white = np.mean(lines > 0.8, axis=1) > 0.85
            # Dense tissue along the chest wall is white too, but does not end in a step.
            clear = np.flatnonzero(white[:-3] & (np.median(lines[:-3] - lines[3:], axis=1) > 0.1))
            if len(clear):
                marked[::step][: clear[-1] + 2] = True
            glare = np.flatnonzero(np.mean(lines > threshold, axis=1) > 0.85)
            if len(glare):  # the chest wall may glare too: keep what runs on inward
                marked[::step][: glare[-1] + 1] |= lines[min(glare[-1] + 3, depth - 1)] <= threshold
    return edges


def _largest(shapes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The largest shape, with its holes filled."""
    contours, _ = cv2.findContours(shapes, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros_like(shapes), [max(contours, key=cv2.contourArea)], -1, 1, cv2.FILLED)


def _upright(
    film: NDArray, tissue: NDArray[np.bool_], label: ViewLabel | None
) -> tuple[Orientation, ChestWall]:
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
    doubt = ARMPIT_DOUBT.get(label.view if label else None, np.inf)
    upright = turn.then(Orientation(flip_y=_armpit_evidence(turn.apply(weight)) < -doubt))
    is_plain = cut_off(turn) > PLAIN_WALL * cut_off(turn.then(MIRROR))
    return upright, ChestWall.PLAIN if is_plain else ChestWall.LIKELY


def _armpit_evidence(weight: NDArray) -> float:
    """Above zero if the armpit seems to be at the top: the bright muscle is there, and the breast hangs away.

    It is about 4 on an upright oblique view, and within 3 of zero on a view from above.
    """
    rows, columns = weight.shape
    height, end, dense = np.linspace(0.5, -0.5, rows), max(1, rows // 8), weight**4 + 1e-6
    wall, front = dense[:, : max(2, columns // 8)].sum(axis=1), weight[:, columns // 2 :].sum(axis=1) + 1e-6
    top_heavy = np.log(dense[:end].sum() / dense[-end:].sum())
    return float(
        0.5 * top_heavy + 20 * np.average(height, weights=wall) - 8 * np.average(height, weights=front)
    )
