"""Node features by node2vec (Grover and Leskovec, 2016), with unbiased walks (p = q = 1)."""

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Floats
from ldp_server.compiled import Generator, Indices, Singles, Unsigned, kernel
from ldp_server.graphs.edges import rows_of

DIMENSIONS = 128
WALKS_PER_NODE = 10
WALK_LENGTH = 80
WINDOW = 10
NEGATIVES = 5
LEARNING_RATE = 0.025


def node2vec(matrix: sp.csr_array) -> Floats:
    """One row a node, centred and of unit variance overall; zeros for an isolated node."""
    rng, lists = np.random.default_rng(0), rows_of(matrix)
    degrees = lists.sizes
    linked = np.flatnonzero(degrees)
    features = np.zeros((len(degrees), DIMENSIONS), np.float32)
    if len(linked):
        features[linked] = (rng.random((len(linked), DIMENSIONS)) - 0.5) / DIMENSIONS
        starts = rng.permutation(np.repeat(linked, WALKS_PER_NODE))
        # Walks visit a node in proportion to its degree; word2vec flattens that for negatives.
        noise = np.repeat(np.arange(len(degrees)), np.rint(4 * degrees**0.75).astype(np.int64))
        _skip_gram(lists.offsets, lists.values, starts, noise, features, rng)
        features[linked] -= features[linked].mean(axis=0)
        features /= features[linked].std()
    return features


@kernel
def _skip_gram(
    offsets: Indices,
    neighbours: Unsigned,
    starts: Indices,
    noise: Indices,
    features: Singles,
    rng: Generator,
) -> None:
    """One pass of gradient descent with negative sampling, over one walk from each start."""
    contexts = np.zeros_like(features)
    walk, targets = np.empty(WALK_LENGTH, np.uint32), np.empty(1 + NEGATIVES, np.uint32)
    steps = np.empty(1 + NEGATIVES, np.float32)
    for done in range(len(starts)):
        rate = LEARNING_RATE * (1 - done / len(starts))
        node = starts[done]
        for place in range(WALK_LENGTH):
            walk[place] = node
            degree = offsets[node + 1] - offsets[node]
            node = neighbours[offsets[node] + int(rng.random() * degree)]
        for place in range(WALK_LENGTH):
            # A window shares its negatives, which keeps them in the processor's cache.
            targets[0] = walk[place]
            for slot in range(1, 1 + NEGATIVES):
                targets[slot] = noise[int(rng.random() * len(noise))]
            reach = 1 + int(rng.random() * WINDOW)
            for near in range(max(place - reach, 0), min(place + reach + 1, WALK_LENGTH)):
                if near == place:
                    continue
                node = walk[near]
                for slot in range(1 + NEGATIVES):
                    target, dot = targets[slot], np.float32(0)
                    for axis in range(DIMENSIONS):
                        dot += features[node, axis] * contexts[target, axis]
                    steps[slot] = dot
                for slot in range(1 + NEGATIVES):
                    belief = 1 / (1 + np.exp(min(-steps[slot], np.float32(30))))
                    steps[slot] = rate * ((slot == 0) - belief)
                for slot in range(1 + NEGATIVES):
                    target, step = targets[slot], steps[slot]
                    for axis in range(DIMENSIONS):
                        feature, context = features[node, axis], contexts[target, axis]
                        contexts[target, axis] = context + step * feature
                        features[node, axis] = feature + step * context
