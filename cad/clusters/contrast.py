"""What the cluster network sees: fine detail, in units of the noise around it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from cad.preprocessing import blur

PIXEL_MM = 0.1
SPECK_STRIDE, CLUSTER_STRIDE = 2, 16
"""Pixels to one cell of the network's two maps."""
NOISE_WINDOW = (41, 41)
"""4 mm: wide beside a calcification, and narrow beside the changes of grain with film density."""


def speck_contrast(tissue: NDArray[np.float32]) -> NDArray[np.float32]:
    """Neither brightness nor gain survives this, so film, digitizer and digital images come out alike."""
    wide = blur(tissue, 2)
    # Noise is measured at a calcification's own scale, which coarser pixels and JPEG change least.
    band = np.abs(blur(tissue, 0.7) - wide)
    noise = cv2.blur(band, NOISE_WINDOW)
    for _ in range(2):  # calcifications must not count as noise
        noise = cv2.blur(np.minimum(band, 2.5 * noise), NOISE_WINDOW)
    sample = noise[::8, ::8]
    floor = 0.4 * float(np.median(sample[sample >= 0.5 * sample.mean()])) + 1e-6  # for clipped, even areas
    background = cv2.blur(cv2.blur(wide, (19, 19)), (19, 19))
    return np.arcsinh((tissue - background) / (5 * np.maximum(noise, floor))) * 1.5
