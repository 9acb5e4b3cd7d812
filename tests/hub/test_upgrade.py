"""A database of an earlier format opens whole."""

import sqlalchemy as sa

from hub import tables
from hub.centre import Hub
from shared.api import Search
from tests.hub.visitors import release


def test_format_0001_gains_its_readers_calls_and_finds_accented_names(rig):
    case_id = rig.send(rig.clinic(), rig.exam(2.0)[:1], patient_id="A-17", patient_name="Müller^Zoë")
    release(rig.reader(), case_id)
    rig.stop_hub()
    with rig.hub.database.write() as connection:
        tables.calls.drop(connection)
        connection.execute(tables.cases.update().values(words=" a 17 müller zoë"))
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '0001'"))

    with Hub(rig.hub.folder) as hub, hub.database.read() as connection:
        calls = connection.execute(sa.select(*tables.calls.c["case_id", "reader", "recall", "patient_id"]))
        assert calls.all() == [(case_id, "Dr Okafor", False, "A-17")]
    rig.start_hub()
    assert [case.id for case in rig.reader("Dr Later").worklist(Search(text="Müller")).cases] == [case_id]
