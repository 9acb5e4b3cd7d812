"""The outbox and the hub's archive, driven a step at a time in any order, with losses at every point."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, rule

from hub.admin import backup
from hub.archive import parts
from hub.cases import event_log
from hub.centre import Hub
from hub.tables import events
from shared.cases.events import Message, Opened, Presence
from spoke.clinic import Clinic
from spoke.store import hub_events, outbox
from spoke.store.outbox import Priority
from spoke.store.state import Cursor


class Exchange(RuleBasedStateMachine):
    cases = Bundle("cases")

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.hub, self.clinic = Hub(self.folder / "hub"), Clinic(self.folder / "clinic")
        self.hub.invite_site("Ridge", "hub.example.org")
        self.site = self.hub.sites.named("Ridge").id
        self.said, self.presence = {}, {}
        self.back_up()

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
        self.send_next(share, confirmed)

    def send_next(self, share=1.0, confirmed=True):
        """The next part from where the hub left off. It may break off, or its confirmation may be lost."""
        with self.clinic.database.read() as connection:
            if (queued := outbox.most_urgent(connection, (), Priority.ORIGINAL)) is None:
                return False
            part, body = queued.part, outbox.body(connection, queued.part.id)
        start = self.hub.archive.offsets(self.site).get(part.id, 0)
        if share < 1:
            data = body[start : int(share * len(body))]
            with self.hub.database.write() as connection:
                parts.keep_fragments(
                    connection, [parts.Fragment(self.site, part.id, start, start + len(data), data)]
                )
            return True
        answer = self.hub.archive.store(self.site, part, body[start:], 0)
        if confirmed:
            with self.clinic.database.write() as connection:
                outbox.settle(connection, answer)
        return True

    @rule(limit=st.integers(1, 3))
    def hear(self, limit):
        with self.clinic.database.write() as ours, self.hub.database.read() as theirs:
            cursor = Cursor.read(ours)
            last = event_log.read(theirs, events.c.id == (cursor.event if cursor else ""))
            news = event_log.read(
                theirs, events.c.seq > (last[0].seq if last else 0), events.c.case_id > "", limit=limit
            )
            hub_events.take_events(ours, news)

    @rule()
    def back_up(self):
        backup.back_up(self.hub, self.folder / "backup")

    @rule()
    def restore(self):
        self.hub.close()
        shutil.rmtree(self.folder / "hub")
        backup.restore(self.folder / "backup", self.folder / "hub")
        self.hub = Hub(self.folder / "hub")
        with self.clinic.database.write() as connection:
            outbox.requeue_lost(connection, self.hub.sites.named("Ridge").parts_stored)

    def teardown(self):
        try:
            self.check(self.clinic.case, self.clinic.history)
            while self.send_next():
                pass
            self.hear(10_000)
            self.check(self.clinic.case, self.clinic.history)
            self.check(self.hub.cases.get, self.hub.cases.events)
        finally:
            self.hub.close()
            self.clinic.close()
            shutil.rmtree(self.folder)

    def check(self, case_of, events_of):
        for case_id, said in self.said.items():
            assert [event.fact.text for event in events_of(case_id) if event.fact.kind == "message"] == said
            assert case_of(case_id).presence is self.presence[case_id]


TestExchange = Exchange.TestCase
TestExchange.settings = settings(max_examples=15, stateful_step_count=30)
