"""Asking a PACS what it holds (C-FIND)."""

from collections.abc import Iterator

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom.association import Association

from hub.settings import Pacs
from shared.cases.patients import Identity
from shared.dicom.common_modules import dataset_of
from shared.dicom.mending import UTF_8, mend
from shared.dicom.scu import require_success
from shared.dicom.values import day, text
from shared.errors import RefusedError

FIND = uid.UID("1.2.840.10008.5.1.4.1.2.2.1")  # Study Root, PS3.4 C.6.2.3
FIND_S = 10
_MAX_ANSWERS = 1000
_ASKED_FOR = (
    "PatientID",
    "PatientName",
    "PatientBirthDate",
    "IssuerOfPatientID",
    "StudyInstanceUID",
    "StudyDate",
    "StudyDescription",
    "ModalitiesInStudy",
    "NumberOfStudyRelatedInstances",
)


def study_query(**search: str) -> Dataset:
    """Return a query for the studies that match these keys, with their patients."""
    return dataset_of(
        SpecificCharacterSet=UTF_8, QueryRetrieveLevel="STUDY", **dict.fromkeys(_ASKED_FOR, "") | search
    )


def series_query(study_uid: str, **keys: str) -> Dataset:
    """Return a query for a study's series."""
    return dataset_of(
        QueryRetrieveLevel="SERIES", StudyInstanceUID=study_uid, **{"SeriesInstanceUID": ""} | keys
    )


def matches(pacs: Pacs, association: Association, query: Dataset) -> Iterator[Dataset]:
    """Yield a query's answers."""
    for number, (status, match) in enumerate(association.send_c_find(query, FIND)):
        require_success(pacs, status)
        if number > _MAX_ANSWERS:
            raise RefusedError(f"{pacs.ae_title} gives over {_MAX_ANSWERS} answers for this patient.")
        if match is not None:
            mend(match, pacs.character_set)  # as its images will be, or the names would differ
            yield match


def literal(words: str) -> str:
    """Return text as a key. DICOM cannot escape a wildcard, but one for a single character lists no strangers."""
    return words.replace("*", "?")


def patient_of(match: Dataset) -> Identity:
    """Return the patient of an answer."""
    return Identity(
        id=text(match, "PatientID")[:64],
        name=text(match, "PatientName").rstrip("^ ")[:194],
        birth_date=day(match, "PatientBirthDate"),
    )
