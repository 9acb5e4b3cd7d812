"""The spoke's settings. docs/settings.md lists them."""

from pydantic import Field

from shared.settings import FolderSettings


class SpokeSettings(FolderSettings):
    ratio: float | None = Field(None, ge=5, le=200)
    max_rate_kbps: float | None = Field(None, ge=1)
    cad: bool = True
    keep_originals_days: float = Field(30, ge=0)
    silence_s: float = Field(30, gt=0)
