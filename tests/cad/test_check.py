import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from cad.check.film import check_film
from cad.commands import app
from shared.errors import InputError
from shared.imaging.film_check import FilmCheck, FilmWarning
from shared.imaging.geometry import ORIENTATIONS
from shared.imaging.views import ViewLabel
from telemammo.phantom import make_exam
from tests.support.drawn_films import film, thickness, with_pixels

PIXEL_MM = 0.4
EXAM = {str(view.mammogram.label): view.mammogram for view in make_exam(PIXEL_MM)}


def marked(*texts, degrees=0):
    """A CC film with these markers in place of its own."""
    pixels = film(PIXEL_MM).pixels
    pixels[20:90, 230:] = pixels[380:450, 230:]
    for text, top in zip(texts, (10, 375), strict=False):
        marker = cv2.putText(
            np.zeros((100, 100), np.uint8), text, (12, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.1, 255, 2
        )
        marker = cv2.warpAffine(marker, cv2.getRotationMatrix2D((50, 50), degrees, 1), (100, 100))
        pixels[top : top + 100, 220:320] += marker.astype(np.uint16) * 12
    return with_pixels(film(PIXEL_MM), pixels)


@pytest.mark.parametrize("name", EXAM)
def test_the_phantom_is_read_from_its_pixels_whatever_its_label_says(name):
    image = EXAM[name]
    found = check_film(replace(image, label=ViewLabel(side="L", view="CC")))
    assert (found.side, found.view, found.warnings) == (image.label.side, image.label.view, ())


@pytest.mark.parametrize("turn", ORIENTATIONS)
def test_a_film_is_read_however_it_lay(turn):
    found = check_film(with_pixels(EXAM["RMLO"], turn.apply(EXAM["RMLO"].pixels)))
    assert (found.side, found.view) == ("R", "MLO")


def test_a_negative_with_no_pixel_size_is_read_but_not_measured():
    found = check_film(with_pixels(EXAM["LMLO"], 4095 - EXAM["LMLO"].pixels, spacing=None))
    assert (found.side, found.view, found.depth_mm) == ("L", "MLO", None)


@pytest.mark.parametrize("degrees", [0, 35, 90, 200])
@pytest.mark.parametrize("side", "LR")
def test_a_marker_is_read_at_any_angle(side, degrees):
    assert check_film(marked(f"{side}CC", degrees=degrees)).side == side


@pytest.mark.parametrize("texts", [(), ("CC",), ("MLO",), ("7",), ("4",), ("RCC", "LCC")])
def test_no_side_is_guessed(texts):
    assert check_film(marked(*texts)).side is None


@pytest.mark.parametrize("shape", [(32, 32), (32, 1200), (500, 400)])
def test_noise_and_blank_films_say_nothing(shape):
    for pixels in (np.random.default_rng(0).normal(2000, 50, shape), np.zeros(shape)):
        assert check_film(with_pixels(EXAM["LCC"], pixels.astype(np.uint16))) == FilmCheck()


def test_tissue_that_runs_off_the_front_edge_is_cut_off():
    assert check_film(with_pixels(EXAM["LCC"], EXAM["LCC"].pixels[:, :220])).warnings == (
        FilmWarning.CUT_OFF,
    )


def test_skin_as_bright_as_on_a_digital_image_is_not_cut_off():
    pixels = film(PIXEL_MM).pixels
    pixels[:, :230][thickness(PIXEL_MM)[:, :230] > 0] += 1500
    assert check_film(with_pixels(film(PIXEL_MM), pixels)).warnings == ()


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_compares_the_depth_of_a_cc_with_its_own_mlo(tmp_path):
    for name, pixels in (
        ("a", EXAM["LCC"].pixels[:, 75:]),
        ("b", EXAM["LMLO"].pixels),
        ("c", EXAM["RCC"].pixels),
    ):
        cv2.imwrite(tmp_path / f"{name}.png", pixels)
    assert json.loads(check(tmp_path, "--pixel-size", PIXEL_MM, "--json"))["images"] == [
        {"path": str(tmp_path / "a.png"), "view": "CC", "side": "L", "warnings": [FilmWarning.SHALLOW_CC]},
        {"path": str(tmp_path / "b.png"), "view": "MLO", "side": "L", "warnings": []},
        {"path": str(tmp_path / "c.png"), "view": "CC", "side": "R", "warnings": []},
    ]
    assert "MLO" in check(tmp_path / "b.png")
    with pytest.raises(InputError, match=r"view\.onnx cannot be read"):
        check(tmp_path, "--models", tmp_path)
