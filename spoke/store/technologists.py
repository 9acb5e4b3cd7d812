"""Who may use the station. Signing in needs no line."""

import math
import re
import time
from functools import cache
from typing import TYPE_CHECKING

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from shared.cases import formatting
from shared.cases.events import Name
from shared.cases.patients import tidy
from shared.errors import InputError, SignInError
from shared.runtime.database import Database
from spoke.tables import technologists

if TYPE_CHECKING:
    from pwdlib import PasswordHash

FREE_TRIES = 5
_FIRST_WAIT_S, _LONGEST_WAIT_S = 30, 900  # so that trying every four-digit PIN takes months


class Technologists:
    """The people who may sign in at the station, and their PINs."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(technologists.c.name).order_by(technologists.c.key)))

    def add(self, name: str, pin: str, *, replace: bool = False) -> str:
        """Add a technologist, and return the name as it will be shown."""
        name = check_name_and_pin(name, pin)
        row = {"key": _key(name), "name": name, "pin_hash": _hasher().hash(tidy(pin))}
        with self._database.write() as connection:
            if connection.execute(technologists.delete().filter_by(key=_key(name))).rowcount and not replace:
                raise InputError(f"{name} has a PIN already.")
            connection.execute(technologists.insert(), row | {"failures": 0, "failed_at": 0})
        return name

    def remove(self, name: str) -> None:
        with self._database.write() as connection:
            if not connection.execute(technologists.delete().filter_by(key=_key(name))).rowcount:
                raise InputError(f"No technologist is named {name}.")

    def sign_in(self, name: str, pin: str) -> str:
        """Return the name as it is logged. The try is counted before it is judged, so none goes uncounted."""
        named = technologists.update().filter_by(key=_key(name))
        with self._database.write() as connection:
            row = connection.execute(technologists.select().filter_by(key=_key(name))).first()
            if row is None:
                raise SignInError(f"No technologist is named {name}.")
            wait_s = min(_FIRST_WAIT_S * 2 ** (row.failures - FREE_TRIES), _LONGEST_WAIT_S)
            # A clock that was set back must not lock anyone out for longer.
            if row.failures >= FREE_TRIES and 0 <= (waited_s := time.time() - row.failed_at) < wait_s:
                raise SignInError(
                    f"Too many wrong PINs. Try again in {formatting.duration(math.ceil(wait_s - waited_s))}."
                )
            connection.execute(named, {"failures": row.failures + 1, "failed_at": time.time()})
        if not _hasher().verify(tidy(pin), row.pin_hash):
            raise SignInError("That PIN is wrong.")
        with self._database.write() as connection:
            connection.execute(named, {"failures": 0})
        return row.name


def check_name_and_pin(name: str, pin: str) -> str:
    """Return the name, tidied, or raise InputError if it or the PIN will not do."""
    try:
        name = TypeAdapter(Name).validate_python(tidy(name))
    except ValidationError:
        name = ""
    if not name:
        raise InputError("Give your name, in at most 64 letters.")
    if not re.fullmatch(r"[0-9]{4,12}", tidy(pin)):
        raise InputError("A PIN is 4 to 12 digits.")
    return name


def _key(name: str) -> str:
    return tidy(name).casefold()


@cache
def _hasher() -> "PasswordHash":
    from pwdlib import PasswordHash

    return PasswordHash.recommended()
