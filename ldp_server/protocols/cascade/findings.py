"""From a fitted posterior to a model to draw a graph from, and the estimates beside it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ldp_client.core.questions import Bits
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.answers import Answers
from ldp_server.engine.contract import History, Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.variances import bit_variance, count_variance
from ldp_server.generators.block_model import BlockModel, Hubs, Tiers
from ldp_server.graphs.triangles import Hints
from ldp_server.graphs.wiring import ends_between
from ldp_server.protocols.cascade import check
from ldp_server.protocols.cascade.beliefs import Beliefs
from ldp_server.protocols.cascade.clustering import clustering_targets, core_numbers
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.degrees import Degrees, Sightings, member_degrees
from ldp_server.protocols.cascade.discovery import core_affinity, core_weights
from ldp_server.protocols.cascade.evidence import shows_communities
from ldp_server.protocols.cascade.observations import (
    Core,
    Observation,
    core_of,
    cores_in,
    hub_observations,
    pair_answers,
)
from ldp_server.protocols.cascade.pairs import likely_pairs
from ldp_server.protocols.cascade.posterior import Affinity, block_volumes
from ldp_server.protocols.common import members_of

# Three tiers of a lone core by degree, and two of the rest.
_CORE_CUTS, _TIERS = np.array([1 / 9, 2 / 5]), 5
_MOST_TIERED_BLOCKS = 200  # the generator's tables grow with the square of blocks times tiers
# Louvain finds a modularity of about 1 / sqrt(mean degree) in a random graph.
_CHANCE_MODULARITY = 0.8


@dataclass(frozen=True, eq=False)
class Findings:
    """`estimates` is a release that has no edges yet."""

    model: BlockModel
    cores: Sequence[Core]
    estimates: Release

    @classmethod
    def of_nothing(cls, setting: Setting) -> Findings:
        """For a study that fewer than two members joined."""
        zeros, nobody = np.zeros(setting.nodes, np.int64), np.zeros(0, np.int64)
        hubs = Hubs(nobody, np.zeros((0, setting.nodes)))
        estimates = Release(Guarantee(setting.loss), nobody.reshape(0, 2), zeros, zeros * 1.0)
        return cls(BlockModel(zeros, zeros, np.ones((1, 1)), hubs), [], estimates)

    def clustering(self, draft: Ints) -> Floats:
        model = self.model
        return clustering_targets(draft, self.cores, model.degrees, len(model.mixing) > 1)


def conclude(
    setting: Setting, history: History, beliefs: Beliefs, checked: Answers | None
) -> Findings:
    """`beliefs` must be settled. `history` is without the check."""
    rng, members = setting.rng, members_of(setting)
    trusted, observations = members & ~beliefs.suspects, beliefs.observations(history)
    hub_core = _hub_core(history, beliefs.hubs)
    sightings = _sightings(history, beliefs, observations, hub_core)
    degrees = member_degrees(history[1][0], members, trusted, rng, sightings)
    edges = check.edge_count(history[1][0], members, trusted)
    noisy = degrees.variance.sum() > edges[1]
    volume = float(degrees.mean.sum())
    sequence = degrees.sequence(2 * edges[0] if noisy else volume, rng) * members

    communities, modularity = beliefs.communities[beliefs.likeliest], None
    if checked is not None and len(checked.members):
        found = check.modularity(checked, communities, degrees.mean + 1e-9 * members, edges)
        modularity = check.interval(*found, -0.5, 1)
    by_chance = _CHANCE_MODULARITY / math.sqrt(volume / max(int(members.sum()), 1) + 1e-9)
    confirmed = modularity is not None and modularity[1] > by_chance
    cores = cores_in(history, beliefs.hubs)
    if not (confirmed or shows_communities(beliefs, cores, observations, rng)):
        beliefs, modularity = beliefs.in_one_block(), np.zeros(3)
        communities, observations = beliefs.likeliest, beliefs.observations(history)

    affinity = _trusted_affinity(beliefs, beliefs.affinity(observations, growing=False))
    model = BlockModel(
        sequence,
        beliefs.likeliest,
        _mixing(beliefs, affinity),
        _hubs(history, beliefs, affinity, sequence, hub_core),
        _tiers(sequence, cores) if beliefs.count <= _MOST_TIERED_BLOCKS else None,
        *_known_pairs(cores, beliefs, affinity, degrees.mean, rng),
    )
    estimates = Release(
        Guarantee(setting.loss),
        np.zeros((0, 2), np.int64),
        communities,
        degrees.mean,
        confidence=_confidence(beliefs, members),
        degree_intervals=_intervals(degrees),
        edge_count=check.interval(*edges, 0, math.comb(int(members.sum()), 2)),
        modularity=modularity,
        suspects=np.flatnonzero(beliefs.suspects),
    )
    return Findings(model, cores, estimates)


def _trusted_affinity(beliefs: Beliefs, affinity: Affinity) -> Floats:
    """Without what misplaced members add, since a few false edges shorten every path.

    They lend a faint background to a graph that has none, and weak links to a spare.
    """
    total, doubt = float(beliefs.weights.sum()), 1 - _sureness(beliefs)
    false = CONFIG.least_background + CONFIG.false_background * doubt
    # Where most members are in doubt, nothing shows that communities are cut off from each other.
    least = max(CONFIG.last_background, doubt**4 / 2)
    background = max(affinity.background * total - false, least) / total
    links = affinity.strong(beliefs.spare * CONFIG.closeness)
    return np.where(links > 0, links, background)


def _confidence(beliefs: Beliefs, members: Flags) -> Floats:
    """The posterior, once a member may also be in a community that no block stands for.

    The more members are in doubt, the likelier it is that there are such communities.
    """
    mean = beliefs.confidence[members].mean()
    unfound = CONFIG.unfound_odds * (1 - mean) / (mean + 1e-9)
    return beliefs.confidence / (1 + unfound * np.exp(-beliefs.evidence.clip(min=-30)))


def _sureness(beliefs: Beliefs) -> float:
    return float(np.average(beliefs.confidence, weights=beliefs.weights + 1e-9))


def _mixing(beliefs: Beliefs, affinity: Floats) -> Floats:
    volumes = beliefs.label_volumes()[: beliefs.count] + 1e-9
    mixing = affinity[:, : beliefs.count] * np.outer(volumes, volumes)
    apart = beliefs.communities[:, None] != beliefs.communities
    # A doubtful spare shows few links for want of answers. In a graph whose communities mix, it
    # must not be cut off, or its best-connected member would rank among the most central.
    openness = CONFIG.spare_openness * (mixing[apart].sum() / mixing.sum()) ** 2
    blocks, weights = beliefs.likeliest, beliefs.weights
    doubts = block_volumes(blocks, weights * (1 - beliefs.confidence), beliefs.count)
    doubts /= block_volumes(blocks, weights, beliefs.count) + 1e-9
    for spare in np.flatnonzero(beliefs.spare):
        least = min(openness * doubts[spare] ** 2, 1) * volumes[spare] * volumes / volumes.sum()
        mixing[spare] = mixing[:, spare] = np.maximum(mixing[spare], least)
    # An edge inside a community looks like one between two if either end is misplaced.
    mixing[apart] *= _sureness(beliefs) ** 1.5
    return mixing.astype(np.float32)


def _hub_core(history: History, hubs: Ints) -> Core | None:
    for answers in pair_answers(history):
        question = answers.question
        if isinstance(question, Bits) and question.oriented and question.scope[hubs].any():
            return core_of(answers)
    return None


def _hubs(
    history: History, beliefs: Beliefs, affinity: Floats, degrees: Ints, among: Core | None
) -> Hubs:
    """The log-odds of an edge are those of the member's block, its degree and its bit."""
    hubs, blocks, weights = beliefs.hubs, beliefs.likeliest, beliefs.weights
    rates = affinity[:, beliefs.count :] * weights.mean() * weights[hubs]
    odds = Hubs.of(hubs, rates.T, blocks, degrees).log_odds
    for seen in hub_observations(history, hubs, weights, 0):
        trust = math.log1p(-1 / seen.channel.zero)
        odds[seen.labels[:, None], seen.members] -= trust
        ones = seen.labels[seen.columns.values], seen.members[seen.columns.row_of_value]
        odds[ones] += 2 * trust
    if among is not None and np.isin(among.members, hubs).all():
        rows = np.searchsorted(hubs, among.members)
        density = (among.edge_count + 0.5) / (math.comb(len(rows), 2) + 2)
        odds[rows[:, None], among.members] = logit(np.clip(density, 0.05, 0.95)) - among.epsilon
        for first, second in (among.ones.T, among.ones.T[::-1]):
            odds[rows[first], among.members[second]] += 2 * among.epsilon
    return Hubs(hubs, odds)


def _tiers(degrees: Ints, cores: Sequence[Core]) -> Tiers | None:
    """The bits count the edges between a core's tiers, which is what sets assortativity."""
    if len(cores) != 1:
        return None
    members, flip = cores[0].members, cores[0].flip
    rest = np.delete(degrees, members)
    tiers = len(_CORE_CUTS) + 1 + (degrees <= (np.median(rest) if len(rest) else 0))
    ranks = np.argsort(np.argsort(-degrees[members], kind="stable"))
    tiers[members] = np.searchsorted(_CORE_CUTS * len(members), ranks)
    sizes = np.bincount(tiers[members], minlength=_TIERS)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    ends = (ends_between(cores[0].ones, tiers[members], _TIERS) - flip * pairs) / (1 - 2 * flip)
    variance = np.where(pairs > 0, pairs * bit_variance(flip) * (1 + np.eye(_TIERS)), np.inf)
    return Tiers(tiers, ends, variance)


def _known_pairs(
    cores: Sequence[Core],
    beliefs: Beliefs,
    affinity: Floats,
    degrees: Floats,
    rng: np.random.Generator,
) -> tuple[Ints, Floats, Hints | None]:
    """The pairs that may be edges by their bits, their chances, and the bits as hints."""
    pairs: list[Ints] = [np.zeros((0, 2), np.int64)]
    chances: list[Floats] = [np.zeros(0)]
    for core in cores:
        likely, chance = likely_pairs(core, _pair_rates(core, beliefs, affinity, degrees), rng)
        pairs.append(core.members[likely])
        chances.append(chance)
    hints = None
    if cores:
        ones = np.concatenate([core.members[core.ones] for core in cores])
        hints = Hints.of(ones, cores[0].epsilon, core_numbers(cores, len(degrees)))
    return np.concatenate(pairs), np.concatenate(chances), hints


def _pair_rates(
    core: Core, beliefs: Beliefs, affinity: Floats, degrees: Floats
) -> Callable[[Ints], Floats]:
    """Inside a community, by the core's own fine blocks, which hold its dense knots. Between two,
    by the final blocks: a fine block that was only noise would tie all communities together."""
    weights, blocks = core_weights(core, degrees + 0.1), beliefs.likeliest[core.members]
    knots = beliefs.core_blocks[core.members].clip(0) * (beliefs.count > 1)
    fine = core_affinity(core, weights, knots).dense

    def rates(pairs: Ints) -> Floats:
        inside = weights[pairs].prod(axis=1) * fine[*knots[pairs].T]
        between = degrees[core.members[pairs]].prod(axis=1) * affinity[*blocks[pairs].T]
        return np.where(np.equal(*beliefs.communities[blocks[pairs]].T), inside, between) + 1e-7

    return rates


def _sightings(
    history: History, beliefs: Beliefs, observations: Sequence[Observation], among: Core | None
) -> Sightings:
    """Each member's contacts among the pairs that its own answers, or others' bits, covered."""
    weights, hubs = beliefs.weights, beliefs.hubs
    found, variance, covered = np.zeros((3, len(weights)))
    if among is not None:
        seen = among.observation(weights[among.members], among.members)
        observations = [*observations, replace(seen, members=among.members)]
    for seen in observations:
        found[seen.members] += seen.totals()
        variance[seen.members] += len(seen.volumes) * seen.channel.variance
        covered[seen.members] += seen.volumes.sum() - seen.symmetric * seen.weights
    for seen in hub_observations(history, hubs, weights, 0):
        found[hubs[seen.labels]] += seen.column_totals()
        variance[hubs[seen.labels]] += len(seen.members) * seen.channel.variance
        covered[hubs[seen.labels]] += weights[seen.members].sum()
    share = np.clip(covered / (weights.sum() - weights + 1e-9), 0, 1)
    # Far noisier than a member's own degree, they would cost time and change nothing.
    noise = count_variance(math.exp(-history[1][0].epsilon))
    useful: Flags = (variance < 4 * noise * share**2) | ~history[1][0].answered
    return Sightings(found * useful, variance, share * useful)


def _intervals(degrees: Degrees) -> Floats:
    low, high = degrees.intervals.T
    return np.column_stack([np.minimum(low, degrees.mean), np.maximum(high, degrees.mean)])
