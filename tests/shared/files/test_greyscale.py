"""The grey-scale pipeline, on screen and in an export, against what DCMTK draws from the source."""

from itertools import product

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid

from shared.dicom.images import derived_image
from shared.files import describe, read_source
from shared.imaging.windowing import apply_table, grey_table
from tests.support.dicom_tools import case_of, drawn_by_dcmtk, errors_in, lut, saved
from tests.support.samples import dataset, film, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILM = film()[::3, ::3].copy()
RAMP = np.linspace(0, 1, 4096)
# Each with the middle and the width of the values that it gives.
MODALITY = {
    "none": ({}, 2000, 3000),
    "rescale": ({"RescaleSlope": 2, "RescaleIntercept": 100}, 4100, 6000),
    "negative slope": ({"RescaleSlope": -1, "RescaleIntercept": 4095}, 2000, 3000),
    "straight table": ({"ModalityLUTSequence": [lut(np.arange(4096) * 16)]}, 32000, 40000),
    "falling table": ({"ModalityLUTSequence": [lut(65520 - np.arange(4096) * 16)]}, 32000, 40000),
    "curved table": ({"ModalityLUTSequence": [lut(RAMP[:3000] ** 2 * 65535, 300)]}, 16000, 24000),
    "curved, falling": ({"ModalityLUTSequence": [lut((1 - RAMP) ** 2 * 4095, bits=12)]}, 1800, 3000),
}
POLARITY = [
    ("MONOCHROME2", None),
    ("MONOCHROME2", "INVERSE"),
    ("MONOCHROME1", None),
    ("MONOCHROME1", "INVERSE"),
    ("MONOCHROME1", "IDENTITY"),
]


def voi_tags(voi, middle, width):
    if voi in ("LINEAR", "SIGMOID"):
        return {"WindowCenter": middle, "WindowWidth": width, "VOILUTFunction": voi}
    curve = np.linspace(0, 1, width) ** 0.7 * 4095
    return {"VOILUTSequence": [lut(curve if voi == "rising" else curve[::-1], middle - width // 2, 12)]}


def drawn(source, voi=None):
    grey = source.mammogram.greyscale
    table = grey_table(grey, voi or (*grey.windows, *grey.luts)[0])
    return apply_table(source.mammogram.pixels, table).astype(int)


def by_default(source):
    return drawn(source, describe.measure(source).auto_window)


@pytest.fixture
def read(tmp_path):
    return lambda pixels=FILM, **tags: read_source(write_dicom(tmp_path / "IM1", pixels=pixels, **tags))


COMBINATIONS = list(product(MODALITY, ["LINEAR", "SIGMOID", "rising", "falling"]))


@pytest.mark.parametrize(("modality", "voi"), COMBINATIONS)
def test_a_file_and_its_export_are_drawn_as_dcmtk_draws_the_file(read, tmp_path, modality, voi):
    tags, middle, width = MODALITY[modality]
    turn = COMBINATIONS.index((modality, voi))
    for photometric, shape in (POLARITY[turn % 5], POLARITY[(turn + 2) % 5]):
        source = read(
            SOPClassUID=uid.ComputedRadiographyImageStorage,
            PhotometricInterpretation=photometric,
            PresentationLUTShape=shape,
            **tags,
            **voi_tags(voi, middle, width),
        )
        expected = drawn_by_dcmtk(source.path, "+Wi" if voi.isupper() else "+Wl", 1)
        assert np.abs(drawn(source) - expected).max() <= 2

    image = describe.describe(source)
    copy = saved(derived_image(case_of(image), image, source.mammogram.pixels, None, 0), tmp_path / "copy")
    assert np.abs(drawn_by_dcmtk(copy, "+Wi" if image.greyscale.windows else "+Wl", 1) - expected).max() <= 2
    assert errors_in(copy) == []


@pytest.mark.parametrize(
    "tags",
    [
        {"PresentationLUTShape": "INVERSE"},
        {"RescaleSlope": -1, "RescaleIntercept": 4095},
        {"ModalityLUTSequence": [lut((1 - RAMP) ** 2 * 65535)]},
        {"VOILUTSequence": [lut((1 - RAMP) * 65535)]},
    ],
)
def test_whatever_turns_a_negative_positive_does_so_in_the_default_window_too(read, tags):
    assert np.abs(by_default(read(4095 - FILM, **tags)) - by_default(read())).max() <= 1


@pytest.mark.parametrize(
    "table",
    [
        lut(RAMP * 4095),
        lut(RAMP * 255, bits=8),
        lut(RAMP * 255, bits=8, packed=True),
        lut(RAMP * 65535, bits=12),
    ],
    ids=["12 bits that say 16", "8 bits in words", "8 bits in bytes", "16 bits that say 12"],
)
def test_a_curve_of_any_depth_spans_the_greys_and_exports_valid(read, tmp_path, table):
    source = read(VOILUTSequence=[table])
    assert np.abs(drawn(source) - FILM / 4095 * 255).max() <= 1.5
    image = describe.describe(source)
    copy = saved(derived_image(case_of(image), image, source.mammogram.pixels, None, 0), tmp_path / "copy")
    assert np.abs(drawn_by_dcmtk(copy, "+Wl", 1) - drawn(source)).max() <= 1
    assert errors_in(copy) == []


def test_signed_values_go_through_a_modality_lut(read):
    source = read(
        FILM.astype(np.int16) - 2048,
        PixelRepresentation=1,
        ModalityLUTSequence=[lut(RAMP**2 * 65535, -2048)],
        WindowCenter=20000,
        WindowWidth=40000,
    )
    assert np.abs(drawn(source) - np.clip((FILM / 4095) ** 2 * 65535 / 40000, 0, 1) * 255).max() <= 1.5


CODECS = {
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k"),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
}
DEEP = {
    "within 12 bits": (FILM, 1),
    "stray bits": (FILM | 0xA000, 1),
    "shifted": (FILM << 4, 1),
    "shifted, window too": (FILM << 4, 16),
    "stretched": (FILM << 4 | FILM >> 8, 1),
    "stretched, window too": (FILM << 4 | FILM >> 8, 16),
}


@pytest.mark.parametrize(("syntax", "form"), list(product(CODECS, DEEP)))
def test_a_codestream_deeper_than_bits_stored_looks_like_the_clean_file(read, syntax, form):
    clean = drawn(read(WindowCenter=2000, WindowWidth=3000))
    pixels, scale = DEEP[form]
    deep = read(
        compressed=(syntax, CODECS[syntax](pixels)), WindowCenter=2000 * scale, WindowWidth=3000 * scale
    )
    assert np.abs(drawn(deep) - clean).max() <= 1


def test_an_aspect_ratio_gives_a_shape_and_no_size(read, tmp_path):
    source = read(ImagerPixelSpacing=None, PixelAspectRatio=[2, 1])
    image = describe.describe(source)
    assert (image.aspect, image.spacing) == (2, None)
    copy = saved(derived_image(case_of(image), image, source.mammogram.pixels, None, 0), tmp_path / "copy")
    assert pydicom.dcmread(copy).PixelAspectRatio == [2, 1]
    assert errors_in(copy) == []


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.DeflatedExplicitVRLittleEndian]
)
def test_tables_and_padding_are_read_in_any_transfer_syntax(read, tmp_path, syntax):
    def tags(order):
        modality, curve = (np.rint(each * 4095).astype(np.uint16) for each in (RAMP**2, RAMP**0.3))
        return {
            "pixels": order(FILM),
            "ModalityLUTSequence": [lut(order(modality), bits=12)],
            "VOILUTSequence": [lut(order(curve), bits=12)],
            "PixelPaddingValue": 0,
        }

    made = dataset(**tags(np.copy if syntax.is_little_endian else np.ndarray.byteswap))
    made.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(tmp_path / "other", made, enforce_file_format=True)
    source, usual = read_source(tmp_path / "other"), read(**tags(np.copy))
    assert source.mammogram.greyscale == usual.mammogram.greyscale
    assert np.array_equal(drawn(source), drawn(usual))
