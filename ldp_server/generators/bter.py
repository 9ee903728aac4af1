"""BTER (Seshadhri, Kolda and Pinar 2012): dense blocks of like degree, joined by Chung-Lu."""

import numpy as np

from ldp_common.arrays import Floats, Ints, offsets_of, ranges
from ldp_server.generators.chung_lu import chung_lu
from ldp_server.graphs.edges import simple_edges

# A block's density falls from DENSEST, at the least degree, by the share DECAY at the greatest.
DENSEST, DECAY = 0.95, 0.95


def bter(degrees: Ints, rng: np.random.Generator) -> Ints:
    order = np.lexsort([rng.random(len(degrees)), degrees])
    order = order[degrees[order] > 1]
    sizes = _block_sizes(degrees[order])
    bounds = offsets_of(sizes)
    density = np.repeat(_density(degrees[order[bounds[:-1]]], int(degrees.max())), sizes)

    # A block is no larger than its least degree plus one, so these pairs number O(edges).
    places = np.arange(len(order))
    later = np.repeat(bounds[1:], sizes) - places - 1
    first, second = np.repeat(places, later), ranges(places + 1, later)
    linked = rng.random(len(first)) < density[first]
    inside = np.column_stack([order[first[linked]], order[second[linked]]])

    excess = degrees.astype(float)
    excess[order] -= density * np.repeat(sizes - 1, sizes)
    return simple_edges(*np.concatenate([inside, chung_lu(excess, rng)]).T)


def _block_sizes(ascending: Ints) -> Ints:
    sizes, start = [], 0
    while start < len(ascending):
        sizes.append(min(int(ascending[start]) + 1, len(ascending) - start))
        start += sizes[-1]
    return np.array(sizes, np.int64)


def _density(least: Ints, greatest: int) -> Floats:
    return DENSEST * (1 - DECAY * (np.log1p(least) / np.log1p(greatest)) ** 2)
