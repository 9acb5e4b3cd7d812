"""What an image is, and its modifiers."""

import pytest
from pydicom import uid

from cad.preprocessing import unsupported_reason
from shared.errors import InputError
from shared.files import NotAViewError, describe, find_files, read_source
from shared.imaging.kinds import ImageKind
from shared.imaging.pictures import by_slot
from shared.imaging.views import label_in
from tests.support.samples import LABELS, item, write_dicom

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CAPTURE = {"SOPClassUID": uid.SecondaryCaptureImageStorage}
UNLABELLED = {"ImageLaterality": None, "ViewPosition": None}
SYNTHETIC = {"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}
CONTRAST = {"ImageType": ["DERIVED", "PRIMARY", "POST_CONTRAST", "SUBTRACTION"]}


@pytest.fixture
def read(tmp_path):
    return lambda name="IM1", **tags: read_source(write_dicom(tmp_path / name, **tags))


def code(value, *modifiers, scheme="SCT"):
    inner = [item(CodeValue=each) for each in modifiers]
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, ViewModifierCodeSequence=inner)]


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        ({}, "MAMMOGRAM"),
        ({"SeriesDescription": "L CC Tomo Combo", "ProtocolName": "3D screening"}, "MAMMOGRAM"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST", "", "LOW_ENERGY"]}, "MAMMOGRAM"),
        ({"BodyPartExamined": "Mamma", "QualityControlImage": "NO"}, "MAMMOGRAM"),
        ({"AnatomicRegionSequence": [item(CodeValue="T-04000", CodeMeaning="Pecho")]}, "MAMMOGRAM"),
        ({**CAPTURE, "Modality": "OT", "ConversionType": "SD"}, "MAMMOGRAM"),
        ({**CAPTURE, **UNLABELLED, "Modality": "OT", "ConversionType": "DF"}, "MAMMOGRAM"),
        (SYNTHETIC, "SYNTHETIC"),
        ({"SeriesDescription": "L CC C-View"}, "SYNTHETIC"),
        ({**CAPTURE, "SeriesDescription": "3D_ROUTINE V-Preview"}, "SYNTHETIC"),
        (CONTRAST, "CONTRAST"),
        ({"ImageType": ["DERIVED", "PRIMARY", "", "RECOMBINED"]}, "CONTRAST"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "RAW"),
        ({"SOPClassUID": uid.DigitalXRayImageStorageForProcessing}, "RAW"),
    ],
)
def test_an_image_has_one_kind(read, tags, kind):
    source = read(**tags)
    assert source.mammogram.kind is ImageKind[kind]
    assert source.for_processing == (kind == "RAW")


@pytest.mark.parametrize(
    ("tags", "kind", "words"),
    [
        ({**CAPTURE, "SeriesDescription": "L CC Tomosynthesis Projection"}, "TOMOSYNTHESIS", "tomosynthesis"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "TOMOSYNTHESIS", "tomosynthesis"),
        ({**SYNTHETIC, "NumberOfFrames": 9}, "TOMOSYNTHESIS", "tomosynthesis"),
        ({"QualityControlImage": "YES"}, "QUALITY_CONTROL", "quality-control"),
        ({"QualityControlSubject": "YES"}, "QUALITY_CONTROL", "quality-control"),
        ({"Modality": "DX", "BodyPartExamined": "HAND"}, "OTHER", "body part is HAND"),
        ({"AnatomicRegionSequence": [item(CodeValue="51185008", CodeMeaning="Chest")]}, "OTHER", "CHEST"),
        ({"ViewCodeSequence": code("G-8310")}, "OTHER", "specimen"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_MINUS"]}, "OTHER", "biopsy"),
        ({"SOPClassUID": uid.MammographyCADSRStorage}, "OTHER", "CAD SR"),
        ({**CAPTURE, **UNLABELLED, "SeriesDescription": "Scanned request"}, "DOCUMENT", "document"),
        ({**CAPTURE, "Modality": "DOC"}, "DOCUMENT", "document"),
    ],
)
def test_what_is_no_view_is_passed_over_by_name(tmp_path, tags, kind, words):
    other = write_dicom(tmp_path / "IM1", **tags)
    with pytest.raises(NotAViewError, match=f"IM1 is .*{words}"):
        read_source(other)
    with pytest.raises(InputError, match=f"IM1 is .*{words}"):
        find_files([tmp_path])
    view, notes = write_dicom(tmp_path / "IM2"), []
    assert find_files([tmp_path], 1, notes.append) == find_files([other, view]) == [view]
    assert [(note.path, note.kind) for note in notes] == [(other, ImageKind[kind])]


def test_a_synthetic_view_in_the_tomosynthesis_class_is_read(read):
    group = item(
        FrameAnatomySequence=[item(FrameLaterality="L")],
        PixelMeasuresSequence=[item(PixelSpacing=[0.4, 0.4])],
        FrameVOILUTSequence=[item(WindowCenter=2000, WindowWidth=900)],
    )
    image = read(
        **SYNTHETIC,
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        NumberOfFrames=1,
        ImageLaterality=None,
        ImagerPixelSpacing=None,
        SharedFunctionalGroupsSequence=[group],
    ).mammogram
    assert (str(image.label), image.spacing.row_mm, image.greyscale.windows[0].width) == ("LCC", 0.4, 900)


def test_a_true_view_outranks_a_synthetic_one_and_a_subtraction_fills_no_slot(read):
    contrast, synthetic, true = (describe.describe(read(**tags)) for tags in (CONTRAST, SYNTHETIC, {}))
    assert by_slot([contrast, synthetic, true]) == {LABELS["LCC"]: true}
    assert by_slot([contrast, synthetic])[LABELS["LCC"]].name == "LCC synthetic 2D"
    assert by_slot([contrast]) == {}


@pytest.mark.parametrize(
    ("tags", "label"),
    [
        ({"ViewCodeSequence": code("R-10242", "R-102D5", scheme="SNM3")}, "LCC implant displaced"),
        ({"ViewModifierCodeSequence": code("R-102D5", scheme="SNM3")}, "LCC implant displaced"),
        ({"ViewCodeSequence": code("399162004"), "SeriesDescription": "L CC ID"}, "LCC implant displaced"),
        ({"ViewPosition": "CCID"}, "LCC implant displaced"),
        ({"name": "LCC_implant_displaced.dcm"}, "LCC implant displaced"),
        ({"ViewPosition": "CC SPOT MAG"}, "LCC spot compression magnification"),
        ({"SeriesDescription": "Spot compression"}, "LCC spot compression"),
        ({"SeriesDescription": "L MCC"}, "LCC magnification"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "LCC magnification"),
        ({"SeriesDescription": "L CC RL"}, "LCC rolled lateral"),
        ({"PartialView": "YES"}, "LCC partial"),
        ({"ImageLaterality": "B", "ViewCodeSequence": code("399162004", "399161006")}, "BCC cleavage"),
        ({"ImageLaterality": "B", "ViewPosition": "CV"}, "BCC cleavage"),
        ({"ViewPosition": "XCC", "ViewCodeSequence": code("R-102CF", scheme="SNM3")}, "LXCC"),
        ({"ViewCodeSequence": code("Y-X1770", scheme="SNM3")}, "LXCCL"),
        ({**UNLABELLED, "ProtocolName": "L CC"}, "LCC"),
        ({**UNLABELLED, "AcquisitionDeviceProcessingDescription": "R MAMMOGRAPHY,MLO"}, "RMLO"),
        ({"ProtocolName": "Diagnostic with spot views", "SeriesDescription": "R MLO ID"}, "LCC"),
        ({"Laterality": "B"}, "LCC"),
        ({"ImageLaterality": "B"}, None),
        ({**UNLABELLED, "ProtocolName": "L CC", "SeriesDescription": "R CC"}, None),
    ],
)
def test_modifiers_are_kept_wherever_they_are_stated(read, tags, label):
    found = read(**tags).mammogram.label
    assert (found and str(found)) == label


@pytest.mark.parametrize(
    ("name", "label"),
    [
        *[(name, "LCC implant displaced") for name in ("LCC ID.tif", "LCCID", "cc_left_id", "LCC Eklund 2")],
        *[(name, "LCC") for name in ("ID 77 LCC", "LCC_ID_40213", "Tan LCC", "LCC implant")],
        ("RMCC", "RCC magnification"),
        ("LMML", "LML magnification"),
        ("LMLO", "LMLO"),
        ("RSIO", "RSIO"),
        ("RCCRM", "RCC rolled medial"),
        ("left cc cleavage", "LCC cleavage"),
    ],
)
def test_modifiers_in_a_files_name(name, label):
    assert str(label_in(name)) == label


def test_the_order_of_modifiers_makes_no_other_view():
    assert {label_in("LCC spot mag")} == {label_in("LCC mag spot")} != {label_in("LCC mag")}


@pytest.mark.parametrize(("stated", "implant"), [("YES", True), ("NO", False), (None, None)])
def test_implant_present_is_kept(read, stated, implant):
    assert describe.describe(read(BreastImplantPresent=stated)).implant is implant


@pytest.mark.parametrize("tags", [SYNTHETIC, CONTRAST, {"PresentationIntentType": "FOR PROCESSING"}])
def test_cad_looks_only_at_true_views(read, tags):
    image = read(**tags).mammogram
    assert image.kind in unsupported_reason(image)
    assert unsupported_reason(read().mammogram) is None
