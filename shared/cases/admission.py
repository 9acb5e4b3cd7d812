"""The one set of rules for taking an image in, whichever door it comes by.

`admit` is a pure function from an image, the cases on file and what a person has said, to where the image goes.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from enum import StrEnum

from shared.cases.case import Case
from shared.cases.follow_up import FollowUpKind
from shared.cases.patients import Identity, Patient, bare_id
from shared.cases.states import State
from shared.errors import InputError
from shared.imaging.pictures import Image
from shared.imaging.views import STANDARD_VIEWS, ViewLabel

RECALL_DAYS = 30
"""An image joins an earlier exam by itself only if that exam is younger than this."""
_UNIT_REPEAT = "Taken again at the unit, in the same visit."
_SECOND_EXAM = "A second exam of this patient on the same day."


class Doubt(StrEnum):
    """Why an image is not simply taken. Each value names no patient, and fits a C-STORE answer's 64 characters."""

    NO_PATIENT = "The image has no Patient ID."
    NO_DATE = "The image has no date."
    RAW = "The image is FOR PROCESSING. Send the one FOR PRESENTATION."
    KNOWN_PATIENT = "That id is on file with another name or birth date."
    LIKE_ID = "The patient seems to be on file under a like id."
    OTHER_PATIENT = "The image is of another patient than its case."
    SENT_BEFORE = "That image is on file under another patient."
    OTHER_LABEL = "That image is on file as another view."
    OTHER_VISIT = "The image seems to be of another visit."
    CORRECTED = "Its exam was corrected to another patient."
    WITHDRAWN = "That image was withdrawn."
    REPEATED_VIEW = "The exam has that view already."
    SAME_FILM = "One film is given as two views."
    MIRRORED = "The film fits its label only mirrored."


@dataclass(frozen=True)
class OfferedImage:
    """An image at a door, with what its file says."""

    name: str
    """What to call it in a message, such as its file's path."""
    image: Image
    """A person may have set its `prior_date`, `replaces`, `repeat_reason` or `face_down`."""
    patient: Identity | None = None
    exam_date: date | None = None
    for_processing: bool = False

    @property
    def study_uid(self) -> str:
        return self.image.provenance.study_uid if self.image.provenance else ""


@dataclass(frozen=True)
class Statement:
    """What a person has said about an image. For one that came by itself, it is empty."""

    patient: Patient | None = None
    case: str | None = None
    """The case that it is to join."""
    confirmed: frozenset[Doubt] = frozenset()
    """Questions that were put, and answered "that is right"."""
    in_window: bool = False
    """The person can be shown the film. Otherwise a doubt about how it lies is left to the reader."""


@dataclass(frozen=True)
class Join:
    """The image is a view of this case."""

    case: Case
    image: Image
    """With what it replaces, or why it repeats a view."""


@dataclass(frozen=True)
class Prior:
    """The image is an earlier film, to compare this case with."""

    case: Case
    image: Image


@dataclass(frozen=True)
class NewCase:
    """The image starts a case."""

    patient: Patient
    exam_date: date
    image: Image


@dataclass(frozen=True)
class OnFile:
    """This case has the image already, or its processed twin."""

    case: Case


@dataclass(frozen=True)
class Refuse:
    """The image cannot be taken, whatever a person says."""

    doubt: Doubt
    why: str
    """The whole reason, which may name patients and files."""


@dataclass(frozen=True)
class Ask(Refuse):
    """The image cannot be taken until a person has answered."""


Admission = Join | Prior | NewCase | OnFile | Ask | Refuse


class AdmissionError(InputError):
    """An image or a patient was not taken. If `can_confirm`, the same call succeeds with the doubt confirmed."""

    def __init__(self, outcome: Refuse, image_id: str | None = None) -> None:
        super().__init__(outcome.why)
        self.doubt, self.can_confirm, self.image_id = outcome.doubt, isinstance(outcome, Ask), image_id


def admit(
    offer: OfferedImage, on_file: Sequence[Case], today: date, said: Statement = Statement()
) -> Admission:
    """Return where an image goes. `on_file` holds the cases that `search_keys` finds, newest first.

    It settles whose the image is, whether it is on file, and which visit it is of, in that order.
    """
    named = next((case for case in on_file if case.id == said.case), None)
    patient = named.details.patient if named else said.patient or _stated_patient(offer, on_file)
    if patient is None:
        return Ask(Doubt.NO_PATIENT, f"{offer.name} does not say whose it is.")
    return (
        _check_owner(offer, patient, [named] if named else _standing(on_file))
        or _check_pixels(offer, patient, named, on_file, said)
        or (None if named else check_patient(patient, on_file, said.confirmed))
        or (
            _place_in(named, offer, today, said)
            if named
            else _find_visit(offer, patient, on_file, today, said)
        )
    )


def check_patient(patient: Patient, on_file: Sequence[Case], confirmed: frozenset[Doubt]) -> Ask | None:
    """Return the question to ask if this id is on file as another patient's, or this patient under a like id."""
    others = [case.details.patient for case in _standing(on_file)]
    known = [other for other in others if other.has_id(patient.id)]
    conflicts = [] if patient in known else [other for other in known if other.conflicts_with(patient)]
    if conflicts and Doubt.KNOWN_PATIENT not in confirmed:
        why = (
            f"This id is on file as {conflicts[0]}, not {patient}. Check the id, the name and the birth date."
        )
        return Ask(Doubt.KNOWN_PATIENT, why)
    for other in [] if known or Doubt.LIKE_ID in confirmed else others:
        if bare_id(other.id) == bare_id(patient.id) and other.may_be(patient):
            return Ask(
                Doubt.LIKE_ID, f"{other} is on file, and {patient} may be the same woman. Check the id."
            )
    return None


def search_keys(patients: Iterable[Identity | None] = (), images: Iterable[Image] = ()) -> set[str]:
    """Return the keys by which a case of these patients and images is filed and found. They are stored."""
    keys = {f"id {bare_id(patient.id)}" for patient in patients if patient and patient.id}
    for image in images:
        keys.add(f"pixels {image.pixels_sha256[:32]}")
        if image.provenance and image.provenance.study_uid and not image.prior_date:
            keys.add(f"study {image.provenance.study_uid}")
    return keys


def asks_for(case: Case, label: ViewLabel, taken_on: date) -> bool:
    """Return whether an exam is recent enough to take a later image, and still asks for this view."""
    free_choice = label not in STANDARD_VIEWS and any(
        item.kind is FollowUpKind.VIEW and not (item.view or item.voided) for item in case.open_items
    )
    is_recent = timedelta(0) <= taken_on - case.details.exam_date < timedelta(RECALL_DAYS)
    return is_recent and (label in case.wanted or free_choice)


def _stated_patient(offer: OfferedImage, on_file: Sequence[Case]) -> Patient | None:
    """The patient in the file's tags, with any typo that was mended in its study's case."""
    if not (offer.patient and offer.patient.id):
        return None
    for case in _standing(on_file):
        is_of_case = _has_study(case, offer) or _twins(case, offer)
        if is_of_case and any(not each.conflicts_with(offer.patient) for each in case.mended_patients):
            return case.details.patient
    return Patient.model_validate(dict(offer.patient))


def _check_owner(offer: OfferedImage, patient: Patient, cases: Sequence[Case]) -> Refuse | None:
    """A file's tags may contradict its patient only in the way that a person has corrected for its study."""
    stated = offer.patient
    if stated is None or not stated.conflicts_with(patient):
        return None
    for case in cases:
        was_corrected = any(not each.conflicts_with(stated) for each in case.earlier_patients)
        is_of_case = _has_study(case, offer) or _twins(case, offer)
        if was_corrected and is_of_case and not case.details.patient.conflicts_with(patient):
            return None
    why = f"{offer.name} is of patient {stated}, not {patient}. A case is one patient's."
    return Refuse(Doubt.OTHER_PATIENT, why)


def _check_pixels(
    offer: OfferedImage, patient: Patient, named: Case | None, on_file: Sequence[Case], said: Statement
) -> Admission | None:
    """A film has one patient, one visit and one label: those that a person last gave it."""
    by_itself = not (said.patient or named)
    for case in _standing(on_file):
        if not (twins := [image for image in _twins(case, offer) if image.id not in case.withdrawn]):
            continue
        owner = case.details.patient
        if by_itself and any(not each.conflicts_with(patient) for each in case.earlier_patients):
            return OnFile(case)
        if not owner.has_id(patient.id) or (
            owner.conflicts_with(patient) and Doubt.KNOWN_PATIENT not in said.confirmed
        ):
            why = f"{offer.name} was sent before, as patient {owner}. If that was wrong, correct or withdraw it there."
            return Refuse(Doubt.SENT_BEFORE, why)
        if named in (None, case):
            if outcome := _check_twins(offer, case, twins, named, said):
                return outcome
        elif named and not _prior_date(offer, named) and not (twins[0].prior_date and offer.exam_date):
            why = f"{offer.name} is on file as a film of {twins[0].prior_date or case.details.exam_date}."
            return Refuse(Doubt.OTHER_VISIT, f"{why} Add it as a prior, or withdraw it there first.")
    was_withdrawn = any(
        case.state is State.WITHDRAWN or image.id in case.withdrawn
        for case in on_file
        for image in _twins(case, offer)
    )
    if was_withdrawn and Doubt.WITHDRAWN not in said.confirmed:
        return Ask(Doubt.WITHDRAWN, f"{offer.name} was withdrawn. It comes back only if someone chooses it.")
    return None


def _check_twins(
    offer: OfferedImage, case: Case, twins: Sequence[Image], named: Case | None, said: Statement
) -> Admission | None:
    """The patient's case holds these pixels, under this label or another."""
    label = offer.image.label
    if said.patient and not named and offer.exam_date and all(image.prior_date for image in twins):
        return None  # a dated prior may be sent as an exam of its own
    if any(label in (image.label, *case.earlier_labels.get(image.id, ())) for image in twins):
        return OnFile(case)
    if Doubt.SAME_FILM in said.confirmed:
        return None
    return Refuse(
        Doubt.OTHER_LABEL, f"{offer.name} is in this case already as {twins[0].label}, not {label}."
    )


def _find_visit(
    offer: OfferedImage, patient: Patient, on_file: Sequence[Case], today: date, said: Statement
) -> Admission:
    """The exam of the image's study or day, else one that asks for it, else today's as a prior, else a new one."""
    cases = [
        case
        for case in _standing(on_file)
        if case.details.patient.has_id(patient.id) and not case.details.patient.conflicts_with(patient)
    ]
    for case in _standing(on_file):
        is_renamed = any(not each.conflicts_with(patient) for each in case.earlier_patients)
        if (
            _has_study(case, offer)
            and case not in cases
            and is_renamed
            and Doubt.CORRECTED not in said.confirmed
        ):
            why = f"{offer.name} is of an exam that was corrected to {case.details.patient}."
            return Ask(Doubt.CORRECTED, f"{why} Is it of {patient} all the same?")
    for case in cases:
        if _has_study(case, offer) and (
            offer.exam_date in (None, *case.exam_dates) or _is_companion(case, offer)
        ):
            return _view(case, offer, said)
    taken_on, label = offer.exam_date or today, offer.image.label
    unclosed = [case for case in cases if case.state is not State.CLOSED]
    same_day = [case for case in unclosed if case.details.exam_date == taken_on]
    is_undated = offer.study_uid and not offer.exam_date and Doubt.NO_DATE not in said.confirmed
    if is_undated and (same_day or not said.patient):
        return Ask(Doubt.NO_DATE, f"{offer.name} has no date. Is it of today's visit?")
    for case in same_day:
        if not (case.finished and _repeats(case, offer)):
            return _view(case, offer, said)
    for case in cases:
        if asks_for(case, label, taken_on):
            return _view(case, offer, said)
    for case in unclosed:
        if taken_on < case.details.exam_date and _is_in_hand(case, today):
            return _prior(case, offer, taken_on, said)
    image = offer.image
    if same_day and not image.repeat_reason:
        if said.in_window and not _is_tagged(offer):
            return _ask_about_repeat(patient, label)
        image = image.model_copy(update={"repeat_reason": _SECOND_EXAM})
    return _check_image(offer, said) or NewCase(patient, taken_on, image)


def _place_in(case: Case, offer: OfferedImage, today: date, said: Statement) -> Admission:
    """A person has chosen the case, so only the visit is left to check."""
    if case.state is State.WITHDRAWN:
        return Refuse(Doubt.WITHDRAWN, "That case was withdrawn. Start a new one.")
    if prior_date := _prior_date(offer, case):
        if prior_date >= case.details.exam_date:
            why = f"A prior is older than the exam, which is of {case.details.exam_date}."
            return Refuse(Doubt.OTHER_VISIT, why)
        return _prior(case, offer, prior_date, said)
    if offer.exam_date:
        is_of_visit = offer.exam_date in case.exam_dates or _is_companion(case, offer)
    else:
        is_of_visit = _has_study(case, offer) or _is_in_hand(case, today)
        studies = {_study_of(image) for image in case.current_images} - {""}
        if (
            offer.study_uid
            and studies
            and offer.study_uid not in studies
            and Doubt.NO_DATE not in said.confirmed
        ):
            why = f"{offer.name} has no date, and is of another study than the exam. Is it of this visit?"
            return Ask(Doubt.NO_DATE, why)
    taken_on = offer.exam_date or today
    if not (
        is_of_visit or asks_for(case, offer.image.label, taken_on) or Doubt.OTHER_VISIT in said.confirmed
    ):
        why = f"This exam is of {case.details.exam_date}, and does not ask for {offer.image.label} of {taken_on}."
        return Ask(Doubt.OTHER_VISIT, f"{why} Is it of this visit?")
    return _view(case, offer, said)


def _view(case: Case, offer: OfferedImage, said: Statement) -> Admission:
    """A view that the exam has already replaces it if a retake was ordered, and otherwise needs a reason."""
    image = offer.image
    if offer.for_processing and any(each.label == image.label for each in case.current_images):
        return OnFile(case)
    earlier = _repeats(case, offer)
    if earlier and image.label in case.retakes and not image.replaces:
        image = image.model_copy(update={"replaces": earlier[-1].id})
    elif earlier and image.label not in case.wanted and not image.repeat_reason:
        if not _is_tagged(offer):
            return _ask_about_repeat(case.details.patient, image.label)
        image = image.model_copy(update={"repeat_reason": _UNIT_REPEAT})
    return _check_image(offer, said) or Join(case, image)


def _ask_about_repeat(patient: Patient, label: ViewLabel) -> Ask:
    why = f"{patient}: She has these views already ({label}). Is this a new patient?"
    return Ask(Doubt.REPEATED_VIEW, f"{why} If not, give the reason for the repeat.")


def _is_tagged(offer: OfferedImage) -> bool:
    """Its file vouches for whose it is."""
    return bool(offer.patient and offer.patient.id)


def _prior(case: Case, offer: OfferedImage, taken_on: date, said: Statement) -> Admission:
    image = offer.image.model_copy(update={"prior_date": taken_on, "replaces": None})
    twins = [each for each in case.live_images if (each.label, each.prior_date) == (image.label, taken_on)]
    if offer.for_processing and twins:
        return OnFile(case)
    return _check_image(offer, said) or Prior(case, image)


def _check_image(offer: OfferedImage, said: Statement) -> Ask | Refuse | None:
    image = offer.image
    if offer.for_processing:
        return Refuse(Doubt.RAW, f"{offer.name} is a raw image, and its processed twin has not come.")
    if said.in_window and image.is_mirrored and not image.face_down:
        why = f"{offer.name} fits {image.label} only mirrored. Is it face down, or of the other side?"
        return Ask(Doubt.MIRRORED, why)
    return None


def _prior_date(offer: OfferedImage, case: Case) -> date | None:
    """The file's date if that is before the exam, and otherwise the date that a person gave it as a prior."""
    is_earlier = offer.exam_date and offer.exam_date < case.details.exam_date
    if is_earlier and not (_has_study(case, offer) and offer.exam_date in case.exam_dates):
        return offer.exam_date
    return offer.image.prior_date


def _repeats(case: Case, offer: OfferedImage) -> list[Image]:
    """The exam's images of the same view and kind."""
    return [
        each
        for each in case.current_images
        if (each.label, each.kind) == (offer.image.label, offer.image.kind)
    ]


def _is_companion(case: Case, offer: OfferedImage) -> bool:
    """Another kind of image, such as a synthetic one, of a view that joined the case from the same study."""
    label, kind = offer.image.label, offer.image.kind
    return bool(offer.study_uid) and any(
        (_study_of(each), each.label) == (offer.study_uid, label) and each.kind is not kind
        for each in case.current_images
    )


def _is_in_hand(case: Case, today: date) -> bool:
    """Opened today or, for an exam that runs past midnight or is digitized late, yesterday."""
    return case.details.exam_date >= today or today - case.opened_at.astimezone().date() <= timedelta(1)


def _has_study(case: Case, offer: OfferedImage) -> bool:
    studies = {
        case.details.study_uid,
        *(_study_of(image) for image in case.images.values() if not image.prior_date),
    }
    return bool(offer.study_uid) and offer.study_uid in studies


def _study_of(image: Image) -> str:
    return image.provenance.study_uid if image.provenance else ""


def _twins(case: Case, offer: OfferedImage) -> list[Image]:
    return [image for image in case.images.values() if image.pixels_sha256 == offer.image.pixels_sha256]


def _standing(cases: Iterable[Case]) -> list[Case]:
    return [case for case in cases if case.state is not State.WITHDRAWN]
