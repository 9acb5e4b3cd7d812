"""One image in memory, whatever file it came from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shared.imaging.geometry import Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.kinds import ImageKind
from shared.imaging.views import ViewLabel


@dataclass(frozen=True, eq=False)
class Mammogram:
    """An image's pixels, with all that is needed to draw and measure them."""

    pixels: NDArray
    """Stored values as the file lays them out: rows by columns, uint8 or uint16."""
    greyscale: Greyscale
    spacing: Spacing | None = None
    label: ViewLabel | None = None
    digital: bool = False
    """True for a processed image from a digital detector, False for a digitized film."""
    kind: ImageKind = ImageKind.MAMMOGRAM
    implant: bool | None = None
    """The file's Breast Implant Present. None where it does not say."""
    pixel_aspect: float = 1.0
    """A pixel's height over its width, for an image with no `spacing`."""

    def brightness(self, stored: NDArray | None = None) -> NDArray:
        """The pixels (or `stored`, a part of them) with dense tissue high and padding at zero."""
        stored = self.pixels if stored is None else stored
        values = self.greyscale.maximum - stored if self.greyscale.inverse else stored
        if self.greyscale.padding is None:
            return values
        low, high = self.greyscale.padding
        return np.where((stored >= low) & (stored <= high), 0, values)
