"""`spoke check`: is this clinic ready for a patient? Each answer is in plain words."""

import threading
import time
from collections.abc import Iterator
from contextlib import closing
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx

from shared.cases import formatting
from shared.errors import TelemammoError
from shared.wire.https import Https
from spoke.clinic import Clinic
from spoke.intake.routing import Reception, source_problems
from spoke.intake.tray import Tray
from spoke.service.retention import backlog
from spoke.service.runner import Service
from spoke.settings import Scanner
from spoke.sources.digitizer import Digitizer
from spoke.sources.folder import WatchedFolder
from spoke.station.model import worklist
from spoke.store.state import Membership

_CLOCK_TOLERANCE_S = 300


class Result(NamedTuple):
    subject: str
    ok: bool
    words: str


def check_clinic(clinic: Clinic) -> Iterator[Result]:
    if membership := clinic.membership():
        yield (line := _line(clinic, membership))
        yield _clock(membership, line.ok)
    else:
        yield Result("Line", False, "This clinic is not enrolled. Run `telemammo spoke enrol CODE`.")
    owed = backlog(clinic)
    is_low = worklist.is_disk_low(owed)
    yield Result(
        "Disk", not is_low, f"{worklist.disk_words(owed)}. {worklist.LOW_DISK_WORDS * is_low}".strip()
    )
    settings = clinic.settings
    yield _scanner("Digitizer", settings.digitizer, clinic)
    if settings.page_scanner:
        yield _scanner("Page scanner", settings.page_scanner, clinic)
    for folder in (WatchedFolder(clinic, each) for each in settings.folders):
        try:
            folder.check()
            yield Result("Watched folder", True, f"{folder.path} can be read.")
        except TelemammoError as error:
            yield Result("Watched folder", False, str(error))
    if settings.receiver:
        yield _receiver(clinic)
    tray = Tray(clinic)
    if waiting := len(tray.ids()):
        yield Result("Tray", True, f"{formatting.count(waiting, 'image')} to identify at the station.")
    for notice in tray.notices().values():
        yield Result("Tray", True, notice)


def _line(clinic: Clinic, membership: Membership) -> Result:
    """Through the sender itself, so that the certificate, the credential and the protocol are all tried."""
    deadline = time.monotonic() + clinic.settings.silence_s + 5
    with Service(clinic, with_originals=False):
        while not ((line := clinic.line()).connected or line.problem or time.monotonic() > deadline):
            time.sleep(0.05)
    if not line.connected:
        advice = (
            "" if line.shut_out else f" Check the modem or network, and that {membership.hub.url} is running."
        )
        return Result("Line", False, (line.problem or "The hub does not answer.") + advice)
    return Result(
        "Line", True, f"{worklist.line_words(line)} as {membership.name}. {worklist.reader_words(line)}"
    )


def _clock(membership: Membership, is_connected: bool) -> Result:
    """Against the date on the hub's answer to any request."""
    local = f"This computer says {time.strftime('%Y-%m-%d %H:%M')}"
    unknown = Result("Clock", True, f"{local}. It could not be compared with the hub's.")
    if not is_connected:
        return unknown
    try:
        with closing(Https(membership.hub)) as https:
            ahead_s = -parsedate_to_datetime(https.client.head("/").headers["date"]).timestamp() + time.time()
    except (httpx.HTTPError, KeyError):
        return unknown
    if abs(ahead_s) < _CLOCK_TOLERANCE_S:
        return Result("Clock", True, f"{local}, which agrees with the hub.")
    gap = f"{formatting.duration(abs(ahead_s))} {'ahead of' if ahead_s > 0 else 'behind'} the hub"
    return Result("Clock", False, f"{local}, {gap}. Set its date, time and time zone.")


def _scanner(subject: str, scanner: Scanner | None, clinic: Clinic) -> Result:
    if scanner is None:
        return Result(
            subject, True, "None is set up. Films can come as files, by a watched folder or by DICOM."
        )
    try:
        Digitizer(scanner, clinic.folder, limit=0).run(lambda _: None, threading.Event())
    except TelemammoError as error:
        return Result(subject, False, str(error))
    return Result(subject, True, f"{scanner.device} answers, and takes its settings.")


def _receiver(clinic: Clinic) -> Result:
    """If no other process is running the sources, this one does so for a moment."""
    settings = clinic.settings.receiver
    assert settings is not None
    with Reception(clinic) as reception:
        while not reception.is_idle():
            time.sleep(0.05)
    if problem := next((text for text in source_problems(clinic) if "DICOM receiver" in text), ""):
        return Result("DICOM receiver", False, problem)
    callers = ", ".join(caller.ae_title for caller in settings.callers)
    return Result("DICOM receiver", True, f"{settings.ae_title} on port {settings.port} accepts {callers}.")
