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
MAX_FAILURES_AN_ADDRESS = 50  # a whole hospital may share one
FAILURE_WINDOW_S = 300

_HASHER = PasswordHash.recommended()
_HASHING = threading.Semaphore(2)  # each Argon2 hash takes 64 MB


class TooManyTriesError(RefusedError):
    """A name is locked for a while, whether or not anyone has it."""


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    disabled: bool = False


class Accounts:
    def __init__(self, database: Database, settings: HubSettings) -> None:
        self._database = database
        self._settings = settings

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
            rows = connection.execute(users.select().order_by(users.c.name_key))
            return [User(row.name, Role(row.role), row.disabled) for row in rows]

    def set_disabled(self, name: str, disabled: bool, actor: str) -> None:
        self._change(name, actor, "disabled a user" if disabled else "enabled a user", {"disabled": disabled})

    def set_password(self, name: str, password: str, actor: str) -> None:
        self._change(name, actor, "set a new password", {"password_hash": _hash(password)})

    def sign_in(self, request: SignIn, address: str, role: Role | None = None) -> Session:
        """With `role`, no session is made for a user who has another."""
        key = request.name.casefold()
        attempts = failed_sign_ins.c.name_sha256 == sha256(key.encode())
        # Counted as failed before it is checked, so that tries at the same moment are counted too.
        with self._database.write() as connection:
            connection.execute(
                failed_sign_ins.delete().where(failed_sign_ins.c.at < time.time() - FAILURE_WINDOW_S)
            )
            failures, from_there = (
                connection.execute(sa.select(sa.func.count()).where(condition)).scalar_one()
                for condition in (attempts, failed_sign_ins.c.address == address)
            )
            if failures >= MAX_FAILURES or from_there >= MAX_FAILURES_AN_ADDRESS:
                raise TooManyTriesError(
                    f"Too many wrong passwords. Try again in {FAILURE_WINDOW_S // 60} minutes."
                )
            connection.execute(
                failed_sign_ins.insert(),
                {"name_sha256": sha256(key.encode()), "address": address, "at": time.time()},
            )
            user = connection.execute(
                users.select().where(users.c.name_key == key, ~users.c.disabled)
            ).first()
        stored = user.password_hash if user else _decoy_hash()
        with _HASHING:
            matches = _HASHER.verify(request.password, stored)
        if not (user and matches):
            if user and failures + 1 == MAX_FAILURES:
                with self._database.write() as connection:
                    event_log.administer(
                        connection, user.name, "was locked out for wrong passwords", user.name
                    )
            raise SignInError("The name or password is wrong.")
        if role not in (None, user.role):
            with self._database.write() as connection:
                connection.execute(failed_sign_ins.delete().where(attempts))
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
            event_log.administer(connection, user.name, "signed in", user.name)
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
        key = name.strip().casefold()
        with self._database.write() as connection:
            change = users.update().where(users.c.name_key == key).values(values)
            if (spelt := connection.scalar(change.returning(users.c.name))) is None:
                raise NotFoundError(f"There is no user named {name!r}.")
            connection.execute(sessions.delete().where(sessions.c.user_key == key))
            connection.execute(
                failed_sign_ins.delete().where(failed_sign_ins.c.name_sha256 == sha256(key.encode()))
            )
            event_log.administer(connection, actor, action, spelt)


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
