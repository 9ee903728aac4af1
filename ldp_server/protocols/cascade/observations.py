"""Answers about pairs in one form: a table of cells, and the channel that gives their noise."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Concatenate
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ldp_client.core.questions import Bits, Counts
from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History
from ldp_server.graphs.edges import adjacency, rows_of, simple_edges
from ldp_server.protocols.cascade.likelihood import Channel, bit_channel, count_channel


@dataclass(frozen=True, eq=False)
class Observation:
    """Row `i` of `columns` holds those in which `members[i]` gave a positive answer, and `values`
    runs alongside. Each member has a weight, and each column a volume and a label."""

    members: Ints
    weights: Floats
    columns: Rows
    values: Ints
    volumes: Floats
    labels: Ints
    channel: Channel
    symmetric: bool = False  # each answer is in the rows of both ends

    def totals(self) -> Floats:
        """An unbiased count of each member's contacts in all the columns."""
        rows = self.columns.row_of_value
        gains = np.bincount(rows, self.channel.gains[self.values], len(self.members))
        return gains + self.channel.zero * (len(self.volumes) - self.symmetric)

    def column_totals(self) -> Floats:
        """An unbiased count of each column's contacts among all the members."""
        gains = np.bincount(self.columns.values, self.channel.gains[self.values], len(self.volumes))
        return gains + self.channel.zero * len(self.members)


@dataclass(frozen=True, eq=False)
class Core:
    """Members of whom every pair has one randomised bit. `ones` indexes into them."""

    members: Ints
    ones: Ints
    epsilon: float

    @property
    def flip(self) -> float:
        return float(1 / (1 + np.exp(self.epsilon)))

    @property
    def false_ones(self) -> float:
        return self.flip * len(self.members) * (len(self.members) - 1) / 2

    @property
    def edge_count(self) -> float:
        return (len(self.ones) - self.false_ones) / (1 - 2 * self.flip)

    @functools.cached_property
    def neighbours(self) -> Rows:
        return rows_of(adjacency(self.ones, len(self.members)))

    def observation(self, weights: Floats, blocks: Ints) -> Observation:
        """Over the core's own indices. Every member is a column, labelled by its block."""
        rows, ones = np.arange(len(weights)), np.ones(len(self.neighbours.values), np.uint16)
        channel = bit_channel(self.epsilon)
        return Observation(rows, weights, self.neighbours, ones, weights, blocks, channel, True)


def _once[**P, T](
    read: Callable[Concatenate[Answers, P], T],
) -> Callable[Concatenate[Answers, P], T]:
    """Every step needs all earlier answers again, so each is read once while the engine has it."""
    known: WeakKeyDictionary[Answers, T] = WeakKeyDictionary()

    @functools.wraps(read)
    def cached(answers: Answers, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if answers not in known:
            known[answers] = read(answers, *args, **kwargs)
        return known[answers]

    return cached


def pair_answers(history: History, rounds_before: int = 2) -> Iterator[Answers]:
    """All that were answered after so many rounds. The first two ask for degrees."""
    return (each for answers in history[rounds_before:] for each in answers if len(each.members))


def cores_in(history: History, hubs: Ints) -> list[Core]:
    """The oriented bits, except those among hubs."""
    return [
        core_of(answers)
        for answers in pair_answers(history)
        if isinstance(question := answers.question, Bits)
        and question.oriented
        and len(answers.members) > 1
        and not question.scope[hubs].any()
    ]


@_once
def core_of(answers: Answers) -> Core:
    """Those who did not answer are left out, since half of their pairs have no bit."""
    pairs = np.array(answers.ones())
    places = np.searchsorted(answers.members, pairs[:, answers.answered[pairs[1]]])
    return Core(answers.members, simple_edges(*places), answers.epsilon)


def count_observation(answers: Answers, weights: Floats, labels: Ints) -> Observation:
    """A column has the label that most of its members have in `labels`."""
    volumes, examples = _columns(answers, weights, labels)
    members, channel = answers.members, count_channel(answers.epsilon)
    cells = answers.positive_counts
    return Observation(
        members, weights[members], *cells, volumes, labels[examples].clip(0), channel
    )


@_once
def _columns(answers: Answers, weights: Floats, labels: Ints) -> tuple[Floats, Ints]:
    """Each group's volume, and a member that has its label."""
    question = answers.question
    assert isinstance(question, Counts)
    scope = np.flatnonzero(question.scope)
    groups, width = question.groups[scope], len(question.group_sizes)
    votes = sp.csr_array((np.ones(len(scope)), (groups, labels[scope] + 1)))
    typical = labels[scope] + 1 == votes.argmax(axis=1)[groups]
    examples = np.zeros(width, np.int64)
    examples[groups[typical]] = scope[typical]
    return np.bincount(groups, weights[scope], width) / (1 + question.oriented), examples


def hub_observations(
    history: History, hubs: Ints, weights: Floats, first_label: int
) -> Iterator[Observation]:
    """What the other members said of the hubs, each of which is a column with its own label.

    A hub often knows a whole community, whatever its members' degrees, so all get one weight.
    """
    for answers in pair_answers(history) if len(hubs) else ():
        question = answers.question
        if isinstance(question, Bits) and not question.oriented and question.scope[hubs].any():
            listed = np.flatnonzero(question.scope[hubs])
            ones = _ones_matrix(answers)
            if len(listed) < ones.shape[1]:
                ones = ones[:, np.searchsorted(question.listed, hubs[listed])]
            yield Observation(
                answers.members,
                np.full(len(answers.members), weights.mean()),
                rows_of(ones),
                np.ones(ones.nnz, np.uint16),
                weights[hubs[listed]],
                first_label + listed,
                bit_channel(answers.epsilon),
            )


@_once
def _ones_matrix(answers: Answers) -> sp.csr_array:
    assert isinstance(answers.question, Bits)
    listed, (reporters, subjects) = answers.question.listed, answers.ones()
    places = np.searchsorted(answers.members, reporters), np.searchsorted(listed, subjects)
    shape = len(answers.members), len(listed)
    return sp.csr_array((np.ones(len(subjects), bool), places), shape=shape)
