"""Follow-up in the data that release 0.1.0 wrote, where a free-text note could close a work-up."""

from hub.centre import Hub
from shared.cases import events
from shared.wire.api import Action
from spoke import lookup
from spoke.clinic import Clinic
from tests.support import released
from tests.support.released import CASES


def test_a_work_up_that_a_note_closed_comes_back_for_review_at_both_ends(tmp_path):
    folder = released.unpack(tmp_path)
    with Hub(folder / "hub") as hub, Clinic(folder / "spoke") as clinic:
        listed = {each.case: each for each in hub.follow_ups.listed()}
        assert set(listed) == {CASES["work_up"], CASES["ordered"]}
        work_up = listed[CASES["work_up"]]
        assert (work_up.kind, work_up.needs_review, work_up.attempts) == ("work_up", True, 1)
        (found,) = lookup.find(clinic.database, "browne ann")
        assert [item.id for item in found.open_items] == [work_up.id]
        assert clinic.case(CASES["ordered"]).wanted == hub.cases.get(CASES["ordered"]).wanted != []

        hub.cases.act(work_up.case, "Dr Okafor", Action(fact=events.FollowUpReopened(item=work_up.id)))
        assert [each.to_review for each in hub.follow_ups.counts()] == [0]
