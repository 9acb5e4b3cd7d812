"""The spoke's settings. docs/clinic.md lists them."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, IPvAnyAddress, field_validator

from shared.dicom.character_sets import CharacterSet
from shared.dicom.peers import AeTitle, OwnTls, Peer, PeerTls
from shared.files.profile import ANY_CASE, Profile
from shared.record import Record
from shared.runtime.settings import FolderSettings
from shared.wire.proxy import ProxySetting

_AE_TITLE = "TELEMAMMO"


def _or_just(field: str) -> BeforeValidator:
    """For a table that may be written as its one required value."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str | Path) else value)


class Folder(Profile):
    """A watched folder, and how to read its files."""

    path: Path
    """A relative one starts from the data folder."""
    settle_s: float = Field(2, gt=0)

    @field_validator("path")
    @classmethod
    def _names_a_folder(cls, path: Path) -> Path:
        if path == Path():  # the data folder itself, whose own files would be taken in
            raise ValueError("is empty")
        if re.search(r"[\x00-\x1f]", str(path)):  # "D:\films" in double quotes holds a form feed
            raise ValueError("needs single quotes around a path with backslashes")
        return path


class Caller(Profile):
    """A DICOM device that may send to the spoke, and how to read its images."""

    ae_title: AeTitle
    address: IPvAnyAddress | None = None
    tls: PeerTls | None = None
    commitment_port: int | None = Field(None, ge=1, le=65535)
    """Where it takes the answers to its requests for storage commitment."""


class ReceiverSettings(Record):
    """The address of the spoke's DICOM receiver, and who may call it."""

    model_config = ConfigDict(extra="forbid")

    callers: tuple[Annotated[Caller, _or_just("ae_title")], ...] = Field(min_length=1)
    ae_title: AeTitle = _AE_TITLE
    host: str = "0.0.0.0"
    port: int = Field(11112, ge=1, le=65535)
    worklist: bool = False
    """Callers may ask who is to be examined."""


class WorklistServer(Peer):
    """A Modality Worklist server, and which of its entries are this clinic's."""

    modality: str = Field("MG", pattern=r"^[A-Z0-9_]{0,16}$")
    station: AeTitle | None = None
    character_set: CharacterSet | None = None


class Scanner(Profile):
    """A film digitizer or page scanner, and how to read its scans."""

    device: str = Field(min_length=1)
    driver: Annotated[Literal["sane", "twain"], ANY_CASE] = "twain" if sys.platform == "win32" else "sane"
    options: dict[str, Any] = Field(default_factory=dict)
    """SANE's own, as `scanimage -A` lists them."""


class SpokeSettings(FolderSettings):
    """A spoke's settings. docs/clinic.md describes each."""

    ratio: float | None = Field(None, ge=5, le=200)
    max_rate_kbps: float | None = Field(None, ge=1)
    proxy: ProxySetting | None = Field(None, repr=False)
    cad: bool = True
    keep_originals_days: float = Field(30, ge=0)
    silence_s: float = Field(30, gt=0)
    lock_minutes: float = Field(10, gt=0)
    finish_after_s: float = Field(120, ge=0)

    files: Profile = Profile()
    folders: tuple[Annotated[Folder, _or_just("path")], ...] = ()
    receiver: ReceiverSettings | None = None
    digitizer: Scanner | None = None
    page_scanner: Scanner | None = None
    worklist_server: WorklistServer | None = None
    appointments: Path | None = None
    """A table of them. A relative path starts from the data folder."""
    tls: OwnTls | None = None
    """The spoke's own certificate, for its DICOM peers."""

    @property
    def ae_title(self) -> str:
        """What the spoke is called in DICOM."""
        return self.receiver.ae_title if self.receiver else _AE_TITLE
