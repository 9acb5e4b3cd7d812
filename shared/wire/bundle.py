"""Parts on removable media, encrypted so that only their site and its hub can read or make them.

A bundle is a header (mark, site id, salt) and then records, each a 4-byte length and AES-256-GCM
ciphertext with its position as nonce: an offer, its body, the next offer... An empty record ends it.
"""

import itertools
import secrets
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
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
    """Yield a bundle's bytes, a piece at a time."""
    header = _HEADER.pack(_MARK, bytes.fromhex(site_id), secrets.token_bytes(32))
    cipher = _cipher(credential_sha256, header)
    yield header
    records = itertools.chain.from_iterable((protocol.pack(offer), body) for offer, body in parts)
    for position, record in enumerate(itertools.chain(records, [b""])):
        sealed = cipher.encrypt(position.to_bytes(12), record, None)
        yield len(sealed).to_bytes(4) + sealed


def unseal(
    file: BinaryIO, name: str, credentials_of: Callable[[str], Sequence[str]]
) -> Iterator[tuple[str, Offer, bytes]]:
    """Yield each part, with its site's id. `credentials_of` gives the hash of each credential that a site has had."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MARK):
        raise InputError(f"{name} is not a telemammo bundle.")
    site_id = _HEADER.unpack(header)[1].hex()
    if not (credentials := credentials_of(site_id)):
        raise InputError(f"{name} is not from a site that is enrolled with this hub.")
    ciphers, positions = [_cipher(each, header) for each in credentials], itertools.count()

    def record(max_bytes: int) -> bytes:
        length = int.from_bytes(file.read(4))
        if length > max_bytes + _TAG_BYTES or len(sealed := file.read(length)) < length:
            raise InvalidTag
        nonce = next(positions).to_bytes(12)
        for cipher in ciphers:
            with suppress(InvalidTag):
                opened, ciphers[:] = cipher.decrypt(nonce, sealed, None), [cipher]
                return opened
        raise InvalidTag

    try:
        while packed := record(protocol.MAX_CHUNK_BYTES):
            offer = protocol.unpack(packed, Offer)
            yield site_id, offer, record(offer.part.size)
    except (InvalidTag, ProtocolError) as error:
        raise InputError(
            f"{name} is damaged, cut short, or from an unknown computer. Have the clinic write it again."
        ) from error


def _cipher(credential_sha256: str, header: bytes) -> AESGCM:
    return AESGCM(HKDF(hashes.SHA256(), 32, salt=header, info=_MARK).derive(credential_sha256.encode()))
