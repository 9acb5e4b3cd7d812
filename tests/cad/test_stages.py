import numpy as np
import pytest

from cad.candidates import Candidate, ViewCandidates
from cad.classifiers import Linear
from cad.clusters.scheme import Clusters
from cad.masses import features
from cad.masses.regions import candidates_by_convergence
from cad.masses.topography import dual_kernel_seeds, grow_region
from cad.masses.two_view import NO_PARTNER, wei_fusion
from cad.nipple import find_nipple
from cad.pairing import pair_by_nipple_distance
from cad.preprocessing import Plane, PreprocessedImage
from shared.imaging.geometry import ORIENTATIONS, Spacing
from shared.imaging.views import ViewLabel
from tests.support.drawn_films import NIPPLE_MM, film, with_pixels

IMAGE = film(0.4, mass_mm=(40, 80))


@pytest.mark.parametrize("turn", ORIENTATIONS)
def test_a_place_keeps_its_pixel_however_the_film_lay_and_whatever_the_pixels_shape(turn):
    pixels = np.repeat(IMAGE.pixels, 2, axis=1)
    pixels[298:303, 196:206] = 4095
    spacing = Spacing(row_mm=0.2, column_mm=0.4) if turn.transpose else Spacing(row_mm=0.4, column_mm=0.2)
    seen = PreprocessedImage(with_pixels(IMAGE, turn.apply(pixels), spacing=spacing))
    place = (turn.matrix(pixels.shape) @ (201, 300.5, 1))[:2]
    plane = seen.plane(0.5)
    bright_mm = (np.argwhere(plane.tissue > 0.9 * plane.tissue.max()).mean(axis=0)[::-1] + 0.5) * 0.5
    assert seen.from_source(place) == pytest.approx(bright_mm, abs=0.5)
    assert seen.to_source(seen.from_source(place)) == pytest.approx(place)


def test_the_nipple_is_the_front_of_the_breast():
    seen = PreprocessedImage(IMAGE)
    assert seen.to_source(find_nipple(seen.plane(0.4), seen.view)) * 0.4 == pytest.approx(NIPPLE_MM, abs=4)


def test_a_round_mass_is_the_first_seed_and_grows_to_its_own_size_and_shape():
    seen = PreprocessedImage(IMAGE)
    plane = seen.plane(0.4)
    centre_mm, radius_mm = dual_kernel_seeds(plane)[0]
    assert seen.to_source(centre_mm) * 0.4 == pytest.approx((40, 80), abs=2.5)
    region = grow_region(plane, centre_mm, radius_mm)
    shape, blob = features.morphological(region), features.hessian(region, features.blob_response(plane))
    assert [len(each) for each in (shape, blob, features.run_lengths(region))] == [13, 3, 10]
    assert len(features.topographic(region)) == 36
    assert np.sqrt(np.exp(shape["area"]) / np.pi) == pytest.approx(7.2, abs=1)
    assert min(shape["circularity"], shape["convexity"], shape["nrl_mean"]) > 0.85
    assert shape["rectangularity"] == pytest.approx(np.pi / 4, abs=0.06)
    assert blob["centre"] == pytest.approx(features.blob_response(plane).max(), rel=0.1)


def test_run_lengths_end_with_each_row():
    statistics = features.run_length_statistics(np.array([[1, 1, 1, 2], [2, 2, 0, 0]]))
    assert statistics["run_percentage"] == 4 / 8
    assert statistics["short_runs"] == pytest.approx((1 / 9 + 1 + 1 / 4 + 1 / 4) / 4)
    assert np.exp(statistics["long_runs"]) == pytest.approx((9 + 1 + 4 + 4) / 4)
    assert np.exp(statistics["grey_nonuniformity"]) == pytest.approx((1 + 1 + 4) / 4)


def view(name, *distances_mm, modifiers=()):
    y, x = np.indices((100, 100), np.float32)
    plane = Plane(x + y, np.ones((100, 100), bool), 1)
    outline = np.array([[0, 0], [8, 8]])
    candidates = [Candidate(np.array([distance, 50.0]), 4, outline, {}) for distance in distances_mm]
    label = ViewLabel(side=name[0], view=name[1:], modifiers=modifiers) if name else None
    return ViewCandidates(label, np.array([0, 50.0]), candidates, plane)


def test_pairs_lie_within_30_mm_in_opposite_whole_views_of_one_breast():
    others = [
        view("RMLO", 20),
        view("LCC"),
        view("", 20),
        view("LML", 20, modifiers=["magnification"]),
    ]
    pairs = pair_by_nipple_distance([view("LMLO", 25, 49, 51), view("LCC", 20), *others])
    assert [pair.mismatch_mm for pair in pairs] == [5, 29]


def test_fusion_takes_the_best_pair_penalises_no_pair_and_spares_a_lone_view():
    above, side, lone = view("LCC", 20, 85), view("LMLO", 25, 40), view("RCC", 20)
    rows = wei_fusion([above, side, lone], Linear(weights={"mismatch_mm": -0.1}, offset=3))
    fusion = [rows[each]["fusion"] for each in above.candidates + side.candidates]
    assert fusion == pytest.approx([2.5, NO_PARTNER, 2.5, 1], abs=0.01)
    assert lone.candidates[0] not in rows
    assert [each.partner for each in side.candidates] == [above.candidates[0], None]


def test_the_gradient_converges_on_a_mass_and_the_contour_finds_its_margin():
    seen = PreprocessedImage(IMAGE)
    first = candidates_by_convergence(seen).candidates[0]
    assert seen.to_source(first.centre_mm) * 0.4 == pytest.approx((40, 80), abs=1.5)
    assert first.radius_mm == pytest.approx(7.5, abs=1)


def test_a_cluster_counts_for_less_the_more_stronger_ones_its_film_has():
    crowded, lone = view("LCC", 20, 40, 60), view("RCC", 20)
    for each, heat in zip(crowded.candidates + lone.candidates, (4, 5, 3, 3), strict=True):
        each.features = {"heat": heat}
    Clusters(networks=(), discriminant=Linear(weights={"heat": 1}, offset=0)).score_exam([crowded, lone])
    second, best, third, alone = (each.score for each in crowded.candidates + lone.candidates)
    assert (best, alone) == (5, 3)
    assert 0 < 4 - second < 3 - third
