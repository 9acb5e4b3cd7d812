import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shared.dicom.orientation import directions_as_stored, hanging_for
from shared.imaging.geometry import MIRROR, ORIENTATIONS, QUARTER_TURN, Box, Orientation
from shared.imaging.views import STANDARD_VIEWS, Laterality, View, ViewLabel

PIXELS = np.arange(35).reshape(5, 7)
turns = st.sampled_from(ORIENTATIONS)
labels = st.builds(
    ViewLabel, side=st.sampled_from(Laterality), view=st.sampled_from(View), modifiers=st.just(())
)


@given(turns, st.integers(0, 4), st.integers(0, 6))
def test_a_point_follows_its_pixel(turn, row, column):
    x, y, _ = turn.matrix(PIXELS.shape) @ (column + 0.5, row + 0.5, 1)
    assert turn.apply(PIXELS)[int(y), int(x)] == PIXELS[row, column]


@given(turns, turns)
def test_turns_compose_and_undo(first, second):
    assert np.array_equal(first.then(second).apply(PIXELS), second.apply(first.apply(PIXELS)))
    assert first.then(first.inverse()) == Orientation()


def test_a_quarter_turn_is_clockwise():
    assert np.array_equal(QUARTER_TURN.apply(PIXELS), np.rot90(PIXELS, -1))


@given(*[st.floats(-50, 50)] * 4)
def test_a_clipped_box_is_on_the_image(left, top, right, bottom):
    box = Box.clipped(left, top, right, bottom, PIXELS.shape)
    assert PIXELS[box.slices].shape == (box.height, box.width)


def test_standard_views_hang_with_the_conventional_tags():
    tags = [directions_as_stored(label, Orientation()) for label in STANDARD_VIEWS]
    assert tags == [("P", "L"), ("A", "R"), ("P", "FL"), ("A", "FR")]


@given(labels, turns)
def test_the_tag_that_is_written_hangs_the_same_way(label, turn):
    assert hanging_for(label, directions_as_stored(label, turn)) == turn


@pytest.mark.parametrize(
    ("position", "tag", "turn"),
    [
        (0, ("A", "L"), MIRROR),
        (0, ("A", "R"), Orientation(flip_x=True, flip_y=True)),
        (3, ("A", "F"), Orientation()),
        (2, ("P", "FR"), Orientation()),
        (2, ("A", "HR"), Orientation(flip_x=True, flip_y=True)),
        (0, ("H", "F"), None),
    ],
)
def test_tags_as_makers_write_them(position, tag, turn):
    assert hanging_for(STANDARD_VIEWS[position], tag) == turn
