"""What needs an admin now. No alert says anything of a patient, so each may go to a webhook."""

import time
from collections.abc import Iterator
from typing import Literal

import httpx

from hub import jobs
from hub.access.sites import Site
from hub.admin import storage_warnings
from hub.admin.outside import OutsideCopies, format_outdated
from hub.cases.final_results import FinalResults
from hub.cases.follow_up_lists import FollowUpLists
from hub.centre import Hub
from hub.jobs import ClaimedJob, JobQueue
from shared.cases import formatting
from shared.cases.results import OVERDUE_DAYS
from shared.errors import UnreachableError
from shared.record import Record

LANE = "webhook"
_STUCK_ATTEMPTS = 6  # about a minute of trying
_FAILED_DAYS = 7  # or until an admin retries or cancels the job
_TIMEOUT_S = 10


class Alert(Record):
    """One trouble, as the dashboard shows it and the webhook is told it."""

    kind: (
        Literal["overdue", "silent", "disk", "stuck", "unattended", "call_back", "follow_up", "results"]
        | Literal["wrong_copy", "held_send"]
        | storage_warnings.Kind
    )
    key: str
    """The same for as long as one trouble lasts."""
    text: str
    site: str | None = None
    case: str | None = None


def current(hub: Hub) -> list[Alert]:
    """Return every trouble that lasts now."""
    now = time.time()
    today = int(now // 86_400)
    found = [
        Alert(
            kind="overdue",
            key=f"overdue {case.id}",
            text=f"A patient at {case.site} has waited {formatting.duration(now - case.opened_at.timestamp())}.",
            site=case.site,
            case=case.id,
        )
        for case in hub.cases.waiting(before=now - hub.settings.overdue_minutes * 60)
    ]
    every_site = hub.sites.all()
    found += _silent(every_site, now - hub.settings.silent_minutes * 60, now)
    free_bytes = hub.archive.free_bytes()
    if free_bytes is not None and free_bytes < 4 * hub.settings.reserve_mb * 10**6:
        text = f"The hub has {formatting.size(free_bytes)} of disk left. Images stop at {hub.settings.reserve_mb} MB."
        found.append(Alert(kind="disk", key=f"disk {today}", text=text))
    found += _stuck(hub.jobs, now)
    with hub.database.read() as connection:
        found += [Alert(**each._asdict()) for each in storage_warnings.current(connection, every_site, now)]
    return (
        found
        + _outside(OutsideCopies(hub.database))
        + _unattended(hub)
        + _follow_up(hub.follow_ups, hub.results)
    )


def _silent(sites: list[Site], due_by: float, now: float) -> Iterator[Alert]:
    """A site that has never connected is silent from when it was given its code, or used it."""
    for site in sites:
        since = site.last_contact or site.expected_since
        if site.revoked or site.online or since >= due_by:
            continue
        silence = formatting.duration(now - since)
        if site.last_contact:
            text = f"{site.name} has been silent for {silence}."
        elif site.enrolled:
            text = f"{site.name} has never connected, though it enrolled {silence} ago."
        else:
            text = f"{site.name} has never connected. Its code was made {silence} ago, and has not been used."
        yield Alert(kind="silent", key=f"silent {site.id} {since}", text=text, site=site.name)


def _stuck(queued: JobQueue, now: float) -> Iterator[Alert]:
    today = int(now // 86_400)
    for lane, count in queued.count_waiting(_STUCK_ATTEMPTS).items():
        text = f"{formatting.count(count, 'job')} cannot be done: {lane}."
        yield Alert(kind="stuck", key=f"stuck {lane} {today}", text=text)
    for lane, count in queued.count_failed(now - _FAILED_DAYS * 86_400).items():
        text = f"{formatting.count(count, 'job')} {'has' if count == 1 else 'have'} failed: {lane}."
        yield Alert(kind="stuck", key=f"stuck {lane} {today} failed {count}", text=text)


def _outside(outside: OutsideCopies) -> list[Alert]:
    wrong = [
        Alert(
            kind="wrong_copy",
            key=f"wrong copy {each.case_id} {each.place} {[copy.instance_uid for copy in each.copies]}",
            text=format_outdated(each),
            case=each.case_id,
        )
        for each in outside.outdated()
    ]
    return wrong + [
        Alert(
            kind="held_send",
            key=f"held {each.case_id} {each.pacs}",
            text=f"A case of {each.site} is held from {each.pacs}. {each.reason}",
            site=each.site,
            case=each.case_id,
        )
        for each in outside.held()
    ]


def _unattended(hub: Hub) -> list[Alert]:
    """A patient who waits again, after more views, is news again."""
    waiting = hub.cases.waiting()
    if not waiting or hub.accounts.readers_present():
        return []
    return [
        Alert(
            kind="unattended",
            key=f"unattended {case.id} {len(hub.cases.events(case.id, 'decision'))}",
            text=f"A patient at {case.site} is waiting, and no radiologist is at a workstation.",
            site=case.site,
            case=case.id,
        )
        for case in waiting
    ]


def _follow_up(follow_ups: FollowUpLists, results: FinalResults) -> list[Alert]:
    """A new call-back shows for a day. What is late is told again each day, and whenever there is more to review."""
    today = follow_ups.today()
    found = [
        Alert(
            kind="call_back",
            key=f"call_back {case_id} {asked_at}",
            text=f"A patient who has left {site} is to be called back.",
            site=site,
            case=case_id,
        )
        for case_id, site, asked_at in follow_ups.call_backs(asked_since=time.time() - 86_400)
    ]
    for site, still_open, overdue, to_review in follow_ups.counts():
        if overdue or to_review:
            text = f"Follow-up at {site}: {still_open} open, {overdue} overdue, {to_review} for review."
            found.append(
                Alert(kind="follow_up", key=f"follow_up {site} {today} {to_review}", text=text, site=site)
            )
    for site, exams in results.overdue_counts().items():
        text = f"{site} has {formatting.count(exams, 'exam')} with no final result after {OVERDUE_DAYS} days."
        found.append(Alert(kind="results", key=f"results {site} {today}", text=text, site=site))
    return found


class UnattendedWatch:
    """Tells the webhook of a patient who waits with no reader there. It is cheap enough to ask every second."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        # After a restart readers need time to get back in touch, so those who waited already are left to `queue`.
        self._known = {alert.key for alert in _unattended(hub)}

    def look(self) -> None:
        found = _unattended(self._hub)
        _queue(self._hub, [alert for alert in found if alert.key not in self._known])
        self._known = {alert.key for alert in found}


def queue(hub: Hub) -> None:
    """Each trouble goes to the webhook once, however many hubs notice it."""
    _queue(hub, [alert for alert in current(hub) if not alert.key.startswith(f"stuck {LANE}")])


def _queue(hub: Hub, found: list[Alert]) -> None:
    if found:
        with hub.database.write() as connection:
            for alert in found:
                jobs.add(connection, LANE, alert.key, f"Tell the webhook: {alert.text}", alert)


def post(hub: Hub, job: ClaimedJob) -> str:
    """Send a queued alert to the webhook."""
    body = Alert.model_validate_json(job.record).model_dump(exclude={"key"}) | {"id": job.id}
    # The address is often the webhook's only secret, so no message repeats it.
    try:
        response = httpx.post(str(hub.settings.webhook_url), json=body, timeout=_TIMEOUT_S, trust_env=False)
    except httpx.TransportError as error:
        raise UnreachableError(f"The webhook cannot be reached ({type(error).__name__}).") from error
    if not response.is_success:
        raise UnreachableError(f"The webhook answered HTTP {response.status_code}.")
    return "Delivered."
