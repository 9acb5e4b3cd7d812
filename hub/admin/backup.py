"""Backing up a running hub, and restoring it.

A backup is laid out as a one-machine hub's data folder, whatever it was made from. So restoring it is also
how a hub moves from SQLite and a folder to PostgreSQL and S3, or back. It holds several generations of the
database, which share one archive.
"""

import shutil
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock

from hub import tables
from hub.admin.checks import CheckReport, check_database, each_layer
from hub.archive import layers
from hub.archive.blobs import Blobs, DamagedLayerError, UnreadableLayerError, read_checked
from hub.cases import event_log
from hub.centre import ARCHIVE_FOLDER, DATABASE_FILE, MIGRATIONS, OWNER, Hub, open_blobs, open_database
from hub.settings import HubSettings
from hub.tables import events, notes, parts
from shared.errors import InputError
from shared.runtime.database import DamagedDatabaseError, Database, is_damage
from shared.runtime.disk import BlobFolder, private_folder, write_durably
from shared.wire.protocol import sha256

GENERATIONS = 7

_SNAPSHOT = "backup.sqlite"  # not the hub's own name, so that no command takes a backup for a data folder
_EARLIER = "backup-{}.sqlite"  # numbered upward, so that no clock decides which is oldest
_MARKER = "backup-of"  # so that no other hub's backup replaces this one
_SCRATCH = "unfinished"
_SETTINGS = "settings.toml"
_LAST_BACKUP = "last backup"
# Spokes send their fragments again, and everyone signs in again.
_LEFT_OUT = (tables.fragments, tables.sessions, tables.failed_sign_ins, tables.form_outcomes)
_ROWS_AT_ONCE = 2000
_BAD_COPY = (FileNotFoundError, DamagedLayerError, UnreadableLayerError)


def back_up(hub: Hub, out: Path) -> CheckReport:
    """Add a generation to a backup, once its database has been checked. Until then, nothing is replaced.

    Only new layers are copied. One that is damaged in the backup or in the hub is mended from the other.
    """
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
        try:
            with closing(Database.in_file(path, MIGRATIONS)) as snapshot:
                _copy_checked(hub.database, snapshot)
                # The hub stores a layer before its row, and never deletes one: all that the snapshot lists is there.
                report = each_layer(snapshot, partial(_back_up_layer, hub, archive))
            for name, kept_as in _files(hub.settings).items():
                if (hub.folder / name).exists():
                    write_durably(out / kept_as, (hub.folder / name).read_bytes())
            _add_generation(out, path)
        finally:
            shutil.rmtree(out / _SCRATCH)
    with hub.database.write() as connection:
        # What the hub has lost has a warning of its own. Any other gap is this backup's, so it is not a good one.
        lost = connection.execute(sa.select(sa.func.count()).where(parts.c.damaged)).scalar_one()
        if len(report.problems) <= lost:
            _note_backup(connection, time.time())
    return report


def last_backup_at(connection: sa.Connection) -> float | None:
    """Return when the last backup was made that passed its check and had every layer that the hub has."""
    noted = connection.scalar(sa.select(notes.c.value).where(notes.c.name == _LAST_BACKUP))
    return float(noted) if noted else None


def restore(backup: Path, folder: Path) -> CheckReport:
    """Fill a hub that has logged nothing from a backup's newest sound generation, or from the one named.

    Settings that `folder` has already outrank the backup's.
    """
    snapshots = [backup] if backup.is_file() else _generations(backup)
    backup = backup.parent if backup.is_file() else backup
    if not (snapshots and (backup / _MARKER).is_file()):
        raise InputError(f"{backup} is not a hub's backup, or was never finished.")
    adopt = not (folder / _SETTINGS).exists()
    settings = HubSettings.load(backup if adopt else folder)
    with (
        closing(open_database(private_folder(folder), settings)) as database,
        tempfile.TemporaryDirectory(prefix="restoring-", dir=folder) as scratch,
    ):
        with database.read() as connection:
            _require_unused(connection)
        snapshot, used = _newest_sound(snapshots, Path(scratch))
        with closing(snapshot):
            source, target = BlobFolder(backup / ARCHIVE_FOLDER), open_blobs(folder, settings)
            report = each_layer(snapshot, partial(_restore_layer, snapshot, source, target))
            _copy_rows(snapshot, database)
        report.notes += [
            f"{each} is damaged, so {used.name} was used." for each in snapshots[: snapshots.index(used)]
        ]
        with database.write() as connection:
            event_log.administer(connection, OWNER, "restored a backup", OWNER)
            _note_backup(connection, used.stat().st_mtime)
    for name, kept_as in _files(settings).items():
        if (backup / kept_as).exists() and not (name.is_absolute() or (folder / name).exists()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_durably(folder / name, (backup / kept_as).read_bytes())
    return report


def _generations(backup: Path) -> list[Path]:
    """Newest first."""
    earlier = sorted(backup.glob(_EARLIER.format("[0-9]" * 6)), reverse=True)
    return [path for path in (backup / _SNAPSHOT, *earlier) if path.is_file()]


def _add_generation(backup: Path, snapshot: Path) -> None:
    newest = backup / _SNAPSHOT
    if newest.exists():
        last = max((int(path.stem[-6:]) for path in _generations(backup)[1:]), default=0)
        newest.replace(backup / _EARLIER.format(f"{last + 1:06}"))
    snapshot.replace(newest)
    for oldest in _generations(backup)[GENERATIONS:]:
        oldest.unlink()


def _newest_sound(snapshots: list[Path], scratch: Path) -> tuple[Database, Path]:
    for number, path in enumerate(snapshots):
        # Opening an older version's database upgrades it, and the backup itself must not change.
        copy = Path(shutil.copyfile(path, scratch / f"{number}-{DATABASE_FILE}"))
        with suppress(DamagedDatabaseError), closing(Database.in_file(copy, MIGRATIONS)) as snapshot:
            check_database(snapshot)
            with snapshot.read() as connection:
                if event_log.head(connection):  # an emptied file opens as a new database
                    return snapshot, path
        copy.unlink()
    raise InputError(f"Every copy of the database in {snapshots[0].parent} is damaged.")


def _note_backup(connection: sa.Connection, at: float) -> None:
    connection.execute(notes.delete().where(notes.c.name == _LAST_BACKUP))
    connection.execute(notes.insert(), {"name": _LAST_BACKUP, "value": str(at)})


def _files(settings: HubSettings) -> dict[Path, str]:
    """Each with its name in a backup. Two peers' certificates may have one name, in different folders."""
    own = [Path(_SETTINGS), *filter(None, (settings.certificate, settings.key))]
    dicom = {path: f"dicom-{sha256(bytes(path))[:8]}-{path.name}" for path in settings.dicom.files}
    return dicom | {path: path.name for path in own}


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


def _copy_checked(source: Database, snapshot: Database) -> None:
    """A copy made page by page has the damage of its source, so checking it checks both."""
    try:
        _copy_rows(source, snapshot)
        check_database(snapshot)
    except Exception as error:
        if not (isinstance(error, DamagedDatabaseError) or is_damage(error)):
            raise
        check_database(source)
        raise InputError(
            "The copy of the database was damaged as it was written. Check the backup's disk."
        ) from error


def _back_up_layer(hub: Hub, archive: BlobFolder, row: sa.Row) -> str | None:
    was_there = archive.has(row.sha256)
    try:
        data = read_checked(archive, row.sha256)
    except _BAD_COPY:
        archive.put(hub.archive.read(row))
        return "was damaged in the backup, and is mended from the hub" if was_there else None
    if not row.damaged:
        return None
    hub.blobs.put(data)
    hub.archive.set_damaged(row, False)
    return "was damaged in the hub, and is mended from the backup"


def _restore_layer(snapshot: Database, source: Blobs, target: Blobs, row: sa.Row) -> None:
    """What neither has is recorded as damaged, so that its clinic sends it again."""
    is_damaged = True
    try:
        try:
            read_checked(target, row.sha256)  # the archive may have outlived its database
        except _BAD_COPY:
            target.put(read_checked(source, row.sha256))
        is_damaged = False
    finally:
        if is_damaged != row.damaged:
            with snapshot.write() as connection:
                layers.set_damaged(connection, row, is_damaged)
