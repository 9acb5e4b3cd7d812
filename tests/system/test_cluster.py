"""Several hubs on one PostgreSQL database and one bucket."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hub import jobs
from hub.admin import backup, checks
from hub.archive import parts
from hub.centre import Hub
from hub.settings import HubSettings
from hub.workstation.sync.client import HubClient
from shared.cases.events import Message
from shared.imaging.pictures import Stage
from shared.record import new_id
from shared.wire.api import Action, Search
from shared.wire.protocol import Batch, Part, pack, sha256
from shared.wire.trust import meet
from telemammo.link_emulator import LineSpeed, LinkEmulator
from tests.support import history, hospital
from tests.support.rig import PASSWORD, wait_for
from tests.support.servers import free_port
from tests.support.storage import new_database
from tests.support.visitors import Visitor, release


@pytest.fixture
def shared(new_bucket):
    """The settings for a new database and a new bucket."""
    return {"database_url": new_database().render_as_string(False), "s3": new_bucket()}


def environment(settings):
    values = {
        name: value if isinstance(value, str) else json.dumps(value) for name, value in settings.items()
    }
    return os.environ | {f"TELEMAMMO_{name.upper()}": value for name, value in values.items()}


@pytest.fixture
def other_hub(tmp_path, stack):
    """Starts a hub in a process of its own, and gives that and its port."""

    def start(settings):
        port = free_port()
        options = ["--data", tmp_path / f"hub-{port}", "--host", "127.0.0.1", "--port", str(port)]
        command = [sys.executable, "-m", "telemammo", "hub", "serve", *options]
        process = stack.enter_context(subprocess.Popen(command, env=environment(settings)))
        stack.callback(process.kill)
        wait_for(lambda: hospital.listens(port))
        return process, port

    return start


@pytest.mark.slow
def test_an_upload_resumes_on_another_hub_when_one_is_killed(shared, rig_with, other_hub, stack):
    doomed, port = other_hub(shared)
    rig = rig_with(**shared)
    line = stack.enter_context(LinkEmulator(LineSpeed(1e6, 1e6, 0.01), port))
    clinic, reader = rig.clinic(url=line.url, max_rate_kbps=400), rig.reader()
    seq, heard = reader.worklist().seq, []
    case_id = rig.queue(clinic, rig.exam()[:2])
    wait_for(lambda: [case for case in reader.worklist().cases if case.transfer.reaches(Stage.PREVIEW)])
    before = reader.act(case_id, Action(fact=Message(text="Through both hubs.")))
    wait_for(lambda: before in clinic.history(case_id))
    line.target_port = rig.port
    doomed.kill()
    after = reader.act(case_id, Action(fact=Message(text="While the line is down.")))
    rig.wait_until_complete(clinic, case_id)

    case = rig.case(case_id)
    unsaved_bytes = 120_000  # a killed hub may lose 2 s of the line
    assert line.up.carried_bytes < sum(held.size_bytes for held in case.received.values()) + unsaved_bytes
    assert [event for event in clinic.history(case_id) if event.fact.kind == "message"] == [before, after]
    while (update := reader.updates(seq, wait_s=0)).seq > seq:
        seq, heard = update.seq, [*heard, *update.events]
    assert heard == rig.hub.cases.events(case_id)[: len(heard)]
    assert sum(event.fact.kind == "layer" for event in heard) == 12
    assert checks.verify(rig.hub.database, rig.hub.archive) == checks.CheckReport(12)


def test_a_part_cut_short_on_one_hub_is_finished_on_another(shared, tmp_path):
    with Hub(tmp_path / "a", HubSettings(**shared)) as a, Hub(tmp_path / "b", HubSettings(**shared)) as b:
        site = history.enrol(a, "Ridge")
        history.log_cases(a, [(site, 1.8e9)])
        body = pack(Batch(facts=[Message(text="In two halves.")]))
        part = Part(id=new_id(), case=a.cases.every_case()[0].id, size=len(body), sha256=sha256(body))
        half = parts.Fragment(site.id, part.id, 0, 20, body[:20])
        with a.database.write() as connection:
            parts.keep_fragments(connection, [half])
        assert b.archive.offsets(site.id) == {part.id: 20}
        assert b.archive.store(site.id, part, body[20:], 0) == a.archive.confirmation(site.id, part)
        with a.database.write() as connection:  # from a link that is noticed dead late
            parts.keep_fragments(connection, [half, half])
        assert b.archive.offsets(site.id) == {}
        assert a.workstation_code() == b.workstation_code()


def test_events_from_many_writers_arrive_in_order_with_none_skipped(shared, rig_with, other_hub, stack):
    rig, (_, port) = rig_with(**shared), other_hub(shared)
    history.log_cases(rig.hub, [(history.enrol(rig.hub, "Ridge"), 1.8e9)])
    here = rig.reader()
    there = stack.enter_context(closing(HubClient(meet(rig.hub.workstation_code(f"127.0.0.1:{port}")))))
    there.sign_in("Dr Okafor", PASSWORD)
    start = there.worklist(Search(closed=True))
    seq, heard = start.seq, []

    def say(number):
        return (here, there)[number % 2].act(start.cases[0].id, Action(fact=Message(text=str(number))))

    with ThreadPoolExecutor(6) as threads:
        said = threads.map(say, range(60))
        while len(heard) < 60:
            update = there.updates(seq)
            assert update.events
            seq, heard = update.seq, [*heard, *update.events]
    assert [event.seq for event in heard] == list(range(start.seq + 1, start.seq + 61))
    assert heard == sorted(said, key=lambda event: event.seq)


def test_each_job_is_done_once_and_a_dead_hubs_is_taken_over(shared, tmp_path):
    settings = HubSettings(**shared, claim_lapse_s=2)
    with Hub(tmp_path / "a", settings) as a, Hub(tmp_path / "b", settings) as b:
        for hub in (a, b):
            with hub.database.write() as connection:
                for number in range(20):
                    jobs.add(connection, "lane", number, "Count", Message(text=str(number)))

        def die(job):
            raise SystemExit

        with pytest.raises(SystemExit):
            a.jobs.do_next("lane", die)
        done = []

        def work_on(hub):
            def finished():
                hub.jobs.do_next("lane", lambda job: done.append(job.id) or "")
                return not hub.jobs.count_waiting()

            wait_for(finished)

        with ThreadPoolExecutor() as threads:
            list(threads.map(work_on, [a, b, a, b]))
    assert len(done) == len(set(done)) == 20


def test_a_backup_moves_a_hub_onto_postgresql_and_back(shared, rig, rig_with, tmp_path, monkeypatch):
    case_id = rig.send(rig.clinic())
    release(rig.reader(), case_id)
    backup.back_up(rig.hub, tmp_path / "backup")
    with monkeypatch.context() as patch:
        for name, value in environment(shared).items():
            patch.setenv(name, value)
        assert backup.restore(tmp_path / "backup", tmp_path / "big" / "hub") == checks.CheckReport(24)
    big = rig_with("big", **shared)
    assert big.hub.workstation_code() == rig.hub.workstation_code()
    with Visitor(big).as_admin() as admin:
        for path in (
            "live",
            "times",
            "times/csv",
            "cases?order=slowest",
            f"cases/{case_id}",
            "audit",
            "audit/csv",
        ):
            assert "Ridge Clinic" in admin.page(path)
        assert admin.get("/ready").status_code == 200

    backup.back_up(big.hub, tmp_path / "backup")
    backup.restore(tmp_path / "backup", tmp_path / "small")
    with Hub(tmp_path / "small") as small:
        assert checks.verify(small.database, small.archive) == checks.CheckReport(24)
        assert small.cases.events(case_id) == big.hub.cases.events(case_id)


def test_a_bucket_that_refuses_confirms_nothing(shared, rig_with):
    rig = rig_with(**shared | {"s3": shared["s3"] | {"secret_key": "wrong"}})
    clinic = rig.clinic()
    case_id = rig.queue(clinic)
    wait_for(lambda: "cannot store" in clinic.line().problem)
    assert rig.case(case_id).received == {} and clinic.progress(case_id).refusals == []
    with Visitor(rig) as visitor:
        assert visitor.get("/ready").status_code == 503
