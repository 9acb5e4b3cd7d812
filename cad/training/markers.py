"""Drawn lead markers, and other text that films carry, to teach the marker network from."""

import string
from functools import cache

import cv2
import numpy as np
from matplotlib import get_data_path
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from cad.check.marker import find_words
from cad.preprocessing import blur
from shared.imaging.views import Laterality

FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSansMono-Bold",
    "cmss10",
    "DejaVuSerif-Bold",
)
"""Among those that matplotlib carries."""
VIEWS = ("CC",) * 6 + ("MLO",) * 7 + ("",) * 4 + ("ML", "-CC", "-MLO", "XCCL", "LM", "T")
CHARACTERS = string.ascii_uppercase + string.digits
HEIGHT = 40
"""Of a letter as it is drawn, before it is scaled."""
SCENE = 128


def drawn_words(rng: Generator) -> list[tuple[NDArray[np.float32], Laterality | None]]:
    """Draw one marker or other text, and return the words that the check cuts from it, each with the side it names."""
    side = (Laterality.RIGHT, Laterality.LEFT, None)[rng.choice(3, p=(0.42, 0.42, 0.16))]
    word, first = _lettering(*_text(side, rng), rng)
    zoom = np.exp(rng.uniform(np.log(11), np.log(42))) / HEIGHT
    zoom = min(zoom, 0.85 * SCENE / word.shape[1])
    pose = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom)
    pose[0] *= np.exp(rng.normal(0, 0.08)) if rng.random() < 0.9 else rng.uniform(1, 1.7)
    pose[:, 2] = SCENE / 2 - pose[:, :2] @ np.divide(word.shape[::-1], 2)
    scene, first = (cv2.warpAffine(blur(each, 0.4 / zoom), pose, (SCENE, SCENE)) for each in (word, first))
    scene = blur(np.minimum(scene * rng.uniform(1, 2.5), 1), rng.uniform(0.3, 1.3))
    if rng.random() < 0.3:
        _add_clutter(scene, rng)
    air = np.ones(scene.shape, bool)
    if rng.random() < 0.5:  # the film ends across the marker, as often as not through its first letter
        cut = first if rng.random() < 0.5 else scene
        air[:, : int(np.quantile(np.nonzero(cut > 0.3 * cut.max())[1], rng.uniform(0, 0.8)))] = False
    scene *= np.exp(rng.uniform(-2.8, 0))
    scene += rng.standard_normal(scene.shape, np.float32) * rng.uniform(0, 0.006)
    letter = first > 0.6 * first.max()
    shares = [
        (word.strip, letter[tuple(word.inked.T[::-1])].sum() / letter.sum())
        for word in find_words(scene, air)
    ]
    least = 0.3 if side is Laterality.RIGHT else 0.45  # a part of an L is a mere stroke
    return [(strip, side if share > least else None) for strip, share in shares if not 0.08 < share <= least]


def _add_clutter(scene: NDArray, rng: Generator) -> None:
    """A line or some small print beside the marker."""
    clutter = np.zeros(scene.shape, np.uint8)
    rows = np.flatnonzero(scene.max(axis=1) > 0.3)
    left, below = int(rng.integers(SCENE // 2)), int(rows[-1] + rng.integers(-1, 8))
    if rng.random() < 0.5:
        cv2.line(clutter, (left, below), (SCENE - left // 2, below + int(rng.integers(-4, 12))), 255, 2)
    else:
        text = "".join(rng.choice(list(string.digits + "ABCDEGHJMNOSTUXY"), rng.integers(2, 6)))
        cv2.putText(clutter, text, (left, below + 10), cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.35, 0.55), 255)
    np.maximum(scene, blur(clutter, 0.7) / 255 * rng.uniform(0.5, 1.3), out=scene, casting="unsafe")


def _text(side: Laterality | None, rng: Generator) -> tuple[str, str, float]:
    """The first letter, the rest, and the height of the rest beside the first."""

    def any_of(least: int, most: int) -> str:
        return "".join(rng.choice(list(CHARACTERS), rng.integers(least, most + 1)))

    small = rng.uniform(0.45, 0.8)
    if side is None:
        text = str(
            rng.choice(["MLO", "CC", "MLO", "ML", "LO", "O", any_of(3, 8), any_of(3, 8), any_of(1, 2)])
        )
        if text[0] in "RL" and len(text) < 4 and text != "LO":
            text = "B" + text[1:]
        return text[0], text[1:], 1
    if rng.random() < 0.1:
        return side.value, any_of(2, 3), small  # the technologist's initials
    if rng.random() < 0.04:
        return side.value, side.name[1:], 1
    return side.value, str(rng.choice(VIEWS)), small if rng.random() < 0.45 else 1


def _lettering(first: str, rest: str, share: float, rng: Generator) -> tuple[NDArray, NDArray]:
    """The whole word, and its first letter alone."""
    font, weight, gap = int(rng.integers(len(FONTS) + 3)), int(rng.integers(3)), int(rng.integers(1, 8))
    width, drop = rng.uniform(0.65, 1.1), rng.choice([0, 0.5, 1], p=(0.2, 0.25, 0.55))
    pieces = []
    for at, character in enumerate(first + rest):
        glyph, scale = _glyph(character, font, weight), share if at else 1
        rows = max(1, round(HEIGHT * scale * (0.2 if character == "-" else 1)))
        columns = max(1, round(glyph.shape[1] * scale * width))
        top = round((HEIGHT - rows) * (0.5 if character == "-" else drop))
        after = gap + (int(rng.integers(10)) if at == 0 and rng.random() < 0.3 else 0)
        small = cv2.resize(glyph, (columns, rows), interpolation=cv2.INTER_AREA)
        pieces.append(np.pad(small, [(top + 4, HEIGHT - rows - top + 4), (0, after)]))
    word = np.pad(np.hstack(pieces), [(0, 0), (4, 0)])
    return word, word * (np.arange(word.shape[1]) < 4 + pieces[0].shape[1])


@cache
def _glyph(character: str, font: int, weight: int) -> NDArray[np.float32]:
    """Fonts past the named ones are of strokes with round ends, as lead letters are cut."""
    canvas = Image.new("L", (3 * HEIGHT, 3 * HEIGHT))
    size = round(1.37 * HEIGHT)
    face: ImageFont.FreeTypeFont | ImageFont.ImageFont
    if font < len(FONTS):
        face = ImageFont.truetype(f"{get_data_path()}/fonts/ttf/{FONTS[font]}.ttf", size)
        stroke = weight // 2 if "Bold" in FONTS[font] else weight
    else:
        face, stroke = ImageFont.load_default(size), weight + (font > len(FONTS))
    ImageDraw.Draw(canvas).text(
        (HEIGHT // 2,) * 2, character, 255, face, stroke_width=stroke, stroke_fill=255
    )
    return np.divide(np.asarray(canvas.crop(canvas.getbbox())), 255, dtype=np.float32)
