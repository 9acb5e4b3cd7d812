"""TIFF, PNG, JPEG and PGM as people really save them."""

import struct
import unicodedata
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from shared.errors import InputError
from shared.files import Profile, describe, find_files, read_source, read_sources
from shared.imaging.geometry import ORIENTATIONS
from shared.imaging.views import label_in
from shared.imaging.windowing import apply_table, grey_table
from tests.support.samples import film, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILM = film()
GREY = (FILM >> 4).astype(np.uint8)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def saved(folder, write, name="LCC.img"):
    write(folder / name)
    return folder / name


def as_hung(path):
    source = read_source(path)
    image = describe.describe(source)
    grey = apply_table(source.mammogram.pixels, grey_table(image.greyscale, image.auto_window))
    return image.hanging.apply(grey).astype(int)


TWELVE_BITS = {
    "low end": png(FILM),
    "high end": png(FILM << 4),
    "high end, bits repeated": png(FILM << 4 | FILM >> 8),
    "stretched": png(np.rint(FILM * (65535 / 4095)).astype(np.uint16)),
    "rgb": png(np.dstack([FILM] * 3)),
    "alpha": png(np.dstack([FILM, np.full_like(FILM, 65535)])),
    "big-endian": tiff(FILM, byteorder=">"),
    "lzw tiles": tiff(FILM, compression="lzw", tile=(128, 128)),
    "bigtiff": tiff(FILM, bigtiff=True),
    "planar rgb": tiff(np.stack([FILM] * 3), photometric="rgb", planarconfig="separate"),
    "signed": tiff(FILM.astype(np.int16)),
    "32-bit": tiff(FILM.astype(np.int32)),
    "pgm": lambda path: path.write_bytes(b"P5\n# scan\n350 575\n4095\n" + FILM.astype(">u2").tobytes()),
    "lossless jpeg": lambda path: path.write_bytes(
        imagecodecs.jpeg8_encode(FILM, lossless=True, bitspersample=12)
    ),
}


@pytest.mark.parametrize("kind", TWELVE_BITS)
def test_twelve_bits_come_back_exactly(tmp_path, kind):
    image = read_source(saved(tmp_path, TWELVE_BITS[kind])).mammogram
    assert image.greyscale.bits_stored == 12
    assert np.array_equal(image.pixels, FILM)


@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("L", "PNG"),
        ("RGBA", "PNG"),
        ("LA", "PNG"),
        ("P", "PNG"),
        ("RGB", "TIFF"),
        ("P", "TIFF"),
        ("L", "PPM"),
    ],
)
def test_eight_bits_come_back_exactly(tmp_path, mode, kind):
    image = read_source(
        saved(tmp_path, lambda path: Image.fromarray(GREY).convert(mode).save(path, kind))
    ).mammogram
    assert (image.greyscale.bits_stored, image.pixels.tolist()) == (8, GREY.tolist())


@pytest.mark.parametrize(
    "write",
    [
        tiff(4095 - FILM, photometric="miniswhite"),
        tiff(65535 - FILM, photometric="miniswhite"),
        png(4095 - FILM),
        png(65535 - (FILM << 4)),
        *(png(turn.apply(FILM)) for turn in ORIENTATIONS),
    ],
)
def test_negatives_and_films_laid_any_way_hang_alike(tmp_path, write):
    clean = as_hung(saved(tmp_path, png(FILM), "clean_LCC.png"))
    hung = as_hung(saved(tmp_path, write))
    # Nothing in a view from above says which end is lateral.
    assert min(np.abs(hung - clean).max(), np.abs(hung[::-1] - clean).max()) <= 3


@pytest.mark.parametrize("turn", ORIENTATIONS)
def test_an_oblique_view_hangs_armpit_up(tmp_path, turn):
    clean = as_hung(saved(tmp_path, png(film("RMLO")), "clean_RMLO.png"))
    assert np.abs(as_hung(saved(tmp_path, png(turn.apply(film("RMLO"))), "RMLO.png")) - clean).max() <= 3


def test_a_white_border_changes_neither_polarity_nor_lie(tmp_path):
    clean = as_hung(saved(tmp_path, png(FILM), "clean_LCC.png"))
    bordered = as_hung(saved(tmp_path, png(np.pad(FILM, 25, constant_values=4095))))
    assert np.abs(bordered[25:-25, 25:-25] - clean).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_exif_rotation_is_applied(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path, lambda path: Image.fromarray(np.rot90(GREY)).save(path, kind, exif=exif))
    assert np.abs(read_source(path).mammogram.pixels - GREY.astype(int)).mean() < 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(("dpi", "size_mm"), [(72, None), (96, None), (508, 0.05)])
def test_only_a_real_resolution_is_a_pixel_size(tmp_path, kind, dpi, size_mm):
    path = saved(tmp_path, lambda path: Image.fromarray(GREY).save(path, kind, dpi=(dpi, dpi)))
    spacing = read_source(path).mammogram.spacing
    assert (spacing and round(spacing.row_mm, 4)) == size_mm
    assert read_source(path, 0.1).mammogram.spacing.column_mm == 0.1


def test_a_tiffs_thumbnail_is_passed_over_and_its_films_are_not(tmp_path):
    with tifffile.TiffWriter(tmp_path / "LCC.tif") as file:
        file.write(GREY[::8, ::8])
        file.write(FILM)
    assert np.array_equal(read_source(tmp_path / "LCC.tif").mammogram.pixels, FILM)
    tifffile.imwrite(tmp_path / "LCC.tif", film("RCC"), append=True)
    with pytest.raises(InputError, match=r"LCC\.tif holds several images"):
        read_source(tmp_path / "LCC.tif")
    pages = list(read_sources(tmp_path / "LCC.tif", Profile()))
    assert [(page.page, page.mammogram.label) for page in pages] == [(1, None), (2, None)]
    assert np.array_equal(pages[1].mammogram.pixels, film("RCC"))


def test_a_profile_states_polarity_and_bits(tmp_path):
    noisy = (FILM << 4) | np.random.default_rng(0).integers(0, 16, FILM.shape, np.uint16)
    source = read_source(saved(tmp_path, png(noisy)), profile=Profile(bits=12, polarity="negative"))
    assert np.array_equal(source.mammogram.pixels, FILM)
    assert describe.describe(source).greyscale.inverse  # though it does not look like a negative


def test_values_in_proportion_to_light_become_density(tmp_path):
    density = (4096.99 - FILM) / 1009.01
    light = np.rint(65535 * 10 ** (-density)).astype(np.uint16)
    image = read_source(saved(tmp_path, png(light)), profile=Profile(bits=16, response="light")).mammogram
    assert np.corrcoef(image.pixels.ravel(), FILM.ravel())[0, 1] > 0.999


WHOLE = {
    "png": png(FILM),
    "tif": tiff(FILM),
    "jpg": lambda path: Image.fromarray(GREY).save(path, "JPEG"),
    "pgm": TWELVE_BITS["pgm"],
    "12-bit jpg": TWELVE_BITS["lossless jpeg"],
    "dcm": write_dicom,
}


@pytest.mark.parametrize("kind", WHOLE)
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.99])
def test_a_file_cut_short_is_refused_by_name(tmp_path, kind, share, capfd):
    path = saved(tmp_path, WHOLE[kind])
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=r"LCC\.img .*(empty|cut short)"):
        read_source(path)
    assert capfd.readouterr().err == ""


@settings(max_examples=150)
@given(
    st.sampled_from(list(WHOLE)), st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), max_size=4)
)
def test_a_damaged_header_is_read_or_refused(tmp_path, kind, damage):
    path = saved(tmp_path, WHOLE[kind])
    data = bytearray(path.read_bytes())
    for position, value in damage:
        data[position] = value
    path.write_bytes(data)
    try:
        assert read_source(path).mammogram.pixels.ndim == 2
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("level", [0, 2000, 4095])
def test_a_blank_film_is_refused(tmp_path, level):
    grain = np.random.default_rng(0).normal(level, 14, FILM.shape).clip(0, 4095).astype(np.uint16)
    with pytest.raises(InputError, match=r"LCC\.img is blank"):
        read_source(saved(tmp_path, png(grain)))


def test_an_oversized_image_is_refused_on_its_headers_word(tmp_path):
    data = bytearray(cv2.imencode(".png", GREY)[1])
    data[16:24] = struct.pack(">II", 20_000, 20_000)
    data[29:33] = zlib.crc32(data[12:29]).to_bytes(4)
    with pytest.raises(InputError, match="over the limit of 100 megapixels"):
        read_source(saved(tmp_path, lambda path: path.write_bytes(data)))


def test_a_folders_clutter_is_passed_over_and_its_films_are_not(tmp_path):
    for junk in ("Thumbs.db", ".DS_Store", "._LCC.png", "notes.txt", "desktop.ini", "done"):
        (tmp_path / junk).write_bytes(b"\0\5\x16\7 not a film")
    films = [saved(tmp_path, png(FILM), name) for name in ("A_1.LEFT_MLO", "Zoë Müller L CC.PNG")]
    unreadable = saved(tmp_path, lambda path: Image.fromarray(GREY).save(path), "right_cc.bmp")
    assert find_files([tmp_path]) == [*films, unreadable]
    assert [str(read_source(path).mammogram.label) for path in films] == ["LMLO", "LCC"]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        *[
            (name, "LCC")
            for name in ("LCC", "lcc.tif", "L-CC", "CC_L", "LeftCC", "Mary R Jones LCC 2", "lt cc")
        ],
        *[(name, "RMLO") for name in ("RMLO", "right_mlo", "A_0018_1.RIGHT_MLO.jpg", "MLO-R", "Wright rmlo")],
        ("LCC spot mag", "LCC spot compression magnification"),
        ("RXCCL", "RXCCL"),
        *[(name, None) for name in ("scan1", "CC", "left", "LCC_RCC", "LCC-MLO", "R Smith CC", "12L45_CC")],
        (unicodedata.normalize("NFD", "Noël CC"), None),
    ],
)
def test_names_give_a_label_only_when_they_are_plain(name, label):
    found = label_in(name)
    assert (found and str(found)) == label
