"""Digests by which a hub and a spoke compare their logs.

A case's digest is the sum of a hash of each event's id and position, and a site's is the sum of its cases'.
Sums can be kept up as events arrive, taken back to an earlier moment, and added up by a database.
"""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import accumulate

# 40 bits: a collision once in 10^12 comparisons, and eight million cases add up within a 64-bit integer.
MODULUS = 2**40


def term(position: int, event_id: str) -> int:
    """Return what an event adds to its case's digest. Positions count from 0."""
    return int.from_bytes(hashlib.sha256(f"{position}/{event_id}".encode()).digest()[:5])


def extended(digest: int, length: int, event_ids: Sequence[str]) -> int:
    """Return the digest of a log of `length` events, once these have followed."""
    return (digest + sum(term(length + offset, each) for offset, each in enumerate(event_ids))) % MODULUS


def checkpoints(event_ids: Sequence[str]) -> dict[int, int]:
    """Return the digests of a log and of its prefixes that are 1, 2, 4... events shorter, by length."""
    running, length = _running(event_ids), len(event_ids)
    lengths = [length, *(length - 2**power for power in range(length.bit_length()))]
    return {each: running[each] for each in lengths if each}


def agreed_length(event_ids: Sequence[str], theirs: Mapping[int, int]) -> int:
    """Return the length of the longest prefix of a log that the other end's checkpoints match."""
    running = _running(event_ids)
    return max((length for length, digest in enumerate(running) if theirs.get(length) == digest), default=0)


def _running(event_ids: Sequence[str]) -> list[int]:
    terms = (term(position, each) for position, each in enumerate(event_ids))
    return [total % MODULUS for total in accumulate(terms, initial=0)]
