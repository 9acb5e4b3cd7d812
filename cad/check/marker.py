"""Reading the side from the lead marker, at any angle and from either face of the film."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.models import Network
from cad.preprocessing import PreprocessedImage, blur
from shared.imaging.views import Laterality

SEARCH_SIDE = 640
"""A film's longer side while it is searched: about 0.4 mm a pixel, at which a letter is 8 to 45 pixels high."""
STRIP = (80, 32)
"""Columns and rows of a word as the network sees it: laid level, and scaled to its own height."""
READINGS = (Laterality.RIGHT, Laterality.LEFT, None)
"""The network's classes. None is any other text, and a marker that has lost its first letter."""
FAINTEST = 0.018
"""The least contrast of a letter, as a share of the film's range."""
MOST_WORDS = 16
SURE, DOUBT = 0.7, 0.6
"""A side is read when one word says so this surely, and none says the other side even this surely."""
SHORT_WORD, SURE_IF_SHORT = 2.1, 0.97
"""A word under this many times as long as it is high may be a scrap of a label, or a 7 that looks like an L.
It counts only when it is read this surely."""


class Word(NamedTuple):
    """A group of strokes that may be a marker."""

    strip: NDArray[np.float32]
    inked: NDArray
    """Its pixels, as (x, y)."""


def read_side(film: PreprocessedImage, network: Network) -> Laterality | None:
    """Return the side that the marker names, or None if no marker is legible or two disagree."""
    readings = [(word, _chances(word, network)) for word in words_on(film)]
    chances = [each for word, each in readings if not _is_short(word) or each.max() >= SURE_IF_SHORT]
    right, left, _ = np.max([np.zeros(len(READINGS)), *chances], axis=0)
    if max(right, left) < SURE or min(right, left) > DOUBT:
        return None
    return Laterality.RIGHT if right > left else Laterality.LEFT


def _is_short(word: NDArray) -> bool:
    ink = word > 0.5
    return bool(ink.any(axis=0).sum() <= SHORT_WORD * ink.any(axis=1).sum())


def _chances(word: NDArray, network: Network) -> NDArray:
    poses = (word, word[::-1], word[:, ::-1], word[::-1, ::-1])
    logits = np.mean([network(pose[None])[0] for pose in poses], axis=0)
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


def words_on(film: PreprocessedImage) -> list[NDArray[np.float32]]:
    """Return a strip for each group of bright strokes outside the breast."""
    image = film.image
    assert image.spacing is not None
    extent = np.multiply(image.pixels.shape[::-1], (image.spacing.column_mm, image.spacing.row_mm))
    size = np.maximum(np.rint(extent * SEARCH_SIDE / extent.max()), 1).astype(int).tolist()
    values = cv2.resize(image.brightness(), size, interpolation=cv2.INTER_AREA).astype(np.float32)
    values *= (-1 if film.breast.negative else 1) / max(np.ptp(np.percentile(values[::4, ::4], (1, 99))), 1)
    # The outline may take in a marker that lies against the skin, so only the breast's thick body is left out.
    body = cv2.morphologyEx(film.breast.mask.view(np.uint8), cv2.MORPH_OPEN, np.ones((31, 31), np.uint8))
    air = cv2.resize(body, size, interpolation=cv2.INTER_NEAREST) == 0
    return [word.strip for word in find_words(values, air)]


def find_words(values: NDArray[np.float32], air: NDArray[np.bool_]) -> list[Word]:
    """Return the groups of strokes in `air`, joined loosely and then tightly, since markers lie among other text."""
    strokes = cv2.morphologyEx(blur(values, 0.6), cv2.MORPH_TOPHAT, np.ones((15, 15), np.uint8))
    for line, across in (((1, 71), (3, 1)), ((71, 1), (1, 3))):  # a film's edge, which a marker often touches
        edge = cv2.morphologyEx(strokes, cv2.MORPH_OPEN, np.ones(line, np.uint8))
        strokes = np.maximum(strokes - 1.3 * cv2.dilate(edge, np.ones(across, np.uint8)), 0)
    strokes *= air
    brightest = cv2.dilate(strokes, np.ones((11, 11), np.uint8))
    words: dict[tuple[int, ...], Word] = {}
    for gap, level in ((9, 0.4), (4, 0.6)):
        ink = (strokes > FAINTEST) & (strokes > level * brightest)
        joined = cv2.dilate(ink.view(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (gap, gap)))
        _, groups, boxes, _ = cv2.connectedComponentsWithStats(joined)
        for group in 1 + np.argsort(-boxes[1:, cv2.CC_STAT_AREA], kind="stable")[:MOST_WORDS]:
            x, y, width, height, _ = boxes[group]
            box = np.s_[y : y + height, x : x + width]
            inked = np.argwhere((groups[box] == group) & ink[box])[:, ::-1] + (x, y)
            bounds = (*inked.min(axis=0), *inked.max(axis=0))
            if len(inked) < 30 or any(np.abs(np.subtract(bounds, seen)).max() <= 2 for seen in words):
                continue
            if any(_is_letter_of(inked, word.inked) for word in words.values()):
                continue
            if (strip := _strip(strokes, inked)) is not None:
                words[bounds] = Word(strip, inked)
    return list(words.values())


def _is_letter_of(part: NDArray, whole: NDArray) -> bool:
    """Whether ink is one letter of a line of text. Read alone, the L of MLO would name a side."""
    line, letter = (cv2.minAreaRect(each.astype(np.float32)) for each in (whole, part))
    (height, length), size = sorted(line[1]), max(letter[1])
    is_within = cv2.pointPolygonTest(cv2.boxPoints(line), letter[0], False) > 0
    return is_within and height / 1.4 < size < min(1.4 * height, length / 1.3)


def _strip(strokes: NDArray, inked: NDArray) -> NDArray[np.float32] | None:
    """None for what is too thin or too large to be a marker."""
    centre, (length, height), degrees = cv2.minAreaRect(inked.astype(np.float32))
    if length < height:
        length, height, degrees = height, length, degrees + 90
    if not 7 <= height <= 70 or length > 200:
        return None
    zoom = min((STRIP[0] - 6) / length, (STRIP[1] - 8) / height)
    pose = cv2.getRotationMatrix2D(centre, degrees, 2 * zoom)
    pose[:, 2] += np.subtract(STRIP, centre) - 0.5
    doubled = cv2.warpAffine(strokes, pose, (2 * STRIP[0], 2 * STRIP[1]))
    level = np.percentile(strokes[inked[:, 1], inked[:, 0]], 75)
    return np.minimum(cv2.resize(doubled, STRIP, interpolation=cv2.INTER_AREA) / level, 1.5, dtype=np.float32)
