"""The computers that a site has had: their credentials, and whether two of them use one."""

import time

import sqlalchemy as sa

from hub.tables import credentials, fragments, sites
from shared.runtime.database import Database


def note_enrolment(connection: sa.Connection, site_id: str, credential_sha256: str) -> None:
    """Keep a new credential for the day that it is replaced, and forget the last computer's unfinished uploads."""
    this = {"site_id": site_id, "sha256": credential_sha256}
    connection.execute(credentials.delete().filter_by(**this))
    connection.execute(credentials.insert(), this)
    connection.execute(fragments.delete().where(fragments.c.site_id == site_id))
    afresh = {"computer": None, "earlier_computer": None, "shared_at": None}
    connection.execute(sites.update().where(sites.c.id == site_id), afresh)


def bundle_keys(connection: sa.Connection, site_id: str) -> list[str]:
    """Return the hash of each credential that a site has had, or none while it is revoked."""
    query = sa.select(credentials.c.sha256).join(sites).where(sites.c.id == site_id)
    return list(connection.scalars(query.where(sites.c.credential_sha256.is_not(None))))


def note_contact(database: Database, site_id: str, computer: str) -> None:
    """Record which computer has the site's credential. One that returns after another shows that there are two."""
    this = sites.c.id == site_id
    query = sa.select(sites.c.computer, sites.c.earlier_computer).where(this)
    with database.read() as connection:
        last, earlier = connection.execute(query).one()
    if computer != last:
        shared = {"shared_at": time.time()} if computer == earlier else {}
        with database.write() as connection:
            connection.execute(
                sites.update().where(this), {"computer": computer, "earlier_computer": last} | shared
            )


def shared_since(connection: sa.Connection, moment: float) -> list[str]:
    """Return the names of the sites whose credential two computers have taken turns with since then."""
    return list(connection.scalars(sa.select(sites.c.name).where(sites.c.shared_at > moment)))
