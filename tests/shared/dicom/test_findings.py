"""Findings as a presentation state and a report, read back by highdicom and judged by DCMTK and dicom3tools."""

import cv2
import highdicom as hd
import numpy as np
import pydicom
import pytest

from shared.cases.events import FindingRemoved
from shared.cases.findings import Figure, FindingKind, Position, Sector
from shared.dicom.findings import findings_objects
from shared.dicom.images import derived_image
from shared.dicom.originals import original_image
from shared.files import describe, read_source
from shared.imaging import codestream
from shared.imaging.geometry import ORIENTATIONS
from shared.imaging.greyscale import Window
from shared.imaging.windowing import apply_table, grey_table
from tests.support.dicom_tools import case_of, errors_in, run, saved
from tests.support.marked import add, draw
from tests.support.samples import film, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def exported(case, headers, folder):
    readers = dict.fromkeys(case.findings, "Dr Åsa Okafor")
    made = findings_objects(case, headers, readers)
    return {name: pydicom.dcmread(saved(dataset, folder / name)) for name, dataset, _ in made}


@pytest.fixture
def marked(tmp_path):
    """A mass in both views of the left breast, with its position confirmed, and an arrow on one."""
    sources = [read_source(write_dicom(tmp_path / view, view)) for view in ("LCC", "LMLO", "RCC")]
    case = case_of(*map(describe.describe, sources), name="Müller^Zoë")
    at = Position(sector=Sector.UPPER_OUTER, clock=2, nipple_mm=45)
    draw(case, "LCC", (100, 200), kind=FindingKind.MASS, confirmed=at)
    draw(case, "LMLO", (120, 300), kind=FindingKind.MASS, rulers=(((100, 300), (130, 340)),), from_cad=True)
    draw(case, "LCC", (0, 0), 2, figure=Figure.ARROW, start=(200, 420), end=(150, 400), nipple=(250, 290))
    pairs = zip(case.images.values(), sources, strict=True)
    return case, {
        image.id: derived_image(case, image, source.mammogram.pixels, 20, 1) for image, source in pairs
    }


def test_the_report_holds_each_finding_on_its_image(marked, tmp_path):
    case, headers = marked
    objects = exported(case, headers, tmp_path)
    assert list(objects) == ["01-findings", "02-findings", "findings"]
    for name, each in objects.items():
        assert errors_in(tmp_path / name) == []
        assert (each.PatientName, each.IssuerOfPatientID) == ("Müller^Zoë", "Ridge Clinic")
        assert each.StudyInstanceUID == case.details.study_uid
    assert "E:" not in run("dsrdump", tmp_path / "findings").stderr
    assert "Test passed" in run("dcmpschk", tmp_path / "01-findings").stderr

    cc, mlo, arrow = hd.sr.srread(tmp_path / "findings").content.get_planar_roi_measurement_groups()
    uids = [each.SOPInstanceUID for each in headers.values()]
    assert [each.roi.ContentSequence[0].referenced_sop_instance_uid for each in (cc, mlo, arrow)] == [
        *uids[:2],
        uids[0],
    ]
    assert cc.tracking_uid == mlo.tracking_uid != arrow.tracking_uid
    assert cc.roi.value.tolist() == [[30, 200], [170, 200], [100, 155], [100, 245]]
    assert arrow.roi.value.tolist() == [[150, 400]]
    lengths = [
        {each.name.meaning.lower(): each.value for each in group.get_measurements()} for group in (cc, mlo)
    ]
    assert lengths == [
        {"long axis": 56, "short axis": 36, "distance from nipple": 45},
        {"length": 20, "distance from nipple": 45},
    ]
    site = cc.finding_sites[0]
    assert (site.laterality.value, site.topographical_modifier.value) == ("7771000", "76365002")
    assert cc.get_qualitative_evaluations()[0].value.value == "129773009"
    # Nobody has confirmed where the arrow's finding is.
    assert arrow.finding_sites[0].topographical_modifier is None and not arrow.get_measurements()

    (annotation,) = objects["01-findings"].GraphicAnnotationSequence
    ellipse, shaft, _ = annotation.GraphicObjectSequence
    assert (ellipse.GraphicData, ellipse.TrackingUID) == (cc.roi.value.ravel().tolist(), cc.tracking_uid)
    assert shaft.GraphicData == [200, 420, 150, 400]
    assert annotation.TextObjectSequence[0].UnformattedTextValue.startswith("Finding 1: mass, 56")


def test_a_uid_changes_only_with_what_its_object_says(marked, tmp_path):
    case, headers = marked

    def uids():
        return {name: each.SOPInstanceUID for name, each in exported(case, headers, tmp_path).items()}

    before = uids()
    assert uids() == before
    add(case, FindingRemoved(finding=list(case.findings)[-1]))
    assert [name for name, uid in uids().items() if uid == before[name]] == ["02-findings"]
    del headers[next(iter(headers))]
    assert list(uids()) == ["02-findings", "findings"]
    case.withdrawn |= set(headers)
    assert uids() == {}


@pytest.mark.parametrize("hanging", ORIENTATIONS)
def test_dcmtk_shows_the_image_as_the_reader_saw_it(tmp_path, hanging):
    tags = {"pixels": 4095 - film(), "PhotometricInterpretation": "MONOCHROME1"} if hanging.flip_y else {}
    if hanging.transpose:
        tags["ImagerPixelSpacing"] = None
    if is_signed := hanging == ORIENTATIONS[1]:
        tags = {"pixels": film().astype(np.int16) - 2048, "PixelRepresentation": 1}
    source = read_source(write_dicom(tmp_path / "source", **tags))
    pixels, window = source.mammogram.pixels, Window(center=1500 - 2048 * is_signed, width=2500)
    image = describe.describe(source).model_copy(update={"hanging": hanging, "auto_window": window})
    case = case_of(image)
    draw(case, "LCC", (20, 560))  # it runs off the image
    copy = derived_image(case, image, pixels, None, 1)
    if is_signed:
        copy = original_image(
            case, image, source.header, codestream.encode(pixels, 12, [None], reversible=True)[0]
        )
        copy.decompress(generate_instance_uid=False)
    exported(case, {image.id: copy}, tmp_path)
    assert errors_in(tmp_path / "01-findings") == errors_in(tmp_path / "findings") == []

    done = run(
        "dcmp2pgm", "-p", tmp_path / "01-findings", saved(copy, tmp_path / "copy"), tmp_path / "seen.pgm"
    )
    assert done.returncode == 0, done.stderr
    expected = hanging.apply(apply_table(pixels, grey_table(image.greyscale, window))).astype(int)
    assert np.abs(cv2.imread(str(tmp_path / "seen.pgm"), cv2.IMREAD_GRAYSCALE) - expected).max() <= 2
