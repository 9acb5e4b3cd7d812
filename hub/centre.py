"""A hub's data folder, opened. The server, the commands and scripts all work through this."""

import socket
from pathlib import Path
from typing import Self

from hub.access.accounts import Accounts
from hub.access.counts_tokens import CountsTokens
from hub.access.sites import Site, Sites
from hub.access.tls import OWN_FILE, ServerCertificate
from hub.archive.blobs import Blobs, Bucket
from hub.archive.parts import Archive
from hub.archive.verifier import Verifier
from hub.cases import event_log
from hub.cases.cycle_stats import CycleStats
from hub.cases.final_results import FinalResults
from hub.cases.follow_up_lists import FollowUpLists
from hub.cases.service import CaseService
from hub.cases.signatures import EventSigner
from hub.cases.stale import refresh_stale_cases
from hub.jobs import JobQueue
from hub.reader_study.assignments import Assignments
from hub.reader_study.studies import Studies
from hub.settings import HubSettings
from shared.errors import RefusedError
from shared.runtime.database import DamagedDatabaseError, Database
from shared.runtime.disk import BlobFolder, private_folder
from shared.wire.hub_code import HubCode, hub_url

OWNER = "command line"
"""The actor in the log for whoever owns the data folder."""
DATABASE_FILE = "hub.sqlite"
ARCHIVE_FOLDER = "archive"
MIGRATIONS = Path(__file__).parent / "migrations"
_REMEDY = "Stop the hub, and restore the last backup into a new folder with `telemammo hub restore`."


def open_database(folder: Path, settings: HubSettings) -> Database:
    """Open the hub's database, in PostgreSQL or in its folder, and migrate it."""
    if settings.database_url:
        return Database.in_postgresql(settings.database_url.get_secret_value(), MIGRATIONS)
    return Database.in_file(folder / DATABASE_FILE, MIGRATIONS, _REMEDY)


def open_blobs(folder: Path, settings: HubSettings) -> Blobs:
    """Open the store of the hub's image data, in a bucket or in its folder."""
    return Bucket(settings.s3) if settings.s3 else BlobFolder(folder / ARCHIVE_FOLDER)


def _require_database(folder: Path) -> None:
    """An emptied or deleted file would open as a new hub, with a new key and nothing wrong."""
    file = folder / DATABASE_FILE
    was_a_hub = (folder / OWN_FILE).exists() or any((folder / ARCHIVE_FOLDER).glob("*/*"))
    if was_a_hub and not (file.exists() and file.stat().st_size):
        raise DamagedDatabaseError(f"The database {file} is missing or empty. {_REMEDY}")


class Hub:
    """The centre: its settings, its database and the services that stand on them."""

    def __init__(self, folder: Path, settings: HubSettings | None = None) -> None:
        self.folder = private_folder(folder)
        self.settings = settings or HubSettings.load(folder)
        if not self.settings.database_url:
            _require_database(folder)
        self.database = open_database(folder, self.settings)
        refresh_stale_cases(self.database)
        self.certificate = ServerCertificate.of(folder, self.settings, self.database)
        self.blobs = open_blobs(folder, self.settings)
        self.verifier = Verifier()
        signer = EventSigner(self.database)
        self.archive = Archive(self.database, self.blobs, self.verifier, signer, self.settings.reserve_mb)
        self.sites = Sites(self.database)
        self.accounts = Accounts(self.database, self.settings)
        self.cases = CaseService(self.database, signer)
        self.follow_ups = FollowUpLists(self.database, self.settings.time_zone)
        self.results = FinalResults(self.database, signer, self.settings.time_zone)
        self.counts_tokens = CountsTokens(self.database)
        self.cycle_stats = CycleStats(self.database)
        self.jobs = JobQueue(self.database, self.settings.claim_lapse_s)
        self.studies = Studies(self.database)
        self.assignments = Assignments(self.database, self.archive, self.blobs)

    def invite_site(self, name: str, url: str | None = None, actor: str = OWNER) -> HubCode:
        """Add a site or let it enrol again, and return its code. With no `url` given or set, it keeps its own."""
        own = (site.url for site in self.sites.all() if site.name.casefold() == name.strip().casefold())
        address = self._address(url or self.settings.url or next(own, None))
        return self.certificate.code(address, self.sites.invite(name=name, url=address, actor=actor))

    def workstation_code(self, url: str | None = None) -> HubCode:
        return self.certificate.code(self._address(url))

    def address_in_use(self, otherwise: str | None = None) -> str | None:
        """Return the address in the settings, else the one by which sites have enrolled, else `otherwise`."""
        return self.settings.url or self.sites.address_in_use() or otherwise

    def edit_site(self, site: Site, name: str, url: str, actor: str = OWNER) -> None:
        """Rename a site, or change the address in its next code, unless a setting would lose sight of it."""
        old, new = site.name.casefold(), name.strip().casefold()
        dicom = self.settings.dicom
        lists = [[device.site] for device in dicom.devices] + [
            list(pacs.sites) for pacs in dicom.pacs.values()
        ]
        for named in ({each.casefold() for each in names} for names in lists):
            if old in named and new not in named:
                raise RefusedError(
                    f"The hub's DICOM settings name {site.name}. Put the new name there and restart the hub first."
                )
        self.sites.edit(site_id=site.id, name=name, url=hub_url(url), actor=actor)

    def audit(self, actor: str, action: str, subject: str) -> None:
        """Log a deed that changes nothing else, such as an export."""
        with self.database.write() as connection:
            event_log.administer(connection, actor, action, subject)

    def close(self) -> None:
        self.verifier.close()
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _address(self, url: str | None) -> str:
        """As given, else as in use, else as first given to a site, else by this machine's name."""
        known = sorted(self.sites.all(), key=lambda site: (site.revoked, site.expected_since))
        told = (site.url for site in known)
        return hub_url(
            url or self.address_in_use() or next(told, f"{socket.gethostname()}:{self.settings.port}")
        )
