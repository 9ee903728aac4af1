"""Each core member's chance of being in each block, by belief propagation and EM.

Members u and v have an edge at the rate w_u w_v (background + inside[a] if both are in block a).
A message along a 1 is not stored, but worked out from the two ends' beliefs. The 0s are too many
to visit, so they act through each block's total weight, with the correction of Thouless, Anderson
and Palmer for what a member's own 0s added to that total.
"""

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Indices, Singles, Unsigned, Vector, kernel
from ldp_server.protocols.cascade.config import CONFIG
from ldp_server.protocols.cascade.observations import Core

_LANES, _MOST_BLOCKS = 32, 128  # vector instructions take blocks 32 at a time
_FEWEST_BLOCKS = 4
_ENOUGH_SURE, _CLEARLY_MORE = 0.65, 1.25
_STILL_PARTING = 1.5  # times as many blocks after a split as before
_MOST_WORK = 8e8  # ones times blocks, over the sweeps between two splits
_FEWEST_SWEEPS = 10
_SETTLED = 2e-3  # the mean change of a member's beliefs in one sweep
_SHARES, _FIRST_GAIN = np.linspace(0.1, 0.9, 17), 1.5
_PRIOR_EDGES = 5.0  # the weight of the prior on a block's affinity
_PRIOR_SIZE = 0.1  # of an even share: so small that a block which explains nothing empties
_TIERS = 6  # of weight
_DENSEST = np.float32(CONFIG.densest)
_ONE, _HALF = np.float32(1), np.float32(0.5)


def propagate(core: Core, weights: Floats, most_outside: float, rng: np.random.Generator) -> Floats:
    """A row of chances over blocks for each member. `weights` are degrees in the core, and the
    background explains at most the share `most_outside` of its edges.

    Blocks that explain nothing become empty. The others are split, and again if most stay apart.
    """
    # A block much smaller than a member's degree could not hold its edges.
    count = int(np.clip(2 * len(weights) / weights.mean(), _FEWEST_BLOCKS, _LANES))
    fit = _Fit(core, weights, count, most_outside, rng)
    if fit.sure_share < _ENOUGH_SURE and count > _FEWEST_BLOCKS:
        # Many blocks may share a large, loose community between them, and never unite.
        coarse = _Fit(core, weights, _FEWEST_BLOCKS, most_outside, rng)
        if coarse.sure_share > _CLEARLY_MORE * fit.sure_share and len(coarse.largest_blocks()) > 1:
            return coarse.beliefs
    while True:
        before = len(fit.largest_blocks())
        fit.split()
        fit.converge()
        if not _STILL_PARTING * before < len(fit.largest_blocks()) < _MOST_BLOCKS:
            return fit.beliefs


def _first_inside(weights: Floats, count: int, flip: float) -> float:
    """The share of edges to assume inside so many even blocks, until beliefs can teach it.

    It is just past the threshold of Kesten and Stigum, where beliefs start to leave uniformity.
    Far past it, they would freeze into blocks that are only noise.
    """
    typical = np.quantile(weights, np.linspace(0.025, 0.975, 20))
    rates, shares = np.outer(typical, typical).ravel() / weights.sum(), _SHARES[:, None]
    between = np.minimum(rates * (1 - shares), _DENSEST)
    gap = (np.minimum(between + rates * shares * count, _DENSEST) - between) / count
    one = flip + (1 - 2 * flip) * (between + gap)
    gain = len(weights) * np.mean(((1 - 2 * flip) * gap) ** 2 / (one * (1 - one)), axis=1)
    return float(_SHARES[gain < _FIRST_GAIN].max(initial=_SHARES[0]))


class _Fit:
    def __init__(
        self, core: Core, weights: Floats, count: int, most_outside: float, rng: np.random.Generator
    ) -> None:
        self.core, self.weights, self.most_outside, self.rng = core, weights, most_outside, rng
        self.beliefs: Floats = np.zeros((len(weights), _LANES), np.float32)
        self.beliefs[:, :count] = rng.dirichlet(np.full(count, 5.0), len(weights))
        share = _first_inside(weights, count, core.flip)
        self.inside = np.full(_LANES, share * count / weights.sum())
        self.background = (1 - share) / weights.sum()
        self.tiers = np.array_split(np.argsort(weights), min(_TIERS, len(weights)))
        for _ in range(self.most_sweeps // 4):  # random beliefs have nothing to teach
            self.sweep((np.arange(_LANES) < count) + 1e-9)
        self.converge()

    @property
    def sure_share(self) -> float:
        return float(np.mean(self.beliefs.max(axis=1) > CONFIG.sure))

    @property
    def most_sweeps(self) -> int:
        work = len(self.inside) * len(self.core.neighbours.values) + 1
        return int(np.clip(_MOST_WORK / work, _FEWEST_SWEEPS, CONFIG.sweeps))

    def largest_blocks(self, least: int = CONFIG.smallest_block) -> Ints:
        """Those that at least so many members are sure of, from the largest."""
        sure = np.sum(self.beliefs > CONFIG.sure, axis=0)
        return np.argsort(-sure, kind="stable")[: np.sum(sure >= least)]

    def converge(self) -> None:
        size = len(self.weights)
        for _ in range(self.most_sweeps):
            before = self.beliefs.copy()
            self._learn(*self.sweep(before.sum(axis=0) + _PRIOR_SIZE * size / len(self.inside)))
            if np.abs(self.beliefs - before).sum() < _SETTLED * size:
                break

    def sweep(self, prior: Floats) -> tuple[Floats, Floats]:
        """Update every belief. Gives each block's expected ends of edges, and its `_excess`."""
        beliefs, weights, flip = self.beliefs, self.weights, self.core.flip
        rates = np.outer(weights, self.inside).astype(np.float32)
        excess, penalty = self._excess(rates), (1 - 2 * flip) / (1 - flip)
        fields = np.log(prior) + penalty * (excess - (1 - 2 * flip) * self._echo(rates))
        ones = self.core.neighbours.offsets, self.core.neighbours.values
        model, found = (weights, self.inside, self.background, flip), np.zeros(len(self.inside))
        order = self.rng.permutation(len(weights))
        _sweep(beliefs, fields.astype(np.float32), order, *ones, *model, weights @ beliefs, found)
        return found / (1 - flip), (beliefs * excess).sum(axis=0)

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

    def _excess(self, rates: Floats) -> Floats:
        """By member and block: how far its pairs' rates exceed the densest chance, in all."""
        excess = np.zeros_like(rates)
        for tier in self.tiers:
            over = rates * np.float32(self.weights[tier].mean()) - _DENSEST
            excess += over.clip(min=0) * self.beliefs[tier].sum(axis=0)
        return excess

    def _echo(self, rates: Floats) -> Floats:
        """What each member's 0s did to the others' beliefs, as it comes back to the member."""
        beliefs, squares = self.beliefs, (self.weights**2).astype(np.float32)
        response = np.diag(squares @ beliefs) - (beliefs.T * squares) @ beliefs
        rates = rates.clip(max=np.float32(1 / self.weights.mean()))
        return rates * ((beliefs * rates) @ response)

    def _learn(self, ends: Floats, excess: Floats) -> None:
        weights, total = self.weights, self.weights.sum()
        volumes = weights @ self.beliefs
        pairs = np.maximum(volumes**2 - weights**2 @ self.beliefs**2, 0)
        pairs = np.maximum(pairs - excess / self.inside, pairs / 2)
        prior = CONFIG.inside / (volumes + _PRIOR_SIZE * total / len(volumes))
        self.inside = (ends + _PRIOR_EDGES) / (pairs + _PRIOR_EDGES / prior)
        outside = min(float(1 - ends.sum() / total), self.most_outside)
        self.background = max(outside, CONFIG.least_background) / total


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
                charge = penalty * min(pair * inside[a], _DENSEST) * beliefs[v, a]
                odds[a] *= ratio * (_ONE + charge * (_ONE + _HALF * charge))
            # Logarithms are slow, so they are taken only when the product nears overflow.
            if one & 3 == 0:
                total = np.float32(0)
                for a in range(count):
                    total += odds[a]
                for a in range(count if total > 1e13 else 0):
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
