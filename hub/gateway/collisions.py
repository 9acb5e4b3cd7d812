"""Holding a send whose patient id is another woman's, since many a PACS merges patients by the id alone."""

from contextlib import suppress

from pynetdicom import build_context

from hub.admin import outside
from hub.cases import copies
from hub.cases.copies import Medium, Place
from hub.gateway import finding
from hub.gateway.peers import associated
from hub.settings import DicomSettings
from shared.cases.case import Case
from shared.dicom import identity
from shared.dicom.values import text
from shared.errors import RefusedError, UnreachableError
from shared.runtime.database import Database

_MAX_ID = 64


def clear_id(database: Database, dicom: DicomSettings, name: str, case: Case) -> str:
    """Return the prefix under which a case may go to a PACS, or hold it with an UnreachableError."""
    with database.read() as connection:
        if sent := copies.standing(connection, case.id, Place(Medium.PACS, name)):
            return sent[0].prefix  # the rest of a study goes under the same id
        prefix = outside.prefix_of(connection, name, case.site)
        if outside.is_cleared(connection, name, case):
            return prefix
        site = outside.other_holder(connection, name, case)
        wrong = {
            copy.attributes.get("StudyInstanceUID")
            for each in copies.outdated(connection)
            for copy in each.copies
        }
    if len(prefix + case.details.patient.id) > _MAX_ID:
        raise RefusedError(f"With its site's prefix, the patient's id is over {_MAX_ID} characters.")
    reason = None
    if site:
        reason = f"The patient's id is also another patient's at {site}."
    elif _is_taken(dicom, name, case, prefix, wrong):
        reason = f"{name} has the patient's id under another name or birth date."
    with database.write() as connection:
        outside.set_hold(connection, name, case.id, reason)
    if reason:
        raise UnreachableError(f"Held. {reason} An admin can give the site a prefix for {name}.")
    return prefix


def _is_taken(
    dicom: DicomSettings, name: str, case: Case, prefix: str, wrong_studies: set[str | None]
) -> bool:
    """A PACS that takes images and answers no query cannot be asked."""
    pacs, patient = dicom.pacs[name], case.details.patient
    known_as, found = prefix + patient.id, []
    with (
        suppress(RefusedError, UnreachableError),
        associated(dicom, pacs, [build_context(finding.FIND)], finding.FIND_S) as association,
    ):
        for match in finding.matches(
            pacs, association, finding.study_query(PatientID=finding.literal(known_as))
        ):
            found.append(match)
    for match in found:
        theirs = finding.patient_of(match)
        if theirs.has_id(known_as) and text(match, "StudyInstanceUID") not in wrong_studies:
            is_ours = text(match, "IssuerOfPatientID") == identity.issuer(case)
            is_same_study = text(match, "StudyInstanceUID") == identity.study_uid(case, None)
            if not patient.may_be(theirs) or (
                theirs.name and not patient.name and not (is_ours or is_same_study)
            ):
                return True
    return False
