"""The token with which a locked workstation reads how many patients wait."""

import hmac
import secrets
import time

import sqlalchemy as sa

from hub import keys
from hub.tables import users
from shared.errors import SignInError
from shared.runtime.database import Database

LIFE_S = 14 * 86_400  # a workstation may stay locked over a holiday


class CountsTokens:
    """Issues and checks counts tokens. One is no session: it ends with its user's password or account."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._key = keys.kept(database, "counts key", secrets.token_hex)

    def issue(self, name: str) -> str:
        return self._token(name.casefold().encode().hex(), int(time.time() + LIFE_S))

    def check(self, token: str) -> None:
        """Raise SignInError unless the token is one that this hub issued, and still holds."""
        try:
            user, expiry, _ = token.split(".")
            holds = int(expiry) > time.time() and hmac.compare_digest(token, self._token(user, int(expiry)))
        except (ValueError, TypeError):  # the second for text that is not ASCII
            holds = False
        if not holds:
            raise SignInError("Sign in again to see how many patients wait.")

    def _token(self, user: str, expiry: int) -> str:
        query = sa.select(users.c.password_hash).where(
            users.c.name_key == bytes.fromhex(user).decode().replace("\0", ""), ~users.c.disabled
        )
        with self._database.read() as connection:
            password_hash = connection.scalar(query)
        proof = hmac.new(self._key, f"{user}.{expiry}.{password_hash}".encode(), "sha256").hexdigest()
        return f"{user}.{expiry}.{proof}"
