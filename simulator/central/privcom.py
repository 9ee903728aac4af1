"""PrivCom (Zhang, Ni and Fu 2020): the Katz matrix's leading eigenvectors by a noisy Oja method.

The Katz matrix is H = sum of (A / 4n)^l for l = 1 to 5. Rewriting one person's edges changes A by
at most sqrt(2n) in Frobenius norm, and no A has a spectral norm above n. So A^l changes by at most
l n^(l - 1) sqrt(2n), and H by at most sqrt(2n) / 4n times the sum of l / 4^(l - 1), under 16/9.
H's sorted eigenvalues move no further than that (Hoffman and Wielandt), nor does H V for
orthonormal V. These get three quarters of epsilon and all of delta. The rest counts the edges.
"""

import math

import numpy as np
import scipy.sparse as sp

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.edges import adjacency
from ldp_server.graphs.pairs import numbered_pairs, pair_count
from simulator.central import DELTA
from simulator.central.noise import add_gaussian_noise, add_noise, noise_multiplier
from simulator.central.parts.projection import in_public_order, private_bound, project

HOPS, STEPS, MOST_VECTORS = 5, 10, 64
_LEAST_VALUE = 0.01  # of the greatest; centring leaves one near zero, which must not be inverted


def katz_times(matrix: sp.csr_array, vectors: Floats) -> Floats:
    """H V, in units of H's sensitivity."""
    nodes, total = len(vectors), np.zeros_like(vectors)
    for _ in range(HOPS):
        total = matrix @ (vectors + total) / (4 * nodes)
    return total / _sensitivity(nodes)


def katz_eigenvalues(matrix: sp.csr_array) -> Floats:
    """H's, descending, in units of its sensitivity. An iterative solver could miss some."""
    nodes = matrix.shape[0]
    scaled = np.linalg.eigvalsh(matrix.toarray().astype(float))[::-1] / (4 * nodes)
    return np.polyval([1] * HOPS + [0], scaled) / _sensitivity(nodes)


def _sensitivity(nodes: int) -> float:
    return 16 / 9 * math.sqrt(2 * nodes) / (4 * nodes)


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, eighth = setting.nodes, setting.epsilon // 8
    matrix, rank = adjacency(edges, nodes), min(max(nodes // 8, 1), MOST_VECTORS)
    multiplier = noise_multiplier(6 * eighth, DELTA, 1 + STEPS)
    values = add_gaussian_noise(katz_eigenvalues(matrix)[:rank], 1, multiplier, stream.substream(0))
    vectors = np.linalg.qr(setting.rng.standard_normal((nodes, rank))).Q
    for step in range(1, STEPS + 1):
        noisy = add_gaussian_noise(
            katz_times(matrix, vectors), 1, multiplier, stream.substream(step)
        )
        vectors = np.linalg.qr(vectors + noisy).Q

    # The pseudo-inverse of the centred matrix, times -2, is read as a Laplacian.
    basis, factor = np.linalg.qr(vectors - vectors.mean(0))
    inverse = np.linalg.pinv(factor * values.clip(0) @ factor.T, rtol=_LEAST_VALUE)
    weights = (basis @ inverse @ basis.T)[~np.tri(nodes, dtype=bool)]
    count = _edge_count(edges, nodes, eighth, stream.substream(STEPS + 1))
    heaviest = np.sort(np.argpartition(-weights, max(count - 1, 0))[:count])
    guarantee = Guarantee(setting.loss, DELTA, Neighbours.PERSON)
    return Release(guarantee, numbered_pairs(heaviest, nodes))


def _edge_count(edges: Ints, nodes: int, epsilon: int, stream: RandomStream) -> int:
    """A degree bound, and then the edges within it, get `epsilon` each."""
    ordered = in_public_order(edges, stream.substream(0))
    bound = private_bound(ordered, nodes, epsilon, stream.substream(1))
    count = np.array(len(project(ordered, np.full(nodes, bound))))
    return int(add_noise(count, epsilon, stream.substream(2), bound).clip(0, pair_count(nodes)))
