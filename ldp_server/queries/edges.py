"""The number of edges: half the sum of the noisy degrees."""

from __future__ import annotations

import numpy as np

from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.variances import noise_variance
from ldp_server.graphs.pairs import pair_count
from ldp_server.queries.answer import release_of
from ldp_server.queries.totals import counts_question, total_of


def step(setting: Setting, state: State, history: History) -> Outcome:
    question = counts_question(setting, np.zeros(setting.nodes, np.int16))
    if not history:
        return state, [question]
    ends = total_of(history[0][0].counts[:, 0], noise_variance(question), setting.nodes)
    return state, release_of([(ends * 0.5).estimate("edges", pair_count(setting.nodes))], setting)
