"""A spoke's data folder, opened. The station, the commands and scripts all work through this."""

import secrets
import shlex
from contextlib import closing
from pathlib import Path
from typing import Self

from shared.cases.case import Case
from shared.cases.events import Event
from shared.errors import InputError
from shared.runtime.database import Database
from shared.runtime.disk import private_folder, write_durably
from shared.wire.hub_code import HubCode
from shared.wire.protocol import HubStatus, sha256
from spoke.exams import Exams
from spoke.settings import SpokeSettings
from spoke.store import case_store, jobs, outbox, ownership, recovery
from spoke.store.jobs import Task
from spoke.store.originals import OriginalStore
from spoke.store.outbox import Priority
from spoke.store.ownership import CaseElsewhere
from spoke.store.progress import Progress, cases_in_trouble, progress_of
from spoke.store.stale import refresh_stale_cases
from spoke.store.state import Cursor, Enrolment, LinkStatus, PendingEnrolment
from spoke.tables import notices

DATABASE_FILE = "spoke.sqlite"
ENROLMENT_FILE = "enrolment.json"
"""A copy of the enrolment, from which a ruined database can be rebuilt."""
MIGRATIONS = Path(__file__).parent / "migrations"
_PINNING = "the hub's certificate"


class Clinic:
    """A clinic's data folder: its cases, originals, outbox and enrolment."""

    def __init__(self, folder: Path, settings: SpokeSettings | None = None) -> None:
        self.folder = private_folder(folder)
        self.settings = settings or SpokeSettings.load(folder)
        remedy = f"Close the station, and run `telemammo spoke repair --data {shlex.quote(str(folder))}`."
        self.database = Database.in_file(folder / DATABASE_FILE, MIGRATIONS, remedy)
        enrolment, has_copy = self.enrolment(), (folder / ENROLMENT_FILE).exists()
        if enrolment and not has_copy:
            self._copy(enrolment)
        elif has_copy and not enrolment:  # the file was emptied or deleted
            self.database.close()
            raise self.database.damage()
        refresh_stale_cases(self.database)
        self.store = OriginalStore(folder / "originals")
        self.exams = Exams(self.database, self.store, self.settings)

    def enrol(self, code_text: str) -> Enrolment:
        """Join a hub as a site. The outbox is kept, and each case in it goes only to the site that it was made for."""
        from shared.wire.api import Enrolled, EnrolmentRequest  # httpx and these are not needed to send
        from shared.wire.https import Https
        from shared.wire.trust import meet, pinning_caution

        code = HubCode.parse(code_text)
        if code.secret is None:
            raise InputError("That is a workstation's code. Ask the hub's admin for one from `hub add-site`.")
        with self.database.write() as connection:
            application = PendingEnrolment.read(connection)
            if application is None or application.secret != code.secret.hex():
                application = PendingEnrolment(secret=code.secret.hex(), credential=secrets.token_urlsafe(24))
                application.write(connection)
        hub = meet(code, self.settings.proxy)
        request = EnrolmentRequest(
            secret=application.secret, credential_sha256=sha256(application.credential.encode())
        )
        with closing(Https(hub, self.settings.proxy)) as https:
            enrolled = Enrolled.model_validate_json(https.request("POST", "/api/enrolment", request).content)
        enrolment = Enrolment(
            hub=hub, site=enrolled.site, name=enrolled.name, credential=application.credential
        )
        with self.database.write() as connection:
            if (earlier := Enrolment.read(connection)) and earlier.site != enrolled.site:
                Cursor.clear(connection)
            enrolment.write(connection)
            ownership.join_site(connection, enrolment)
            self._copy(enrolment)
            LinkStatus(hub=HubStatus(policy=enrolled.policy)).write(connection)
            connection.execute(notices.delete().where(notices.c.subject == _PINNING))
            if caution := pinning_caution(code, hub):  # for the station's tray and `spoke check`
                connection.execute(notices.insert(), {"subject": _PINNING, "text": caution})
        return enrolment

    def enrolment(self) -> Enrolment | None:
        with self.database.read() as connection:
            return Enrolment.read(connection)

    def require_enrolment(self) -> Enrolment:
        if (enrolment := self.enrolment()) is None:
            raise InputError(
                f"The clinic in {self.folder} is not enrolled. Run `telemammo spoke enrol CODE` first."
            )
        return enrolment

    def line(self) -> LinkStatus:
        with self.database.read() as connection:
            return LinkStatus.read(connection) or LinkStatus()

    def ratio(self) -> float:
        """Return the compression ratio of a complete image: this clinic's setting, or else the hub's for its site."""
        return self.settings.ratio or self.line().hub.policy.ratio

    def case(self, case_id: str) -> Case:
        with self.database.read() as connection:
            return case_store.load(connection, case_id)

    def latest_cases(self, limit: int) -> list[Case]:
        """Return at most `limit` cases, newest first."""
        with self.database.read() as connection:
            return case_store.latest(connection, limit)

    def history(self, case_id: str) -> list[Event]:
        with self.database.read() as connection:
            return case_store.history(connection, case_id)

    def progress(self, case_id: str) -> Progress:
        with self.database.read() as connection:
            return progress_of(connection, case_id)

    def retry(self, case_id: str) -> None:
        """Try again whatever was refused, failed or could not be found in a case."""
        with self.database.write() as connection:
            outbox.requeue_refused(connection, case_id)
            jobs.renew_failed(connection, case_id)
            recovery.review(connection, self.store, case_id, retry_cad=True)

    def cases_in_trouble(self) -> list[str]:
        """Return the ids of this site's cases that have something refused, failed or lost."""
        with self.database.read() as connection:
            return cases_in_trouble(connection)

    def cases_elsewhere(self) -> list[CaseElsewhere]:
        """Return the unfinished cases that were made for another site, and are held back."""
        with self.database.read() as connection:
            return ownership.cases_elsewhere(connection)

    def move_here(self, case_id: str, actor: str = "") -> Case:
        """Send another site's case to this site, as a new case. Only a person may decide that."""
        with self.database.write() as connection:
            return ownership.move_here(connection, self.store, case_id, actor)

    def is_idle(self) -> bool:
        """Nothing but originals is left to prepare or send."""
        with self.database.read() as connection:
            tasks = [task for task in Task if task is not Task.CUT_WHOLE]
            return not (
                jobs.first(connection, tasks, ()) or outbox.most_urgent(connection, (), Priority.PRIOR)
            )

    def _copy(self, enrolment: Enrolment) -> None:
        write_durably(self.folder / ENROLMENT_FILE, enrolment.model_dump_json().encode())

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
