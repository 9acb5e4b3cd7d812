"""The outbox and the hub's archive, driven a step at a time in any order, with losses at every point."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule

from shared.cases.events import Message, Opened, Presence
from tests.support.stepped import SteppedLink


class Exchange(RuleBasedStateMachine):
    cases = Bundle("cases")

    def __init__(self):
        super().__init__()
        self.link = SteppedLink(Path(tempfile.mkdtemp()))
        self.clinic = self.link.clinic
        self.said, self.presence = {}, {}
        self.link.back_up()

    @rule(target=cases, presence=st.sampled_from(Presence))
    def open_case(self, presence):
        details = {"patient": {"id": str(len(self.said))}, "exam_date": "2026-01-05"}
        case_id = self.clinic.exams.open(Opened(details=details, presence=presence)).id
        self.said[case_id], self.presence[case_id] = [], presence
        return case_id

    @rule(case_id=cases)
    def say(self, case_id):
        self.said[case_id].append(f"Message {len(self.said[case_id])}")
        self.clinic.exams.say(case_id, Message(text=self.said[case_id][-1]))

    @rule(case_id=cases, presence=st.sampled_from(Presence))
    def change_presence(self, case_id, presence):
        self.presence[case_id] = self.clinic.exams.set_presence(case_id, presence).presence

    @rule(share=st.sampled_from([0.3, 0.9, 1.0, 1.0]), confirmed=st.booleans())
    def send(self, share, confirmed):
        self.link.send_next(share, confirmed)

    @rule(step=st.sampled_from(["hear", "hear", "connect", "back_up", "restore"]))
    def take(self, step):
        getattr(self.link, step)()

    def teardown(self):
        try:
            self.check(self.clinic.case, self.clinic.history)
            self.link.settle()
            self.check(self.clinic.case, self.clinic.history)
            self.check(self.link.hub.cases.get, self.link.hub.cases.events)
            assert self.link.connect() == []
        finally:
            self.link.close()
            shutil.rmtree(self.link.folder)

    def check(self, case_of, events_of):
        for case_id, said in self.said.items():
            assert [event.fact.text for event in events_of(case_id) if event.fact.kind == "message"] == said
            assert case_of(case_id).presence is self.presence[case_id]


TestExchange = Exchange.TestCase
TestExchange.settings = settings(max_examples=6, stateful_step_count=30)
