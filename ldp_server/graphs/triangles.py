"""Count triangles, and raise clustering by swaps that keep a graph's degrees and its mixing."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.compiled import in_threads
from ldp_server.graphs.edges import adjacency, degrees_of, edge_keys, rows_of, simple_edges
from ldp_server.graphs.wiring_kernels import swap_toward_triangles, triangles_in_lists

_PASSES = 10
_EFFORT = 4.0
_MOST_TRIES = 1.5  # a stub, in one pass
_REWARD = 2.0
_URGING = 1.5
# Above this many edges a pass takes seconds, so it must add this much to the mean clustering.
_COSTLY_EDGES, _LEAST_GAIN = 1_000_000, 0.002
_TRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True, eq=False)
class Hints:
    """Log-odds for an edge: `trust` for a pair in `likely`, and otherwise minus the `doubt`
    between its ends' cohorts. Nothing is known of pairs without doubt."""

    likely: Rows
    trust: float
    cohorts: Ints
    doubt: Floats

    @classmethod
    def of(cls, ones: Ints, trust: float, cohorts: Ints) -> Hints:
        """From the ones among bits on every pair within a cohort. Cohort 0 has no bits."""
        doubt = trust * np.diag(np.arange(cohorts.max() + 1) > 0)
        return cls(rows_of(adjacency(ones, len(cohorts))), trust, cohorts, doubt)

    @classmethod
    def none(cls, nodes: int) -> Hints:
        nobody = Rows.of_sizes(np.zeros(0, np.uint32), np.zeros(nodes, np.int64))
        return cls(nobody, 0.0, np.zeros(nodes, np.int64), np.zeros((1, 1)))


def triangles_at(edges: Ints, nodes: int) -> Ints:
    # Listing each edge at its end of lower degree keeps every list short.
    degrees = degrees_of(edges, nodes).astype(np.int32)
    first, second = edges.T
    keys, turned = edge_keys(edges), degrees[first] > degrees[second]
    keys[turned] = second[turned].astype(np.int64, copy=False) << 32 | first[turned]
    keys.sort()
    offsets = np.searchsorted(keys, np.arange(nodes + 1) << 32)
    count = partial(triangles_in_lists, offsets, keys.astype(np.uint32))
    parts = np.array_split(np.arange(nodes), 4 if len(edges) > _COSTLY_EDGES else 1)
    return np.sum(in_threads(count, parts), axis=0)


def count_triangles(edges: Ints, nodes: int) -> int:
    return int(triangles_at(edges, nodes).sum()) // 3


def local_clustering(edges: Ints, nodes: int) -> Floats:
    degrees = degrees_of(edges, nodes)
    return triangles_at(edges, nodes) / np.maximum(degrees * (degrees - 1) / 2, 1)


def raise_clustering(
    edges: Ints,
    classes: Ints,
    targets: Floats,
    rng: np.random.Generator,
    hints: Hints | None = None,
) -> Ints:
    """Swap edges until, in each octave of degree, mean clustering reaches its target or stalls."""
    nodes = len(classes)
    hints = hints or Hints.none(nodes)
    lists = rows_of(adjacency(edges, nodes))
    degrees, owners = lists.sizes, lists.row_of_value
    octaves = np.ceil(np.log2(np.maximum(degrees, 1))).astype(int)
    sizes = np.maximum(np.bincount(octaves), 1)
    wanted = np.bincount(octaves, targets * (degrees > 1)) / sizes
    rewards = _REWARD * np.sqrt(degrees.mean()) / np.maximum(degrees, 2)
    urging, mean = np.ones(len(sizes)), -1.0

    for _ in range(_PASSES):
        clustering = local_clustering(edges, nodes)
        before, mean = mean, float(clustering.mean())
        lack = wanted - np.bincount(octaves, clustering) / sizes
        lack[lack < 0.03 * wanted + 0.002] = 0
        tries = np.minimum(_EFFORT * urging * lack, _MOST_TRIES)[octaves] * degrees
        has_stalled = len(edges) > _COSTLY_EDGES and mean - before < _LEAST_GAIN
        if has_stalled or tries.sum() < 0.002 * len(edges) + 1:
            break
        starts = np.repeat(np.arange(nodes), rng.poisson(tries))
        for part in np.array_split(starts, len(starts) // _TRIES_AT_ONCE + 1):
            swap_toward_triangles(
                part,
                rng.random((len(part), 6)),
                lists.offsets,
                lists.values,
                classes,
                rewards * urging[octaves],
                hints.likely.offsets,
                hints.likely.values,
                hints.cohorts,
                hints.doubt,
                hints.trust,
            )
        urging *= np.where(lack > 0, _URGING, 1 / _URGING)
        once = owners < lists.values
        edges = np.column_stack([owners[once], lists.values[once]])
    return simple_edges(*edges.T)
