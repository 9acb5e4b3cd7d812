"""CAD's marks as a Mammography CAD structured report (PS3.16 TID 4000)."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from shared.cases.case import Case
from shared.dicom import codes
from shared.dicom.common_modules import coded, dataset_of, new_object
from shared.dicom.identity import series_uid
from shared.dicom.orientation import directions_as_stored
from shared.dicom.uids import cad_report_uid
from shared.dicom.values import text
from shared.imaging.marks import Mark, MarkKind
from shared.imaging.pictures import Image

_DCM = standard.DCM
_FINDINGS = {
    MarkKind.MASS: standard.SCT.MammographyBreastDensity,
    MarkKind.CALCIFICATIONS: standard.SCT.CalcificationCluster,
}
_LIBRARY_POSITION = (1, 2)  # of the image library in the content tree: the root's second child
_INTENT = _DCM.RenderingIntent
_REQUIRED = _DCM.PresentationRequiredRenderingDeviceIsExpectedToPresent


def cad_report(case: Case, exported: Mapping[str, Dataset]) -> Dataset | None:
    """The shown marks, placed on the objects in `exported`, by image id. None if CAD has seen none of them."""
    images = [image for image in case.live_images if image.id in exported and case.cad.on(image.id)]
    if not images:
        return None
    evidence = [exported[image.id] for image in images]
    instance = cad_report_uid(case.id, case.cad, (each.SOPInstanceUID for each in evidence))
    report = new_object(case, images[0], uid.MammographyCADSRStorage, instance, uid.ExplicitVRLittleEndian)
    report.Modality, report.Manufacturer = "SR", "telemammo"
    report.SeriesInstanceUID, report.SeriesNumber, report.InstanceNumber = series_uid(case, "cad"), 3, 1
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
        _DCM.AllAlgorithmsSucceededWithFindings if impressions else _DCM.AllAlgorithmsSucceededWithoutFindings
    )
    library = [_library_entry(image, dataset) for image, dataset in zip(images, evidence, strict=True)]
    detections = [_detection(kind, len(images), algorithm) for kind in MarkKind]
    successes = _container("INFERRED FROM", _DCM.SuccessfulDetections, detections)
    root = _container(
        "",
        _DCM.MammographyCADReport,
        [
            _code(
                "HAS CONCEPT MOD",
                _DCM.LanguageOfContentItemAndDescendants,
                Code("en", "RFC5646", "English"),
            ),
            _container("CONTAINS", _DCM.ImageLibrary, library),
            _code("CONTAINS", _DCM.CADProcessingAndFindingsSummary, outcome, impressions),
            _code("CONTAINS", _DCM.SummaryOfDetections, _DCM.Succeeded, [successes]),
            _code("CONTAINS", _DCM.SummaryOfAnalyses, _DCM.NotAttempted),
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
        _code("HAS CONCEPT MOD", _DCM.ImageViewModifier, each)
        for each in codes.modifier_codes(image.label.modifiers)
    ]
    facts = [
        _code(context, _DCM.ImageLaterality, codes.SIDES[image.label.side]),
        _code(context, _DCM.ImageView, codes.VIEWS[image.label.view], modifiers),
    ]
    row, column = directions_as_stored(image.label, image.hanging)
    facts.append(_item(context, "TEXT", _DCM.PatientOrientationRow, TextValue=row))
    facts.append(_item(context, "TEXT", _DCM.PatientOrientationColumn, TextValue=column))
    for keyword in ("StudyDate", "StudyTime", "ContentDate", "ContentTime"):
        kind = keyword[-4:]
        if (value := text(dataset, keyword)) and re.fullmatch(r"\d{8}|\d{2,6}(\.\d+)?", value):
            facts.append(_item(context, kind.upper(), getattr(_DCM, keyword), (), **{kind: value}))
    if spacing := image.spacing:
        # At the detector, as Imager Pixel Spacing is.
        factor = 1000 * (image.provenance.magnification if image.provenance else 1)
        sizes = {_DCM.HorizontalPixelSpacing: spacing.column_mm, _DCM.VerticalPixelSpacing: spacing.row_mm}
        unit = Code("um", "UCUM", "micrometer")
        facts += [_number(name, round(size * factor, 3), unit, context) for name, size in sizes.items()]
    return _item("CONTAINS", "IMAGE", None, facts, ReferencedSOPSequence=[_reference(dataset)])


def _impression(mark: Mark, image_position: int, algorithm: str) -> Dataset:
    """TID 4003, holding one TID 4006."""
    has = "HAS PROPERTIES"
    properties = [
        _code("HAS CONCEPT MOD", _INTENT, _REQUIRED),
        *_algorithm(algorithm),
        _number(_DCM.CertaintyOfFinding, round(100 * mark.score, 1), Code("%", "UCUM", "Percent")),
        _place(has, _DCM.Center, "POINT", [mark.x, mark.y], image_position),
    ]
    if len(mark.outline) > 2:
        closed = [value for point in (*mark.outline, mark.outline[0]) for value in point]
        properties.append(_place(has, _DCM.Outline, "POLYLINE", closed, image_position))
    if mark.calcifications:
        unit = Code("1", "UCUM", "no units")
        properties.append(_number(_DCM.NumberOfCalcifications, len(mark.calcifications), unit))
    finding = _code("CONTAINS", _DCM.SingleImageFinding, _FINDINGS[mark.kind], properties)
    intent = _code("HAS CONCEPT MOD", _INTENT, _REQUIRED)
    return _container("INFERRED FROM", _DCM.IndividualImpressionRecommendation, [intent, finding])


def _detection(kind: MarkKind, image_count: int, algorithm: str) -> Dataset:
    """TID 4017."""
    images = [_library_link("HAS PROPERTIES", position) for position in range(1, image_count + 1)]
    return _code("CONTAINS", _DCM.DetectionPerformed, _FINDINGS[kind], [*_algorithm(algorithm), *images])


def _algorithm(algorithm: str) -> list[Dataset]:
    """TID 4019, from a name that ends in its version."""
    name, _, version = algorithm.rpartition(" ")
    return [
        _item("HAS PROPERTIES", "TEXT", _DCM.AlgorithmName, TextValue=name or version),
        _item("HAS PROPERTIES", "TEXT", _DCM.AlgorithmVersion, TextValue=version),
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


def _number(name: Code, value: float, unit: Code, relationship: str = "HAS PROPERTIES") -> Dataset:
    measured = dataset_of(NumericValue=str(value), MeasurementUnitsCodeSequence=[coded(unit)])
    return _item(relationship, "NUM", name, MeasuredValueSequence=[measured])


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
