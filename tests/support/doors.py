"""One site whose images can come in by all four doors: a command, a folder, the station and the hub's gateway."""

import itertools
from contextlib import suppress
from datetime import date

import numpy as np
import pydicom
import tifffile
from pydicom import uid
from pynetdicom import AE

from shared.cases import events
from shared.errors import InputError, NotFoundError
from shared.files import Profile
from shared.imaging.views import label_in
from shared.wire.api import Action
from spoke.intake.files import SendOptions, queue_files
from spoke.intake.routing import SourceRunner
from spoke.intake.tray import Tray
from spoke.sources import Arrival
from spoke.station.model.draft import Draft
from spoke.station.model.film_checks import FilmChecks
from spoke.station.model.form import UNKNOWN, Form
from tests.support import samples
from tests.support.rig import Rig, wait_for
from tests.support.servers import free_port

SITE = "Ridge Clinic"
DOORS = ("send", "folder", "station", "gateway")


class Doors:
    """Each door takes files and returns why it did not take them, or None."""

    def __init__(self, folder, originals=False, **dicom):
        self.folder, self.port, self._serials = folder, free_port(), itertools.count(1)
        device = {"ae_title": "ROOM1", "address": "127.0.0.1", "site": SITE, "quiet_s": 10**9}
        self.rig = Rig(folder, dicom={"host": "127.0.0.1", "port": self.port, "devices": [device], **dicom})
        self.clinic, self.reader = self.rig.clinic(SITE, originals=originals), self.rig.reader()
        self.tray, self._told_up_to = Tray(self.clinic), 0

    def film(self, view, pixels=None, plain=False, taken_on=None, **tags):
        """A small film whose first pixel is its serial number."""
        serial = next(self._serials)
        if pixels is None:
            pixels = samples.film(view)[::4, ::4].copy()
            pixels[0, 0] = serial
        if plain:
            (path := self.folder / "films" / str(serial) / f"{view}.tif").parent.mkdir(parents=True)
            tifffile.imwrite(path, pixels)
            return path
        usual = {"StudyDate": f"{taken_on or date.today():%Y%m%d}", "SeriesInstanceUID": uid.generate_uid()}
        path = self.folder / "films" / f"{serial}.dcm"
        return samples.write_dicom(path, view, pixels=np.ascontiguousarray(pixels), **usual | tags)

    def take(self, door, *paths, **typed):
        refusal = getattr(self, f"_by_{door}")(paths, **typed)
        self.settle()
        return refusal

    def settle(self):
        """Wait until the hub has all that the clinic has, and the clinic all that the hub has."""

        wait_for(self.clinic.is_idle)
        self._told_up_to, _, news = self.rig.hub.cases.changes(self._told_up_to)
        last = {event.case: event.seq for event in news if event.fact.kind in ("image", "decision")}

        def has_heard():
            with suppress(NotFoundError):
                return all(self.clinic.case(case_id).seq >= seq for case_id, seq in last.items())

        wait_for(has_heard)

    def cases_of(self, patient_id):
        """Oldest first."""
        return [
            case for case in self.clinic.latest_cases(10**6)[::-1] if case.details.patient.id == patient_id
        ]

    def order_retake(self, case_id, view):
        self.reader.act(case_id, Action(fact=events.Claimed()))
        case = self.rig.case(case_id)
        order = events.Decision(
            answer="instead",
            procedures=events.Procedures(retakes=[label_in(view)]),
            basis={},
            revision=case.revision,
            amends=case.verdict and case.verdict.id,
            confirmed_early=True,
        )
        self.reader.act(case_id, Action(fact=order))
        self.settle()

    def decline(self, case_id):
        for item in self.clinic.case(case_id).open_items:
            self.clinic.exams.end_follow_up(
                case_id, events.FollowUpEnded(item=item.id, outcome="declined"), "Ama"
            )
        self.settle()

    def _by_send(self, paths, patient_id=None, name=None):
        try:
            queue_files(self.clinic, paths, SendOptions(patient_id))
        except InputError as error:
            return str(error)
        return None

    def _by_folder(self, paths):
        for path in paths:
            SourceRunner(self.clinic).take(Arrival(path, Profile(), str(path)))
        names = set(map(str, paths))
        return next((item.reason for item in self.tray.contents() if item.name in names), None)

    def _by_station(self, paths, patient_id=None, name="Doe^Jane"):
        """The technologist opens the patient's exam of today if there is one, and otherwise a new one."""
        items = [item for path in paths for item in self.tray.take(Arrival(path, Profile(), str(path)))]
        patient_id = patient_id or items[0].patient.id
        cases = [case for case in self.cases_of(patient_id) if case.state != "withdrawn"]
        todays = [case.id for case in cases if case.details.exam_date == date.today()]
        draft = Draft(self.clinic, FilmChecks(self.clinic.store), *todays[-1:])
        for item in items:
            draft.place(item)
        draft.fill_in(draft.suggested_form() if items[0].patient else Form(patient_id, name, UNKNOWN))
        try:
            draft.send(draft.slots(wait=True), "Ama", finish=False)
        except InputError as error:
            return str(error)
        return None

    def _by_gateway(self, paths):
        datasets, caller = list(map(pydicom.dcmread, paths)), AE("ROOM1")
        for kind in {each.SOPClassUID for each in datasets}:
            caller.add_requested_context(kind, uid.ExplicitVRLittleEndian)
        association = caller.associate("127.0.0.1", self.port, ae_title="TELEMAMMO")
        answers = [association.send_c_store(each) for each in datasets]
        association.release()
        return next((each.ErrorComment for each in answers if each.Status), None)
