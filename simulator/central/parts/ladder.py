"""A private count of triangles, by the ladder mechanism (Zhang et al., SIGMOD 2015)."""

import itertools

import numpy as np

from ldp_client.core.noise import RandomStream, decay, geometric
from ldp_common.arrays import Ints, chunks, offsets_of
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.triangles import count_triangles

_PATHS_AT_ONCE = 1 << 20
_DRAWS_AT_ONCE = 1 << 12


def noisy_triangles(edges: Ints, nodes: int, epsilon: int, stream: RandomStream) -> int:
    """An edge moves the count by at most L, the most neighbours that two nodes share.

    It moves L by at most one, so the widths min(L + t, n - 2) for t = 0, 1, ... form a ladder:
    no value's rung differs by more than one between neighbouring graphs.
    """
    widths = np.arange(max(most_shared(edges, nodes), 1), max(nodes - 1, 2))
    return max(count_triangles(edges, nodes) + ladder_noise(widths, epsilon, stream), 0)


def ladder_noise(widths: Ints, epsilon: int, stream: RandomStream) -> int:
    """A value on rung r has weight exp(-epsilon r / 2), and 0 alone is on rung 0.

    Rung r + 1 holds the next `widths[r]` values on each side; the last width goes on for ever.
    A geometric rung and a uniform slot are drawn until the rung has a value in that slot.
    """
    widest, slots = int(widths[-1]), np.arange(_DRAWS_AT_ONCE)
    for attempt in itertools.count():
        address = np.full(_DRAWS_AT_ONCE, attempt), slots
        rungs = geometric(decay(epsilon // 2)).sample(stream.substream(0), *address)
        places = (stream.substream(1).words(*address) % np.uint64(2 * widest)).astype(np.int64)
        filled = places < np.where(rungs == 0, 1, 2 * widths.take(rungs - 1, mode="clip"))
        if filled.any():
            break
    rung, (step, side) = int(rungs[filled][0]), divmod(int(places[filled][0]), 2)
    if rung == 0:
        return 0
    listed = min(rung - 1, len(widths))
    below = int(offsets_of(widths)[listed]) + (rung - 1 - listed) * widest
    return (below + step + 1) * (1 - 2 * side)


def most_shared(edges: Ints, nodes: int) -> int:
    """The most neighbours that any two nodes have in common."""
    matrix = adjacency(edges, nodes)
    degrees = np.diff(matrix.indptr)
    order, most = np.argsort(-degrees), 0
    for part in chunks((matrix @ degrees)[order], _PATHS_AT_ONCE):
        rows = order[part]
        if degrees[rows[0]] <= most:
            break
        shared = (matrix[rows] @ matrix).tocoo()
        most = int(shared.data[rows[shared.row] != shared.col].max(initial=most))
    return most
