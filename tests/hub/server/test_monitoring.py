"""Alerts, metrics and health."""

import json
import shutil
import threading
import time

from prometheus_client.parser import text_string_to_metric_families

from hub.admin import alerts
from hub.centre import OWNER
from shared.wire.api import JobState
from tests.support import history
from tests.support.rig import wait_for
from tests.support.visitors import Visitor


def test_each_trouble_reaches_the_webhook_once_without_the_patient(rig_with, webhook):
    webhook.statuses.append(500)
    rig = rig_with(webhook_url=webhook.url, claim_lapse_s=0.3)
    ridge, revoked = (history.enrol(rig.hub, name, outage_share=0) for name in ("Ridge", "Revoked"))
    now = time.time()
    history.log_cases(rig.hub, [(ridge, now - 1000)], until=now - 990)
    history.log_cases(rig.hub, [(ridge, now - 100)], until=now - 90)
    rig.hub.sites.revoke("Revoked", OWNER)
    for site in (ridge, revoked):
        rig.hub.sites.connected(site.id, site.id)
        rig.hub.sites.disconnected(site.id)
    rig.hub.settings.silent_minutes = 1e-4

    wait_for(lambda: len(rig.hub.jobs.latest(JobState.DONE, 9)) == 4)
    alerts.queue(rig.hub)
    assert rig.hub.jobs.count_waiting() == {}
    overdue, other = rig.hub.cases.waiting()
    assert sorted((each["kind"], each["site"], each["case"]) for each in webhook.accepted) == [
        ("overdue", "Ridge", overdue.id),
        ("silent", "Ridge", None),
        *sorted(("unattended", "Ridge", case.id) for case in (overdue, other)),
    ]
    assert not any(detail in json.dumps(webhook.accepted) for detail in (overdue.patient.id, "Phantom"))


def test_metrics_give_the_figures_and_no_patient(rig_with):
    rig = rig_with(metrics_token="sixteen letters or more")
    site, now = history.enrol(rig.hub, 'St "Anne"', outage_share=0), time.time()
    history.log_cases(rig.hub, [(site, now - 5000)])
    history.log_cases(rig.hub, [(site, now - 1000)], until=now - 990)
    with Visitor(rig, "sixteen letters or more") as scraper:
        text = scraper.get("/metrics").raise_for_status().text
    values = {
        (s.name, *s.labels.values()): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }
    assert values["telemammo_patients_overdue", 'St "Anne"'] == 1
    assert values["telemammo_site_online", 'St "Anne"'] == 0
    assert 200 < values["telemammo_cycle_seconds", "complete", "0.5", 'St "Anne"'] < 280
    for case in rig.hub.cases.every_case():
        assert not any(detail in text for detail in (case.id, case.patient.id, "Phantom"))


def test_a_hub_that_has_lost_its_archive_is_alive_and_not_ready(rig, monkeypatch):
    monkeypatch.setattr("hub.server.monitoring._PROBE_EVERY_S", 1e-6)
    with Visitor(rig) as visitor:
        assert visitor.get("/ready").status_code == 200
        (shelf,) = (rig.hub.folder / "archive").iterdir()
        shutil.rmtree(shelf)
        shelf.touch()
        assert [visitor.get(path).status_code for path in ("/health", "/ready")] == [200, 503]


def test_stopping_under_a_long_poll_is_silent(rig, caplog):
    reader = rig.reader()
    answers = []
    seq = reader.worklist().seq
    poll = threading.Thread(target=lambda: answers.append(reader.updates(seq, wait_s=20)))
    with Visitor(rig) as idle:
        idle.get("/health")
        poll.start()
        poll.join(1)
        rig.stop_hub()
    poll.join()
    assert [answer.seq for answer in answers] == [seq] and caplog.text == ""
