"""The base of every value that is stored or sent."""

import secrets
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]


def new_id() -> str:
    """64 random bits: made at either end without asking, and short enough for a modem."""
    return secrets.token_hex(8)


class Record(BaseModel):
    """Immutable and validated. Unknown fields are ignored, so a newer peer may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)
