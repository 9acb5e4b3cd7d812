"""The UIDs of the objects that the product writes.

Each is a hash of text that is frozen here, field by field. Archives hold these UIDs, so a new field or a
renamed class must not change one: only a correction, or other pixels, may.
"""

import uuid
from collections.abc import Iterable

from pydicom.uid import UID

from shared.cases.case import Case
from shared.cases.events import CadResult, Details
from shared.imaging.marks import CadFindings, Mark
from shared.imaging.pictures import Image


def derived_uid(*names: object) -> UID:
    """Return the UID of these plain values (PS3.5 B.2), so that exporting twice doubles nothing in an archive."""
    return UID(f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, '/'.join(map(str, ('telemammo', *names)))).int}")


def image_uid(case: Case, image: Image, version: object) -> UID:
    """Return the instance UID of an image. `version` is plain values that tell these pixels from others."""
    label, turn = image.label, image.hanging
    view = " ".join([f"{label.side.value}{label.view.value}", *(each.value for each in label.modifiers)])
    hanging = f"transpose={turn.transpose} flip_x={turn.flip_x} flip_y={turn.flip_y}"
    return derived_uid(image.id, version, view, hanging, *_identity(case, image.id))


def page_uid(case: Case, page_id: str) -> UID:
    """Return the instance UID of a document's page."""
    return derived_uid(page_id, *_identity(case, page_id))


def cad_report_uid(case_id: str, cad: CadResult, evidence_uids: Iterable[str]) -> UID:
    """Return the instance UID of a CAD report on these objects."""
    text = (
        f"kind='cad' state=<CadState.{cad.state.value.upper()}: {cad.state.value!r}> reason={cad.reason!r} "
        f"algorithm={cad.algorithm!r} images={cad.images!r} findings={_tuple_text(map(_findings_text, cad.findings))}"
    )
    return derived_uid(case_id, text, *evidence_uids)


def _identity(case: Case, picture: str) -> list[object]:
    """The details before any correction, then the count of corrections that reached this picture.

    So a new phone number changes no UID, and undoing a correction does not bring back one that was rejected.
    """
    details = case.corrections[0].before if case.corrections else case.details
    return [_details_text(details), *([case.editions[picture]] if picture in case.editions else [])]


def _details_text(details: Details) -> str:
    patient, history = details.patient, details.history
    return (
        f"patient=Patient(id={patient.id!r}, name={patient.name!r}, birth_date={patient.birth_date!r}) "
        f"exam_date={details.exam_date!r} study_uid={details.study_uid!r} accession={details.accession!r} "
        f"history=History(symptoms={history.symptoms!r}, lump_site={history.lump_site!r}, "
        f"surgery={history.surgery!r}, implants={history.implants!r})"
    )


def _findings_text(findings: CadFindings) -> str:
    return f"Findings(marks={_tuple_text(map(_mark_text, findings.marks))}, nipple={findings.nipple!r})"


def _mark_text(mark: Mark) -> str:
    partner = mark.partner and f"Partner(image={mark.partner.image}, mark={mark.partner.mark})"
    return (
        f"Mark(kind=<MarkKind.{mark.kind.value.upper()}: {mark.kind.value!r}>, x={mark.x!r}, y={mark.y!r}, "
        f"score={mark.score!r}, shown={mark.shown}, outline={mark.outline!r}, "
        f"calcifications={mark.calcifications!r}, partner={partner})"
    )


def _tuple_text(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"
