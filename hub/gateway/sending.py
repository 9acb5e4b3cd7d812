"""Sending cases to a PACS, by rule or by order."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import sqlalchemy as sa
from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import build_context
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from hub import jobs
from hub.admin.export import ExportedObject, Exporter
from hub.admin.outside import SEND_LANE
from hub.cases import copies, event_log
from hub.cases.copies import Copy, Medium, Place
from hub.gateway import collisions, commitment, orders
from hub.jobs import RULE, ClaimedJob
from hub.settings import Pacs
from hub.tables import deliveries, events, notes
from shared.cases.case import Case
from shared.cases.events import Accessed, CadState
from shared.cases.states import State
from shared.dicom import scu
from shared.errors import RefusedError, TelemammoError, UnreachableError
from shared.runtime.database import Database
from shared.runtime.workers import Worker

_UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_EVENTS_AT_ONCE = 2000
_DECODE_TIMEOUT_S = 300
# Neither can change what a rule sends, and sending logs one of them.
_IDLE_KINDS = ("accessed", "receipt")


class PeerFullError(UnreachableError):
    """A peer is out of resources for one object, and may take it later."""


class SendingRule:
    """Queues the sends that a PACS's `send` setting asks for.

    It follows the log from the moment that it was first set, so the archive's past is not poured into a PACS.
    """

    def __init__(self, database: Database, name: str, pacs: Pacs) -> None:
        self._database, self._name, self._pacs = database, name, pacs
        self._sites = {site.casefold() for site in self._pacs.sites}
        self._note = f"rule for {name}"
        with database.write() as connection:
            if self._cursor(connection) is None:
                connection.execute(
                    notes.insert(), {"name": self._note, "value": str(event_log.head(connection))}
                )

    def follow(self) -> bool:
        """Read on in the log, and return whether there is more to read."""
        with self._database.read() as connection:
            start = int(self._cursor(connection) or 0)
            stop = min(event_log.head(connection), start + _EVENTS_AT_ONCE)
            touched = sa.select(events.c.case_id).where(
                events.c.seq.between(start + 1, stop), events.c.kind.not_in(_IDLE_KINDS)
            )
            case_ids = set(filter(None, connection.scalars(touched)))
            due = [case for case_id in case_ids if self._covers(case := event_log.load(connection, case_id))]
        if stop > start:
            with self._database.write() as connection:
                for case in due:
                    queue_send(connection, self._name, case, self._pacs.lossy)
                unmoved = notes.update().where(notes.c.name == self._note, notes.c.value == str(start))
                connection.execute(unmoved, {"value": str(stop)})
        return stop == start + _EVENTS_AT_ONCE

    def _cursor(self, connection: sa.Connection) -> str | None:
        return connection.scalar(sa.select(notes.c.value).where(notes.c.name == self._note))

    def _covers(self, case: Case) -> bool:
        moments = {
            "complete": case.state is not State.WITHDRAWN,
            "decided": case.verdict is not None,
            "closed": case.state is State.CLOSED,
        }
        return (
            moments[self._pacs.send]
            and (not self._sites or case.site_name.casefold() in self._sites)
            and orders.is_complete(case)
            and case.cad.state is not CadState.RUNNING
            and bool(orders.sendable(case, self._pacs.lossy))
        )


def queue_send(connection: sa.Connection, name: str, case: Case, lossy: bool, *occasion: object) -> bool:
    """Queue a send that nobody asked for. Return False if it is queued already, or a person has cancelled it."""
    # The key changes when the PACS should have more. A detail region does not make another compressed copy go.
    key = [
        case.revision,
        [image.id for image in orders.sendable(case, lossy)],
        case.transfer.value,
        *occasion,
    ]
    if case.findings and case.verdict:  # they go with a decision or with closing, not stroke by stroke
        key += [len(case.verdicts), case.state.value]
    if case.editions:
        key.append(sum(case.editions.values()))
    its_companions = events.c.case_id == case.id, events.c.kind == "companion"
    if companions := connection.scalar(sa.select(sa.func.count()).where(*its_companions)):
        key.append(f"{companions} companions")
    lane, task = SEND_LANE.format(name), orders.SendTask(lossy=lossy)
    if jobs.is_called_off(connection, lane, case.id):
        return False
    return jobs.add(connection, lane, tuple(key), f"Send to {name}", task, RULE, case.id)


class PacsSender:
    """Does the jobs that send cases to one PACS."""

    def __init__(
        self,
        database: Database,
        exporter: Exporter,
        requestor: scu.Requestor,
        name: str,
        pacs: Pacs,
        worker: Worker,
    ) -> None:
        self._database, self._exporter, self._requestor, self._worker = database, exporter, requestor, worker
        self._name, self._pacs, self._place = name, pacs, Place(Medium.PACS, name)

    def deliver(self, job: ClaimedJob) -> str:
        """Send each object of a case that the PACS lacks. One that it refuses holds back no other."""
        task = orders.SendTask.model_validate_json(job.record)
        with self._database.read() as connection:
            case = event_log.load(connection, job.case_id)
            query = sa.select(deliveries.c.instance_uid).filter_by(case_id=case.id, pacs=self._name)
            disowned = sa.func.coalesce(deliveries.c.commitment, 0) != 0
            delivered = set(connection.scalars(query.where(~disowned)))
        orders.require_not_withdrawn(case)
        if not orders.is_complete(case):
            raise UnreachableError("Waiting for a new view to be complete.")
        prefix = collisions.clear_id(self._database, self._requestor, self._name, self._pacs, case)
        failures: list[tuple[str, TelemammoError]] = []
        for each in self._objects(case, task.lossy):
            if each.dataset.SOPInstanceUID in delivered:
                continue
            each.dataset.PatientID = prefix + case.details.patient.id
            try:
                self._send(job, task, case, each.as_copy(case, lossy=task.lossy, prefix=prefix), each.dataset)
            except (RefusedError, PeerFullError, scu.NoAnswerError) as error:
                if isinstance(error, scu.NoAnswerError):
                    job.stop_if_cancelled(f"{task.how_far} {error}")
                failures.append((str(each.image.label) if each.image else each.name, error))
                continue
            except UnreachableError as error:
                raise UnreachableError(f"{task.how_far} {error}") from error
            task = self._note_sent(job, task, each.dataset)
        if self._pacs.commitment and task.sent:
            with self._database.write() as connection:
                commitment.queue(connection, self._name, case.id, (job.id, task.sent))
        if failures:
            raise _failure(task.how_far, failures)
        job.stop_if_cancelled(f"{task.how_far} No more were left to stop.")
        if case.cad.state is CadState.RUNNING and job.actor == RULE:
            raise UnreachableError(f"{task.how_far} Waiting for CAD to look at the changed exam.")
        return task.how_far

    def store(self, dataset: Dataset, at_last_moment: Callable[[], None]) -> None:
        """Send one object. `at_last_moment` is called once the PACS has answered the call, and may raise."""
        syntax = dataset.file_meta.TransferSyntaxUID
        offers = [[syntax], _UNCOMPRESSED] if syntax.is_compressed else [_UNCOMPRESSED]
        contexts = [build_context(dataset.SOPClassUID, list(offer)) for offer in offers]
        with self._requestor.associated(self._pacs, contexts) as association:
            if syntax.is_compressed and all(
                syntax not in each.transfer_syntax for each in association.accepted_contexts
            ):
                dataset = self._worker.run(_DECODE_TIMEOUT_S, _decompressed, dataset)
            at_last_moment()
            _require_stored(self._pacs, association.send_c_store(dataset))

    def _objects(self, case: Case, lossy: bool) -> Iterator[ExportedObject]:
        left_out = set(case.images) - {image.id for image in orders.sendable(case, lossy)}
        # A report is no use without the images that it marks, and documents are compressed copies too.
        waiting = left_out - case.withdrawn
        marked = {each.image for each in case.findings.values() if not case.images[each.image].prior_date}
        held_back = {
            "cad": case.cad.state is CadState.RUNNING or waiting & set(case.cad.images),
            "findings": waiting & marked,
        }
        chosen = case.model_copy(
            update={"withdrawn": case.withdrawn | left_out | set(() if lossy else case.pages)}
        )
        return (each for each in self._exporter.objects(chosen) if not held_back.get(each.name))

    def _send(self, job: ClaimedJob, task: orders.SendTask, case: Case, copy: Copy, dataset: Dataset) -> None:
        """The copy is recorded first: a PACS that stops answering may hold it all the same."""
        is_first_offer = False

        def record() -> None:
            nonlocal is_first_offer
            job.stop_if_cancelled(task.how_far)  # a slow PACS may have taken long to answer the call
            with self._database.write() as connection:
                earlier = copies.standing(connection, case.id, self._place)
                if not copies.record(connection, case.id, self._place, copy):
                    raise UnreachableError("The clinic has just corrected the case.")
            is_first_offer = all(each.instance_uid != copy.instance_uid for each in earlier)

        job.stop_if_cancelled(task.how_far)
        try:
            self.store(dataset, record)
        except (RefusedError, PeerFullError):
            if is_first_offer:
                with self._database.write() as connection:
                    copies.forget(connection, case.id, self._place, [copy.instance_uid])
            raise

    def _note_sent(self, job: ClaimedJob, task: orders.SendTask, dataset: Dataset) -> orders.SendTask:
        instance = {"case_id": job.case_id, "pacs": self._name, "instance_uid": str(dataset.SOPInstanceUID)}
        with self._database.write() as connection:
            if not task.sent:
                sent = Accessed(how=f"sent to {self._name}")
                event_log.append(connection, event_log.new_event(sent, actor=job.actor, case=job.case_id))
            connection.execute(deliveries.delete().filter_by(**instance))
            connection.execute(deliveries.insert(), instance)
            task = task.model_copy(update={"sent": task.sent + 1})
            job.report(connection, task.how_far, task)
        return task


def _require_stored(pacs: Pacs, status: Dataset) -> None:
    """Of a C-STORE's failures, only A7xx may pass (PS3.4 B.2.3)."""
    if "Status" not in status:
        raise scu.NoAnswerError(
            f"{pacs.ae_title} stopped answering, and may hold the one that was on its way."
        )
    if code_to_category(status.Status) in (STATUS_SUCCESS, STATUS_WARNING):
        return
    code = f"DICOM status 0x{status.Status:04X}"
    if status.Status >> 8 == 0xA7:
        raise scu.with_comment(PeerFullError(f"{pacs.ae_title} is out of resources ({code})."), pacs, status)
    raise scu.with_comment(RefusedError(f"{pacs.ae_title} refused it ({code})."), pacs, status)


def _failure(how_far: str, failures: list[tuple[str, TelemammoError]]) -> TelemammoError:
    """One error for all that a PACS did not take. It is tried again if any of them may pass."""
    names = defaultdict(list)
    for name, error in failures:
        names[str(error)].append(name)
    text = " ".join([how_far, *(f"{', '.join(which)}: {reason}" for reason, which in names.items())])
    may_pass = any(isinstance(error, UnreachableError) for _, error in failures)
    summary = UnreachableError(text) if may_pass else RefusedError(text)
    for comment in dict.fromkeys(note for _, error in failures for note in getattr(error, "__notes__", ())):
        summary.add_note(comment)
    return summary


def _decompressed(dataset: Dataset) -> Dataset:
    """For a PACS without JPEG 2000. The lossy tags stay, and so does the UID: it is the same picture."""
    dataset.decompress(generate_instance_uid=False)
    return dataset
