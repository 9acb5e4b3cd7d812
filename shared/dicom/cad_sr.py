"""CAD's marks as a Mammography CAD structured report (PS3.16 TID 4000)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydicom import uid
from pydicom.dataset import Dataset

from shared.cases.case import Case
from shared.dicom import codes
from shared.dicom.codes import Code
from shared.dicom.common_modules import coded, dataset_of, new_object
from shared.dicom.uids import cad_report_uid, derived_uid
from shared.imaging.marks import Mark, MarkKind
from shared.imaging.pictures import Image
from shared.imaging.views import Laterality

_FINDINGS = {
    MarkKind.MASS: Code("129793001", "Mammography breast density"),
    MarkKind.CALCIFICATIONS: Code("129769006", "Calcification Cluster"),
}
_SIDES = {
    Laterality.LEFT: Code("80248007", "Left breast"),
    Laterality.RIGHT: Code("73056007", "Right breast"),
    Laterality.BOTH: Code("63762007", "Both breasts"),
}
_LIBRARY_POSITION = (1, 2)  # of the image library in the content tree: the root's second child


def _dcm(value: int, meaning: str) -> Code:
    return Code(str(value), meaning, "DCM")


_INTENT = _dcm(111056, "Rendering Intent")
_REQUIRED = _dcm(111150, "Presentation Required: Rendering device is expected to present")


def cad_report(case: Case, exported: Mapping[str, Dataset]) -> Dataset | None:
    """The shown marks, placed on the objects in `exported`, by image id. None if CAD has seen none of them."""
    images = [image for image in case.live_images if image.id in exported and case.cad.on(image.id)]
    if not images:
        return None
    evidence = [exported[image.id] for image in images]
    instance = cad_report_uid(case.id, case.cad, (each.SOPInstanceUID for each in evidence))
    report = new_object(case, images[0], uid.MammographyCADSRStorage, instance, uid.ExplicitVRLittleEndian)
    report.Modality, report.Manufacturer = "SR", "telemammo"
    report.SeriesInstanceUID, report.SeriesNumber, report.InstanceNumber = derived_uid(case.id, "cad"), 3, 1
    report.ContentDate, report.ContentTime = f"{case.opened_at:%Y%m%d}", f"{case.opened_at:%H%M%S}"
    report.ReferencedPerformedProcedureStepSequence, report.PerformedProcedureCodeSequence = [], []
    report.CompletionFlag, report.VerificationFlag = "COMPLETE", "UNVERIFIED"
    report.CurrentRequestedProcedureEvidenceSequence = _evidence(evidence)

    algorithm = case.cad.algorithm
    impressions = [
        _impression(mark, position, algorithm)
        for position, image in enumerate(images, 1)
        for mark in case.cad.shown_on(image.id)
    ]
    outcome = (
        _dcm(111242, "All algorithms succeeded; with findings")
        if impressions
        else _dcm(111241, "All algorithms succeeded; without findings")
    )
    library = [_library_entry(image, dataset) for image, dataset in zip(images, evidence, strict=True)]
    detections = [_detection(kind, len(images), algorithm) for kind in MarkKind]
    successes = _container("INFERRED FROM", _dcm(111063, "Successful Detections"), detections)
    root = _container(
        "",
        _dcm(111036, "Mammography CAD Report"),
        [
            _code(
                "HAS CONCEPT MOD",
                _dcm(121049, "Language of Content Item and Descendants"),
                Code("en", "English", "RFC5646"),
            ),
            _container("CONTAINS", _dcm(111028, "Image Library"), library),
            _code("CONTAINS", _dcm(111017, "CAD Processing and Findings Summary"), outcome, impressions),
            _code("CONTAINS", _dcm(111064, "Summary of Detections"), _dcm(111222, "Succeeded"), [successes]),
            _code("CONTAINS", _dcm(111065, "Summary of Analyses"), _dcm(111225, "Not Attempted")),
        ],
    )
    del root.RelationshipType
    report.update(root)
    report.ContentTemplateSequence = [dataset_of(MappingResource="DCMR", TemplateIdentifier="4000")]
    return report


def _library_entry(image: Image, dataset: Dataset) -> Dataset:
    """TID 4020."""
    context = "HAS ACQ CONTEXT"
    modifiers = [
        _code("HAS CONCEPT MOD", _dcm(111032, "Image View Modifier"), codes.MODIFIERS[each])
        for each in image.label.modifiers
        if each in codes.MODIFIERS
    ]
    side = _code(context, _dcm(111027, "Image Laterality"), _SIDES[image.label.side])
    view = _code(context, _dcm(111031, "Image View"), codes.VIEWS[image.label.view], modifiers)
    return _item("CONTAINS", "IMAGE", None, [side, view], ReferencedSOPSequence=[_reference(dataset)])


def _impression(mark: Mark, image_position: int, algorithm: str) -> Dataset:
    """TID 4003, holding one TID 4006."""
    has = "HAS PROPERTIES"
    properties = [
        _code("HAS CONCEPT MOD", _INTENT, _REQUIRED),
        *_algorithm(algorithm),
        _number(
            _dcm(111012, "Certainty of Finding"), round(100 * mark.score, 1), Code("%", "Percent", "UCUM")
        ),
        _place(has, _dcm(111010, "Center"), "POINT", [mark.x, mark.y], image_position),
    ]
    if len(mark.outline) > 2:
        closed = [value for point in (*mark.outline, mark.outline[0]) for value in point]
        properties.append(_place(has, _dcm(111041, "Outline"), "POLYLINE", closed, image_position))
    if mark.calcifications:
        unit = Code("1", "no units", "UCUM")
        properties.append(_number(_dcm(111038, "Number of calcifications"), len(mark.calcifications), unit))
    finding = _code("CONTAINS", _dcm(111059, "Single Image Finding"), _FINDINGS[mark.kind], properties)
    intent = _code("HAS CONCEPT MOD", _INTENT, _REQUIRED)
    return _container(
        "INFERRED FROM", _dcm(111034, "Individual Impression/Recommendation"), [intent, finding]
    )


def _detection(kind: MarkKind, image_count: int, algorithm: str) -> Dataset:
    """TID 4017."""
    images = [_library_link("HAS PROPERTIES", position) for position in range(1, image_count + 1)]
    return _code(
        "CONTAINS", _dcm(111022, "Detection Performed"), _FINDINGS[kind], [*_algorithm(algorithm), *images]
    )


def _algorithm(algorithm: str) -> list[Dataset]:
    """TID 4019, from a name that ends in its version."""
    name, _, version = algorithm.rpartition(" ")
    return [
        _item("HAS PROPERTIES", "TEXT", _dcm(111001, "Algorithm Name"), TextValue=name or version),
        _item("HAS PROPERTIES", "TEXT", _dcm(111003, "Algorithm Version"), TextValue=version),
    ]


def _evidence(datasets: Sequence[Dataset]) -> list[Dataset]:
    studies: dict[str, dict[str, list[Dataset]]] = defaultdict(lambda: defaultdict(list))
    for dataset in datasets:
        studies[dataset.StudyInstanceUID][dataset.SeriesInstanceUID].append(_reference(dataset))
    return [
        dataset_of(
            StudyInstanceUID=study,
            ReferencedSeriesSequence=[
                dataset_of(SeriesInstanceUID=series, ReferencedSOPSequence=items)
                for series, items in its_series.items()
            ],
        )
        for study, its_series in studies.items()
    ]


def _reference(dataset: Dataset) -> Dataset:
    return dataset_of(
        ReferencedSOPClassUID=dataset.SOPClassUID, ReferencedSOPInstanceUID=dataset.SOPInstanceUID
    )


def _library_link(relationship: str, position: int) -> Dataset:
    return dataset_of(
        RelationshipType=relationship, ReferencedContentItemIdentifier=[*_LIBRARY_POSITION, position]
    )


def _place(relationship: str, name: Code, shape: str, values: list[float], image_position: int) -> Dataset:
    link = _library_link("SELECTED FROM", image_position)
    return _item(relationship, "SCOORD", name, [link], GraphicType=shape, GraphicData=values)


def _number(name: Code, value: float, unit: Code) -> Dataset:
    measured = dataset_of(NumericValue=str(value), MeasurementUnitsCodeSequence=[coded(unit)])
    return _item("HAS PROPERTIES", "NUM", name, MeasuredValueSequence=[measured])


def _code(relationship: str, name: Code, value: Code, children: Sequence[Dataset] = ()) -> Dataset:
    return _item(relationship, "CODE", name, children, ConceptCodeSequence=[coded(value)])


def _container(relationship: str, name: Code, children: Sequence[Dataset]) -> Dataset:
    return _item(relationship, "CONTAINER", name, children, ContinuityOfContent="SEPARATE")


def _item(
    relationship: str, value_type: str, name: Code | None, children: Sequence[Dataset] = (), **values: object
) -> Dataset:
    item = dataset_of(RelationshipType=relationship, ValueType=value_type, **values)
    if name:
        item.ConceptNameCodeSequence = [coded(name)]
    if children:
        item.ContentSequence = list(children)
    return item
