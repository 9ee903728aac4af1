"""What the curator counts of a graph's attributes. cascade's own code turns that into a release."""

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.labels import randomised_labels
from ldp_client.core.noise import RandomStream, decay
from ldp_client.core.questions import Bits, Plan, Study
from ldp_client.core.responder import Responder
from ldp_common.arrays import Ints
from ldp_server.engine.answers import gather_answers
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Release
from ldp_server.engine.variances import count_variance
from ldp_server.graphs.edges import adjacency, degrees_of, rows_of
from ldp_server.protocols.cascade.direction import ArcDegrees, end_epsilon
from ldp_server.protocols.cascade.labels import LabelTable, group_count, public_groups, truthfulness
from ldp_server.protocols.cascade.sides import SideDegrees, item_question, two_mode_release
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


def two_mode(setting: Setting, edges: Ints, size: int, stream: RandomStream) -> Release:
    """Noisy degrees on both sides, and with the rest a bit on each pair, if they are few enough."""
    items, nodes, rng = setting.attributes.items, setting.nodes, setting.rng
    assert items is not None
    per_end = end_epsilon(setting.epsilon, 2 * size / nodes)
    question = item_question(setting, ~items, size, setting.epsilon - 2 * per_end)
    bits = None
    if isinstance(question, Bits):
        study = Study("curator", "curator", nodes, question.epsilon, question.epsilon)
        lists, plan = rows_of(adjacency(edges, nodes)), Plan(study.name, 1, (question,))
        devices = Responder(study, np.arange(nodes), lists, stream.substream(0).key)
        [bits] = gather_answers([devices.answer(plan)], plan)
    else:
        per_end = setting.epsilon // 2
    noisy = add_noise(degrees_of(edges, nodes), 2 * per_end, stream.substream(1), sensitivity=2)
    degrees = SideDegrees.unknown(nodes)
    for side in items, ~items:
        degrees.add_side(side, noisy, side, per_end / UNIT, int((~side).sum()), rng, size)
    return two_mode_release(setting, degrees, bits)
