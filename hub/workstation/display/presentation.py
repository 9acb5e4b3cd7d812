"""What a reader has done to one sheet: its grey scale and its turn."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hub.workstation.display.sheets import Sheet
from shared.imaging.geometry import Orientation, Point
from shared.imaging.greyscale import Greyscale, VoiLut, Window
from shared.imaging.windowing import grey_table, window_like

Voi = Window | VoiLut
Ruler = tuple[Point, Point]
AUTOMATIC = "Automatic"


@dataclass(frozen=True, eq=False)
class PresentationState:
    """How one sheet is shown."""

    greyscale: Greyscale
    voi: Voi
    inverted: bool = False
    turn: Orientation = Orientation()  # noqa: RUF009 (it is immutable)

    @cached_property
    def table(self) -> NDArray[np.uint8]:
        """Padding is blacked out by place, not by value, since lossy coding moves values."""
        return grey_table(self.greyscale.model_copy(update={"padding": None}), self.voi, self.inverted)

    def adjusted(self, brighter: float, wider: float) -> "PresentationState":
        """`brighter` is in window widths, and `wider` in doublings."""
        window = window_like(self.voi)
        span = (self.greyscale.maximum + 1) * self.greyscale.slope
        width = float(np.clip(window.width * 2**wider, 2 * self.greyscale.slope, 4 * span))
        shift = brighter * window.width * (1 if self.greyscale.inverse != self.inverted else -1)
        low = self.greyscale.intercept - width / 2
        center = float(np.clip(window.center + shift, low, low + span + width))
        return replace(self, voi=Window(center=center, width=width, function=window.function))


def voi_choices(sheet: Sheet) -> list[tuple[str, Voi]]:
    """Return the automatic window, then the file's own."""
    own: list[Voi] = [*sheet.greyscale.windows, *sheet.greyscale.luts]
    names = (
        f"File's {'window' if isinstance(voi, Window) else 'curve'} {number} {voi.name}".strip()
        for number, voi in enumerate(own, 1)
    )
    return [(AUTOMATIC, sheet.auto_window), *zip(names, own, strict=True)]


def format_ruler(sheet: Sheet, ruler: Ruler) -> str:
    """Return a ruler's length, in pixels where the sheet has no scale."""
    if sheet.is_calibrated:
        return f"{sheet.distance_mm(*ruler):.1f} mm"
    return f"{np.hypot(*np.subtract(*ruler)):.0f} pixels"
