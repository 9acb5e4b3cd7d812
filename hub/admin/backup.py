"""Backing up a running hub, restoring it, and checking every hash.

A backup is laid out as a one-machine hub's data folder, whatever it was made from. So restoring it is also
how a hub moves from SQLite and a folder to PostgreSQL and S3, or back.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from hub import tables
from hub.archive.blobs import Blobs, DamagedLayerError, read_checked
from hub.cases import event_log
from hub.centre import ARCHIVE_FOLDER, DATABASE_FILE, MIGRATIONS, OWNER, Hub, open_blobs, open_database
from hub.settings import HubSettings
from hub.tables import events, notes, parts
from shared.errors import InputError
from shared.runtime.database import Database
from shared.runtime.disk import BlobFolder, private_folder, write_durably

_SNAPSHOT = "backup.sqlite"  # not the hub's own name, so that no command takes a backup for a data folder
_MARKER = "backup-of"  # so that no other hub's backup replaces this one
_SCRATCH = "unfinished"
_SETTINGS = "settings.toml"
# Spokes send their fragments again, and everyone signs in again.
_LEFT_OUT = (tables.fragments, tables.sessions, tables.failed_sign_ins)
_ROWS_AT_ONCE = 2000
_THREADS = 4


@dataclass
class CheckReport:
    layers: int = 0
    problems: list[str] = field(default_factory=list)
    """One for each layer that is missing or damaged."""


def back_up(hub: Hub, out: Path) -> CheckReport:
    """Into an earlier backup, only new layers are copied. If this is cut short, the earlier one still stands."""
    with hub.database.write() as connection:
        if not event_log.head(connection):
            raise InputError(f"The hub in {hub.folder} has nothing to back up. Check --data.")
        event_log.administer(connection, OWNER, "began a backup", OWNER)
    marker = out / _MARKER
    if (
        out.is_dir()
        and any(out.iterdir())
        and not (marker.exists() and marker.read_bytes() == _identity(hub))
    ):
        raise InputError(f"{out} holds something other than this hub's backup. Choose an empty folder.")
    private_folder(out)
    write_durably(out / _MARKER, _identity(hub))
    archive = BlobFolder(out / ARCHIVE_FOLDER)
    with FileLock(out / "lock", mode=0o600):
        shutil.rmtree(out / _SCRATCH, ignore_errors=True)
        path = private_folder(out / _SCRATCH) / _SNAPSHOT
        with closing(Database.in_file(path, MIGRATIONS)) as snapshot:
            _copy_rows(hub.database, snapshot)
            # The hub stores a layer before its row, and never deletes one: all that the snapshot lists is there.
            report = _each_layer(snapshot, partial(_copy_layer, hub.blobs, archive))
        for name in _files(hub.settings):
            if (hub.folder / name).exists():
                write_durably(out / name.name, (hub.folder / name).read_bytes())
        path.replace(out / _SNAPSHOT)
        shutil.rmtree(out / _SCRATCH)
    return report


def restore(backup: Path, folder: Path) -> CheckReport:
    """Into a hub that has logged nothing. Settings that `folder` has already outrank the backup's."""
    if not (backup / _SNAPSHOT).is_file():
        raise InputError(f"{backup} is not a hub's backup, or was never finished.")
    adopt = not (folder / _SETTINGS).exists()
    settings = HubSettings.load(backup if adopt else folder)
    with (
        closing(open_database(private_folder(folder), settings)) as database,
        tempfile.TemporaryDirectory(prefix="restoring-", dir=folder) as scratch,
    ):
        with database.read() as connection:
            _require_unused(connection)
        # Opening an older version's database upgrades it, and the backup itself must not change.
        copy = Path(shutil.copyfile(backup / _SNAPSHOT, Path(scratch) / DATABASE_FILE))
        with closing(Database.in_file(copy, MIGRATIONS)) as snapshot:
            blobs = open_blobs(folder, settings)
            report = _each_layer(snapshot, partial(_copy_layer, BlobFolder(backup / ARCHIVE_FOLDER), blobs))
            _copy_rows(snapshot, database)
        with database.write() as connection:
            event_log.administer(connection, OWNER, "restored a backup", OWNER)
    for name in _files(settings):
        if (backup / name.name).exists() and not (name.is_absolute() or (folder / name).exists()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_durably(folder / name, (backup / name.name).read_bytes())
    return report


def verify(hub: Hub) -> CheckReport:
    """Read every layer, and compare it with the hash that was confirmed to its sender."""
    report = _each_layer(hub.database, partial(read_checked, hub.blobs))
    with hub.database.read() as connection:
        if (
            missing := event_log.head(connection)
            - connection.execute(sa.select(sa.func.count(events.c.seq))).scalar_one()
        ):
            report.problems.append(f"The log lacks {missing} of its events.")
    return report


def _files(settings: HubSettings) -> list[Path]:
    return [Path(_SETTINGS), *filter(None, (settings.certificate, settings.key))]


def _identity(hub: Hub) -> bytes:
    """The id of its first event."""
    with hub.database.read() as connection:
        return connection.execute(sa.select(events.c.id).where(events.c.seq == 1)).scalar_one().encode()


def _require_unused(connection: sa.Connection) -> None:
    if event_log.head(connection):
        raise InputError(
            "This hub's database is in use. Restore into a new data folder, or an empty database."
        )


def _copy_rows(source: Database, target: Database) -> None:
    """From one moment, in one transaction."""
    if source.is_sqlite and target.is_sqlite:  # page by page, which need not build the indexes again
        with source.engine.connect() as reading, target.engine.connect() as writing:
            reading.connection.backup(writing.connection.dbapi_connection)
        with target.write() as writing:
            for table in _LEFT_OUT:
                writing.execute(table.delete())
        return
    with source.read() as reading, target.write() as writing:
        _require_unused(writing)
        writing.execute(notes.delete())  # the keys that a new hub made for itself
        for table in tables.metadata.sorted_tables:
            if table not in _LEFT_OUT:
                names = table.c.keys()
                rows = reading.execute(table.select().execution_options(yield_per=_ROWS_AT_ONCE))
                for batch in rows.partitions():
                    writing.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in batch])


def _copy_layer(source: Blobs, target: Blobs, digest: str) -> None:
    if not (isinstance(target, BlobFolder) and target.path(digest).exists()):
        target.put(read_checked(source, digest))


def _each_layer(database: Database, action: Callable[[str], object]) -> CheckReport:
    """One bad layer must not cost the rest, so it is reported. Any other failure stops the work."""

    def attempt(row: sa.Row) -> str | None:
        try:
            action(row.sha256)
        except (FileNotFoundError, DamagedLayerError) as error:
            what = "damaged" if isinstance(error, DamagedLayerError) else "missing"
            return f"Case {row.case_id}: the layer {row.sha256} is {what}."
        return None

    report = CheckReport()
    with ThreadPoolExecutor(_THREADS) as threads:
        for batch in _layers(database):
            report.layers += len(batch)
            report.problems += filter(None, threads.map(attempt, batch))
    return report


def _layers(database: Database) -> Iterator[list[sa.Row]]:
    """A transaction for each batch, so that hours of checking hold none open."""
    order = (parts.c.site_id, parts.c.id)
    query = sa.select(*order, parts.c.case_id, parts.c.sha256).where(parts.c.layer.is_not(None))
    last = ("", "")
    while True:
        with database.read() as connection:
            batch = list(
                connection.execute(
                    query.where(sa.tuple_(*order) > last).order_by(*order).limit(_ROWS_AT_ONCE)
                )
            )
        if not batch:
            return
        yield batch
        last = batch[-1].site_id, batch[-1].id
