import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shared.cases import conversation
from shared.cases.events import (
    Answer,
    Claimed,
    Decision,
    FindingRemoved,
    HandedOver,
    ImageRelabelled,
    Procedures,
    Withdrawn,
)
from shared.cases.findings import FindingKind, Position, Sector, Target
from shared.cases.lesions import aimed_at, lesions_of, sector_at
from shared.errors import RefusedError
from shared.imaging.geometry import ORIENTATIONS
from shared.imaging.views import SIDES, Laterality, label_in
from tests.support.marked import add, draw, four_views, image_named


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from(SIDES), st.integers(1, 12), st.sampled_from(ORIENTATIONS))
def test_a_lesion_projected_into_two_views_is_placed_at_its_hour(side, hour, hanging):
    case, turn, tilt = four_views(hanging), math.radians(30 * hour), math.radians(20)
    up, depth = 300 * math.cos(turn), 400
    out = 300 * math.sin(turn) * (1 if side is Laterality.LEFT else -1)
    oblique = (up + out) / math.sqrt(2)
    seen = {
        "CC": (depth, out),
        "MLO": (
            depth * math.cos(tilt) - oblique * math.sin(tilt),
            depth * math.sin(tilt) + oblique * math.cos(tilt),
        ),
    }
    stored = hanging.inverse().matrix((2000, 2000))
    for view, (back, above) in seen.items():
        hung = 1000 + (back if side is Laterality.RIGHT else -back), 1000 - above, 1
        draw(case, f"{side}{view}", tuple((stored @ hung)[:2]), nipple=(1000, 1000))
    (lesion,) = lesions_of(case)
    assert (lesion.side, lesion.position.clock) == (side, hour)
    assert 40 <= lesion.position.nipple_mm <= 50
    assert hour % 3 == 0 or lesion.position.sector is sector_at(side, hour)


def test_one_view_gives_half_of_the_breast_and_no_nipple_gives_only_the_side():
    case = four_views()
    draw(case, "LCC", (600, 700), nipple=(1000, 1000), kind=FindingKind.MASS)
    draw(case, "RMLO", (600, 700), number=2)
    assert [str(each) for each in lesions_of(case)] == [
        "Finding 1: mass, 14 \xd7 9 mm. Left breast, outer, 50 mm from the nipple (estimated).",
        "Finding 2: 14 \xd7 9 mm. Right breast.",
    ]


def test_a_finding_follows_its_film_to_the_other_side_and_leaves_with_it():
    case = four_views()
    finding = draw(case, "LCC", (600, 700), confirmed=Position(sector=Sector.UPPER_OUTER, clock=2))
    draw(case, "LMLO", (600, 700))
    assert [each.place for each in lesions_of(case)] == ["Left breast, upper outer, 2 o'clock"]
    image = image_named(case, "LCC")
    add(case, ImageRelabelled(image=image.id, label=label_in("RCC"), hanging=image.hanging))
    assert [each.place for each in lesions_of(case)] == ["Left breast", "Right breast"]
    add(case, Withdrawn(picture=finding.image))
    assert [each.place for each in lesions_of(case)] == ["Left breast"]


def test_an_order_names_a_finding_in_the_breast_that_it_is_for():
    case = four_views()
    finding = draw(case, "LCC", (600, 700))
    with pytest.raises(RefusedError, match="different breasts"):
        draw(case, "RCC", (600, 700))
    add(case, Claimed())

    def order(view):
        return Decision(
            answer=Answer.INSTEAD,
            procedures=Procedures(views=(view,)),
            targets=(Target(finding=finding.id, view=view),),
            basis={},
            revision=case.revision,
            confirmed_early=True,
        )

    with pytest.raises(RefusedError, match="other breast"):
        add(case, order(label_in("RCC spot")))
    add(case, decision := order(spot := label_in("LCC spot")))
    assert [each.findings for each in aimed_at(case, decision, spot)] == [(finding,)]
    assert aimed_at(case, decision, None) == []
    with pytest.raises(RefusedError, match="Amend"):
        add(case, FindingRemoved(finding=finding.id))


def test_a_case_that_is_passed_on_waits_for_that_colleague_unless_it_is_taken_over():
    case = four_views()
    add(case, Claimed())
    add(case, HandedOver(to="bo", note="Real?"))
    assert conversation.format_holder(case) == "Passed to bo"
    with pytest.raises(RefusedError, match="passed to bo"):
        add(case, Claimed(), "cy")
    add(case, Claimed(), "bo")
    assert conversation.format_holder(case) == "bo is giving a second opinion"
    add(case, Claimed(take_over=True), "cy")
    assert conversation.format_holder(case) == "cy is reading"
