"""Carrying a correction or a withdrawal to a PACS: the right objects, and a rejection note for the wrong ones."""

from collections import defaultdict

from hub import jobs
from hub.admin.export import Exporter
from hub.cases import copies, event_log
from hub.cases.copies import Medium, OutdatedCopies, Place
from hub.gateway import orders, sending
from hub.gateway.sending import PacsSender
from hub.jobs import RULE, ClaimedJob
from shared.cases import formatting
from shared.cases.case import Case
from shared.cases.states import State
from shared.dicom.rejection import rejection_note
from shared.errors import RefusedError
from shared.record import Record
from shared.runtime.database import Database

LANE = "rejection notes to {}"


class Retractor:
    """Follows up the outdated copies in one PACS, whether they went by its rule or by a reader's order."""

    def __init__(self, database: Database, exporter: Exporter, name: str, sender: PacsSender) -> None:
        self._database, self._exporter, self._sender = database, exporter, sender
        self._name, self._place = name, Place(Medium.PACS, name)
        self._queued: set[tuple[str, ...]] = set()

    def follow(self) -> bool:
        """Queue the jobs for copies that have been outdated since the last call."""
        with self._database.read() as connection:
            found = {_key(each): each for each in copies.outdated(connection) if each.place == self._place}
        for key, each in found.items():
            if key not in self._queued and not each.rejected:
                with self._database.write() as connection:
                    case = event_log.load(connection, each.case_id)
                    words = f"Tell {self._name} to reject wrong copies"
                    is_new = jobs.add(
                        connection, LANE.format(self._name), key, words, Record(), RULE, case.id
                    )
                    lossy = any(copy.lossy and copy.editions is not None for copy in each.copies)
                    if is_new and case.state is not State.WITHDRAWN and orders.sendable(case, lossy):
                        redrawn = [key] if all(copy.findings for copy in each.copies) else []
                        sending.queue_send(connection, self._name, case, lossy, *redrawn)
        self._queued = set(found)
        return False

    def reject(self, job: ClaimedJob) -> str:
        """Send a rejection note for each study that has wrong copies."""
        with self._database.read() as connection:
            case = event_log.load(connection, job.case_id)
            found = [each for each in copies.outdated(connection, case.id) if each.place == self._place]
        if not found or found[0].rejected:
            return "Nothing was left to reject."
        studies = defaultdict(list)
        for copy in found[0].copies:
            if copy.attributes:
                studies[copy.attributes["StudyInstanceUID"], copy.attributes["PatientID"]].append(copy)
        for (_, patient_id), wrong in studies.items():
            is_other = any(wrong[0].prefix + each.id == patient_id for each in case.former_patients)
            note = rejection_note([copy.attributes for copy in wrong], is_other)
            self._sender.store(note, lambda: job.stop_if_cancelled("The note was not sent."))
            with self._database.write() as connection:
                copies.mark(
                    connection, case.id, self._place, [copy.instance_uid for copy in wrong], rejected=True
                )
        if unnamed := self._unrecorded(case, found[0]):
            raise RefusedError(
                f"Too little is on record to reject {formatting.count(unnamed, 'object')} by note."
            )
        return f"Sent a rejection note for {formatting.count(sum(map(len, studies.values())), 'object')}."

    def _unrecorded(self, case: Case, found: OutdatedCopies) -> int:
        """Count the wrong copies of which only the UID is known, after clearing those that are right after all."""
        unknown = {copy.instance_uid for copy in found.copies if not copy.attributes}
        if unknown and not (case.was_corrected or case.state is State.WITHDRAWN):
            right = unknown & {each.dataset.SOPInstanceUID for each in self._exporter.objects(case)}
            with self._database.write() as connection:
                copies.mark(connection, case.id, self._place, right, outdated=False)
            unknown -= right
        return len(unknown)


def _key(found: OutdatedCopies) -> tuple[str, ...]:
    return tuple(copy.instance_uid for copy in found.copies)
