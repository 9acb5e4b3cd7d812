"""A database that is migrated when opened, with one writer at a time."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from shared.errors import InputError, UnreachableError

STORAGE_ERRORS = (OSError, sa.exc.OperationalError, sa.exc.InternalError, sa.exc.TimeoutError)
"""A full or failing disk, or a database that is away. Trying again may help."""

JSON_COLUMNS = ("record", "logged", "summary")

_BUSY_TIMEOUT_S = 60
# Any number serves as the lock. The timeout frees it from a writer whose machine has hung or dropped off.
_TAKE_TURN = "SELECT set_config('idle_in_transaction_session_timeout', '30s', true), pg_advisory_xact_lock(1)"
_NOTICE_LOSS = {"connect_timeout": "10", "keepalives_idle": "15", "tcp_user_timeout": "30000"}


class DamagedDatabaseError(UnreachableError):
    """A database file is corrupt. The message says how to mend it."""


class Database:
    """A SQLite or PostgreSQL database, migrated to this version.

    Writers take turns across threads, processes and machines, so rows commit in the order of their numbers.
    """

    def __init__(self, url: str | sa.URL, migrations: Path, remedy: str = "") -> None:
        """`remedy` tells a user what to do if the database is damaged."""
        self._remedy = remedy
        self.is_sqlite = sa.make_url(url).get_backend_name() == "sqlite"
        # Errors would otherwise quote a statement's values, and so put patients in the log.
        self.engine = sa.create_engine(
            url, hide_parameters=True, pool_pre_ping=not self.is_sqlite, pool_size=12, max_overflow=18
        )
        if self.is_sqlite:
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            sa.event.listen(self.engine, "handle_error", self._name_damage)
        else:
            sa.event.listen(self.engine, "connect", _configure_postgresql, insert=True)
        # SQLite's own wait for the lock sleeps and retries; within a process, queueing is quicker.
        self._writer = threading.Lock()
        try:
            self._migrate(migrations)
        except DamagedDatabaseError:
            self.close()
            raise
        except sa.exc.DBAPIError as error:
            raise InputError(f"The database {self.engine.url} cannot be opened: {error.orig}") from error

    @classmethod
    def in_file(cls, path: Path, migrations: Path, remedy: str = "") -> "Database":
        path.touch(mode=0o600)
        return cls(sa.URL.create("sqlite", database=str(path)), migrations, remedy)

    @classmethod
    def in_postgresql(cls, url: str, migrations: Path) -> "Database":
        try:
            address = sa.make_url(url).set(drivername="postgresql+psycopg")
        except (ValueError, sa.exc.ArgumentError):
            raise InputError("The database's URL is malformed. Percent-encode its password.") from None
        return cls(
            address.update_query_dict({**_NOTICE_LOSS, **address.query, "client_encoding": "utf8"}),
            migrations,
        )

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """All that is read inside is from one moment."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._writer, self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _TAKE_TURN)
            yield connection

    def check(self) -> None:
        """Read every page, index and record of a SQLite file, and raise DamagedDatabaseError if one is wrong.

        PostgreSQL checks its own pages as it reads them.
        """
        if not self.is_sqlite:
            return
        with self.read() as connection:
            connection.exec_driver_sql("PRAGMA shrink_memory")  # or the cache hides what is on the disk
            if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
                raise self.damage()
            # SQLite checks how pages are linked, and not what the last page of a long value holds.
            for name, columns in sa.inspect(connection).get_multi_columns().items():
                for json_name in {each["name"] for each in columns} & set(JSON_COLUMNS):
                    column = sa.column(json_name, sa.Text)
                    is_wrong = (column != "") & (sa.func.json_valid(column) == 0)
                    if connection.scalar(
                        sa.select(1).select_from(sa.table(name[1])).where(is_wrong).limit(1)
                    ):
                        raise self.damage()

    def damage(self) -> DamagedDatabaseError:
        """Return the error that says that this database is damaged."""
        return DamagedDatabaseError(
            f"The database {self.engine.url.database} is damaged. {self._remedy}".strip()
        )

    def _name_damage(self, context: sa.engine.ExceptionContext) -> None:
        if is_damage(context.original_exception):
            raise self.damage()

    def close(self) -> None:
        self.engine.dispose()

    def _migrate(self, migrations: Path) -> None:
        # Revisions are numbered as their files are, so the usual start need not import Alembic.
        newest = max(path.name[:4] for path in (migrations / "versions").glob("[0-9]*.py"))
        with self.read() as connection:
            stamped = sa.inspect(connection).has_table("alembic_version")
            current = connection.scalar(sa.text("SELECT version_num FROM alembic_version")) if stamped else ""
        if current == newest:
            return
        if current > newest:
            raise InputError(f"The database {self.engine.url} is from a newer telemammo. Upgrade this one.")
        from alembic import command, config

        with self.write() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(migrations).replace("%", "%%"))
            command.upgrade(settings, "head")


def is_damage(error: BaseException) -> bool:
    """Return whether SQLite raised this because its file is corrupt."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def run_migrations() -> None:
    """The body of an Alembic `env.py`."""
    from alembic import context

    context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
    context.run_migrations()


def _configure_postgresql(connection: Any, _: Any) -> None:
    # Behind a pooler, each transaction may run on another server connection.
    connection.prepare_threshold = None
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        name = connection.info.dbname
        connection.close()
        raise InputError(
            f"The database {name} is in {encoding}, which cannot hold every name. Make one with "
            "`createdb --encoding=UTF8 --template=template0`, and move any data to it with pg_dump."
        )


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # transactions begin where this module says
    for pragma in (
        f"busy_timeout={_BUSY_TIMEOUT_S * 1000}",
        "journal_mode=WAL",
        "synchronous=FULL",
        "foreign_keys=ON",
    ):
        connection.execute(f"PRAGMA {pragma}")
