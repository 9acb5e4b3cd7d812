"""A case's findings as a measurement report (PS3.16 TID 1500), with one group for each figure drawn."""

from collections.abc import Mapping, Sequence

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from shared.cases.case import Case
from shared.cases.findings import Figure, Finding, FindingKind, Position, Sector
from shared.cases.lesions import Lesion, size_mm
from shared.dicom.findings import common
from shared.dicom.identity import series_uid
from shared.dicom.uids import derived_uid
from shared.imaging.pictures import Image
from shared.imaging.views import Laterality

_SCT = codes.SCT
_KINDS = {
    FindingKind.MASS: _SCT.MammographicBreastMass,
    FindingKind.CALCIFICATIONS: _SCT.CalcificationOfBreast,
    FindingKind.ASYMMETRY: _SCT.FocalAsymmetricBreastTissue,
    FindingKind.DISTORTION: _SCT.ArchitecturalDistortionOfBreast,
}
_SIDES = {Laterality.LEFT: _SCT.Left, Laterality.RIGHT: _SCT.Right, Laterality.BOTH: _SCT.Bilateral}
_SECTORS = {
    Sector.UPPER_OUTER: codes.CID6020.UpperOuterQuadrantOfBreast,
    Sector.UPPER_INNER: codes.CID6020.UpperInnerQuadrantOfBreast,
    Sector.LOWER_OUTER: codes.CID6020.LowerOuterQuadrantOfBreast,
    Sector.LOWER_INNER: codes.CID6020.LowerInnerQuadrantOfBreast,
    Sector.CENTRAL: codes.CID6019.CentralRegionOfBreast,
    Sector.UPPER: _SCT.Superior,
    Sector.LOWER: _SCT.Inferior,
    Sector.OUTER: _SCT.Lateral,
    Sector.INNER: _SCT.Medial,
}
_MILLIMETRE = Code("mm", "UCUM", "millimeter")
_SERIES_NUMBER = 5


def measurement_report(
    case: Case, exported: Mapping[str, Dataset], lesions: Sequence[Lesion], readers: Mapping[str, str]
) -> Dataset:
    """Return the report. A position is coded only if a reader confirmed it; an estimate stays in the comment."""
    drawn = [(lesion, each) for lesion in lesions for each in lesion.findings if each.image in exported]
    # The report is filed with its first image, so today's go before priors.
    images = sorted(
        (case.images[key] for key in dict.fromkeys(each.image for _, each in drawn)),
        key=lambda image: image.prior_date is not None,
    )
    references = {image.id: common.reference_to(case, image, exported[image.id]) for image in images}
    evidence = list(references.values())
    observer = hd.sr.PersonObserverIdentifyingAttributes(readers[drawn[-1][1].id].rstrip("^") + "^")
    content = hd.sr.MeasurementReport(
        hd.sr.ObservationContext(hd.sr.ObserverContext(codes.DCM.Person, observer)),
        _SCT.Mammography,
        [_group(case, lesion, each, references[each.image], readers[each.id]) for lesion, each in drawn],
        title=codes.DCM.ImagingMeasurementReport,
    )
    said = [f"{common.drawing_text(*each)} {readers[each[1].id]}" for each in drawn]
    report = hd.sr.ComprehensiveSR(
        evidence,
        content[0],
        series_uid(case, f"findings of {evidence[0].StudyInstanceUID}"),
        _SERIES_NUMBER,
        derived_uid(case.id, "findings", *said, *(each.SOPInstanceUID for each in evidence)),
        1,
        is_complete=True,
        series_description="Findings at triage, not a final report",
        **common.equipment(case),
    )
    return common.filed_with(report, exported[images[0].id])


def _group(
    case: Case, lesion: Lesion, finding: Finding, reference: Dataset, reader: str
) -> hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations:
    image, source = case.images[finding.image], hd.sr.SourceImageForRegion.from_source_image(reference)
    is_ellipse = finding.figure is Figure.ELLIPSE
    points = common.on_image(common.ellipse_axes(finding) if is_ellipse else [finding.point], image)
    at = lesion.position if lesion.is_confirmed else Position()
    measurements = _lengths(image, finding)
    if at.nipple_mm is not None:
        measurements.append(hd.sr.Measurement(codes.DCM.DistanceFromNipple, at.nipple_mm, _MILLIMETRE))
    hour = at.clock and getattr(codes.CID6019, f"_{at.clock}OClockPosition")
    name, tracking_uid = common.tracking(case, lesion)
    group = hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        hd.sr.TrackingIdentifier(tracking_uid, name),
        hd.sr.ImageRegion("ELLIPSE" if is_ellipse else "POINT", points, source),
        finding_type=_KINDS.get(lesion.kind, _SCT.Lesion),
        finding_sites=[
            hd.sr.FindingSite(_SCT.Breast, _SIDES[lesion.side], _SECTORS[at.sector] if at.sector else None)
        ],
        measurements=measurements,
        qualitative_evaluations=[hd.sr.QualitativeEvaluation(codes.DCM.ClockfaceOrRegion, hour)]
        if hour
        else None,
    )
    how = "Accepted from CAD" if finding.from_cad else "Drawn"
    comment = hd.sr.TextContentItem(
        codes.DCM.Comment, f"{lesion} {how} by {reader} on {image.name}.", "CONTAINS"
    )
    group[0].ContentSequence.append(comment)
    return group


def _lengths(image: Image, finding: Finding) -> list[hd.sr.Measurement]:
    """The rulers, whose lines are in the presentation state, or else the ellipse's axes."""
    names = [_SCT.Length] * len(finding.rulers) or [_SCT.LongAxis, _SCT.ShortAxis]
    sizes = zip(names, size_mm(image, finding), strict=False)
    return [hd.sr.Measurement(name, round(length_mm, 1), _MILLIMETRE) for name, length_mm in sizes]
