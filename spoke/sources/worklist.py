"""The Modality Worklist that the spoke serves to the clinic's unit (PS3.4 annex K).

Each entry is for today, at whichever unit asks.
"""

import logging
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time

import sqlalchemy as sa
from pydicom.dataset import Dataset

from shared.cases.case import Case
from shared.cases.follow_up import FollowUpKind
from shared.cases.states import State
from shared.dicom import identity
from shared.dicom.carried import fitted
from shared.dicom.common_modules import dataset_of, format_date, person_name
from shared.dicom.matching import answer_to
from shared.dicom.uids import derived_uid
from shared.dicom.values import items, term, text
from shared.errors import InputError
from shared.wire.protocol import sha256
from spoke.clinic import Clinic
from spoke.sources.appointments import Appointment, tabled_appointments
from spoke.store.outbox import IS_ELSEWHERE
from spoke.tables import cases

_MODALITIES = ("MG", "CR", "DX")  # a plate reader asks for one of the last two

logger = logging.getLogger(__name__)


def find_entries(clinic: Clinic, query: Dataset, caller: str) -> Iterator[Dataset]:
    """Yield the answers to a unit's query."""
    step = next(iter(items(query, "ScheduledProcedureStepSequence")), Dataset())
    modality = next((each for each in _MODALITIES if each == term(step, "Modality")), _MODALITIES[0])
    station = text(step, "ScheduledStationAETitle")  # a unit may ask under another title than it calls from
    if not station or set(station) & set("*?/"):
        station = caller
    for key, appointment in _expected(clinic):
        if answer := answer_to(query, _entry(key, appointment, modality, station)):
            yield answer


def _expected(clinic: Clinic) -> Iterator[tuple[str, Appointment]]:
    """The cases that want a view, then the table's patients who have no case today. Each has a lasting key."""
    today = date.today()
    is_todays = cases.c.opened_at >= datetime.combine(today, time.min).timestamp()
    query = sa.select(cases.c.record).where(cases.c.unsettled | is_todays, IS_ELSEWHERE.is_not(True))
    with clinic.database.read() as connection:
        records = connection.scalars(query.order_by(cases.c.number)).all()
    standing = [case for case in map(Case.model_validate_json, records) if case.state is not State.WITHDRAWN]
    for case in standing:
        if views := _views_to_take(case, today):
            yield case.id, _visit(case, views, today)
    came = {case.details.patient.id.casefold() for case in standing if case.details.exam_date == today}
    try:
        booked = tabled_appointments(clinic)
    except InputError:  # it must not hide the patients who are waiting
        logger.warning("The table of appointments cannot be read. `spoke check` says why.")
        return
    for appointment in booked:
        if appointment.patient.id.casefold() not in came:
            named = f"{clinic.folder.resolve()} {today} {appointment.patient} {appointment.accession}"
            yield sha256(named.encode(errors="replace"))[:16], appointment


def _views_to_take(case: Case, today: date) -> list[str]:
    """Those that a reader has asked for, and those that today's unfinished exam lacks."""
    views = [f"{view} again" if view in case.retakes else str(view) for view in case.wanted]
    if any(item.kind is FollowUpKind.VIEW and not (item.view or item.voided) for item in case.open_items):
        views.append("more views")
    if case.details.exam_date == today and not (case.finished or case.verdicts):
        views += map(str, case.unexplained_views)
    return list(dict.fromkeys(views))


def _visit(case: Case, views: Sequence[str], today: date) -> Appointment:
    """Views of another day are another study, since a study has one date."""
    first = next(iter(case.current_images), None)
    study = identity.study_uid(case, first)
    return Appointment(
        patient=case.details.patient,
        accession=case.details.accession,
        study_uid=study if case.details.exam_date == today else derived_uid(study, "return", today),
        procedure=", ".join(views)[:200],
    )


def _entry(key: str, appointment: Appointment, modality: str, station: str) -> Dataset:
    patient = appointment.patient
    procedure = appointment.procedure or "Mammography"
    described = procedure if len(procedure.encode()) <= 64 else f"{fitted(procedure, 61)}..."
    step = dataset_of(
        ScheduledStationAETitle=station,
        ScheduledProcedureStepStartDate=format_date(date.today()),
        ScheduledProcedureStepStartTime=f"{appointment.starts or datetime.now():%H%M%S}",
        Modality=modality,
        ScheduledProcedureStepDescription=described,
        CommentsOnTheScheduledProcedureStep=procedure,
        ScheduledProcedureStepID=key,
        ScheduledProcedureStepStatus="SCHEDULED",
    )
    # A unit copies the request's description into its images, where a view's name could be taken for theirs.
    return dataset_of(
        PatientID=patient.id,
        PatientName=person_name(patient.name),
        PatientBirthDate=format_date(patient.birth_date),
        AccessionNumber=appointment.accession,
        StudyInstanceUID=appointment.study_uid or derived_uid(key, "appointment"),
        RequestedProcedureID=key,
        RequestedProcedureDescription="Mammography",
        ScheduledProcedureStepSequence=[step],
    )
