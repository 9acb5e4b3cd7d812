"""Turning `admit`'s answers into the events that put images in a case. An exam's images all go to one case."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from itertools import combinations

from shared.cases import events
from shared.cases.admission import (
    AdmissionError,
    Ask,
    Doubt,
    Join,
    NewCase,
    OfferedImage,
    OnFile,
    Prior,
    Refuse,
    Statement,
    admit,
    check_patient,
)
from shared.cases.case import Case
from shared.cases.events import ClinicPayload, Details, Event, Opened, Origin, Presence
from shared.imaging.film_check import FilmWarning
from shared.imaging.pictures import Image
from shared.record import new_id

_NO_SITE = "0" * 16


@dataclass
class Intake:
    """What to log so that images join a case."""

    case: Case
    """As the events will leave it."""
    events: list[ClinicPayload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why an image was left out, for the person who offered it."""

    @property
    def images(self) -> list[Image]:
        """Those that are new to the case."""
        return [each.image for each in self.events if isinstance(each, events.ImageAdded)]

    @classmethod
    def opening(cls, opened: Opened) -> "Intake":
        return cls(Case.open(_event(new_id(), opened)), [opened])

    @classmethod
    def joining(cls, case: Case) -> "Intake":
        return cls(case.model_copy(deep=True))

    def log(self, fact: ClinicPayload) -> None:
        self.events.append(fact)
        self.case.apply(_event(self.case.id, fact))

    def take(self, offer: OfferedImage, image: Image) -> None:
        """Add an image. What its file adds to the patient's details is kept, so the next file is held against it."""
        known = self.case.details.patient
        if offer.patient and not offer.patient.conflicts_with(known):
            self.complete(patient=known.completed_by(offer.patient))
        self.log(events.ImageAdded(image=image))

    def complete(self, **more: object) -> None:
        before = self.case.details
        if (details := before.model_copy(update=more)) != before:
            self.log(events.Corrected(details=details, before=before, same_patient=True))


def take_image(offer: OfferedImage, on_file: Sequence[Case], today: date, may_wait: bool = True) -> Intake:
    """Return the intake of an image that came by itself, or raise AdmissionError.

    `may_wait` is False where no patient ever waits for the answer.
    """
    outcome = admit(offer, on_file, today)
    if isinstance(outcome, Refuse):
        raise AdmissionError(outcome, offer.image.id)
    if isinstance(outcome, NewCase):
        details = Details.of_study(outcome.patient, outcome.exam_date, offer.image.provenance)
        presence = Presence.WAITING if may_wait and outcome.exam_date >= today else Presence.NOT_URGENT
        intake = Intake.opening(Opened(details=details, presence=presence))
    else:
        intake = Intake.joining(outcome.case)
    if not isinstance(outcome, OnFile):
        intake.take(offer, outcome.image)
    return intake


def take_exam(
    opened: Opened, offers: Sequence[OfferedImage], on_file: Sequence[Case], today: date, said: Statement
) -> Intake:
    """Return the intake of images that a person gave as one exam of a patient, or raise AdmissionError.

    They rejoin a case that has one of them, or that every one of them would join by itself. Otherwise they start one.
    """
    details = opened.details
    if question := check_patient(details.patient, on_file, said.confirmed):
        raise AdmissionError(question)
    # Only the case is chosen here. `take_more` asks about each film.
    choosing = replace(said, patient=details.patient, confirmed=said.confirmed | {Doubt.WITHDRAWN})
    views = [each for each in offers if not (each.image.prior_date or each.for_processing)]
    outcomes = {each.image.id: admit(each, on_file, details.exam_date, choosing) for each in views}
    for image_id, outcome in outcomes.items():
        if isinstance(outcome, Refuse):
            raise AdmissionError(outcome, image_id)
    holding = [each.case for each in outcomes.values() if isinstance(each, OnFile)]
    joined = [each.case for each in outcomes.values() if isinstance(each, Join)]
    if holding or (joined and len(joined) == len(outcomes) and all(case is joined[0] for case in joined)):
        intake = Intake.joining([*holding, *joined][0])
        typed = details.model_dump(include={"history", "phone"}, exclude_defaults=True)
        intake.complete(
            patient=intake.case.details.patient.completed_by(details.patient),
            **{name: getattr(details, name) for name, value in typed.items() if value},
        )
        if not holding and opened.presence is not intake.case.presence:
            intake.log(events.PresenceChanged(presence=opened.presence))
    else:
        intake = Intake.opening(opened)
        reasoned = {image_id: each.image for image_id, each in outcomes.items() if isinstance(each, NewCase)}
        offers = [replace(each, image=reasoned.get(each.image.id, each.image)) for each in offers]
    # Sending a withdrawn film by name is a choice. Sending its folder again, with films that are on file, is not.
    if not (said.in_window or holding):
        said = replace(said, confirmed=choosing.confirmed)
    return take_more(intake, offers, on_file, today, said)


def take_more(
    intake: Intake, offers: Sequence[OfferedImage], on_file: Sequence[Case], today: date, said: Statement
) -> Intake:
    """Add images that a person has put in this case, or raise AdmissionError."""
    cases = [intake.case, *(case for case in on_file if case.id != intake.case.id)]
    doubled = _same_films(offers, said)
    # Images that say the least about themselves come last, to be held against the others.
    for offer in sorted(
        offers, key=lambda each: (each.for_processing, bool(each.study_uid and not each.exam_date))
    ):
        its = replace(said, case=intake.case.id)
        if offer.image.id in doubled:
            its = replace(its, confirmed=said.confirmed | {Doubt.SAME_FILM})
            offer = _changed(offer, overruled=(*offer.image.overruled, FilmWarning.SAME_FILM))
        if not said.in_window and any(
            (each.label, each.kind, each.prior_date) == (offer.image.label, offer.image.kind, None)
            and each.pixels_sha256 != offer.image.pixels_sha256
            for each in intake.images
        ):
            offer = _changed(
                offer, repeat_reason=offer.image.repeat_reason or "Sent together with the first."
            )
        outcome = admit(offer, cases, today, its)
        if isinstance(outcome, Join | Prior):
            intake.take(offer, outcome.image)
        elif isinstance(outcome, Refuse):
            is_spare = outcome.doubt is Doubt.RAW or (outcome.doubt, type(outcome)) == (Doubt.WITHDRAWN, Ask)
            if said.in_window or not (is_spare and intake.case.current_images):
                raise AdmissionError(outcome, offer.image.id)
            intake.notes.append(outcome.why)
    return intake


def _same_films(offers: Sequence[OfferedImage], said: Statement) -> set[str]:
    """The images that share their pixels with one of another label. With a window, the person is asked."""
    doubled = set()
    for one, other in combinations(offers, 2):
        if one.image.pixels_sha256 == other.image.pixels_sha256 and one.image.label != other.image.label:
            if said.in_window and Doubt.SAME_FILM not in said.confirmed:
                why = f"{one.image.label} and {other.image.label} are the same film."
                raise AdmissionError(Ask(Doubt.SAME_FILM, why), other.image.id)
            doubled |= {one.image.id, other.image.id}
    return doubled


def _changed(offer: OfferedImage, **fields: object) -> OfferedImage:
    return replace(offer, image=offer.image.model_copy(update=fields))


def _event(case_id: str, fact: ClinicPayload) -> Event:
    return Event(
        id=new_id(), at=datetime.now(UTC), site=_NO_SITE, case=case_id, origin=Origin.CLINIC, fact=fact
    )
