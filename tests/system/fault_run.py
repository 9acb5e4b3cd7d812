"""Send, chat and decide while everything fails, then check that nothing was lost, doubled or mixed up.

python -m tests.system.fault_run --faults 1000 --seed 1
"""

import argparse
import contextlib
import itertools
import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from hub.admin import checks
from hub.centre import Hub
from hub.workstation.sync.client import HubClient
from shared.cases.events import Answer, Claimed, Decision, Message, Origin
from shared.errors import NotFoundError, RefusedError, SignInError, UnreachableError
from shared.files import describe, read_source
from shared.imaging import codestream, layering
from shared.imaging.pictures import Stage
from shared.wire.api import Action
from spoke.intake.files import SendOptions, queue_files
from telemammo.phantom import write_exam
from tests.support.rig import PASSWORD, wait_for
from tests.support.world import READER, Site, World

SURNAME = "Zzyzxova"  # in every name and message, so that a leak is easy to find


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
                with contextlib.suppress(NotFoundError):  # not there yet, or not there again yet
                    self._attend(visit)
        except SignInError:
            with contextlib.suppress(UnreachableError, RefusedError):
                self.reader.sign_in(READER, PASSWORD)
        except UnreachableError:
            pass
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
            basis = dict.fromkeys(case.images, Stage.COMPLETE)
            visit.answers.append(
                Action(fact=Decision(answer=Answer.NO_FURTHER, basis=basis, revision=case.revision))
            )
            visit.decided = True
        if visit.delivered < len(visit.answers) and visit.site.clinic.progress(visit.case_id).done:
            action = visit.answers[visit.delivered]
            with contextlib.suppress(RefusedError):  # the images are on their way again after a restore
                if isinstance(action.fact, Decision) and self.reader.case(visit.case_id).reader is None:
                    self.reader.act(visit.case_id, Action(fact=Claimed()))
                self.reader.act(visit.case_id, action)

    def work(self, stopping):
        self.new_patient()
        while not stopping.wait(0.3):
            if self.chance.random() < 0.07:
                self.new_patient()
            if self.chance.random() < 0.4:
                self.talk()
            self.read()


def run(folder, faults, seed, sites=2, gap_s=0.6):
    """What was done, once every check has passed. The seed sets the faults; their timing is the machine's."""
    world = World(folder, sites, seed)
    with world.stack:
        day, stopping = Day(world, seed), threading.Event()
        world.stack.callback(day.reader.close)
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(day.work, stopping)
            try:
                struck = strike(world, faults, gap_s)
            finally:
                stopping.set()
            working.result()
        for process in world.processes:
            process.set_clock(0)
        for site in world.sites:
            site.line.up.meddle = site.line.down.meddle = bytes
            site.line.cut()  # so that a spoke with nothing to send looks at the hub again

        with Hub(folder / "hub") as hub:
            wait_for(
                lambda: world.revive() or (day.read() and all(_settled(hub, visit) for visit in day.visits)),
                300,
            )
            check(hub, day.visits)
    check_for_leaks(folder)
    messages = sum(len(visit.said) + len(visit.answers) - 1 for visit in day.visits)
    return {"cases": len(day.visits), "messages": messages, **struck}


def strike(world, count, gap_s):
    """Every kind once, then at random. Lasting faults overlap the next ones."""
    weights = world.faults()
    kinds = [
        *weights,
        *world.chance.choices(list(weights), list(weights.values()), k=max(0, count - len(weights))),
    ]
    world.chance.shuffle(kinds)
    endings = []
    for step, fault in enumerate(kinds):
        time.sleep(world.chance.expovariate(1 / gap_s))
        world.revive()
        if step % 5 == 0:  # or back-off would keep the lines empty, and most faults would meet nothing
            world.let_lines_recover()
        if ending := fault():
            endings.append((step + world.chance.randint(1, 8), ending))
        for _, ending in (each for each in endings if each[0] == step):
            ending()
    for _, ending in (each for each in endings if each[0] >= len(kinds)):
        ending()
    return Counter(fault.__name__ for fault in kinds)


def _settled(hub, visit):
    clinic = visit.site.clinic
    here = clinic.history(visit.case_id)
    there = {event.id for event in hub.cases.events(visit.case_id)}
    lasting = [event for event in here if event.origin is not Origin.READER or event.seal]
    return clinic.progress(visit.case_id).done and all(
        event.seq and event.id in there for event in lasting if event.fact.kind != "unclaimed"
    )


def check(hub, visits):
    assert sorted(case.id for case in hub.cases.every_case()) == sorted(visit.case_id for visit in visits)
    assert checks.verify(hub).problems == []
    for visit in visits:
        case = hub.cases.get(visit.case_id)
        assert (case.site_name, case.details.patient.id, case.finished) == (
            visit.site.name,
            visit.patient_id,
            True,
        )
        assert visit.site.clinic.progress(case.id).refusals == []
        for path, image in zip(visit.paths, case.images.values(), strict=True):
            source = read_source(path)
            expected = codestream.join(
                layering.compress(source.mammogram.pixels, describe.describe(source)).layers
            )
            assert hub.archive.codestream(case, image.id) == expected
        for events in (hub.cases.events(case.id), visit.site.clinic.history(case.id)):
            spoken = [event for event in events if isinstance(event.fact, Message | Decision)]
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
    parser.add_argument("--keep", type=Path, help="an empty folder to work in, which is not deleted")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(run(arguments.keep or Path(scratch), arguments.faults, arguments.seed))
