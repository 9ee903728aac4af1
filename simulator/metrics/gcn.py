"""A two-layer graph convolutional network (Kipf and Welling, 2017) over node2vec features."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch.nn import functional

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import adjacency, degrees_of
from simulator.metrics.node2vec import DIMENSIONS, node2vec

HIDDEN = 256
DROPOUT = 0.25
LEARNING_RATE = 0.01
EPOCHS = 100
LINK_DIMENSIONS = 64


def embed_for_links(
    edges: Ints,
    nodes: int,
    next_batch: Callable[[], tuple[Ints, Ints]],
    quality: Callable[[Floats], float],
) -> Floats:
    """A vector a node, with a high dot product across edges. A batch is (edges, other pairs)."""

    def loss(vectors: torch.Tensor) -> torch.Tensor:
        linked, unlinked = next_batch()
        first, second = torch.from_numpy(np.concatenate([linked, unlinked])).T
        scores = (vectors.index_select(0, first) * vectors.index_select(0, second)).sum(dim=1)
        truth = torch.arange(len(scores)) < len(linked)
        return functional.binary_cross_entropy_with_logits(scores, truth.float())

    return _train(edges, nodes, LINK_DIMENSIONS, loss, quality)


def class_scores(
    edges: Ints, labels: Ints, taught: Ints, quality: Callable[[Floats], float]
) -> Floats:
    """A score for each node and class, learned from the labels of the `taught` nodes alone."""
    rows, truth = torch.from_numpy(taught), torch.from_numpy(labels[taught])

    def loss(scores: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(scores[rows], truth)

    return _train(edges, len(labels), int(labels.max()) + 1, loss, quality)


def _train(
    edges: Ints,
    nodes: int,
    outputs: int,
    loss: Callable[[torch.Tensor], torch.Tensor],
    quality: Callable[[Floats], float],
) -> Floats:
    """The network's output after the epoch that `quality` rates highest."""
    matrix = adjacency(edges, nodes)
    scale = sp.diags_array((degrees_of(edges, nodes) + 1) ** -0.5)
    smoothing = (scale @ (matrix + sp.eye_array(nodes)) @ scale).tocsr().astype(np.float32)
    inputs = torch.from_numpy(smoothing @ node2vec(matrix))
    with _repeatable():
        first, second = torch.nn.Linear(DIMENSIONS, HIDDEN), torch.nn.Linear(HIDDEN, outputs)
        optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], LEARNING_RATE)

        def output(hidden: torch.Tensor) -> torch.Tensor:
            return _Smooth.apply(hidden @ second.weight.T, smoothing) + second.bias

        hidden = first(inputs).relu()
        best, best_quality = np.empty(0), -np.inf
        for _ in range(EPOCHS):
            optimiser.zero_grad()
            loss(output(functional.dropout(hidden, DROPOUT))).backward()
            optimiser.step()
            hidden = first(inputs).relu()
            current = output(hidden).detach().numpy()
            if (rating := quality(current)) >= best_quality:
                best, best_quality = current, rating
    return best


class _Smooth(torch.autograd.Function):
    """Multiplies by a symmetric sparse matrix, which the gradient then need not transpose."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, matrix: sp.csr_array) -> torch.Tensor:
        context.matrix = matrix
        return torch.from_numpy(matrix @ values.detach().numpy())

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return torch.from_numpy(context.matrix @ gradient.numpy()), None


@contextmanager
def _repeatable() -> Iterator[None]:
    """One thread and a fixed seed, leaving the caller's settings as they were."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    finally:
        torch.set_num_threads(threads)
