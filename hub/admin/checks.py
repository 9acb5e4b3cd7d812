"""Checking a hub's database and every stored layer, and naming what is wrong."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import sqlalchemy as sa

from hub.archive import mending
from hub.archive.blobs import DamagedLayerError, UnreadableLayerError
from hub.archive.parts import Archive
from hub.cases import case_logs, event_log
from hub.tables import events
from shared.cases import losses
from shared.runtime.database import DamagedDatabaseError, Database

_THREADS = 4


@dataclass
class CheckReport:
    """What a check, a backup or a restore found."""

    layers: int = 0
    problems: list[str] = field(default_factory=list)
    """One for each thing that is still missing or damaged."""
    notes: list[str] = field(default_factory=list)
    """One for each thing that was mended or worked around."""


def verify(database: Database, archive: Archive) -> CheckReport:
    """Check the database, then compare every layer with the hash that was confirmed to its sender.

    A layer that is missing or damaged is recorded as such, so that its clinic sends it again.
    """
    try:
        check_database(database)
    except DamagedDatabaseError as error:
        return CheckReport(problems=[str(error)])

    def read(row: sa.Row) -> None:
        try:
            archive.read(row)
        except FileNotFoundError:  # a person has asked, so this counts even if every layer is missing
            archive.set_damaged(row, True)
            raise

    report = each_layer(database, read)
    with database.read() as connection:
        for case_id in case_logs.with_losses(connection):
            lost = losses.losses(event_log.load(connection, case_id))
            report.problems += [f"Case {case_id}: {loss.text}" for loss in lost if not loss.is_mending]
    return report


def check_database(database: Database) -> None:
    """Raise DamagedDatabaseError unless the database's pages, records and log are whole."""
    database.check()
    with database.read() as connection:
        if event_log.head(connection) != connection.scalar(sa.select(sa.func.count(events.c.seq))):
            raise database.damage()


def each_layer(database: Database, action: Callable[[sa.Row], str | None]) -> CheckReport:
    """Do something to every layer, which may return a note.

    One bad layer must not cost the rest, so it is reported. Any other failure stops the work.
    """
    report = CheckReport()

    def attempt(row: sa.Row) -> None:
        where = f"Case {row.case_id}: the layer {row.sha256}"
        try:
            if note := action(row):
                report.notes.append(f"{where} {note}.")
        except (FileNotFoundError, DamagedLayerError) as error:
            report.problems.append(
                f"{where} is {'damaged' if isinstance(error, DamagedLayerError) else 'missing'}."
            )
        except UnreadableLayerError as error:
            report.problems.append(f"{where} cannot be read just now: {error}.")

    with ThreadPoolExecutor(_THREADS) as threads:
        for batch in mending.stored_layers(database):
            report.layers += len(list(threads.map(attempt, batch)))
    return report
