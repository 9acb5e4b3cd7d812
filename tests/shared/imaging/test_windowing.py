from dataclasses import replace

import numpy as np
import pytest

from shared.imaging.breast import find_breast
from shared.imaging.greyscale import Greyscale, VoiLut, Window
from shared.imaging.views import STANDARD_VIEWS
from shared.imaging.windowing import apply_table, find_air, grey_table, tissue_window, window_like
from telemammo.phantom import make_view

FILMS = [make_view(label, 0.4).mammogram for label in STANDARD_VIEWS[1::2]]


def shown(film, mask):
    return apply_table(film.pixels, grey_table(film.greyscale, tissue_window(film, mask))).astype(int)


@pytest.mark.parametrize("film", FILMS, ids=["CC", "MLO"])
def test_air_is_dark_tissue_is_mid_grey_and_nothing_clips(film):
    greys, tissue = shown(film, find_breast(film).mask), film.pixels > 1200
    assert np.median(greys[film.pixels < 400]) < 16
    assert 85 < np.median(greys[tissue]) < 140
    assert greys[tissue].min() > 0 and greys[tissue].max() < 255


@pytest.mark.parametrize(
    ("change", "greyscale"),
    [
        (lambda values: values // 2 + 1500, Greyscale(bits_stored=12)),
        (lambda values: 4095 - values, Greyscale(bits_stored=12, inverse=True)),
        (lambda values: values * 16, Greyscale(bits_stored=16, slope=0.001, intercept=-20)),
        (lambda values: (values // 16).astype(np.uint8), Greyscale(bits_stored=8)),
    ],
    ids=["flat", "inverse", "rescaled", "8-bit"],
)
def test_the_look_does_not_depend_on_how_values_are_stored(change, greyscale):
    film, mask = FILMS[0], find_breast(FILMS[0]).mask
    other = replace(film, pixels=change(film.pixels), greyscale=greyscale)
    assert np.abs(shown(other, mask) - shown(film, mask)).mean() < 1


def test_labels_outside_the_breast_do_not_count():
    film, mask = FILMS[0], find_breast(FILMS[0]).mask
    labelled = film.pixels.copy()
    labelled[:100, 250:] = 4095
    assert tissue_window(replace(film, pixels=labelled), mask) == tissue_window(film, mask)


@pytest.mark.parametrize("inside", [True, False])
def test_a_flat_image_or_an_empty_outline_still_gets_a_window(inside):
    flat = replace(FILMS[0], pixels=np.full((64, 64), 900, np.uint16))
    assert tissue_window(flat, np.full((8, 8), inside)).center == pytest.approx(900, abs=1)


def test_a_makers_curve_has_a_window_that_looks_like_it():
    greyscale, sigmoid = Greyscale(bits_stored=12), Window(center=2600, width=900, function="SIGMOID")
    entries = grey_table(greyscale, sigmoid)[600:4096].astype(int)
    like = window_like(VoiLut(first_value=600, bits=8, steps=np.diff(entries, prepend=0).tolist()))
    assert (like.center, like.width) == pytest.approx((2600, 900), abs=10)


def test_air_is_found_through_noise_but_not_inside_the_breast():
    pixels = np.full((200, 200), 2000, np.uint16)
    pixels[:, 120:] = 4095 - np.random.default_rng(0).integers(0, 12, (200, 80))
    pixels[50:70, 50:70] = 4095
    air = find_air(pixels, Greyscale(bits_stored=12, padding=(4095, 4095)))
    assert air[:, 120:].all() and not air[:, :120].any()
