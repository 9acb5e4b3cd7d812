"""Radiologists and admins: passwords, sessions and who is signed in."""

import secrets
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Annotated

import sqlalchemy as sa
from pwdlib import PasswordHash
from pydantic import validate_call

from hub.access.refusals import RefusalLog, printable
from hub.cases import event_log
from hub.settings import HubSettings
from hub.tables import failed_sign_ins, sessions, users
from shared.errors import InputError, NotFoundError, RefusedError, SignInError
from shared.record import one_line
from shared.runtime.database import Database
from shared.wire.api import Role, Session, SignIn
from shared.wire.protocol import sha256

MIN_PASSWORD_LENGTH = 8  # NIST SP 800-63B, with the limit on guesses below
MAX_FAILURES = 5
FLOOD_FAILURES = 50  # from one address, which a whole hospital may share
MAX_FAILURES_IN_A_FLOOD = 2  # so that one slip of the finger still locks nobody out
FAILURE_WINDOW_S = 300

_HASHER = PasswordHash.recommended()
_HASHING = threading.Semaphore(2)  # each Argon2 hash takes 64 MB


class TooManyTriesError(RefusedError):
    """A name is locked for a while, whether or not anyone has it."""


@dataclass(frozen=True)
class User:
    """A radiologist or an admin."""

    name: str
    role: Role
    disabled: bool = False
    locked: bool = False
    """For wrong passwords."""


class Accounts:
    """The hub's users and their sessions."""

    def __init__(self, database: Database, settings: HubSettings) -> None:
        self._database = database
        self._settings = settings
        self.refusals = RefusalLog(database)

    @validate_call
    def add(
        self, name: Annotated[str, one_line(64, min_length=1)], role: Role, password: str, actor: str
    ) -> None:
        row = {"name_key": name.casefold(), "name": name, "role": role, "disabled": False}
        password_hash = _hash(password)
        with self._database.write() as connection:
            if connection.execute(users.select().where(users.c.name_key == name.casefold())).first():
                raise RefusedError(f"There is a user named {name!r} already.")
            connection.execute(users.insert(), row | {"password_hash": password_hash})
            event_log.administer(connection, actor, f"added a user as {role}", name)

    def all(self) -> list[User]:
        with self._database.read() as connection:
            failures = _Failures(connection)
            return [
                User(row.name, Role(row.role), row.disabled, failures.is_locked(row.name_key))
                for row in connection.execute(users.select().order_by(users.c.name_key))
            ]

    def set_disabled(self, name: str, disabled: bool, actor: str) -> None:
        """Nobody may disable themselves, or the last admin."""
        if disabled and _key(name) == _key(actor):
            raise RefusedError("You cannot disable yourself.")
        self._change(name, actor, "disabled a user" if disabled else "enabled a user", {"disabled": disabled})

    def unlock(self, name: str, actor: str) -> None:
        """Forget a name's wrong passwords."""
        with self._database.write() as connection:
            event_log.administer(connection, actor, "unlocked a user", _named(connection, name).name)
            connection.execute(failed_sign_ins.delete().where(_failures_of(_key(name))))

    def reset(self, name: str, password: str, actor: str) -> None:
        """Give a user a new password, and let them back in if they are disabled or locked out."""
        self._change(name, actor, "reset a user", {"password_hash": _hash(password), "disabled": False})

    def sign_in(self, request: SignIn, address: str, role: Role | None = None) -> Session:
        """With `role`, no session is made for a user who has another."""
        key = request.name.casefold()
        attempts = _failures_of(key)
        # Counted as failed before it is checked, so that tries at the same moment are counted too.
        with self._database.write() as connection:
            connection.execute(
                failed_sign_ins.delete().where(failed_sign_ins.c.at < time.time() - FAILURE_WINDOW_S)
            )
            user = connection.execute(users.select().where(users.c.name_key == key)).first()
            if not (is_locked := _Failures(connection).is_locked(key, address)):
                failure = {"name_sha256": sha256(key.encode()), "address": address, "at": time.time()}
                connection.execute(failed_sign_ins.insert(), failure)
                is_last_try = _Failures(connection).is_locked(key, address)
        if is_locked:
            self.refusals.add(user.name if user else None, address, "locked")
            raise TooManyTriesError(
                f"Too many wrong passwords. Try again in {FAILURE_WINDOW_S // 60} minutes."
            )
        stored = user.password_hash if user else _decoy_hash()
        with _HASHING:
            matches = _HASHER.verify(request.password, stored)
        if not (user and matches and not user.disabled):
            reason = "wrong password" if user else "no such user"
            self.refusals.add(
                user.name if user else None, address, "disabled" if user and matches else reason
            )
            if user and is_last_try:
                with self._database.write() as connection:
                    event_log.administer(
                        connection, user.name, "was locked out for wrong passwords", user.name
                    )
            raise SignInError("The name or password is wrong.")
        if role not in (None, user.role):
            with self._database.write() as connection:
                connection.execute(failed_sign_ins.delete().where(attempts))
            self.refusals.add(user.name, address, f"for {role}s only")
            raise SignInError(f"This is for {role}s, and {user.name} is not one.")
        token = secrets.token_urlsafe(32)
        now = time.time()
        with self._database.write() as connection:
            if not connection.execute(users.select().where(users.c.password_hash == stored)).first():
                raise SignInError("The password has just been changed.")
            connection.execute(failed_sign_ins.delete().where(attempts))
            connection.execute(sessions.delete().where(sessions.c.expires_at < now))
            times = {"expires_at": now + self._settings.session_hours * 3600, "last_seen": now}
            connection.execute(
                sessions.insert(), times | {"token_sha256": sha256(token.encode()), "user_key": key}
            )
            event_log.administer(connection, user.name, "signed in", f"from {printable(address)}")
        return Session(token=token, name=user.name, role=user.role)

    def authenticate(self, token: str) -> User:
        this = sessions.c.token_sha256 == sha256(token.encode())
        with self._database.read() as connection:
            row = connection.execute(_live_sessions().where(this)).first()
        if row is None:
            raise SignInError("You are not signed in, or your session has ended. Sign in again.")
        if time.time() - row.last_seen > self._settings.claim_lapse_s / 5:
            with self._database.write() as connection:
                connection.execute(sessions.update().where(this), {"last_seen": time.time()})
        return User(row.name, Role(row.role))

    def sign_out(self, token: str) -> None:
        with self._database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.token_sha256 == sha256(token.encode())))

    def readers_present(self) -> set[str]:
        """Radiologists whose workstation is unlocked and in touch."""
        recent = sessions.c.last_seen > time.time() - self._settings.claim_lapse_s
        with self._database.read() as connection:
            return set(connection.scalars(_live_sessions().where(recent, users.c.role == Role.RADIOLOGIST)))

    def _change(self, name: str, actor: str, action: str, values: dict[str, object]) -> None:
        """Any change signs the user out everywhere, and lifts a lock on the name."""
        admins = sa.select(users.c.name_key).where(users.c.role == Role.ADMIN, ~users.c.disabled)
        with self._database.write() as connection:
            user = _named(connection, name)
            if values["disabled"] and connection.scalars(admins).all() == [user.name_key]:
                raise RefusedError(f"{user.name} is the only admin. Add another first.")
            connection.execute(users.update().where(users.c.name_key == user.name_key).values(values))
            connection.execute(sessions.delete().where(sessions.c.user_key == user.name_key))
            connection.execute(failed_sign_ins.delete().where(_failures_of(user.name_key)))
            event_log.administer(connection, actor, action, user.name)


class _Failures:
    """The wrong passwords of the last few minutes.

    Callers behind a load balancer share its address, so a flood from there bars nobody by itself. It only
    leaves each name fewer tries.
    """

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def is_locked(self, key: str, address: str | None = None) -> bool:
        """Without `address`, whether the name is locked at any address that it was tried from."""
        tried_from = self._connection.scalars(self._recent(_failures_of(key))).all()
        if len(tried_from) < MAX_FAILURES_IN_A_FLOOD:
            return False
        addresses = set(tried_from) if address is None else {address}
        return len(tried_from) >= MAX_FAILURES or any(map(self._is_flooding, addresses))

    def _is_flooding(self, address: str) -> bool:
        query = self._recent(failed_sign_ins.c.address == address).offset(FLOOD_FAILURES - 1).limit(1)
        return self._connection.scalar(query) is not None

    def _recent(self, condition: sa.ColumnElement[bool]) -> sa.Select:
        lately = failed_sign_ins.c.at >= time.time() - FAILURE_WINDOW_S
        return sa.select(failed_sign_ins.c.address).where(condition, lately)


def _key(name: str) -> str:
    return name.strip().casefold()


def _named(connection: sa.Connection, name: str) -> sa.Row:
    if (user := connection.execute(users.select().where(users.c.name_key == _key(name))).first()) is None:
        raise NotFoundError(f"There is no user named {name!r}.")
    return user


def _failures_of(key: str) -> sa.ColumnElement[bool]:
    return failed_sign_ins.c.name_sha256 == sha256(key.encode())


def _live_sessions() -> sa.Select:
    columns = sa.select(users.c.name, users.c.role, sessions.c.last_seen).join(sessions)
    return columns.where(sessions.c.expires_at > time.time(), ~users.c.disabled)


def _hash(password: str) -> str:
    if len(password) < MIN_PASSWORD_LENGTH:
        raise InputError(f"The password must have at least {MIN_PASSWORD_LENGTH} characters.")
    with _HASHING:
        return _HASHER.hash(password)


@cache
def _decoy_hash() -> str:
    """Checked for an unknown name, so that the answer takes as long."""
    return _hash(secrets.token_hex())
