"""The hub's settings. docs/admin.md lists them."""

from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AnyHttpUrl,
    BaseModel,
    ConfigDict,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    SecretStr,
    field_validator,
    model_validator,
)

from shared.dicom.character_sets import CharacterSet
from shared.dicom.peers import AeTitle, OwnTls, Peer, PeerTls
from shared.runtime.settings import FolderSettings
from shared.wire.api import PeerName


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class S3Settings(_Section):
    """The bucket that holds the images. The keys are required, so that the client never goes looking for some."""

    endpoint: AnyHttpUrl
    bucket: str = Field(min_length=1)
    access_key: str = Field(min_length=1)
    secret_key: SecretStr = Field(min_length=1)
    region: str = "us-east-1"


class Pacs(Peer):
    """A PACS, with the rule for what is sent to it and how priors are fetched from it."""

    send: Literal["never", "complete", "decided", "closed"] = "never"
    """When a case goes without being asked for."""
    lossy: bool = False
    """Whether that rule also sends compressed copies."""
    sites: tuple[str, ...] = ()
    """The sites that the rule covers; all, if none is named."""
    priors: Literal["none", "get", "move"] = "none"
    character_set: CharacterSet | None = None
    """Of its answers and priors that declare none."""
    commitment: bool = False
    """Whether it is asked to take charge of what it was sent."""
    calls_from: tuple[IPvAnyAddress, ...] = ()
    """The addresses, beside its host's, from which it may call the hub."""

    @property
    def calls_back(self) -> bool:
        """Whether it opens associations with the hub."""
        return self.commitment or self.priors == "move"


class Printer(Peer):
    """A DICOM film printer."""

    film_size: str = Field("10INX12IN", pattern=r"^[A-Z0-9_]{1,16}$")
    medium: str = Field("BLUE FILM", pattern=r"^[A-Z0-9_ ]{1,16}$")


class Device(_Section):
    """Something that may send images to the hub."""

    ae_title: AeTitle
    address: IPvAnyAddress
    site: str
    """Whose patient ids its images carry."""
    quiet_s: float = Field(120, ge=0)
    """An exam is finished when no view has come for this long."""
    character_set: CharacterSet | None = None
    """Of its images that declare none."""
    tls: PeerTls | None = None


class DicomSettings(_Section):
    """The gateway's own address, and the systems that it talks to."""

    ae_title: AeTitle = "TELEMAMMO"
    host: str = "0.0.0.0"
    port: int = Field(11112, ge=1, le=65535)
    pacs: dict[PeerName, Pacs] = {}
    printers: dict[PeerName, Printer] = {}
    devices: tuple[Device, ...] = ()
    tls: OwnTls | None = None

    @property
    def files(self) -> list[Path]:
        """The certificates and the key that these settings name."""
        peers = [each.tls for group in (self.pacs, self.printers) for each in group.values()]
        theirs = [tls.file for tls in (*peers, *(each.tls for each in self.devices)) if tls]
        return [self.tls.certificate, self.tls.key, *theirs] if self.tls else theirs


class HubSettings(FolderSettings):
    """A hub's settings. docs/admin.md describes each."""

    host: str = "0.0.0.0"
    port: int = Field(8443, ge=0, le=65535)
    url: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    """Reverse proxies whose X-Forwarded-For names the caller."""
    phone: str = Field("", max_length=64)
    overdue_minutes: float = Field(15, gt=0)
    silent_minutes: float = Field(10, gt=0)
    webhook_url: AnyHttpUrl | None = None
    metrics_token: SecretStr | None = Field(None, min_length=16)
    time_zone: ZoneInfo | None = None
    session_hours: float = Field(12, gt=0)
    claim_lapse_s: float = Field(25, gt=0)
    reserve_mb: int = Field(500, ge=0)
    database_url: SecretStr | None = None
    s3: S3Settings | None = None
    dicom: DicomSettings = DicomSettings()

    @field_validator("database_url")
    @classmethod
    def _is_postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url is not None and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("write it like postgresql://user:password@host/telemammo")
        return url

    @model_validator(mode="after")
    def _in_pairs(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        # Hubs that shared only the database would each confirm images that the others could not read.
        if self.database_url and not self.s3:
            raise ValueError("database_url needs s3 too")
        return self
