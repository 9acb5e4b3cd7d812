"""The base of every value that is stored or sent."""

import re
import secrets
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

Id = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]


def new_id() -> str:
    """64 random bits: made at either end without asking, and short enough for a modem."""
    return secrets.token_hex(8)


class Record(BaseModel):
    """Immutable and validated. Unknown fields are ignored, so a newer peer may add some."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


def one_line(max_length: int, min_length: int = 0) -> StringConstraints:
    """Text that fits a DICOM string, a table cell and a log line: no control characters, no backslash."""
    return StringConstraints(
        strip_whitespace=True, min_length=min_length, max_length=max_length, pattern=r"^[^\x00-\x1f\x7f\\]*$"
    )


def explain(error: ValidationError) -> str:
    """What is wrong with which field, without repeating its value, which may be a patient's."""
    reasons = []
    for problem in error.errors():
        field = " ".join(map(str, problem["loc"])).replace("_", " ")
        said = re.sub(r"^\w+ should ", "must ", problem["msg"]).removeprefix("Value error, ")
        reason = _PLAINER.get(problem["type"], said)
        reasons.append(f"{field}: {reason}" if field else reason)
    return "; ".join(reasons)


_PLAINER = {
    "string_pattern_mismatch": "holds a character that is not allowed",
    "string_too_short": "is empty",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_parsing": "must be a number",
    "bool_parsing": "must be yes or no",
    "extra_forbidden": "is not a known name",
}
