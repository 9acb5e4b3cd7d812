"""Copies and originals say what their source said, and are valid even where it was not."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from shared.cases.events import CadResult, CadState
from shared.dicom.cad_sr import cad_report
from shared.dicom.images import derived_image
from shared.dicom.originals import original_image
from shared.files import describe, read_source
from shared.imaging import codestream
from shared.imaging.kinds import ImageKind
from shared.imaging.marks import CadFindings
from tests.support.dicom_tools import case_of, errors_in, lut, run, saved
from tests.support.samples import LABELS, film, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def copy_of(source, path, image=None, **case):
    image = image or describe.describe(source)
    made = derived_image(case_of(image, **case), image, source.mammogram.pixels, 20, 1)
    assert errors_in(saved(made, path)) == []
    return pydicom.dcmread(path)


def original_of(source, path):
    image = describe.describe(source)
    (data,) = codestream.encode(source.mammogram.pixels, 12, [None], reversible=True)
    assert errors_in(saved(original_image(case_of(image), image, source.header, data), path)) == []
    return pydicom.dcmread(path)


@pytest.fixture
def read(tmp_path):
    return lambda **tags: read_source(write_dicom(tmp_path / "source", **tags))


@pytest.mark.parametrize(
    "sop_class, modality",
    [
        (uid.DigitalMammographyXRayImageStorageForPresentation, "MG"),
        (uid.ComputedRadiographyImageStorage, "CR"),
    ],
)
def test_an_original_gains_the_required_attributes_that_its_source_lacks(tmp_path, sop_class, modality):
    bare = pydicom.Dataset()
    bare.SOPClassUID, bare.Modality, bare.PatientID, bare.ImagerPixelSpacing = (
        sop_class,
        modality,
        "7",
        [0.4, 0.4],
    )
    bare.SeriesDescription = "L CC"
    bare.set_pixel_data(film(), "MONOCHROME2", 12)
    bare.save_as(tmp_path / "source", enforce_file_format=True)
    original = original_of(read_source(tmp_path / "source"), tmp_path / "original")
    assert (original.SOPInstanceUID, original.ImageLaterality) == (bare.SOPInstanceUID, "L")


def test_a_copy_keeps_what_was_read(read, tmp_path):
    kept = {
        "PatientSex": "F",
        "StudyTime": "101500",
        "StudyDescription": "Dépistage",
        "SeriesDescription": "L CC",
        "BreastImplantPresent": "YES",
        "PartialView": "YES",
        "PartialViewDescription": "Anterior",
        "KVP": 29,
        "Exposure": 71,
        "BodyPartThickness": 52.5,
        "CompressionForce": 100,
        "AnodeTargetMaterial": "TUNGSTEN",
        "FilterMaterial": ["RHODIUM", "SILVER"],
        "OrganDose": 0.0123,
    }
    copy = copy_of(read(**kept, SpecificCharacterSet="ISO_IR 100"), tmp_path / "copy")
    assert {keyword: copy.get(keyword) for keyword in kept} == kept


def test_what_a_source_wrote_badly_is_tidied_or_left_out(read, tmp_path):
    source = read(
        PatientSex="female", StudyTime="10:15:00", AcquisitionTime="noon", StudyDescription="x" * 80
    )
    copy = copy_of(source, tmp_path / "copy")
    assert (copy.PatientSex, copy.StudyTime, copy.get("AcquisitionTime")) == ("F", "101500", None)


def test_a_description_that_relabelling_made_untrue_is_dropped(read, tmp_path):
    source = read(SeriesDescription="L CC", ProtocolName="Routine")
    copy = copy_of(source, tmp_path / "copy", describe.measure(source).image(LABELS["RCC"], 20))
    assert (copy.get("SeriesDescription"), copy.ProtocolName) == (None, "Routine")


@pytest.mark.parametrize(
    "tags",
    [
        {"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]},
        {"SeriesDescription": "L CC Recombined"},
        {"ImageLaterality": "B", "ViewPosition": "CV"},
        {"ViewPosition": "XCC"},
        {"ViewPosition": "CC SPOT MAG"},
        {"SeriesDescription": "L CC ID"},
        {"PartialView": "YES", "ImagerPixelSpacing": None},
    ],
)
def test_a_copy_reads_back_as_the_same_kind_and_view(read, tmp_path, tags):
    source = read(**tags)
    copy = copy_of(source, tmp_path / "copy")
    before, after = source.mammogram, read_source(tmp_path / "copy").mammogram
    assert (after.kind, after.label, after.implant) == (before.kind, before.label, before.implant)
    assert before.kind is ImageKind.MAMMOGRAM or copy.SeriesDescription


@pytest.mark.parametrize(
    ("typed", "written"),
    [("Doe, Jane", "Doe^Jane"), ("Jane Doe", "Jane Doe"), ("Doe^Jane, RN", "Doe^Jane, RN")],
)
def test_a_typed_name_is_parted_at_its_comma(read, tmp_path, typed, written):
    assert copy_of(read(), tmp_path / "copy", name=typed).PatientName == written


def test_an_exact_copy_of_a_jpeg_is_still_lossy(tmp_path):
    Image.fromarray((film() >> 4).astype(np.uint8)).save(tmp_path / "LCC.jpg")
    source = read_source(tmp_path / "LCC.jpg", 0.4)
    image = describe.describe(source)
    copy = derived_image(case_of(image), image, source.mammogram.pixels, None, "original")
    assert (copy.LossyImageCompression, copy.LossyImageCompressionMethod) == ("01", "ISO_10918_1")
    assert errors_in(saved(copy, tmp_path / "copy")) == []


@pytest.mark.parametrize(
    "fault",
    [
        {"StudyInstanceUID": "1.2.03.4", "SOPInstanceUID": "1.2..5"},
        {"StudyInstanceUID": "a3f9-77", "SeriesInstanceUID": "1." + "2" * 70, "SOPInstanceUID": "9.1.2"},
        {"StudyInstanceUID": ""},
        {"VOILUTSequence": [lut(np.arange(4096) // 16, bits=8)]},
        {"VOILUTSequence": [lut(np.arange(4096) * 16, bits=12)]},
        {"SOPClassUID": None},
    ],
)
def test_exports_are_valid_and_of_one_study_despite_a_fault_in_their_source(read, tmp_path, fault):
    faulty = copy_of(read(), tmp_path / "valid")
    for keyword, value in fault.items():
        delattr(faulty, keyword) if value is None else setattr(faulty, keyword, value)
    faulty.save_as(tmp_path / "faulty")
    source = read_source(tmp_path / "faulty")
    copy, original = copy_of(source, tmp_path / "copy"), original_of(source, tmp_path / "original")
    assert original.SOPClassUID == uid.DigitalMammographyXRayImageStorageForPresentation
    assert copy.SourceImageSequence[0].ReferencedSOPInstanceUID == original.SOPInstanceUID
    assert copy.StudyInstanceUID == original.StudyInstanceUID or not source.provenance.study_uid


def test_an_invalid_uid_that_an_archive_may_hold_already_stays(read):
    source = read(StudyInstanceUID="1.2.03.4")
    image = describe.describe(source)
    image = image.model_copy(update={"provenance": image.provenance.model_copy(update={"attributes": None})})
    assert derived_image(case_of(image), image, source.mammogram.pixels, 20, 1).StudyInstanceUID == "1.2.03.4"


def test_the_cad_reports_library_says_how_each_image_lies(read, tmp_path):
    source = read(ImagerPixelSpacing=[0.4, 0.3], PatientOrientation=["A", "R"], StudyTime="101500")
    image = describe.describe(source)
    case = case_of(image)
    case.cad = CadResult(
        state=CadState.DONE, algorithm="cad 1", images=(image.id,), findings=(CadFindings(),)
    )
    copy = derived_image(case, image, source.mammogram.pixels, 20, 1)
    report = cad_report(case, {image.id: copy})
    facts = {
        each.ConceptNameCodeSequence[0].CodeValue: each
        for each in report.ContentSequence[1].ContentSequence[0].ContentSequence
    }
    assert (facts["111044"].TextValue, facts["111043"].TextValue) == ("A", "R")
    assert (facts["111060"].Date, facts["111061"].Time) == (copy.StudyDate, "101500")
    assert facts["111018"].Date == copy.ContentDate
    assert [facts[each].MeasuredValueSequence[0].NumericValue for each in ("111026", "111066")] == [300, 400]
    assert errors_in(saved(report, tmp_path / "report")) == []
    assert "E:" not in run("dsrdump", tmp_path / "report").stderr
