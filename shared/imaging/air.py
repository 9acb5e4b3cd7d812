"""What lies around a breast: plain air, whose grain is worth no bytes, and labels, which must stay legible."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging.breast import Breast
from shared.imaging.mammogram import Mammogram

_CLEARANCE_MM = 5.0
_CELL_MM = 0.6
_SPARED_CELLS = 7
# These are shares of the range from the darkest air to dense tissue.
_EVEN, _DARK, _AS_DARK = 0.02, 0.2, 0.03
_MOST_LABELS = (
    0.15  # of the breast's area. More that is bright around it may be tissue that the outline missed.
)


@dataclass(frozen=True, eq=False)
class Air:
    """An image in cells of about 0.6 mm."""

    means: NDArray
    is_plain: NDArray[np.bool_]
    """Over 5 mm from the breast, as dark as air, and even. Labels, markers and stray tissue are not."""
    may_be_tissue: NDArray[np.bool_]

    def smoothed(self, pixels: NDArray) -> NDArray:
        """Return the pixels with the plain air's grain taken out."""
        rows, columns = (
            side - side % cells for side, cells in zip(pixels.shape, self.means.shape, strict=True)
        )
        result = pixels.copy()
        where = cv2.resize(self.is_plain.view(np.uint8), (columns, rows), interpolation=cv2.INTER_NEAREST)
        cv2.copyTo(cv2.resize(cv2.blur(self.means, (3, 3)), (columns, rows)), where, result[:rows, :columns])
        return result


def find_air(image: Mammogram, breast: Breast) -> Air:
    """Sort out what surrounds the breast, on an image that has a pixel size."""
    assert image.spacing is not None
    (rows, columns), spacing = image.pixels.shape, image.spacing
    down, across = (
        max(1, side // max(2, round(_CELL_MM / pixel_mm)))
        for side, pixel_mm in ((rows, spacing.row_mm), (columns, spacing.column_mm))
    )
    whole_cells = image.pixels[: rows - rows % down, : columns - columns % across]
    means = cv2.resize(whole_cells, (across, down), interpolation=cv2.INTER_AREA)
    distance = cv2.distanceTransform((~breast.mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    height_mm = spacing.row_mm * rows
    distance_mm = cv2.resize(distance, (across, down)) * (height_mm / len(distance))
    is_far, is_breast = distance_mm > _CLEARANCE_MM + height_mm / down, distance_mm == 0
    if not (is_far.any() and is_breast.any()):
        return Air(means, np.zeros_like(is_far), np.ones_like(is_far))
    light = image.brightness(means).astype(np.float32) * (-1 if breast.negative else 1)
    light -= np.percentile(light[is_far], 10)
    span = np.percentile(light[is_breast], 95)
    is_dark = light < _DARK * span
    is_even = is_dark & (cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((3, 3))) < _EVEN * span)
    if (is_even & is_far).any():  # where a name has been blanked out, the darkest part is not the air
        is_even &= light < np.percentile(light[is_even & is_far], 80) + _AS_DARK * span
    is_plain = is_far & cv2.erode(is_even.view(np.uint8), np.ones((_SPARED_CELLS,) * 2, np.uint8)).view(bool)
    only_labels = np.count_nonzero(is_far & ~is_dark) < _MOST_LABELS * np.count_nonzero(is_breast)
    return Air(means, is_plain, ~is_far if only_labels else ~is_plain)
