"""What came of the dashboard's forms, kept for the pages that follow them, on any hub.

An outcome may hold an enrolment code or a patient's name. Each is encrypted with a key made from its
session's token, of which the database has only a hash.
"""

import os
import time

import sqlalchemy as sa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hub.tables import form_outcomes
from shared.runtime.database import Database
from shared.wire.protocol import sha256

_NONCE_BYTES = 12


class OutcomeStore:
    """Keeps bytes for one session, under a key, for as long as a session can last."""

    def __init__(self, database: Database, kept_s: float) -> None:
        self._database, self._kept_s = database, kept_s

    def put(self, session: str, key: str, data: bytes) -> None:
        nonce, now, name = os.urandom(_NONCE_BYTES), time.time(), _digest("name", session, key)
        sealed = nonce + _cipher(session, key).encrypt(nonce, data, None)
        with self._database.write() as connection:
            over = (form_outcomes.c.expires_at < now) | (form_outcomes.c.name == name)
            connection.execute(form_outcomes.delete().where(over))
            row = {"name": name, "expires_at": now + self._kept_s, "sealed": sealed}
            connection.execute(form_outcomes.insert(), row)

    def get(self, session: str, key: str) -> bytes | None:
        query = sa.select(form_outcomes.c.sealed).where(form_outcomes.c.name == _digest("name", session, key))
        with self._database.read() as connection:
            sealed = connection.scalar(query)
        return sealed and _cipher(session, key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)


def _digest(purpose: str, session: str, key: str) -> str:
    return sha256(f"{purpose}/{session}/{key}".encode(errors="replace"))


def _cipher(session: str, key: str) -> AESGCM:
    return AESGCM(bytes.fromhex(_digest("cipher", session, key)))
