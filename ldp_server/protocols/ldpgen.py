"""LDPGen (Qin et al., CCS 2017): count contacts by group, cluster, count again, synthesise.

Both ends report in both rounds, so each answer gets a quarter of the edge's epsilon.
docs/papers.md gives the reasons for each departure from the paper.
"""

from __future__ import annotations

import math
import warnings

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from ldp_client.core.questions import Counts
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.generators.chung_lu import block_graph
from ldp_server.protocols.common import everyone
from ldp_server.protocols.estimates import filled_counts, possible_degrees

FIRST_GROUPS = 2
MOST_GROUPS = 50  # the range for which the paper derives its group count
_KMEANS_SAMPLE = 8192


def step(setting: Setting, state: State, history: History) -> Outcome:
    if len(history) == 2:
        return state, _synthesise(setting, state["groups"], history[0][0], history[1][0])
    if history:
        reports = filled_counts(history[0][0])
        count = _group_count(reports.sum(1).mean(), history[0][0].epsilon)
        groups = _kmeans(reports, count, setting.rng)
    else:
        groups = setting.rng.permutation(setting.nodes) % FIRST_GROUPS
    question = Counts(epsilon=setting.epsilon // 4, asked=everyone(setting.nodes), groups=groups)
    return {"groups": groups}, [question]


def _group_count(mean_degree: float, epsilon: float) -> int:
    """As many groups as leave a typical count no smaller than its noise's standard deviation."""
    return int(np.clip(mean_degree * epsilon / math.sqrt(2), FIRST_GROUPS, MOST_GROUPS))


def _kmeans(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """At most `count` clusters, none empty. Fitting on a sample keeps the time linear."""
    sample = points[rng.permutation(len(points))[:_KMEANS_SAMPLE]]
    count = min(count, len(np.unique(sample, axis=0)))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of an empty cluster
        centres, _ = kmeans2(sample, count, iter=15, minit="++", seed=rng)
    return np.unique(vq(points, centres)[0], return_inverse=True)[1]


def _synthesise(setting: Setting, groups: Ints, first: Answers, second: Answers) -> Release:
    reports = filled_counts(second)
    clusters = _kmeans(reports, reports.shape[1], setting.rng)
    degrees = _degrees(first, second)
    toward = np.maximum(reports @ _overlap(groups, clusters), 0)
    # A member whose counts are all lost in the noise attaches as the whole graph does.
    toward[~toward.any(1)] = np.bincount(clusters, degrees + 1)
    toward *= (degrees / toward.sum(1))[:, None]
    edges = block_graph(clusters, toward, setting.rng)
    return Release(Guarantee(setting.loss), edges, clusters, degrees)


def _overlap(groups: Ints, clusters: Ints) -> Floats:
    """The share of each group that lies in each cluster."""
    shared = np.zeros((groups.max() + 1, clusters.max() + 1))
    np.add.at(shared, (groups, clusters), 1)
    return shared / shared.sum(1, keepdims=True)


def _degrees(*rounds: Answers) -> Floats:
    """Each round's sum of counts, weighted by its precision. Guesses for dropouts weigh little."""
    sums = [filled_counts(answers).sum(1) for answers in rounds]
    precisions = [(answers.answered + 1e-9) / answers.counts.shape[1] for answers in rounds]
    return possible_degrees(np.average(sums, axis=0, weights=precisions))
