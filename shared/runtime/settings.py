"""Settings: `settings.toml` in the data folder, overridden by TELEMAMMO_* variables."""

import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from shared.errors import InputError
from shared.record import explain


class FolderSettings(BaseSettings):
    """Settings from a data folder's `settings.toml` and from `TELEMAMMO_` variables."""

    model_config = SettingsConfigDict(env_prefix="TELEMAMMO_", env_nested_delimiter="__", allow_inf_nan=False)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "settings.toml"
        try:
            return cls(**tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {})
        except ValidationError as error:
            raise InputError(
                f"A setting in {path} or a TELEMAMMO_ variable is wrong ({explain(error)})."
            ) from None
        except ValueError as error:
            raise InputError(f"{path} is not TOML in UTF-8: {error}") from error

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: Any, init_settings: Any, env_settings: Any, *_: Any, **__: Any
    ) -> tuple[Any, ...]:
        return env_settings, init_settings
