"""Holding a send whose patient id is another woman's, since many a PACS merges patients by the id alone."""

import time

from pydicom.dataset import Dataset
from pynetdicom import build_context

from hub.admin import outside
from hub.cases import copies
from hub.cases.copies import Medium, Place
from hub.gateway import finding
from hub.settings import Pacs
from shared.cases.case import Case
from shared.dicom import identity, scp
from shared.dicom.scu import FailureStatusError, NoAnswerError, Requestor
from shared.dicom.values import text
from shared.errors import RefusedError, UnreachableError
from shared.runtime.database import Database

_MAX_ID = 64
_ANSWER_S = 60


def clear_id(database: Database, requestor: Requestor, name: str, pacs: Pacs, case: Case) -> str:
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
    elif _is_taken(requestor, pacs, case, prefix, wrong):
        reason = f"{name} has the patient's id under another name or birth date."
    with database.write() as connection:
        outside.set_hold(connection, name, case.id, reason)
    if reason:
        raise UnreachableError(f"Held. {reason} An admin can give the site a prefix for {name}.")
    return prefix


def _is_taken(
    requestor: Requestor, pacs: Pacs, case: Case, prefix: str, wrong_studies: set[str | None]
) -> bool:
    patient = case.details.patient
    known_as = prefix + patient.id
    for match in _studies_under(requestor, pacs, known_as):
        theirs = finding.patient_of(match)
        if theirs.has_id(known_as) and text(match, "StudyInstanceUID") not in wrong_studies:
            is_ours = text(match, "IssuerOfPatientID") == identity.issuer(case)
            is_same_study = text(match, "StudyInstanceUID") == identity.study_uid(case, None)
            if not patient.may_be(theirs) or (
                theirs.name and not patient.name and not (is_ours or is_same_study)
            ):
                return True
    return False


def _studies_under(requestor: Requestor, pacs: Pacs, patient_id: str) -> list[Dataset]:
    """A PACS that plainly takes no queries from the hub cannot be asked. Any failure that may pass is raised."""
    # With storage among the offers, a PACS that only stores has no cause to reject the association.
    contexts = [build_context(each) for each in (finding.FIND, *scp.IMAGE_CLASSES)]
    query, found = finding.study_query(PatientID=finding.literal(patient_id)), []
    try:
        with requestor.associated(pacs, contexts, _ANSWER_S) as association:
            asked_at = time.monotonic()
            if any(each.abstract_syntax == finding.FIND for each in association.accepted_contexts):
                for match in finding.matches(pacs, association, query):
                    found.append(match)
    except NoAnswerError:  # Orthanc hangs up at once on a caller that may not query
        if found or time.monotonic() - asked_at > _ANSWER_S / 2:
            raise
    except FailureStatusError as error:
        if error.status >> 8 == 0xA7:
            raise
    except RefusedError:
        pass
    return found
