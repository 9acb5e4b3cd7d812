"""The standard for `readable`: how much compression may change the contrast of faint specks in the tissue.

A speck is a Gaussian spot that stands four times the grain under a matched difference-of-Gaussians filter,
and its contrast is that filter's response. The limits are what 75:1 does to a large breast on 50 µm film,
which the Pittsburgh system's readers accepted. docs/detail.md has the evidence and its limits.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.geometry import Spacing

TIMES_THE_GRAIN = 4
SKIN_MARGIN_MM = 8.0
_SURROUND = 3  # the filter's wider Gaussian, in speck widths
_WIDTH_IN_SIGMAS = 2.355
_LEAST_SIGMA = 0.4  # in pixels: on a coarse image, a speck is one pixel
_ROUNDING = 12**-0.5


class SpeckSize(NamedTuple):
    """A width at half height, and the most that the median change in such specks' contrast may be."""

    width_mm: float
    limit: float


STANDARD = (SpeckSize(0.15, 0.15), SpeckSize(0.3, 0.05))


class Speck:
    """A speck and its filter in one image's pixels. Each is made of profiles down and across."""

    def __init__(self, width_mm: float, spacing: Spacing) -> None:
        sigmas = [
            max(width_mm / _WIDTH_IN_SIGMAS / pixel_mm, _LEAST_SIGMA)
            for pixel_mm in (spacing.row_mm, spacing.column_mm)
        ]
        self.reach = int(3 * _SURROUND * max(sigmas)) + 1
        self.centre, self.surround = (
            [cv2.getGaussianKernel(2 * self.reach + 1, scale * sigma).ravel() for sigma in sigmas]
            for scale in (1, _SURROUND)
        )
        self.filter = np.outer(*self.centre) - np.outer(*self.surround)
        self.gain = 1 / float((np.outer(*self.centre) * self.filter).sum())
        """What makes `centre` a speck of contrast 1."""
        self.rounding = _ROUNDING * float(np.linalg.norm(self.filter))
        """The grain that rounding to whole grey levels makes."""

    def responses(self, pixels: NDArray, rows: NDArray) -> NDArray:
        """Return the filter's response along these rows."""
        reach, profiles = np.arange(-self.reach, self.reach + 1), (self.centre, self.surround)
        down = np.array([each[0] for each in profiles], np.float32)
        lines = np.array([down @ pixels.take(row + reach, axis=0, mode="clip") for row in rows], np.float32)
        centre, surround = (
            cv2.filter2D(lines[:, index], -1, each[1][None]) for index, each in enumerate(profiles)
        )
        return centre - surround

    def contrast(self, responses: NDArray) -> float:
        """Return the contrast that this speck is given in tissue with these responses."""
        grain = 1.4826 * float(np.median(np.abs(responses - np.median(responses))))
        return TIMES_THE_GRAIN * max(grain, self.rounding)


def deep_tissue(breast: NDArray[np.bool_], shape: tuple[int, ...], spacing: Spacing) -> NDArray[np.bool_]:
    """Return where specks may lie, on the grid of the breast's coarse mask."""
    cell_mm = spacing.row_mm * shape[0] / breast.shape[0]
    depth = cv2.distanceTransform(np.pad(breast.view(np.uint8), 1), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return depth[1:-1, 1:-1] * cell_mm > SKIN_MARGIN_MM
