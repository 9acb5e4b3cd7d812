"""Storage commitment (PS3.4 annex J): a unit is told that it may delete an object once the hub has the original."""

import logging
import time
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sa
from pydicom.dataset import Dataset
from pynetdicom import build_context, build_role
from pynetdicom.sop_class import StorageCommitmentPushModel, StorageCommitmentPushModelInstance

from shared.cases.case import Case
from shared.cases.states import State
from shared.dicom.common_modules import dataset_of
from shared.dicom.peers import Peer
from shared.dicom.scu import Requestor, require_success
from shared.dicom.tls import Keyring
from shared.dicom.values import items, text
from shared.errors import InputError, TelemammoError
from shared.record import Record
from spoke.clinic import Clinic
from spoke.settings import Caller, ReceiverSettings
from spoke.store import case_store, companions
from spoke.store.originals import OriginalState
from spoke.tables import cases, commitments, films, tray

_ANSWER_S = 30
_RETRY_S = 30.0
_KEEP_S = 90 * 86_400
_ALL_COMMITTED, _SOME_FAILED = 1, 2

logger = logging.getLogger(__name__)


class _Outcome(IntEnum):
    """Committed, or a Failure Reason (PS3.3 C.14.1.1)."""

    COMMITTED = 0
    FAILED = 0x0110
    NO_SUCH_INSTANCE = 0x0112
    OTHER_CLASS = 0x0119


class _Instance(NamedTuple):
    sop_class_uid: str
    uid: str


class _Request(Record):
    transaction_uid: str
    caller: str
    address: str
    instances: tuple[_Instance, ...]


class CommitmentService:
    """The requests that wait for the hub. They are stored, since originals may follow days later."""

    def __init__(self, clinic: Clinic, settings: ReceiverSettings) -> None:
        self._clinic, self._settings = clinic, settings
        self._case_ids: dict[str, str | None] = {}  # by instance, since finding one reads through the cases
        self._not_before: dict[str, float] = {}

    def note(self, caller: Caller, address: str, action: Dataset) -> None:
        """Store a caller's request."""
        instances = tuple(
            _Instance(text(item, "ReferencedSOPClassUID"), text(item, "ReferencedSOPInstanceUID"))
            for item in items(action, "ReferencedSOPSequence")
        )
        transaction = text(action, "TransactionUID")
        if not (transaction and instances and all(map(all, instances))):
            raise InputError("The request lacks a transaction or an object.")
        request = _Request(
            transaction_uid=transaction, caller=caller.ae_title, address=address, instances=instances
        )
        row = {"transaction_uid": transaction, "asked_at": time.time(), "record": request.model_dump_json()}
        with self._clinic.database.write() as connection:
            connection.execute(commitments.delete().where(commitments.c.asked_at < time.time() - _KEEP_S))
            connection.execute(commitments.insert().prefix_with("OR REPLACE"), row)

    def report_settled(self) -> None:
        """Answer each request of which nothing is still on its way. One whose unit is off is tried again."""
        with self._clinic.database.read() as connection:
            records = connection.scalars(
                sa.select(commitments.c.record).order_by(commitments.c.asked_at)
            ).all()
        for request in map(_Request.model_validate_json, records):
            unit = self._unit(request)
            if unit is None or time.monotonic() < self._not_before.get(unit.where, 0):
                continue
            if (outcomes := self._outcomes(request)) is None:
                continue
            try:
                self._report(unit, request, outcomes)
            except TelemammoError as error:
                if unit.where not in self._not_before:
                    logger.warning("A storage commitment waits to be reported: %s", error)
                self._not_before[unit.where] = time.monotonic() + _RETRY_S
                continue
            self._not_before.pop(unit.where, None)
            for instance in request.instances:
                self._case_ids.pop(instance.uid, None)
            with self._clinic.database.write() as connection:
                connection.execute(commitments.delete().filter_by(transaction_uid=request.transaction_uid))

    def _unit(self, request: _Request) -> Peer | None:
        for caller in self._settings.callers:
            is_asker = (
                caller.ae_title == request.caller
                and str(caller.address or request.address) == request.address
            )
            if is_asker and caller.commitment_port:
                return Peer(
                    host=request.address,
                    port=caller.commitment_port,
                    ae_title=caller.ae_title,
                    tls=caller.tls,
                )
        return None

    def _outcomes(self, request: _Request) -> list[_Outcome] | None:
        outcomes = []
        with self._clinic.database.read() as connection:
            for instance in request.instances:
                if (outcome := self._outcome(connection, instance)) is None:
                    return None
                outcomes.append(outcome)
        return outcomes

    def _outcome(self, connection: sa.Connection, instance: _Instance) -> _Outcome | None:
        """None while it may yet reach the hub."""
        stated = f'"sop_instance_uid":"{instance.uid}"'
        if not (case_id := self._case_ids.get(instance.uid)):
            in_tray = sa.exists().where(sa.func.instr(tray.c.record, stated) > 0)
            if companions.is_waiting(connection, instance.uid) or connection.scalar(sa.select(in_tray)):
                return None
            case_id = self._case_ids[instance.uid] = _case_with(connection, instance.uid, stated)
        if case_id is None:
            return _Outcome.NO_SUCH_INSTANCE
        case = case_store.load(connection, case_id)
        for image in case.live_images:
            if (source := image.provenance) and source.sop_instance_uid == instance.uid:
                if source.sop_class_uid != instance.sop_class_uid:
                    return _Outcome.OTHER_CLASS
                return _outcome_of_image(connection, case, image.id)
        if case.state is State.WITHDRAWN or not (event := companions.find(connection, case.id, instance.uid)):
            return _Outcome.FAILED
        return _Outcome.COMMITTED if event.seq else None

    def _report(self, unit: Peer, request: _Request, outcomes: list[_Outcome]) -> None:
        report = dataset_of(TransactionUID=request.transaction_uid)
        for instance, outcome in zip(request.instances, outcomes, strict=True):
            item = dataset_of(
                ReferencedSOPClassUID=instance.sop_class_uid, ReferencedSOPInstanceUID=instance.uid
            )
            if outcome:
                item.FailureReason = int(outcome)
            report.setdefault("FailedSOPSequence" if outcome else "ReferencedSOPSequence", []).value.append(
                item
            )
        model, kind = StorageCommitmentPushModel, _SOME_FAILED if any(outcomes) else _ALL_COMMITTED
        requestor = Requestor(
            self._settings.ae_title, Keyring(self._clinic.folder, self._clinic.settings.tls)
        )
        roles = [build_role(model, scp_role=True)]
        with requestor.associated(unit, [build_context(model)], _ANSWER_S, roles) as association:
            status, _ = association.send_n_event_report(
                report, kind, model, StorageCommitmentPushModelInstance
            )
            require_success(unit, status)


def _outcome_of_image(connection: sa.Connection, case: Case, image_id: str) -> _Outcome | None:
    if case.state is State.WITHDRAWN:
        return _Outcome.FAILED
    if case.original_of(image_id):
        return _Outcome.COMMITTED
    state = connection.scalar(sa.select(films.c.original).where(films.c.image_id == image_id))
    return _Outcome.FAILED if state == OriginalState.ABSENT else None


def _case_with(connection: sa.Connection, uid: str, stated: str) -> str | None:
    """Return the newest case with this image or companion."""
    newest = (
        sa.select(cases.c.id).where(sa.func.instr(cases.c.record, stated) > 0).order_by(cases.c.number.desc())
    )
    return companions.case_of(connection, uid) or connection.scalar(newest.limit(1))
