"""Laying regions that were cut from the original over an image that was compressed harder."""

from collections.abc import Iterable

from numpy.typing import NDArray

from shared.cases.case import Case
from shared.imaging.pictures import Region


def arrived_regions(case: Case, image_id: str) -> list[Region]:
    """Those that the hub holds something of, coarsest first, so that the best pixels end up on top."""

    def quality(region: Region) -> tuple[bool, float]:
        held = case.held(region.id)
        return held.lossless, held.size_bytes / (region.box.width * region.box.height)

    base = case.held(image_id)
    image = case.images[image_id]
    least = (base.lossless, base.size_bytes / (image.rows * image.columns))
    return sorted((region for region in case.regions_of(image_id) if quality(region) > least), key=quality)


def blend(pixels: NDArray, regions: Iterable[tuple[Region, NDArray]]) -> None:
    """In place, in the order of `arrived_regions`. Both have the original's grey levels, so no seam shows."""
    for region, detail in regions:
        pixels[region.box.slices] = detail
