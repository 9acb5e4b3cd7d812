"""`spoke repair`: rebuilding the clinic's database from what is left of it, the hub, and the originals on disk."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import sqlalchemy as sa
from pydantic import ValidationError

from shared.cases import formatting
from shared.errors import InputError, UnreachableError
from shared.files import ImageFile, describe
from shared.record import new_id
from shared.runtime.database import DamagedDatabaseError, Database
from spoke.cli.progress import wait_for_hub
from spoke.clinic import DATABASE_FILE, ENROLMENT_FILE, MIGRATIONS, Clinic
from spoke.intake.tray import Tray, TrayItem
from spoke.service.runner import Service
from spoke.store import ownership, recovery, salvage
from spoke.store.leader_lock import LeaderLock
from spoke.store.originals import OriginalLostError
from spoke.store.state import Cursor, Enrolment
from spoke.store.technologists import Technologists
from spoke.tables import films, tray

_SQLITE_SUFFIXES = ("-wal", "-shm", "")


def repair(folder: Path) -> Iterator[str]:
    """Mend a clinic's data folder, yielding a sentence for each step. It does no harm to a sound one."""
    if not ((folder / DATABASE_FILE).exists() or (folder / ENROLMENT_FILE).exists()):
        raise InputError(f"{folder} is not a clinic's data folder. Check --data.")
    lock = LeaderLock(folder / "sender.lock")
    if not lock.try_to_take():
        raise InputError("Close the station and stop `spoke run` first.")
    try:
        if _is_sound(folder):
            yield "The database is sound."
        else:
            yield from _rebuild(folder)
    finally:
        lock.give_up()
    with Clinic(folder) as clinic:
        if clinic.enrolment() is None:
            raise InputError("The enrolment is lost. Enrol with a new code, and run `spoke repair` again.")
        with clinic.database.write() as connection:
            for case_id in salvage.doubt_every_case(connection):
                recovery.review(connection, clinic.store, case_id)
        with Service(clinic, with_originals=False) as service:
            if problem := wait_for_hub(clinic, service, with_history=True):
                raise UnreachableError(
                    f"{problem} The clinic can work. Run `spoke repair` again once the line is up."
                )
        yield "Every case now agrees with the hub."
        if strays := _hold_strays(clinic):
            yield f"{formatting.count(strays, 'film')} with no case went to the station's tray, to be identified."
        for case_id in clinic.cases_in_trouble():
            yield from (f"Case {case_id}: {problem}" for problem in clinic.progress(case_id).problems)


def _is_sound(folder: Path) -> bool:
    with suppress(DamagedDatabaseError), Clinic(folder) as clinic:
        clinic.database.check()
        return True
    return False


def _rebuild(folder: Path) -> Iterator[str]:
    """The new database is made beside the old one, so this can be cut short and run again."""
    path, new = folder / DATABASE_FILE, folder / f"rebuilt-{DATABASE_FILE}"
    for suffix in _SQLITE_SUFFIXES:
        Path(f"{new}{suffix}").unlink(missing_ok=True)
    salvage.copy_readable_rows(path, new)
    with closing(Database.in_file(new, MIGRATIONS)) as database:
        with database.write() as connection:
            connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
            if enrolment := Enrolment.read(connection) or _copied_enrolment(folder):
                enrolment.write(connection)
            else:
                (folder / ENROLMENT_FILE).unlink(missing_ok=True)
            Cursor.clear(connection)
            lost = salvage.make_consistent(connection)
            if enrolment:
                ownership.join_site(connection, enrolment)
        has_technologists = bool(Technologists(database).names())
    kept = folder / f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{DATABASE_FILE}"
    for suffix in _SQLITE_SUFFIXES:
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").replace(f"{kept}{suffix}")
    new.replace(path)
    yield f"The database is rebuilt. The damaged one is kept as {kept.name}."
    yield f"Some of what had not reached the hub {'is' if lost else 'may be'} lost. Check the latest cases."
    if not has_technologists:
        yield "No technologist is on file. Add each with `spoke add-technologist`, or at the station."


def _copied_enrolment(folder: Path) -> Enrolment | None:
    with suppress(FileNotFoundError, ValidationError):
        return Enrolment.model_validate_json((folder / ENROLMENT_FILE).read_bytes())
    return None


def _hold_strays(clinic: Clinic) -> int:
    """Put in the tray each original that no case has. Only a person can say whose it is."""
    with clinic.database.read() as connection:
        known = set(
            connection.scalars(sa.union(sa.select(films.c.pixels_sha256), sa.select(tray.c.pixels_sha256)))
        )
    count = 0
    for digest in clinic.store.described():
        if digest not in known and (described := clinic.store.description(digest)):
            with suppress(OriginalLostError):
                name = f"Recovered {described.label or 'film'} of {clinic.store.stored_at(digest):%Y-%m-%d %H:%M}"
                scan = describe.measure(ImageFile(Path(name), clinic.store.open_described(digest, described)))
                reason = "Its case was lost with a damaged database."
                Tray(clinic).hold(
                    TrayItem(
                        id=new_id(),
                        name=name,
                        scan=scan,
                        header_sha256=described.header_sha256,
                        reason=reason,
                    )
                )
                count += 1
    return count
