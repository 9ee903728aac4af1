"""k-means in NumPy. Centres are fitted on a sample, so the time is linear in the points."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints

_SAMPLE = 8192
_ITERATIONS = 15


def kmeans(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """A label for each point: at most `count` clusters, numbered from 0, none of them empty."""
    sample = points[rng.permutation(len(points))[:_SAMPLE]]
    centres = _spread_centres(sample, count, rng)
    for _ in range(_ITERATIONS):
        labels = _nearest(sample, centres)
        sizes = np.bincount(labels)
        sums = np.column_stack([np.bincount(labels, column) for column in sample.T])
        centres = sums[sizes > 0] / sizes[sizes > 0, None]
    parts = np.split(points, range(_SAMPLE, len(points), _SAMPLE))
    labels = np.concatenate([_nearest(part, centres) for part in parts])
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def _spread_centres(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """k-means++: each centre is drawn by its squared distance from those before it."""
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        distances = np.minimum(distances, np.square(points - points[chosen[-1]]).sum(1))
        if not distances.any():
            break
        chosen.append(rng.choice(len(points), p=distances / distances.sum()))
    return points[chosen]


def _nearest(points: Floats, centres: Floats) -> Ints:
    return (points @ centres.T - np.square(centres).sum(1) / 2).argmax(1)
