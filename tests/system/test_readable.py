"""The stage `readable`, from the clinic's outbox to the release."""

import pytest

from hub.centre import OWNER
from shared.cases import events
from shared.cases.events import Answer
from shared.errors import RefusedError
from shared.imaging.pictures import Stage
from shared.wire.api import Action
from spoke.store import outbox
from spoke.store.outbox import Priority
from tests.support.rig import SMALL_MM, wait_for


def send_until_readable(rig, clinic, monkeypatch):
    """The sender is held at the layers that a release at readable waits for."""
    monkeypatch.setattr("spoke.service.runner.Service._last_priority", lambda *_: Priority.READABLE)
    rig.start_sending(clinic)
    case_id = rig.queue(clinic, pixel_size_mm=SMALL_MM)
    wait_for(lambda: clinic.case(case_id).transfer.reaches(Stage.READABLE))
    return rig.case(case_id)


def release(reader, case):
    basis = {image.id: case.stage_of(image.id) for image in case.current_images}
    decision = events.Decision(answer=Answer.NO_FURTHER, basis=basis, revision=case.revision)
    return reader.act(case.id, Action(fact=decision))


def test_a_patient_is_released_at_readable_unless_the_site_requires_complete(rig, monkeypatch):
    clinic, reader = rig.clinic(sending=False), rig.reader()
    case = send_until_readable(rig, clinic, monkeypatch)
    with clinic.database.read() as connection:
        left = outbox.unsent_bytes(connection, Priority.COMPLETE)
    assert (case.summary().transfer, case.bytes_to_release) == (Stage.READABLE, 0)
    assert 0 < case.bytes_left <= left
    reader.act(case.id, Action(fact=events.Claimed()))

    rig.hub.sites.set_policy("Ridge Clinic", OWNER, release_at=Stage.COMPLETE)
    with pytest.raises(RefusedError, match="not complete yet"):
        release(reader, reader.case(case.id))
    assert reader.case(case.id).bytes_to_release == case.bytes_left

    rig.hub.sites.set_policy("Ridge Clinic", OWNER, release_at=Stage.READABLE)
    release(reader, reader.case(case.id))
    assert rig.case(case.id).verdict
