"""An image as CAD sees it, whichever way it lay and whatever its pixel size, depth and polarity.

Every stage works in one frame: millimetres from the top left of the breast's box, chest wall on the left.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from shared.errors import InputError
from shared.imaging.breast import find_breast
from shared.imaging.mammogram import Mammogram

LONGEST_IMAGE_MM = 600
"""Twice the largest film. A longer image has a wrong pixel size."""


@dataclass(frozen=True, eq=False)
class Plane:
    """The breast's box on square pixels."""

    tissue: NDArray[np.float32]
    """Brightness, from about 0 at the skin to about 1 in the densest tissue."""
    mask: NDArray[np.bool_]
    pixel_mm: float

    @cached_property
    def depth_mm(self) -> NDArray[np.float32]:
        return depth_under_skin_mm(self.mask, self.pixel_mm)

    def background(self, sigma_mm: float) -> NDArray[np.float32]:
        """A wide Gaussian mean of the tissue alone, so that air does not darken the skin's side."""
        rows, columns = self.mask.shape
        step = max(1, int(sigma_mm / self.pixel_mm / 3))
        weight = self.mask.astype(np.float32)
        small = (max(1, columns // step), max(1, rows // step))
        total, count = (
            blur(cv2.resize(values, small, interpolation=cv2.INTER_AREA), sigma_mm / self.pixel_mm / step)
            for values in (self.tissue * weight, weight)
        )
        return cv2.resize(total / np.maximum(count, 1e-3), (columns, rows))

    def index(self, place_mm: ArrayLike) -> tuple[NDArray, NDArray]:
        """The rows and columns of the pixels nearest to places (x, y)."""
        pixel = np.clip(np.divide(place_mm, self.pixel_mm), 0, np.subtract(self.mask.shape[::-1], 1))
        return pixel[..., 1].astype(int), pixel[..., 0].astype(int)


def depth_under_skin_mm(mask: NDArray[np.bool_], pixel_mm: float) -> NDArray[np.float32]:
    """The chest wall, on the left, is a cut and not skin."""
    to_wall = np.maximum.accumulate(mask[:, ::-1], axis=1)[:, ::-1]
    depth = cv2.distanceTransform(to_wall.astype(np.uint8), cv2.DIST_L2, 5)
    return np.minimum(depth, LONGEST_IMAGE_MM / pixel_mm) * pixel_mm * mask


def blur(values: NDArray, sigma: float) -> NDArray:
    """Smooth with a Gaussian of `sigma` pixels."""
    return cv2.GaussianBlur(values, (0, 0), sigma)


def stretch(values: NDArray, mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Spread the values under `mask` over 0 to 1, which undoes bit depth, gain and offset."""
    step = max(1, int(np.sqrt(mask.size / 20_000)))
    sample = values[::step, ::step][mask[::step, ::step]]
    low, high = np.percentile(sample if sample.size else values, (1, 99.5)).tolist()
    return (values - low) / max(high - low, 1e-6)


def unsupported_reason(image: Mammogram) -> str | None:
    """Return what keeps CAD from running on an image, as the end of a sentence about it."""
    if image.kind.caption:
        return f"is a {image.kind.caption} image, which CAD was not trained on."
    if image.spacing is None:
        return "has no pixel size."
    longest_mm = np.multiply(image.pixels.shape, (image.spacing.row_mm, image.spacing.column_mm)).max()
    if longest_mm > LONGEST_IMAGE_MM:
        return f"would be {longest_mm / 10:.0f} cm long at {image.spacing.row_mm:g} mm a pixel."
    return None


class PreprocessedImage:
    """An image with its breast found, from which upright planes of any pixel size are cut."""

    def __init__(self, image: Mammogram) -> None:
        if fault := unsupported_reason(image):
            raise InputError(f"CAD was not run: the image {fault}")
        assert image.spacing is not None
        self.image = image
        self.view = image.label.view if image.label else None
        self.breast = find_breast(image)
        box, upright = self.breast.box, self.breast.upright
        pixel_mm = np.array([image.spacing.column_mm, image.spacing.row_mm])
        if upright.transpose:
            pixel_mm = pixel_mm[::-1]
        self.size_mm = pixel_mm * upright.apply(image.pixels[box.slices]).shape[::-1]
        self.pixel_mm = float(pixel_mm.max())
        to_box = np.array([[1, 0, -box.x], [0, 1, -box.y], [0, 0, 1]])
        self._from_source = np.diag([*pixel_mm, 1]) @ upright.matrix((box.height, box.width)) @ to_box

    @property
    def area_mm2(self) -> float:
        return float(self._coarse_mask().mean() / 255 * self.size_mm.prod())

    def from_source(self, places: ArrayLike) -> NDArray[np.float64]:
        return _transform(self._from_source, places)

    def to_source(self, places_mm: ArrayLike) -> NDArray[np.float64]:
        return _transform(np.linalg.inv(self._from_source), places_mm)

    def plane(self, pixel_mm: float) -> Plane:
        size = np.maximum(np.rint(self.size_mm / pixel_mm), 1).astype(int).tolist()
        upright = self.breast.upright
        values = self.image.brightness(self.image.pixels[self.breast.box.slices]).astype(np.float32)
        stored_size = size[::-1] if upright.transpose else size
        shrinking = stored_size[0] < values.shape[1]
        values = cv2.resize(
            values, stored_size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
        )
        values = np.ascontiguousarray(upright.apply(values))
        coarse = self._coarse_mask()
        # The outline takes in a little air. On a digital image that lies far below all tissue.
        within_skin = cv2.resize(cv2.erode(coarse, np.ones((5, 5), np.uint8)), size) > 127
        tissue = stretch(-values if self.breast.negative else values, within_skin)
        return Plane(np.maximum(tissue, -0.1, out=tissue), cv2.resize(coarse, size) > 127, pixel_mm)

    def _coarse_mask(self) -> NDArray[np.uint8]:
        coarse = self.breast.mask.astype(np.uint8) * 255
        x, y, width, height = cv2.boundingRect(coarse)
        return np.ascontiguousarray(self.breast.upright.apply(coarse[y : y + height, x : x + width]))


def _transform(matrix: NDArray, places: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(places, float) @ matrix[:2, :2].T + matrix[:2, 2]
