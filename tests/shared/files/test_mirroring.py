"""No film hangs mirrored unless its image says so."""

import numpy as np
import pytest
import tifffile

from shared.files import Profile, describe, read_source
from shared.imaging.geometry import ORIENTATIONS
from tests.support.samples import LABELS, film, write_dicom


def image_of(tmp_path, pixels, view, **profile):
    tifffile.imwrite(tmp_path / "scan.tif", np.ascontiguousarray(pixels))
    return describe.measure(read_source(tmp_path / "scan.tif", 0.4, Profile(**profile))).image(
        LABELS[view], 75
    )


@pytest.mark.parametrize("view", ["LCC", "RMLO"])
@pytest.mark.parametrize("lie", ORIENTATIONS)
def test_a_film_is_marked_exactly_when_hanging_mirrors_it(tmp_path, view, lie):
    image = image_of(tmp_path, lie.apply(film(view)), view)
    (x_x, x_y, _), (y_x, y_y, _), _ = image.hanging.matrix(image.shape)
    assert image.is_mirrored == (x_x * y_y - x_y * y_x < 0)
    assert ("mirrored to fit its label" in image.cautions) == image.is_mirrored


@pytest.mark.parametrize("view", ["CC", "MLO"])
@pytest.mark.parametrize("face_down", [False, True])
def test_the_other_breasts_film_is_marked_whichever_way_the_source_scans(tmp_path, view, face_down):
    left = film(f"L{view}")[:, ::-1] if face_down else film(f"L{view}")
    assert not image_of(tmp_path, left, f"L{view}", face_down=face_down).is_mirrored
    assert image_of(tmp_path, left, f"R{view}", face_down=face_down).is_mirrored


@pytest.mark.parametrize(
    ("pixels", "directions", "is_mirrored"),
    [
        (film("RCC"), ["P", "L"], False),
        (film("RCC")[:, ::-1], ["A", "L"], False),
        (film("LCC"), ["P", "L"], True),
        (film("LCC"), None, True),
    ],
)
def test_dicom_is_marked_when_its_chest_wall_contradicts_its_tags(tmp_path, pixels, directions, is_mirrored):
    path = write_dicom(
        tmp_path / "1.dcm", "RCC", pixels=np.ascontiguousarray(pixels), PatientOrientation=directions
    )
    image = describe.measure(read_source(path)).image(LABELS["RCC"], 75)
    hung = image.hanging.apply(pixels)
    assert image.is_mirrored == is_mirrored and hung[:, -20:].mean() > hung[:, :20].mean()


def test_a_cut_out_with_no_chest_wall_is_not_mirrored(tmp_path):
    assert not image_of(tmp_path, film("RCC")[220:380, 200:340], "RCC").hanging.mirrors


@pytest.mark.parametrize("view", LABELS)
def test_fitting_keeps_the_lead_marker(tmp_path, view):
    image = image_of(tmp_path, film(view), view)
    corner = np.zeros(image.shape, bool)
    corner[:70] = film(view)[:70] > 3000
    corner[image.breast.slices] = False
    assert corner.sum() == corner[image.fit_box.slices].sum() and image.fit_box.encloses(image.breast)
    assert image.fit_box != image.whole
