"""What a technologist does to a case. Each action is queued whole or not at all, online or not."""

import time
from collections.abc import Callable, Collection, Sequence
from datetime import date

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from shared.cases import events
from shared.cases.admission import AdmissionError, Doubt, Statement, check_patient, search_keys
from shared.cases.case import Case
from shared.cases.corrections import for_another_patient
from shared.cases.events import CadResult, CadState, ClinicPayload, Details, Presence
from shared.cases.intake import Intake, take_exam, take_image, take_more
from shared.cases.patients import Patient
from shared.cases.relabelling import other_side, relabelling
from shared.cases.states import State
from shared.errors import InputError
from shared.imaging.geometry import Orientation
from shared.imaging.pictures import Page
from shared.imaging.views import SIDES, ViewLabel
from shared.record import new_id
from shared.runtime.database import Database
from shared.wire.protocol import sha256
from spoke.encoding import compression
from spoke.encoding.job_runner import queue_layers
from spoke.settings import SpokeSettings
from spoke.store import case_store, companions, jobs, outbox, recovery
from spoke.store.jobs import Task
from spoke.store.originals import OriginalStore, StoredImage
from spoke.tables import cases


class Exams:
    """The actions on a clinic's cases. A method that takes images raises AdmissionError for one that it does not."""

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
        confirmed: Collection[Doubt] = (),
        in_window: bool = False,
        report: Callable[[str], object] = lambda _: None,
    ) -> Case:
        """Start a case with these films, or rejoin the patient's case that has them or asks for them."""
        said = Statement(confirmed=frozenset(confirmed), in_window=in_window)
        with self._database.write() as connection:
            on_file = _on_file(connection, new, opened.details.patient)
            intake = take_exam(opened, new, on_file, date.today(), said)
            case = self._queue(connection, intake, new, actor, finished, with_cad)
        for note in intake.notes:
            report(note)
        return case

    def add(
        self,
        case_id: str,
        new: Sequence[StoredImage],
        actor: str = "",
        *,
        finished: bool = False,
        confirmed: Collection[Doubt] = (),
        in_window: bool = False,
    ) -> Case:
        """Add views, retakes and priors to a case. A film that it has already is passed over."""
        said = Statement(confirmed=frozenset(confirmed), in_window=in_window)
        with self._database.write() as connection:
            intake = Intake.joining(case_store.load(connection, case_id))
            if intake.case.state is State.WITHDRAWN:
                raise InputError("That case was withdrawn. Start a new one.")
            take_more(intake, new, _on_file(connection, new), date.today(), said)
            if intake.notes:
                raise InputError(" ".join(intake.notes))
            return self._queue(connection, intake, new, actor, finished)

    def route(self, film: StoredImage) -> Intake:
        """Put an image that came by itself where the rules of admission send it."""
        with self._database.write() as connection:
            intake = take_image(film, _on_file(connection, [film]), date.today())
            self._queue(connection, intake, [film], "", finished=False)
            if any(not image.prior_date for image in intake.images):
                connection.execute(
                    cases.update().where(cases.c.id == intake.case.id), {"unattended_at": time.time()}
                )
            return intake

    def add_pages(
        self,
        case_id: str,
        title: str,
        pages: Sequence[NDArray[np.uint8]],
        actor: str = "",
        *,
        once: bool = False,
    ) -> Case:
        """Add a document. With `once`, a page that came that way before is passed over, even if it was withdrawn."""
        cuts = [compression.compress_page(pixels) for pixels in pages]
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            for number, (pixels, its_cuts) in enumerate(zip(pages, cuts, strict=True), 1):
                page_id = sha256(f"{case_id} {number}".encode() + pixels.tobytes())[:16] if once else new_id()
                if page_id not in case.pages:
                    rows, columns = pixels.shape
                    page = Page(id=page_id, rows=rows, columns=columns, title=title, number=number)
                    case = case_store.queue_events(connection, case_id, [events.PageAdded(page=page)], actor)
                    queue_layers(connection, case_id, page_id, its_cuts)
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

    def correct(
        self,
        case_id: str,
        details: Details,
        actor: str = "",
        *,
        same_patient: bool | None = None,
        keep: Collection[str] = (),
        keep_history: bool = False,
        confirmed: Collection[Doubt] = (),
    ) -> Case:
        """Change a case's details. Unless `same_patient` says otherwise, a new id means another woman.

        For another woman the decision is void, and nothing of the first stays: not the priors and pages, but for
        those in `keep`, nor the history unless `keep_history`, nor an unchanged accession or phone number.
        """
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            before = case.details
            if same_patient is None:
                same_patient = before.patient.has_id(details.patient.id)
            if not same_patient:
                details = for_another_patient(before, details, keep_history)
            elif details == before:
                return case
            others = [each for each in _on_file(connection, (), details.patient) if each.id != case_id]
            question = check_patient(details.patient, others, frozenset(confirmed))
            if question and details.patient != before.patient:
                raise AdmissionError(question)
            fact = events.Corrected(
                details=details, before=before, same_patient=same_patient, kept=tuple(keep)
            )
            corrected = case_store.queue_events(connection, case_id, [fact], actor, urgent=True)
            for prior in corrected.live_images:
                if prior.prior_date and prior.prior_date >= details.exam_date:
                    raise InputError(
                        f"The case has a prior of {prior.prior_date}. The exam must be later than that."
                    )
            _stop_sending(connection, case, corrected.withdrawn - case.withdrawn)
            return corrected

    def relabel(
        self,
        case_id: str,
        image_id: str,
        label: ViewLabel,
        hanging: Orientation | None = None,
        actor: str = "",
        *,
        face_down: bool = False,
    ) -> Case:
        """Give an image another side or view. Without `hanging`, another side mirrors it, and it is marked so."""
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            fact = relabelling(case, image_id, label, hanging, face_down)
            return self._change_views(connection, case_id, [fact], actor, urgent=True)

    def swap_sides(self, case_id: str, actor: str = "", *, face_down: bool = False) -> Case:
        """Make each of today's left views a right one, and each right view a left one."""
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            views = [
                image for image in case.live_images if not image.prior_date and image.label.side in SIDES
            ]
            if not views:
                raise InputError("The case has no view to swap.")
            facts = [relabelling(case, image.id, other_side(image.label), None, face_down) for image in views]
            return self._change_views(connection, case_id, facts, actor, urgent=True)

    def withdraw(self, case_id: str, picture_id: str | None, reason: str, actor: str = "") -> Case:
        """Take back an image, a page or, with None, the whole case. What has not left yet never does."""
        with self._database.write() as connection:
            case = case_store.load(connection, case_id)
            _stop_sending(
                connection, case, {picture_id} if picture_id else {case_id, *case.images, *case.pages}
            )
            queue = self._change_views if picture_id in case.images else case_store.queue_events
            return queue(
                connection, case_id, [events.Withdrawn(picture=picture_id, reason=reason)], actor, urgent=True
            )

    def _tell(self, case_id: str, fact: ClinicPayload, actor: str) -> Case:
        with self._database.write() as connection:
            return case_store.queue_events(connection, case_id, [fact], actor, urgent=True)

    def _queue(
        self,
        connection: sa.Connection,
        intake: Intake,
        offered: Sequence[StoredImage],
        actor: str,
        finished: bool,
        with_cad: bool = True,
    ) -> Case:
        case, told = intake.case, list(intake.events)
        if told and isinstance(told[0], events.Opened):
            case = case_store.queue_events(connection, case.id, [told.pop(0)], actor)
            connection.execute(cases.update().where(cases.c.id == case.id), {"with_cad": with_cad})
        recovery.take_back(connection, self._store, case.id, offered)
        films = {film.image.id: film for film in offered}
        for image in intake.images:
            self._store.register(connection, case.id, films[image.id])
            jobs.add(connection, Task.COMPRESS, case.id, image.id)
        if finished and not intake.case.finished:
            told.append(events.Finished())
        has_new_views = any(not image.prior_date for image in intake.images)
        queue = self._change_views if has_new_views else case_store.queue_events
        case = queue(connection, case.id, told, actor) if told else case
        companions.take_waiting(connection, intake.images)
        return case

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


def _on_file(connection: sa.Connection, films: Sequence[StoredImage], *patients: Patient) -> list[Case]:
    keys = search_keys([*patients, *(film.patient for film in films)], [film.image for film in films])
    return case_store.on_file(connection, keys)


def _stop_sending(connection: sa.Connection, case: Case, pictures: set[str]) -> None:
    gone = pictures | {region.id for region in case.regions.values() if region.image in pictures}
    outbox.drop_unsent(connection, gone)
    jobs.cancel(connection, case.id, gone)
