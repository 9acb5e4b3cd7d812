"""How settings name another DICOM system, and the certificates for TLS with it.

A relative path starts from the data folder.
"""

from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, StringConstraints, model_validator

from shared.record import Record

# PS3.5 6.2: up to 16 printable ASCII characters, with no backslash.
AeTitle = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^\s*[!-\[\]-~][ -\[\]-~]{0,15}\s*$")
]


class OwnTls(Record):
    """This end's certificate and key as PEM files, and the port where it takes calls over TLS."""

    model_config = ConfigDict(extra="forbid")

    certificate: Path
    key: Path
    port: int = Field(2762, ge=1, le=65535)  # PS3.8 9.1.1


class PeerTls(Record):
    """The PEM file by which a peer is known. With it, the peer is spoken to over TLS alone."""

    model_config = ConfigDict(extra="forbid")

    certificate: Path | None = None
    """The peer's own, under any host name."""
    authority: Path | None = None
    """Of whoever issued the peer's. A peer that is called must then have its host name in its certificate."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.certificate is None) == (self.authority is None):
            raise ValueError("needs either certificate or authority")
        return self

    @property
    def file(self) -> Path:
        return self.certificate or self.authority or Path()


class Peer(Record):
    """The address of another DICOM system."""

    model_config = ConfigDict(extra="forbid")

    host: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)
    ae_title: AeTitle
    tls: PeerTls | None = None

    @property
    def where(self) -> str:
        return f"{self.ae_title} at {self.host} port {self.port}"
