"""Small estimators that the published methods share."""

import math

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.engine.answers import Answers


def norm_sub(noisy: Floats | Ints) -> Floats:
    """The nearest values that are not negative and have the same sum.

    Clamping alone would keep all the upward noise, and inflate the sum by it.
    """
    return np.maximum(noisy - norm_shift(noisy), 0)


def norm_shift(noisy: Floats | Ints) -> float:
    """What `norm_sub` takes from each value before it clamps. Infinite if nothing is left."""
    total = noisy.sum()
    if total <= 0:
        return math.inf
    values, repeats = np.unique(noisy, return_counts=True)
    return ((np.cumsum((values * repeats)[::-1]) - total) / np.cumsum(repeats[::-1])).max()


def filled_counts(answers: Answers) -> Floats:
    """A row of counts for every member. Those who dropped out get the mean of the others."""
    mean = answers.counts.sum(0) / max(len(answers.members), 1)
    rows = np.tile(mean, (len(answers.answered), 1))
    rows[answers.members] = answers.counts
    return rows


def possible_degrees(noisy: Floats) -> Floats:
    """Noisy degrees, brought within what a simple graph allows."""
    return np.minimum(norm_sub(noisy), len(noisy) - 1)


def reported_degrees(answers: Answers) -> Floats:
    """Every member's degree, from the answers to a question with one group."""
    return possible_degrees(filled_counts(answers)[:, 0])


def degree_levels(degrees: Floats, count: int) -> tuple[Ints, Floats]:
    """Each member's level, of at most `count` on a log scale, and each level's mean degree."""
    scale = np.log1p(degrees)
    steps = np.round(scale * (count - 1) / max(scale.max(), 1))
    levels = np.unique(steps, return_inverse=True)[1]
    return levels, np.bincount(levels, degrees) / np.bincount(levels)
