"""Codes that tell a spoke or a workstation where the hub is, and how to know it."""

import base64
import re
import struct
import zlib
from dataclasses import dataclass
from urllib.parse import urlsplit

from shared.errors import InputError

SECRET_BYTES = 12
_FIELDS = struct.Struct(f">?32s{SECRET_BYTES}s")
_PREFIX = "TM1"
_NO_SECRET = bytes(SECRET_BYTES)


@dataclass(frozen=True)
class HubCode:
    """What a pasted code holds: the hub's address, its key's pin, and for a clinic a secret."""

    url: str
    pin: bytes
    """SHA-256 of the public key in the hub's certificate."""
    own_key: bool
    """The hub made that certificate itself, so no authority can stand in for the pin."""
    secret: bytes | None = None
    """In a site's enrolment code alone."""

    def __str__(self) -> str:
        body = _FIELDS.pack(self.own_key, self.pin, self.secret or _NO_SECRET) + self.url.encode()
        # Base 32 survives e-mail, chat and being read out.
        return _PREFIX + base64.b32encode(body + zlib.crc32(body).to_bytes(4)).decode().rstrip("=")

    @classmethod
    def parse(cls, text: str) -> "HubCode":
        letters = re.sub(r"[\W_]", "", text).upper().split(_PREFIX, 1)[-1]  # the command may be pasted too
        try:
            data = base64.b32decode(letters + "=" * (-len(letters) % 8), map01="I")
            body = data[:-4]
            if zlib.crc32(body).to_bytes(4) != data[-4:]:
                raise ValueError
            own_key, pin, secret = _FIELDS.unpack_from(body)
            url = body[_FIELDS.size :].decode()
        except (ValueError, struct.error) as error:
            raise InputError("That code is mistyped or incomplete. Copy all of it again.") from error
        return cls(hub_url(url), pin, own_key, None if secret == _NO_SECRET else secret)


def hub_url(text: str) -> str:
    """`https://host[:port]`, from an address as an admin types it."""
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        plain = re.fullmatch(r"[\w.:\[\]-]+", parts.netloc) and not parts.path.strip("/") and not parts.query
        if parts.scheme == "https" and plain and parts.hostname and parts.port != 0:
            return f"https://{parts.netloc}"
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a hub's address. Write it like https://hub.example.org:8443.")
