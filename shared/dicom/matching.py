"""Answering a C-FIND query from one record (PS3.4 C.2.2.2)."""

import re
from fnmatch import fnmatchcase

from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset

from shared.dicom.mending import UTF_8
from shared.dicom.values import items, text, values

_LATIN_1 = "ISO_IR 100"


def answer_to(query: Dataset, record: Dataset) -> Dataset | None:
    """Return the attributes that a query asks for, or None if the record does not match it.

    A key that the record does not have is not matched on, and comes back empty.
    """
    if (answer := _matched(query, record)) is None:
        return None
    written = "".join(str(each.value) for each in answer.iterall() if each.VR != "SQ")
    # Older units read nothing but Latin-1.
    answer.SpecificCharacterSet = _LATIN_1 if all(ord(each) < 256 for each in written) else UTF_8
    return answer


def _matched(query: Dataset, record: Dataset) -> Dataset | None:
    answer = Dataset()
    for key in query:
        if key.tag not in record:
            answer.add_new(key.tag, key.VR, None)
        elif key.VR == "SQ" and key.value and key.value[0]:
            found = [_matched(key.value[0], item) for item in items(record, key.keyword)]
            if not (kept := [each for each in found if each is not None]):
                return None
            answer.add_new(key.tag, "SQ", kept)
        elif key.VR == "SQ" or _matches(key, list(map(str, values(query, key.keyword))), record):
            answer.add(record[key.tag])
        else:
            return None
    return answer


def _matches(key: DataElement, wanted: list[str], record: Dataset) -> bool:
    held = text(record, key.keyword)
    if key.VR in ("DA", "TM"):
        return not wanted or any(each == "*" or _is_within(held, each) for each in wanted)
    if key.VR == "PN":  # whatever its case, and with or without the empty parts at its end
        held, wanted = held.casefold(), [re.sub(r"(\^\*?)+$", "*", each.casefold()) for each in wanted]
    return not wanted or any(_fits(held, each) for each in wanted)


def _is_within(held: str, span: str) -> bool:
    first, dash, last = span.replace(":", "").partition("-")
    last = last if dash else first
    return bool(held) and first[: len(held)] <= held and held[: len(last)] <= last


def _fits(held: str, pattern: str) -> bool:
    return fnmatchcase(held, pattern.replace("[", "[[]"))
