"""What needs an admin now. No alert says anything of a patient, so each may go to a webhook."""

import time
from typing import Literal

import httpx

from hub import jobs
from hub.centre import Hub
from hub.jobs import ClaimedJob
from shared.cases import formatting
from shared.errors import UnreachableError
from shared.record import Record

LANE = "webhook"
_STUCK_ATTEMPTS = 6  # about a minute of trying
_TIMEOUT_S = 10


class Alert(Record):
    kind: Literal["overdue", "silent", "disk", "stuck"]
    key: str
    """The same for as long as one trouble lasts."""
    text: str
    site: str | None = None
    case: str | None = None


def current(hub: Hub) -> list[Alert]:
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
    return found


def queue(hub: Hub) -> None:
    """Each trouble goes to the webhook once, however many hubs notice it."""
    if found := [alert for alert in current(hub) if not alert.key.startswith(f"stuck {LANE}")]:
        with hub.database.write() as connection:
            for alert in found:
                jobs.add(connection, LANE, alert.key, f"Tell the webhook: {alert.text}", alert)


def post(hub: Hub, job: ClaimedJob) -> str:
    body = Alert.model_validate_json(job.record).model_dump(exclude={"key"}) | {"id": job.id}
    # The address is often the webhook's only secret, so no message repeats it.
    try:
        response = httpx.post(str(hub.settings.webhook_url), json=body, timeout=_TIMEOUT_S, trust_env=False)
    except httpx.TransportError as error:
        raise UnreachableError(f"The webhook cannot be reached ({type(error).__name__}).") from error
    if not response.is_success:
        raise UnreachableError(f"The webhook answered HTTP {response.status_code}.")
    return "Delivered."
