"""The setting that names the character set of a source whose DICOM declares none."""

import codecs
from typing import Annotated

from pydantic import AfterValidator


def _codec(name: str) -> str:
    """From DICOM's term, such as `ISO_IR 144`, or a common name, such as `windows-1251`."""
    from pydicom.charset import python_encoding

    try:
        codec = codecs.lookup(python_encoding.get(name.strip().upper(), name)).name
        b"\xe9".decode(codec, "replace")  # some codecs are not for text
    except LookupError:
        raise ValueError("is not a character set. Give one like windows-1251 or ISO_IR 144") from None
    return codec


CharacterSet = Annotated[str, AfterValidator(_codec)]
"""As the name of a Python codec."""
