"""Images that come by themselves, from watched folders and DICOM callers.

Each goes where the rules of admission send it. One that they question or refuse waits in the tray.
"""

import contextlib
import logging
import shutil
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

import sqlalchemy as sa

from shared.cases.states import State
from shared.errors import InputError, RefusedError, TelemammoError, trace_safely
from shared.files import NotAViewError
from shared.imaging.kinds import ImageKind
from shared.runtime.database import DamagedDatabaseError
from spoke.clinic import Clinic
from spoke.encoding.documents import read_document
from spoke.intake.companions import take_companion
from spoke.intake.paperwork import attach_to_its_study
from spoke.intake.tray import Tray, TrayItem
from spoke.sources import Arrival
from spoke.sources.folder import WatchedFolder
from spoke.store.leader_lock import LeaderLock
from spoke.store.state import StateRecord
from spoke.tables import cases

if TYPE_CHECKING:
    from spoke.sources.receiver import Receiver

_TEND_S = 0.5
_RETRY_S = 5.0
_DAY_S = 86_400

logger = logging.getLogger(__name__)


class SourceProblems(StateRecord):
    """Why a source is not working, for a window in any process to show. Each is tried again and again."""

    KEY = "SourceProblems"

    texts: tuple[str, ...] = ()
    of_receiver: str = ""
    """The one of them that is the DICOM receiver's."""


def source_problems(clinic: Clinic) -> tuple[str, ...]:
    """Return what is wrong with the clinic's sources, as the running service last stored it."""
    with clinic.database.read() as connection:
        return (SourceProblems.read(connection) or SourceProblems()).texts


def receiver_problem(clinic: Clinic) -> str:
    """Return why the DICOM receiver is not listening, or nothing."""
    with clinic.database.read() as connection:
        return (SourceProblems.read(connection) or SourceProblems()).of_receiver


class SourceRunner:
    """A context manager. If another process has the sources, this one stands by, and takes over when it stops."""

    def __init__(self, clinic: Clinic, report: Callable[[str], object] = logger.info) -> None:
        """`report` is told what happens, in words that name no patient and no file."""
        self._clinic, self._tray, self._report = clinic, Tray(clinic), report
        self._leader_lock = LeaderLock(clinic.folder / "sources.lock")
        self._stopping, self._tried, self._lock = threading.Event(), threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, name="reception", daemon=True)
        self._sources: list[WatchedFolder | Receiver] = []
        self._problems: dict[object, str] = {}

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._leader_lock.give_up()

    def is_idle(self) -> bool:
        return self._tried.is_set() and all(each.is_idle or each in self._problems for each in self._sources)

    def take(self, arrival: Arrival) -> None:
        try:
            self._take(arrival)
        except InputError as error:
            self._tray.note(arrival.name, str(error))
            fate = "passed over" if isinstance(error, NotAViewError) else "refused"
            self._report(f"An image was {fate}. The station's tray says why.")
            raise
        if arrival.name == str(arrival.path):  # a file that was refused while it was half written
            self._tray.note(arrival.name, None)

    def _take(self, arrival: Arrival) -> None:
        try:
            for held in self._tray.read(arrival):
                with self._lock:
                    self._route(held)
        except NotAViewError as error:
            if take_companion(self._clinic, error, arrival.path, arrival.profile.character_set):
                return
            if error.kind is not ImageKind.DOCUMENT:
                raise
            document = read_document(arrival.path, arrival.profile.character_set)
            case = attach_to_its_study(self._clinic, document, arrival.name)
            self._report(f"A document is queued in case {case.id}.")

    def _run(self) -> None:
        if not self._leader_lock.try_to_take():
            self._tried.set()
            if not self._leader_lock.stand_by(self._stopping):
                return
        settings = self._clinic.settings
        self._note(None, "")  # what an earlier process left is no longer true
        self._sources += [WatchedFolder(self._clinic, folder, self._report) for folder in settings.folders]
        if settings.receiver:
            from spoke.sources.receiver import Receiver  # pynetdicom takes 0.3 s to import

            self._sources.append(Receiver(self._clinic, settings.receiver))
        threads = [threading.Thread(target=self._serve, args=[each], daemon=True) for each in self._sources]
        for thread in threads:
            thread.start()
        self._clear_spool()
        while not self._stopping.is_set():
            try:
                self._finish_quiet_exams()
            except (sa.exc.OperationalError, DamagedDatabaseError):  # the sender says so
                pass
            except Exception as error:
                logger.error("Finishing quiet exams goes on after %s", trace_safely(error))
                self._stopping.wait(_RETRY_S)
            self._tried.set()
            self._stopping.wait(_TEND_S)
        for thread in threads:
            thread.join()

    def _clear_spool(self) -> None:
        """Of what a killed process left in transit."""
        for folder in self._clinic.folder.glob("incoming/*"):
            with contextlib.suppress(OSError):
                if time.time() - folder.stat().st_mtime > _DAY_S:
                    shutil.rmtree(folder)

    def _serve(self, source: "WatchedFolder | Receiver") -> None:
        while not self._stopping.is_set():
            # A problem stands until the source has run for a moment, so that it does not flicker.
            mended = threading.Timer(_TEND_S, self._note, (source, ""))
            mended.start()
            try:
                source.run(self.take, self._stopping)
            except Exception as error:  # such as a full disk; its own text may quote a patient
                mended.cancel()
                foreseen = isinstance(error, TelemammoError)
                words = str(error) if foreseen else f"Images cannot be taken in ({type(error).__name__})."
                if words != self._problems.get(source) and not isinstance(error, DamagedDatabaseError):
                    self._report(words)
                self._note(source, words)
            mended.cancel()
            self._stopping.wait(_RETRY_S)

    def _note(self, source: object, problem: str) -> None:
        with self._lock:
            problems = {each: text for each, text in (self._problems | {source: problem}).items() if text}
            with contextlib.suppress(sa.exc.OperationalError, DamagedDatabaseError):
                if (texts := tuple(problems.values())) != source_problems(self._clinic):
                    others = (text for each, text in problems.items() if not isinstance(each, WatchedFolder))
                    with self._clinic.database.write() as connection:
                        SourceProblems(texts=texts, of_receiver=next(others, "")).write(connection)
            self._problems = problems

    def _route(self, held: TrayItem) -> None:
        try:
            self._join(held)
        except (InputError, RefusedError) as error:
            self._tray.hold(held.model_copy(update={"reason": str(error)}))
            self._report("An image waits in the station's tray.")
            return
        self._tray.release(held)
        for raw in self._tray.contents() if held.scan.provenance and not held.for_processing else ():
            if raw.is_raw_twin_of(held.scan.label, held.patient, held.exam_date):
                self._tray.release(raw)

    def _join(self, held: TrayItem) -> None:
        if (label := held.scan.label) is None:
            raise InputError("It does not say its side and view.")
        intake = self._clinic.exams.route(held.film(label, self._clinic.ratio()))
        if intake.images:
            self._report(f"{label} is queued in case {intake.case.id}.")

    def _finish_quiet_exams(self) -> None:
        """A unit does not say when an exam is over, and `spoke run` has nobody to ask."""
        is_quiet = cases.c.unattended_at < time.time() - self._clinic.settings.finish_after_s
        with self._lock:
            with self._clinic.database.read() as connection:
                quiet = connection.scalars(sa.select(cases.c.id).where(is_quiet)).all()
            for case in map(self._clinic.case, quiet):
                if not (case.missing_views or case.finished or case.wanted or case.state is State.WITHDRAWN):
                    self._clinic.exams.finish(case.id)
                with self._clinic.database.write() as connection:
                    connection.execute(cases.update().where(cases.c.id == case.id), {"unattended_at": None})
