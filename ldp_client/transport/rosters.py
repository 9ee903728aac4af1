"""The roster as a device gets it: a keyed digest of each name, and no name.

For `n` members, a digest is a number below `n * 2^bits`, so a stranger's name matches some member
once in `2^bits` tries. Members are numbered in the order of their digests, which lets the list be
sent in Elias-Fano form, at `bits + 2` bits a member:

    the key | bits | whether any two names fold alike | the high parts in unary | the low parts

A name is digested with its case and spacing folded away, unless another folds to the same.
"""

import hmac
import itertools
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2s

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import MalformedError
from ldp_common.files import folded, name_finder, spelling

MAX_MEMBERS = 1 << 24
MAX_NAME_BYTES = 200
_KEY_BYTES = 16
_HEADER_BYTES = _KEY_BYTES + 2
_FEWEST_BITS, _MOST_BITS = 16, 32

PlaceOf = Callable[[str], int | None]


def encode_roster(names: Sequence[str], secret: bytes) -> tuple[bytes, Ints]:
    """The roster, and the indices of `names` in its order. It is a function of the arguments."""
    bits = _bits_for(names)
    keys = (hmac.digest(secret, b"roster %d" % attempt, "sha256") for attempt in itertools.count())
    return next(filter(None, (_encode(names, key[:_KEY_BYTES], bits) for key in keys)))


def is_roster_of(names: Sequence[str], roster: bytes) -> bool:
    """Whether these are its members, in its order."""
    encoded = _encode(names, roster[:_KEY_BYTES], roster[_KEY_BYTES])
    return encoded is not None and encoded[0] == roster and bool((np.diff(encoded[1]) == 1).all())


def roster_size(names: Sequence[str]) -> int:
    return _size(len(names), _bits_for(names))


def keyed_finder(roster: bytes, nodes: int) -> PlaceOf:
    """Gives a name's place. Whatever the roster holds, one name has at most one place."""
    bits, any_shared = roster[_KEY_BYTES:_HEADER_BYTES].ljust(2, b"\0")
    if not (_FEWEST_BITS <= bits <= _MOST_BITS and len(roster) == _size(nodes, bits)):
        raise MalformedError(f"the roster does not hold {nodes:,} members")
    unary = np.unpackbits(np.frombuffer(roster, np.uint8, offset=_HEADER_BYTES), count=2 * nodes)
    ends = np.flatnonzero(unary == 0)  # a 1 for each digest with a high part, and then a 0
    if len(ends) != nodes:
        raise MalformedError("the roster is corrupt")
    lows_start, mask = 8 * _size(nodes, 0), (1 << bits) - 1

    def low_at(place: int) -> int:
        end = lows_start + (place + 1) * bits
        return int.from_bytes(roster[(end - bits) // 8 : (end + 7) // 8]) >> -end % 8 & mask

    def find(text: str) -> int | None:
        high, low = divmod(int(_digests([text], roster[:_KEY_BYTES], nodes << bits)[0]), mask + 1)
        first, end = int(ends[high - 1]) - high + 1 if high else 0, int(ends[high]) - high
        # No scan: a roster could crowd one name's high part, and a delay would show who lists it.
        place = first + bisect_left(range(first, end), low, key=low_at)
        return place if place < end and low_at(place) == low else None

    def place_of(name: str) -> int | None:
        place = find(folded(name))
        return find(_exact(name)) if place is None and any_shared else place

    return place_of


def named_finder(roster: bytes, nodes: int) -> PlaceOf:
    """For a format-1 study, whose terms fix a roster of names."""
    return name_finder(decode_names(roster, nodes))


def encode_names(names: Iterable[str]) -> bytes:
    # Names in the order of a digest gain little from a slower search.
    return zlib.compress("\n".join(names).encode(), level=1)


def decode_names(encoded: bytes, nodes: int) -> list[str]:
    inflater = zlib.decompressobj()
    try:
        names = inflater.decompress(encoded, nodes * (MAX_NAME_BYTES + 1)).decode().split("\n")
    except (zlib.error, UnicodeDecodeError) as error:
        raise MalformedError("the roster is corrupt") from error
    if not inflater.eof or not len(names) == len(set(names)) == nodes:
        raise MalformedError(f"the roster does not hold {nodes:,} different names")
    return names


def _encode(names: Sequence[str], key: bytes, bits: int) -> tuple[bytes, Ints] | None:
    """None if two digests are equal."""
    nodes, folds = len(names), list(map(folded, names))
    shared = {fold for fold, count in Counter(folds).items() if count > 1}
    texts = [_exact(n) if fold in shared else fold for n, fold in zip(names, folds, strict=True)]
    if len(set(texts)) < nodes:
        raise MalformedError("a roster holds one name twice")
    # A shared fold must match nobody, since a device looks for it first.
    digests = _digests([*texts, *shared], key, nodes << bits)
    if not np.diff(np.sort(digests)).all():
        return None
    order = np.argsort(digests[:nodes])
    digests, unary = digests[order], np.zeros(2 * nodes, bool)
    unary[(digests >> bits) + np.arange(nodes)] = True
    low = np.unpackbits(digests.astype(">u4").view(np.uint8)).reshape(nodes, 32)[:, -bits:]
    header = key + bytes([bits, bool(shared)])
    return header + np.packbits(unary).tobytes() + np.packbits(low).tobytes(), order


def _exact(name: str) -> str:
    return f" {spelling(name)}"  # no folded name has a space


def _digests(texts: Iterable[str], key: bytes, limit: int) -> Ints:
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    joined = b"".join([blake2s(text, key=key, digest_size=8).digest() for text in encoded])
    return (np.frombuffer(joined, "<u8") % limit).astype(np.int64)


def _bits_for(names: Sequence[str]) -> int:
    """As many as the compressed names would take, and enough that few keys give a collision."""
    affordable = 8 * (len(encode_names(names)) - _HEADER_BYTES - 2) // max(len(names), 1) - 2
    return min(max(affordable, _FEWEST_BITS, len(names).bit_length()), _MOST_BITS)


def _size(nodes: int, bits: int) -> int:
    return _HEADER_BYTES + (2 * nodes + 7) // 8 + (nodes * bits + 7) // 8
