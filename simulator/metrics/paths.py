"""Harmonic closeness and betweenness from one breadth-first search a source (Brandes, 2001).

Graph libraries search once for each of the two, and not all of them let the caller choose sources.
"""

import numpy as np

from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.compiled import Indices, Matrix, Unsigned, UnsignedMatrix, kernel

MOST_SOURCES = 200
FEWEST_SOURCES = 40
NODE_VISITS = 40_000_000  # sources x nodes, above which fewer sources are used
WIDE_LEVEL = 32  # a level is wide if it holds one node in this many
# Counts of shortest paths use a float's whole range, which a lattice of a million nodes needs.
ONE_PATH, MOST_PATHS = 1e-305, 1e295
_PATHS, _DEPENDENCY = 0, 1  # side by side, to be fetched together


def sample_sources(nodes: int) -> Ints:
    """Depends on the node count alone, so that two graphs are searched from the same nodes."""
    count = np.clip(NODE_VISITS // nodes, FEWEST_SOURCES, MOST_SOURCES)
    return np.random.default_rng(0).choice(nodes, min(nodes, count), replace=False)


def path_centralities(contacts: Rows, sources: Ints) -> tuple[Floats, Floats]:
    """Each source's mean of 1/distance, and each node's share of the paths from the sources."""
    nodes, others = len(contacts), max(len(contacts) - 1, 1)
    closeness, betweenness = np.zeros(len(sources)), np.zeros(nodes)
    queue = np.empty(nodes + 1, np.uint32)
    steps = np.empty((len(contacts.values) // 2 + 1, 2), np.uint32)
    for index, source in enumerate(sources):
        levels, tallies = np.zeros(nodes, np.uint32), np.zeros((nodes, 2))
        taken = _search(contacts.offsets, contacts.values, source, levels, queue, steps)
        at_distance = np.bincount(levels)[2:]
        closeness[index] = (at_distance / np.arange(1, len(at_distance) + 1)).sum()
        _count_paths(source, steps[:taken], tallies)
        betweenness += tallies[:, _DEPENDENCY]
    return closeness / others, betweenness / (len(sources) * others)


@kernel
def _search(
    offsets: Indices,
    neighbours: Unsigned,
    source: int,
    levels: Unsigned,
    queue: Unsigned,
    steps: UnsignedMatrix,
) -> int:
    """Set `levels` to 1 + distance, list the edges that lead one level out, and count them."""
    queue[0], levels[source] = source, 1
    # Unsigned, so that indexing with one needs no check for wrapping around.
    head, tail, taken = np.uint64(0), np.uint64(1), np.uint64(0)
    while head < tail:
        level, end = levels[queue[head]], tail
        if end - head > len(levels) // WIDE_LEVEL:  # in node order, it reads memory in order
            place = head
            for node in range(len(levels)):
                queue[place] = node
                place += np.uint64(levels[node] == level)
        for node in queue[head:end]:
            for position in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
                # Always write, and keep it by counting: a branch here cannot be predicted.
                other = neighbours[position]
                known = levels[other]
                levels[other] = known if known else level + 1
                queue[tail], steps[taken, 0], steps[taken, 1] = other, node, other
                tail += np.uint64(known == 0)
                taken += np.uint64((known == 0) | (known > level))
        head = end
    return int(taken)


@kernel
def _count_paths(source: int, steps: UnsignedMatrix, tallies: Matrix) -> None:
    """Count shortest paths on the way out, and share out their ends on the way back."""
    tallies[source, _PATHS] = ONE_PATH
    for step in range(len(steps)):
        parent, child = steps[step, 0], steps[step, 1]
        tallies[child, _PATHS] += min(tallies[parent, _PATHS], MOST_PATHS)
    for step in range(len(steps) - 1, -1, -1):
        parent, child = steps[step, 0], steps[step, 1]
        share = min(tallies[parent, _PATHS], MOST_PATHS) / tallies[child, _PATHS]
        tallies[parent, _DEPENDENCY] += share * (1 + tallies[child, _DEPENDENCY])
    tallies[source, _DEPENDENCY] = 0
