"""Sums over all triples of members, from their noisy bits, counted 64 at a time.

A pair's link is its bit, rescaled to have the true bit as its mean. Products of distinct pairs'
links are then unbiased (Imola, Murakami and Chaudhuri 2021).
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ldp_client.core.questions import Bits
from ldp_common.arrays import Flags
from ldp_server.compiled import Matrix, Vector, Words, kernel
from ldp_server.engine.answers import Answers
from ldp_server.engine.variances import noise_variance
from ldp_server.graphs.pairs import pair_count
from ldp_server.queries.screening import significant


class Triples:
    """Triangles and two-stars, in that order, among the members who are `kept`.

    `at_member` holds those that each member is part of, and `covariance` is that of the noise.
    """

    def __init__(self, answers: Answers, kept: Flags) -> None:
        for_stranger, for_contact = answers.chances
        step, size = 1 / (for_contact - for_stranger), int(kept.sum())
        packed = np.packbits(bit_matrix(answers, kept), 1, "little")
        zero, bits = -for_stranger * step, np.pad(packed, [(0, 0), (0, -packed.shape[1] % 8)])
        ones = np.bitwise_count(bits).sum(1, dtype=float)
        degrees = (size - 1) * zero + ones * step
        squares = (size - 1 - ones) * zero**2 + ones * (zero + step) ** 2
        self.at_member = np.stack([np.zeros(size), (degrees**2 - squares) / 2])
        slopes = _add_pairs(bits.view("<u8"), degrees, zero, step, self.at_member)
        self.counts = self.at_member.sum(1) / 3

        # The error has terms with one, two and three noisy factors.
        noise, pairs = noise_variance(answers.question), pair_count(size)
        edges = float(np.clip(degrees.sum() / 2, 0, pairs))
        third = np.diag([noise**3 * math.comb(size, 3), 0])
        second = noise**2 * (size - 2) * np.array([[edges, edges], [edges, pairs]])
        # The slopes are noisy themselves, which counts the other terms two and three times.
        first = noise * slopes - 2 * second - 3 * third
        deviations = np.sqrt(np.diag(first).clip(0))
        greatest = np.outer(deviations, deviations)
        self.covariance = first.clip(-greatest, greatest) + second + third


def bit_matrix(answers: Answers, kept: Flags) -> Flags:
    """The symmetric matrix of noisy bits between the members who are `kept`."""
    place, bits = np.cumsum(kept) - 1, np.zeros((kept.sum(), kept.sum()), bool)
    for reporters, subjects in answers.ones_in_parts():
        both = kept[reporters] & kept[subjects]
        bits[place[reporters[both]], place[subjects[both]]] = True
    return bits | bits.T


def one_sided(answers: Answers) -> Flags:
    """The members with far more ones in the pairs that they report than in those of the others."""
    members, answered = answers.members, answers.answered
    own, others, found = np.zeros(len(answered)), np.zeros(len(answered)), np.zeros_like(answered)
    if len(members) < 2:
        return found
    for reporters, subjects in answers.ones_in_parts():
        np.add.at(own, reporters[answered[subjects]], 1.0)
        np.add.at(others, subjects, 1.0)
    assert isinstance(answers.question, Bits)
    share = replace(answers.question, scope=answered).windows(members)[1] / (len(members) - 1)
    own, ones = own[members], (own + others)[members]
    variances = ones * share * (1 - share) * (1 - answers.chances[0])
    found[members] = significant((own - share * ones) / np.sqrt(variances + 1))
    return found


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
