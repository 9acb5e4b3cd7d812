from dataclasses import replace

import cv2
import numpy as np
import pytest

from shared.imaging.breast import find_breast
from shared.imaging.geometry import MIRROR, ORIENTATIONS, Orientation, Spacing
from shared.imaging.greyscale import Greyscale
from tests.support.drawn_films import film, thickness, with_pixels

CC, MLO = film(0.4), film(0.4, "MLO")
TRUTH = thickness(0.4) > 0


def overlap(breast, truth):
    mask = cv2.resize(breast.mask.view(np.uint8), truth.shape[::-1]) > 0
    return (mask & truth).sum() / (mask | truth).sum()


def test_the_outline_leaves_out_the_marker_and_the_clear_strip():
    breast = find_breast(CC)
    box = breast.box
    assert overlap(breast, TRUTH) > 0.96
    assert np.multiply((box.x, box.y, box.width, box.height), 0.4) == pytest.approx((0, 25, 85, 150), abs=2.5)
    assert (breast.negative, breast.upright) == (False, Orientation())


@pytest.mark.parametrize("turn", ORIENTATIONS)
@pytest.mark.parametrize("label", [MLO.label, None])
def test_an_oblique_view_comes_upright_however_it_lay(turn, label):
    image = with_pixels(MLO, turn.apply(MLO.pixels), label=label, spacing=None)
    assert find_breast(image).upright == turn.inverse()


@pytest.mark.parametrize("label", [CC.label, None])
def test_a_mirrored_view_from_above_is_only_mirrored_back(label):
    assert find_breast(with_pixels(CC, CC.pixels[:, ::-1], label=label)).upright == MIRROR


def test_a_negative_is_known_unless_its_tags_already_say_so():
    negative = with_pixels(CC, 4095 - CC.pixels)
    assert find_breast(negative).negative
    assert overlap(find_breast(negative), TRUTH) > 0.96
    assert not find_breast(replace(negative, greyscale=Greyscale(bits_stored=12, inverse=True))).negative


def test_a_negative_is_known_when_a_blanked_out_name_is_whiter_than_its_air():
    pixels = 3600 - CC.pixels // 4 * 3
    pixels[400:470, 220:300] = 4095
    breast = find_breast(with_pixels(CC, pixels))
    assert breast.negative
    assert overlap(breast, TRUTH) > 0.95


@pytest.mark.parametrize("shade", [0, 2000, 4095])
def test_margins_of_any_shade_change_nothing(shade):
    margins = (60, 150), (120, 40)
    breast = find_breast(with_pixels(CC, np.pad(CC.pixels, margins, constant_values=shade)))
    assert overlap(breast, np.pad(TRUTH, margins)) > 0.95
    assert (breast.negative, breast.upright) == (False, Orientation())


def test_white_padding_around_a_digital_image_is_air():
    pixels = np.where(TRUTH, CC.pixels // 4 + 2000, 4095).astype(np.uint16)
    breast = find_breast(with_pixels(CC, pixels, greyscale=Greyscale(bits_stored=12, padding=(4095, 4095))))
    assert overlap(breast, TRUTH) > 0.95
    assert not breast.negative


@pytest.mark.parametrize("negative", [False, True])
def test_a_digital_images_bright_even_tissue_is_kept_up_to_the_chest_wall(negative):
    pixels = np.where(TRUTH, CC.pixels // 8 + 3000, 0).astype(np.uint16)
    breast = find_breast(with_pixels(CC, 4095 - pixels if negative else pixels))
    assert (breast.negative, breast.box.x) == (negative, 0)
    assert overlap(breast, TRUTH) > 0.95


@pytest.mark.parametrize("spacing", [None, Spacing.square(0.4), Spacing.square(0.05)])
def test_a_spot_view_is_all_breast(spacing):
    breast = find_breast(with_pixels(CC, CC.pixels[140:360, :130], spacing=spacing))
    assert breast.mask.all()
    assert (breast.negative, breast.upright) == (False, Orientation())


def test_any_picture_gets_an_outline_inside_its_frame():
    rng = np.random.default_rng(0)
    for _ in range(60):
        shape = np.exp(rng.uniform(0, 7, 2)).astype(int)
        cells = rng.integers(0, rng.choice([1, 2, 256]), rng.integers(1, 9, 2)).astype(np.uint8)
        pixels = cv2.resize(cells, shape[::-1].tolist(), interpolation=int(rng.integers(2)))
        breast = find_breast(with_pixels(CC, pixels, spacing=None, greyscale=Greyscale(bits_stored=8)))
        assert breast.mask.any()
        assert pixels[breast.box.slices].shape == (breast.box.height, breast.box.width)
