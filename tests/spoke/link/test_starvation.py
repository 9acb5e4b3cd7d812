"""New cases go first, and yet must not starve an old one."""

from shared.cases.events import Opened
from shared.imaging.pictures import Stage
from shared.record import new_id
from shared.wire.protocol import Layer, Stored
from spoke.clinic import Clinic
from spoke.link.schedule import Schedule
from spoke.store import outbox
from spoke.store.outbox import Priority


def queue_case(clinic, patient_id, tier, count):
    case = clinic.exams.open(Opened(details={"patient": {"id": patient_id}, "exam_date": "2026-01-05"}))
    with clinic.database.write() as connection:
        (opened,) = (queued.part for queued in outbox.unsent_of(connection, case.id))
        outbox.confirm(connection, opened, Stored(part=opened.id, sha256=opened.sha256), is_logged=True)
        for _ in range(count):
            layer = Layer(picture=new_id(), index=0, stage=Stage.FIRST_LOOK)
            outbox.add(connection, outbox.describe(case.id, b"layer", layer), b"layer", tier)
    return case.id


def test_an_old_case_gets_a_quarter_of_the_line_however_many_new_ones_come(tmp_path):
    """Each part takes 5 s, and new first looks come as fast as they can leave."""
    schedule, was_old = Schedule(), []
    with Clinic(tmp_path) as clinic:
        old = queue_case(clinic, "old", Priority.READABLE, count=10)
        for turn in range(24):
            queue_case(clinic, f"new {turn}", Priority.FIRST_LOOK, count=1)
            with clinic.database.write() as connection:
                part = schedule.next(connection, (), Priority.ORIGINAL, now=5.0 * turn).part
                outbox.confirm(connection, part, Stored(part=part.id, sha256=part.sha256), is_logged=True)
            was_old.append(part.case == old)
    assert was_old == ([False] * 9 + [True] * 3) * 2
