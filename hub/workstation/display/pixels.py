"""A sheet's decoded pixels, and their way to grey levels on the glass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from hub.workstation.display.film import white_edges
from hub.workstation.display.sheets import Sheet
from hub.workstation.display.viewport import Rect
from shared.cases.regions import arrived_regions, blend
from shared.imaging import codestream
from shared.imaging.geometry import Box
from shared.imaging.pictures import Purpose, Received, Region, Stage
from shared.imaging.windowing import apply_table, find_air

COARSEST = 5
"""The most halvings that are ever shown. The smallest image, 32 pixels a side, has this many."""
_QUICK_REGION_BYTES = 600_000  # about a tenth of a second of decoding
_AIR_SIDE = 1500  # air is found on a copy no longer than this


class DecodePlan(NamedTuple):
    """What goes into a sheet's picture: its own layers, then regions in the order that they are laid on."""

    picture: str
    received: Received
    regions: tuple[tuple[Region, Received], ...] = ()

    @classmethod
    def of(cls, sheet: Sheet, quick: bool = False) -> "DecodePlan":
        """With `quick`, leave out the large regions, such as an original, that take seconds."""
        case, picture = sheet.case, sheet.picture.id
        arrived = (
            [(each, case.held(each.id)) for each in arrived_regions(case, picture)] if sheet.image else []
        )
        regions = [each for each in arrived if not quick or each[1].size_bytes <= _QUICK_REGION_BYTES]
        whole = [at for at, (region, _) in enumerate(regions) if region.box == sheet.whole]
        if not whole:
            return cls(picture, case.held(picture), tuple(regions))
        region, received = regions[whole[-1]]
        stage = Stage.ORIGINAL if region.purpose is Purpose.ORIGINAL else case.held(picture).stage
        return cls(region.id, received.model_copy(update={"stage": stage}), tuple(regions[whole[-1] + 1 :]))

    @property
    def parts(self) -> list[tuple[str, int]]:
        """Each codestream's picture, and how many bytes of it. A picture that was encoded again has other sizes."""
        return [
            (self.picture, self.received.size_bytes),
            *((each.id, held.size_bytes) for each, held in self.regions),
        ]


@dataclass(frozen=True, eq=False)
class Pixels:
    """A sheet, decoded at one resolution and every coarser one."""

    plan: DecodePlan
    levels: Mapping[int, NDArray]
    """Sample i of a level is centred on the image's pixel i x 2^level, as in JPEG 2000."""
    air: tuple[int, NDArray[np.uint8]] | None
    """Where the padding is, and at how many halvings."""
    codestreams: Mapping[tuple[str, int], bytes]
    edges: tuple[NDArray, ...] = ()
    """The outlines of a film's white edges, in source pixels."""

    @property
    def finest(self) -> int:
        return min(self.levels)

    def level_for(self, zoom: float) -> int:
        return max(self.finest, level_for_zoom(zoom))

    def is_sharp_at(self, zoom: float) -> bool:
        return self.finest <= level_for_zoom(zoom)

    def down_to(self, level: int) -> "Pixels":
        """Less the levels that are finer."""
        if level <= self.finest:
            return self
        return replace(self, levels={at: each for at, each in self.levels.items() if at >= level})


def level_for_zoom(zoom: float) -> int:
    """Return the coarsest level that still has a sample for each pixel on the screen."""
    return min(COARSEST, max(0, math.floor(1e-6 - math.log2(zoom))))


def decode(
    plan: DecodePlan,
    codestreams: Mapping[tuple[str, int], bytes],
    sheet: Sheet,
    level: int,
    earlier: Pixels | None,
) -> Pixels:
    """Return a sheet's pixels. Levels that `earlier` has of the same plan are kept, so the screen stays still."""
    base, *details = (codestreams[part] for part in plan.parts)
    pixels = codestream.decode(base, level)
    for (region, _), data in zip(plan.regions, details, strict=True):
        blend(pixels, _reduced(region, codestream.decode(data), level))
    levels = {level: pixels}
    kept = earlier.levels if earlier and earlier.plan == plan else {}
    for coarser in range(level + 1, COARSEST + 1):
        levels[coarser] = kept[coarser] if coarser in kept else cv2.pyrDown(levels[coarser - 1])
    air, greyscale = None, sheet.greyscale
    if greyscale.padding:
        level = next((at for at, each in levels.items() if max(each.shape) <= _AIR_SIDE), COARSEST)
        air = level, find_air(levels[level], greyscale)
    is_film = sheet.image and not sheet.image.digital
    return Pixels(
        plan, levels, air, codestreams, white_edges(sheet.image, levels) if sheet.image and is_film else ()
    )


def render(pixels: Pixels, matrix: NDArray, rect: Rect, table: NDArray[np.uint8], hide_air: bool) -> NDArray:
    """Return the greys for `rect` of the screen, which `matrix` maps the image onto."""
    level = pixels.level_for(float(np.abs(matrix[:2, :2]).sum(axis=0).min()))
    greys = apply_table(_resample(pixels.levels[level], level, matrix, rect), table)
    if hide_air and pixels.air:
        level, air = pixels.air
        cv2.subtract(greys, _resample(air, level, matrix, rect), greys)
    return greys


def _resample(samples: NDArray, level: int, matrix: NDArray, rect: Rect) -> NDArray:
    from_screen = np.linalg.inv(matrix) @ [[1, 0, rect.x + 0.5], [0, 1, rect.y + 0.5], [0, 0, 1]]
    from_screen[:2, 2] -= 0.5
    return cv2.warpAffine(
        samples,
        from_screen[:2] / 2**level,
        (rect.width, rect.height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _reduced(region: Region, detail: NDArray, level: int) -> list[tuple[Region, NDArray]]:
    """A region on the grid of a coarser level, or nothing if it falls between the samples."""
    step, box = 2**level, region.box
    detail = detail[-box.y % step :, -box.x % step :]
    if not detail.size:
        return []
    for _ in range(level):
        detail = cv2.pyrDown(detail)
    rows, columns = detail.shape
    on_grid = Box(x=math.ceil(box.x / step), y=math.ceil(box.y / step), width=columns, height=rows)
    return [(region.model_copy(update={"box": on_grid}), detail)]
