"""A real hub, on TLS over loopback, with real clinics and readers around it."""

import itertools
import shutil
import time
from contextlib import ExitStack

from hub.admin import backup
from hub.centre import OWNER, Hub
from hub.server.serving import Server
from hub.settings import HubSettings
from hub.workstation.sync.client import HubClient
from shared.imaging.pictures import Stage
from shared.wire.api import Role
from shared.wire.trust import meet
from spoke.clinic import Clinic
from spoke.intake.files import SendOptions, queue_files
from spoke.service.runner import Service
from spoke.settings import SpokeSettings
from telemammo.link_emulator import LinkEmulator
from telemammo.phantom import write_exam

PASSWORD = "correct horse"
SMALL_MM = 0.4  # 575 x 350 pixels a view


def wait_for(condition, timeout_s=180):
    """The condition's first true value. The timeout is only there to end a hung test."""
    start = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - start
        assert waited_s < timeout_s, "timed out"
        time.sleep(min(0.02 + waited_s / 8, 0.2))  # asking takes the time of what is awaited
    return value


class Rig:
    def __init__(self, folder, **hub_settings):
        self.folder = folder
        self._stack, self._serving = ExitStack(), ExitStack()
        self._seeds = itertools.count()
        self._hub_settings = hub_settings
        self.port = 0
        self.start_hub()

    def start_hub(self):
        self.hub = self._serving.enter_context(Hub(self.folder / "hub", HubSettings(**self._hub_settings)))
        self.port = self._serving.enter_context(Server(self.hub, "127.0.0.1", self.port).in_background()).port
        self.url = f"https://127.0.0.1:{self.port}"

    def stop_hub(self):
        self._serving.close()

    def restore(self, backup_folder):
        """Lose the hub's data, and serve what a backup has."""
        self.stop_hub()
        shutil.rmtree(self.hub.folder)
        backup.restore(backup_folder, self.hub.folder)
        self.start_hub()

    def line(self, speed):
        return self._stack.enter_context(LinkEmulator(speed, self.port))

    def clinic(self, name="Ridge Clinic", url=None, sending=True, originals=False, **settings):
        """Enrolled, with its sender running. CAD is off unless `cad=True`."""
        clinic = self._stack.enter_context(
            Clinic(self.folder / name, SpokeSettings(**{"cad": False} | settings))
        )
        clinic.enrol(str(self.hub.invite_site(name, url or self.url)))
        if sending:
            self.start_sending(clinic, originals)
        return clinic

    def start_sending(self, clinic, originals=False):
        return self._stack.enter_context(Service(clinic, with_originals=originals))

    def reader(self, name="Dr Okafor", role=Role.RADIOLOGIST):
        """Signed in."""
        self.hub.accounts.add(name=name, role=role, password=PASSWORD, actor=OWNER)
        client = HubClient(meet(self.hub.workstation_code(self.url)))
        self._stack.callback(client.close)
        client.sign_in(name, PASSWORD)
        return client

    def exam(self, pixel_mm=SMALL_MM):
        """The four files of a phantom that this rig has not made before."""
        seed = next(self._seeds)
        return write_exam(self.folder / f"exam-{seed}", pixel_mm, seed)

    def queue(self, clinic, paths=None, patient_id="P-1", **typed):
        return queue_files(clinic, paths or self.exam(), SendOptions(patient_id, **typed)).id

    def send(self, clinic, paths=None, **typed):
        """Queue an exam, wait until both ends have it complete, and return its case's id."""
        case_id = self.queue(clinic, paths, **typed)
        self.wait_until_complete(clinic, case_id)
        return case_id

    def wait_until_complete(self, clinic, case_id):
        def complete():
            progress = clinic.progress(case_id)
            assert not progress.refusals and not progress.failures
            return progress.done and progress.case.transfer.reaches(Stage.COMPLETE)

        wait_for(complete)

    def case(self, case_id):
        """As the hub has it."""
        return self.hub.cases.get(case_id)

    def close(self):
        self._stack.close()
        self.stop_hub()
