"""Finding a patient's earlier mammograms in a PACS.

A PACS need not match without case, nor on any optional key (PS3.4 C.2.2), so the hub asks widely and sifts the answers.
"""

import difflib
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date
from itertools import takewhile

from pydicom.dataset import Dataset
from pynetdicom import build_context
from pynetdicom.association import Association

from hub.admin import outside
from hub.gateway.finding import FIND, FIND_S, literal, matches, patient_of, series_query, study_query
from hub.settings import Pacs
from shared.cases.case import Case
from shared.cases.patients import Patient, search_words
from shared.dicom.common_modules import dataset_of
from shared.dicom.scu import Requestor
from shared.dicom.values import text, values
from shared.errors import RefusedError, UnreachableError
from shared.files.dicom.kind import kind_of
from shared.runtime.database import Database
from shared.wire.api import PriorStudy

_WIDEN_FOR_S = 15  # a workstation waits for 30 s
_ALIKE = 0.8  # by difflib: Mueller is like Müller, and Doe is not like Day


class PriorSearcher:
    """Searches one PACS while a reader waits."""

    def __init__(self, database: Database, requestor: Requestor, name: str, pacs: Pacs) -> None:
        self._database, self._requestor, self._name, self._pacs = database, requestor, name, pacs

    def find(self, case: Case) -> list[PriorStudy]:
        """Return the patient's earlier mammograms, and those that may be the patient's, newest first.

        Patient ids are per site, so the hospital may know the patient by another, and this id may be someone else's.
        """
        patient, found = case.details.patient, dict[str, PriorStudy]()
        with self._database.read() as connection:
            prefixes = dict.fromkeys(["", outside.prefix_of(connection, self._name, case.site)])
        ids, names = [each + patient.id for each in prefixes], _family_names(patient)
        deadline = time.monotonic() + _WIDEN_FOR_S
        likely = _queries(patient, _forms(ids, str, str.upper), _forms(names, str, str.upper))
        self._search(case, ids, likely, found)
        # The initial finds McDonald, and a name without its accents. Some archives balk at so wide a query.
        initials = [word[0] for name in names for word in (name, search_words(name)[0])]
        beginnings = _forms(names, str.title) + _forms(initials, str.upper, str.lower)
        wider = [each for each in _queries(patient, _forms(ids, str.lower), beginnings) if each not in likely]
        if wider:
            with suppress(RefusedError, UnreachableError):
                self._search(case, ids, takewhile(lambda _: time.monotonic() < deadline, wider), found)
        return sorted(found.values(), key=lambda study: study.exam_date, reverse=True)

    def _search(
        self, case: Case, ids: list[str], searches: Iterable[dict[str, str]], found: dict[str, PriorStudy]
    ) -> None:
        patient, seen = case.details.patient, set(found)
        with self._requestor.associated(self._pacs, [build_context(FIND)], FIND_S) as association:
            for search in searches:
                for match in list(matches(self._pacs, association, study_query(**search))):
                    try:
                        study = _study(match, patient, ids)
                    except ValueError:  # without an id or a date, an exam can be neither confirmed nor hung
                        continue
                    is_new = study.study_uid not in seen
                    seen.add(study.study_uid)
                    if (
                        is_new
                        and study.exam_date < case.details.exam_date
                        and (any(map(study.patient.has_id, ids)) or _is_alike(study.patient, patient))
                        and self._may_hold_mammograms(association, match)
                    ):
                        found[study.study_uid] = study

    def _may_hold_mammograms(self, association: Association, study: Dataset) -> bool:
        """Cassettes and digitized film are filed as CR, DX or OT, like a chest. Their series may say which."""
        modalities = values(study, "ModalitiesInStudy")
        if "MG" in modalities:
            return True
        if modalities and not any(_may_be_view(dataset_of(Modality=each)) for each in modalities):
            return False
        query = series_query(text(study, "StudyInstanceUID"), Modality="", BodyPartExamined="")
        series = list(matches(self._pacs, association, query))
        return not series or any(map(_may_be_view, series))


def _may_be_view(series: Dataset) -> bool:
    return kind_of(series, is_labelled=False)[0].is_view


def _family_names(patient: Patient) -> list[str]:
    """A typed name may have the family name at either end."""
    words = re.findall(r"[^\s,^=]+", patient.name)
    chosen = words[:1] if re.search("[,^]", patient.name) else words[:1] + words[-1:]
    return [each for each in chosen if search_words(each)]


def _forms(words: list[str], *spellings: Callable[[str], str]) -> list[str]:
    return list(dict.fromkeys(spell(each) for each in words for spell in spellings))


def _queries(patient: Patient, ids: list[str], beginnings: list[str]) -> list[dict[str, str]]:
    """By each id, and by the birth date with each beginning of a name."""
    queries = [{"PatientID": literal(each)} for each in ids]
    if patient.birth_date:
        born = f"{patient.birth_date:%Y%m%d}"
        queries += [
            {"PatientName": f"{literal(each)[:63]}*", "PatientBirthDate": born} for each in beginnings
        ]
    return queries


def _is_alike(theirs: Patient, patient: Patient) -> bool:
    """Whether they have one birth date, and much the same family name."""
    forms = ["".join(search_words(each.split("^")[0])) for each in theirs.name.split("=")]
    words = forms + search_words(theirs.name)
    return theirs.birth_date in (None, patient.birth_date) and any(
        any(each.startswith(name) for each in forms) or difflib.get_close_matches(name, words, 1, _ALIKE)
        for name in ("".join(search_words(each)) for each in _family_names(patient))
    )


def _study(match: Dataset, patient: Patient, ids: list[str]) -> PriorStudy:
    theirs = Patient.model_validate(dict(patient_of(match)))
    return PriorStudy(
        study_uid=text(match, "StudyInstanceUID"),
        patient=theirs,
        issuer=text(match, "IssuerOfPatientID")[:64],
        exam_date=date.fromisoformat(text(match, "StudyDate")),
        description=text(match, "StudyDescription")[:64],
        images=int(text(match, "NumberOfStudyRelatedInstances") or 0) or None,
        differs=not (theirs.may_be(patient) and any(map(theirs.has_id, ids))),
    )
