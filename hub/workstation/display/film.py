"""What the workstation finds on a film by itself: its white edges, and about where the nipple is."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.breast import find_breast
from shared.imaging.geometry import Point
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Image
from shared.imaging.views import Laterality, View
from shared.imaging.windowing import apply_table, grey_table

_SIDE = 800  # about 0.3 mm a pixel on a 24 cm film
_WHITE = 200  # under the default window, which puts air near 10
_BAND = 0.06  # of the film's length: how far in an edge may reach
_LEAST_RUN = 0.2  # of the side that it runs along; a label's letters break it up sooner
_LEAST_STEP = 0.03  # of the range of brightness, within a millimetre: tissue fades more slowly
_MLO_FORWARD = np.cos(np.radians(20)), np.sin(np.radians(20))


def white_edges(image: Image, levels: Mapping[int, NDArray]) -> tuple[NDArray, ...]:
    """Return the outlines, in source pixels, of long white bands along the frame. They hold no tissue."""
    level, coarse = _coarse(levels)
    white = (apply_table(coarse, grey_table(image.greyscale, image.auto_window)) > _WHITE).view(np.uint8)
    bands, depth = np.zeros_like(white), max(1, round(_BAND * max(white.shape)))
    for values, found in ((white, bands), (white.T, bands.T)):
        run = np.ones((1, round(_LEAST_RUN * values.shape[1]) | 1), np.uint8)
        for rim in (np.s_[:depth], np.s_[-depth:]):
            strip = np.ascontiguousarray(values[rim])
            found[rim] |= cv2.morphologyEx(strip, cv2.MORPH_OPEN, run, borderValue=0)
    if not (bands.any() or white[[0, -1]].any()):
        return ()
    breast = cv2.resize(_breast(image, coarse), white.shape[::-1], interpolation=cv2.INTER_NEAREST)
    bands = cv2.dilate(bands, np.ones((5, 5), np.uint8)) & ~breast  # the glow beside a band goes with it
    brightness = Mammogram(coarse, image.greyscale, None, image.label).brightness(coarse).astype(np.float32)
    wall = max(range(4), key=lambda turns: np.rot90(breast, turns)[depth].mean())
    for turns in {0, 1, 2, 3} - {wall}:  # tissue at the chest wall is never masked
        reach = _reach_of_band(
            np.rot90(brightness, turns), np.rot90(white, turns), np.rot90(breast, turns), depth
        )
        np.rot90(bands, turns)[:depth] |= np.arange(depth)[:, None] < reach
    outlines, _ = cv2.findContours(bands, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # Outlines run through the middle of pixels, so those on the frame are moved out to it.
    last = np.array(white.shape[::-1]) - 1
    points = (outline[:, 0] for outline in outlines)
    return tuple((each - (each == 0) + 2 * (each == last)) * 2.0**level for each in points)


def find_nipple(image: Image, levels: Mapping[int, NDArray]) -> Point | None:
    """Return the foremost point of the skin on a plain view, or None where no skin shows."""
    mask = _breast(image, _coarse(levels)[1])
    if image.label.modifiers or mask.mean() > 0.97 or not mask.any():
        return None
    points = (np.argwhere(mask)[:, ::-1] + 0.5) * np.divide(image.shape, mask.shape)[::-1]
    hung = (points * (1, image.aspect)) @ image.hanging.matrix(image.shape)[:2, :2].T
    forward, down = _MLO_FORWARD if image.label.view is View.MLO else (1, 0)
    reach = hung @ (-forward if image.label.side is Laterality.RIGHT else forward, down)
    x, y = points[reach >= reach.max() - 0.01 * np.ptp(reach)].mean(axis=0)
    return round(float(x), 1), round(float(y), 1)


def _reach_of_band(brightness: NDArray, white: NDArray, breast: NDArray, depth: int) -> NDArray:
    """For each column, how far down from the top a band goes, even where the breast's outline takes it in.

    Such a band is whiter than the tissue below it and ends in a step, all along a good stretch of the side.
    """
    rim, columns = brightness[: depth + 3], np.arange(brightness.shape[1])
    drops = rim[:-3] - rim[3:]
    last = drops.argmax(axis=0)
    inner = np.s_[depth:-depth:4, depth:-depth:4]
    tissue = brightness[inner][breast[inner] > 0]
    is_band = (drops[last, columns] >= _LEAST_STEP * np.ptp(brightness)) & (white[last // 2, columns] > 0)
    is_band &= rim[last // 2, columns] > (np.percentile(tissue, 99) if tissue.size else np.inf)
    is_band &= (white[:depth] >= (np.arange(depth)[:, None] < last)).all(axis=0)
    reach = cv2.medianBlur(np.where(is_band, last + 3, 0).astype(np.uint8)[None], 9)
    run = np.ones((1, round(_LEAST_RUN / 2 * len(columns)) | 1), np.uint8)
    return cv2.morphologyEx(reach, cv2.MORPH_OPEN, run)


def _coarse(levels: Mapping[int, NDArray]) -> tuple[int, NDArray]:
    level = min((at for at, each in levels.items() if max(each.shape) <= _SIDE), default=max(levels))
    return level, levels[level]


def _breast(image: Image, coarse: NDArray) -> NDArray[np.uint8]:
    return find_breast(Mammogram(coarse, image.greyscale, None, image.label)).mask.view(np.uint8)
