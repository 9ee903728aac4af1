"""Blink (Zhu et al., CCS 2023): a prior from noisy degrees, updated by both ends' noisy bits.

The release is the paper's hybrid graph: the most probable pairs, as many as the posterior
expects. Members of like degree form a class, so the posterior is a small table over two
classes and the number of ones, and the reports are streamed past it.
"""

from collections.abc import Iterator

import numpy as np

from ldp_client.core.questions import Bits
from ldp_common.arrays import Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Outcome, Setting, State
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import simple_edges
from ldp_server.graphs.pairs import pair_count, pair_numbers
from ldp_server.protocols.common import bits_memory, degree_question, everyone
from ldp_server.protocols.estimates import degree_levels, reported_degrees

LEVELS = 128
_ITERATIONS = 200
_SUREST = 30  # bounds a strength, which diverges for degrees that no graph has


def memory(nodes: int, epsilon: int) -> float:
    pairs, bit_epsilon = pair_count(nodes), _split(epsilon)[1]
    return bits_memory(2 * pairs, bit_epsilon) + pairs / 8


def step(setting: Setting, state: State, history: History) -> Outcome:
    if not history:
        degree_epsilon, bit_epsilon = _split(setting.epsilon)
        members = everyone(setting.nodes)
        bits = Bits(epsilon=bit_epsilon, asked=members, scope=members)
        return state, [degree_question(setting.nodes, degree_epsilon), bits]
    counts, bits_heard = history[0]
    degrees = reported_degrees(counts)
    edges = _most_probable(bits_heard, degrees, setting.rng)
    return state, Release(Guarantee(setting.loss), edges, degrees=degrees)


def _split(epsilon: int) -> tuple[int, int]:
    """What each end spends on its degree, and on its bits."""
    return epsilon // 20, epsilon // 2 - epsilon // 20


def _most_probable(bits: Answers, degrees: Floats, rng: np.random.Generator) -> Ints:
    margin = min(1, (len(degrees) - 1) / 2)
    levels, means = degree_levels(np.clip(degrees, margin, len(degrees) - 1 - margin), LEVELS)
    # Those who did not join are in no release, so they form classes whose pairs do not count.
    _, examples, classes = np.unique(
        2 * levels + bits.answered, return_index=True, return_inverse=True
    )
    strengths = _beta_model(means, np.bincount(levels))[levels[examples]]
    if_no_ones, joined = strengths - bits.epsilon, bits.answered[examples]
    log_odds = np.add.outer(2 * bits.epsilon * np.arange(3), np.add.outer(if_no_ones, if_no_ones))

    shares = _shares_kept(log_odds, _pairs_by_ones(bits, classes) * np.outer(joined, joined))
    # More ones never make a pair less probable, so these sets only overlap where all is kept.
    kept = [_pairs_at_random(shares[0], classes, rng)]
    for reporters, subjects, ones in _ones_so_far(bits):
        chances = shares[ones, classes[reporters], classes[subjects]]
        possible = np.flatnonzero(chances)
        chosen = possible[rng.random(len(possible)) < chances[possible]]
        kept.append(np.array([reporters[chosen], subjects[chosen]]))
    return simple_edges(*np.concatenate(kept, axis=1))


def _beta_model(degrees: Floats, sizes: Ints) -> Floats:
    """Strengths `b` at which linking pairs with chance `sigmoid(b + b')` gives these degrees."""
    others = sizes - np.eye(len(sizes))
    strengths = np.zeros(len(degrees))
    for _ in range(_ITERATIONS):
        expected = (others * _sigmoid(np.add.outer(strengths, strengths))).sum(1)
        # Full steps keep swinging about the answer in a sparse graph; half steps settle.
        strengths = np.clip(strengths + np.log(degrees / expected) / 2, -_SUREST, _SUREST)
    return strengths


def _sigmoid(log_odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-log_odds))


def _ones_so_far(bits: Answers) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Each 1's reporter and subject, and 2 if the pair's earlier end also gave a 1, or else 1."""
    nodes = len(bits.answered)
    seen = np.zeros(pair_count(nodes) // 8 + 1, np.uint8)
    for reporters, subjects in bits.ones_in_parts():
        numbers, later = pair_numbers(reporters, subjects, nodes), reporters > subjects
        places, masks = numbers >> 3, np.uint8(1) << (numbers & 7).astype(np.uint8)
        # Parts come in roster order, and each bit is added once.
        np.add.at(seen, places, masks * ~later)
        yield reporters, subjects, 1 + (later & (seen[places] & masks > 0))


def _pairs_by_ones(bits: Answers, classes: Ints) -> Ints:
    """How many pairs have 0, 1 and 2 ones, between each two classes (the lower first)."""
    sizes = np.bincount(classes)
    count = len(sizes)
    heard = np.zeros(3 * count * count, np.int64)
    for reporters, subjects, ones in _ones_so_far(bits):
        np.add.at(heard, (ones * count + classes[reporters]) * count + classes[subjects], 1)
    table = heard.reshape(3, count, count)
    _, some, both = np.triu(table) + np.triu(table.transpose(0, 2, 1), 1)
    pairs = np.triu(np.outer(sizes, sizes), 1) + np.diag(sizes * (sizes - 1) // 2)
    return np.array([pairs - some, some - both, both])


def _shares_kept(log_odds: Floats, pairs: Ints) -> Floats:
    """The share of each cell's pairs that is released: all, none, or in one cell a part."""
    expected = round((pairs * _sigmoid(log_odds)).sum())
    order = np.argsort(-log_odds, axis=None, kind="stable")
    sizes = pairs.flat[order]
    shares = np.zeros(pairs.shape)
    shares.flat[order] = np.clip(expected - (np.cumsum(sizes) - sizes), 0, sizes) / sizes.clip(1)
    return np.maximum(shares, shares.transpose(0, 2, 1))


def _pairs_at_random(shares: Floats, classes: Ints, rng: np.random.Generator) -> Ints:
    """The two ends of a share of all pairs between each two classes."""
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes)))
    kept = [np.zeros((2, 0), np.int64)]
    for low, high in np.argwhere(np.triu(shares)):
        cells = len(members[low]) * len(members[high])
        chosen = rng.choice(cells, round(shares[low, high] * cells), replace=False)
        rows, columns = np.divmod(chosen, len(members[high]))
        ends = np.array([members[low][rows], members[high][columns]])
        kept.append(ends[:, rows < columns] if low == high else ends)
    return np.concatenate(kept, axis=1)
