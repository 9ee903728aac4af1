"""The question "how many pairs of your contacts are linked in this public graph?".

With d contacts in the scope, t links among them and a public centre c from 0 to 1, a device
reports a noisy

    g = (t - c d (d - 1) / 2) / (d - 1),    or 0 if d < 2.

A further contact with k links to the others changes g by k / d - t / (d (d - 1)) - c / 2, where
the terms are at most 1, 1/2 and 1/2. The second contact changes it by k - c. So the sensitivity
is 1 for every list and every public graph, and nothing has to be clipped.
"""

import functools
import zlib
from dataclasses import dataclass

import numpy as np

from ldp_client.core.noise import GREATEST_EPSILON, RandomStream, two_sided_geometric
from ldp_client.core.questions import Counts
from ldp_common.arrays import Flags, Ints, Rows
from ldp_common.errors import MalformedError

STEPS = 16  # an answer is g in steps of 1 / STEPS
CENTRE_UNIT = 1 << 16
MAX_SCOPE = 8192  # a device holds the square of this in bytes


@dataclass(frozen=True, eq=False, kw_only=True)
class Triangles(Counts):
    """Has one group, and one number for an answer. It costs each covered pair `epsilon`.

    `links` is the public graph on the scope, from `pack_links`. c is `centre / CENTRE_UNIT`.
    """

    links: bytes
    centre: int

    def __post_init__(self) -> None:
        plain = not (self.oriented or self.gaussian or self.sparse)
        in_range = self.epsilon >= STEPS and 0 <= self.centre <= CENTRE_UNIT
        if not (plain and in_range and len(self.group_sizes) == 1):
            raise MalformedError("the plan has a malformed triangles question")
        _inflated(self.links, int(self.group_sizes[0]))

    @property
    def step_epsilon(self) -> int:
        """The noise's parameter. One contact moves an answer by up to `STEPS`."""
        return min(self.epsilon, GREATEST_EPSILON) // STEPS

    @property
    def bounds(self) -> tuple[int, Ints]:
        reach = STEPS * self.group_sizes + GREATEST_EPSILON // self.step_epsilon
        return -int(reach[0]), reach


def pack_links(matrix: Flags) -> bytes:
    """The pairs (1, 0), (2, 0), (2, 1)... of a square matrix, one bit each, under zlib."""
    bits = np.packbits(matrix[np.tri(len(matrix), k=-1, dtype=bool)], bitorder="little")
    packer = zlib.compressobj(strategy=zlib.Z_RLE)
    return packer.compress(bits.tobytes()) + packer.flush()


def noisy_triangles(
    question: Triangles, members: Ints, contacts: Rows, stream: RandomStream
) -> Ints:
    """One row for each member: g in steps, rounded at random, plus two-sided geometric noise."""
    listed = np.flatnonzero(question.scope)
    links = _lower_triangle(question.links, len(listed))
    covered = question.scope[contacts.values] & (contacts.values != members[contacts.row_of_value])
    places = Rows.of_sizes(
        np.searchsorted(listed, contacts.values[covered]), contacts.sums(covered)
    )
    degrees, linked = places.sizes, np.zeros(len(members), np.int64)
    for row in np.flatnonzero(degrees > 1).tolist():
        linked[row] = np.count_nonzero(links[places[row][:, None], places[row]])
    excess = CENTRE_UNIT * linked - question.centre * (degrees * (degrees - 1) // 2)
    # The offset does not depend on the list, so rounding keeps two answers within `STEPS`.
    offsets = stream.substream(0).words(members, np.zeros_like(members)) % CENTRE_UNIT
    steps = (STEPS * excess // np.maximum(degrees - 1, 1) + offsets.astype(int)) // CENTRE_UNIT
    noise = two_sided_geometric(stream.substream(1), question.step_epsilon, members, 1)
    return np.clip(steps[:, None] + noise, *question.bounds)


@functools.lru_cache(maxsize=2)  # the batches of a simulated fleet all get the same bytes
def _lower_triangle(links: bytes, size: int) -> Flags:
    matrix, packed = np.tri(size, k=-1, dtype=bool), np.frombuffer(_inflated(links, size), np.uint8)
    matrix[matrix.copy()] = np.unpackbits(packed, count=size * (size - 1) // 2, bitorder="little")
    return matrix


def _inflated(links: bytes, size: int) -> bytes:
    if size > MAX_SCOPE:
        raise MalformedError(f"the plan asks about triangles among over {MAX_SCOPE:,} members")
    length, inflater = (size * (size - 1) // 2 + 7) // 8, zlib.decompressobj()
    try:
        packed = inflater.decompress(links, length + 1)
    except zlib.error as error:
        raise MalformedError("the plan's links are corrupt") from error
    if len(packed) != length or not inflater.eof or inflater.unused_data:
        raise MalformedError("the plan's links do not give one bit a pair")
    return packed
