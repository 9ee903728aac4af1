"""A two-mode study: members report on items, which have no devices.

    round 1   a pilot count of each member's items
    round 2   its degree, and a bit on each item or, if those are too many, a count for each of
              some random groups of items

Only its member reports on an edge, so the three add up to epsilon. No scope holds a member, so
nothing that is sent depends on a contact who is one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ldp_client.core.codec.plans import MAX_GROUPS
from ldp_client.core.noise import flip_chance
from ldp_client.core.questions import OUTSIDE, Bits, Counts, Question
from ldp_common.arrays import Flags, Floats, Ints, round_randomly
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting
from ldp_server.engine.release import Release
from ldp_server.engine.variances import noise_variance
from ldp_server.generators.block_model import BlockModel, Hubs, sample_graph
from ldp_server.protocols.cascade import check
from ldp_server.protocols.cascade.budget import degree_epsilon, pilot_epsilon, pilot_mean_degree
from ldp_server.protocols.cascade.degrees import DegreeEvidence, estimate_degrees

# The noisy cells that a study may hold: this many, or this many for each edge if that is more.
_CELLS, _CELLS_AN_EDGE = 2_000_000, 6
_WIDTHS = np.linspace(0.1, 3, 30)  # the deviations of log-degree that are tried
_ITEMS_SIMULATED = 20_000
_CLEAR = 2.0  # deviations of noise at which a total is half believed
_LEAST_CHANCE = 0.01


def step(setting: Setting, history: History) -> list[Question] | Release:
    items = setting.attributes.items
    assert items is not None
    toward_items = Counts(epsilon=0, asked=~items, groups=items.astype(np.int16) - 1)
    if not history:
        return [replace(toward_items, epsilon=pilot_epsilon(setting))]
    pilot, members = history[0][0], ~items if setting.joined is None else setting.joined
    if len(history) == 1:
        for_degrees = 2 * degree_epsilon(setting, pilot)
        rest = setting.epsilon - pilot.question.epsilon - for_degrees
        size = pilot_mean_degree(pilot) / 2 * members.sum()  # it takes the count to be oriented
        return [
            replace(toward_items, epsilon=for_degrees),
            item_question(setting, members, size, rest),
        ]

    counted, about_items = history[1]
    if not (len(counted.members) and members.any()):
        return Release(setting.guarantee, np.zeros((0, 2), np.int64), sides=items.astype(np.int8))
    noisy, estimates = np.zeros(setting.nodes, np.int64), SideDegrees.unknown(setting.nodes)
    noisy[counted.members] = counted.counts[:, 0]
    estimates.add_side(
        members, noisy, counted.answered, counted.epsilon, int(items.sum()), setting.rng
    )
    half, variance = check.edge_count(counted, members, members)
    estimates.add_items(about_items, int(members.sum()), setting.rng)
    size_interval = check.interval(2 * half, 4 * variance, 0, int(members.sum()) * int(items.sum()))
    return replace(two_mode_release(setting, estimates, about_items), edge_count=size_interval)


def item_question(setting: Setting, members: Flags, size: float, epsilon: int) -> Question:
    """`size` is a public estimate of the number of edges."""
    items = setting.attributes.items
    assert items is not None
    cells = max(_CELLS, _CELLS_AN_EDGE * size) / max(int(members.sum()), 1)
    if int(items.sum()) * flip_chance(epsilon) <= cells:
        return Bits(epsilon=epsilon, asked=members, scope=items)
    groups = np.full(setting.nodes, OUTSIDE, np.int16)
    groups[items] = setting.rng.permutation(int(items.sum())) % min(math.ceil(cells), MAX_GROUPS)
    return Counts(epsilon=epsilon, asked=members, groups=groups)


@dataclass(frozen=True, eq=False)
class SideDegrees:
    """By node: a degree to wire, and the best estimate of the true one."""

    sequence: Ints
    mean: Floats

    @classmethod
    def unknown(cls, nodes: int) -> SideDegrees:
        return cls(np.zeros(nodes, np.int64), np.zeros(nodes))

    def add_side(
        self,
        side: Flags,
        noisy: Ints,
        reported: Flags,
        epsilon: float,
        others: int,
        rng: np.random.Generator,
        size: int | None = None,
    ) -> None:
        """Fill in a side from noisy degrees toward so many `others`, to add up to about `size`."""
        evidence = DegreeEvidence((noisy * reported)[side], reported[side], epsilon, most=others)
        found = estimate_degrees(evidence, rng)
        self.mean[side] = found.mean
        self.sequence[side] = found.sequence(size or float(found.mean.sum()), rng, most=others)

    def add_items(self, answers: Answers, members: int, rng: np.random.Generator) -> None:
        """Fill in the items' degrees, from the noisy totals of what `members` said of them."""
        question, size = answers.question, int(self.sequence.sum())
        listed, replies = np.flatnonzero(question.scope), max(len(answers.members), 1)
        groups: Ints
        if isinstance(question, Bits):
            flip, groups = answers.chances[0], np.arange(len(listed))
            ones = np.bincount(answers.ones()[1], minlength=len(self.mean))[listed]
            totals = (ones - flip * len(answers.members)) / (1 - 2 * flip)
        else:
            groups, totals = question.groups[listed], answers.counts.sum(axis=0)
        scale = members / replies
        noise = math.sqrt(noise_variance(question) * replies) * scale
        degrees = item_degrees(totals * scale, noise, groups, size, rng).clip(max=members)
        self.sequence[listed] = round_randomly(degrees, rng)
        alone = isinstance(question, Bits)  # within a group, which item has which degree is a guess
        self.mean[listed] = (
            degrees if alone else (np.bincount(groups, degrees) / np.bincount(groups))[groups]
        )


def item_degrees(
    totals: Floats, noise: float, groups: Ints, size: int, rng: np.random.Generator
) -> Floats:
    """Degrees that add up to `size`, from each group's total with noise of this deviation.

    Noise hides most items, so they are taken to be log-normal, of the width whose simulated totals
    look most like those seen. Groups are matched with simulated ones by rank. A total that stands
    out from the noise is then corrected by how far it is from the simulated one.
    """
    count, seen = len(totals), np.sort(totals)
    levels = ndtri((np.arange(len(groups)) + 0.5) / len(groups))
    trials = [
        (rng.permutation(levels), rng.normal(0, noise, count))
        for _ in range(min(max(_ITEMS_SIMULATED // len(groups), 2), 16))
    ]

    def degrees_at(width: float, order: Floats) -> Floats:
        # Nearly every item has an edge, or it would not be on the list.
        spread, least = np.exp(width * order), min(size / len(groups) / 2, 0.7)
        return least + spread * (size - least * len(groups)) / spread.sum()

    def expected(width: float) -> Floats:
        sums = [np.bincount(groups, degrees_at(width, order)) + error for order, error in trials]
        return np.sort(sums, axis=1).mean(axis=0)

    # The few largest totals are corrected below, so they should not set the width for the rest.
    width = min(
        _WIDTHS, key=lambda width: np.log1p(np.abs(expected(width) - seen) / (noise + 1)).sum()
    )
    degrees = degrees_at(width, trials[0][0])
    sums = np.bincount(groups, degrees)
    true, sizes = np.sort(sums), np.bincount(groups)
    belief = np.maximum(true, seen) ** 2 / (
        np.maximum(true, seen) ** 2 + (_CLEAR * noise) ** 2 + 1e-9
    )
    noisy = expected(width) if count == len(groups) else true
    wanted = np.empty(count)
    wanted[np.argsort(totals)] = np.maximum(true + belief**2 * (seen - noisy), 1e-9)

    # Each group takes the degrees of the simulated one of its rank, repeating one if need be.
    partner = np.empty(count, np.int64)
    partner[np.argsort(totals)] = np.argsort(sums)
    order, starts = np.argsort(groups, kind="stable"), np.cumsum(sizes) - sizes
    own = groups[order]
    turns = (np.arange(len(groups)) - starts[own]) % sizes[partner[own]]
    degrees[order] = degrees[order[starts[partner[own]] + turns]]
    degrees *= (wanted / (np.bincount(groups, degrees) + 1e-9))[groups]
    return degrees * size / (degrees.sum() + 1e-9)


def two_mode_release(
    setting: Setting, degrees: SideDegrees, about_items: Answers | None
) -> Release:
    """The two sides are the generator's blocks, and each 1 among the bits is a likely pair."""
    items = setting.attributes.items
    assert items is not None
    sides, sequence = items.astype(np.int64), degrees.sequence
    no_hubs = Hubs(np.zeros(0, np.int64), np.zeros((0, setting.nodes)))
    model = BlockModel(sequence, sides, 1 - np.eye(2), no_hubs)
    if about_items is not None and isinstance(about_items.question, Bits):
        members, listed = about_items.ones()
        prior = sequence[members] * sequence[listed] / max(sequence.sum() / 2, 1)
        odds = np.expm1(np.minimum(prior + 1e-6, 5)) * math.exp(about_items.epsilon)
        kept = odds > _LEAST_CHANCE
        pairs = np.sort(np.column_stack([members[kept], listed[kept]]), axis=1)
        model = replace(model, pairs=pairs, chances=odds[kept] / (1 + odds[kept]))
    edges = sample_graph(model, lambda _: np.zeros(setting.nodes), setting.rng)
    edges = edges[items[edges[:, 0]] != items[edges[:, 1]]]  # a few last stubs join classmates
    return Release(setting.guarantee, edges, degrees=degrees.mean, sides=items.astype(np.int8))
