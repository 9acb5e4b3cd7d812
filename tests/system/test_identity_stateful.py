"""A clinic's years, with slips and corrections, played through every door by one who knows whose each film is."""

import io
import random
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import pydicom
import pytest
import tifffile
import time_machine
from pydicom import uid

from hub.admin.export import Exporter
from hub.admin.outside import OutsideCopies
from shared.cases.patients import Patient
from shared.cases.relabelling import other_side
from shared.imaging.views import label_in
from shared.wire.protocol import sha256
from spoke.station.model.worklist import ClinicWorklist
from tests.support import hospital
from tests.support.doors import DOORS, Doors
from tests.support.rig import PASSWORD, wait_for
from tests.support.servers import free_port

WOMEN = {"1001": "Adler^Ann", "1002": "Brown^Bea", "1003": "Chen^Li"}
VIEWS = ("RCC", "LCC")


@dataclass
class Film:
    """What a person last said of a film."""

    path: object
    woman: str
    view: str
    visits: set
    """The day that it was taken, and the exams that had ordered it."""
    withdrawn: bool = False


class Years:
    def __init__(self, doors, seed, clock):
        self.doors, self.clinic, self.clock, self.chance = doors, doors.clinic, clock, random.Random(seed)
        self.films, self.orders, self.serials = {}, {}, {}
        self.worklist = ClinicWorklist(self.clinic)

    def step(self):
        steps = {self.visit: 5, self.pass_days: 3, self.replay: 3, self.order_retake: 3, self.decline: 1}
        steps |= {self.name_another_woman: 2, self.mend_accession: 1, self.relabel: 2, self.withdraw: 2}
        (step,) = self.chance.choices(list(steps), list(steps.values()))
        cases = [
            case
            for case in self.clinic.latest_cases(10**6)
            if case.current_images and case.state != "withdrawn"
        ]
        step(self.chance.choice(cases[:3])) if cases else self.visit(None)
        self.doors.settle()

    def visit(self, _):
        woman, door, today = self.chance.choice(list(WOMEN)), self.chance.choice(DOORS), date.today()
        is_plain = door in ("send", "station") and self.chance.random() < 0.5
        tags = {"PatientID": woman, "PatientName": WOMEN[woman], "StudyInstanceUID": uid.generate_uid()}
        tags |= {"AccessionNumber": f"visit-{woman}", "OtherPatientNames": WOMEN[woman]}
        views = self.chance.sample(VIEWS, self.chance.choice([1, 2, 2]))
        paths = [self.doors.film(view, plain=is_plain, **tags) for view in views]
        if self.doors.take(door, *paths, **({"patient_id": woman, "name": WOMEN[woman]} if is_plain else {})):
            assert is_plain and door == "station"  # a repeated view, which the technologist thinks better of
            return
        for view, path in zip(views, paths, strict=True):
            asked = [
                self.clinic.case(case).details for case, ordered in self.orders.items() if view in ordered
            ]
            recent = {
                each.exam_date
                for each in asked
                if each.patient.id == woman and (today - each.exam_date).days < 30
            }
            pixels = tifffile.imread(path) if is_plain else pydicom.dcmread(path).pixel_array
            self.serials[pixels[0, 0]] = self.films[sha256(pixels.tobytes())] = Film(
                path, woman, view, {today} | recent
            )
        for case in self.doors.cases_of(woman):
            if not case.finished and case.state != "withdrawn":
                self.clinic.exams.finish(case.id)

    def pass_days(self, _):
        self.clock.shift(timedelta(self.chance.choice([1, 7, 29, 31, 365])))
        self.doors.reader.sign_in("Dr Okafor", PASSWORD)

    def replay(self, _):
        """The watched files are moved, or a unit sends its whole disk again."""
        paths = [film.path for film in self.films.values() if film.path.suffix == ".dcm"]
        if paths:
            self.doors.take(
                self.chance.choice(["folder", "gateway"]), *self.chance.sample(paths, min(3, len(paths)))
            )

    def order_retake(self, case):
        if case.state != "closed":
            view = str(self.chance.choice(case.current_images).label)
            self.doors.order_retake(case.id, view)
            self.orders.setdefault(case.id, set()).add(view)

    def decline(self, case):
        self.doors.decline(case.id)
        self.orders.pop(case.id, None)

    def name_another_woman(self, case):
        woman = self.chance.choice([each for each in WOMEN if each != case.details.patient.id])
        self.clinic.exams.correct(
            case.id, case.details.model_copy(update={"patient": Patient(id=woman, name=WOMEN[woman])})
        )
        for image in case.live_images:
            self.films[image.pixels_sha256].woman = woman

    def mend_accession(self, case):
        after = self.clinic.exams.correct(
            case.id, case.details.model_copy(update={"accession": f"A{self.chance.random():.4}"})
        )
        assert after.verdict == case.verdict

    def relabel(self, case):
        image = self.chance.choice(case.current_images)
        self.clinic.exams.relabel(case.id, image.id, label := other_side(image.label))
        self.films[image.pixels_sha256].view = str(label)

    def withdraw(self, case):
        image = self.chance.choice([None, *case.current_images, *case.current_images])
        self.clinic.exams.withdraw(case.id, image and image.id, "")
        for each in [image] if image else case.live_images:
            self.films[each.pixels_sha256].withdrawn = True

    def check_cases(self, cases):
        held = [(case, image) for case in cases if case.state != "withdrawn" for image in case.live_images]
        for case, image in held:
            film = self.films[image.pixels_sha256]
            assert (case.details.patient.id, image.label, image.prior_date) == (
                film.woman,
                label_in(film.view),
                None,
            )
            assert case.details.exam_date in film.visits
        standing = [digest for digest, film in self.films.items() if not film.withdrawn]
        assert sorted(image.pixels_sha256 for _, image in held) == sorted(standing)

    def check(self):
        here = self.clinic.latest_cases(10**6)
        self.check_cases(here)
        self.check_cases([self.doors.rig.case(case.id) for case in here])
        on_screen = {row.case.id: row.case for row in self.worklist.overview().rows}
        self.check_cases([on_screen.get(case.id, case) for case in here])

    def check_objects(self, datasets):
        assert datasets
        for dataset in datasets:
            film, words = self.serials[dataset.pixel_array[0, 0]], str(dataset)
            assert not film.withdrawn
            assert (dataset.PatientID, dataset.ImageLaterality) == (film.woman, film.view[0])
            assert date.fromisoformat(dataset.StudyDate) in film.visits
            for woman in WOMEN.keys() - {film.woman}:
                assert f"visit-{woman}" not in words and WOMEN[woman] not in words


def play(stack, folder, seed, steps, **dicom):
    doors = Doors(folder, originals=True, **dicom)
    stack.enter_context(closing(doors.rig))
    years = Years(doors, seed, stack.enter_context(time_machine.travel(datetime.now().replace(hour=9))))
    for _ in range(steps):
        years.step()
        years.check()
    return years


def test_no_case_or_export_has_a_film_under_another_woman_visit_or_side(tmp_path):
    with ExitStack() as stack:
        years = play(stack, tmp_path, 0, 40)
        hub = years.doors.rig.hub
        cases = [hub.cases.get(each.id) for each in hub.cases.every_case() if each.state != "withdrawn"]
        exported = [each.dataset for case in cases for each in Exporter(hub.cases, hub.archive).objects(case)]
        years.check_objects(exported)


@pytest.mark.slow
def test_a_pacs_has_every_film_right_and_a_rejection_note_for_each_wrong_copy(tmp_path):
    pacs = hospital.peer("ORTHANC", send="complete", lossy=True)
    with ExitStack() as stack:
        orthanc = stack.enter_context(hospital.orthanc(tmp_path / "orthanc", pacs, free_port()))
        years = play(stack, tmp_path / "site", 7, 40, pacs={"Main": pacs})
        hub, seen = years.doors.rig.hub, {}
        standing = {serial for serial, film in years.serials.items() if not film.withdrawn}

        def all_is_told():
            for each in set(orthanc.get("/instances").json()) - seen.keys():
                seen[each] = pydicom.dcmread(io.BytesIO(orthanc.get(f"/instances/{each}/file").content))
            rejected = {
                item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
                for note in seen.values()
                if note.Modality == "KO"
                for item in note.ContentSequence
            }
            listed = {
                copy.instance_uid for each in OutsideCopies(hub.database).outdated() for copy in each.copies
            }
            left = [
                each
                for each in seen.values()
                if each.Modality == "MG" and each.SOPInstanceUID not in rejected
            ]
            is_done = rejected == listed and standing <= {each.pixel_array[0, 0] for each in left}
            return is_done and (left, rejected)

        left, rejected = wait_for(all_is_told)
        assert rejected
        years.check_objects(left)
