"""Draw one graph that agrees with a summary and with the bits behind it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.variances import bit_variance
from ldp_server.graphs.edges import degrees_of, simple_edges
from ldp_server.graphs.triangles import raise_clustering
from ldp_server.graphs.wiring import balanced, complete, ends_between, join_components
from ldp_server.graphs.wiring_kernels import take_while_free
from ldp_server.inference.clustering import clustering_targets
from ldp_server.inference.evidence import BitEvidence, Evidence
from ldp_server.inference.pairs import likely_pairs
from ldp_server.inference.summary import Summary

# Three tiers of the core by rank, and two of the rest by degree.
_CORE_CUTS = np.array([1 / 9, 2 / 5])
_CORE_TIERS, _TIERS = 3, 5
_IMPLAUSIBLE = -5.0  # log-odds below which a hub goes short rather than take the edge


@dataclass(frozen=True, eq=False)
class Findings:
    summary: Summary
    degrees: Floats
    evidence: Evidence
    # By falling rank, members of whom every pair has a bit.
    core: Ints
    # Each member's clustering, if it was measured directly rather than through the bits.
    clustering: Floats | None = None


def realise(findings: Findings, rng: np.random.Generator) -> Ints:
    summary, evidence, core = findings.summary, findings.evidence, findings.core
    bits, hubs, nodes = evidence.bits, evidence.hubs.hubs, len(summary.degrees)
    hub_edges = _hub_edges(summary, evidence, rng)
    degrees = summary.degrees - degrees_of(hub_edges, nodes)
    degrees[hubs] = 0

    tiers = _tiers(degrees, core)
    classes: Ints = summary.blocks * _TIERS + tiers
    volumes = np.bincount(classes, degrees, len(summary.mixing) * _TIERS) + 1e-9
    mixing = _class_mixing(summary.mixing, volumes, tiers, bits)

    affinity = mixing / np.outer(volumes, volumes)
    pairs, chances = likely_pairs(bits, degrees.astype(float), classes, affinity, rng)
    # Surer pairs go first, so that they still find free stubs.
    uniforms = rng.random(len(chances))
    drawn = np.flatnonzero(uniforms < chances)
    queue = pairs[drawn[np.argsort(uniforms[drawn] / chances[drawn] - chances[drawn])]]
    edges = complete(queue[take_while_free(queue, degrees.copy())], degrees, classes, mixing, rng)
    edges = simple_edges(*np.concatenate([edges, hub_edges]).T)

    certain = np.concatenate([pairs[chances > 0.99], hub_edges])
    if len(certain) < 0.98 * len(edges):
        classes[hubs] = len(mixing) + np.arange(len(hubs))
        targets = findings.clustering
        if targets is None:
            targets = clustering_targets(edges, bits, core, len(summary.mixing) > 1)
        edges = raise_clustering(edges, classes, targets, rng, bits.hints)
    return join_components(edges, summary.blocks, certain, rng)


def _hub_edges(summary: Summary, evidence: Evidence, rng: np.random.Generator) -> Ints:
    """Each hub takes as many members as its degree, by their posterior odds and by luck."""
    hubs, blocks, free = evidence.hubs.hubs, summary.blocks, summary.degrees.copy()
    appeal = free + 0.1
    appeal /= (np.bincount(blocks, appeal) / np.maximum(np.bincount(blocks), 1))[blocks]
    edges = [np.zeros((2, 0), np.int64)]
    for hub, chances, signs in zip(hubs, summary.hub_chances, evidence.hubs.signs.T, strict=True):
        odds = logit(np.maximum(chances, 1e-5))[blocks] + np.log(appeal)
        odds[hubs] = -1
        odds += evidence.bits.weight * signs + rng.logistic(size=len(free))
        wanted, free[hub] = free[hub], 0
        plausible = np.flatnonzero((odds > _IMPLAUSIBLE) & (free > 0))
        taken = plausible[np.argsort(-odds[plausible])[:wanted]]
        free[taken] -= 1
        edges.append(np.array([taken, np.full(len(taken), hub)]))
    return simple_edges(*np.concatenate(edges, axis=1))


def _tiers(degrees: Ints, core: Ints) -> Ints:
    rest = np.delete(degrees, core)
    tiers = _CORE_TIERS + (degrees <= (np.median(rest) if len(rest) else 0))
    tiers[core] = np.searchsorted(_CORE_CUTS * len(core), np.arange(len(core)))
    return tiers


def _class_mixing(block_mixing: Floats, volumes: Floats, tiers: Ints, bits: BitEvidence) -> Floats:
    """Ends between classes that add up to the ends between blocks, and to those that the bits
    count between the core's tiers. The second is what sets assortativity."""
    by_class = volumes.reshape(-1, _TIERS)
    between_blocks = balanced(block_mixing + 1e-12, by_class.sum(axis=1))
    within = by_class / by_class.sum(axis=1, keepdims=True)
    mixing = np.einsum("rs,ri,sj->risj", between_blocks, within, within)

    sizes, flip = np.bincount(tiers, minlength=_TIERS), bits.flip
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    measured = (ends_between(bits.ones, tiers, _TIERS) - flip * pairs) / (1 - 2 * flip)
    noise = pairs * bit_variance(flip) * (1 + np.eye(_TIERS))
    neutral = mixing.sum(axis=(0, 2))
    leeway = (0.4 * neutral) ** 2 + 1e-9
    between_tiers = np.maximum(
        neutral + (measured - neutral) * leeway / (leeway + noise), neutral / 20
    )
    in_core: Flags = np.arange(_TIERS) < _CORE_TIERS

    for _ in range(12):
        excess = (mixing.sum(axis=(0, 2)) + 1e-9) / (between_tiers + 1e-9)
        mixing /= np.where(np.outer(in_core, in_core), excess, 1)[:, None, :]
        mixing *= (between_blocks / (mixing.sum(axis=(1, 3)) + 1e-100))[:, None, :, None]
        mixing = balanced(mixing.reshape(len(volumes), -1), volumes, 3).reshape(mixing.shape)
    return mixing.reshape(len(volumes), -1)
