"""Parts on removable media, encrypted so that only their site and its hub can read or make them.

A bundle is a header (mark, site id, salt) and then records, each a 4-byte length and AES-256-GCM
ciphertext with its position as nonce: an offer, its body, the next offer... An empty record ends it.
"""

import itertools
import secrets
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from shared.errors import InputError
from shared.wire import protocol
from shared.wire.protocol import Offer, ProtocolError

SUFFIX = ".tmbundle"
_MARK = b"telemammo bundle 1\n"
_HEADER = struct.Struct(f">{len(_MARK)}s8s32s")
_TAG_BYTES = 16


def seal(site_id: str, credential_sha256: str, parts: Iterable[tuple[Offer, bytes]]) -> Iterator[bytes]:
    """The bundle's bytes, a piece at a time."""
    header = _HEADER.pack(_MARK, bytes.fromhex(site_id), secrets.token_bytes(32))
    cipher = _cipher(credential_sha256, header)
    yield header
    records = itertools.chain.from_iterable((protocol.pack(offer), body) for offer, body in parts)
    for position, record in enumerate(itertools.chain(records, [b""])):
        sealed = cipher.encrypt(position.to_bytes(12), record, None)
        yield len(sealed).to_bytes(4) + sealed


def unseal(
    file: BinaryIO, name: str, credential_of: Callable[[str], str | None]
) -> Iterator[tuple[str, Offer, bytes]]:
    """Each part, with its site's id. `credential_of` gives the hash of a site's credential."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MARK):
        raise InputError(f"{name} is not a telemammo bundle.")
    site_id = _HEADER.unpack(header)[1].hex()
    if (credential := credential_of(site_id)) is None:
        raise InputError(f"{name} is not from a site that is enrolled with this hub.")
    cipher, positions = _cipher(credential, header), itertools.count()

    def record(max_bytes: int) -> bytes:
        length = int.from_bytes(file.read(4))
        if length > max_bytes + _TAG_BYTES or len(sealed := file.read(length)) < length:
            raise InvalidTag
        return cipher.decrypt(next(positions).to_bytes(12), sealed, None)

    try:
        while packed := record(protocol.MAX_CHUNK_BYTES):
            offer = protocol.unpack(packed, Offer)
            yield site_id, offer, record(offer.part.size)
    except (InvalidTag, ProtocolError) as error:
        raise InputError(
            f"{name} is damaged, cut short, or from before the site last enrolled. Have the clinic write it again."
        ) from error


def _cipher(credential_sha256: str, header: bytes) -> AESGCM:
    return AESGCM(HKDF(hashes.SHA256(), 32, salt=header, info=_MARK).derive(credential_sha256.encode()))
