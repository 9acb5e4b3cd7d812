"""Faults that other viewers have shipped, from a DICOM file through clinic and hub to the pixels on the glass."""

import cv2
import numpy as np
import pydicom
import pytest
from pydicom.pixels import apply_voi_lut
from PySide6.QtCore import QEvent

from shared.imaging.marks import CadFindings, Mark
from telemammo.phantom import make_view
from tests.support.rig import Rig
from tests.support.samples import LABELS, film, item, write_dicom
from tests.support.seat import Seat, clinic_on_request, report_marks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def room(tmp_path_factory, qapp):
    rig = Rig(tmp_path_factory.mktemp("display"))
    seat = Seat(rig, cad_at_once=True)
    yield rig, clinic_on_request(rig, originals=True), seat
    seat.station.close()
    rig.close()


@pytest.fixture
def show(room, tmp_path, qtbot):
    """Sends files, each given by its tags, as a case of their own, and opens it."""
    rig, clinic, seat = room

    def show(*files):
        if case := seat.station.reading and seat.station.reading.case:
            clinic.exams.withdraw(case.id, None, "")  # so that the same film may be sent again
        show.paths = [write_dicom(tmp_path / f"{number}.dcm", **tags) for number, tags in enumerate(files)]
        show.case_id, show.clinic = rig.send(clinic, show.paths, patient_id=None), clinic
        seat.press("Esc")
        return seat.open(show.case_id)

    return show


def stored_greys(seat, name):
    """The glass at 1:1, and which rows and columns of a left view that is."""
    seat.press("1")
    seat.settle()
    hung = seat.view(name)
    viewport = hung.pane.viewport
    x, y, width, height = viewport.rect_of(hung.pane.sheet.whole).overlap(viewport.mount.frame)
    left, top = map(round, viewport.to_source((x, y)))
    return seat.colours(hung.pane.monitor)[y : y + height, x : x + width, 0], np.s_[
        top : top + height, left : left + width
    ]


def test_a_mirrored_view_hangs_like_its_twin_and_marks_follow(show):
    frames = []
    for pixels, directions, (x, y) in (
        (film("RCC"), ["P", "L"], (200, 340)),
        (film("RCC")[::-1, ::-1], ["A", "R"], (350 - 200, 575 - 340)),
    ):
        seat = show({"view": "RCC", "pixels": pixels, "PatientOrientation": directions})
        mark = Mark(kind="mass", x=x, y=y, score=0.5, shown=True)
        report_marks(show.clinic, show.case_id, {"RCC": CadFindings(marks=(mark,))})
        seat.until(lambda seat=seat: seat.view("RCC").caption.marks)
        seat.press("3")
        frames.append((seat.frame(seat.view("RCC")), seat.accent_centre(seat.view("RCC"))))
    assert np.abs(frames[0][0] - frames[1][0]).mean() < 1
    assert frames[0][1] == pytest.approx(frames[1][1], abs=1)


@pytest.mark.parametrize(
    "views", [["LMLO"], ["RCC", "LCC", "RMLO"], ["RCC", "LCC", "RMLO", "LMLO", "LCC", "LCC"]], ids=len
)
def test_no_view_is_hidden(show, views):
    seat = show(*({"view": view, "pixels": film(view, seed)} for seed, view in enumerate(views)))
    overview = [each for each in seat.hung if each.pane.monitor == 1 and each.pixels]
    assert sorted(each.caption.name for each in overview) == sorted(views)
    assert all(seat.frame(each).max() > 150 for each in overview)
    assert len({each.pane.viewport.px_per_mm for each in overview}) == 1


def test_marks_magnifier_and_ruler_agree_with_turned_and_zoomed_pixels(show):
    pixels, (x, y) = film().copy(), (100, 330)
    pixels[y - 3 : y + 3, x - 3 : x + 3] = 0
    seat = show({"pixels": pixels})
    report_marks(
        show.clinic,
        show.case_id,
        {"LCC": CadFindings(marks=(Mark(kind="mass", x=x, y=y, score=1, shown=True),))},
    )
    seat.until(lambda: seat.view("LCC").caption.marks)

    def hole(around):
        """The middle and area of the black square."""
        left, top = (int(each) - 45 for each in around)
        dark = np.argwhere(seat.colours(0)[top : top + 90, left : left + 90].max(axis=2) < 20)[:, ::-1]
        return np.add(dark.mean(axis=0), (left + 0.5, top + 0.5)), len(dark)

    for key, caution in (("F", "mirrored"), ("R", "mirrored · turned 90°"), ("+", "mirrored · turned 90°")):
        seat.press(key)
        hung = seat.view("LCC")
        assert (hung.caption.name, hung.caption.caution) == ("LCC", caution)
        ring = seat.accent_centre(hung)
        centre, area = hole(ring)
        assert centre == pytest.approx(ring, abs=1)

        seat.press("M")
        seat.mouse(hung, QEvent.Type.MouseMove, centre)
        magnified, larger = hole(centre)
        assert magnified == pytest.approx(centre, abs=1.5) and larger > 2.5 * area

        seat.press("U")
        seat.drag(hung, tuple(centre), hung.pane.viewport.to_screen((x + 30, y + 40)))
        assert float(seat.view("LCC").caption.marks.split()[0]) == pytest.approx(50 * 0.4, abs=0.2)
        seat.drag(hung, tuple(centre))


@pytest.mark.parametrize("as_words", [False, True])
def test_the_files_windows_and_curve_give_pydicoms_greys(show, as_words):
    pixels, curve = film() & 0xFF0, (np.linspace(0, 1, 3000) ** 0.6 * 4095).astype("<u2")
    lut = item(LUTDescriptor=[3000, 500, 12], LUTExplanation="SOFT")
    lut.add_new("LUTData", "OW" if as_words else "US", curve.tobytes() if as_words else curve.tolist())
    windows = {
        "WindowCenter": [2000, 2400],
        "WindowWidth": [900, 600],
        "VOILUTFunction": "SIGMOID" if as_words else "LINEAR",
    }
    seat, dataset = (
        show({"pixels": pixels, "VOILUTSequence": [lut], **windows}),
        pydicom.dcmread(show.paths[0]),
    )
    seat.press("Shift+O")
    seat.until(lambda: "lossless" in seat.view("LCC").caption.fidelity)
    for name, index, is_lut in (("window 1", 0, False), ("window 2", 1, False), ("curve 3 SOFT", 0, True)):
        seat.press("G")
        greys, part = stored_greys(seat, "LCC")
        assert seat.view("LCC").caption.state.endswith(f"File's {name}")
        assert np.abs(greys - apply_voi_lut(pixels, dataset, index, is_lut)[part] / 4095 * 255).max() <= 1


def test_monochrome1_looks_like_its_twin_and_brightens_the_same_way(show):
    inverse = {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"}
    looks = []
    for tags in ({"WindowCenter": 1500.5}, {"pixels": 4095 - film(), "WindowCenter": 2595.5, **inverse}):
        seat = show({"WindowWidth": 2000, **tags})
        for key in ("A", "G", "Shift+Up", "I"):
            seat.press(key)
            looks.append(seat.frame(seat.view("LCC")))
    assert all(np.abs(one - other).mean() < 0.5 for one, other in zip(looks[:4], looks[4:], strict=True))
    assert looks[2].mean() > looks[1].mean()


@pytest.mark.parametrize(("value", "limit"), [(0, None), (0, 30), (4095, None)])
def test_padding_stays_black_after_lossy_coding_and_tissue_is_never_taken_for_it(show, value, limit):
    source = make_view(LABELS["LCC"], 0.1).mammogram.pixels
    air = source < 900
    air[:300] = True
    pixels = np.where(air, value, source).astype(np.uint16)
    pixels[1100:1112, 300:312] = 4095  # a surgical clip
    tags = {"PixelPaddingValue": value, "PixelPaddingRangeLimit": limit, "ImagerPixelSpacing": [0.1, 0.1]}
    seat = show({"pixels": pixels, **tags})
    assert seat.view("LCC").caption.fidelity.startswith("complete")
    for inverted in (False, True):
        hung = seat.view("LCC")
        x, y, width, height = hung.pane.viewport.mount.frame
        down, across = np.mgrid[y : y + height, x : x + width] + 0.5
        (scale, _, left), (_, _, top), _ = hung.pane.viewport.matrix
        rows, columns = (
            ((down - top) / scale).astype(int).clip(0, 2299),
            ((across - left) / scale).astype(int).clip(0, 1399),
        )
        clear = cv2.erode(air.view(np.uint8), np.ones((21, 21), np.uint8)).view(
            bool
        )  # from 1 mm off the skin
        assert seat.frame(hung)[clear[rows, columns]].max() <= 12
        assert abs(seat.grey_at(hung, (306, 1106)) - (0 if inverted else 255)) < 8
        seat.press("I")


def test_a_magnified_view_measures_in_the_breast(show):
    seat = show({"ImagerPixelSpacing": [0.1, 0.1], "EstimatedRadiographicMagnificationFactor": 1.8})
    seat.press("U")
    seat.point("LCC magnification", (50, 200), (50, 380))
    assert seat.view("LCC magnification").caption.marks == "10.0 mm"


@pytest.mark.parametrize("spacing", [None, [0, 0]])
def test_an_image_with_no_spacing_shows_as_uncalibrated(show, spacing):
    seat = show({"ImagerPixelSpacing": spacing})
    seat.press("U")
    hung = seat.view("LCC")
    seat.drag(hung, hung.pane.viewport.to_screen((50, 200)), hung.pane.viewport.to_screen((50, 380)))
    assert (seat.view("LCC").caption.caution, seat.view("LCC").caption.marks) == (
        "uncalibrated",
        "180 pixels",
    )
    assert seat.frame(hung).max() > 150 and seat.station.controls.actions["CAD"].iconText() == "CAD not run"
    seat.press("2")
    assert "true size is not known" in seat.notice


def test_stray_high_bits_and_a_raw_twin_do_not_show(show):
    clean = show({})
    expected = clean.frame(clean.view("LCC"))
    raw = {
        "SOPClassUID": pydicom.uid.DigitalMammographyXRayImageStorageForProcessing,
        "pixels": 4095 - film(),
    }
    seat = show({"pixels": film() | 0xA000}, raw | {"PresentationIntentType": "FOR PROCESSING"})
    assert len(seat.viewer.sheets) == 1 and np.array_equal(seat.frame(seat.view("LCC")), expected)
