"""Whether the answers that were fitted show that there are communities at all."""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from ldp_common.arrays import Ints
from ldp_server.graphs.wiring import ends_between
from ldp_server.protocols.cascade.beliefs import Beliefs
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core, Observation
from ldp_server.protocols.cascade.posterior import Affinity, place
from ldp_server.protocols.cascade.priors import log_shares

_MOST_MEMBERS = 30_000


def shows_communities(
    beliefs: Beliefs,
    cores: Sequence[Core],
    observations: Sequence[Observation],
    rng: np.random.Generator,
) -> bool:
    """By the cores' bits or by the waves' counts. A small graph may have only the former."""
    communities = beliefs.communities[beliefs.likeliest]
    return (
        sum(bit_evidence(core, communities[core.members]) for core in cores) > CONFIG.least_evidence
        or count_evidence(beliefs, observations, rng) > CONFIG.least_evidence
    )


def bit_evidence(core: Core, communities: Ints) -> float:
    """The log-likelihood of a core's bits under its members' communities, over that if edges
    joined those communities at random.

    The communities were fitted to these very bits, so the nats that describe them are taken off.
    """
    _, labels, sizes = np.unique(communities, return_inverse=True, return_counts=True)
    pairs, flip = np.outer(sizes, sizes) - np.diag(sizes), core.flip
    ones = ends_between(core.ones, labels, len(sizes))
    degrees = ((ones - flip * pairs).sum(axis=1) / sizes).clip(1e-9)
    by_chance = np.minimum(flip + np.outer(degrees, degrees) / (degrees @ sizes), 1 - flip / 2)
    gains = rel_entr(ones, by_chance * pairs) + rel_entr(pairs - ones, (1 - by_chance) * pairs)
    for_labels = sizes @ np.log(len(labels) / sizes)
    for_densities = np.log1p(np.triu(by_chance * pairs)).sum() / 2
    return float(gains.sum() / 2 - for_labels - for_densities)


def count_evidence(
    beliefs: Beliefs, observations: Sequence[Observation], rng: np.random.Generator
) -> float:
    """The log-likelihood of the waves' counts, over that if no block preferred any label.

    Groups were fixed before they were counted, so without communities there is nothing to gain.
    """
    counts = [each for each in observations if each.channel.is_count]
    if not counts:
        return 0.0
    members = np.flatnonzero(np.bincount(np.concatenate([each.members for each in counts])))
    members = np.sort(rng.permutation(members)[:_MOST_MEMBERS])
    fitted, volumes = beliefs.affinity(counts, False), beliefs.label_volumes()[: beliefs.count]
    dense = fitted.dense[:, : beliefs.count]
    neutral = np.outer(dense @ volumes, volumes @ dense) / (volumes @ dense @ volumes + 1e-30)
    prior = log_shares(beliefs.drawn[members], beliefs.spare)

    def likelihood(strength: float) -> float:
        affinity = Affinity(neutral + strength * (dense - neutral), fitted.background)
        return float(place(counts, members, affinity, prior, rng).evidence.sum())

    # Faint blocks are fitted too sharply, so weaker versions of them are tried as well.
    return max(map(likelihood, (0.3, 0.6, 1.0))) - likelihood(0.0)
