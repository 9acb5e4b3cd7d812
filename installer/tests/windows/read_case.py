"""Open a case in the workstation, and save a picture of it once it is painted."""

import sys
import tempfile
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from hub.workstation.launch import open_workstation
from hub.workstation.sync.client import HubClient
from shared.wire.hub_code import HubCode
from shared.wire.trust import meet

if __name__ == "__main__":
    code, name, password, case_id, picture = sys.argv[1:]
    client = HubClient(meet(HubCode.parse(code)))
    station = open_workstation(
        client, client.sign_in(name, password), Path(tempfile.mkdtemp()), cad_at_once=True
    )
    station.open_case(case_id)
    while not station.is_settled:
        QApplication.processEvents()
        time.sleep(0.02)
    station.save_picture(Path(picture))
    station.close()
