"""Checking one film from its pixels alone."""

from shared.imaging.film_check import FilmCheck
from shared.imaging.mammogram import Mammogram


def check_film(image: Mammogram) -> FilmCheck:
    """Return the view, side and positioning that the pixels show. The image's label is not looked at."""
    return FilmCheck()  # no model ships yet, so nothing is sure
