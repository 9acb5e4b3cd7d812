"""Which regions under CAD marks are worth their bytes."""

from collections.abc import Iterator

import numpy as np

from shared.cases.case import Case
from shared.imaging.geometry import Box
from shared.imaging.marks import Mark, MarkKind
from shared.imaging.pictures import Image, Purpose, Region
from shared.record import new_id
from spoke.encoding.compression import DETAIL_RATIO, detail_bytes

SHARE_OF_CASE = 0.10
_MARGIN_MM = 2.0
_SMALLEST_MM = 6.0


def regions_under_marks(case: Case) -> list[Region]:
    """Calcifications first, since compression blurs them most. A region that does not fit shrinks about its mark."""
    earlier = [region for region in case.regions.values() if region.purpose is Purpose.CAD]
    left = SHARE_OF_CASE * sum(image.budget_bytes for image in case.current_images)
    left -= sum(_cost(region.box, case.images[region.image]) for region in earlier)
    marked = sorted(_shown_marks(case), key=lambda each: (each[1].kind is MarkKind.MASS, -each[1].score))
    chosen: list[Region] = []
    for position, (image, mark) in enumerate(marked):
        if any(region.image == image.id and region.box.holds(mark.x, mark.y) for region in earlier + chosen):
            continue
        # Half is kept back while marks of the same kind remain, so that the other view gets its turn.
        more = any(other.kind is mark.kind for _, other in marked[position + 1 :])
        if box := _fit(mark, image, left / 2 if more else left):
            chosen.append(Region(id=new_id(), image=image.id, box=box, purpose=Purpose.CAD))
            left -= _cost(box, image)
    return chosen


def _shown_marks(case: Case) -> Iterator[tuple[Image, Mark]]:
    for image in case.current_images:
        if image.ratio(image.budget_bytes) > 1.5 * DETAIL_RATIO:  # or there is little to gain
            yield from ((image, mark) for mark in case.cad.shown_on(image.id))


def _fit(mark: Mark, image: Image, allowance_bytes: float) -> Box | None:
    assert image.spacing is not None  # or CAD would not have run
    pixel_mm = np.array([image.spacing.column_mm, image.spacing.row_mm])
    centre = np.array([mark.x, mark.y])
    points = np.array([centre, *mark.outline])
    before, after = (
        np.maximum(reach + _MARGIN_MM / pixel_mm, _SMALLEST_MM / 2 / pixel_mm)
        for reach in (centre - points.min(0), points.max(0) - centre)
    )
    for scale in 0.9 ** np.arange(40):
        if ((before + after) * scale * pixel_mm).max() < _SMALLEST_MM:
            break
        (left, top), (right, bottom) = centre - before * scale, centre + after * scale
        box = Box.clipped(left, top, right, bottom, image.shape)
        if _cost(box, image) <= allowance_bytes:
            return box
    return None


def _cost(box: Box, image: Image) -> int:
    return detail_bytes(box.width * box.height, image.greyscale.bits_stored)
