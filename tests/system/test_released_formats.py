"""What a release stored opens whole, and gives the signatures and UIDs that it gave then."""

from contextlib import closing

import pydicom
import pytest
import sqlalchemy as sa

from hub import tables
from hub.admin.backup import restore
from hub.admin.bundle import find_bundles, import_bundle
from hub.admin.checks import verify
from hub.admin.export import export_case
from hub.cases.signatures import EventSigner
from hub.centre import OWNER, Hub
from hub.gateway import orders
from shared.imaging.pictures import Stage
from shared.record import Record
from shared.wire.api import SignIn
from shared.wire.hub_code import HubCode
from spoke.intake.routing import SourceProblems
from spoke.intake.tray import Tray
from spoke.store.state import Cursor, Enrolment, LinkStatus, PendingEnrolment
from spoke.store.technologists import Technologists
from tests.support import released
from tests.support.released import CASES, EXPECTED
from tests.support.rig import PASSWORD, Rig


@pytest.fixture
def folder(tmp_path):
    return released.unpack(tmp_path)


@pytest.fixture(params=["as it lay", "restored"])
def hub(folder, request):
    if request.param == "restored":
        assert not restore(folder / "backup", folder / "restored").problems
    with Hub(folder / ("restored" if request.param == "restored" else "hub")) as hub:
        yield hub


def test_the_hub_has_its_cases_users_and_code(hub):
    found = {each.id: (each.patient.name, each.state, each.images) for each in hub.cases.every_case()}
    assert found == {
        CASES["released"]: ("Müller^Zoë", "closed", 4),
        CASES["work_up"]: ("Browne^Ann", "answered", 2),
        CASES["ordered"]: ("Chen^Li", "ordered", 2),
    }
    assert not verify(hub.database, hub.archive).problems
    assert hub.accounts.sign_in(SignIn(name="Dr Okafor", password=PASSWORD), "127.0.0.1").name == "Dr Okafor"
    assert HubCode.parse(EXPECTED["code"]) == hub.workstation_code("https://127.0.0.1:8443")
    assert hub.jobs.count_waiting() == {orders.SEND_LANE.format("Main"): 1}


def test_signatures_are_the_same(hub):
    signer = EventSigner(hub.database)
    events = [event for name in EXPECTED["uids"] for event in hub.cases.events(CASES[name]) if event.seal]
    assert {event.id: signer.sign(event).seal for event in events} == EXPECTED["seals"]


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_a_new_field_is_signed_only_when_it_is_used(hub):
    class Later(Record):
        kind: str = "closed"
        reason: str = ""

    (event,) = hub.cases.events(CASES["released"], "closed")
    unused, used = (
        EventSigner(hub.database)._signature(event.model_copy(update={"fact": Later(reason=reason)}))
        for reason in ("", "new")
    )
    assert unused == event.seal != used


@pytest.mark.parametrize("name", EXPECTED["uids"])
def test_exports_keep_their_uids(hub, folder, name):
    files = {
        path.name.split("-", 1)[1]: pydicom.dcmread(path)
        for path in export_case(hub, CASES[name], folder / "out", OWNER)
    }
    assert {
        name: [each.StudyInstanceUID, each.SeriesInstanceUID, each.SOPInstanceUID]
        for name, each in files.items()
    } == EXPECTED["uids"][name]


def test_bundles_import(hub, folder):
    for bundle in find_bundles(folder / "bundles"):
        import_bundle(hub.database, hub.archive, bundle)
    assert [each.transfer for each in hub.cases.every_case()] == [Stage.ORIGINAL] * 3


def test_the_queue_leaves(folder):
    with closing(Rig(folder)) as rig, released.clinic_of(rig) as clinic:
        assert Technologists(clinic.database).sign_in("Ana", "2468") == "Ana"
        assert [held.name for held in Tray(clinic).contents()] == ["LCC.tif"]
        with clinic.database.read() as connection:
            assert all(
                kind.read(connection)
                for kind in (Enrolment, PendingEnrolment, Cursor, LinkStatus, SourceProblems)
            )
        rig.start_sending(clinic)
        rig.wait_until_complete(clinic, CASES["queued"])
        case = rig.case(CASES["queued"])
        assert (case.details.patient.id, len(case.current_images), case.finished) == ("Q-4", 4, True)


def test_migration_0002_makes_the_rows_that_the_release_made(folder):
    def rows(connection):
        calls = connection.execute(sa.text("SELECT * FROM calls ORDER BY case_id")).all()
        return calls, connection.execute(sa.text("SELECT words FROM cases ORDER BY id")).all()

    engine = sa.create_engine(f"sqlite:///{folder}/hub/hub.sqlite", poolclass=sa.NullPool)
    with engine.begin() as connection:
        made = rows(connection)
        tables.calls.drop(connection)
        connection.execute(sa.text("UPDATE cases SET words = ''"))
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '0001'"))
    Hub(folder / "hub").close()
    with engine.begin() as connection:
        assert len(made[0]) == 3
        assert rows(connection) == made
