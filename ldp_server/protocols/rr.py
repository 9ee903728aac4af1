"""Randomised response. One end reports each pair, and the ones are thinned to the edge count."""

import numpy as np

from ldp_common.arrays import Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import simple_edges
from ldp_server.graphs.pairs import pair_count
from ldp_server.protocols.common import bits_memory, pair_question


def memory(nodes: int, epsilon: int) -> float:
    return bits_memory(pair_count(nodes), epsilon)


def step(setting: Setting, state: State, history: History) -> Outcome:
    if not history:
        return state, [pair_question(setting.nodes, setting.epsilon)]
    return state, Release(Guarantee(setting.loss), _thinned(history[0][0], setting))


def _thinned(answers: Answers, setting: Setting) -> Ints:
    """A random share of the ones among those who answered: as many as they have edges."""
    joined, (for_stranger, for_contact) = answers.answered, answers.chances
    ones = np.array([joined[subjects].sum() for _, subjects in answers.ones_in_parts()])
    spurious = for_stranger * pair_count(int(joined.sum()))
    wanted = (ones.sum() - spurious) / (for_contact - for_stranger)
    share, kept = np.clip(wanted / max(ones.sum(), 1), 0, 1), []
    for reporters, subjects in answers.ones_in_parts():
        count = setting.rng.binomial(len(reporters), share)
        chosen = setting.rng.choice(len(reporters), count, replace=False, shuffle=False)
        kept.append([reporters[chosen], subjects[chosen]])
    return simple_edges(*np.concatenate(kept, axis=1))
