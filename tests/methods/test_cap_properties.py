"""A capped cascade ends within its cap and covers no pair twice, whoever misses which round."""

from dataclasses import replace

import numpy as np
import pytest

from ldp_client.core.questions import Counts, owned_span
from ldp_common.errors import InputError
from simulator.runs.options import RunOptions
from simulator.social import social_graph
from tests.methods.helpers import study_of
from tests.methods.test_download_cap import least_cap


def times_covered(plans, nodes):
    members = np.arange(nodes)
    ahead = (members - members[:, None]) % nodes
    owned, times = ahead <= owned_span(members, nodes)[:, None], np.zeros((nodes, nodes), int)
    for question in (question for plan in plans for question in plan.questions):
        if isinstance(question, Counts) and not question.sparse:
            continue  # the check has a budget of its own
        reached = (ahead > 0) & (owned | (not question.oriented))
        times += np.outer(question.asked, question.scope) & reached
    return times + times.T


@pytest.mark.parametrize("epsilon", [0.001, 1, 4, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_members_may_miss_any_round_and_come_back(epsilon, seed):
    rng, graph = np.random.default_rng(seed), social_graph(900, seed, mean_degree=10)
    cap = least_cap("cascade", graph.nodes) + 500 * seed
    engine, population = study_of("cascade", graph, epsilon, seed, cap=cap)
    [batch] = population.batches(graph.nodes)
    engine.advance()
    while engine.release is None:
        reports = batch.answer(engine.rounds[-1].plan)
        present = rng.random(len(reports.members)) >= rng.choice([0, 0.1, 0.5])
        if present.any():
            engine.receive(reports.take(np.flatnonzero(present)))
        engine.advance()
    assert times_covered([past.plan for past in engine.rounds[2:]], graph.nodes).max() <= 1
    assert sum(len(past.encoded) * past.plan.asked for past in engine.rounds).max() < cap


def test_a_large_cap_is_read_again_from_its_bytes():
    assert replace(RunOptions(max_download="10GB"), epsilon=1).max_download == 10**10


def test_a_cap_that_the_terms_cannot_hold_is_refused():
    with pytest.raises(InputError, match="a download cap is a size"):
        RunOptions(max_download="99999999999GB")
