"""The values of a data set's attributes. One that is missing, empty or makes no sense is simply absent."""

import contextlib
import math
import re
from collections.abc import Iterable
from datetime import date
from typing import Any

from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence
from pydicom.valuerep import format_number_as_ds


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an attribute's values, less the empty ones."""
    value = dataset.get(keyword)
    several = value if isinstance(value, MultiValue | list) else [value]
    return [each for each in several if each is not None and each != ""]


def text(dataset: Dataset, keyword: str) -> str:
    """Return an attribute as one line."""
    return re.sub(r"[\x00-\x1f\x7f\\]", " ", "/".join(map(str, values(dataset, keyword)))).strip()


def term(dataset: Dataset, keyword: str) -> str:
    """Return a defined term, in the capitals that the standard gives it."""
    return text(dataset, keyword).upper()


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Return an attribute's numbers, or none if any of them is not one."""
    with contextlib.suppress(ValueError, TypeError):
        if all(map(math.isfinite, found := [float(each) for each in values(dataset, keyword)])):
            return found
    return []


def number(dataset: Dataset, keyword: str) -> float | None:
    """Return an attribute's first number."""
    return next(iter(numbers(dataset, keyword)), None)


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """Return the items of a sequence."""
    value = dataset.get(keyword)
    return list(value) if isinstance(value, Sequence) else []


def day(dataset: Dataset, keyword: str) -> date | None:
    """Return the day of a date, or of a date and time."""
    try:
        return date.fromisoformat(re.sub(r"[-./]", "", text(dataset, keyword))[:8])
    except ValueError:  # 00000000 and the like stand for "not known"
        return None


def decimals(figures: Iterable[float]) -> list[str]:
    """Return numbers as decimal strings, which hold 16 characters."""
    return [format_number_as_ds(round(float(each), 8)) for each in figures]
