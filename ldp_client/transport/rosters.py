"""The roster as it is stored and sent."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence

import numpy as np

from ldp_common.errors import MalformedError

MAX_MEMBERS = 1 << 24
MAX_NAME_BYTES = 200
_BLOCK_BYTES = 1 << 12


def encode_roster(names: Sequence[str]) -> bytes:
    # Names in hash order gain little from a slower search.
    return zlib.compress("\n".join(names).encode(), level=1)


def decode_roster(encoded: bytes, nodes: int) -> list[str]:
    return list(names_in(encoded, nodes))


def names_in(encoded: bytes, nodes: int) -> Iterator[str]:
    """A device cannot hold a large roster's names at once. Believe none until the last is read."""
    hashes, count = np.empty(nodes, np.int64), 0
    wrong = MalformedError(f"the roster does not hold {nodes:,} different names")
    for names in _blocks(encoded):
        if count + len(names) > nodes:
            raise wrong
        hashes[count : count + len(names)] = list(map(hash, names))
        count += len(names)
        yield from names
    hashes.sort()
    if count < nodes:
        raise wrong
    # Different names may share a hash, and in a 32-bit Python some will.
    if shared := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()):
        alike: set[str] = set()
        for name in (name for names in _blocks(encoded) for name in names if hash(name) in shared):
            if name in alike:
                raise wrong
            alike.add(name)


def _blocks(encoded: bytes) -> Iterator[list[str]]:
    inflater, rest = zlib.decompressobj(), b""
    try:
        for start in range(0, len(encoded), _BLOCK_BYTES):
            data = rest + inflater.decompress(encoded[start : start + _BLOCK_BYTES])
            whole, line_feed, rest = data.rpartition(b"\n")
            if line_feed:
                yield whole.decode().split("\n")
            if inflater.eof or len(rest) > MAX_NAME_BYTES:
                break
        if not inflater.eof or len(rest) > MAX_NAME_BYTES:
            raise MalformedError("the roster is cut short, or has a name that is too long")
        yield [rest.decode()]
    except (zlib.error, UnicodeDecodeError) as error:
        raise MalformedError("the roster is corrupt") from error
