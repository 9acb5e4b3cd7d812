"""`spoke check`: is this clinic ready for a patient? Each answer is in plain words."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import NamedTuple

import httpx

from shared.cases import formatting
from shared.errors import TelemammoError
from shared.runtime.database import DamagedDatabaseError
from shared.wire.https import Https
from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner, receiver_problem
from spoke.intake.tray import Tray
from spoke.service.retention import backlog
from spoke.service.runner import Service
from spoke.settings import Scanner
from spoke.sources.appointments import has_appointments, todays_appointments
from spoke.sources.digitizer import Digitizer
from spoke.sources.folder import WatchedFolder
from spoke.station.model import worklist
from spoke.store.state import Enrolment

_CLOCK_TOLERANCE_S = 300


class CheckResult(NamedTuple):
    """One line of `spoke check`."""

    subject: str
    ok: bool
    words: str


def check_folder(folder: Path) -> Iterator[CheckResult]:
    """Yield how a clinic's data folder stands. With a damaged database, nothing else can be tried."""
    try:
        with Clinic(folder) as clinic:
            clinic.database.check()
            yield from check_clinic(clinic)
            yield CheckResult("Database", True, "Every page and record is sound.")
    except DamagedDatabaseError as error:
        yield CheckResult("Database", False, str(error))


def check_clinic(clinic: Clinic) -> Iterator[CheckResult]:
    """Yield how the line, the disk, the cases and each source stand."""
    if enrolment := clinic.enrolment():
        yield (line := _line(clinic, enrolment))
        yield _clock(enrolment, clinic.settings.proxy, line.ok)
    else:
        yield CheckResult("Line", False, "This clinic is not enrolled. Run `telemammo spoke enrol CODE`.")
    owed = backlog(clinic)
    is_low = owed.is_disk_low
    yield CheckResult(
        "Disk", not is_low, f"{worklist.format_disk(owed)}. {worklist.LOW_DISK_TEXT * is_low}".strip()
    )
    for case_id in clinic.cases_in_trouble():
        progress = clinic.progress(case_id)
        yield CheckResult("Case", progress.done, f"{case_id}: {' '.join(progress.problems)}")
    if elsewhere := clinic.cases_elsewhere():
        words = (
            f"{formatting.count(len(elsewhere), 'case')} made for another site. See `telemammo spoke move`."
        )
        yield CheckResult("Held back", False, words)
    settings = clinic.settings
    yield _scanner("Digitizer", settings.digitizer, clinic)
    if settings.page_scanner:
        yield _scanner("Page scanner", settings.page_scanner, clinic)
    for folder in (WatchedFolder(clinic, each) for each in settings.folders):
        try:
            folder.check()
            yield CheckResult("Watched folder", True, f"{folder.path} can be read.")
            for words in folder.skipped().values():
                yield CheckResult("Watched folder", False, words)
        except TelemammoError as error:
            yield CheckResult("Watched folder", False, str(error))
    if settings.receiver:
        yield _receiver(clinic)
    if has_appointments(clinic):
        yield _appointments(clinic)
    tray = Tray(clinic)
    if waiting := len(tray.ids()):
        yield CheckResult("Tray", True, f"{formatting.count(waiting, 'image')} to identify at the station.")
    for notice in tray.notices().values():
        yield CheckResult("Tray", True, notice)


def _line(clinic: Clinic, enrolment: Enrolment) -> CheckResult:
    """Through the sender itself, so that the certificate, the credential and the protocol are all tried."""
    deadline = time.monotonic() + clinic.settings.silence_s + 5
    with Service(clinic, with_originals=False):
        while not ((line := clinic.line()).compared or line.problem or time.monotonic() > deadline):
            time.sleep(0.05)
    if not line.connected:
        advice = (
            "" if line.shut_out else f" Check the modem or network, and that {enrolment.hub.url} is running."
        )
        return CheckResult("Line", False, (line.problem or "The hub does not answer.") + advice)
    return CheckResult(
        "Line", True, f"{worklist.format_link(line)} as {enrolment.name}. {worklist.format_readers(line)}"
    )


def _clock(enrolment: Enrolment, proxy: str | None, is_connected: bool) -> CheckResult:
    """Against the date on the hub's answer to any request."""
    local = f"This computer says {time.strftime('%Y-%m-%d %H:%M')}"
    unknown = CheckResult("Clock", True, f"{local}. It could not be compared with the hub's.")
    if not is_connected:
        return unknown
    try:
        with closing(Https(enrolment.hub, proxy)) as https:
            ahead_s = -parsedate_to_datetime(https.client.head("/").headers["date"]).timestamp() + time.time()
    except (httpx.HTTPError, KeyError):
        return unknown
    if abs(ahead_s) < _CLOCK_TOLERANCE_S:
        return CheckResult("Clock", True, f"{local}, which agrees with the hub.")
    gap = f"{formatting.duration(abs(ahead_s))} {'ahead of' if ahead_s > 0 else 'behind'} the hub"
    return CheckResult("Clock", False, f"{local}, {gap}. Set its date, time and time zone.")


def _scanner(subject: str, scanner: Scanner | None, clinic: Clinic) -> CheckResult:
    if scanner is None:
        return CheckResult(
            subject, True, "None is set up. Films can come as files, by a watched folder or by DICOM."
        )
    try:
        Digitizer(scanner, clinic.folder, limit=0).run(lambda _: None, threading.Event())
    except TelemammoError as error:
        return CheckResult(subject, False, str(error))
    return CheckResult(subject, True, f"{scanner.device} answers, and takes its settings.")


def _appointments(clinic: Clinic) -> CheckResult:
    try:
        booked = todays_appointments(clinic)
    except TelemammoError as error:
        return CheckResult("Appointments", False, " ".join([str(error), *getattr(error, "__notes__", ())]))
    return CheckResult("Appointments", True, f"{formatting.count(len(booked), 'appointment')} today.")


def _receiver(clinic: Clinic) -> CheckResult:
    """If no other process is running the sources, this one does so for a moment."""
    settings = clinic.settings.receiver
    assert settings is not None
    with SourceRunner(clinic) as reception:
        while not reception.is_idle():
            time.sleep(0.05)
    if problem := receiver_problem(clinic):
        return CheckResult("DICOM receiver", False, problem)
    callers = ", ".join(caller.ae_title for caller in settings.callers)
    ports = f"port {settings.port}"
    if tls := clinic.settings.tls:
        ports += f", and with TLS on {tls.port},"
    return CheckResult("DICOM receiver", True, f"{settings.ae_title} on {ports} accepts {callers}.")
