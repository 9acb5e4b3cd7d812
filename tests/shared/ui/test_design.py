import pytest

from shared.ui import design


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
    linear = [each / 12.92 if each <= 0.04045 else ((each + 0.055) / 1.055) ** 2.4 for each in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("name", ["TEXT", "DIM", "ACCENT", "CLEAR", "WARNING", "URGENT", "FINDING", "CAD"])
def test_every_colour_of_text_can_be_read_on_the_chrome(name):
    assert (luminance(getattr(design, name)) + 0.05) / (luminance(design.RAISED) + 0.05) >= 4.5


def test_text_grows_only_on_a_large_monitor():
    assert [design.scale_for(height) for height in (768, 1080, 2560)] == [1, 1, 1.75]
