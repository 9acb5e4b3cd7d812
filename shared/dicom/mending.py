"""Putting right the deviations that do no harm, so that a header can be read and written again."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from pydicom.charset import convert_encodings, default_encoding
from pydicom.dataelem import DataElement, RawDataElement
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.uid import UID
from pydicom.valuerep import AMBIGUOUS_VR, CUSTOMIZABLE_CHARSET_VR

from shared.dicom.uids import derived_uid
from shared.dicom.values import items, numbers, values

UTF_8 = "ISO_IR 192"
_LEAST_CURVE_BITS = 10  # PS3.3 C.8.11.3.1.5


def mend(header: Dataset, character_set: str | None = None) -> None:
    """Parse a header that was just read, in place. A sound header is left as it is.

    `character_set` is the codec of text that the header does not declare one for.
    """
    is_big_endian = header.original_encoding[1] is False
    undeclared = convert_encodings(values(header, "SpecificCharacterSet")) == [default_encoding]
    if not undeclared:
        _parse(header, is_big_endian)
    else:
        # Latin-1 keeps each byte, so the text can be decoded again once all of it has been seen.
        texts = [each for each in _parse(header, is_big_endian) if each.VR in CUSTOMIZABLE_CHARSET_VR]
        for element in texts:
            _decode(element, character_set)
        if not all(str(element.value).isascii() for element in texts):
            header.SpecificCharacterSet = UTF_8
    for keyword in ("ModalityLUTSequence", "VOILUTSequence"):
        if keyword in header:
            is_curve = keyword == "VOILUTSequence"
            if sound := [each for each in items(header, keyword) if _mend_lut(each, is_curve)]:
                header[keyword].value = sound
            else:
                del header[keyword]


def valid_uid(uid: str) -> UID:
    """Return a UID as it is if PS3.5 9.1 allows it, and otherwise one that always stands for it."""
    is_valid = len(uid) <= 64 and re.fullmatch(r"[012](\.(0|[1-9][0-9]*))+", uid)
    return UID(uid) if is_valid or not uid else derived_uid("invalid", uid)


def lut_entries(item: Dataset) -> NDArray[np.int64]:
    """Return the entries of a look-up table, whether they are numbers, words or packed bytes."""
    count, data = int(item.LUTDescriptor[0]) % 65536 or 65536, item.LUTData
    if isinstance(data, bytes):
        is_packed = item.LUTDescriptor[2] <= 8 and len(data) <= count + 1
        data = np.frombuffer(data, np.uint8) if is_packed else np.frombuffer(data, "<u2", len(data) // 2)
    entries = np.atleast_1d(data).astype(np.int64) % 65536
    if item.LUTDescriptor[2] <= 8 and len(entries) == (count + 1) // 2 < count:
        entries = entries.astype("<u2").view(np.uint8).astype(np.int64)
    return entries[:count]


def set_lut(item: Dataset, entries: NDArray, first: int, bits: int, is_curve: bool = True) -> None:
    """Write a look-up table in 16-bit words. A curve too shallow for a mammogram object is stretched to fit."""
    if bits < _LEAST_CURVE_BITS:
        entries, bits = np.rint(entries * 65535 / ((1 << bits) - 1)) if is_curve else entries, 16
    item.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 65536, first, bits])
    item.add_new("LUTData", "OW", entries.astype("<u2").tobytes())


def _mend_lut(item: Dataset, is_curve: bool) -> bool:
    """False for one that cannot be used."""
    if len(numbers(item, "LUTDescriptor")) != 3 or not item.get("LUTData"):
        return False
    count, first, stated = map(int, item.LUTDescriptor)
    entries = lut_entries(item)
    if len(entries) < 2:
        return False
    used = max(8, int(entries.max()).bit_length())
    # Some units put 12-bit entries in a curve that says 16, which would be drawn nearly black.
    is_wrong = not used <= stated <= 16 or (is_curve and used <= stated - 2)
    bits = (used if is_curve else 16) if is_wrong else stated
    if is_wrong or bits < _LEAST_CURVE_BITS or len(entries) % 65536 != count % 65536:
        set_lut(item, entries, first, bits, is_curve)
    return True


def _parse(dataset: Dataset, is_big_endian: bool) -> list[DataElement]:
    """Every element that could be parsed, at any depth."""
    parsed = []
    for element in (each for tag in list(dataset.keys()) for each in _element(dataset, tag)):
        if element.VR == "SQ":
            parsed += [each for item in element.value for each in _parse(item, is_big_endian)]
        elif element.VR == "OW" and is_big_endian and element.value:
            element.value = (
                np.frombuffer(element.value, ">u2", len(element.value) // 2).astype("<u2").tobytes()
            )
        parsed.append(element)
    return parsed


def _element(dataset: Dataset, tag: BaseTag) -> Iterator[DataElement]:
    raw = dataset.get_item(tag)
    try:
        element = dataset[tag]
        if element.VR in AMBIGUOUS_VR:
            raise ValueError("it could not be written")
        if element.VR in ("DS", "IS") and isinstance(raw, RawDataElement) and raw.value:
            # A program in a locale with a decimal comma wrote it.
            written = raw.value.decode("ascii").replace(",", ".").strip(" \0")
            if b"," in raw.value or any(isinstance(each, str) for each in _several(element)):
                dataset[tag] = element = DataElement(tag, element.VR, written)
        yield element
    except Exception:  # pydicom raises errors of many kinds for one value of the wrong length or form
        del dataset[tag]
        if tag.is_private and isinstance(raw.value, bytes):
            dataset[tag] = DataElement(tag, "OB", raw.value)


def _decode(element: DataElement, character_set: str | None) -> None:
    texts = [str(each or "") for each in _several(element)]
    if all(each.isascii() and "\x1b" not in each for each in texts):
        return
    data = "\\".join(texts).encode("latin_1", "replace")
    # Text in another code is next to never valid UTF-8 by chance.
    is_utf_8 = data.decode("utf_8", "ignore").encode() == data
    element.value = data.decode(character_set or ("utf_8" if is_utf_8 else "latin_1"), "replace")


def _several(element: DataElement) -> list[object]:
    return list(element.value) if isinstance(element.value, MultiValue) else [element.value]
