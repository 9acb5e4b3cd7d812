"""Send, chat and decide while everything fails, then check that nothing was lost, doubled or mixed up,
and that nothing was ever said to have arrived when it had not.

python -m tests.system.fault_run --faults 1000 --seed 1
"""

import argparse
import contextlib
import itertools
import math
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from hub.admin import checks
from hub.archive import layers
from hub.cases import case_logs, event_log
from hub.centre import open_database
from hub.settings import HubSettings
from hub.tables import events
from hub.workstation.sync.client import HubClient
from shared.cases.events import Answer, Claimed, Decision, Message, Origin, ReleaseChecks
from shared.cases.replay import replay
from shared.errors import NotFoundError, RefusedError, SignInError, UnreachableError
from shared.files import read_source
from shared.imaging import codestream, layering
from shared.imaging.pictures import Stage
from shared.wire.api import Action
from shared.wire.protocol import sha256
from spoke.intake.files import SendOptions, queue_files
from spoke.service.bundle import left_out
from spoke.service.retention import backlog
from spoke.store import case_store
from spoke.store.originals import OriginalState
from spoke.store.progress import progress_of
from spoke.tables import films
from telemammo.phantom import write_exam
from tests.support.mishaps import PATIENCE_S, Mishaps
from tests.support.rig import PASSWORD, wait_for
from tests.support.world import READER, Site, World

SURNAME = "Zzyzxova"  # in every name and message, so that a leak is easy to find
FAULTS_A_PATIENT = 4


@dataclass
class Visit:
    """What happened to one woman, by those who did it."""

    site: Site
    case_id: str
    patient_id: str
    paths: list[Path]
    said: list[str] = field(default_factory=list)
    answers: list[Action] = field(default_factory=list)
    """Each is sent until the clinic has it, and only then the next."""
    delivered: int = 0
    decided: bool = False


class Day:
    """Technologists and a reader at work."""

    def __init__(self, world, seed):
        self.world, self.chance = world, random.Random(seed)
        self.visits, self.numbers = [], itertools.count()
        self.reader = HubClient(world.known_hub)
        self.sent_again = 0
        self.struck = Counter()
        """The faults so far. They pace the work, so that a slow machine has no more of it to do."""

    def new_patient(self):
        number, site = next(self.numbers), self.chance.choice(self.world.sites)
        paths = write_exam(self.world.folder / "films" / str(number), 1.0, number)[:2]
        case = queue_files(site.clinic, paths, SendOptions(f"{SURNAME}-{number}", f"{SURNAME}^{number}"))
        self.visits.append(Visit(site, case.id, f"{SURNAME}-{number}", paths))

    def talk(self):
        visit, text = self.chance.choice(self.visits[-5:]), f"{SURNAME} {next(self.numbers)}"
        if self.chance.random() < 0.5:
            visit.site.clinic.exams.say(visit.case_id, Message(text=text))
            visit.said.append(text)
        else:
            visit.answers.append(Action(fact=Message(text=text)))

    def read(self):
        """Whether the reader has nothing left to do."""
        busy = [visit for visit in self.visits if not visit.decided or visit.delivered < len(visit.answers)]
        try:
            for visit in busy:
                with contextlib.suppress(NotFoundError, UnreachableError):  # not there yet, or damaged
                    self._attend(visit)
        except SignInError:
            with contextlib.suppress(UnreachableError, RefusedError):
                self.reader.sign_in(READER, PASSWORD)
        return not busy

    def _attend(self, visit):
        heard = {event.id for event in visit.site.clinic.history(visit.case_id)}
        while visit.delivered < len(visit.answers) and visit.answers[visit.delivered].id in heard:
            visit.delivered += 1
        if (
            not visit.decided
            and (case := self.reader.case(visit.case_id)).transfer.reaches(Stage.COMPLETE)
            and case.finished
        ):
            for image in case.current_images:  # they are small enough to go losslessly
                best = (case.original_of(image.id) or image).id
                data = self.reader.picture(case.id, best)
                if len(data) < case.held(best).size_bytes:  # the hub has just found damage
                    return
                assert sha256(codestream.decode(data)) == image.pixels_sha256
            seen = {"basis": dict.fromkeys(case.images, Stage.COMPLETE), "revision": case.revision}
            checked = ReleaseChecks(missing_views_reason="Two views were asked for.")
            visit.answers.append(Action(fact=Decision(answer=Answer.NO_FURTHER, checks=checked, **seen)))
            visit.decided = True
        if visit.delivered < len(visit.answers):
            action, logged = visit.answers[visit.delivered], self.reader.events(visit.case_id)
            if {each.id for each in visit.answers[: visit.delivered]} <= {event.id for event in logged}:
                with contextlib.suppress(RefusedError):  # the images are on their way again
                    if isinstance(action.fact, Decision) and self.reader.case(visit.case_id).reader is None:
                        self.reader.act(visit.case_id, Action(fact=Claimed()))
                    self.reader.act(visit.case_id, action)

    def send_again(self):
        """The technologists do as they are told about a film of which the computer has no good copy."""
        for site in self.world.sites:
            in_trouble = set(site.clinic.cases_in_trouble())
            for visit in (visit for visit in self.visits if visit.case_id in in_trouble):
                if site.clinic.progress(visit.case_id).blockers:
                    self.send_files(visit)

    def send_files(self, visit):
        assert queue_files(visit.site.clinic, visit.paths, SendOptions(visit.patient_id)).id == visit.case_id
        self.sent_again += 1

    def work(self, stopping):
        talks = 0
        while not stopping.wait(0.3):
            with self.world.people:
                if len(self.visits) <= self.struck.total() / FAULTS_A_PATIENT:
                    self.new_patient()
                if talks <= self.struck.total():
                    talks += 1
                    self.talk()
                self.read()
                self.send_again()


def run(folder, faults, seed, sites=2, gap_s=0.6, minutes=math.inf):
    """What was done, once every check has passed. The seed sets the faults; their timing is the machine's."""
    world = World(folder, sites, seed)
    with world.stack:
        day, mishaps, stopping = Day(world, seed), Mishaps(world), threading.Event()
        world.stack.callback(day.reader.close)
        struck, claims, stop_at = day.struck, 0, time.monotonic() + 60 * minutes
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(day.work, stopping)
            try:
                for name in strike(world, world.faults() | mishaps.faults(), faults, gap_s):
                    struck[name] += 1
                    print(struck.total(), name, file=sys.stderr, flush=True)
                    claims += check_claims(world, day.visits)
                    if working.done() or time.monotonic() > stop_at:
                        break
            finally:
                stopping.set()
            working.result()
        with world.undisturbed(), world.open_hub() as hub:
            for site in world.sites:
                site.line.up.meddle = site.line.down.meddle = bytes
                site.doubt()
            settle(day, mishaps, hub)
            check(hub, day.visits)
    check_for_leaks(folder)
    messages = sum(len(visit.said) + len(visit.answers) - 1 for visit in day.visits)
    done = {"faults": struck.total(), "cases": len(day.visits), "messages": messages}
    return done | {"claims_checked": claims, "exams_sent_again": day.sent_again, **struck}


def strike(world, weights, count, gap_s):
    """Yield each fault's name: every kind once, then at random. Lasting faults overlap the next ones."""
    once = world.chance.sample(list(weights), len(weights))
    kinds = [*once, *world.chance.choices(list(weights), list(weights.values()), k=max(0, count - len(once)))]
    for step, fault in enumerate(kinds):
        time.sleep(world.chance.expovariate(1 / gap_s))
        world.revive()
        if step % 5 == 0:  # or back-off would keep the lines empty, and most faults would meet nothing
            world.let_lines_recover()
        if ending := fault():
            world.endings.append((step + world.chance.randint(1, 8), ending))
        world.end_faults(due_by=step)
        yield fault.__name__


def check_claims(world, visits):
    """Nothing says that something has arrived when it has not. Returns how many cases were looked at.

    A clinic's screens and commands read its events, its progress and its films' states. Once it has compared
    itself with the hub, each must be true of the hub's log as it was at the clinic's last event.
    """
    in_touch = [site for site in world.sites if site.is_in_touch()]
    chosen = [
        visit
        for visit in (*visits[-4:], *random.sample(visits, min(2, len(visits))))
        if visit.site in in_touch
    ]
    if not chosen:
        return 0
    with closing(open_database(world.folder / "hub", HubSettings())) as database:
        for visit in chosen:
            with visit.site.clinic.database.read() as here:
                progress, history = progress_of(here, visit.case_id), case_store.history(here, visit.case_id)
                safe = films.c.original.in_([OriginalState.CONFIRMED, OriginalState.FREED])
                confirmed = here.scalars(
                    sa.select(films.c.image_id).where(films.c.case_id == visit.case_id, safe)
                ).all()
            with database.read() as there:
                log = event_log.read(there, events.c.case_id == visit.case_id, case_logs.FOR_SPOKES)
                for picture, held in (event_log.load(there, visit.case_id).received if log else {}).items():
                    good = layers.intact(layers.of_picture(there, visit.case_id, picture))
                    assert sum(row.size for row in good) == held.size_bytes
            logged = [event.id for event in history if event.seq]
            assert logged == [event.id for event in log[: len(logged)]]
            then = replay(log[: len(logged)]) if logged else None
            assert progress.case.received == (then.received if then else {})
            assert all(then.original_of(image_id) for image_id in confirmed)
    return len(chosen)


def settle(day, mishaps, hub):
    """Until the admin's checks find nothing, and a last stick has brought every original."""

    def is_settled():
        time.sleep(0.3)
        day.world.revive()
        day.send_again()
        in_touch = [site.is_in_touch() for site in day.world.sites]
        return day.read() and all(in_touch) and all(_agree(hub, visit) for visit in day.visits)

    def problems():
        return checks.verify(hub.database, hub.archive).problems

    for _ in range(10):
        problems()
        wait_for(is_settled, PATIENCE_S)
        lacking = [
            visit for visit in day.visits if hub.cases.get(visit.case_id).transfer is not Stage.ORIGINAL
        ]
        # `spoke bundle` reads this when it says that the hub has every original.
        assert all(
            backlog(visit.site.clinic).images or left_out(visit.site.clinic).problems for visit in lacking
        )
        if not (lacking or problems()):
            return
        for site in day.world.sites:
            for problem in left_out(site.clinic).problems:
                for visit in (visit for visit in lacking if visit.case_id in problem):
                    day.send_files(visit)
            mishaps.import_stick(mishaps.write_stick(site))
    raise AssertionError(f"Not mended: {problems()} {[visit.case_id for visit in lacking]}")


def _agree(hub, visit):
    clinic = visit.site.clinic
    here = [event.id for event in clinic.history(visit.case_id) if event.seq]
    there = [event.id for event in hub.cases.events(visit.case_id) if event.fact.kind != "accessed"]
    progress = clinic.progress(visit.case_id)
    return here == there and progress.done and progress.case.transfer.reaches(Stage.COMPLETE)


def check(hub, visits):
    assert sorted(case.id for case in hub.cases.every_case()) == sorted(visit.case_id for visit in visits)
    assert checks.verify(hub.database, hub.archive).problems == []
    for visit in visits:
        case = hub.cases.get(visit.case_id)
        assert (case.site_name, case.details.patient.id, case.finished) == (
            visit.site.name,
            visit.patient_id,
            True,
        )
        assert visit.site.clinic.progress(case.id).problems == []
        for path, image in zip(visit.paths, case.images.values(), strict=True):
            source = read_source(path)
            expected = codestream.join(layering.compress(source.mammogram.pixels, image).layers)
            original = hub.archive.codestream(case, case.original_of(image.id).id)
            assert (codestream.decode(original) == source.mammogram.pixels).all()
            assert hub.archive.codestream(case, image.id) == expected
        for log in (hub.cases.events(case.id), visit.site.clinic.history(case.id)):
            spoken = [event for event in log if isinstance(event.fact, Message | Decision)]
            assert [event.fact.text for event in spoken if event.origin is Origin.CLINIC] == visit.said
            assert [event.id for event in spoken if event.origin is Origin.READER] == [
                each.id for each in visit.answers
            ]
        for end in (case, visit.site.clinic.case(case.id)):
            assert end.verdict.decision.answer is Answer.NO_FURTHER


def check_for_leaks(folder):
    """Only the databases may name a patient: no log, temporary file, stored picture or file name."""
    for path in folder.rglob("*"):
        assert SURNAME not in path.name
        if path.is_file() and ".sqlite" not in path.name:
            assert SURNAME.encode() not in path.read_bytes(), path
    for data in ("hub", "site-0", "backup"):
        assert (folder / data).stat().st_mode & 0o077 == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop striking after this long")
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is not deleted")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(
            run(arguments.keep or Path(scratch), arguments.faults, arguments.seed, minutes=arguments.minutes)
        )
