"""Where a film's lead markers and labels are, so that fitting it to the screen never crops them."""

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.geometry import Box

_LETTER_CELLS = 15
"""A lead letter's strokes are thinner than this many cells of the coarse copy, which is about 10 mm."""
_CONTRAST = 0.08
"""The least that a marker stands out from the air around it, as a share of the grey scale."""
_LEAST_CELLS = 6  # fewer is dust


def frame_with_markers(film: NDArray, breast: NDArray[np.bool_], shape: tuple[int, ...]) -> Box:
    """Return the box, in an image of `shape`, that holds the breast and every small bright thing beside it.

    `film` is a coarse copy from 0 to 1 with tissue bright, and `breast` is its mask.
    """
    raised = cv2.morphologyEx(film, cv2.MORPH_TOPHAT, np.ones((_LETTER_CELLS,) * 2, np.uint8)) > _CONTRAST
    count, shapes, stats, _ = cv2.connectedComponentsWithStats((raised & ~breast).view(np.uint8))
    # A line along half of the film is its edge.
    is_short = (stats[:, cv2.CC_STAT_WIDTH] < film.shape[1] / 2) & (
        stats[:, cv2.CC_STAT_HEIGHT] < film.shape[0] / 2
    )
    is_marker = is_short & (stats[:, cv2.CC_STAT_AREA] >= _LEAST_CELLS) & (np.arange(count) > 0)
    markers = cv2.dilate(is_marker[shapes].view(np.uint8), np.ones((5, 5), np.uint8))
    x, y, width, height = cv2.boundingRect(markers | breast.view(np.uint8))
    down, across = np.divide(shape, film.shape)
    return Box.clipped(x * across, y * down, (x + width) * across, (y + height) * down, shape)
