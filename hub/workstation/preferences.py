"""All that a workstation keeps on its disk. None of it is about a patient."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError

from hub.workstation.display.hanging import StepKind
from shared.errors import InputError
from shared.runtime.disk import private_folder, write_durably
from shared.runtime.settings import FolderSettings
from shared.wire.proxy import ProxySetting
from shared.wire.trust import KnownHub

_FILE = "workstation.json"


class WorkstationSettings(FolderSettings):
    """What `settings.toml` and the environment may set."""

    proxy: ProxySetting | None = Field(None, repr=False)
    lock_minutes: float = Field(10, gt=0, le=240)
    monitor_pixel_mm: float | None = Field(None, ge=0.05, le=1)
    """For monitors that misreport their size."""
    sound: bool = True


class Preferences(BaseModel):
    """What the window remembers by itself."""

    hub: KnownHub | None = None
    name: str = ""
    swapped: bool = False
    cad_at_once: list[str] = []
    """The readers who chose that."""
    steps: dict[str, tuple[StepKind, ...]] = {}
    """The order of each reader who has changed it."""
    sidebar_folded: bool = False
    sidebar_apart: bool = True
    """On a third monitor, where there is one."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / _FILE
        try:
            return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()
        except ValidationError:
            raise InputError(f"{path} is damaged. Delete it, and enter the hub's code again.") from None

    def save(self, folder: Path) -> None:
        write_durably(private_folder(folder) / _FILE, self.model_dump_json(indent=2).encode())
