"""Warnings about stored data: damage, backups, clinics' disks and credentials. None names a patient."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from hub.access import computers
from hub.access.sites import Site
from hub.admin.backup import last_backup_at
from hub.cases import case_logs, event_log
from hub.tables import events
from shared.cases import formatting, losses
from shared.runtime.database import Database

BACKUP_DAYS = 2
ORIGINALS_DAYS = 30
_DAY_S = 86_400
_CASES_NAMED = 20

Kind = Literal["damaged", "lost", "backup", "clinic_disk", "originals", "credential"]


class StorageWarning(NamedTuple):
    """One trouble. Its key stays the same for as long as it need not be told again."""

    kind: Kind
    key: str
    text: str
    site: str | None = None
    case: str | None = None


def backed_up_at(database: Database) -> float | None:
    """Return when the last good backup was made, or None if there is none."""
    with database.read() as connection:
        return last_backup_at(connection)


def current(connection: sa.Connection, sites: Sequence[Site], now: float) -> Iterator[StorageWarning]:
    """Yield the warnings that stand now."""
    today = int(now // _DAY_S)
    yield from _losses(connection, today)
    last = last_backup_at(connection)
    since = last or connection.scalar(sa.select(events.c.at).where(events.c.seq == 1)) or now
    if now - since > BACKUP_DAYS * _DAY_S:
        state = (
            f"The last good backup is {formatting.duration(now - since)} old"
            if last
            else "No good backup is on record"
        )
        yield StorageWarning("backup", f"backup {today}", f"{state}. Run `telemammo hub backup`.")
    for site in (site for site in sites if site.enrolled):
        if site.status.disk_is_low:
            text = f"The disk at {site.name} is filling: {formatting.size(site.status.disk_free_mb * 1e6)} is left."
            yield StorageWarning("clinic_disk", f"clinic disk {site.id} {today}", text, site.name)
        if (days := site.status.oldest_original_days) >= ORIGINALS_DAYS:
            text = (
                f"Originals have existed only at {site.name} for up to {days} days."
                " Have the clinic run `telemammo spoke bundle`, or let them use the line."
            )
            yield StorageWarning("originals", f"originals {site.id} {today // 7}", text, site.name)
    for name in computers.shared_since(connection, now - _DAY_S):
        text = (
            f"Two computers are using the credential of {name}. Make a new code for the one that is to stay."
        )
        yield StorageWarning("credential", f"credential {name} {today}", text, name)


def _losses(connection: sa.Connection, today: int) -> Iterator[StorageWarning]:
    case_ids = case_logs.with_losses(connection)
    for case in (event_log.load(connection, case_id) for case_id in case_ids[:_CASES_NAMED]):
        if lost := losses.losses(case):
            is_mending = all(loss.is_mending for loss in lost)
            kind: Kind = "damaged" if is_mending else "lost"
            text = f"Case {case.id} at {case.site_name}: {' '.join(loss.text for loss in lost[:2])}"
            if len(lost) > 2:
                text += f" So it is with {len(lost) - 2} more of its pictures."
            if is_mending:
                text += " The clinic has been asked for a good copy."
            yield StorageWarning(kind, f"{kind} {case.id} {lost[0].picture}", text, case.site_name, case.id)
    if (more := len(case_ids) - _CASES_NAMED) > 0:
        text = f"Pictures are lacking in {formatting.count(more, 'more case')}. `telemammo hub verify` names them."
        yield StorageWarning("lost", f"lost {today}", text)
