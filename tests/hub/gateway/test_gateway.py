"""The hospital's DICOM, against Orthanc and DCMTK."""

import io
import subprocess
from datetime import date

import numpy as np
import pydicom
import pytest
from pydicom import uid

from hub.admin.export import export_case
from hub.centre import OWNER
from hub.gateway import printing
from shared.cases import events
from shared.errors import NotFoundError, RefusedError
from shared.imaging import codestream
from shared.imaging.geometry import Box
from shared.imaging.pictures import Purpose, Region, Stage
from shared.record import new_id
from shared.wire.api import Action, JobState, PrintOrder, PriorOrder, SendOrder
from spoke.store import case_store
from tests.support import hospital
from tests.support.hospital import peer, write_study
from tests.support.rig import wait_for
from tests.support.servers import free_port
from tests.support.visitors import Visitor, release


def settled(rig, case_id, count=1):
    """The case's jobs, once there are that many and none is waiting."""

    def ended():
        found = rig.hub.jobs.of_case(case_id)
        return len(found) >= count and all(each.state is not JobState.WAITING for each in found) and found

    return wait_for(ended)


def fetch_original(rig, reader, case_id, image):
    whole = Box(x=0, y=0, width=image.columns, height=image.rows)
    region = Region(id=new_id(), image=image.id, box=whole, purpose=Purpose.ORIGINAL)
    reader.act(case_id, Action(fact=events.RegionAdded(region=region)))
    wait_for(lambda: rig.case(case_id).original_of(image.id))


def stored(folder):
    return {dataset.SOPInstanceUID: dataset for dataset in map(pydicom.dcmread, folder.iterdir())}


def test_with_nothing_configured_nothing_is_offered(rig):
    case_id, reader = rig.send(rig.clinic()), rig.reader()
    assert reader.destinations().model_dump() == {"pacs": (), "prior_sources": (), "printers": ()}
    with pytest.raises(NotFoundError):
        reader.order(case_id, SendOrder(pacs="Main", lossy=True))


def test_a_rule_sends_each_original_once_and_no_compressed_copy(rig_with, stack, tmp_path):
    pacs = peer("PACS", send="complete")
    stack.enter_context(hospital.storescp(tmp_path / "pacs", pacs))  # it takes no JPEG 2000
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    paths, reader = write_study(tmp_path / "exam", 1), rig.reader()
    clinic = rig.clinic(sending=False)
    rig.hub.sites.set_policy("Ridge Clinic", OWNER, originals="request")
    rig.start_sending(clinic, originals=True)
    case_id = rig.send(clinic, paths)
    for number, image in enumerate(rig.case(case_id).current_images, 1):
        fetch_original(rig, reader, case_id, image)
        assert [each.note for each in settled(rig, case_id, number)] == ["Sent 1 object."] * number
    sources, copies = stored(tmp_path / "exam"), stored(tmp_path / "pacs")
    assert copies.keys() == sources.keys()
    assert all(np.array_equal(copies[each].pixel_array, sources[each].pixel_array) for each in sources)
    assert "sent to Main" in {event.fact.how for event in rig.hub.cases.events(case_id, "accessed")}


@pytest.mark.slow
def test_a_lossy_rule_waits_for_its_moment_and_sends_the_cad_report(rig_with, stack, tmp_path):
    pacs = peer("ORTHANC", send="decided", lossy=True)
    others = {"Early": pacs | {"send": "complete", "sites": ["Lake"]}, "Late": pacs | {"send": "closed"}}
    orthanc = stack.enter_context(hospital.orthanc(tmp_path / "orthanc", pacs, free_port()))
    rig = rig_with(dicom={"pacs": {"Main": pacs} | others})
    clinic, reader = rig.clinic(), rig.reader()
    case_id = rig.send(clinic, write_study(tmp_path / "exam", 1, 4))
    images = tuple(rig.case(case_id).images)
    result = events.CadResult(state="done", algorithm="test 1", images=images, findings=[{"marks": []}] * 4)
    with clinic.database.write() as connection:
        case_store.queue_events(connection, case_id, [result])
    wait_for(lambda: rig.case(case_id).cad == result)
    decided_at = release(reader, case_id).at.timestamp()
    (job,) = settled(rig, case_id)
    assert (job.words, job.note) == (
        "Send to Main",
        "Sent 5 objects.",
    ) and job.ordered_at > decided_at
    held = [
        pydicom.dcmread(io.BytesIO(orthanc.get(f"/instances/{each}/file").content))
        for each in orthanc.get("/instances").json()
    ]
    assert sorted(each.Modality for each in held) == ["MG"] * 4 + ["SR"]
    assert {each.IssuerOfPatientID for each in held} == {"Ridge Clinic"}


def test_an_order_outlasts_a_pacs_that_is_down_and_a_restart(rig_with, tmp_path):
    pacs = peer("PACS")
    rig = rig_with(dicom={"pacs": {"Main": pacs}})
    clinic, reader = rig.clinic(), rig.reader()
    case_id = rig.send(clinic, write_study(tmp_path / "exam", 1))
    with pytest.raises(RefusedError, match="No original"):
        reader.order(case_id, SendOrder(pacs="Main"))
    order = SendOrder(pacs="Main", lossy=True)
    reader.order(case_id, order)
    (job,) = reader.order(case_id, order)
    wait_for(lambda: "cannot be reached" in reader.jobs(case_id)[0].note)
    rig.stop_hub()
    rig.start_hub()
    with hospital.storescp(tmp_path / "pacs", pacs, "+xa"), Visitor(rig).as_admin() as admin:
        assert "Send the best copies to Main" in admin.page("errands")
        admin.submit(f"jobs/{job.id}/retry")
        assert [each.state for each in settled(rig, case_id)] == [JobState.DONE]
    copies = stored(tmp_path / "pacs").values()
    assert [each.file_meta.TransferSyntaxUID.is_compressed for each in copies] == [True, True]


def test_nothing_is_sent_or_printed_before_it_is_complete(rig_with):
    rig = rig_with(
        reserve_mb=10**9, dicom={"pacs": {"Main": peer("PACS")}, "printers": {"Laser": peer("LASER")}}
    )
    case_id, reader = rig.queue(rig.clinic()), rig.reader()
    wait_for(lambda: [case for case in rig.hub.cases.every_case() if case.images == 4])
    for order in (
        SendOrder(pacs="Main", lossy=True),
        PrintOrder(printer="Laser", images=list(rig.case(case_id).images)),
    ):
        with pytest.raises(RefusedError, match="complete yet"):
            reader.order(case_id, order)
    assert reader.jobs(case_id) == []


def test_a_film_is_hung_and_labelled_below_the_tissue(rig_with, stack, tmp_path):
    laser = peer("LASER")
    stack.enter_context(hospital.printer(tmp_path / "films", laser))
    rig = rig_with(dicom={"printers": {"Laser": laser}})
    paths, reader = write_study(tmp_path / "exam", 1, views=1), rig.reader()
    case_id = rig.send(rig.clinic(), paths)
    case = rig.case(case_id)
    (image,) = case.current_images
    reader.order(case_id, PrintOrder(printer="Laser", images=[image.id]))
    assert [(each.words, each.note) for each in settled(rig, case_id)] == [("Print RCC on Laser", "Printed.")]

    (film,) = (pydicom.dcmread(path).pixel_array for path in (tmp_path / "films").glob("HG_*.dcm"))
    picture, band = np.split(film, [round(film.shape[1] * image.rows / image.columns)])
    assert (
        picture[:, -100:].mean() > 2 * picture[:, :100].mean()
    )  # a right breast's chest wall is on the right
    assert np.median(band) == 0 and band.max() > 150
    lossy = case.model_copy(
        update={
            "received": {
                image.id: case.held(image.id).model_copy(update={"lossless": False, "size_bytes": 4025})
            }
        }
    )
    who, view, quality = printing.label(lossy, image)
    assert (who, view.split()[0]) == ("P-1, Müller, Zoë, born 1962-03-24", "RCC")
    assert quality.startswith("LOSSY 75:1")


@pytest.mark.parametrize("method", ["get", "move"])
@pytest.mark.slow
def test_a_confirmed_prior_joins_the_case_and_nobody_elses_does(rig_with, stack, tmp_path, method):
    pacs, port = peer("QUERY", priors=method), free_port()  # it sends under another title
    orthanc = stack.enter_context(hospital.orthanc(tmp_path / "orthanc", pacs, port, DicomAet="STORE"))
    studies = {
        "hers": {"PatientID": "H-9", "StudyDate": "20240301"},
        "same id": {"PatientName": "Chen^Li", "PatientBirthDate": "19700101", "StudyDate": "20230301"},
        "stranger": {"PatientID": "H-2", "PatientName": "Adler^Ann", "StudyDate": "20220301"},
        "today": {},
    }
    files = {
        name: write_study(tmp_path / name, seed, **tags) for seed, (name, tags) in enumerate(studies.items())
    }
    study = pydicom.dcmread(files["hers"][0]).StudyInstanceUID
    of_no_use = {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "StudyInstanceUID": study}
    write_study(tmp_path / "slices", 9, 1, **studies["hers"], **of_no_use)
    for path in tmp_path.glob("*/*.dcm"):
        orthanc.post("/instances", content=path.read_bytes()).raise_for_status()
    rig = rig_with(dicom={"host": "127.0.0.1", "port": port, "pacs": {"Main": pacs}})
    clinic, reader = rig.clinic(), rig.reader()
    case_id = rig.send(clinic, files["today"])

    hers, namesake = reader.find_priors(case_id, "Main")
    assert (hers.patient.id, hers.patient.name, hers.exam_date, hers.images) == (
        "H-9",
        "Müller^Zoë",
        date(2024, 3, 1),
        3,
    )
    assert (namesake.patient.name, namesake.differs) == ("Chen^Li", True)
    reader.order(
        case_id, PriorOrder(pacs="Main", study=namesake.model_copy(update={"patient": hers.patient}))
    )
    assert settled(rig, case_id)[0].state is JobState.FAILED
    for count in (2, 3):  # the second time adds nothing
        reader.order(case_id, PriorOrder(pacs="Main", study=hers))
        assert settled(rig, case_id, count)[0].note == "Added 2 images. The rest of the exam was left out."

    case = reader.case(case_id)
    priors = [image for image in case.live_images if image.prior_date]
    assert [(image.prior_date, case.stage_of(image.id)) for image in priors] == [
        (hers.exam_date, Stage.ORIGINAL)
    ] * 2
    assert len(case.current_images) == 2 and case.finished
    assert codestream.decode(reader.picture(case_id, priors[0].id)).shape == priors[0].shape
    wait_for(lambda: len(clinic.case(case_id).images) == 4)


def test_a_search_says_when_the_pacs_is_down(rig_with):
    rig = rig_with(dicom={"pacs": {"Main": peer("PACS", priors="get")}})
    case_id = rig.send(rig.clinic())
    with pytest.raises(RefusedError, match=r"PACS at 127\.0\.0\.1 .* cannot be reached"):
        rig.reader().find_priors(case_id, "Main")


def test_a_listed_device_opens_a_case_and_others_are_turned_away(rig_with, tmp_path, caplog):
    port = free_port()
    device = {"ae_title": "ROOM1", "address": "127.0.0.1", "site": "Main hospital", "quiet_s": 0}
    rig = rig_with(
        dicom={
            "host": "127.0.0.1",
            "port": port,
            "devices": [device, device | {"ae_title": "ROOM2", "address": "127.0.0.2"}],
        }
    )
    rig.hub.invite_site("Main hospital")

    def send(title, *paths):
        command = [
            hospital.program("storescu"),
            "-aet",
            title,
            "-aec",
            "TELEMAMMO",
            "127.0.0.1",
            str(port),
            *paths,
        ]
        return subprocess.run(command, capture_output=True).returncode == 0

    paths = write_study(tmp_path / "exam", 1)
    study = pydicom.dcmread(paths[0]).StudyInstanceUID
    assert not send("STRANGER", *paths) and not send("ROOM2", *paths)
    assert not send("ROOM1", *write_study(tmp_path / "no view", 2, 1, ViewPosition=""))
    assert rig.hub.cases.every_case() == []
    assert send("ROOM1", paths[0]) and send("ROOM1", *paths)
    assert not send(
        "ROOM1", *write_study(tmp_path / "mixed up", 3, 1, StudyInstanceUID=study, PatientName="Chen^Li")
    )

    (summary,) = wait_for(lambda: [case for case in rig.hub.cases.every_case() if case.finished])
    assert (summary.site, summary.images, summary.transfer) == ("Main hospital", 2, Stage.ORIGINAL)
    export_case(rig.hub, summary.id, tmp_path / "out", OWNER)
    sources, copies = stored(tmp_path / "exam"), stored(tmp_path / "out")
    assert all(np.array_equal(copies[each].pixel_array, sources[each].pixel_array) for each in sources)
    assert "side and view" in caplog.text and not any(
        word in caplog.text for word in ("Müller", "Chen", "P-1")
    )
    assert list(rig.hub.folder.glob("incoming-*")) == []
