"""Where an image's layers end, held against planted specks and against plain JPEG 2000."""

import io
from dataclasses import replace
from itertools import accumulate

import cv2
import numpy as np
import pytest
from PIL import Image as Pillow

from shared.files import ImageFile, describe
from shared.imaging import codestream, layering
from shared.imaging.geometry import Spacing
from shared.imaging.greyscale import Greyscale
from shared.imaging.packets import Ladder
from shared.imaging.pictures import Shape, Shortfall, Stage
from shared.imaging.specks import STANDARD
from shared.imaging.views import STANDARD_VIEWS
from spoke.encoding.compression import tissue_psnr_db
from telemammo.phantom import make_view
from tests.support.specks import decode_at, plant_specks

MARKER = np.s_[120:520, 120:1000]


def compress(film, ratio=75):
    image = describe.describe(ImageFile("film", film), ratio)
    return image, layering.compress(film.pixels, image)


def plain(film, size_bytes):
    layers = codestream.encode(film.pixels, film.greyscale.bits_stored, [int(size_bytes)])
    return codestream.decode(codestream.join(layers))


def speck_errors(film, ratio=75):
    """As shares of their limits, at readable."""
    planted = plant_specks(film, seed=1, pitch_mm=3)
    image, layered = compress(replace(film, pixels=planted.pixels), ratio)
    errors = planted.errors(decode_at(layered, Stage.READABLE))
    shares = [np.median(each) / size.limit for each, size in zip(errors, STANDARD, strict=True)]
    return image, layered, max(shares)


@pytest.fixture(scope="module")
def film():
    """A right breast at 50 µm, whose grain is soft like a digitized film's."""
    drawn = make_view(STANDARD_VIEWS[0]).mammogram
    return replace(drawn, pixels=cv2.GaussianBlur(drawn.pixels, (0, 0), 1.0))


@pytest.fixture(scope="module")
def coarse():
    return make_view(STANDARD_VIEWS[0], 0.1).mammogram


@pytest.fixture(scope="module")
def compressed(film):
    return compress(film)


def test_readable_lies_between_preview_and_complete_at_the_sites_ratio(compressed):
    image, layered = compressed
    totals = list(accumulate(map(len, layered.layers)))
    assert layered.stages == [*[Stage.FIRST_LOOK] * 2, Stage.PREVIEW, Stage.READABLE, Stage.COMPLETE]
    assert (layered.plan.readable_bytes, layered.plan.complete_bytes) == tuple(totals[3:])
    assert 0.03 < totals[0] / image.budget_bytes <= 0.04
    assert 0.17 < totals[2] / image.budget_bytes <= 0.20
    assert 0.98 < totals[4] / image.budget_bytes <= 1


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_fresh_specks_meet_the_standard_at_readable_with_few_bytes_to_spare(film, bits):
    pixels = film.pixels << 4 if bits == 16 else film.pixels
    if bits == 8:  # stretched, so that the grain is over a grey level
        pixels = cv2.convertScaleAbs(pixels, alpha=1 / 12)
    _, layered, worst = speck_errors(replace(film, pixels=pixels, greyscale=Greyscale(bits_stored=bits)))
    assert layered.plan.shortfall is None
    assert 0.7 < worst <= 1


def test_an_image_that_needs_more_than_its_ratio_gets_more():
    image, layered, worst = speck_errors(make_view(STANDARD_VIEWS[2]).mammogram, ratio=200)
    assert layered.plan.shortfall is None
    assert layered.plan.complete_bytes >= layered.plan.readable_bytes > image.budget_bytes
    assert worst <= 1


def test_one_that_falls_short_at_25_to_1_says_so(coarse):
    grain = np.random.default_rng(0).normal(0, 60, coarse.pixels.shape)
    noisy = replace(coarse, pixels=(coarse.pixels + grain).clip(0, 4095).astype(np.uint16))
    noisy = replace(noisy, pixels=noisy.pixels[800:1500, 700:].repeat(1, 0), spacing=Spacing.square(0.2))
    image, layered = compress(replace(noisy, pixels=np.tile(noisy.pixels, (3, 2))))
    assert layered.plan.shortfall is Shortfall.BYTE_LIMIT
    assert Stage.READABLE not in layered.stages
    assert 25 <= image.ratio(layered.plan.complete_bytes) < 26


def test_one_with_no_pixel_size_is_readable_once_complete(coarse):
    _, layered = compress(replace(coarse, spacing=None))
    assert layered.plan.shortfall is Shortfall.NO_PIXEL_SIZE
    assert layered.plan.readable_bytes == layered.plan.complete_bytes == sum(map(len, layered.layers))
    assert not any(stage.reaches(Stage.READABLE) for stage in layered.stages[:-1])


@pytest.mark.parametrize(
    ("stage", "share"), [(Stage.FIRST_LOOK, 0.04), (Stage.PREVIEW, 0.2), (Stage.COMPLETE, 1)]
)
def test_the_other_stages_lose_little_to_it(film, compressed, stage, share):
    image, layered = compressed
    plain_db = tissue_psnr_db(film, plain(film, share * image.budget_bytes))
    assert tissue_psnr_db(film, decode_at(layered, stage)) > plain_db - 0.3


def test_the_markers_lettering_keeps_its_shape_at_readable(film, compressed):
    before, after = film.pixels[MARKER], decode_at(compressed[1], Stage.READABLE)[MARKER]
    half = (int(before.min()) + int(before.max())) / 2
    assert np.ptp(before) > 2500
    assert ((before > half) != (after > half)).sum() < 0.03 * (before > half).sum()


def test_what_is_sent_holds_no_speck_and_never_varies(coarse):
    before = coarse.pixels.copy()
    (_, first), (_, second) = compress(coarse), compress(coarse)
    assert first.layers == second.layers
    assert np.array_equal(coarse.pixels, before)


def test_another_decoder_reads_the_readable_stream_the_same(film, compressed):
    layers = compressed[1].layers[:4]
    codestream.check(layers, Shape(*film.pixels.shape, 12))
    data = codestream.join(layers)
    assert np.array_equal(np.asarray(Pillow.open(io.BytesIO(data))) >> 4, codestream.decode(data))


@pytest.mark.parametrize("bits", [8, 12, 16])
@pytest.mark.parametrize("gain", [0.75, 1.1, 1.49])
def test_a_gain_changes_the_steps_and_not_the_grey_levels(bits, gain):
    ramp = np.linspace(0, 1, 300)[:, None] + np.random.default_rng(0).normal(0, 0.02, (300, 200))
    pixels = np.rint(ramp.clip(0, 1) * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
    ladder, usual = (Ladder(pixels, bits, [3000, 9000], 8000, each) for each in (gain, 1))
    assert ladder.bands[-1].step == pytest.approx(usual.bands[-1].step / gain, rel=1e-3)
    decoded = codestream.decode(codestream.join(ladder.layers([ladder.level_cut(2)])))
    error = (decoded.astype(float) - pixels) / 2**bits
    assert error.std() < 0.02
    assert np.abs(error.reshape(6, -1).mean(axis=1)).max() < 0.001
