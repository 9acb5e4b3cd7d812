"""Starting the workstation."""

from pathlib import Path

from hub.workstation.sync.client import HubClient
from hub.workstation.ui.workstation import Workstation
from shared.ui.theme import run_until_closed
from shared.wire.api import Session


def run(folder: Path) -> None:
    """Run the workstation until its window is closed. The first start asks for the hub's code."""
    station = Workstation(folder)
    try:
        run_until_closed()
    finally:
        station.close()


def open_workstation(
    client: HubClient, session: Session, folder: Path, *, cad_at_once: bool = False
) -> Workstation:
    """Return a workstation that is signed in and shown. The caller runs Qt's event loop, and closes it."""
    station = Workstation(folder, client)
    station.begin(client, session, cad_at_once)
    return station
