"""Making one finished exam out of files."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from shared import facts
from shared.cases import Case
from shared.errors import InputError
from shared.facts import Details, Presence
from shared.files import find_files, read_source
from shared.patients import Patient
from shared.pictures import MAX_IMAGES
from shared.views import STANDARD_VIEWS
from spoke.clinic import Clinic
from spoke.films import Film


@dataclass(frozen=True)
class Typed:
    """What the technologist gave beside the files. It fills gaps in their tags, and may not contradict them."""

    patient_id: str | None = None
    patient_name: str | None = None
    birth_date: date | None = None
    pixel_size_mm: float | None = None
    presence: Presence = Presence.WAITING
    with_cad: bool = True
    confirmed: bool = False


def queue_files(clinic: Clinic, paths: Sequence[Path], typed: Typed) -> Case:
    """All of the files are queued, or none is."""
    files = find_files(paths)
    if len(files) > MAX_IMAGES:
        raise InputError(
            f"{paths[0]} comes to {len(files)} images, and a case takes {MAX_IMAGES}. Send one exam at a time."
        )
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        readings = [
            pool.submit(lambda file: clinic.store.keep(read_source(file, typed.pixel_size_mm)), file)
            for file in files
        ]
    try:
        films = _for_presentation([reading.result() for reading in readings])
        patient = _patient(films, typed)
        _check_one_folder(films)
        details, films = _date_films(patient, films)
        opened = facts.Opened(details=details, presence=typed.presence)
        return clinic.exams.open(
            opened, films, finished=True, with_cad=typed.with_cad, confirmed=typed.confirmed
        )
    finally:
        with clinic.database.write() as connection:
            for film in (reading.result() for reading in readings if not reading.exception()):
                clinic.store.discard(connection, film.image.pixels_sha256, film.header_sha256)


def _for_presentation(films: list[Film]) -> list[Film]:
    """Less raw images that have a processed twin, in hanging order."""
    shown = {(film.image.label, film.exam_date) for film in films if not film.for_processing}
    kept = [
        film for film in films if not (film.for_processing and (film.image.label, film.exam_date) in shown)
    ]
    order = {label: position for position, label in enumerate(STANDARD_VIEWS)}
    return sorted(kept, key=lambda film: order.get(film.image.label, len(order)))


def _patient(films: list[Film], typed: Typed) -> Patient:
    """Whether the films agree with the result is checked as they join the case."""
    tagged = [film.patient for film in films if film.patient]
    patient_id = (typed.patient_id or "").strip() or next((patient.id for patient in tagged), None)
    if not patient_id:
        raise InputError(f"{films[0].name} does not say whose it is. Pass --patient-id.")
    return Patient(
        id=patient_id,
        name=typed.patient_name or next((patient.name for patient in tagged if patient.name), ""),
        birth_date=typed.birth_date
        or next((patient.birth_date for patient in tagged if patient.birth_date), None),
    )


def _check_one_folder(films: list[Film]) -> None:
    """Plain files name no patient. The same view in two folders is most likely two women's."""
    first: dict[object, Film] = {}
    for film in (film for film in films if not film.patient):
        other = first.setdefault(film.image.label, film)
        if Path(other.name).resolve().parent != Path(film.name).resolve().parent:
            raise InputError(f"{other.name} and {film.name} look like two exams. Send one at a time.")


def _date_films(patient: Patient, films: list[Film]) -> tuple[Details, list[Film]]:
    """The latest study is the exam, and earlier ones are its priors. Undated films are the exam's."""
    undated = {film.image.label for film in films if not film.exam_date}
    dated = [film.exam_date for film in films if film.exam_date]
    repeats_undated = any(film.exam_date and film.image.label in undated for film in films)
    exam_date = max([*dated, date.today()] if repeats_undated or not dated else dated)
    films = [
        film.changed(prior_date=film.exam_date) if film.exam_date and film.exam_date < exam_date else film
        for film in films
    ]
    study = next(
        (film.image.provenance for film in films if film.image.provenance and not film.image.prior_date), None
    )
    study_fields = {"study_uid": study.study_uid, "accession": study.accession} if study else {}
    return Details.model_validate({"patient": patient, "exam_date": exam_date, **study_fields}), films
