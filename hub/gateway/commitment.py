"""Storage commitment (PS3.4 annex J). A stored object is called archived only once its PACS has taken charge of it."""

import threading
import time
from collections import Counter

import sqlalchemy as sa
from pydicom.dataset import Dataset
from pydicom.uid import UID
from pynetdicom import build_context, evt

from hub import jobs
from hub.cases import copies
from hub.cases.copies import Medium, Place
from hub.jobs import RULE, ClaimedJob
from hub.settings import Pacs
from hub.tables import deliveries
from shared.cases import formatting
from shared.dicom import scp, scu
from shared.dicom.common_modules import dataset_of
from shared.dicom.uids import derived_uid
from shared.dicom.values import items, number, text
from shared.errors import RefusedError, UnreachableError
from shared.record import Record
from shared.runtime.database import Database

LANE = "storage commitment from {}"
PUSH_MODEL = UID("1.2.840.10008.1.20.1")
_INSTANCE = UID("1.2.840.10008.1.20.1.1")
_REQUEST = 1
_REPORT_S = 5  # for a PACS that reports on the association that asked
_FAILED, _NO_RESOURCES = 0x0110, 0x0213
_REASONS = {  # PS3.3 C.14.1.1
    _FAILED: "processing failed",
    0x0112: "not in the PACS",
    0x0119: "held under another class",
    0x0122: "class not supported",
}


class _Request(Record):
    is_made: bool = False
    """A failure on record answers this job, and not an earlier one."""


def queue(connection: sa.Connection, name: str, case_id: str, occasion: object) -> None:
    """Queue a request that a PACS take charge of what it was sent of a case."""
    jobs.add(connection, LANE.format(name), occasion, f"Ask {name} to archive", _Request(), RULE, case_id)


class Commitments:
    """Asks one PACS for commitment, and records its reports, which may come to any hub at any later time."""

    def __init__(self, database: Database, requestor: scu.Requestor, name: str, pacs: Pacs) -> None:
        self._database, self._requestor, self._name, self._pacs = database, requestor, name, pacs

    def obtain(self, job: ClaimedJob) -> str:
        """Ask about a case's objects until the PACS has answered for each."""
        is_made, answers = _Request.model_validate_json(job.record).is_made, self._answers(job.case_id)
        unsettled = [each for each, answer in answers.items() if answer is None or (answer and not is_made)]
        if unsettled:
            self._ask(job, unsettled)
            answers = self._answers(job.case_id)
        if not answers:
            return "Nothing was left to ask about."
        whole, counts = formatting.count(len(answers), "object"), Counter(answers.values())
        if counts.pop(scp.SUCCESS, 0) == len(answers):
            return f"Archived. {self._name} has taken charge of {whole}."
        if waiting := counts[None]:
            raise UnreachableError(
                f"{self._name} has not yet confirmed {waiting} of {whole}. "
                f"To report, it must know {self._requestor.ae_title}'s address and port."
            )
        with self._database.write() as connection:
            job.report(connection, "", _Request())  # whoever retries the job asks anew
        reasons = ", ".join(_REASONS.get(each or 0, f"reason 0x{each:04X}") for each in counts)
        raise RefusedError(
            f"{self._name} has not archived {counts.total()} of {whole} ({reasons}). Send the case again."
        )

    def take_report(self, event: evt.Event) -> tuple[int, None]:
        """Record an N-EVENT-REPORT. What it says of an object that was not asked about is passed over."""
        report = event.event_information
        transaction = text(report, "TransactionUID").rpartition(".")[0]
        answers = {
            text(each, "ReferencedSOPInstanceUID"): scp.SUCCESS
            for each in items(report, "ReferencedSOPSequence")
        }
        for each in items(report, "FailedSOPSequence"):
            answers[text(each, "ReferencedSOPInstanceUID")] = int(number(each, "FailureReason") or _FAILED)
        named = deliveries.select().where(
            deliveries.c.pacs == self._name, deliveries.c.instance_uid.in_(answers)
        )
        with self._database.write() as connection:
            for row in connection.execute(named).all():
                if transaction == self._root(row.case_id) and answers[row.instance_uid] != _NO_RESOURCES:
                    self._note(connection, row.case_id, [row.instance_uid], answers[row.instance_uid])
                    jobs.hurry(connection, LANE.format(self._name), row.case_id)
        return scp.SUCCESS, None

    def _ask(self, job: ClaimedJob, objects: list[tuple[str, str]]) -> None:
        request = dataset_of(
            TransactionUID=f"{self._root(job.case_id)}.{time.time_ns() // 1000}",
            ReferencedSOPSequence=[_reference(*each) for each in objects],
        )
        reporting, reported = threading.Event(), threading.Event()

        def take_report(event: evt.Event) -> tuple[int, None]:
            reporting.set()
            return self.take_report(event)

        def note_answer(_: evt.Event) -> None:
            if reporting.is_set():
                reported.set()

        handlers = [(evt.EVT_N_EVENT_REPORT, take_report), (evt.EVT_PDU_SENT, note_answer)]
        with self._requestor.associated(
            self._pacs, [build_context(PUSH_MODEL)], handlers=handlers
        ) as association:
            job.stop_if_cancelled("It was not confirmed.")
            with self._database.write() as connection:
                self._note(connection, job.case_id, [instance for _, instance in objects], None)
                job.report(connection, "Asking.", _Request(is_made=True))
            status, _ = association.send_n_action(request, _REQUEST, PUSH_MODEL, _INSTANCE)
            scu.require_success(self._pacs, status)
            deadline = time.monotonic() + _REPORT_S
            while not reported.wait(0.2) and time.monotonic() < deadline:
                if None not in self._answers(job.case_id).values() and not reporting.is_set():
                    break

    def _answers(self, case_id: str) -> dict[tuple[str, str], int | None]:
        """By class and instance. A copy that a correction has made wrong is not asked about."""
        query = sa.select(deliveries.c.instance_uid, deliveries.c.commitment)
        with self._database.read() as connection:
            sent = dict(connection.execute(query.filter_by(case_id=case_id, pacs=self._name)).all())
            standing = copies.standing(connection, case_id, Place(Medium.PACS, self._name))
        return {
            (copy.attributes["SOPClassUID"], copy.instance_uid): sent[copy.instance_uid]
            for copy in standing
            if copy.attributes and copy.instance_uid in sent
        }

    def _note(
        self, connection: sa.Connection, case_id: str, instances: list[str], answer: int | None
    ) -> None:
        chosen = deliveries.update().filter_by(case_id=case_id, pacs=self._name)
        connection.execute(chosen.where(deliveries.c.instance_uid.in_(instances)), {"commitment": answer})

    def _root(self, case_id: str) -> str:
        """Each request about a case has a UID under this one, so a late report of an earlier request counts too."""
        return derived_uid("commitment", case_id, self._name)


def _reference(sop_class: str, instance: str) -> Dataset:
    return dataset_of(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=instance)
