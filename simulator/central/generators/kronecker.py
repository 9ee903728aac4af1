"""Stochastic Kronecker graphs from an initiator [[a, b], [b, c]], fitted by moments.

A node is a string of bits, and a pair's chance is the product of the initiator's cells over their
digits. A graph of n nodes is a random n of the strings that are just long enough.
"""

import math

import numpy as np
from scipy.optimize import least_squares
from scipy.special import binom

from ldp_common.arrays import Floats, Ints
from ldp_server.graphs.edges import simple_edges

# Three numbers cannot fit four moments, and the size matters most.
_MOMENT_WEIGHTS = np.array([10, 1, 1, 1])
_STARTS = [0.9, 0.6, 0.3], [0.9, 0.2, 0.8]
_SUREST = 0.999


def expected_moments(initiator: Floats, nodes: int) -> Floats:
    """The edges, two-stars, three-stars and triangles (after Gleich and Owen 2012)."""
    (a, b, c), digits = initiator, (nodes - 1).bit_length()
    ones = np.arange(digits + 1)
    zeros, strings = digits - ones, binom(digits, ones)
    # For a node with so many ones: its pairs' chances, their squares and their cubes, summed.
    first, second, third = (
        (a**k + b**k) ** zeros * (b**k + c**k) ** ones - (a**zeros * c**ones) ** k
        for k in (1, 2, 3)
    )
    stars = [first / 2, (first**2 - second) / 2, (first**3 - 3 * first * second + 2 * third) / 6]
    walks = (a**3 + 3 * b**2 * (a + c) + c**3) ** digits + 2 * (a**3 + c**3) ** digits
    triangles = (walks - 3 * (a**3 + b**2 * (a + c) + c**3) ** digits) / 6
    all_kept = np.cumprod((nodes - np.arange(4)) / np.maximum(2**digits - np.arange(4), 1))
    return np.maximum(np.append(stars @ strings, triangles) * all_kept[[1, 2, 3, 2]], 0)


def fit_initiator(moments: Floats, nodes: int) -> Floats:
    """The (a, b, c) whose expected moments are nearest to these, in ratio."""

    def misfit(initiator: Floats) -> Floats:
        return _MOMENT_WEIGHTS * (np.log1p(expected_moments(initiator, nodes)) - np.log1p(moments))

    fits = [least_squares(misfit, start, bounds=(0, 1), max_nfev=30) for start in _STARTS]
    return min(fits, key=lambda fit: fit.cost).x


def kronecker(initiator: Floats, nodes: int, rng: np.random.Generator) -> Ints:
    """In O(edges): pairs whose digits agree and differ equally often are drawn together."""
    (a, b, c), digits = initiator, (nodes - 1).bit_length()
    values, found = 1 << np.arange(digits), []
    for differing in range(1, digits + 1):
        for ones in range(digits - differing + 1):
            zeros = digits - differing - ones
            pairs = math.comb(digits, differing) * math.comb(zeros + ones, ones) << differing - 1
            chance = min(a**zeros * b**differing * c**ones, _SUREST)
            # At this rate, a pair is hit at least once with its own chance.
            hits = rng.poisson(-math.log1p(-chance) * pairs)
            pattern = np.repeat(np.arange(3, dtype=np.int8), [zeros, ones, differing])
            patterns = rng.permuted(np.tile(pattern, (hits, 1)), axis=1)
            flips = (patterns == 2) @ values
            one = (patterns == 1) @ values | flips & rng.integers(1 << digits, size=hits)
            found.append(np.column_stack([one, one ^ flips]))
    ends = rng.permutation(1 << digits)[np.concatenate(found)]
    return simple_edges(*ends[ends.max(1) < nodes].T)
