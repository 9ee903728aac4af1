"""What the curator counts of a graph's attributes. cascade's own code turns that into a release."""

from __future__ import annotations

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.labels import randomised_labels
from ldp_client.core.noise import RandomStream, decay
from ldp_common.arrays import Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.variances import count_variance
from ldp_server.protocols.cascade.direction import ArcDegrees, end_epsilon
from ldp_server.protocols.cascade.labels import LabelTable, group_count, public_groups, truthfulness
from simulator.central.contract import Labels
from simulator.central.curator.noisy_counts import noisy_ends
from simulator.central.noise import add_noise

_TABLE_ERROR = 0.008  # the standard error of the table's total, as a share of it
_MOST_FOR_TABLE = 0.25
_ARC_SHARE = 0.8  # of a local study's, since the curator's study asks for plain degrees as well
_MUTUAL_NEED = 600  # epsilon times the edges, for reciprocity to about 0.005


def label_table(
    setting: Setting, edges: Ints, size: int, private: Labels | None, stream: RandomStream
) -> tuple[LabelTable, int]:
    """The table, and what it costs an edge. `size` is a public count of the edges.

    Private labels are randomised first, as a device would. A table of the true ones could change
    by a member's whole degree with one label.
    """
    attributes, count = setting.attributes, group_count(setting.attributes)
    if private is None:
        groups = public_groups(attributes)
    else:
        members, epsilon = np.arange(setting.nodes), attributes.label_epsilon
        groups = randomised_labels(private.values, count, epsilon, members, stream.substream(0))
    truthful = truthfulness(attributes)
    need = UNIT * count / (_TABLE_ERROR * size * truthful**2)
    cost = max(int(min(need, _MOST_FOR_TABLE * setting.epsilon)), 1)
    ends = noisy_ends(edges, groups, count, cost, stream.substream(1))
    variance = count_variance(float(decay(cost))) * (1 + 3 * np.eye(count))
    return LabelTable(groups, ends.astype(float), variance, truthful), cost


def arc_degrees(
    setting: Setting, arcs: Ints, edges: Ints, size: int, stream: RandomStream
) -> tuple[ArcDegrees, int]:
    """The degrees, and their cost. An arc moves two of them, and the count of mutual pairs."""
    nodes, epsilon = setting.nodes, setting.epsilon
    per_end = end_epsilon(int(_ARC_SHARE * epsilon), 2 * size / nodes)
    for_mutual = int(np.clip(_MUTUAL_NEED * UNIT // size, 1, epsilon // 30))
    exact = np.column_stack([np.bincount(ends, minlength=nodes) for ends in arcs.T])
    noisy = add_noise(exact, 2 * per_end, stream.substream(0), sensitivity=2)
    pairs = add_noise(np.array([len(arcs) - len(edges)]), for_mutual, stream.substream(1))[0]
    share, everyone = float(np.clip(2 * pairs / max(size + pairs, 1), 0, 1)), np.ones(nodes, bool)
    degrees = ArcDegrees.of(noisy, everyone, everyone, per_end / UNIT, share, setting.rng)
    return degrees, 2 * per_end + for_mutual
