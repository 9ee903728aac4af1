"""LDPGen (Qin et al., CCS 2017): count contacts by group, cluster, count again, synthesise.

Both ends report in both rounds, so each answer gets a quarter of the edge's epsilon.
docs/papers.md gives the reasons for each departure from the paper.
"""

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
from ldp_server.protocols.common import everyone, members_of
from ldp_server.protocols.estimates import filled_counts, possible_degrees

FIRST_GROUPS = 2
MOST_GROUPS = 50  # the range for which the paper derives its group count
_KMEANS_SAMPLE = 8192


def step(setting: Setting, state: State, history: History) -> Outcome:
    nodes, rng = setting.nodes, setting.rng
    members = np.flatnonzero(members_of(setting))
    if not len(members):
        return state, Release(Guarantee(setting.loss), np.empty((0, 2), np.int64))
    if len(history) == 2:
        return state, _synthesise(setting, members, history[0][0], history[1][0])
    if history:
        reports, groups = filled_counts(history[0][0])[members], np.zeros(nodes, np.int64)
        count = _group_count(float(reports.sum(1).mean()), history[0][0].epsilon)
        groups[members] = _kmeans(reports, count, rng)
    else:
        groups = rng.permutation(nodes) % FIRST_GROUPS
    return state, [Counts(epsilon=setting.epsilon // 4, asked=everyone(nodes), groups=groups)]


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


def _synthesise(setting: Setting, members: Ints, first: Answers, second: Answers) -> Release:
    """A block model of `members`, who are those that joined."""
    reports = filled_counts(second)[members]
    clusters = _kmeans(reports, reports.shape[1], setting.rng)
    degrees = _degrees(members, first, second)
    shared = np.zeros((reports.shape[1], clusters.max() + 1))
    np.add.at(shared, (second.question.groups[members], clusters), 1)
    # A count toward a group is spread over the clusters as that group's members are.
    toward = np.maximum(reports @ (shared / shared.sum(1, keepdims=True).clip(1)), 0)
    # A member whose counts are all lost in the noise attaches as the whole graph does.
    toward[~toward.any(1)] = np.bincount(clusters, degrees + 1)
    toward *= (degrees / toward.sum(1))[:, None]
    edges = members[block_graph(clusters, toward, setting.rng)]
    all_clusters, all_degrees = np.zeros(setting.nodes, np.int64), np.zeros(setting.nodes)
    all_clusters[members], all_degrees[members] = clusters, degrees
    return Release(Guarantee(setting.loss), edges, all_clusters, all_degrees)


def _degrees(members: Ints, *rounds: Answers) -> Floats:
    """Each member's contacts among `members`: the rounds' sums, weighted by their precision."""
    sums = [
        filled_counts(each).sum(1) * len(members) / each.question.scope.sum() for each in rounds
    ]
    precisions = [(each.answered + 1e-9) / each.counts.shape[1] for each in rounds]
    return possible_degrees(np.average(sums, axis=0, weights=precisions)[members])
