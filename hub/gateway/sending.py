"""Sending cases to a PACS, by rule or by order."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import sqlalchemy as sa
from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import build_context

from hub import jobs
from hub.admin.export import case_datasets
from hub.cases import event_log
from hub.centre import Hub
from hub.gateway import orders
from hub.gateway.peers import PeerFullError, associated, require_stored
from hub.jobs import RULE, ClaimedJob
from hub.settings import Pacs
from hub.tables import deliveries, events, notes
from shared.cases.case import Case
from shared.cases.events import CadState
from shared.cases.states import State
from shared.errors import RefusedError, TelemammoError, UnreachableError
from shared.runtime.workers import Worker

_UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_EVENTS_AT_ONCE = 2000
_DECODE_TIMEOUT_S = 300
# Neither can change what a rule sends, and sending logs one of them.
_IDLE_KINDS = ("accessed", "receipt")


class SendingRule:
    """Follows the log from the moment that it was first set, so the archive's past is not poured into a PACS."""

    def __init__(self, hub: Hub, name: str) -> None:
        self._hub, self._name, self._pacs = hub, name, hub.settings.dicom.pacs[name]
        self._sites = {site.casefold() for site in self._pacs.sites}
        self._note = f"rule for {name}"
        with hub.database.write() as connection:
            if self._cursor(connection) is None:
                connection.execute(
                    notes.insert(), {"name": self._note, "value": str(event_log.head(connection))}
                )

    def follow(self) -> bool:
        """True if there is more of the log to read."""
        with self._hub.database.read() as connection:
            start = int(self._cursor(connection) or 0)
            stop = min(event_log.head(connection), start + _EVENTS_AT_ONCE)
            touched = sa.select(events.c.case_id).where(
                events.c.seq.between(start + 1, stop), events.c.kind.not_in(_IDLE_KINDS)
            )
            case_ids = set(filter(None, connection.scalars(touched)))
            due = [case for case_id in case_ids if self._covers(case := event_log.load(connection, case_id))]
        if stop > start:
            lane, task = orders.SEND_LANE.format(self._name), orders.SendTask(lossy=self._pacs.lossy)
            with self._hub.database.write() as connection:
                for case in due:
                    if jobs.is_called_off(connection, lane, case.id):
                        continue
                    jobs.add(
                        connection, lane, self._version(case), f"Send to {self._name}", task, RULE, case.id
                    )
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

    def _version(self, case: Case) -> object:
        """Changes when the PACS should have more. A detail region does not make another compressed copy go."""
        images = [image.id for image in orders.sendable(case, self._pacs.lossy)]
        version = case.revision, images, case.transfer.value
        # Findings go with a decision or with closing, not stroke by stroke as they are drawn.
        is_settled = case.findings and case.verdict
        return (*version, len(case.verdicts), case.state.value) if is_settled else version


def deliver(hub: Hub, name: str, worker: Worker, job: ClaimedJob) -> str:
    """Send a PACS each object of a case that it lacks. One that it refuses holds back no other."""
    pacs = hub.settings.dicom.pacs[name]
    with hub.database.read() as connection:
        case = event_log.load(connection, job.case_id)
        query = sa.select(deliveries.c.instance_uid).filter_by(case_id=case.id, pacs=name)
        delivered = set(connection.scalars(query))
    orders.require_not_withdrawn(case)
    if not orders.is_complete(case):
        raise UnreachableError("Waiting for a new view to be complete.")
    task = orders.SendTask.model_validate_json(job.record)
    lossy = task.lossy
    left_out = set(case.images) - {image.id for image in orders.sendable(case, lossy)}
    # A report is no use without the images that it marks, and documents are compressed copies too.
    waiting = left_out - case.withdrawn
    marked = {each.image for each in case.findings.values() if not case.images[each.image].prior_date}
    held_back = {"cad": waiting & set(case.cad.images), "findings": waiting & marked}
    chosen = case.model_copy(
        update={"withdrawn": case.withdrawn | left_out | set(() if lossy else case.pages)}
    )
    failures: list[tuple[str, TelemammoError]] = []
    for each in case_datasets(hub, chosen):
        instance = {"case_id": case.id, "pacs": name, "instance_uid": str(each.dataset.SOPInstanceUID)}
        if instance["instance_uid"] in delivered or held_back.get(each.name):
            continue
        try:
            _store(hub, pacs, worker, each.dataset, partial(job.stop_if_cancelled, task.how_far))
        except (RefusedError, PeerFullError) as error:
            failures.append((str(each.image.label) if each.image else each.name, error))
            continue
        except UnreachableError as error:
            raise UnreachableError(f"{task.how_far} {error}") from error
        if not task.sent:
            hub.cases.record_access(case.id, job.actor, f"sent to {name}")
        task = task.model_copy(update={"sent": task.sent + 1})
        with hub.database.write() as connection:
            if not connection.execute(deliveries.select().filter_by(**instance)).first():
                connection.execute(deliveries.insert(), instance)
            job.report(connection, task.how_far, task)
    if failures:
        raise _failure(task.how_far, failures)
    job.stop_if_cancelled(f"{task.how_far} No more were left to stop.")
    return task.how_far


def _failure(how_far: str, failures: list[tuple[str, TelemammoError]]) -> TelemammoError:
    """One error for all that a PACS did not take. It is tried again if any of them may pass."""
    names = defaultdict(list)
    for name, error in failures:
        names[str(error)].append(name)
    text = " ".join([how_far, *(f"{', '.join(which)}: {reason}" for reason, which in names.items())])
    may_pass = any(isinstance(error, PeerFullError) for _, error in failures)
    summary = UnreachableError(text) if may_pass else RefusedError(text)
    for comment in dict.fromkeys(note for _, error in failures for note in getattr(error, "__notes__", ())):
        summary.add_note(comment)
    return summary


def _store(
    hub: Hub, pacs: Pacs, worker: Worker, dataset: Dataset, stop_if_cancelled: Callable[[], None]
) -> None:
    syntax = dataset.file_meta.TransferSyntaxUID
    offers = [[syntax], _UNCOMPRESSED] if syntax.is_compressed else [_UNCOMPRESSED]
    stop_if_cancelled()
    with associated(
        hub.settings.dicom, pacs, [build_context(dataset.SOPClassUID, list(offer)) for offer in offers]
    ) as association:
        if syntax.is_compressed and all(
            syntax not in each.transfer_syntax for each in association.accepted_contexts
        ):
            dataset = worker.run(_DECODE_TIMEOUT_S, _decompressed, dataset)
        stop_if_cancelled()  # a slow PACS may have taken long to answer the call
        require_stored(pacs, association.send_c_store(dataset))


def _decompressed(dataset: Dataset) -> Dataset:
    """For a PACS without JPEG 2000. The lossy tags stay, and so does the UID: it is the same picture."""
    dataset.decompress(generate_instance_uid=False)
    return dataset
