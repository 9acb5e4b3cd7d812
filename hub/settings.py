"""The hub's settings. docs/settings.md lists them."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from shared.settings import FolderSettings


class HubSettings(FolderSettings):
    host: str = "0.0.0.0"
    port: int = Field(8443, ge=0, le=65535)
    url: str | None = None
    certificate: Path | None = None
    key: Path | None = None
    phone: str = Field("", max_length=64)
    overdue_minutes: float = Field(15, gt=0)
    session_hours: float = Field(12, gt=0)
    claim_lapse_s: float = Field(25, gt=0)

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self
