"""Fetching from a PACS an earlier exam that a reader has confirmed as the patient's."""

from functools import partial

from pydicom import uid
from pydicom.dataset import Dataset
from pynetdicom import build_context, build_role, evt

from hub.gateway import receiving
from hub.gateway.filing import Importer, confirmed_case
from hub.gateway.finding import FIND, matches, series_query
from hub.gateway.orders import PriorTask
from hub.jobs import ClaimedJob
from hub.settings import Pacs
from shared.cases import formatting
from shared.dicom import scp, scu
from shared.dicom.common_modules import dataset_of
from shared.errors import RefusedError, UnreachableError
from shared.runtime.database import Database

MOVE, GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{n}") for n in (2, 3))  # Study Root, PS3.4 C.6.2.3
_CANCEL = 0xC000  # C-STORE has no status of its own for this
_UNKNOWN_DESTINATION = 0xA801  # PS3.4 C.4.2.1.5


class PriorFetcher:
    """Does the jobs that fetch priors from one PACS, by C-GET or C-MOVE."""

    def __init__(self, database: Database, requestor: scu.Requestor, pacs: Pacs, importer: Importer) -> None:
        self._database, self._requestor, self._pacs, self._importer = database, requestor, pacs, importer

    def retrieve(self, job: ClaimedJob) -> str:
        """Fetch a series at a time: some PACS give up at the first object that the hub does not take."""
        study, finals = PriorTask.model_validate_json(job.record).study, []

        def added() -> int:
            with self._database.read() as connection:
                sources = (each.provenance for each in confirmed_case(connection, job).live_images)
            count = sum(bool(each and each.study_uid == study.study_uid) for each in sources)
            job.stop_if_cancelled(f"Added {formatting.count(count, 'image')}.")
            return count

        added()
        with self._requestor.associated(self._pacs, [build_context(FIND)]) as association:
            series = list(matches(self._pacs, association, series_query(study.study_uid)))
        for each in series:
            added()
            query = series_query(study.study_uid, SeriesInstanceUID=each.SeriesInstanceUID)
            finals.append(self._get(query, job) if self._pacs.priors == "get" else self._move(query))
        count = added()
        for final in finals:
            if not count or "Status" not in final:
                scu.require_success(self._pacs, final)
        if not count:
            raise RefusedError("That exam holds no mammogram of the confirmed patient that the hub can use.")
        is_whole = count >= (study.images or 0) and all(final.Status == scp.SUCCESS for final in finals)
        rest = "" if is_whole else " The rest of the exam was left out."
        return f"Added {formatting.count(count, 'image')}.{rest}"

    def _get(self, query: Dataset, job: ClaimedJob) -> Dataset:
        answers = []

        def store(event: evt.Event) -> Dataset:
            if job.is_cancelled():
                return dataset_of(Status=_CANCEL)
            keep = partial(self._importer.add_prior, self._pacs, job, receiving.instance_uid(event))
            answers.append(receiving.answer(event, keep))
            return answers[-1]

        # The PACS picks one syntax a context, so each compressed one has its own and need not be converted.
        offers = [each for each in scp.SYNTAXES if each != uid.ExplicitVRBigEndian]
        contexts = [build_context(kind, offer) for kind in scp.IMAGE_CLASSES for offer in offers]
        with self._requestor.associated(
            self._pacs,
            [build_context(GET), *contexts],
            roles=[build_role(kind, scp_role=True) for kind in scp.IMAGE_CLASSES],
            handlers=[(evt.EVT_C_STORE, store)],
        ) as association:
            if all(each.abstract_syntax != GET for each in association.accepted_contexts):
                raise RefusedError(
                    f'{self._pacs.ae_title} does not support C-GET. Set priors = "move" for it.'
                )
            *_, (final, _) = association.send_c_get(query, GET)
        for each in answers:
            if each.Status == scp.OUT_OF_RESOURCES:
                raise UnreachableError(each.ErrorComment)
        return final

    def _move(self, query: Dataset) -> Dataset:
        """The images come to the listener of whichever hub the PACS knows by the AE title."""
        title = self._requestor.ae_title
        with self._requestor.associated(self._pacs, [build_context(MOVE)]) as association:
            *_, (final, _) = association.send_c_move(query, title, MOVE)
        if final.get("Status") == _UNKNOWN_DESTINATION:
            raise UnreachableError(f"{self._pacs.ae_title} does not know where {title} is. Add it there.")
        return final
