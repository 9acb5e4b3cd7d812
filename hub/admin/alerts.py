"""What needs an admin now. No alert says anything of a patient, so each may go to a webhook."""

import time
from typing import Literal

import httpx

from hub import jobs
from hub.admin import storage_warnings
from hub.admin.outside import OutsideCopies, format_outdated
from hub.centre import Hub
from hub.jobs import ClaimedJob
from shared.cases import formatting
from shared.cases.results import OVERDUE_DAYS
from shared.errors import UnreachableError
from shared.record import Record

LANE = "webhook"
_STUCK_ATTEMPTS = 6  # about a minute of trying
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
    for site in hub.sites.all():
        silence_s = now - (site.last_contact or now)
        if site.enrolled and not site.online and silence_s > hub.settings.silent_minutes * 60:
            text = f"{site.name} has been silent for {formatting.duration(silence_s)}."
            found.append(
                Alert(kind="silent", key=f"silent {site.id} {site.last_contact}", text=text, site=site.name)
            )
    free_bytes = hub.archive.free_bytes()
    if free_bytes is not None and free_bytes < 4 * hub.settings.reserve_mb * 10**6:
        text = f"The hub has {formatting.size(free_bytes)} of disk left. Images stop at {hub.settings.reserve_mb} MB."
        found.append(Alert(kind="disk", key=f"disk {today}", text=text))
    for lane, count in hub.jobs.count_waiting(_STUCK_ATTEMPTS).items():
        text = f"{formatting.count(count, 'job')} cannot be done: {lane}."
        found.append(Alert(kind="stuck", key=f"stuck {lane} {today}", text=text))
    every_site = hub.sites.all()
    with hub.database.read() as connection:
        found += [Alert(**each._asdict()) for each in storage_warnings.current(connection, every_site, now)]
    return found + _outside(OutsideCopies(hub.database)) + _unattended(hub) + _follow_up(hub)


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


def _follow_up(hub: Hub) -> list[Alert]:
    """A new call-back shows for a day. What is late is told again each day, and whenever there is more to review."""
    today = hub.follow_ups.today()
    found = [
        Alert(
            kind="call_back",
            key=f"call_back {case_id} {asked_at}",
            text=f"A patient who has left {site} is to be called back.",
            site=site,
            case=case_id,
        )
        for case_id, site, asked_at in hub.follow_ups.call_backs(asked_since=time.time() - 86_400)
    ]
    for site, still_open, overdue, to_review in hub.follow_ups.counts():
        if overdue or to_review:
            text = f"Follow-up at {site}: {still_open} open, {overdue} overdue, {to_review} for review."
            found.append(
                Alert(kind="follow_up", key=f"follow_up {site} {today} {to_review}", text=text, site=site)
            )
    for site, exams in hub.results.overdue_counts().items():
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
