"""PrivDPR (Zhang, Hu, Ye and Xu, KDD 2025): embeddings learnt from the PageRank equation.

A network maps each row of a table V to a score, and is trained on pairs from random walks. Only
V's gradient gets noise, and only V is used afterwards. That gradient is scaled to length 1, so
whatever the graph and the network's weights, two of them are at most 2 apart.
"""

import numpy as np
import torch
from scipy.special import softmax

from ldp_client.core.noise import RandomStream
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.graphs.edges import adjacency, degrees_of, simple_edges
from simulator.central import DELTA
from simulator.central.noise import add_gaussian_noise, noise_multiplier
from simulator.central.parts.networks import normal, one_thread

WIDTH, HIDDEN, EPOCHS, RATE = 128, 64, 5, 0.001
WALKS, HOPS, DAMPING = 2, 16, 0.85
NODES_A_DRAW = 16  # in an epoch, a node draws one partner for so many nodes
PAIRS_AN_EDGE = 250


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, rng = setting.nodes, setting.rng
    multiplier = noise_multiplier(setting.epsilon, DELTA, EPOCHS)
    # The walks, and all that comes of them, stay apart from the choices that shape the release.
    walking, degrees = (
        np.random.default_rng(list(stream.substream(0).key)),
        degrees_of(edges, nodes),
    )
    table = normal(rng, 1 / WIDTH, nodes, WIDTH)
    layers = [normal(rng, 1, *shape) for shape in [(WIDTH, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 1)]]
    optimiser = torch.optim.Adam([each.requires_grad_() for each in [table, *layers]], RATE)
    draws = []
    with one_thread():
        for epoch in range(1, EPOCHS + 1):
            optimiser.zero_grad()
            scores = table
            for layer in layers:
                scores = (scores @ layer / (8 * torch.linalg.matrix_norm(layer, 2))).sigmoid()
            pagerank_loss(scores[:, 0], _walk_pairs(edges, nodes, walking), degrees).backward()
            assert table.grad is not None
            gradient = table.grad.numpy().astype(float)
            unit = gradient / (np.linalg.norm(gradient) or 1)
            noisy = add_gaussian_noise(unit, 2, multiplier, stream.substream(epoch))
            table.grad = torch.from_numpy(noisy).float()
            optimiser.step()
            draws.append(_partners(table.detach().numpy(), rng))
    synthetic = _draw_edges(np.hstack(draws), rng)
    return Release(Guarantee(setting.loss, DELTA, Neighbours.PERSON), synthetic)


def pagerank_loss(scores: torch.Tensor, pairs: Ints, degrees: Ints) -> torch.Tensor:
    """The sum over pairs (i, j) of d_j (g (f_i / d_i - f_j / (g d_j)) + (1 - g) / (n d_j))^2."""
    (f_i, f_j), (d_i, d_j) = scores[torch.from_numpy(pairs)], torch.from_numpy(degrees[pairs])
    residuals = DAMPING * f_i / d_i - f_j / d_j + (1 - DAMPING) / (len(scores) * d_j)
    return (d_j * residuals.square()).sum()


def _walk_pairs(edges: Ints, nodes: int, rng: np.random.Generator) -> Ints:
    """Two rows: the start of a walk, and a node that it visits."""
    matrix = adjacency(edges, nodes)
    starts = np.repeat(np.flatnonzero(np.diff(matrix.indptr)), WALKS)
    path = [starts]
    for _ in range(HOPS):
        path.append(matrix.indices[rng.integers(*matrix.indptr[[path[-1], path[-1] + 1]])])
    return np.array([np.tile(starts, HOPS), np.concatenate(path[1:])])


def _partners(table: Floats, rng: np.random.Generator) -> Ints:
    """For each node, draws from the softmax of its row of V V' over the other nodes."""
    logits, count = table @ table.T, len(table) // NODES_A_DRAW + 1
    np.fill_diagonal(logits, -np.inf)
    return np.array([rng.choice(len(row), count, p=softmax(row)) for row in logits])


def _draw_edges(partners: Ints, rng: np.random.Generator) -> Ints:
    """One edge for each node, then more, all in proportion to how often a pair was drawn."""
    nodes, count = partners.shape
    owners, others = np.repeat(np.arange(nodes), count), partners.ravel()
    wanted = len(simple_edges(owners, others)) // PAIRS_AN_EDGE
    firsts = np.arange(nodes) * count + rng.integers(count, size=nodes)
    chosen = np.append(firsts, rng.choice(len(others), max(wanted - nodes, 0), replace=False))
    return simple_edges(owners[chosen], others[chosen])
