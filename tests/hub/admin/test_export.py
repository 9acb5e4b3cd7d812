"""What `hub export` writes, read by pydicom and judged by dicom3tools and DCMTK."""

import shutil
import subprocess

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image as Pillow
from pydicom import uid
from pydicom.pixels import apply_voi_lut

from hub.admin.export import export_case
from hub.centre import OWNER
from shared.errors import RefusedError
from shared.imaging.marks import MarkKind
from shared.imaging.pictures import Stage
from shared.imaging.views import STANDARD_VIEWS
from telemammo.phantom import make_view
from tests.support.rig import wait_for

PIXELS = make_view(STANDARD_VIEWS[0], 0.3).mammogram.pixels


def write_source(path, pixels=PIXELS, **tags):
    """A digital RCC, stored mirrored, with a maker's curve."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.set_pixel_data(
        np.ascontiguousarray(pixels[:, ::-1]), tags.pop("PhotometricInterpretation", "MONOCHROME2"), 12
    )
    curve = pydicom.Dataset()
    curve.LUTDescriptor = [3000, 500, 12]
    curve.add_new("LUTData", "US", (4095 * np.linspace(0, 1, 3000) ** 2).astype(int).tolist())
    defaults = {
        "SpecificCharacterSet": "ISO_IR 100",
        "PatientID": "77",
        "PatientName": "Müller^Zoë",
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.1",
        "StudyDate": "20260105",
        "AccessionNumber": "A-9",
        "Modality": "MG",
        "ImageLaterality": "R",
        "ViewPosition": "CC",
        "PatientOrientation": ["A", "L"],
        "ImagerPixelSpacing": [0.54, 0.54],
        "EstimatedRadiographicMagnificationFactor": 1.8,
        "WindowCenter": [2000, 2200],
        "WindowWidth": [900, 700],
        "VOILUTFunction": "SIGMOID",
        "VOILUTSequence": [curve],
        "LossyImageCompression": "01",
        "LossyImageCompressionRatio": 3,
        "LossyImageCompressionMethod": "ISO_10918_1",
        "StationName": "Room 2",
    }
    for keyword, value in (defaults | tags).items():
        setattr(dataset, keyword, value)
    dataset.save_as(path, enforce_file_format=True)
    return pydicom.dcmread(path)


def exported(rig, case_id):
    return [pydicom.dcmread(path) for path in export_case(rig.hub, case_id, rig.folder / "out", OWNER)]


def assert_valid(*datasets):
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy (dicom3tools) is not installed")
    for dataset in datasets:
        verdict = subprocess.run(
            ["dciodvfy", dataset.filename], capture_output=True, text=True, errors="replace"
        ).stderr
        assert [line for line in verdict.splitlines() if "Error" in line] == []


@pytest.mark.slow
def test_films_come_out_as_lossy_mammograms_with_their_cad_report(rig):
    case_id = rig.send(rig.clinic(cad=True), rig.exam(0.1), patient_name="Åsa O'Neil 李")
    *images, report = exported(rig, case_id)
    assert [
        (each.ImageLaterality, each.ViewCodeSequence[0].CodeValue, list(each.PatientOrientation))
        for each in images
    ] == [
        ("R", "399162004", ["P", "L"]),
        ("L", "399162004", ["A", "R"]),
        ("R", "399368009", ["P", "FL"]),
        ("L", "399368009", ["A", "FR"]),
    ]
    for each in images:
        assert (each.PatientName, each.IssuerOfPatientID) == ("Åsa O'Neil 李", "Ridge Clinic")
        assert (each.DetectorType, each.LossyImageCompression, each.ImageType[0]) == ("FILM", "01", "DERIVED")
        assert each.pixel_array.shape == (2300, 1400)

    library, summary = report.ContentSequence[1:3]
    findings = [impression.ContentSequence[1] for impression in summary.ContentSequence]
    centres = {
        library.ContentSequence[centre.ContentSequence[0].ReferencedContentItemIdentifier[2] - 1]
        .ReferencedSOPSequence[0]
        .ReferencedSOPInstanceUID: centre.GraphicData
        for finding in reversed(findings)
        if finding.ConceptCodeSequence[0].CodeValue == "129793001"
        for centre in finding.ContentSequence
        if centre.ConceptNameCodeSequence[0].CodeValue == "111010"
    }
    truth = make_view(STANDARD_VIEWS[1], 0.1)
    assert truth.finding is MarkKind.MASS
    assert centres[images[1].SOPInstanceUID] == pytest.approx(truth.place, abs=60)
    assert_valid(*images, report)
    if shutil.which("dsrdump"):
        assert (
            "E:"
            not in subprocess.run(
                ["dsrdump", report.filename], capture_output=True, text=True, check=True
            ).stderr
        )


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_dicom_source_keeps_its_size_orientation_and_grey_scale(rig, tmp_path, photometric):
    pixels = 4095 - PIXELS if photometric == "MONOCHROME1" else PIXELS
    source = write_source(
        tmp_path / "a.dcm",
        pixels,
        PhotometricInterpretation=photometric,
        PixelPaddingValue=4095 * (photometric == "MONOCHROME1"),
    )
    (copy,) = exported(rig, rig.send(rig.clinic(), [tmp_path / "a.dcm"], patient_id=None))
    kept = ["PatientName", "StudyInstanceUID", "AccessionNumber", "PatientOrientation", "ImagerPixelSpacing"]
    kept += [
        "EstimatedRadiographicMagnificationFactor",
        "PhotometricInterpretation",
        "BitsStored",
        "PixelPaddingValue",
    ]
    assert [copy[keyword].value for keyword in kept] == [source[keyword].value for keyword in kept]
    assert cv2.PSNR(source.pixel_array, copy.pixel_array, 4095) > 55
    for options in ({}, {"prefer_lut": False, "index": 1}):
        assert np.array_equal(
            *(apply_voi_lut(source.pixel_array, each, **options) for each in (source, copy))
        )
    assert (
        copy.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID != copy.SOPInstanceUID
    )
    assert (copy.LossyImageCompressionRatio[0], list(copy.LossyImageCompressionMethod)) == (
        3,
        ["ISO_10918_1", "ISO_15444_1"],
    )
    assert_valid(copy)


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS.astype(np.int16) - 2048], ids=["unsigned", "signed"])
def test_an_original_comes_out_with_its_own_uid_header_and_pixels(rig, tmp_path, pixels):
    source, clinic = write_source(tmp_path / "a.dcm", pixels), rig.clinic(originals=True)
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="idle")
    case_id = rig.send(clinic, [tmp_path / "a.dcm"], patient_id=None)
    wait_for(lambda: rig.case(case_id).transfer is Stage.ORIGINAL)
    (copy,) = exported(rig, case_id)
    assert np.array_equal(copy.pixel_array, source.pixel_array)
    assert copy.IssuerOfPatientID == "Ridge Clinic"
    assert all(copy[element.tag] == element for element in source[:0x7FE00000])

    details = clinic.case(case_id).details
    clinic.exams.correct(
        case_id, details.model_copy(update={"patient": details.patient.model_copy(update={"id": "78"})})
    )
    wait_for(lambda: rig.case(case_id).was_corrected)
    assert [(each.PatientID, each.PatientName) for each in exported(rig, case_id)] == [("78", "Müller^Zoë")]


def test_a_film_with_no_pixel_size_and_a_report_are_given_none(rig, tmp_path):
    Pillow.fromarray((PIXELS >> 4).astype(np.uint8)).save(tmp_path / "R-CC.png")
    clinic = rig.clinic(cad=True)
    case_id = rig.send(clinic, [tmp_path / "R-CC.png"])
    clinic.exams.add_pages(case_id, "Report of 2024", [(PIXELS >> 4).astype(np.uint8)])
    rig.wait_until_complete(clinic, case_id)
    film, page = exported(rig, case_id)
    assert ("ImagerPixelSpacing" in film, film.BitsStored, page.ImageComments) == (False, 8, "Report of 2024")
    assert rig.case(case_id).cad.state == "not_run"
    assert_valid(film, page)


def test_a_case_exports_at_first_look_and_each_image_is_there_once(rig):
    clinic = rig.clinic(max_rate_kbps=100)
    case_id = rig.queue(clinic, rig.exam()[:2])
    wait_for(lambda: any(case.transfer is Stage.FIRST_LOOK for case in rig.hub.cases.every_case()))
    early = exported(rig, case_id)
    wait_for(lambda: rig.case(case_id).transfer.reaches(Stage.PREVIEW))
    later = exported(rig, case_id)
    assert len(list((rig.folder / "out").iterdir())) == 2
    assert later[1].LossyImageCompressionRatio < early[1].LossyImageCompressionRatio
    assert later[1].SOPInstanceUID != early[1].SOPInstanceUID

    clinic.exams.withdraw(case_id, None, "Wrong patient")
    wait_for(lambda: rig.case(case_id).state == "withdrawn")
    with pytest.raises(RefusedError, match="withdrawn"):
        exported(rig, case_id)
