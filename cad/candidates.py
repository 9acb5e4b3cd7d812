"""What the stages of a scheme hand to each other. Places are in a `PreprocessedImage`'s millimetres."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cad.preprocessing import Plane
from shared.imaging.views import ViewLabel

Features = dict[str, float]


@dataclass(eq=False)
class Candidate:
    """A place that may be a lesion."""

    centre_mm: NDArray[np.float64]
    radius_mm: float
    outline_mm: NDArray[np.float64]
    features: Features
    calcifications_mm: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))
    score: float = 0.0
    """On the scale of the last stage that scored it; higher is more suspicious."""
    partner: "Candidate | None" = None


@dataclass(eq=False)
class ViewCandidates:
    """The candidates on one image."""

    label: ViewLabel | None
    nipple_mm: NDArray[np.float64] | None
    candidates: list[Candidate]
    plane: Plane | None = None
    """The pixels, for a later stage that compares two views."""

    def keep_best(self, count: int) -> None:
        self.candidates = sorted(self.candidates, key=lambda candidate: -candidate.score)[:count]
