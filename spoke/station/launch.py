"""Opening the station."""

import gc
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from PySide6.QtCore import Qt, QTimer

from shared.errors import SignInError
from shared.ui.theme import application, run_until_closed
from spoke.clinic import Clinic
from spoke.intake.reloading import ReloadingSources
from spoke.service.runner import Service
from spoke.station.ui.window import Station


def run(folder: Path) -> None:
    """Until the window is closed and all that it queued has been sent."""
    _prepare()
    with Clinic(folder) as clinic, ExitStack() as sending:
        service, station = Service(clinic), Station(clinic)
        station.showMaximized()
        if clinic.enrolment():
            sending.enter_context(service)
        else:
            station.sign_in_page.entered.connect(
                lambda: sending.enter_context(service), Qt.ConnectionType.SingleShotConnection
            )
        watch = QTimer(station, interval=1000)
        watch.timeout.connect(lambda: station.dispatcher.run_in_background(lambda: service.pause(0)))
        watch.start()
        with ReloadingSources(clinic), closing(station.dispatcher):
            run_until_closed()
        if station.damage:
            raise station.damage
        if not clinic.is_idle():
            print("The window is closed. Sending goes on until the queue is empty.", flush=True)
        while not clinic.is_idle():
            if (line := clinic.line()).shut_out:
                raise SignInError(f"{line.problem} The cases stay queued.")
            service.pause(0.2)


def open_station(clinic: Clinic, technologist: str) -> Station:
    """Shown, signed in and never locking, for a caller that runs the clinic's Service itself."""
    _prepare()
    station = Station(clinic, technologist)
    station.show()
    return station


def _prepare() -> None:
    """Keep the sender's threads from stalling the window's."""
    application()
    # Each call from Qt into Python waits its turn for the interpreter, by default up to 5 ms.
    sys.setswitchinterval(0.001)
    gc.freeze()  # or each full collection walks every imported module
