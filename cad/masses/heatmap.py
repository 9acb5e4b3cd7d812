"""The convolutional prescreen: a map of how likely each place is to be the centre of a mass."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.models import Network
from cad.preprocessing import Plane

PIXEL_MM = 0.35
"""About the coarsest pixel of the training films."""
STRIDE = 8
"""Pixels to one cell of the network's output."""
CELL_MM = STRIDE * PIXEL_MM
EDGE_MM = 4
"""No mark lies this near the film's top or bottom edge, or half as near the chest wall."""
TYPICAL_RADIUS_MM = 7.5
"""The median in CBIS-DDSM. The network gives a mass's radius as the logarithm of its ratio to this."""


class TestTimeAugmentation(NamedTuple):
    """One way to show a film to a network. A step of -1 mirrors it."""

    zoom: float = 1
    down: int = 1
    across: int = 1


LOOKS = (TestTimeAugmentation(), TestTimeAugmentation(down=-1), TestTimeAugmentation(zoom=0.6, across=-1))
"""The last is from further off, where a large mass is of the usual size."""


def network_input(plane: Plane) -> NDArray[np.float32]:
    """Rows x columns x 3: brightness, local contrast and depth under the skin, all zero in air.

    Contrast is in units of the breast's own texture, which makes film and processed digital images alike.
    """
    contrast = plane.tissue - plane.background(10)
    inner = contrast[::3, ::3][plane.depth_mm[::3, ::3] > 8]
    texture = max(float(np.median(np.abs(inner))) if inner.size else 0, 0.01)
    mask = plane.mask.astype(np.float32)
    brightness = np.clip(plane.tissue, 0, 1.3) * 2.5
    return cv2.merge(
        [
            brightness * mask,
            np.arcsinh(contrast / (2 * texture)) * 1.5 * mask,
            np.minimum(plane.depth_mm / 20, 2),
        ]
    )


def heat_map_peaks(
    plane: Plane, networks: Sequence[Network], count: int, looks: Sequence[TestTimeAugmentation] = LOOKS
) -> NDArray:
    """Rows of (x_mm, y_mm, radius_mm, logit), best first: the peaks of the mean output over networks and looks."""
    rows, columns = plane.mask.shape
    # No mass lay at a crop's very edge in training, so the breast gets a border. Sides are multiples of 32.
    spare_rows, spare_columns = 32 + -rows % 32, 8 + -(columns + 8) % 32
    top, left = spare_rows // 2, 32
    image = np.pad(network_input(plane), [(top, spare_rows - top), (left, spare_columns), (0, 0)])
    logit, log_radius = np.mean([_maps(image, networks, look) for look in looks], axis=0)
    return _peaks(logit, log_radius, plane, count, np.multiply((left, top), PIXEL_MM))


def _maps(image: NDArray, networks: Sequence[Network], look: TestTimeAugmentation) -> NDArray:
    """The logit and the log radius of each cell of `image`, as it is given."""
    size = np.array(image.shape[1::-1])
    seen_size = np.maximum(np.rint(size * look.zoom / 32), 1).astype(int) * 32
    seen = cv2.resize(image, seen_size.tolist(), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    mirror = np.s_[:, :: look.down, :: look.across]
    maps = np.mean([network(seen[mirror])[0][mirror] for network in networks], axis=0)
    logit, log_radius = (cv2.resize(np.ascontiguousarray(each), (size // STRIDE).tolist()) for each in maps)
    return np.stack([logit, log_radius - np.log(look.zoom)])


def _peaks(logit: NDArray, log_radius: NDArray, plane: Plane, count: int, border_mm: NDArray) -> NDArray:
    rows, columns = np.nonzero(logit == cv2.dilate(logit, np.ones((3, 3), np.uint8)))
    padded = np.pad(logit, 1, constant_values=-np.inf)
    peaks: list[tuple[float, float, float, float]] = []
    for i in np.argsort(-logit[rows, columns], kind="stable"):
        row, column = rows[i], columns[i]
        weight = np.exp(padded[row : row + 3, column : column + 3] - logit[row, column])
        shift = np.array([weight.sum(axis=0), weight.sum(axis=1)]) @ (-1, 0, 1) / weight.sum()
        x, y = (np.array([column, row]) + shift + 0.5) * CELL_MM - border_mm
        radius = TYPICAL_RADIUS_MM * np.exp(np.clip(log_radius[row, column], -1, 1.5))
        apart = all(np.hypot(x - u, y - v) > max(1.25 * reach, radius, 8) for u, v, reach, _ in peaks)
        off_edges = x > EDGE_MM / 2 and EDGE_MM < y < len(plane.mask) * PIXEL_MM - EDGE_MM
        if apart and off_edges and plane.mask[plane.index((x, y))]:
            peaks.append((x, y, radius, logit[row, column]))
            if len(peaks) == count:
                break
    return np.array(peaks, float).reshape(-1, 4)
