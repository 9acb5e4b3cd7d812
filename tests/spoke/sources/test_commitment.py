"""Storage commitment, with Orthanc as the unit that asks for it."""

import httpx
import pydicom
import pytest
from pydicom import uid

from shared.cases import events
from shared.imaging.pictures import Region
from shared.wire.api import Action
from spoke.intake.routing import SourceRunner
from spoke.settings import ReceiverSettings
from spoke.sources.commitment import CommitmentService
from tests.support import hospital
from tests.support.rig import wait_for
from tests.support.samples import cases, film, write_dicom
from tests.support.units import call, clinic_that_keeps_originals, receiver_for, write_companion


class Unit:
    def __init__(self, orthanc):
        self._orthanc = orthanc

    def ask(self, *objects):
        named = [[each.SOPClassUID, each.SOPInstanceUID] for each in objects]
        asked = self._orthanc.post("/modalities/hub/storage-commitment", json={"DicomInstances": named})
        return asked.raise_for_status().json()["Path"]

    def status(self, request):
        return self._orthanc.get(request).json()["Status"]

    def answer(self, request):
        """Each instance's failure reason, or 0."""
        wait_for(lambda: self.status(request) != "Pending")
        report = self._orthanc.get(request).json()
        return {
            each["SOPInstanceUID"]: each.get("FailureReason", 0)
            for each in report["Success"] + report["Failures"]
        }


def test_only_what_the_hub_has_as_an_original_is_committed(rig, tmp_path):
    peer = hospital.peer("MAMMO1")
    settings = receiver_for({"commitment_port": peer["port"]})
    clinic = clinic_that_keeps_originals(rig, receiver=settings)
    paths = [write_dicom(tmp_path / view, view) for view in ("LCC", "RCC")]
    paths.append(write_dicom(tmp_path / "raw", pixels=film() // 2, PresentationIntentType="FOR PROCESSING"))
    paths.append(write_companion(tmp_path / "dose", uid.XRayRadiationDoseSRStorage, paths[0]))
    paths.append(write_dicom(tmp_path / "unknown", "LMLO", 1, PatientID=""))
    kept, withdrawn, raw, dose, in_tray = map(pydicom.dcmread, paths)
    with hospital.orthanc(tmp_path / "unit", peer, settings["port"]) as orthanc:
        unit = Unit(orthanc)
        with SourceRunner(clinic) as sources:
            wait_for(sources.is_idle)
            assert call("storescu", settings["port"], "-R", *paths).returncode == 0
            (case,) = cases(clinic)
            rig.wait_until_complete(clinic, case.id)
            whole, partial, unclaimed = (
                unit.ask(kept, dose),
                unit.ask(kept, withdrawn, raw),
                unit.ask(in_tray),
            )
        CommitmentService(clinic, clinic.settings.receiver).report_settled()
        assert [unit.status(each) for each in (whole, partial, unclaimed)] == ["Pending"] * 3

        with SourceRunner(clinic):  # the requests outlive a restart
            clinic.exams.withdraw(case.id, case.live_images[1].id, "Blurred")
            original = Region.original_of(case.live_images[0])
            rig.reader().act(case.id, Action(fact=events.RegionAdded(region=original)))
            assert unit.answer(whole) == {kept.SOPInstanceUID: 0, dose.SOPInstanceUID: 0}
            assert rig.case(case.id).original_of(original.image)
            expected = {kept.SOPInstanceUID: 0, withdrawn.SOPInstanceUID: 0x0110, raw.SOPInstanceUID: 0x0112}
            assert unit.answer(partial) == expected
            kept.SOPClassUID = uid.ComputedRadiographyImageStorage
            assert unit.answer(unit.ask(kept)) == {kept.SOPInstanceUID: 0x0119}
        assert unit.status(unclaimed) == "Pending"

        clinic.settings.receiver = ReceiverSettings(**settings | {"callers": ["MAMMO1"]})
        with SourceRunner(clinic) as sources, pytest.raises(httpx.HTTPStatusError):
            wait_for(sources.is_idle)
            unit.ask(kept)
