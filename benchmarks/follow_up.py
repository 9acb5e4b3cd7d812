"""The follow-up lists on an archive of a year. `scale.py` runs this as its trial `lists`."""

import time
from datetime import timedelta
from functools import partial

import httpx

from benchmarks.timing import median_ms
from hub.admin import alerts
from hub.cases import event_log
from hub.cases.cycle_stats import Selection
from hub.centre import OWNER, Hub
from shared.cases import events
from shared.cases.events import Answer, Origin, Outcome, ReaderPayload
from shared.cases.results import BiRads, FinalResult
from shared.wire.api import Role, SignIn
from shared.wire.trust import meet
from tests.support import history
from tests.support.rig import Rig
from tests.support.servers import PASSWORD, free_port, serving_hub

_CASES_A_SITE = 500


def lists(rig: Rig, cases: int) -> dict[str, float]:
    """One exam in ten is recalled and a fifth of those stay open; one in eleven gets no final result."""
    folder = rig.folder / f"year of {cases}"
    with Hub(folder) as hub:
        sites = [history.enrol(hub, f"Site {number}") for number in range(max(1, cases // _CASES_A_SITE))]
        history.log_year(hub, sites, cases, then=partial(_follow_up, hub))
        hub.accounts.add(name="reader", role=Role.RADIOLOGIST, password=PASSWORD, actor=OWNER)
        session = hub.accounts.sign_in(SignIn(name="reader", password=PASSWORD), "")
        year = Selection(0, time.time())
        figures = {
            "(open items)": len(hub.follow_ups.listed()),
            "(overdue results)": sum(hub.results.overdue_counts().values()),
            "open items": median_ms(hub.follow_ups.listed),
            "the first hundred patients": median_ms(partial(hub.follow_ups.listed_cases, 100)),
            "their counts by site": median_ms(hub.follow_ups.counts),
            "overdue results": median_ms(hub.results.overdue),
            "their counts": median_ms(hub.results.overdue_counts),
            "a year's programme figures": median_ms(partial(hub.follow_ups.figures, year)),
            "all warnings": median_ms(partial(alerts.current, hub)),
        }
        tokens = dict.fromkeys(("/api/follow-ups", "/api/results/overdue"), session.token)
        tokens["/api/waiting"] = hub.counts_tokens.issue("reader")
        with serving_hub(folder, port := free_port()):
            known = meet(hub.workstation_code(f"127.0.0.1:{port}"))
            with httpx.Client(base_url=known.url, verify=known.context(), trust_env=False) as client:

                def get(path: str) -> None:
                    client.get(path, headers={"Authorization": f"Bearer {tokens[path]}"}).raise_for_status()

                return figures | {path: median_ms(partial(get, path)) for path in tokens}


def _follow_up(hub: Hub) -> None:
    for number, summary in enumerate(hub.cases.every_case()):
        case = hub.cases.get(summary.id)
        log = partial(_log, hub, case.id)
        if number % 10 == 0:
            amends = case.verdicts[-1].id
            log(events.Decision(answer=Answer.WORK_UP, basis={}, revision=case.revision, amends=amends))
            if number % 50:
                (item,) = hub.cases.get(case.id).open_items
                day = case.details.exam_date + timedelta(number % 7)
                log(events.FollowUpEnded(item=item.id, outcome=Outcome.DONE, when=day))
        if number % 11 != 5:  # not ten, which divides the sites, so that some would never have a result
            day = case.details.exam_date
            result = FinalResult(category=BiRads.NEGATIVE, interpreted_on=day, interpreted_by="Dr Final")
            log(events.ResultRecorded(result=result))


def _log(hub: Hub, case_id: str, fact: ReaderPayload) -> None:
    at = hub.cases.get(case_id).verdicts[-1].at
    event = event_log.new_event(fact, Origin.READER, at=at, case=case_id, actor="reader")
    with hub.database.write() as connection:
        event_log.append(connection, event, by_the_rules=False)
