"""Whatever the order of events, a woman of whom something was asked is on a list until it is done or ended by name.

The test keeps its own ledger of what is owed, and strikes an entry only for a deed that it did itself.
"""

import shutil
import tempfile
from contextlib import suppress
from datetime import date
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from shared.cases import events
from shared.cases.events import Answer, Outcome, Procedures
from shared.cases.results import BiRads, FinalResult
from shared.errors import RefusedError
from shared.imaging.views import STANDARD_VIEWS, label_in
from spoke.station.model.worklist import ClinicWorklist
from tests.support.stepped import SteppedLink

SPOT, LATERAL = label_in("LCC spot"), label_in("RML")
ASKS = [
    (Answer.WORK_UP, Procedures(), {"work_up"}),
    (Answer.INSTEAD, Procedures(views=(SPOT,), ultrasound=True), {str(SPOT), "ultrasound"}),
    (Answer.INSTEAD, Procedures(views=(SPOT, LATERAL)), {str(SPOT), str(LATERAL)}),
    (Answer.CANNOT_JUDGE, Procedures(), {"cannot_judge"}),
    (Answer.NO_FURTHER, Procedures(), set()),
]
PICK = st.integers(0, 20)


class Care(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.link = SteppedLink(Path(tempfile.mkdtemp()))
        self.link.back_up()
        self.case = self.link.exam()
        self.owed = set()
        self.unsent = set()
        """What the clinic has ended or taken, as far as the hub may not know yet."""
        self.was_changed = self.is_change_unsent = False
        """Whether a correction or a restore may have voided the last decision."""

    def strike(self, name):
        self.owed.discard(name)
        self.unsent.add(name)

    def pick(self, case, number):
        items = list(case.follow_ups)
        return items[number % len(items)] if items else None

    # The reader

    @initialize(ask=st.sampled_from(ASKS[:-1]))
    def ask_first(self, ask):
        self.decide(ask)

    @rule(ask=st.sampled_from(ASKS))
    def decide(self, ask):
        answer, procedures, asked = ask
        amends = self.link.hub.cases.get(self.case).verdict
        with suppress(RefusedError):
            reason = events.ReleaseChecks(missing_views_reason="Declined")
            self.link.decide(self.case, answer, procedures=procedures, checks=reason)
            if amends or self.was_changed:
                self.owed &= {"result"}
            else:
                self.owed -= (
                    {"cannot_judge"} if answer.is_order else {"cannot_judge", str(SPOT), str(LATERAL)}
                )
            self.owed |= asked - self.unsent
            self.was_changed = self.is_change_unsent

    @rule(fact=st.sampled_from([events.Closed(), events.Closed(), events.Reopened()]))
    def close_or_undo(self, fact):
        with suppress(RefusedError):
            self.link.act(self.case, fact)

    @rule(category=st.sampled_from([BiRads.BENIGN, BiRads.SUSPICIOUS]))
    def record_result(self, category):
        before = self.link.hub.cases.get(self.case).result
        result = FinalResult(category=category, interpreted_on=date(2026, 1, 9), interpreted_by="Dr Final")
        with suppress(RefusedError):
            self.link.act(self.case, events.ResultRecorded(result=result))
            if category.is_normal:
                self.owed.discard("result")
            elif before != result:
                self.owed.add("result")

    @rule(number=PICK)
    def acknowledge(self, number):
        if item := self.pick(self.link.hub.cases.get(self.case), number):
            with suppress(RefusedError):
                self.link.act(self.case, events.FollowUpAcknowledged(item=item.id))

    # The technologist

    @rule(label=st.sampled_from([SPOT, LATERAL, STANDARD_VIEWS[0]]))
    def take_view(self, label):
        self.link.add_view(self.case, label)
        self.strike(str(label))

    @rule()
    def ring(self):
        self.link.clinic.exams.record_call_back(self.case, "Rang twice, no answer", "Ana")

    @rule()
    def write(self):
        self.link.tell(self.case, events.Message(text="Still cannot reach her"))

    @rule(number=PICK, outcome=st.sampled_from([Outcome.REFERRED, Outcome.DECLINED, Outcome.UNREACHABLE]))
    def end(self, number, outcome):
        if (item := self.pick(self.link.clinic.case(self.case), number)) and item.is_open:
            ending = events.FollowUpEnded(
                item=item.id, outcome=outcome, where="Hospital", when=date(2026, 2, 1)
            )
            self.link.clinic.exams.end_follow_up(self.case, ending, "Ana")
            self.strike(str(item.view or item.kind))

    @rule(
        how=st.sampled_from(["patient", "relabel", "film", "patient", "relabel", "film", "case"]), number=PICK
    )
    def correct(self, how, number):
        case = self.link.clinic.case(self.case)
        image = list(case.images.values())[number % len(case.images)]
        other = case.details.model_copy(
            update={"patient": case.details.patient.model_copy(update={"id": f"Q-{number}"})}
        )
        facts = {
            "patient": events.Corrected(details=other),
            "relabel": events.ImageRelabelled(image=image.id, label=STANDARD_VIEWS[1], hanging=image.hanging),
            "film": events.Withdrawn(picture=image.id),
            "case": events.Withdrawn(),
        }
        self.link.tell(self.case, facts[how])
        self.was_changed = self.is_change_unsent = True

    # The line and the hub

    @rule()
    def send(self):
        self.link.send_next()

    @rule()
    def hear(self):
        self.link.hear()

    @rule()
    def settle(self):
        self.link.settle()
        self.unsent.clear()
        self.is_change_unsent = False

    @rule()
    def back_up(self):
        self.link.back_up()

    @rule()
    def restore(self):
        """What never reached the clinic or a backup has no copy to come back from."""
        self.link.hear()
        self.link.restore()
        self.settle()
        self.was_changed = True

    @invariant()
    def nobody_is_lost(self):
        assert self.owed <= set(self.link.listed())
        case = self.link.hub.cases.get(self.case)
        assert len(self.link.listed()) == len(case.summary().follow_ups)
        for item in case.follow_ups:
            if item.is_listed:
                continue
            if image := item.ending.image:
                assert case.images[image].label == item.view and image not in case.withdrawn
            else:
                assert item.ending.acknowledged_by if item.ending.outcome.is_loss else item.ending.by

    def teardown(self):
        try:
            self.settle()
            self.nobody_is_lost()
            here = self.link.clinic.case(self.case)
            assert self.owed <= {str(item.view or item.kind) for item in here.open_items}
            if self.owed:
                assert here.needs_call_back
                assert [row.case.id for row in ClinicWorklist(self.link.clinic).overview().rows] == [
                    self.case
                ]
        finally:
            self.link.close()
            shutil.rmtree(self.link.folder)


TestCare = Care.TestCase
# Shrinking takes many minutes here, and 25 steps are few enough to read.
TestCare.settings = settings(
    max_examples=6, stateful_step_count=25, phases=[Phase.generate], report_multiple_bugs=False
)
