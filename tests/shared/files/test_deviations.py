"""Files that break the standard in ways that do no harm, and files that hide a loss."""

import io

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydantic import ValidationError
from pydicom import uid
from pydicom.encaps import encapsulate

from shared.errors import InputError
from shared.files import Profile, describe, read_source
from tests.support.samples import dataset, film, item, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILM = film()
GREY = (FILM >> 4).astype(np.uint8)
EIGHT_BITS = {"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7}


def patched(path, old, new, syntax=uid.ExplicitVRLittleEndian, made=None, **tags):
    """A file with bytes that pydicom would not write."""
    made = made or dataset(**tags)
    made.file_meta.TransferSyntaxUID = syntax
    pydicom.dcmwrite(path, made, enforce_file_format=True)
    assert old in path.read_bytes() and len(old) == len(new)
    path.write_bytes(path.read_bytes().replace(old, new))
    return path


def header_of(source):
    header = pydicom.dcmread(io.BytesIO(source.header))
    assert list(header.iterall())
    return header


@pytest.mark.parametrize("nested", [False, True])
def test_a_tag_of_the_wrong_length_costs_only_itself(tmp_path, nested):
    made, inner = dataset(), item()
    made.ReferencedStudySequence = [inner]
    for holder in [inner if nested else made]:
        holder.private_block(0x19, "GEMS_ACQU_01", create=True).add_new(0x26, "OB", b"123456")  # meant as SL
        holder.add_new("ExposureTimeInms", "OB", b"123456")  # meant as FD
    source = read_source(patched(tmp_path / "a", b"123456", b"654321", uid.ImplicitVRLittleEndian, made))
    assert np.array_equal(source.mammogram.pixels, FILM)
    assert header_of(source).PatientID == "D-1" and b"654321" in source.header


def test_decimal_commas_are_points(tmp_path):
    path = patched(tmp_path / "a", b"0.4", b"0,4", WindowCenter="2000.4", WindowWidth=900, KVP="30.4")
    source = read_source(path)
    assert (source.mammogram.spacing.row_mm, source.mammogram.greyscale.windows[0].center) == (0.4, 2000.4)
    assert header_of(source).KVP == 30.4


def test_a_number_that_is_none_is_left_out(tmp_path):
    source = read_source(
        patched(tmp_path / "a", b"2000.4", b"n/a   ", WindowCenter="2000.4", WindowWidth=900)
    )
    assert source.mammogram.greyscale.windows == () and "WindowCenter" not in header_of(source)


def test_one_frame_listed_as_two_is_read(tmp_path):
    frame, made = imagecodecs.jpegls_encode(FILM), dataset()
    made.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    made.PixelData = encapsulate([frame[:5000], frame[5000:]])
    made.save_as(tmp_path / "a", enforce_file_format=True)
    assert np.array_equal(read_source(tmp_path / "a").mammogram.pixels, FILM)


RGB = np.dstack([GREY] * 3)


@pytest.mark.parametrize(
    ("photometric", "compressed"),
    [
        ("RGB", (uid.JPEGLSLossless, imagecodecs.jpegls_encode(RGB))),
        ("RGB", (uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode(RGB, lossless=True, outcolorspace="RGB"))),
        ("YBR_RCT", (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(RGB, codecformat="j2k"))),
        ("YBR_FULL_422", (uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(RGB, level=100))),
        ("RGB", (uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(RGB, level=100))),
    ],
    ids=lambda each: each if isinstance(each, str) else each[0].keyword,
)
def test_grey_stored_as_colour(tmp_path, photometric, compressed):
    tags = {"SamplesPerPixel": 3, "PlanarConfiguration": 0, "PhotometricInterpretation": photometric}
    source = read_source(write_dicom(tmp_path / "a", compressed=compressed, **tags, **EIGHT_BITS))
    assert np.abs(source.mammogram.pixels - GREY.astype(int)).max() <= 2 * (
        compressed[0] == uid.JPEGBaseline8Bit
    )


def test_grey_stored_as_a_palette(tmp_path):
    made = dataset(pixels=255 - GREY, PhotometricInterpretation="PALETTE COLOR", **EIGHT_BITS)
    for colour in ("Red", "Green", "Blue"):
        made.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [256, 0, 16])
        made.add_new(
            f"{colour}PaletteColorLookupTableData", "OW", (np.arange(256)[::-1] * 257).astype("<u2").tobytes()
        )
    made.save_as(tmp_path / "a", enforce_file_format=True)
    assert np.array_equal(read_source(tmp_path / "a").mammogram.pixels >> 8, GREY)


@pytest.mark.parametrize(
    ("name", "codec", "setting"),
    [
        ("Muñoz^Inés", "utf_8", None),
        ("Muñoz^Inés", "latin_1", None),
        ("王^小东", "utf_8", None),
        ("Зайцева^Юлия", "cp1251", "Windows-1251"),
        ("Зайцева^Юлия", "iso8859_5", "ISO_IR 144"),
    ],
)
def test_undeclared_text_is_read_and_then_declared(tmp_path, name, codec, setting):
    stand_in = "x" * len(name.encode(codec))
    path = patched(tmp_path / "a", stand_in.encode(), name.encode(codec), PatientName=stand_in)
    source = read_source(path, profile=Profile(character_set=setting))
    assert source.patient.name == header_of(source).PatientName == name


def test_a_declared_character_set_outranks_the_setting(tmp_path):
    path = write_dicom(tmp_path / "a", SpecificCharacterSet="ISO_IR 100", PatientName="Muñoz^Inés")
    source = read_source(path, profile=Profile(character_set="cp1251"))
    assert (source.patient.name, header_of(source).SpecificCharacterSet) == ("Muñoz^Inés", "ISO_IR 100")
    with pytest.raises(ValidationError, match="not a character set"):
        Profile(character_set="russian")


def test_a_spacing_that_makes_a_breast_metres_wide_is_none(tmp_path):
    assert read_source(write_dicom(tmp_path / "a", ImagerPixelSpacing=[70, 70])).mammogram.spacing is None
    path = write_dicom(tmp_path / "a", ImagerPixelSpacing=[4, 4], PixelSpacing=[0.4, 0.4])
    assert read_source(path).mammogram.spacing.row_mm == 0.4


def test_a_sound_file_that_cannot_be_read_is_not_called_damaged(tmp_path):
    with pytest.raises(InputError, match="compressed as MPEG2"):
        read_source(write_dicom(tmp_path / "a", compressed=(uid.MPEG2MPML, b"\0\0\1\xb3")))


@pytest.mark.parametrize("flag", [None, "00"])
@pytest.mark.parametrize(
    ("syntax", "frame", "method"),
    [
        (uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(GREY), "ISO_10918_1"),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(GREY, level=2), "ISO_14495_1"),
        (
            uid.JPEG2000,
            imagecodecs.jpeg2k_encode(GREY, 45, codecformat="j2k", reversible=False),
            "ISO_15444_1",
        ),
        (uid.JPEGLSNearLossless, imagecodecs.jpegls_encode(GREY), None),
        (uid.JPEG2000, imagecodecs.jpeg2k_encode(GREY, codecformat="j2k"), None),
    ],
    ids=["baseline", "near", "irreversible", "exact JPEG-LS", "exact JPEG 2000"],
)
def test_the_codestream_says_whether_it_is_lossy(tmp_path, syntax, frame, method, flag):
    path = write_dicom(tmp_path / "a", compressed=(syntax, frame), LossyImageCompression=flag, **EIGHT_BITS)
    source = read_source(path)
    assert source.provenance.lossy_methods == ((method,) if method else ())
    assert describe.describe(source).was_lossy == bool(method)
    assert header_of(source).get("LossyImageCompression") == ("01" if method else flag)


def test_plain_files_are_lossy_if_they_hold_jpeg(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "LCC.jpg")
    Image.fromarray(GREY).save(tmp_path / "LCC jpeg.tif", compression="jpeg")
    tifffile.imwrite(tmp_path / "LCC.tif", GREY, compression="lzw")
    lossy = {path.name: describe.describe(read_source(path)).was_lossy for path in tmp_path.iterdir()}
    assert lossy == {"LCC.jpg": True, "LCC jpeg.tif": True, "LCC.tif": False}
