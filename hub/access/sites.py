"""Clinics: their enrolment, credentials, policies and lines."""

import secrets
import time
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import validate_call

from hub import keys
from hub.access import computers
from hub.cases import event_log, site_names
from hub.tables import sites
from shared.cases import events
from shared.errors import NotFoundError, RefusedError, SignInError
from shared.record import new_id, one_line
from shared.runtime.database import Database
from shared.wire.api import Enrolled, EnrolmentRequest, SiteLine
from shared.wire.hub_code import SECRET_BYTES
from shared.wire.protocol import HEARTBEAT_S, OriginalsPolicy, Policy, SpokeStatus, sha256

CODE_DAYS = 14
_REDIAL_S = 120


@dataclass(frozen=True)
class Site:
    """A clinic, as the hub knows it."""

    id: str
    name: str
    url: str
    policy: Policy
    enrolled: bool
    online: bool
    last_contact: float | None
    status: SpokeStatus
    code_sha256: str | None
    """Of the enrolment code that has not been used yet."""
    code_expires_at: float
    """A code that is used expires at that moment."""

    @classmethod
    def from_row(cls, row: Any) -> "Site":
        return cls(
            row.id,
            row.name,
            row.url,
            Policy.model_validate_json(row.policy),
            row.credential_sha256 is not None,
            row.link_id is not None and time.time() - row.last_contact < 3 * HEARTBEAT_S,
            row.last_contact,
            SpokeStatus.model_validate_json(row.status or "{}"),
            row.code_sha256,
            row.code_expires_at,
        )

    @property
    def revoked(self) -> bool:
        """A new code does not undo this until it is used."""
        return not self.enrolled and (self.code_sha256 is None or self.last_contact is not None)

    @property
    def has_policy(self) -> bool:
        """Whether the clinic has said that it holds the present policy."""
        return self.status.policy == self.policy.tag

    @property
    def called_lately(self) -> bool:
        """Whether it has been in touch within the longest pause between a clinic's tries."""
        return self.last_contact is not None and time.time() - self.last_contact < _REDIAL_S

    @property
    def expected_since(self) -> float:
        """When the site was last given a code, or used it."""
        return self.code_expires_at - (CODE_DAYS * 86_400 if self.code_sha256 else 0)

    def accepts(self, secret: bytes) -> bool:
        """Whether an enrolment code with this secret would still work."""
        return self.code_sha256 == sha256(secret.hex().encode()) and self.code_expires_at > time.time()


class Sites:
    """The hub's clinics."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._id_key = keys.kept(database, "site id key", secrets.token_hex)
        self._lines: tuple[float, tuple[SiteLine, ...]] | None = None

    def lines(self) -> tuple[SiteLine, ...]:
        """Up to a second old, since every update to every reader carries them."""
        known = self._lines
        if known is None or time.monotonic() > known[0]:
            lines = (
                SiteLine(name=site.name, online=site.online, rate_bps=site.status.rate_bps)
                for site in self.all()
            )
            self._lines = known = time.monotonic() + 1, tuple(lines)
        return known[1]

    def all(self) -> list[Site]:
        with self._database.read() as connection:
            rows = connection.execute(sites.select().order_by(sites.c.name_key)).all()
        return [Site.from_row(row) for row in rows]

    def named(self, name: str) -> Site:
        missing = NotFoundError(f"There is no site named {name!r}.")
        return self._one(sites.c.name_key == name.strip().casefold(), missing)

    def by_id(self, site_id: str) -> Site:
        return self._one(sites.c.id == site_id, NotFoundError("There is no such site."))

    def require_free(self, name: str) -> None:
        """Raise if a site has this name."""
        with self._database.read() as connection:
            _require_free(connection, name)

    @validate_call
    def invite(self, name: Annotated[str, one_line(64, min_length=1)], url: str, actor: str) -> bytes:
        """Add a site, or let one enrol again, and return the one-time secret for its code."""
        secret = secrets.token_bytes(SECRET_BYTES)
        code = {"url": url, "code_sha256": sha256(secret.hex().encode())}
        code_row: dict[str, Any] = code | {"code_expires_at": time.time() + CODE_DAYS * 86_400}
        with self._database.write() as connection:
            site_id = connection.scalar(sa.select(sites.c.id).where(sites.c.name_key == name.casefold()))
            if site_id:
                connection.execute(sites.update().where(sites.c.id == site_id), code_row)
            else:
                site_id = self._id_for(connection, name)
                _require_free(connection, name)
                names = {"id": site_id, "name": name, "name_key": name.casefold()}
                connection.execute(
                    sites.insert(),
                    code_row | names | {"policy": Policy().model_dump_json()},
                )
            event_log.administer(connection, actor, "made an enrolment code", name, site_id)
        return secret

    @validate_call
    def edit(
        self, site_id: str, name: Annotated[str, one_line(64, min_length=1)], url: str, actor: str
    ) -> None:
        """Change a site's name, or the address in its next code. Its cases keep the issuer of their ids."""
        with self._database.write() as connection:
            this = sites.c.id == site_id
            old = connection.execute(sites.select().where(this)).one()
            _require_free(connection, name, site_id)
            change: dict[str, Any] = {"name": name, "name_key": name.casefold(), "url": url}
            if name != old.name:
                has_cases = site_names.rename(connection, site_id, old.name, name, pin_issuer=not old.issuer)
                change["issuer"] = old.issuer or (old.name if has_cases else None)
                event_log.administer(connection, actor, "renamed a site", f"{old.name} to {name}", site_id)
            if url != old.url:
                event_log.administer(
                    connection, actor, "set a site's address", f"{name}, {url}"[:200], site_id
                )
            connection.execute(sites.update().where(this), change)
        self._lines = None

    def address_in_use(self) -> str | None:
        """Return the address by which most sites have reached the hub. An unused code's may be mistyped."""
        used = Counter(site.url for site in self.all() if site.enrolled)
        return max(used, key=used.__getitem__, default=None)

    def enrol(self, request: EnrolmentRequest) -> Enrolled:
        """Trade a code for a credential, once. The spoke that did so may repeat its request."""
        mine = sites.c.credential_sha256 == request.credential_sha256
        invited = (sites.c.code_sha256 == sha256(request.secret.encode())) & (
            sites.c.code_expires_at > time.time()
        )
        with self._database.write() as connection:
            row = connection.execute(sites.select().where(mine)).first()
            if row is None:
                row = connection.execute(sites.select().where(invited)).first()
                if row is None:
                    raise SignInError(
                        "That code has been used or has expired. Ask the hub's admin for a new one."
                    )
                change: dict[str, Any] = {"credential_sha256": request.credential_sha256, "code_sha256": None}
                status = SpokeStatus(policy=Site.from_row(row).policy.tag)  # the answer carries the policy
                change |= {"code_expires_at": time.time(), "status": status.model_dump_json()}
                connection.execute(sites.update().where(sites.c.id == row.id), change)
                computers.note_enrolment(connection, row.id, request.credential_sha256)
                event_log.administer(connection, row.name, "enrolled", row.name, row.id)
        return Enrolled(site=row.id, name=row.name, policy=Site.from_row(row).policy)

    def authenticate(self, credential: str) -> Site:
        refusal = SignInError(
            "The hub does not accept this clinic's credential. Ask its admin for a new enrolment code."
        )
        return self._one(sites.c.credential_sha256 == sha256(credential.encode()), refusal)

    def revoke(self, name: str, actor: str) -> None:
        """Its cases stay, and a new code lets it back in."""
        self._change(name, actor, "revoked a site", {"credential_sha256": None, "code_sha256": None})

    def set_policy(self, name: str, actor: str, **changes: Any) -> None:
        policy = Policy.model_validate(self.named(name).policy.model_dump() | changes)
        action = f"set ratio {policy.ratio:g}, originals {policy.originals}"
        if policy.originals is OriginalsPolicy.HOURS:
            action += " {}-{}".format(*policy.originals_hours)
        action += f", release {policy.release_at}"
        self._change(name, actor, action, {"policy": policy.model_dump_json()})

    def connected(self, site_id: str, link_id: str) -> None:
        with self._database.write() as connection:
            contact = {"link_id": link_id, "last_contact": time.time()}
            connection.execute(sites.update().where(sites.c.id == site_id), contact)
            event_log.append(connection, event_log.new_event(events.Connected(), site=site_id))
        self._lines = None

    def disconnected(self, link_id: str) -> None:
        with self._database.write() as connection:
            _note(connection, link_id, {"link_id": None})
        self._lines = None

    def _id_for(self, connection: sa.Connection, name: str) -> str:
        """Return a new site's id. A site that a restore has lost gets its old one, so its clinic's cases return."""
        site_id = sha256(self._id_key + name.casefold().encode())[:16]
        is_taken = connection.scalar(
            sa.select(sites.c.id).where(sites.c.id == site_id)
        )  # by one since renamed
        return new_id() if is_taken else site_id

    def _one(self, condition: sa.ColumnElement[bool], missing: Exception) -> Site:
        with self._database.read() as connection:
            row = connection.execute(sites.select().where(condition)).first()
        if row is None:
            raise missing
        return Site.from_row(row)

    def _change(self, name: str, actor: str, action: str, values: dict[str, Any]) -> None:
        site = self.named(name)
        with self._database.write() as connection:
            connection.execute(sites.update().where(sites.c.id == site.id), values)
            event_log.administer(connection, actor, action, site.name, site.id)
            event_log.apply_policy(connection, site.id)


def _require_free(connection: sa.Connection, name: str, site_id: str = "") -> None:
    """A former name stays taken while it is an issuer, or a PACS would take two sites' patients for one's."""
    key = name.strip().casefold()
    for site in connection.execute(
        sa.select(*sites.c["name", "name_key", "issuer"]).where(sites.c.id != site_id)
    ):
        if key == site.name_key:
            raise RefusedError(f"There is a site named {site.name!r} already. Open it to make a new code.")
        if site.issuer and key == site.issuer.casefold():
            raise RefusedError(
                f"{site.name} was named {site.issuer!r}, and its exports still are. Choose another name."
            )


def heard(connection: sa.Connection, link_id: str, status: SpokeStatus) -> None:
    """Record a status that a spoke has sent on its link."""
    _note(connection, link_id, {"last_contact": time.time(), "status": status.model_dump_json()})


def _note(connection: sa.Connection, link_id: str, values: dict[str, Any]) -> None:
    """By link, so that a connection that is noticed dead late says nothing of its successor."""
    connection.execute(sites.update().where(sites.c.link_id == link_id).values(values))
