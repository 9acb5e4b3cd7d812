"""Making one finished exam out of files."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import combinations, permutations
from pathlib import Path

from shared.cases import events
from shared.cases.admission import RECALL_DAYS, Doubt
from shared.cases.case import Case
from shared.cases.events import Details, Presence
from shared.cases.patients import Patient, tidy
from shared.errors import InputError, RefusedError
from shared.files import NotAViewError, find_files, read_source
from shared.imaging.kinds import ImageKind
from shared.imaging.pictures import MAX_IMAGES
from shared.imaging.views import STANDARD_VIEWS, read_name
from spoke.clinic import Clinic
from spoke.encoding.documents import read_document
from spoke.intake.companions import take_companion
from spoke.intake.paperwork import attach
from spoke.store.originals import StoredImage


@dataclass(frozen=True)
class SendOptions:
    """What the technologist gave beside the files. It fills gaps in their tags, and may not contradict them."""

    patient_id: str | None = None
    patient_name: str | None = None
    birth_date: date | None = None
    pixel_size_mm: float | None = None
    presence: Presence = Presence.WAITING
    with_cad: bool = True
    confirmed: frozenset[Doubt] = frozenset()
    repeat_reason: str = ""


def queue_files(
    clinic: Clinic,
    paths: Sequence[Path],
    typed: SendOptions,
    report: Callable[[str], object] = lambda _: None,
) -> Case:
    """Queue files as one finished exam: all of its views, or none. `report` is told of each file that is left out."""
    others: list[NotAViewError] = []
    files = find_files(paths, MAX_IMAGES, others.append)
    ratio = clinic.ratio()

    def keep(file: Path) -> StoredImage:
        return clinic.store.keep(read_source(file, typed.pixel_size_mm, clinic.settings.files), ratio)

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        readings = [pool.submit(keep, file) for file in files]
    try:
        films = [reading.result() for reading in readings]
        _check_one_exam([film for film in films if not film.patient])
        case = queue_exam(clinic, films, typed, report)
    finally:
        with clinic.database.write() as connection:
            for film in (reading.result() for reading in readings if not reading.exception()):
                clinic.store.discard(connection, film.image.pixels_sha256, film.header_sha256)
    for other in others:
        try:
            if other.path and take_companion(clinic, other, other.path, clinic.settings.files.character_set):
                continue
            if other.kind is not ImageKind.DOCUMENT or other.path is None:
                raise other
            document = read_document(other.path, clinic.settings.files.character_set)
            case = attach(clinic, case, document, other.path)
        except (InputError, RefusedError) as error:
            report(str(error))
    return case


def queue_exam(
    clinic: Clinic, films: Sequence[StoredImage], typed: SendOptions, report: Callable[[str], object]
) -> Case:
    """Queue stored images as one finished exam, whose patient and date come from their tags and from `typed`."""
    order = {label: position for position, label in enumerate(STANDARD_VIEWS)}
    hung = sorted(films, key=lambda film: (order.get(film.image.label, len(order)), film.image.kind.rank))
    details, dated = _date_films(_patient(hung, typed), hung)
    return clinic.exams.open(
        events.Opened(details=details, presence=typed.presence),
        [film.changed(repeat_reason=typed.repeat_reason) for film in dated],
        finished=True,
        with_cad=typed.with_cad,
        confirmed=typed.confirmed,
        report=report,
    )


def _patient(films: list[StoredImage], typed: SendOptions) -> Patient:
    """Whether the films agree with the result is checked as they join the case."""
    for one, other in combinations(films, 2):
        if one.patient and other.patient and one.patient.conflicts_with(other.patient):
            raise InputError(
                f"{one.name} is of patient {one.patient}, and {other.name} is of patient {other.patient}. "
                "A case is one patient's."
            )
    tagged = [film.patient for film in films if film.patient]
    patient_id = tidy(typed.patient_id or "") or next((patient.id for patient in tagged if patient.id), "")
    if not patient_id:
        raise InputError(f"{films[0].name} does not say whose it is. Pass --patient-id.")
    return Patient(
        id=patient_id,
        name=tidy(typed.patient_name or "") or next((patient.name for patient in tagged if patient.name), ""),
        birth_date=typed.birth_date
        or next((patient.birth_date for patient in tagged if patient.birth_date), None),
    )


def _check_one_exam(films: list[StoredImage]) -> None:
    """Plain files name no patient. A view that repeats in another folder or series is most likely another woman's."""
    series = [_series(Path(film.name)) for film in films]
    for (one, ones), (other, others) in permutations(zip(films, series, strict=True), 2):
        apart = Path(one.name).resolve().parent != Path(other.name).resolve().parent
        unrelated = series.count(ones) > 1 and ones - others and others - ones
        if one.image.label == other.image.label and (apart or unrelated):
            raise InputError(f"{one.name} and {other.name} look like two exams. Send one at a time.")


def _series(path: Path) -> set[str]:
    """The words of a file's name, less its label and a count such as the 2 of a retake."""
    words = re.findall(r"[^\W_]+", path.stem.casefold())
    return {w for w in words if not re.fullmatch(r"\d\d?|[lr]", w) and not any(read_name(w))}


def _date_films(patient: Patient, films: list[StoredImage]) -> tuple[Details, list[StoredImage]]:
    """The latest study is the exam, and earlier ones are its priors.

    Plain files have no date. They are today's, unless they only add views to a study of the last weeks.
    """
    today = date.today()
    plain = {film.image.label for film in films if not (film.exam_date or film.study_uid)}
    exam_date = max((film.exam_date for film in films if film.exam_date), default=today)
    repeats_plain = any(film.exam_date and film.image.label in plain for film in films)
    if repeats_plain or (plain and today - exam_date >= timedelta(RECALL_DAYS)):
        exam_date = max(exam_date, today)
    films = [
        film.changed(prior_date=film.exam_date) if film.exam_date and film.exam_date < exam_date else film
        for film in films
    ]
    studies = (film for film in films if film.study_uid and not film.image.prior_date)
    first = min(studies, key=lambda film: not film.exam_date, default=None)
    return Details.of_study(patient, exam_date, first.image.provenance if first else None), films
