"""A unit's own reports and presentation states, from its queue to an export."""

import subprocess

import pydicom
import pytest
from pydicom import uid

from hub.admin.export import Exporter
from shared.cases import events
from shared.cases.patients import Patient
from shared.imaging.pictures import Region, Stage
from shared.imaging.views import label_in
from shared.wire.api import Action
from spoke.intake.routing import SourceRunner
from spoke.intake.tray import Tray
from tests.support import hospital
from tests.support.rig import wait_for
from tests.support.samples import cases, write_dicom
from tests.support.units import call, clinic_that_keeps_originals, receiver_for, write_companion


def exported(rig, case_id):
    objects = Exporter(rig.hub.cases, rig.hub.archive).objects(rig.case(case_id))
    return {each.dataset.SOPClassUID: each.dataset for each in objects if each.name.startswith("unit")}


def logged(rig, case_id):
    return len(rig.hub.cases.events(case_id, "companion"))


def ask_for_originals(rig, reader, case_id):
    for image in rig.case(case_id).live_images:
        reader.act(case_id, Action(fact=events.RegionAdded(region=Region.original_of(image))))
    wait_for(lambda: rig.case(case_id).transfer is Stage.ORIGINAL)


def test_they_are_accepted_in_any_order_and_go_with_the_originals_until_they_are_untrue(rig, tmp_path):
    settings = receiver_for()
    clinic, reader = clinic_that_keeps_originals(rig, receiver=settings), rig.reader()
    left, right = (write_dicom(tmp_path / view, view, SeriesInstanceUID="1.2.3") for view in ("LCC", "RCC"))
    cad = write_companion(tmp_path / "cad", uid.MammographyCADSRStorage, left)
    dose = write_companion(tmp_path / "dose", uid.XRayRadiationDoseSRStorage, left, refers=False)
    subprocess.run([hospital.program("dcmpsmk"), right, state := tmp_path / "state"], check=True)
    strangers = write_companion(tmp_path / "other", uid.MammographyCADSRStorage, left, PatientName="Roe^Mary")
    with SourceRunner(clinic) as sources:
        wait_for(sources.is_idle)
        sent = call("storescu", settings["port"], "-R", cad, left, right, dose, state, dose, strangers)
    assert sent.stderr.count("Store Response (Success)") == 7
    assert (Tray(clinic).contents(), Tray(clinic).notices()) == ([], {})
    (case,) = cases(clinic)
    rig.wait_until_complete(clinic, case.id)
    assert logged(rig, case.id) == 0

    ask_for_originals(rig, reader, case.id)
    wait_for(lambda: logged(rig, case.id) == 3)
    objects = exported(rig, case.id)
    for source in map(pydicom.dcmread, (cad, dose, state)):
        copy = objects[source.SOPClassUID]
        assert copy.pop("IssuerOfPatientID").value == "Ridge Clinic"
        assert {each.tag: each.value for each in copy} == {each.tag: each.value for each in source}

    clinic.exams.relabel(case.id, case.live_images[0].id, label_in("LML"))
    wait_for(lambda: rig.case(case.id).editions)
    assert list(exported(rig, case.id)) == [uid.GrayscaleSoftcopyPresentationStateStorage]
    clinic.exams.correct(
        case.id, case.details.model_copy(update={"patient": Patient(id="X-9", name="Roe^Mary")})
    )
    wait_for(lambda: rig.case(case.id).former_patients)
    assert exported(rig, case.id) == {}


@pytest.mark.parametrize("door", ["send", "folder"])
def test_files_bring_them_too_even_after_the_originals(rig, tmp_path, door):
    image = write_dicom(tmp_path / "exam" / "1.dcm")
    clinic = clinic_that_keeps_originals(rig, folders=[{"path": image.parent, "settle_s": 0.01}])
    case_id = rig.send(clinic, [image], patient_id="D-1")
    ask_for_originals(rig, rig.reader(), case_id)
    write_companion(image.parent / "2.dcm", uid.MammographyCADSRStorage, image)
    if door == "send":
        rig.queue(clinic, [image.parent], patient_id="D-1")
    else:
        with SourceRunner(clinic) as sources:
            wait_for(sources.is_idle)
    assert list(wait_for(lambda: exported(rig, case_id))) == [uid.MammographyCADSRStorage]
