"""PrivHRG (Xiao, Chen and Tan, KDD 2014): a dendrogram drawn by MCMC, then its noisy densities.

Each fork r of the dendrogram links its L_r R_r pairs with one chance p_r = E_r / (L_r R_r). The
log-likelihood is the sum of L_r R_r (p_r ln p_r + (1 - p_r) ln(1 - p_r)).

The paper's chain reads the true graph, so it is private only once it has converged, and nobody
can tell when that is. Here it reads the matrix after randomised response, which has four fifths
of epsilon. That matrix follows the same dendrogram, and a chain of any length is post-processing.
The counts E_r get the rest; an edge is in one of them.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream, flip_chance
from ldp_common.arrays import Flags, Ints
from ldp_server.compiled import Generator, Indices, Pairs, Words, kernel
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import simple_edges
from ldp_server.protocols.estimates import norm_sub
from simulator.central.noise import add_noise

STEPS_A_NODE = 1000
# A subtree gets a single density if noise would blur both its fork's and its own by this much.
FORK_BLUR, SUBTREE_BLUR = 0.05, 0.01
_EIGENVECTORS, _POWER_STEPS = 16, 20


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, fifth, rng = setting.nodes, setting.epsilon // 5, setting.rng
    true = np.zeros((nodes, nodes), bool)
    true[*edges.T] = true[*edges.T[::-1]] = True
    noisy = randomised(true, 4 * fifth, stream.substream(0))
    children = run_chain(noisy, _first_dendrogram(noisy, rng), STEPS_A_NODE * nodes, rng)

    blocks = list(_blocks(children, fifth / UNIT))
    pairs = np.array([len(a) * len(b) if a is not b else math.comb(len(a), 2) for a, b in blocks])
    counts = np.array([true[np.ix_(a, b)].sum() // (1 + (a is b)) for a, b in blocks])
    chances = norm_sub(add_noise(counts, fifth, stream.substream(1))) / pairs
    found = []
    for (a, b), chance in zip(blocks, chances, strict=True):
        linked = rng.random((len(a), len(b)), np.float32) < chance
        rows, columns = np.nonzero(np.triu(linked, 1) if a is b else linked)
        found.append([a[rows], b[columns]])
    return Release(Guarantee(setting.loss), simple_edges(*np.concatenate(found, axis=1)))


def randomised(matrix: Flags, epsilon: int, stream: RandomStream) -> Flags:
    """The symmetric matrix, with each pair flipped once by randomised response."""
    flips, chance = np.zeros_like(matrix), flip_chance(epsilon)
    for row in range(1, len(matrix)):
        flips[row, :row] = stream.tosses(chance, np.full(row, row), np.arange(row))
    return matrix ^ flips ^ flips.T


def _first_dendrogram(matrix: Flags, rng: np.random.Generator) -> Ints:
    """The two children of each fork. Leaves are 0 to n - 1, and the forks follow, the root last.

    It is Ward's clustering of the leading eigenvectors: from a random start, the chain's local
    moves find degrees but no communities.
    """
    centred = matrix - np.float32(matrix.mean())
    vectors = rng.standard_normal((len(matrix), _EIGENVECTORS), np.float32)
    for _ in range(_POWER_STEPS):
        vectors = centred @ np.linalg.qr(vectors).Q
    return linkage(pdist(vectors), "ward")[:, :2].astype(np.int64)


def run_chain(matrix: Flags, children: Ints, steps: int, rng: np.random.Generator) -> Ints:
    """The dendrogram after so many steps. `children` must list each fork before its parent."""
    nodes, children = len(matrix), children.copy()
    members = _bit_rows(np.eye(2 * nodes - 1, nodes, dtype=bool))
    sizes, parents = np.ones(2 * nodes - 1, np.int64), np.zeros(2 * nodes - 1, np.int64)
    for fork, (left, right) in enumerate(children, nodes):
        members[fork], sizes[fork] = members[left] | members[right], sizes[left] + sizes[right]
        parents[[left, right]] = fork
    _metropolis(_bit_rows(matrix), members, sizes, parents, children, steps, rng)
    return children


def _bit_rows(matrix: Flags) -> Ints:
    packed = np.packbits(matrix, axis=1, bitorder="little")
    return np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)]).view("<u8")


@kernel
def _ones(word: int) -> int:
    word -= word >> 1 & 0x5555555555555555
    word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333)
    return ((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56 & 0xFF


@kernel
def _edges_between(rows: Words, members: Words, few: int, many: int) -> int:
    count = 0
    for place in range(rows.shape[1]):
        word = np.int64(members[few, place])
        while word:
            node = 64 * place + _ones((word & -word) - 1)
            for other in range(rows.shape[1]):
                count += _ones(np.int64(rows[node, other] & members[many, other]))
            word &= word - 1
    return count


@kernel
def _log_likelihood(edges: int, pairs: int) -> float:
    if edges == 0 or edges == pairs:
        return 0.0
    return edges * math.log(edges / pairs) + (pairs - edges) * math.log1p(-edges / pairs)


@kernel
def _metropolis(
    rows: Words,
    members: Words,
    sizes: Indices,
    parents: Indices,
    children: Pairs,
    steps: int,
    rng: Generator,
) -> None:
    """A step offers to turn ((s, t), u) into ((s, u), t), at a random fork below the root."""
    nodes = len(rows)
    edges = np.zeros(len(sizes), np.int64)
    for fork in range(nodes, len(sizes)):
        s, t = children[fork - nodes]
        few = s if sizes[s] < sizes[t] else t
        edges[fork] = _edges_between(rows, members, few, s + t - few)
    for _ in range(steps if nodes > 2 else 0):
        fork, side = divmod(2 * nodes + int(rng.random() * 2 * (nodes - 2)), 2)
        parent = parents[fork]
        u_side = int(children[parent - nodes, 0] == fork)
        s, t = children[fork - nodes, 1 - side], children[fork - nodes, side]
        u = children[parent - nodes, u_side]
        # The parent's edges are s's and t's to u, so count from the smallest of the three.
        if sizes[u] <= min(sizes[s], sizes[t]):
            s_to_u = _edges_between(rows, members, u, s)
        elif sizes[s] <= sizes[t]:
            s_to_u = _edges_between(rows, members, s, u)
        else:
            s_to_u = edges[parent] - _edges_between(rows, members, t, u)
        to_t = edges[fork] + edges[parent] - s_to_u
        gain = (
            _log_likelihood(s_to_u, sizes[s] * sizes[u])
            + _log_likelihood(to_t, (sizes[s] + sizes[u]) * sizes[t])
            - _log_likelihood(edges[fork], sizes[s] * sizes[t])
            - _log_likelihood(edges[parent], sizes[fork] * sizes[u])
        )
        if gain >= 0 or rng.random() < math.exp(gain):
            children[fork - nodes, side], children[parent - nodes, u_side] = u, t
            parents[u], parents[t] = fork, parent
            edges[fork], edges[parent], sizes[fork] = s_to_u, to_t, sizes[s] + sizes[u]
            for place in range(rows.shape[1]):
                members[fork, place] = members[s, place] | members[u, place]


def _blocks(children: Ints, epsilon: float) -> Iterator[tuple[Ints, Ints]]:
    """The sets of pairs that each get one density: a fork's two sides, or one subtree twice."""
    nodes = len(children) + 1
    forks = [2 * nodes - 2]
    for fork in forks:
        forks += [child for child in children[fork - nodes] if child >= nodes]
    leaves = {leaf: np.array([leaf]) for leaf in range(nodes)}
    for fork in reversed(forks):
        leaves[fork] = np.concatenate([leaves[child] for child in children[fork - nodes]])
    forks = forks[:1]
    for fork in forks:
        left, right = (leaves[child] for child in children[fork - nodes])
        across, within = len(left) * len(right), math.comb(len(leaves[fork]), 2)
        if epsilon * across <= 1 / FORK_BLUR and epsilon * within <= 1 / SUBTREE_BLUR:
            yield leaves[fork], leaves[fork]
        else:
            yield left, right
            forks += [child for child in children[fork - nodes] if child >= nodes]
