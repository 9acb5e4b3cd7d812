"""Asking a Modality Worklist server for the day's appointments (PS3.4 annex K)."""

import re
from contextlib import suppress
from datetime import date, time

from pydantic import ValidationError
from pydicom.dataset import Dataset
from pynetdicom import build_context
from pynetdicom.sop_class import ModalityWorklistInformationFind

from shared.dicom.common_modules import dataset_of, format_date
from shared.dicom.mending import mend
from shared.dicom.scu import Requestor, require_success
from shared.dicom.tls import Keyring
from shared.dicom.values import day, items, term, text
from shared.errors import InputError
from shared.files.dicom import read_patient, read_uid
from shared.record import explain
from spoke.clinic import Clinic
from spoke.settings import WorklistServer
from spoke.sources.appointments import Appointment

_ANSWER_S = 20  # a patient is at the desk


def ask_worklist_server(clinic: Clinic, server: WorklistServer) -> list[Appointment]:
    """Return the server's entries for today. A list that it cuts short is an error, not a shorter list."""
    requestor = Requestor(clinic.settings.ae_title, Keyring(clinic.folder, clinic.settings.tls))
    model, entries = ModalityWorklistInformationFind, []
    with requestor.associated(server, [build_context(model)], _ANSWER_S) as association:
        for status, entry in association.send_c_find(_query(server), model):
            require_success(server, status)
            if entry is not None:
                entries.append(entry)
    try:
        return [found for entry in entries if (found := _appointment(entry, server))]
    except ValidationError as error:
        raise InputError(f"An entry from {server.ae_title} cannot be used ({explain(error)}).") from None


def _query(server: WorklistServer) -> Dataset:
    step = dataset_of(
        Modality=server.modality,
        ScheduledStationAETitle=server.station or "",
        ScheduledProcedureStepStartDate=format_date(date.today()),
        ScheduledProcedureStepStartTime="",
        ScheduledProcedureStepDescription="",
    )
    wanted = """
        PatientID PatientName PatientBirthDate PatientTelephoneNumbers AccessionNumber StudyInstanceUID
        RequestedProcedureDescription
    """
    return dataset_of(ScheduledProcedureStepSequence=[step], **dict.fromkeys(wanted.split(), ""))


def _appointment(entry: Dataset, server: WorklistServer) -> Appointment | None:
    """None for another day's or another modality's: some servers match only some keys."""
    mend(entry, server.character_set)
    steps = [
        step
        for step in items(entry, "ScheduledProcedureStepSequence") or [Dataset()]
        if day(step, "ScheduledProcedureStepStartDate") in (None, date.today())
        and (not server.modality or term(step, "Modality") in ("", server.modality))
    ]
    if not (steps and (patient := read_patient(entry))):
        return None
    described = text(steps[0], "ScheduledProcedureStepDescription")
    return Appointment(
        patient=patient,
        accession=text(entry, "AccessionNumber")[:16],
        study_uid=read_uid(entry, "StudyInstanceUID"),
        phone=text(entry, "PatientTelephoneNumbers")[:64],
        starts=_time(text(steps[0], "ScheduledProcedureStepStartTime")),
        procedure=(described or text(entry, "RequestedProcedureDescription"))[:200],
    )


def _time(written: str) -> time | None:
    with suppress(ValueError):
        return time.fromisoformat(re.sub(r":|\..*", "", written))
    return None
