"""Checking one film from its pixels alone."""

from dataclasses import replace
from pathlib import Path

from cad.check.marker import read_side
from cad.check.positioning import judge_positioning
from cad.check.view import read_view
from cad.models import SHIPPED, models_in
from cad.names import MARKER_NETWORK, VIEW_NETWORK
from cad.preprocessing import LONGEST_IMAGE_MM, PreprocessedImage
from shared.imaging.film_check import FilmCheck
from shared.imaging.geometry import Spacing
from shared.imaging.mammogram import Mammogram
from shared.imaging.views import Laterality, View, ViewLabel

PIXEL_MM = 1.0
USUAL_FILM_MM = 260
"""Stands in for the length of a film with no pixel size. No depth is given for such a film."""
LEAST_BREAST_MM = 20


def check_film(image: Mammogram, folder: Path = SHIPPED) -> FilmCheck:
    """Return the view, side and positioning that the pixels show. The image's label is not looked at."""
    models, is_measured = models_in(folder), _has_plausible_size(image)
    spacing = image.spacing if is_measured else Spacing.square(USUAL_FILM_MM / max(image.pixels.shape))
    image = replace(image, label=None, spacing=spacing)
    film = PreprocessedImage(image)
    plane = film.plane(PIXEL_MM)
    if plane.mask.mean() > 0.97 or film.size_mm.min() < LEAST_BREAST_MM:  # no breast's outline is in view
        return FilmCheck()
    view = read_view(plane, models.network(VIEW_NETWORK))
    side = read_side(film, models.network(MARKER_NETWORK))
    if view is View.MLO:  # knowing the view, less evidence is needed to turn the armpit up
        label = ViewLabel(side=side or Laterality.LEFT, view=view)
        plane = PreprocessedImage(replace(image, label=label)).plane(PIXEL_MM)
    warnings, depth_mm = judge_positioning(plane, view)
    return FilmCheck(view=view, side=side, warnings=warnings, depth_mm=depth_mm if is_measured else None)


def _has_plausible_size(image: Mammogram) -> bool:
    if image.spacing is None:
        return False
    rows, columns = image.pixels.shape
    return max(rows * image.spacing.row_mm, columns * image.spacing.column_mm) <= LONGEST_IMAGE_MM
