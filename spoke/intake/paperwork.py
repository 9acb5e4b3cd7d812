"""Requests and reports that come among an exam's files, and become its pages."""

from pathlib import Path

from shared.cases.admission import search_keys
from shared.cases.case import Case
from shared.cases.states import State
from shared.errors import InputError
from shared.files import NotAViewError
from shared.imaging.kinds import ImageKind
from spoke.clinic import Clinic
from spoke.encoding.documents import Document
from spoke.store import case_store


def attach(clinic: Clinic, case: Case, document: Document, name: str | Path, actor: str = "") -> Case:
    """Add a document's pages to a case, unless it is another patient's. Pages that came before are passed over."""
    if document.patient and document.patient.conflicts_with(case.details.patient):
        raise InputError(
            f"{name} is of patient {document.patient}, not {case.details.patient}. It was left out."
        )
    return clinic.exams.add_pages(case.id, document.title or "Document", document.pages, actor, once=True)


def attach_to_its_study(clinic: Clinic, document: Document, name: str) -> Case:
    """Add a document that came by itself to the exam of its patient and study."""
    with clinic.database.read() as connection:
        on_file = case_store.on_file(connection, search_keys([document.patient]))
    for case in on_file:
        is_its_study = document.study_uid and document.study_uid == case.details.study_uid
        if is_its_study and case.state is not State.WITHDRAWN:
            return attach(clinic, case, document, name)
    raise NotAViewError(
        f"{name} is a document of no exam here. Add it to its exam as a report.", ImageKind.DOCUMENT
    )
