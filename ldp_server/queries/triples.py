"""Sums over all triples of members, from their noisy bits, counted 64 at a time.

A pair's link is its bit, rescaled to have the true bit as its mean. Products of distinct pairs'
links are then unbiased (Imola, Murakami and Chaudhuri 2021).
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Matrix, Vector, Words, kernel
from ldp_server.engine.answers import Answers


def sum_triples(answers: Answers) -> tuple[float, Floats, Floats]:
    """Among those who reported: the edges, the triangles and wedges that each is part of, and
    the products of what a pair's link would add to those two counts, summed over pairs."""
    for_stranger, for_contact = answers.chances
    step = 1 / (for_contact - for_stranger)
    zero, bits = -for_stranger * step, _packed(answers)
    ones, others = np.bitwise_count(bits).sum(1, dtype=float), len(bits) - 1
    degrees = others * zero + ones * step
    squares = (others - ones) * zero**2 + ones * (zero + step) ** 2
    at_member = np.stack([np.zeros(len(bits)), (degrees**2 - squares) / 2])
    slopes = _add_pairs(bits, degrees, zero, step, at_member)
    return degrees.sum() / 2, at_member, slopes


def _packed(answers: Answers) -> Ints:
    """The symmetric matrix of bits between those who reported."""
    size, answered, place = len(answers.members), answers.answered, np.cumsum(answers.answered) - 1
    bits = np.zeros((size, size + -size % 64), bool)
    for reporters, subjects in answers.ones_in_parts():
        first, second = place[reporters[answered[subjects]]], place[subjects[answered[subjects]]]
        bits[first, second] = bits[second, first] = True
    return np.packbits(bits, 1, "little").view("<u8")


@intrinsic
def _ones_in(context: Any, word: Any) -> Any:
    """The processor's own count of bits, for which Numba has no function."""
    return types.int64(word), lambda context, builder, signature, words: builder.ctpop(*words)


@kernel
def _add_pairs(bits: Words, degrees: Vector, zero: float, step: float, at_member: Matrix) -> Matrix:
    """Add what each pair closes to its two ends in `at_member`, and return the products."""
    slopes = np.zeros((2, 2))
    for u in range(len(bits)):
        for v in range(u):
            shared = 0
            for word in range(bits.shape[1]):
                shared += _ones_in(bits[u, word] & bits[v, word])  # type: ignore[call-arg]
            link = zero + step * (bits[u, v >> 6] >> np.uint64(v & 63) & np.uint64(1))
            opening = degrees[u] + degrees[v] - 2 * link
            # The sum, over every third member, of the product of its links to u and v.
            closing = step**2 * shared + zero * opening - (len(bits) - 2) * zero**2
            for end in u, v:
                at_member[0, end] += link * closing / 2
                at_member[1, end] += closing
            slopes[0, 0] += closing**2
            slopes[0, 1] += closing * opening
            slopes[1, 1] += opening**2
    slopes[1, 0] = slopes[0, 1]
    return slopes
