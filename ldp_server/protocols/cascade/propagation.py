"""Each core member's chance of being in each block, by belief propagation and EM.

Members u and v have an edge at the rate w_u w_v (background + inside[a] if both are in block a).
A message along a 1 is not stored, but worked out from the two ends' beliefs. The 0s are too many
to visit, so they act through each block's total weight, with the correction of Thouless, Anderson
and Palmer for what a member's own 0s added to that total.
"""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Indices, Singles, Unsigned, Vector, kernel
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core

_LANES, _MOST_BLOCKS = 32, 128  # vector instructions take blocks 32 at a time
_STILL_PARTING = 1.5  # times as many blocks after a split as before
_MOST_WORK = 8e8  # ones times blocks, over the sweeps between two splits
_FEWEST_SWEEPS = 10
_SETTLED = 2e-3  # the mean change of a member's beliefs in one sweep
_FIRST_INSIDE = 0.9  # the share of edges inside blocks, until beliefs have something to teach
_PRIOR_EDGES = 20.0  # the weight of the prior on a block's affinity
_PRIOR_SIZE = 0.1  # of an even share: so small that a block which explains nothing empties
_DENSEST = np.float32(CONFIG.densest)
_ONE, _HALF, _MOST_RETURNED = np.float32(1), np.float32(0.5), np.float32(3)


def propagate(core: Core, weights: Floats, most_outside: float, rng: np.random.Generator) -> Floats:
    """A row of chances over blocks for each member. `weights` are degrees in the core, and the
    background explains at most the share `most_outside` of its edges.

    Blocks that explain nothing empty. The others are split, and again if most stay apart.
    """
    fit = _Fit(core, weights, most_outside, rng)
    for _ in range(fit.most_sweeps // 4):
        fit.sweep()
    fit.converge()
    while True:
        before = len(fit.largest_blocks())
        fit.split()
        fit.converge()
        if not max(_STILL_PARTING * before, _LANES) < len(fit.largest_blocks()) < _MOST_BLOCKS:
            return fit.beliefs


class _Fit:
    def __init__(
        self, core: Core, weights: Floats, most_outside: float, rng: np.random.Generator
    ) -> None:
        self.core, self.weights, self.most_outside, self.rng = core, weights, most_outside, rng
        self.beliefs: Floats = rng.dirichlet(np.full(_LANES, 5.0), len(weights)).astype(np.float32)
        self.inside = np.full(_LANES, _FIRST_INSIDE * _LANES / weights.sum())
        self.background = (1 - _FIRST_INSIDE) / weights.sum()

    @property
    def most_sweeps(self) -> int:
        work = len(self.inside) * len(self.core.neighbours.values) + 1
        return int(np.clip(_MOST_WORK / work, _FEWEST_SWEEPS, CONFIG.sweeps))

    def converge(self) -> None:
        for _ in range(self.most_sweeps):
            before = self.beliefs.copy()
            self._learn(self.sweep(self._sizes()))
            if np.abs(self.beliefs - before).sum() < _SETTLED * len(before):
                break

    def sweep(self, prior: Floats | float = 1.0) -> Floats:
        """Update every belief, and give the ends of edges that each block is expected to have."""
        beliefs, weights, flip = self.beliefs, self.weights, self.core.flip
        fields = (np.log(prior) - _echo(beliefs, weights, self.inside, flip)).astype(np.float32)
        ones = self.core.neighbours.offsets, self.core.neighbours.values
        model, found = (weights, self.inside, self.background, flip), np.zeros(len(self.inside))
        order = self.rng.permutation(len(weights))
        _sweep(beliefs, fields, order, *ones, *model, weights @ beliefs, found)
        return found / (1 - flip)

    def largest_blocks(self, least: int = CONFIG.smallest_block) -> Ints:
        """Those that at least so many members are sure of, from the largest."""
        sure = np.sum(self.beliefs > CONFIG.sure, axis=0)
        return np.argsort(-sure, kind="stable")[: np.sum(sure >= least)]

    def split(self) -> None:
        """Share each large block with an empty one, at random. Moving one member at a time cannot
        part two communities in a block, but two halves drift toward them."""
        full, used = self.largest_blocks(3 * CONFIG.smallest_block), self.largest_blocks()
        more = max(round((len(used) + len(full) - len(self.inside)) / _LANES + 0.25), 0) * _LANES
        self.beliefs = beliefs = np.pad(self.beliefs, ((0, 0), (0, more)))
        self.inside = np.pad(self.inside, (0, more), mode="median")
        unused = np.setdiff1d(np.arange(len(self.inside)), used)
        empty = unused[np.argsort(beliefs.sum(axis=0)[unused], kind="stable")][: len(full)]
        full = full[: len(empty)]
        moved = beliefs[:, full] * self.rng.beta(2, 2, (len(beliefs), len(full)))
        beliefs[:, empty] += moved
        beliefs[:, full] -= moved
        self.inside[empty] = self.inside[full] = 2 * self.inside[full]

    def _sizes(self) -> Floats:
        return self.beliefs.sum(axis=0) + _PRIOR_SIZE * len(self.weights) / len(self.inside)

    def _learn(self, ends: Floats) -> None:
        weights, total = self.weights, self.weights.sum()
        volumes = weights @ self.beliefs
        pairs = np.maximum(volumes**2 - weights**2 @ self.beliefs**2, 0)
        prior = CONFIG.inside / (volumes + _PRIOR_SIZE * total / len(volumes))
        self.inside = (ends + _PRIOR_EDGES) / (pairs + _PRIOR_EDGES / prior)
        outside = min(1 - ends.sum() / total, self.most_outside)
        self.background = max(outside, CONFIG.least_background) / total


def _echo(beliefs: Floats, weights: Floats, inside: Floats, flip: float) -> Floats:
    """What each member's 0s did to the others' beliefs, as it comes back in its own log-odds."""
    squares = (weights**2).astype(np.float32)
    response = np.diag(squares @ beliefs) - (beliefs.T * squares) @ beliefs
    rates = np.minimum(np.outer(weights, inside), 1 / weights.mean()).astype(np.float32)
    return (1 - 2 * flip) ** 2 / (1 - flip) * rates * ((beliefs * rates) @ response)


@kernel
def _sweep(
    beliefs: Singles,
    fields: Singles,
    order: Indices,
    offsets: Indices,
    neighbours: Unsigned,
    weights: Vector,
    affinities: Vector,
    background: float,
    flip: float,
    volumes: Vector,
    found: Vector,
) -> None:
    """Update each member in turn, from the log-odds in `fields` and its bits. Add to `found` the
    ends of edges that each block is expected to have among the 1s, beyond the background."""
    inside, count = affinities.astype(np.float32), len(affinities)
    false, signal = np.float32(flip), np.float32(1 - 2 * flip)
    penalty = signal / (_ONE - false)  # a 0 costs this times its rate
    # Separate arrays, since the compiler vectorises no loop over views that might overlap.
    own, odds, lifts, true_ones = inside.copy(), inside.copy(), inside.copy(), inside.copy()
    logs = inside.copy()
    for u in order:
        for a in range(count):
            own[a], odds[a], true_ones[a] = beliefs[u, a], 1, 0
            volumes[a] -= weights[u] * own[a]
            logs[a] = fields[u, a] - penalty * weights[u] * volumes[a] * inside[a]

        for one in range(offsets[u], offsets[u + 1]):
            v = neighbours[one]
            pair = np.float32(weights[u] * weights[v])
            base = min(pair * np.float32(background), _DENSEST)
            scale, total = signal / (false + signal * base), np.float32(0)
            for a in range(count):
                lift = min(pair * inside[a], _DENSEST - base) * scale
                without_u = beliefs[v, a] / (_ONE + lift * own[a])
                lifts[a] = lift * without_u
                total += without_u
            for a in range(count):
                ratio = _ONE + lifts[a] / total
                true_ones[a] += _ONE - _ONE / ratio
                # The pair was charged as a 0, which is given back: exp, to second order.
                charge = penalty * min(pair * inside[a], _MOST_RETURNED) * beliefs[v, a]
                odds[a] *= ratio * (_ONE + charge * (_ONE + _HALF * charge))
            # Logarithms are slow, so they are taken only when the product nears overflow.
            if one & 3 == 0:
                total = np.float32(0)
                for a in range(count):
                    total += odds[a]
                for a in range(count if total > 1e15 else 0):
                    logs[a], odds[a] = logs[a] + np.log(odds[a]), 1

        for a in range(count):
            logs[a] += np.log(odds[a])
        top = logs.max()
        for a in range(count):
            logs[a] = np.exp(max(logs[a] - top, np.float32(-25)))
        logs /= logs.sum()
        for a in range(count):
            beliefs[u, a] = logs[a]
            volumes[a] += weights[u] * logs[a]
            found[a] += true_ones[a] * logs[a] / penalty
