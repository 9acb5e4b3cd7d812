"""DICOM as equipment really writes it."""

import io
from datetime import date
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pydicom.data
import pytest
from pydicom import uid
from pydicom.pixels import apply_voi_lut

from shared.errors import InputError
from shared.files import describe, find_files, read_source
from shared.imaging.windowing import apply_table, grey_table
from tests.support.samples import dataset, film, item, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILM = film()
COMPRESSED = {
    uid.JPEGLosslessSV1: imagecodecs.jpeg8_encode(FILM, lossless=True, predictor=1, bitspersample=12),
    uid.JPEGExtended12Bit: imagecodecs.jpeg8_encode(FILM, level=98, bitspersample=12),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode(FILM),
    uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(FILM, codecformat="j2k", bitspersample=12),
}


@pytest.fixture
def read(tmp_path):
    return lambda name="IM1", **tags: read_source(write_dicom(tmp_path / name, **tags))


def shown(source, voi=None, invert=False):
    image = describe.describe(source)
    table = grey_table(image.greyscale, voi or image.auto_window, invert)
    return image.hanging.apply(apply_table(source.mammogram.pixels, table)).astype(int)


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_compressed_syntaxes_are_read_whole_and_refused_cut_short(read, syntax):
    error = np.abs(read(compressed=(syntax, COMPRESSED[syntax])).mammogram.pixels - FILM.astype(int))
    assert error.mean() < 2 if syntax == uid.JPEGExtended12Bit else not error.any()
    with pytest.raises(InputError, match="IM1 is damaged"):
        read(compressed=(syntax, COMPRESSED[syntax][:-4000]))


@pytest.mark.parametrize(
    "syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian]
)
def test_a_file_with_no_extension_preamble_or_meta_is_found_and_read(tmp_path, syntax):
    bare = dataset(pixels=FILM if syntax.is_little_endian else FILM.byteswap())
    del bare.file_meta
    pydicom.dcmwrite(
        tmp_path / "1", bare, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian
    )
    (path,) = find_files([tmp_path])
    assert np.array_equal(read_source(path).mammogram.pixels, FILM)


@pytest.mark.parametrize(
    "tags",
    [
        {"pixels": FILM | 0xA000},
        {"pixels": FILM << 4, "HighBit": 15},
        {"pixels": FILM.astype(np.int16) - 2048, "PixelRepresentation": 1},
        {
            "pixels": np.dstack([FILM] * 3),
            "SamplesPerPixel": 3,
            "PlanarConfiguration": 0,
            "PhotometricInterpretation": "RGB",
        },
    ],
    ids=["stray high bits", "high end", "signed", "rgb"],
)
def test_only_the_stored_bits_are_kept(read, tags):
    source = read(**tags)
    assert np.array_equal(source.mammogram.pixels, FILM)
    assert not source.header or pydicom.dcmread(io.BytesIO(source.header)).HighBit == 11


def test_a_mirrored_view_hangs_like_its_twin(read):
    twin = shown(read(view="RCC", PatientOrientation=["P", "L"]))
    assert np.array_equal(
        shown(read(view="RCC", pixels=film("RCC")[:, ::-1], PatientOrientation=["A", "L"])), twin
    )
    turned = read(view="RCC", pixels=film("RCC")[::-1, ::-1], PatientOrientation=["A", "R"])
    assert np.abs(shown(turned) - twin).max() <= 2


def test_monochrome1_is_inverted_once_with_its_window(read):
    twin = read(WindowCenter=1500.5, WindowWidth=2000)
    inverse = read(
        pixels=4095 - FILM,
        PhotometricInterpretation="MONOCHROME1",
        PresentationLUTShape="INVERSE",
        WindowCenter=2595.5,
        WindowWidth=2000,
    )
    own = [shown(source, source.mammogram.greyscale.windows[0]) for source in (twin, inverse)]
    assert np.abs(own[0] - own[1]).max() <= 1
    assert np.abs(shown(twin) - shown(inverse)).max() <= 1


@pytest.mark.parametrize("as_words", [False, True])
def test_a_voi_lut_gives_pydicoms_greys(read, as_words):
    curve = (np.linspace(0, 1, 3000) ** 0.6 * 4095).astype("<u2")
    lut = item(LUTDescriptor=[3000, 500, 12])
    lut.add_new("LUTData", "OW" if as_words else "US", curve.tobytes() if as_words else curve.tolist())
    source = read(VOILUTSequence=[lut])
    expected = apply_voi_lut(FILM, pydicom.dcmread(source.path)) / 4095 * 255
    assert np.abs(shown(source, source.mammogram.greyscale.luts[0]) - expected).max() <= 1


@pytest.mark.parametrize("function", ["LINEAR", "SIGMOID"])
def test_each_window_gives_pydicoms_greys(read, function):
    source = read(WindowCenter=[2000, 2400], WindowWidth=[900, 600], VOILUTFunction=function)
    for index in (0, 1):
        expected = apply_voi_lut(FILM, pydicom.dcmread(source.path), index) / 4095 * 255
        assert np.abs(shown(source, source.mammogram.greyscale.windows[index]) - expected).max() <= 1


@pytest.mark.parametrize("limit", [None, 4090])
def test_padding_stays_black_and_leaves_the_window_alone(read, limit):
    air = FILM < 400
    source = read(
        pixels=np.where(air, 4095, FILM.clip(0, 4000)).astype(np.uint16),
        PixelPaddingValue=4095,
        PixelPaddingRangeLimit=limit,
    )
    assert not shown(source)[air].any() and not shown(source, invert=True)[air].any()
    assert describe.describe(source).auto_window.center == pytest.approx(
        describe.describe(read()).auto_window.center, rel=0.06
    )
    with pytest.raises(InputError, match="IM1 is blank"):
        read(pixels=np.full_like(FILM, 4095), PixelPaddingValue=4095)


def test_a_magnified_view_is_measured_in_the_breast(read):
    spacing = read(
        ImagerPixelSpacing=[0.1, 0.1], EstimatedRadiographicMagnificationFactor=1.8
    ).mammogram.spacing
    assert 180 * spacing.column_mm == pytest.approx(10)


@pytest.mark.parametrize("spacing", [None, [0, 0], [1, 1], [0.352778, 0.352778]])
def test_a_missing_or_made_up_spacing_is_no_spacing(read, spacing):
    assert read(ImagerPixelSpacing=spacing).mammogram.spacing is None


def coded(value, *modifiers):
    return [item(CodeValue=value, ViewModifierCodeSequence=[item(CodeValue=each) for each in modifiers])]


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ({"ViewPosition": None, "ViewCodeSequence": coded("399368009")}, "LMLO"),
        ({"ViewCodeSequence": coded("R-1024A", "399163009")}, "LXCCL magnification"),
        ({"ImageLaterality": None, "Laterality": "R"}, "RCC"),
        ({"ImageLaterality": None, "ViewPosition": "RMLO"}, "RMLO"),
        ({"ImageLaterality": None, "ViewPosition": None, "SeriesDescription": "R MLO"}, "RMLO"),
        ({"ImageLaterality": None, "name": "right.dcm"}, "RCC"),
        ({"name": "RMLO.dcm"}, "LCC"),
        ({"ImageLaterality": None}, None),
        ({"Laterality": "R"}, None),
        ({"ImageLaterality": None, "name": "RMLO.dcm"}, None),
        ({"ViewPosition": None, "name": "RCC.dcm"}, None),
        ({"ViewPosition": None, "name": "31fb07.dcm"}, None),
    ],
)
def test_side_and_view_are_read_and_never_guessed(read, tags, label):
    found = read(**tags).mammogram.label
    assert (found and str(found)) == label


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Müller^Zoë"),
        ("ISO_IR 144", "Иванова^Анна"),
        ("GB18030", "王^小东"),
        ("ISO_IR 192", "Nguyễn^Thị"),
        (["", "ISO 2022 IR 87"], "Yamada^Hana=山田^花"),
    ],
)
def test_names_in_any_character_set(read, charset, name):
    assert read(SpecificCharacterSet=charset, PatientName=name).patient.name == name


@pytest.mark.parametrize(
    ("stated", "born"), [("00000000", None), ("", None), ("1962.03.24", date(1962, 3, 24))]
)
def test_birth_dates_that_are_not_dates(read, stated, born):
    assert read(PatientBirthDate=stated).patient.birth_date == born


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS"]}, "tomosynthesis"),
        ({"Modality": "US"}, "not a mammogram"),
        ({"NumberOfFrames": 3}, "3 frames"),
        ({"Rows": 20_000, "Columns": 20_000}, "over the limit"),
    ],
)
def test_other_kinds_are_refused_by_name(read, tags, reason):
    with pytest.raises(InputError, match=f"IM1 .*{reason}"):
        read(**tags)


def test_a_disc_gives_its_mammograms_and_none_of_its_previews(tmp_path):
    image = write_dicom(tmp_path / "DICOM" / "ST1" / "IM1")
    write_dicom(tmp_path / "DICOMDIR", SOPClassUID=uid.MediaStorageDirectoryStorage)
    write_dicom(tmp_path / "DICOM" / "SR1", SOPClassUID=uid.MammographyCADSRStorage)
    (tmp_path / "logo.png").write_bytes(imagecodecs.png_encode(FILM))
    assert find_files([tmp_path]) == find_files([tmp_path / "DICOMDIR"]) == [image]


def test_pydicoms_own_files_are_read_or_refused_by_name():
    outcomes = []
    for path in Path(pydicom.data.__file__).parent.rglob("*.dcm"):
        try:
            outcomes.append(read_source(path).mammogram.pixels.ndim)
        except InputError as error:
            assert str(error).startswith(str(path))
    assert set(outcomes) == {2}
