"""What a technologist does to a case. Each action is queued whole or not at all, online or not."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from shared.cases import events
from shared.cases.case import Case
from shared.cases.events import CadResult, CadState, ClinicPayload, Details, Presence
from shared.cases.patients import Patient, bare_id
from shared.cases.states import State
from shared.errors import InputError
from shared.imaging import layering
from shared.imaging.geometry import Orientation
from shared.imaging.pictures import Page
from shared.imaging.views import ViewLabel
from shared.record import new_id
from shared.runtime.database import Database
from spoke.encoding import compression
from spoke.encoding.job_runner import queue_layers
from spoke.settings import SpokeSettings
from spoke.store import case_store, jobs, outbox
from spoke.store.jobs import Task
from spoke.store.originals import OriginalStore, StoredImage
from spoke.store.state import LinkStatus
from spoke.tables import cases, films


class KnownPatientError(InputError):
    """The id is on file with another name or birth date. If that is meant, ask again with `confirmed`."""


class Exams:
    def __init__(self, database: Database, store: OriginalStore, settings: SpokeSettings) -> None:
        self._database, self._store, self._settings = database, store, settings

    def open(
        self,
        opened: events.Opened,
        new: Sequence[StoredImage] = (),
        actor: str = "",
        *,
        finished: bool = False,
        with_cad: bool = True,
        confirmed: bool = False,
    ) -> Case:
        """Start a case. Films, or a DICOM study, that are in one of this patient's cases rejoin that case."""
        with self._database.write() as connection:
            if not confirmed:
                _question(connection, opened.details.patient)
            case = _same_exam(connection, opened.details, new)
            if case is None:
                case = case_store.queue_events(connection, new_id(), [opened], actor)
                connection.execute(cases.update().where(cases.c.id == case.id), {"with_cad": with_cad})
            return self._add(connection, case, new, actor, finished)

    def add(
        self, case_id: str, new: Sequence[StoredImage], actor: str = "", *, finished: bool = False
    ) -> Case:
        """Views, retakes and priors. A film that the case has already is passed over."""
        with self._database.write() as connection:
            return self._add(connection, case_store.load(connection, case_id), new, actor, finished)

    def add_pages(
        self, case_id: str, title: str, pages: Sequence[NDArray[np.uint8]], actor: str = ""
    ) -> Case:
        cuts = [compression.compress_page(pixels) for pixels in pages]
        described = [
            Page(id=new_id(), rows=pixels.shape[0], columns=pixels.shape[1], title=title, number=number)
            for number, pixels in enumerate(pages, 1)
        ]
        with self._database.write() as connection:
            case = case_store.queue_events(
                connection, case_id, [events.PageAdded(page=page) for page in described], actor
            )
            for page, its_cuts in zip(described, cuts, strict=True):
                queue_layers(connection, case_id, page.id, its_cuts)
        return case

    def finish(self, case_id: str, actor: str = "") -> Case:
        return self._tell(case_id, events.Finished(), actor)

    def say(self, case_id: str, message: events.Message, actor: str = "") -> Case:
        return self._tell(case_id, message, actor)

    def mark_seen(self, case_id: str, event_ids: Sequence[str], actor: str = "") -> Case:
        return self._tell(case_id, events.Receipt(events=tuple(event_ids), seen=True), actor)

    def set_presence(self, case_id: str, presence: Presence, actor: str = "") -> Case:
        return self._tell(case_id, events.PresenceChanged(presence=presence), actor)

    def omit_views(self, case_id: str, views: Sequence[ViewLabel], reason: str, actor: str = "") -> Case:
        """Say why standard views were not taken."""
        return self._tell(case_id, events.ViewsOmitted(views=tuple(views), reason=reason), actor)

    def record_call_back(self, case_id: str, note: str, actor: str = "") -> Case:
        """Log an attempt to reach the patient, on each open item. It ends none of them."""
        with self._database.read() as connection:
            items = tuple(item.id for item in case_store.load(connection, case_id).open_items)
        return self._tell(case_id, events.FollowedUp(outcome=note, items=items), actor)

    def end_follow_up(self, case_id: str, ending: events.FollowUpEnded, actor: str) -> Case:
        return self._tell(case_id, ending, actor)

    def reopen_follow_up(self, case_id: str, item_id: str, actor: str) -> Case:
        return self._tell(case_id, events.FollowUpReopened(item=item_id), actor)

    def correct(self, case_id: str, details: Details, actor: str = "", *, confirmed: bool = False) -> Case:
        """Voids the decision on the case, if there is one."""
        with self._database.write() as connection:
            if not confirmed:
                _question(connection, details.patient, except_case=case_id)
            return case_store.queue_events(
                connection, case_id, [events.Corrected(details=details)], actor, urgent=True
            )

    def relabel(
        self, case_id: str, image_id: str, label: ViewLabel, hanging: Orientation, actor: str = ""
    ) -> Case:
        with self._database.write() as connection:
            fact = events.ImageRelabelled(image=image_id, label=label, hanging=hanging)
            return self._change_views(connection, case_id, [fact], actor, urgent=True)

    def withdraw(self, case_id: str, picture_id: str | None, reason: str, actor: str = "") -> Case:
        """Take back an image, a page or, with None, the whole case. What has not left yet never does."""
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            gone = {picture_id} if picture_id else {case_id, *case.images, *case.pages}
            gone |= {region.id for region in case.regions.values() if region.image in gone}
            outbox.drop_unsent(connection, gone)
            jobs.cancel(connection, case_id, gone)
            tell = self._change_views if picture_id in case.images else case_store.queue_events
            return tell(
                connection, case_id, [events.Withdrawn(picture=picture_id, reason=reason)], actor, urgent=True
            )

    def _tell(self, case_id: str, fact: ClinicPayload, actor: str) -> Case:
        with self._database.write() as connection:
            return case_store.queue_events(connection, case_id, [fact], actor, urgent=True)

    def _add(
        self,
        connection: sa.Connection,
        case: Case,
        offered: Sequence[StoredImage],
        actor: str,
        finished: bool,
    ) -> Case:
        if case.state is State.WITHDRAWN:
            raise InputError("That case was withdrawn. Start a new one.")
        _check_one_patient(offered)
        for film in offered:
            _check_owner(connection, film, case.details.patient)
        ratio = self._settings.ratio or (LinkStatus.read(connection) or LinkStatus()).hub.policy.ratio
        new = [
            film.changed(
                budget_bytes=layering.budget_bytes(
                    film.image.rows * film.image.columns, film.image.greyscale.bits_stored, ratio
                )
            )
            for film in _not_yet_in(case, offered)
        ]
        for film in new:
            self._store.register(connection, case.id, film)
            jobs.add(connection, Task.COMPRESS, case.id, film.image.id)
        told: list[ClinicPayload] = [events.ImageAdded(image=film.image) for film in new]
        has_new_views = any(not film.image.prior_date for film in new)
        if finished and (has_new_views or not case.finished):
            told.append(events.Finished())
        tell = self._change_views if has_new_views else case_store.queue_events
        return tell(connection, case.id, told, actor) if told else case

    def _change_views(
        self,
        connection: sa.Connection,
        case_id: str,
        told: Sequence[ClinicPayload],
        actor: str,
        *,
        urgent: bool = False,
    ) -> Case:
        """CAD pairs the views, so it looks at all of them again."""
        if self._settings.cad and connection.scalar(sa.select(cases.c.with_cad).where(cases.c.id == case_id)):
            told = [*told, CadResult(state=CadState.RUNNING)]
            jobs.add(connection, Task.DETECT, case_id, case_id)
        return case_store.queue_events(connection, case_id, told, actor, urgent=urgent)


def _same_exam(connection: sa.Connection, details: Details, new: Sequence[StoredImage]) -> Case | None:
    digests = {film.image.pixels_sha256 for film in new if not film.image.prior_date}
    for case in case_store.cases_of(connection, details.patient.id):
        same_study = details.study_uid and details.study_uid == case.details.study_uid
        same_film = any(image.pixels_sha256 in digests for image in case.live_images if not image.prior_date)
        if case.state is not State.WITHDRAWN and (same_study or same_film):
            return case
    return None


def _question(connection: sa.Connection, patient: Patient, except_case: str | None = None) -> None:
    hers = [case for case in case_store.cases_of(connection, patient.id) if case.state is not State.WITHDRAWN]
    known = [case.details.patient for case in hers if case.id != except_case]
    if patient not in known and (other := next(filter(patient.conflicts_with, known), None)):
        raise KnownPatientError(
            f"This id is on file as {other}, not {patient}. Check the id, the name and the birth date."
        )
    for other in [] if known else _with_like_id(connection, patient.id, except_case):
        if not other.conflicts_with(patient.model_copy(update={"id": other.id})):
            raise KnownPatientError(f"{other} is on file, and {patient} may be the same woman. Check the id.")


def _with_like_id(connection: sa.Connection, patient_id: str, except_case: str | None) -> list[Patient]:
    """Those whose id differs only in spaces, dashes or leading zeros."""
    bare = bare_id(patient_id)
    query = sa.select(cases.c.patient_key).where(cases.c.patient_key.like(f"%{'%'.join(bare)}%")).distinct()
    return [
        case.details.patient
        for key in connection.scalars(query).all()
        if key != patient_id.casefold() and bare_id(key) == bare
        for case in case_store.cases_of(connection, key)
        if case.state is not State.WITHDRAWN and case.id != except_case
    ]


def _check_owner(connection: sa.Connection, film: StoredImage, patient: Patient) -> None:
    if film.patient and film.patient.conflicts_with(patient):
        raise InputError(f"{film.name} is of patient {film.patient}, not {patient}. A case is one patient's.")
    for twin in connection.execute(
        films.select().where(films.c.pixels_sha256 == film.image.pixels_sha256)
    ).all():
        case = case_store.load(connection, twin.case_id)
        stands = case.state is not State.WITHDRAWN and twin.image_id not in case.withdrawn
        if stands and case.details.patient.id.casefold() != patient.id.casefold():
            raise InputError(
                f"{film.name} was sent before, as patient {case.details.patient}. "
                "If that was wrong, withdraw it there first."
            )


def _check_one_patient(offered: Sequence[StoredImage]) -> None:
    for one, other in combinations(offered, 2):
        if one.patient and other.patient and one.patient.conflicts_with(other.patient):
            raise InputError(
                f"{one.name} is of patient {one.patient}, and {other.name} of {other.patient}. "
                "A case is one patient's."
            )


def _not_yet_in(case: Case, offered: Sequence[StoredImage]) -> list[StoredImage]:
    held = {(image.pixels_sha256, image.label) for image in case.live_images}
    by_identity = {(film.image.pixels_sha256, film.image.label): film for film in offered}
    unmatched = dict(held - set(by_identity))
    for (digest, label), film in by_identity.items():
        if (digest, label) not in held and digest in unmatched:
            raise InputError(f"{film.name} is in this case already as {unmatched[digest]}, not {label}.")
    return [film for identity, film in by_identity.items() if identity not in held]


def retaken(case: Case, label: ViewLabel) -> str | None:
    """The image that a new one of this view replaces, if the radiologist asked for it to be taken again."""
    asked = label in case.retakes
    return next((image.id for image in case.current_images[::-1] if asked and image.label == label), None)
