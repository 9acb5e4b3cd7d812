"""A spoke's data folder, opened. The station, the commands and scripts all work through this."""

import secrets
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from shared.cases.case import Case, Summary
from shared.cases.events import Event
from shared.errors import InputError
from shared.runtime.database import Database
from shared.runtime.disk import private_folder
from shared.wire.hub_code import HubCode
from shared.wire.protocol import HubStatus, sha256
from spoke.exams import Exams
from spoke.settings import SpokeSettings
from spoke.store import case_store, jobs, outbox
from spoke.store.jobs import Task
from spoke.store.originals import OriginalStore
from spoke.store.outbox import Priority
from spoke.store.stale import refresh_stale_cases
from spoke.store.state import Enrolment, LinkStatus, PendingEnrolment


@dataclass(frozen=True)
class Progress:
    case: Case
    bytes_left: int
    """Of everything but originals."""
    seconds_left: float | None
    """At the line's present rate, if this case had it alone."""
    done: bool
    """The hub has confirmed everything but originals, and no work is left."""
    refusals: list[str]
    failures: list[str]
    """Of jobs that will be tried again."""
    bytes_to_release: int = 0
    """The part of `bytes_left` that the patient's release waits for."""

    @cached_property
    def summary(self) -> Summary:
        return self.case.summary()


class Clinic:
    def __init__(self, folder: Path, settings: SpokeSettings | None = None) -> None:
        self.folder = private_folder(folder)
        self.settings = settings or SpokeSettings.load(folder)
        self.database = Database.in_file(folder / "spoke.sqlite", Path(__file__).parent / "migrations")
        refresh_stale_cases(self.database)
        self.store = OriginalStore(folder / "originals")
        self.exams = Exams(self.database, self.store, self.settings)

    def enrol(self, code_text: str) -> Enrolment:
        """Enrolling again keeps the outbox."""
        from shared.wire.api import Enrolled, EnrolmentRequest  # httpx and these are not needed to send
        from shared.wire.https import Https
        from shared.wire.trust import meet

        code = HubCode.parse(code_text)
        if code.secret is None:
            raise InputError("That is a workstation's code. Ask the hub's admin for one from `hub add-site`.")
        with self.database.write() as connection:
            application = PendingEnrolment.read(connection)
            if application is None or application.secret != code.secret.hex():
                application = PendingEnrolment(secret=code.secret.hex(), credential=secrets.token_urlsafe(24))
                application.write(connection)
        hub = meet(code)
        request = EnrolmentRequest(
            secret=application.secret, credential_sha256=sha256(application.credential.encode())
        )
        with closing(Https(hub)) as https:
            enrolled = Enrolled.model_validate_json(https.request("POST", "/api/enrolment", request).content)
        enrolment = Enrolment(
            hub=hub, site=enrolled.site, name=enrolled.name, credential=application.credential
        )
        with self.database.write() as connection:
            if (earlier := Enrolment.read(connection)) and earlier.site != enrolled.site:
                outbox.leave_site(connection)
            enrolment.write(connection)
            LinkStatus(hub=HubStatus(policy=enrolled.policy)).write(connection)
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
            case = case_store.load(connection, case_id)
            line = LinkStatus.read(connection) or LinkStatus()
            unsent = outbox.unsent_sizes(connection, case_id, Priority.PRIOR)
            needed = outbox.unsent_sizes(connection, case_id, Priority.READABLE)
            work = [job for job in jobs.pending(connection, case_id) if job.task != Task.CUT_WHOLE]
            refusals = outbox.refusals(connection, case_id)
        uncompressed = [case.images[job.subject] for job in work if job.task == Task.COMPRESS]
        left, to_release = (
            sum(size - line.sent.get(part, 0) for part, size in sizes.items()) for sizes in (unsent, needed)
        )
        left += sum(image.budget_bytes for image in uncompressed)
        to_release += sum(image.budget_bytes for image in uncompressed if not image.prior_date)
        seconds = left * 8 / line.rate_bps if line.connected and line.rate_bps else None
        failures = [job.failure for job in work if job.failure]
        return Progress(case, left, seconds, not (unsent or work), refusals, failures, to_release)

    def is_idle(self) -> bool:
        """Nothing but originals is left to prepare or send."""
        with self.database.read() as connection:
            tasks = [task for task in Task if task is not Task.CUT_WHOLE]
            return not (
                jobs.first(connection, tasks, ()) or outbox.most_urgent(connection, (), Priority.PRIOR)
            )

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
