import contextlib
import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow

from shared.errors import CodestreamError
from shared.files import ImageFile, describe
from shared.imaging import codestream, layering
from shared.imaging.pictures import Shape
from shared.imaging.views import STANDARD_VIEWS
from telemammo.phantom import make_view

SMALL = make_view(STANDARD_VIEWS[1], 1.0).mammogram.pixels
LAYERS = codestream.encode(SMALL, 12, [600, 1500, 4000])
SHAPE = Shape(*SMALL.shape, 12)


def psnr(pixels, data):
    return cv2.PSNR(pixels, codestream.decode(data), 4095)


def test_each_prefix_is_a_better_picture():
    quality = [psnr(SMALL, codestream.join(LAYERS[:count])) for count in range(1, len(LAYERS) + 1)]
    assert quality == sorted(set(quality))


def test_another_decoder_reads_a_prefix_the_same():
    data = codestream.join(LAYERS[:2])
    assert np.array_equal(np.asarray(Pillow.open(io.BytesIO(data))) >> 4, codestream.decode(data))


def test_a_small_image_goes_losslessly_when_that_fits():
    mammogram = make_view(STANDARD_VIEWS[0], 1.0).mammogram
    layers, lossless, *_ = layering.compress(
        mammogram.pixels, describe.describe(ImageFile("small", mammogram))
    )
    assert lossless
    assert np.array_equal(codestream.decode(codestream.join(layers)), mammogram.pixels)


@given(st.integers(1, 70), st.integers(1, 70), st.integers(8, 16), st.integers(0, 99))
def test_any_shape_and_depth_is_lossless_when_asked(rows, columns, bits, seed):
    pixels = (
        np.random.default_rng(seed)
        .integers(0, 1 << bits, (rows, columns))
        .astype("u1" if bits == 8 else "u2")
    )
    layers = codestream.encode(pixels, bits, [500, None], reversible=True)
    codestream.check(layers, Shape(rows, columns, bits))
    assert np.array_equal(codestream.decode(codestream.join(layers)), pixels)


def test_halving_rounds_up():
    assert codestream.decode(codestream.join(LAYERS), level=2).shape == (58, 35)


def test_a_header_that_claims_a_huge_image_is_refused_unread():
    huge = LAYERS[0][:8] + (2**30).to_bytes(4) * 2 + LAYERS[0][16:]
    with pytest.raises(CodestreamError, match="140 x 230"):
        codestream.check([huge], SHAPE)


@given(st.integers(0, len(LAYERS[0]) - 1))
def test_a_layer_cut_short_is_refused(length):
    with pytest.raises(CodestreamError):
        codestream.check([LAYERS[0][:length]], SHAPE)


def test_layers_out_of_order_are_refused():
    with pytest.raises(CodestreamError):
        codestream.check([LAYERS[0], LAYERS[2]], SHAPE)


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 255)), min_size=1, max_size=4))
def test_damage_is_refused_or_leaves_a_picture_of_the_right_shape(changes):
    damaged = bytearray(LAYERS[0])
    for position, value in changes:
        damaged[position] = value
    with contextlib.suppress(CodestreamError):
        codestream.check([bytes(damaged)], SHAPE)
        assert codestream.decode(codestream.join([bytes(damaged)])).shape == SMALL.shape
