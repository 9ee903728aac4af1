"""Clustering by degree, from a count of triangles on which one edge has a bounded effect.

A node of degree d puts the load 2 / d on each pair of its neighbours, so the loads that land
on edges add up to (d - 1) times its clustering. It splits that load between the two bands
nearest to its degree. A band's total is the sum over edges of their loads, each cut off at a cap.
"""

import math

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Indices, Matrix, Unsigned, Vector, kernel
from ldp_server.graphs.edges import adjacency, degrees_of, rows_of
from simulator.central.noise import add_noise

_CAP = 2.0  # the load on an edge of a clique
_BAND_RATIO = 4.0
_MOST_BANDS = 4
_VARIATION = 0.12  # how far a band's clustering is expected to lie from the mean
_DOUBT = 1.5


def clustering_gaps(
    edges: Ints, draft: Ints, nodes: int, epsilon: int, stream: RandomStream
) -> Floats:
    """How much more clustered each node of a public `draft` should be: `epsilon`-private."""
    degrees = degrees_of(draft, nodes)
    bands = band_shares(degrees)
    bound = sensitivity(bands)
    gaps = add_noise(band_totals(edges, bands), epsilon, stream, bound) - band_totals(draft, bands)

    noise = 2 * (bound * UNIT / epsilon) ** 2
    room = np.maximum(degrees - 1, 0) @ bands[degrees] + 1e-3
    mean = gaps @ room / (room @ room)
    trust = 1 / (1 + noise / (_VARIATION * room) ** 2)
    # A gap that noise explains is left alone, so a random graph is given no triangles.
    signal = np.square(gaps, dtype=float).sum() + 1e-9
    belief = max(1 - _DOUBT * len(gaps) * noise / signal, 0)
    return bands[degrees] @ (belief * (mean + trust * (gaps / room - mean)))


def band_shares(estimates: Ints) -> Floats:
    """For each possible degree, its shares in the bands. They change slowly with the degree."""
    top = int(np.searchsorted(np.bincount(estimates, estimates).cumsum(), 0.8 * estimates.sum()))
    count = int(np.clip(1 + round(math.log(max(top, 3) / 3, _BAND_RATIO)), 1, _MOST_BANDS))
    centres = np.linspace(math.log(3), math.log(max(top, 3)), count)
    position = np.log(np.maximum(np.arange(max(len(estimates), estimates.max() + 1)), 1))
    return np.column_stack([np.interp(position, centres, band) for band in np.eye(count)])


def band_totals(edges: Ints, bands: Floats) -> Ints:
    lists = rows_of(adjacency(edges, len(bands)))
    totals = _capped_loads(lists.offsets, lists.values, _loads(bands)[lists.sizes], _CAP)
    return totals.astype(np.int64)


def sensitivity(bands: Floats) -> int:
    """The most that one new edge moves `band_totals`, summed over the bands.

    The edge itself adds at most the cap to each. Each of its ends goes from some degree d to
    d + 1, which changes the load on its old pairs and adds d new ones: a total rises by no more
    than the load gained, and falls by no more than the load lost. Rounding adds 1 to each.
    """
    loads, degrees = _loads(bands), np.arange(len(bands) - 1)[:, None]
    on_old_pairs = np.diff(loads, axis=0) * degrees * (degrees - 1) / 2
    gained = np.maximum(on_old_pairs, 0) + degrees * loads[1:]
    at_an_end = np.maximum(gained, -on_old_pairs).sum(axis=1).max()
    return math.ceil(2 * at_an_end + (_CAP + 1) * bands.shape[1])


def _loads(bands: Floats) -> Floats:
    return 2 * bands / np.maximum(np.arange(len(bands)), 1)[:, None]


@kernel
def _capped_loads(offsets: Indices, neighbours: Unsigned, loads: Matrix, cap: float) -> Vector:
    totals, load = np.zeros(loads.shape[1]), np.zeros(loads.shape[1])
    beside = np.full(len(loads), -1)
    for u in range(len(loads)):
        mine = neighbours[offsets[u] : offsets[u + 1]]
        beside[mine] = u
        for v in mine:
            # Taking each edge from its busier end scans only the shorter list.
            if (offsets[v + 1] - offsets[v], v) < (len(mine), u):
                load[:] = 0
                for w in neighbours[offsets[v] : offsets[v + 1]]:
                    if beside[w] == u:
                        for band in range(len(load)):
                            load[band] += loads[w, band]
                for band in range(len(load)):
                    totals[band] += min(load[band], cap)
    return totals
