"""A real hub and a real clinic with no line between them: the test carries each part and event across."""

import shutil
import time

from hub.admin import backup
from hub.archive import parts
from hub.cases import event_log
from hub.centre import Hub
from hub.server.feed import Feed
from shared.cases import events
from shared.cases.events import Answer
from shared.imaging.pictures import Received, Stage
from shared.imaging.views import STANDARD_VIEWS
from shared.wire.api import Action
from shared.wire.protocol import Digests
from spoke.clinic import Clinic
from spoke.link.comparison import HashComparison
from spoke.store import case_store, hub_events, outbox
from spoke.store.outbox import Priority
from tests.support.history import blank_image

READER, TECHNOLOGIST = "Dr Okafor", "Ana"


class SteppedLink:
    def __init__(self, folder, site="Ridge", hub=None):
        self.folder = folder
        self.hub, self.clinic = hub or Hub(folder / "hub"), Clinic(folder / site)
        self.hub.invite_site(site, "hub.example.org")
        self.site_name, self.site = site, self.hub.sites.named(site).id
        self.cursor = ""
        self.connect()

    def close(self):
        self.hub.close()
        self.clinic.close()

    # The line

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
                hub_events.take_answer(connection, part, answer)
        return True

    def hear(self):
        self._ask(None)

    def connect(self):
        """Compare the two ends, as a new connection does. Returns the frames that it took."""
        self.feed, self.comparison = Feed(self.hub.database, self.site), HashComparison(self.site)
        self.cursor, digest = self.feed.start(self.cursor)
        with self.clinic.database.write() as connection:
            outbox.requeue_unlogged(connection)
            self.comparison.begin(connection, digest, is_taking_over=False)
        frames = []
        while not self.comparison.is_finished:
            with self.clinic.database.read() as connection:
                question = self.comparison.question(connection, line_is_idle=True)
            answers = self._ask(question)
            frames += [question, *answers]
            with self.clinic.database.write() as connection:
                if isinstance(answer := answers[0], Digests):
                    self.comparison.take_digests(connection, answer)
                else:
                    rest = [event for each in answers for event in each.events]
                    hub_events.take_log(
                        connection, self.clinic.store, answer.case, answer.agreed, rest, time.time()
                    )
                    self.comparison.agree(answer.case)
        return frames

    def _ask(self, question):
        answers = None
        while answers is None:
            news, answers = self.feed.read(question)
            news = [event for event in news if event.case and event.fact.kind != "accessed"]
            self.cursor = news[-1].id if news else self.cursor
            with self.clinic.database.write() as connection:
                sure = [event for event in news if not self.comparison.doubts(event.case)]
                assert not hub_events.take_events(connection, self.clinic.store, sure)
        return answers

    def settle(self):
        """Until both ends have all that the other has said."""
        for _ in range(2):
            while self.send_next():
                pass
            self.hear()

    def back_up(self):
        backup.back_up(self.hub, self.folder / "backup")

    def restore(self):
        self.hub.close()
        shutil.rmtree(self.folder / "hub")
        backup.restore(self.folder / "backup", self.folder / "hub")
        self.hub = Hub(self.folder / "hub")
        return self.connect()

    # The two ends, with images that have no pixels

    def tell(self, case_id, *facts):
        with self.clinic.database.write() as connection:
            return case_store.queue_events(connection, case_id, facts, TECHNOLOGIST, urgent=True)

    def add_view(self, case_id, label):
        image = blank_image(label)
        self.tell(case_id, events.ImageAdded(image=image), events.Finished())
        return image.id

    def exam(self, patient_id="P-1", views=STANDARD_VIEWS, presence="gone", name="Adler^Ruth", **details):
        """A finished exam that both ends have."""
        details = {"patient": {"id": patient_id, "name": name}, "exam_date": "2026-01-05"} | details
        case_id = self.clinic.exams.open(events.Opened(details=details, presence=presence)).id
        self.settle()
        self.tell(
            case_id, *(events.ImageAdded(image=blank_image(label)) for label in views), events.Finished()
        )
        self.settle()
        return case_id

    def act(self, case_id, fact, reader=READER):
        return self.hub.cases.act(case_id, reader, Action(fact=fact))

    def complete(self, case_id):
        """As if every layer had come."""
        case, whole = self.hub.cases.get(case_id), Received(layers=1, size_bytes=1000, stage=Stage.COMPLETE)
        with self.hub.database.write() as connection:
            for image in set(case.images) - set(case.received):
                stored = events.LayerStored(picture=image, received=whole)
                event_log.append(connection, event_log.new_event(stored, case=case_id))

    def decide(self, case_id, answer=Answer.NO_FURTHER, **fields):
        """With every view seen complete. It amends the decision in force, if there is one."""
        self.complete(case_id)
        self.act(case_id, events.Claimed(take_over=True))
        case = self.hub.cases.get(case_id)
        seen = {"basis": dict.fromkeys(case.images, Stage.COMPLETE), "revision": case.revision}
        seen |= {"amends": case.verdict and case.verdict.id, "text": "See the upper left breast"}
        return self.act(case_id, events.Decision(answer=answer, **seen | fields))

    def listed(self, case_id=None):
        """What the hub lists, as each item's view or kind."""
        found = self.hub.follow_ups.listed()
        return sorted(each.view or each.kind for each in found if case_id in (None, each.case))
