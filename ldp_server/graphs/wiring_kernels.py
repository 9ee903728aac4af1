"""Inner loops for wiring a graph. Adjacency is held as `neighbours[offsets[u]:offsets[u + 1]]`."""

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.compiled import Generator, Indices, Mask, Matrix, Pairs, Unsigned, Vector, kernel

# Swaps that touch more edges than this are tried less often, in proportion to their cost.
_COSTLY = 1000


@kernel
def take_while_free(pairs: Pairs, free: Indices) -> Mask:
    """Which pairs, in order, find a free stub at both ends. Uses the stubs up."""
    taken = np.zeros(len(pairs), np.bool_)
    for i in range(len(pairs)):
        u, v = pairs[i, 0], pairs[i, 1]
        if free[u] > 0 and free[v] > 0:
            free[u] -= 1
            free[v] -= 1
            taken[i] = True
    return taken


@kernel
def draw_stubs(
    stubs: Unsigned, bounds: Indices, cells: Pairs, sizes: Indices, rng: Generator
) -> Ints:
    """For each cell in turn, so many pairs of random stubs from its two classes, while they last.

    Class c has `stubs[bounds[c]:bounds[c + 1]]`, which are overwritten. A pair is a column.
    """
    ends, left, made = np.empty((2, sizes.sum()), np.int32), bounds[1:] - bounds[:-1], 0
    for cell in range(len(cells)):
        a, b = cells[cell, 0], cells[cell, 1]
        for _ in range(min(sizes[cell], left[a] // 2 if a == b else min(left[a], left[b]))):
            for side in range(2):
                c = cells[cell, side]
                place = bounds[c] + int(rng.random() * left[c])
                left[c] -= 1
                ends[side, made], stubs[place] = stubs[place], stubs[bounds[c] + left[c]]
            made += 1
    return ends[:, :made]


@kernel
def list_neighbours(edges: Pairs, offsets: Indices) -> Unsigned:
    """The lists of `adjacency`, built with no memory beyond their own."""
    neighbours, cursors = np.empty(offsets[-1], np.uint32), offsets.copy()
    for i in range(len(edges)):
        for side in range(2):
            neighbours[cursors[edges[i, side]]] = edges[i, 1 - side]
            cursors[edges[i, side]] += 1
    return neighbours


@kernel
def triangles_in_lists(offsets: Indices, higher: Unsigned, sources: Indices) -> Indices:
    """Triangles at each node, from lists that hold each edge at one end only, without cycles.

    A triangle is counted if the corner that lists both others is among the `sources`.
    """
    triangles = np.zeros(len(offsets) - 1, np.int64)
    marked, shared = np.zeros(len(triangles), np.uint8), np.empty(len(triangles), np.uint32)
    for u in sources:
        mine = higher[offsets[u] : offsets[u + 1]]
        for v in mine:
            marked[v] = 1
        for v in mine:
            found = np.uint32(0)
            for place in range(np.uint64(offsets[v]), np.uint64(offsets[v + 1])):
                shared[found] = higher[place]  # kept only if marked, which spares a branch
                found += marked[higher[place]]
            for k in range(found):
                triangles[shared[k]] += 1
            triangles[u] += found
            triangles[v] += found
        for v in mine:
            marked[v] = 0
    return triangles


@kernel
def _holds(offsets: Indices, listed: Unsigned, u: int, v: int) -> bool:
    low, size = offsets[u], offsets[u + 1] - offsets[u]
    while size > 1:
        half = size >> 1
        low += half * (listed[low + half] <= v)
        size -= half
    return size == 1 and listed[low] == v


@kernel
def _replace(offsets: Indices, neighbours: Unsigned, u: int, old: int, new: int) -> None:
    place = offsets[u]
    while neighbours[place] != old:
        place += 1
    neighbours[place] = new


@kernel
def _pick(offsets: Indices, neighbours: Unsigned, u: int, uniforms: float) -> int:
    return int(np.int64(neighbours[offsets[u] + int(uniforms * (offsets[u + 1] - offsets[u]))]))


@kernel
def swap_toward_triangles(
    starts: Indices,
    uniforms: Matrix,
    offsets: Indices,
    neighbours: Unsigned,
    classes: Indices,
    rewards: Vector,
    hint_offsets: Indices,
    hints: Unsigned,
    cohorts: Indices,
    doubt: Matrix,
    trust: float,
) -> None:
    """From each start u, try to swap edges (u, v), (x, y) for (u, y), (x, v).

    y is a friend of a friend, and v is in y's class, so no degree and no count of edges between
    classes changes. A triangle is worth the rewards of its corners. An edge is worth `trust` if
    it is among the hints, and otherwise minus the doubt between its ends' cohorts.
    """
    beside = np.zeros(len(classes), np.int8)
    for i in range(len(starts)):
        u = starts[i]
        y = _pick(
            offsets, neighbours, _pick(offsets, neighbours, u, uniforms[i, 0]), uniforms[i, 1]
        )
        x = _pick(offsets, neighbours, y, uniforms[i, 2])
        v, degree = -1, offsets[u + 1] - offsets[u]
        place = int(uniforms[i, 3] * degree)
        for _ in range(min(degree, 32)):
            place = place + 1 if place + 1 < degree else 0
            if classes[neighbours[offsets[u] + place]] == classes[y]:
                v = int(np.int64(neighbours[offsets[u] + place]))
                break
        if v < 0 or u in (x, y) or v in (x, y):
            continue
        cost = degree
        for end in (v, x, y):
            cost += offsets[end + 1] - offsets[end]
        if uniforms[i, 5] * cost > _COSTLY:
            continue

        gain = 0.0
        for a, b, sign in ((u, y, 1.0), (x, v, 1.0), (u, v, -1.0), (x, y, -1.0)):
            if doubt[cohorts[a], cohorts[b]] > 0:
                hinted = _holds(hint_offsets, hints, a, b)
                gain += sign * (trust if hinted else -doubt[cohorts[a], cohorts[b]])

        if gain < -3 * trust:
            continue  # all four bits are against it

        # beside[w] is 1 if only y has w as a neighbour and -1 if only v has. So it is the change
        # in u's triangles through w, and minus the change in x's.
        of_y, of_v = (
            neighbours[offsets[y] : offsets[y + 1]],
            neighbours[offsets[v] : offsets[v + 1]],
        )
        for w in of_y:
            beside[w] += 1
        for w in of_v:
            beside[w] -= 1
        allowed = beside[u] == -1 and beside[x] == 1
        if allowed:
            beside[u] = beside[x] = 0
            both = rewards[y] + rewards[v]
            for end, lost, sign in ((u, v, 1.0), (x, y, -1.0)):
                base = rewards[end] + both / 2
                for w in neighbours[offsets[end] : offsets[end + 1]]:
                    gain += sign * beside[w] * (base + rewards[w]) * (w != lost)
        for w in of_y:
            beside[w] = 0
        for w in of_v:
            beside[w] = 0
        if allowed and gain > np.log(uniforms[i, 4] + 1e-30):
            _replace(offsets, neighbours, u, v, y)
            _replace(offsets, neighbours, x, y, v)
            _replace(offsets, neighbours, v, u, x)
            _replace(offsets, neighbours, y, x, u)
