"""How many bytes each kind of picture gets, in which layers, and how urgent each layer is."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from shared.imaging import codestream, layering
from shared.imaging.breast import find_breast
from shared.imaging.mammogram import Mammogram
from shared.imaging.pictures import Image, LayerPlan, Purpose, Stage, raw_bytes
from spoke.store.outbox import Priority

DETAIL_RATIO = 10
PAGE_BYTES = 60_000
_QUICK_REQUEST_BYTES = 150_000  # half a minute of modem; a larger request must not hold up first looks


@dataclass(frozen=True)
class EncodedLayer:
    """One layer, ready to queue."""

    data: bytes
    stage: Stage
    tier: Priority
    lossless: bool = False
    plan: LayerPlan | None = None


def compress_image(
    pixels: NDArray, image: Image, is_latest_prior: bool = False, release_stage: Stage = Stage.READABLE
) -> list[EncodedLayer]:
    """Return a mammogram's layers. Each is as urgent as the stage that it works toward."""
    layers, lossless, stages, plan = layering.compress(pixels, image)
    cuts = []
    for data, before, stage in zip(layers, [Stage.RECEIVING, *stages], stages, strict=False):
        tier = _tier_after(before, release_stage)
        if image.prior_date:
            tier = Priority.CONTEXT if is_latest_prior and tier is Priority.FIRST_LOOK else Priority.PRIOR
        cuts.append(EncodedLayer(data, stage, tier, lossless and stage is Stage.COMPLETE, plan))
    return cuts


def _tier_after(reached: Stage, release_stage: Stage) -> Priority:
    if reached.reaches(release_stage):
        return Priority.COMPLETE
    if reached.reaches(Stage.PREVIEW):
        return Priority.READABLE
    return Priority.PREVIEW if reached is Stage.FIRST_LOOK else Priority.FIRST_LOOK


def compress_region(pixels: NDArray, bits: int, purpose: Purpose) -> list[EncodedLayer]:
    if purpose is Purpose.ORIGINAL:
        (data,) = codestream.encode(pixels, bits, [None], reversible=True)
        return [EncodedLayer(data, Stage.ORIGINAL, Priority.ORIGINAL, True)]
    size = detail_bytes(pixels.size, bits)
    if purpose is Purpose.CAD:
        (data,) = codestream.encode(pixels, bits, [size])
        return [EncodedLayer(data, Stage.COMPLETE, Priority.DETAIL)]
    detail, rest = codestream.encode(pixels, bits, [size, None], reversible=True)
    quick = len(detail) <= _QUICK_REQUEST_BYTES
    rest_is_quick = len(detail) + len(rest) <= _QUICK_REQUEST_BYTES
    return [
        EncodedLayer(detail, Stage.COMPLETE, Priority.REQUEST if quick else Priority.PRIOR),
        EncodedLayer(
            rest, Stage.ORIGINAL, Priority.REQUEST if rest_is_quick else Priority.REQUESTED_ORIGINAL, True
        ),
    ]


def compress_page(pixels: NDArray[np.uint8]) -> list[EncodedLayer]:
    """Compress a page of a document into one layer."""
    (data,) = codestream.encode(pixels, 8, [PAGE_BYTES])
    return [EncodedLayer(data, Stage.COMPLETE, Priority.CONTEXT)]


def detail_bytes(pixel_count: int, bits: int) -> int:
    return max(500, int(raw_bytes(pixel_count, bits) / DETAIL_RATIO))  # the headers alone take 150


def tissue_psnr_db(original: Mammogram, decoded: NDArray) -> float:
    """Against the full range of the stored bits. A lossless copy is given as 99 dB."""
    mask = cv2.resize(
        find_breast(original).mask.view(np.uint8), decoded.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    error = cv2.norm(original.pixels, decoded, cv2.NORM_L2SQR, mask) / max(1, cv2.countNonZero(mask))
    return min(99.0, float(10 * np.log10(original.greyscale.maximum**2 / max(error, 1e-12))))
