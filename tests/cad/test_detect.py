import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from cad.batch import shown_only
from cad.commands import app
from cad.detect import detect_exam
from cad.masses.schemes import HeatMap
from cad.models import SHIPPED, models_in
from cad.names import Kind, MassScheme
from shared.errors import InputError
from shared.imaging.geometry import QUARTER_TURN, Orientation, Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.marks import CadFindings, Grade, Mark, MarkKind, Partner
from telemammo.phantom import make_exam
from tests.support.drawn_films import calcifications_mm, film, with_pixels

MASS, CLUSTER = [MarkKind.MASS], [MarkKind.CALCIFICATIONS]


def shown(findings):
    return [mark for mark in findings.marks if mark.shown]


def test_the_phantoms_findings_are_marked_paired_and_outlined():
    views = make_exam(0.1)
    found = detect_exam([view.mammogram for view in views])
    for index, (view, findings) in enumerate(zip(views, found, strict=True)):
        (mark,) = shown(findings)
        assert mark.kind == view.finding
        assert (mark.x, mark.y) == pytest.approx(view.place, abs=30)
        assert mark.partner == Partner(image=(index + 2) % 4, mark=0)
        assert cv2.pointPolygonTest(np.float32(mark.outline), view.place, False) > 0
        assert [each.score for each in findings.marks] == sorted(
            (e.score for e in findings.marks), reverse=True
        )


@pytest.fixture(scope="module")
def plain():
    image = film(mass_mm=(40, 80))
    return image, detect_exam([image], MASS)[0].marks[0]


@pytest.mark.parametrize("turn", [Orientation(flip_x=True), Orientation(flip_y=True), QUARTER_TURN])
def test_a_mark_does_not_depend_on_how_the_film_lay(plain, turn):
    image, mark = plain
    turned = detect_exam([with_pixels(image, turn.apply(image.pixels))], MASS)[0].marks[0]
    assert (turned.x, turned.y) == pytest.approx(
        (turn.matrix(image.pixels.shape) @ (mark.x, mark.y, 1))[:2], abs=3
    )
    assert turned.score == pytest.approx(mark.score, abs=0.03)


@pytest.mark.parametrize("change", ["negative", "8 bits", "margin", "coarser"])
def test_a_mark_does_not_depend_on_polarity_depth_margin_or_resolution(plain, change):
    image, mark = plain
    changed = {
        "negative": with_pixels(image, 4095 - image.pixels),
        "8 bits": with_pixels(
            image, (image.pixels >> 4).astype(np.uint8), greyscale=Greyscale(bits_stored=8)
        ),
        "margin": with_pixels(image, np.pad(image.pixels, (0, 150), constant_values=4095)),
        "coarser": with_pixels(image, image.pixels[:, ::2], spacing=Spacing(row_mm=0.25, column_mm=0.5)),
    }[change]
    (again,) = shown(detect_exam([changed], MASS)[0])
    assert (again.x * changed.spacing.column_mm, again.y * 0.25) == pytest.approx((40, 80), abs=2)
    assert again.score == pytest.approx(mark.score, abs=0.06)


@pytest.mark.parametrize("scheme", MassScheme)
def test_every_scheme_ranks_an_obvious_mass_first_with_repeats_and_unlabelled_views(plain, scheme):
    above, side = plain[0], film(view="MLO", mass_mm=(40, 100), seed=1)
    found = detect_exam([above, side, above, replace(above, label=None)], MASS, scheme=scheme)
    best = np.array([(each.marks[0].x, each.marks[0].y) for each in found]) * 0.25
    assert best == pytest.approx(np.array([(40, 80), (40, 100), (40, 80), (40, 80)]), abs=3)
    assert not any(mark.partner for mark in found[3].marks)


def test_a_nipple_is_no_mass():
    (findings,) = detect_exam([film(mass_mm=(81, 100))], MASS)
    assert findings.nipple == pytest.approx((350, 400), abs=20)
    assert all(np.hypot(mark.x - 324, mark.y - 400) > 20 for mark in findings.marks)


def test_each_calcification_is_placed_on_a_spot_view_across_the_strips():
    image = film(0.1, cluster_mm=(30, 133))
    (mark,) = shown(detect_exam([with_pixels(image, image.pixels[600:1450, :550])], CLUSTER)[0])
    distances_mm = np.linalg.norm(
        calcifications_mm((30, 73))[:, None] - np.multiply(mark.calcifications, 0.1), axis=2
    )
    assert distances_mm.min(axis=1).max() < 0.15
    assert len(mark.calcifications) in (9, 10, 11)


@pytest.mark.parametrize(("apart_mm", "counts"), [(10, [18]), (25, [9, 9])])
def test_neighbouring_clusters_share_one_mark(apart_mm, counts):
    one, other = (film(0.1, cluster_mm=(30, y)) for y in (90, 90 + apart_mm))
    marks = shown(detect_exam([with_pixels(one, np.maximum(one.pixels, other.pixels))], CLUSTER)[0])
    assert [len(mark.calcifications) for mark in marks] == pytest.approx(counts, abs=3)


def test_a_cluster_just_under_the_skin_counts_for_less_but_a_plain_one_is_still_shown():
    (deep,), (shallow,) = (shown(detect_exam([film(0.1, cluster_mm=(x, 100))], CLUSTER)[0]) for x in (40, 77))
    assert shallow.score < deep.score


def test_dust_a_scratch_the_skin_and_the_films_edge_are_no_cluster():
    image = film(0.1)
    image.pixels[tuple(np.random.default_rng(0).integers((900, 300), (960, 360), (5, 2)).T)] = 4095
    cv2.line(image.pixels, (100, 500), (500, 1400), 2500)
    assert not shown(detect_exam([image], CLUSTER)[0])


@pytest.mark.parametrize("shape", [(32, 32), (32, 3000), (700, 40)])
@pytest.mark.parametrize("pixel_mm", [0.005, 0.05, 0.19])
def test_noise_of_any_shape_gets_no_mark(plain, shape, pixel_mm):
    pixels = np.random.default_rng(0).normal(2000, 50, shape).astype(np.uint16)
    assert not shown(detect_exam([with_pixels(plain[0], pixels, spacing=Spacing.square(pixel_mm))])[0])


def test_hidden_marks_leave_no_partner_pointing_at_the_wrong_mark():
    def mark(visible, partner):
        return Mark(
            kind="mass",
            x=0,
            y=0,
            score=0.5,
            shown=visible,
            partner=Partner(image=partner[0], mark=partner[1]),
        )

    first = CadFindings(marks=(mark(False, (1, 0)), mark(True, (1, 1))))
    second = CadFindings(marks=(mark(True, (0, 0)), mark(True, (0, 1))))
    partners = [[each.partner for each in findings.marks] for findings in shown_only([first, second])]
    assert partners == [[Partner(image=1, mark=1)], [None, Partner(image=0, mark=0)]]


def detect(*arguments):
    return CliRunner().invoke(app, ["detect", *map(str, arguments)], catch_exceptions=False).stdout


def test_the_command_pairs_within_each_folder_and_lists_hidden_marks_on_request(plain, tmp_path):
    for exam in ("a", "b"):
        (tmp_path / exam).mkdir()
        cv2.imwrite(tmp_path / exam / "LCC.png", plain[0].pixels)
        cv2.imwrite(tmp_path / exam / "LMLO.png", film(view="MLO", mass_mm=(40, 100), seed=1).pixels)
    images = json.loads(detect(tmp_path, "--pixel-size", 0.25, "--json"))["images"]
    assert [[mark["partner"]["image"] for mark in image["marks"]] for image in images] == [[1], [0], [3], [2]]
    assert "under the threshold" in detect(tmp_path / "a" / "LCC.png", "--pixel-size", 0.25, "--all")
    with pytest.raises(InputError, match=r"not run: .*LCC.png has no pixel size"):
        detect(tmp_path)
    with pytest.raises(InputError, match="would be 80 cm long"):
        detect(tmp_path, "--pixel-size", 1)


def test_the_command_line_knows_every_kind():
    assert [kind.value for kind in Kind] == [kind.value for kind in MarkKind]


def test_the_shipped_models_stay_under_80_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.glob("*.*")) < 80e6


@pytest.mark.parametrize(
    ("stretch", "columns", "is_given"), [(1, 520, True), (1.7, 520, False), (1, 290, False)]
)
def test_the_nipple_is_withheld_on_a_broad_front_and_on_one_cut_off(stretch, columns, is_given):
    image = film()
    changed = with_pixels(image, image.pixels[:, :columns], spacing=Spacing.square(0.25 * stretch))
    assert (detect_exam([changed], CLUSTER)[0].nipple is not None) == is_given


def test_just_the_shown_marks_have_a_grade_and_it_rises_with_the_score(plain):
    decision = models_in(SHIPPED).scheme(MassScheme.DEFAULT, HeatMap).decision
    chances = (decision.threshold - 0.01, decision.threshold, decision.medium, decision.high)
    assert [decision.grade(chance) for chance in chances] == [None, *Grade]
    assert plain[1].grade is Grade.HIGH
