"""Finding a patient's earlier exams in a PACS, and fetching one that a reader has confirmed as hers."""

import contextlib
import re
from collections.abc import Iterator
from datetime import date
from functools import partial

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import build_context, build_role, evt

from hub.admin import outside
from hub.centre import Hub
from hub.gateway import receiving
from hub.gateway.filing import Importer, confirmed_case
from hub.gateway.finding import FIND, FIND_S, literal, matches, patient_of, study_query
from hub.gateway.orders import PriorTask, prior_source
from hub.gateway.peers import associated, require_success
from hub.jobs import ClaimedJob
from hub.settings import Pacs
from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.patients import Patient
from shared.dicom import scp
from shared.dicom.common_modules import dataset_of
from shared.dicom.values import text
from shared.errors import RefusedError, UnreachableError
from shared.wire.api import PriorStudy

MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{n}") for n in (2, 3))  # Study Root, PS3.4 C.6.2.3
_CANCEL = 0xC000  # C-STORE has no status of its own for this
_UNKNOWN_DESTINATION = 0xA801  # PS3.4 C.4.2.1.5


def find(hub: Hub, name: str, case: Case) -> list[PriorStudy]:
    """Return the patient's earlier exams in a PACS, and those that may be, newest first.

    Patient ids are per site, so the hospital may know the patient by another, and this id may be someone else's.
    """
    pacs = prior_source(hub, name)
    with hub.database.read() as connection:
        prefix = outside.prefix_of(connection, name, case.site)
    patient, found = case.details.patient, {}
    with associated(hub.settings.dicom, pacs, [build_context(FIND)], FIND_S) as association:
        for query in _queries(patient, prefix):
            for match in matches(pacs, association, query):
                # Without an id or a date, an exam can be neither confirmed nor hung.
                with contextlib.suppress(ValueError):
                    if (study := _study(match, patient, prefix)).exam_date < case.details.exam_date:
                        found[study.study_uid] = study
    return sorted(found.values(), key=lambda study: study.exam_date, reverse=True)


def retrieve(hub: Hub, name: str, importer: Importer, job: ClaimedJob) -> str:
    pacs, study = hub.settings.dicom.pacs[name], PriorTask.model_validate_json(job.record).study
    with hub.database.read() as connection:
        confirmed_case(connection, job)
    # A series at a time: some PACS give up at the first object that the hub does not take, such as a report.
    finals = []

    def added() -> int:
        with hub.database.read() as connection:
            images = confirmed_case(connection, job).live_images
        count = sum(bool(each.provenance and each.provenance.study_uid == study.study_uid) for each in images)
        job.stop_if_cancelled(f"Added {formatting.count(count, 'image')}.")
        return count

    for query in _series_of(hub, pacs, study):
        added()
        finals.append(
            _get(hub, pacs, query, importer, job) if pacs.priors == "get" else _move(hub, pacs, query)
        )
    count = added()
    for final in finals:
        if not count or "Status" not in final:
            require_success(pacs, final)
    if not count:
        raise RefusedError("That exam holds no mammogram of the confirmed patient that the hub can use.")
    is_whole = count >= (study.images or 0) and all(final.Status == scp.SUCCESS for final in finals)
    return f"Added {formatting.count(count, 'image')}.{'' if is_whole else ' The rest of the exam was left out.'}"


def _series_of(hub: Hub, pacs: Pacs, study: PriorStudy) -> list[Dataset]:
    """A query for each."""

    def query(series_uid: str) -> Dataset:
        return dataset_of(
            QueryRetrieveLevel="SERIES", StudyInstanceUID=study.study_uid, SeriesInstanceUID=series_uid
        )

    with associated(hub.settings.dicom, pacs, [build_context(FIND)]) as association:
        return [query(match.SeriesInstanceUID) for match in matches(pacs, association, query(""))]


def _get(hub: Hub, pacs: Pacs, query: Dataset, importer: Importer, job: ClaimedJob) -> Dataset:
    answers = []

    def store(event: evt.Event) -> Dataset:
        if job.is_cancelled():
            return dataset_of(Status=_CANCEL)
        answers.append(receiving.answer(event, partial(importer.add_prior, pacs, job)))
        return answers[-1]

    # The PACS picks one syntax a context, so each compressed one has its own and need not be converted.
    offers = [each for each in scp.SYNTAXES if each != uid.ExplicitVRBigEndian]
    contexts = [build_context(kind, offer) for kind in scp.IMAGE_CLASSES for offer in offers]
    roles = [build_role(kind, scp_role=True) for kind in scp.IMAGE_CLASSES]
    options = {"ext_neg": roles, "evt_handlers": [(evt.EVT_C_STORE, store)]}
    with associated(hub.settings.dicom, pacs, [build_context(GET), *contexts], **options) as association:  # type: ignore[arg-type]
        if all(each.abstract_syntax != GET for each in association.accepted_contexts):
            raise RefusedError(f'{pacs.ae_title} does not support C-GET. Set priors = "move" for it.')
        *_, (final, _) = association.send_c_get(query, GET)
    for each in answers:
        if each.Status == scp.OUT_OF_RESOURCES:
            raise UnreachableError(each.ErrorComment)
    return final


def _move(hub: Hub, pacs: Pacs, query: Dataset) -> Dataset:
    """The images come to the receiver of whichever hub the PACS knows by the AE title."""
    title = hub.settings.dicom.ae_title
    with associated(hub.settings.dicom, pacs, [build_context(MOVE)]) as association:
        *_, (final, _) = association.send_c_move(query, title, MOVE)
    if final.get("Status") == _UNKNOWN_DESTINATION:
        raise UnreachableError(f"{pacs.ae_title} does not know where {title} is. Add it there.")
    return final


def _queries(patient: Patient, prefix: str) -> Iterator[Dataset]:
    searches = [{"PatientID": literal(each + patient.id)} for each in dict.fromkeys(["", prefix])]
    if patient.birth_date and (words := re.findall(r"[^\s,^=]{2,}", patient.name)):
        # A typed name may have the family name at either end.
        names = words[:1] if re.search("[,^]", patient.name) else dict.fromkeys([words[0], words[-1]])
        born = f"{patient.birth_date:%Y%m%d}"
        searches += [{"PatientName": f"{literal(name)[:63]}*", "PatientBirthDate": born} for name in names]
    for search in searches:
        yield study_query(ModalitiesInStudy="MG", **search)


def _study(match: Dataset, patient: Patient, prefix: str) -> PriorStudy:
    theirs = Patient.model_validate(dict(patient_of(match)))
    return PriorStudy(
        study_uid=text(match, "StudyInstanceUID"),
        patient=theirs,
        issuer=text(match, "IssuerOfPatientID")[:64],
        exam_date=date.fromisoformat(text(match, "StudyDate")),
        description=text(match, "StudyDescription")[:64],
        images=int(text(match, "NumberOfStudyRelatedInstances") or 0) or None,
        differs=not (
            theirs.may_be(patient) and any(theirs.has_id(each + patient.id) for each in ("", prefix))
        ),
    )
