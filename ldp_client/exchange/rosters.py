"""The roster as it is stored and sent."""

from __future__ import annotations

import zlib
from collections.abc import Sequence

from ldp_client.errors import MalformedError

MAX_MEMBERS = 1 << 24
MAX_NAME_BYTES = 200


def encode_roster(names: Sequence[str]) -> bytes:
    # Names in hash order gain little from a slower search.
    return zlib.compress("\n".join(names).encode(), level=1)


def decode_roster(encoded: bytes, nodes: int) -> list[str]:
    inflater = zlib.decompressobj()
    try:
        names = inflater.decompress(encoded, 1 + nodes * (MAX_NAME_BYTES + 1)).decode().split("\n")
    except (zlib.error, UnicodeDecodeError) as error:
        raise MalformedError("the roster is corrupt") from error
    if not inflater.eof or len(names) != nodes or len(set(names)) != nodes:
        raise MalformedError(f"the roster does not hold {nodes:,} different names")
    return names
