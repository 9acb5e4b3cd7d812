"""Modality Worklist both ways, against DCMTK's wlmscpfs and findscu."""

from contextlib import contextmanager
from datetime import date, time, timedelta

import pydicom
import pytest

from shared.cases import events
from shared.cases.events import Answer, Details
from shared.cases.patients import Patient
from shared.errors import InputError, UnreachableError
from shared.imaging.views import label_in
from spoke.clinic import Clinic
from spoke.intake.routing import SourceRunner
from spoke.settings import SpokeSettings
from spoke.sources.appointments import todays_appointments
from tests.support import hospital
from tests.support.certificates import make_certificate
from tests.support.rig import wait_for
from tests.support.samples import cases, item, labels, write_dicom
from tests.support.servers import free_port
from tests.support.station import decide
from tests.support.units import call, receiver_for

TODAY = date.today()
STEP = "ScheduledProcedureStepSequence[0]."
ZOE = Patient(id="Z-1", name="Müller, Zoë", birth_date=date(1962, 3, 24))


def appointments(folder, **settings):
    with Clinic(folder / "clinic", SpokeSettings(**settings)) as clinic:
        return todays_appointments(clinic)


@contextmanager
def worklist_server(folder, *entries):
    server = hospital.peer("RIS")
    (folder / "ris" / "RIS").mkdir(parents=True)
    (folder / "ris" / "RIS" / "lockfile").touch()
    for number, (name, day, starts, modality, station) in enumerate(entries):
        step = item(
            Modality=modality,
            ScheduledStationAETitle=station,
            ScheduledProcedureStepStartDate=f"{day:%Y%m%d}",
            ScheduledProcedureStepStartTime=starts,
            ScheduledProcedureStepDescription="Screening",
            ScheduledProcedureStepID="1",
        )
        entry = item(
            SpecificCharacterSet="ISO_IR 100",
            PatientID=f"W-{number}",
            PatientName=name,
            PatientBirthDate="19620324",
            AccessionNumber=f"A{number}",
            StudyInstanceUID=f"1.2.3.{number}",
            RequestedProcedureID="1",
            RequestedProcedureDescription="Mammography",
            ScheduledProcedureStepSequence=[step],
        )
        entry.save_as(folder / "ris" / "RIS" / f"{number}.wl", implicit_vr=True, little_endian=True)
    command = hospital.program("wlmscpfs"), "--single-process", "-dfp", ".", server["port"]
    with hospital.running(folder / "ris", server["port"], *command):
        yield server


def test_a_worklist_server_gives_todays_mammograms_in_order(tmp_path):
    entries = [
        ("Doe^Jane", TODAY, "1430", "MG", "ROOM2"),
        ("Müller^Zoë", TODAY, "091500.5", "MG", "ROOM1"),
        ("Late^Ann", TODAY + timedelta(1), "0800", "MG", "ROOM1"),
        ("Scan^Sam", TODAY, "0800", "CT", "ROOM1"),
    ]
    with worklist_server(tmp_path, *entries) as server:
        zoe, jane = appointments(tmp_path, worklist_server=server)
        assert appointments(tmp_path, worklist_server=server | {"station": "ROOM2"}) == [jane]
        with pytest.raises(UnreachableError, match="Check the AE titles"):
            appointments(tmp_path, worklist_server=server | {"ae_title": "OTHER"})
    assert str(zoe.patient) == "W-1, Müller, Zoë, born 1962-03-24"
    assert (zoe.accession, zoe.study_uid, zoe.starts, zoe.procedure) == (
        "A1",
        "1.2.3.1",
        time(9, 15),
        "Screening",
    )
    with pytest.raises(UnreachableError, match="cannot be reached"):
        appointments(tmp_path, worklist_server=server)


def test_a_table_gives_todays_rows_as_people_write_them(tmp_path):
    (table := tmp_path / "day.csv").write_text(
        "ID;Patient name;DOB;Date;Time;Phone\n"
        f"007;Müller, Zoë;24.03.1962;{TODAY};2:30 pm;0171 555\n"
        f"8;Doe, Jane;;{TODAY};09:15;\n"
        f"9;Late, Ann;1970-01-02;{TODAY + timedelta(1)};08:00;\n",
        encoding="cp1252",
    )
    jane, zoe = appointments(tmp_path, appointments=table)
    assert (str(zoe.patient), zoe.starts, zoe.phone) == (
        "007, Müller, Zoë, born 1962-03-24",
        time(14, 30),
        "0171 555",
    )
    assert str(jane.patient) == "8, Doe, Jane"
    table.write_text("patient_id,name,birth_date\n1,Doe,03/04/1962\n")
    with pytest.raises(InputError, match=r"line 2.*more than one way"):
        appointments(tmp_path, appointments=table)


@pytest.fixture
def find(tmp_path):
    def find(port, *keys, options=()):
        folder = tmp_path / f"found-{len(list(tmp_path.glob('found-*')))}"
        folder.mkdir()
        wanted = [
            "PatientID",
            "PatientName",
            "PatientBirthDate",
            "StudyInstanceUID",
            "AccessionNumber",
            "PatientWeight",
        ]
        keys = [*wanted, f"{STEP}ScheduledProcedureStepDescription", *keys]
        asked = [word for key in keys for word in ("-k", key)]
        done = call("findscu", port, "-W", "-X", "-od", folder, *asked, *options)
        assert "Final Find Response (Success)" in done.stderr, done.stderr
        return [pydicom.dcmread(path) for path in sorted(folder.iterdir())]

    return find


def register(clinic, patient, day=TODAY):
    return clinic.exams.open(events.Opened(details=Details(patient=patient, exam_date=day, accession="A7")))


def views(entry):
    return entry.ScheduledProcedureStepSequence[0].ScheduledProcedureStepDescription


def test_the_unit_takes_a_registered_patient_and_its_images_join_that_case(receiving, find, tmp_path):
    settings = receiver_for(worklist=True)
    clinic, sources = receiving(receiver=settings)
    case, port = register(clinic, ZOE), settings["port"]
    wait_for(sources.is_idle)
    (entry,) = find(port)
    assert (entry.PatientName, entry.PatientBirthDate, entry.AccessionNumber) == (
        "Müller^Zoë",
        "19620324",
        "A7",
    )
    assert views(entry) == "RCC, LCC, RMLO, LMLO"
    copied = {each.keyword: each.value for each in entry if each.VR != "SQ"}
    assert call("storescu", port, write_dicom(tmp_path / "1", "LCC", **copied)).returncode == 0
    assert [(each.id, labels(each.live_images)) for each in cases(clinic)] == [(case.id, ["LCC"])]
    (again,) = find(port)
    assert (views(again), again.StudyInstanceUID) == ("RCC, RMLO, LMLO", entry.StudyInstanceUID)

    # Nothing of the first patient is offered once the case is another's.
    other = Details(patient=Patient(id="I-2", name="Иванова^Анна"), exam_date=TODAY)
    clinic.exams.correct(case.id, other, same_patient=False)
    (corrected,) = find(port)
    assert (corrected.PatientName, corrected.AccessionNumber) == ("Иванова^Анна", "")
    assert corrected.StudyInstanceUID != entry.StudyInstanceUID
    clinic.exams.withdraw(case.id, None, "A slip")
    assert find(port) == []


def test_a_query_is_matched_as_the_standard_says(receiving, find, tmp_path):
    (table := tmp_path / "day.csv").write_text("patient_id,name\nT-1,Doe^Jane\nz-1,Müller\n")
    settings = receiver_for(worklist=True)
    clinic, sources = receiving(receiver=settings, appointments=table)
    register(clinic, ZOE)
    wait_for(sources.is_idle)
    day, everyone = f"{STEP}ScheduledProcedureStepStartDate", ["Z-1", "T-1"]
    for keys, ids in [
        ([f"{STEP}Modality=MG", f"{STEP}ScheduledStationAETitle=MAMMO1", f"{day}={TODAY:%Y%m%d}"], everyone),
        ([f"{day}=20200101-", f"{STEP}ScheduledProcedureStepStartTime=00-2359"], everyone),
        ([f"{STEP}Modality=CR", f"{STEP}ScheduledStationAETitle=ROOM2"], everyone),
        ([f"{day}=-20200101"], []),
        ([f"{STEP}Modality=CT"], []),
        (["PatientName=DOE^*"], ["T-1"]),
        (["PatientName=m?ller*"], ["Z-1"]),
        (["PatientID=T"], []),
        (["AccessionNumber=A7"], ["Z-1"]),
    ]:
        assert [entry.PatientID for entry in find(settings["port"], *keys)] == ids, keys
    table.write_text("nonsense")
    assert [entry.PatientID for entry in find(settings["port"])] == ["Z-1"]


def test_a_patient_who_returns_is_offered_with_the_views_that_were_asked_for(rig, find, tmp_path):
    settings, last_week = receiver_for(worklist=True), f"{TODAY - timedelta(7):%Y%m%d}"
    clinic, port = rig.clinic(receiver=settings), settings["port"]
    first = write_dicom(tmp_path / "1", "LCC", StudyDate=last_week)
    case_id = rig.send(clinic, [first], patient_id="D-1")
    with SourceRunner(clinic) as sources:
        wait_for(sources.is_idle)
        assert find(port) == []
        decide(rig.reader(), case_id, Answer.INSTEAD, views=[label_in("LCC spot")], retakes=[label_in("LCC")])
        wait_for(lambda: clinic.case(case_id).wanted)
        (entry,) = find(port)
        assert views(entry) == f"{label_in('LCC spot')}, LCC again"
        assert entry.StudyInstanceUID != pydicom.dcmread(first).StudyInstanceUID
        retake = write_dicom(tmp_path / "2", "LCC", 1, StudyInstanceUID=entry.StudyInstanceUID)
        assert call("storescu", port, retake).returncode == 0
        assert clinic.case(case_id).wanted == [label_in("LCC spot")]


def test_no_name_is_served_until_that_is_set(receiving):
    settings = receiver_for()
    clinic, sources = receiving(receiver=settings)
    register(clinic, ZOE)
    wait_for(sources.is_idle)
    assert (
        "No Acceptable Presentation Contexts"
        in call("findscu", settings["port"], "-W", "-k", "PatientName").stderr
    )


def test_over_tls_a_caller_needs_its_certificate_and_so_does_a_worklist_server(receiving, find, tmp_path):
    ours, unit, stranger = (make_certificate(tmp_path, name) for name in ("ours", "unit", "stranger"))
    settings, port = receiver_for({"tls": {"certificate": unit.certificate}}, worklist=True), free_port()
    clinic, sources = receiving(receiver=settings, tls=ours._asdict() | {"port": port})
    register(clinic, ZOE)
    wait_for(sources.is_idle)
    image = write_dicom(tmp_path / "1")
    assert call("storescu", settings["port"], image).returncode
    assert call("storescu", port, *stranger.for_dcmtk(ours), image).returncode
    assert len(cases(clinic)) == 1
    assert call("storescu", port, *unit.for_dcmtk(ours), image).returncode == 0
    assert [entry.PatientID for entry in find(port, options=unit.for_dcmtk(ours))] == ["Z-1", "D-1"]

    # wlmscpfs has no TLS, so a second spoke asks the first.
    second = {"tls": unit._asdict(), "receiver": receiver_for(ae_title="MAMMO1")}
    server = {"host": "127.0.0.1", "port": port, "ae_title": "TELEMAMMO"}
    found = appointments(
        tmp_path / "b", worklist_server=server | {"tls": {"certificate": ours.certificate}}, **second
    )
    assert {each.patient.id for each in found} == {"Z-1", "D-1"}
    with pytest.raises(UnreachableError, match="not trusted"):
        appointments(
            tmp_path / "b", worklist_server=server | {"tls": {"certificate": unit.certificate}}, **second
        )
