"""Telling a CC view from an MLO view by the shape and shading of the breast."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.classifiers import sigmoid
from cad.models import Network
from cad.preprocessing import Plane
from shared.imaging.views import View

THUMBNAIL = (48, 96)
"""Columns and rows. The breast's box is stretched to fill it, so that neither size nor pixel shape counts."""
SURE = 0.8


def thumbnail(plane: Plane) -> NDArray[np.float32]:
    """Return 2 x rows x columns: brightness and outline."""
    mask = plane.mask.astype(np.float32)
    layers = (np.clip(plane.tissue, 0, 1.2) * mask, mask)
    return np.stack([cv2.resize(each, THUMBNAIL, interpolation=cv2.INTER_AREA) for each in layers])


def read_view(plane: Plane, network: Network) -> View | None:
    """Return CC or MLO, or None if the network is not sure."""
    small = thumbnail(plane)
    oblique = sigmoid(np.mean([network(each)[0] for each in (small, small[:, ::-1])]))
    if max(oblique, 1 - oblique) < SURE:
        return None
    return View.MLO if oblique > 0.5 else View.CC
