"""The accountant against a loss worked out pair by pair."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings

from ldp_client.core.accounting import MAX_CLASSES, Accountant
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Plan, owned_span
from ldp_common.errors import MalformedError
from tests.core.helpers import bits, counts, covers, owns, plan_of
from tests.core.strategies import question_lists, quick


@pytest.mark.parametrize("nodes", range(2, 12))
def test_every_pair_has_one_owner(nodes):
    span = owned_span(np.arange(nodes), nodes)
    for u, v in itertools.permutations(range(nodes), 2):
        assert ((v - u) % nodes <= span[u]) == owns(u, v, nodes) != owns(v, u, nodes)


@settings(quick, max_examples=300)
@given(question_lists(most_nodes=8))
def test_the_accountant_matches_brute_force(questions):
    nodes = len(questions[0].asked)
    accountant = Accountant.empty(nodes)
    for part in questions[:2], questions[2:]:
        accountant = accountant.after(Plan("s", 1, tuple(part)))
    pairs = list(itertools.permutations(range(nodes), 2))
    told = {pair: sum(q.epsilon for q in questions if covers(q, *pair)) for pair in pairs}
    for u, v in pairs:
        table = accountant.owned if owns(u, v, nodes) else accountant.unowned
        assert table[accountant.classes[u], accountant.classes[v]] == told[u, v]

    # A class does not say who owns a pair, so the maxima assume the costlier end.
    as_owner = {
        (u, v): sum(q.epsilon for q in questions if q.asked[u] and q.scope[v]) for u, v in pairs
    }
    for member in range(nodes):
        own = [pair for pair in pairs if pair[0] == member]
        loss = accountant.device_loss(np.array([member]))
        assert max(map(told.get, own)) <= loss == max(map(as_owner.get, own))
    worst = max(told[u, v] + told[v, u] for u, v in pairs)
    assert accountant.edge_loss() >= worst
    if not any(question.oriented for question in questions):
        assert accountant.edge_loss() == worst


@pytest.mark.parametrize(
    ("questions", "device", "edge"),
    [
        ([bits(6)], 1, 2),
        ([bits(6, oriented=True)], 1, 1),
        ([bits(6, oriented=True), counts([0] * 6)], 2, 3),
        ([bits(6, scope=[0, 1, 2]), bits(6, scope=[3, 4, 5])], 1, 2),
        ([bits(6, scope=[0, 1, 2]), bits(6, scope=[2, 3, 4])], 2, 3),
        (
            [
                bits(6, asked=[0, 1], scope=[2, 3]),
                bits(6, asked=[0, 1], scope=[0, 1], oriented=True),
            ],
            1,
            1,
        ),
        ([bits(6, asked=[0], scope=[0])], 0, 0),
    ],
)
def test_losses_add_only_where_scopes_overlap(questions, device, edge):
    accountant = Accountant.empty(6).after(plan_of(*questions))
    assert (accountant.device_loss(), accountant.edge_loss()) == (device * UNIT, edge * UNIT)


def test_a_roster_cut_too_finely_is_refused():
    nodes = 2 * MAX_CLASSES
    digits = range(MAX_CLASSES.bit_length())
    halves = [bits(nodes, 1, scope=np.flatnonzero(np.arange(nodes) >> d & 1)) for d in digits]
    accountant = Accountant.empty(nodes).after(plan_of(*halves[:-1]))
    with pytest.raises(MalformedError, match="parts"):
        accountant.after(plan_of(halves[-1]))
