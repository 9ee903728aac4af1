"""Answers about pairs, laid out for inference. Every answer must carry the same epsilon."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ldp_client.core.questions import owned_span, refine
from ldp_common.arrays import Flags, Floats, Ints, Rows, offsets_of, ranges
from ldp_server.engine.answers import Answers
from ldp_server.graphs.edges import adjacency, rows_of, simple_edges
from ldp_server.graphs.triangles import Hints

_HIGHEST_COUNT = 2047  # bounds the tables, and a count this high has made its point


@dataclass(frozen=True, eq=False)
class BitEvidence:
    """Randomised-response bits, of which each pair has at most one."""

    flip: float
    ones: Ints
    neighbours: Rows
    cohorts: Ints
    # The share of the pairs between two cohorts that have a bit.
    coverage: Floats

    @classmethod
    @functools.lru_cache(maxsize=1)  # every wave needs the same bits again
    def of(cls, answers: tuple[Answers, ...], nodes: int, flip: float) -> BitEvidence:
        cohorts, examples = _alike((2 * a.answered + a.question.scope for a in answers), nodes)
        coverage = np.zeros((len(examples), len(examples)))
        pairs = [np.zeros((2, 0), np.int64)]
        for answer in answers:
            told = np.outer(answer.answered[examples], answer.question.scope[examples])
            coverage += told / (2 if answer.question.oriented else 1)
            pairs.append(np.array(answer.ones()))
        ones = simple_edges(*np.concatenate(pairs, axis=1))
        return cls(flip, ones, rows_of(adjacency(ones, nodes)), cohorts, coverage + coverage.T)

    def covered(self, pairs: Ints) -> Flags:
        """Which of these pairs are sure to have a bit."""
        return self.coverage[self.cohorts[pairs[:, 0]], self.cohorts[pairs[:, 1]]] == 1

    @property
    def weight(self) -> float:
        """What one bit adds to the log-odds of an edge, or takes away."""
        return float(np.log((1 - self.flip) / self.flip))

    @property
    def hints(self) -> Hints:
        return Hints(self.neighbours, self.weight, self.cohorts, self.weight * (self.coverage == 1))


@dataclass(frozen=True, eq=False)
class CountEvidence:
    """Noisy counts. A column is one group of one question; a cell is one member's count of it."""

    epsilon: float
    # Row `u` holds the columns of `u`'s cells; `values` runs alongside.
    columns: Rows
    values: Ints
    # Members that every question grouped alike form a class. `shares[column, class]` is the
    # part of the class that an answer counts in the column.
    classes: Ints
    shares: sp.csr_array

    @classmethod
    def of(cls, answers: Sequence[Answers], nodes: int, epsilon: float) -> CountEvidence:
        classes, examples = _alike((a.question.groups + 1 for a in answers), nodes)
        sizes = np.zeros(nodes, np.int64)
        for answer in answers:
            sizes[answer.members] += answer.counts.shape[1]
        offsets = offsets_of(sizes)
        columns, values = np.empty((2, offsets[-1]), np.uint32)
        cursors, first, shares = offsets[:-1].copy(), 0, [np.zeros((0, len(examples)))]
        for answer in answers:
            count, width = answer.counts.shape
            cells = ranges(cursors[answer.members], np.full(count, width))
            columns[cells] = np.tile(first + np.arange(width), count)
            # Every noisy count up to 0 favours the same true counts in the same proportions.
            values[cells] = np.clip(answer.counts.ravel(), 0, _HIGHEST_COUNT)
            cursors[answer.members] += width
            first += width
            grouped = answer.question.groups[examples] == np.arange(width)[:, None]
            shares.append(grouped / (2 if answer.question.oriented else 1))
        return cls(
            epsilon, Rows(columns, offsets), values, classes, sp.csr_array(np.vstack(shares))
        )


@dataclass(frozen=True, eq=False)
class HubEvidence:
    """`signs[u, h]` is the bit on `u`'s pair with `hubs[h]`: 1, -1, or 0 if there is none."""

    hubs: Ints
    signs: Ints

    @classmethod
    def of(cls, answers: Sequence[Answers], hubs: Ints, nodes: int) -> HubEvidence:
        signs, columns = np.zeros((nodes, len(hubs)), np.int8), np.full(nodes, -1)
        columns[hubs] = np.arange(len(hubs))
        for answer in answers:
            told, seen = np.flatnonzero(answer.answered), np.flatnonzero(answer.question.scope)
            signs[told] -= _covers(answer, told[:, None], hubs)
            signs[seen] -= _covers(answer, hubs, seen[:, None])
            for member, other in itertools.permutations(answer.ones()):
                to_hub = columns[other] >= 0
                signs[member[to_hub], columns[other[to_hub]]] = 1
        return cls(hubs, signs)


@dataclass(frozen=True, eq=False)
class Evidence:
    bits: BitEvidence
    counts: CountEvidence
    hubs: HubEvidence


def _covers(answer: Answers, reporters: Ints, subjects: Ints) -> Flags:
    question, nodes = answer.question, len(answer.answered)
    covered = answer.answered[reporters] & question.scope[subjects] & (reporters != subjects)
    if question.oriented:
        covered &= (subjects - reporters) % nodes <= owned_span(reporters, nodes)
    return covered


def _alike(labellings: Iterable[Ints], nodes: int) -> tuple[Ints, Ints]:
    """The classes of members that every labelling treats alike, and one member of each."""
    classes: Ints = np.zeros(nodes, np.int64)
    examples = classes[:1]
    for labels in labellings:
        classes, examples = refine(classes, labels)
    return classes, examples
