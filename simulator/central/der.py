"""DER (Chen, Fung, Yu and Desai, VLDB Journal 2014): find the matrix's dense regions, fill them.

A third of epsilon orders the nodes by noisy degree (sensitivity 2). A third grows a quadtree over
the upper triangle, half for its counts and half for its split points: an edge lies in one region
of each level, and the levels share the budget. A third places the ones in the leaves, where an
edge lies in one leaf and sways one cell.

The paper's correlation parameter k is `--group-size`: running at epsilon / k protects any k edges.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ldp_client.core.epsilon import UNIT
from ldp_client.core.noise import RandomStream, scattered_ones
from ldp_common.arrays import Flags, Floats, Ints
from ldp_server.engine.contract import Setting
from ldp_server.engine.release import Guarantee, Release
from ldp_server.graphs.edges import degrees_of, edge_keys, simple_edges
from ldp_server.protocols.estimates import norm_sub
from simulator.central.noise import ExponentialChoice, add_noise
from simulator.central.tmf import chances

MOST_LEVELS = 7
DENSE = 0.8
SPLITS_IN_EIGHTHS = 3, 4, 5
_STEPS_AN_OCTAVE = 4  # leaves whose densities are this close share their chances


def _cells(rows: range, columns: range) -> int:
    return math.comb(len(rows), 2) if rows == columns else len(rows) * len(columns)


class Quarter(NamedTuple):
    rows: range
    columns: range
    holds: Flags  # for each edge of the region that was split


@dataclass(frozen=True, eq=False)
class Region:
    """The cells above the diagonal in some rows and columns, and the true edges among them."""

    rows: range
    columns: range
    ends: Ints  # each edge's row, then each edge's column

    @property
    def cells(self) -> int:
        return _cells(self.rows, self.columns)

    @property
    def edges(self) -> Ints:
        return self.ends.T

    def quarters(self, down: int, across: int) -> list[Quarter]:
        """Split so many eighths along each side. On the diagonal there are three quarters."""
        row, column = max(len(self.rows) * down // 8, 1), max(len(self.columns) * across // 8, 1)
        lower = self.ends[0] >= self.rows.start + row
        right = self.ends[1] >= self.columns.start + column
        sides = itertools.product(
            [(self.rows[:row], ~lower), (self.rows[row:], lower)],
            [(self.columns[:column], ~right), (self.columns[column:], right)],
        )
        return [
            Quarter(rows, columns, in_rows & in_columns)
            for (rows, in_rows), (columns, in_columns) in sides
            if rows.start <= columns.start and _cells(rows, columns)
        ]


type Counted = tuple[Region, float]  # with its noisy count


def synthesise(setting: Setting, edges: Ints, stream: RandomStream) -> Release:
    nodes, third = setting.nodes, setting.epsilon // 3
    degrees = add_noise(degrees_of(edges, nodes), third, stream.substream(0), sensitivity=2)
    order = np.lexsort([setting.rng.random(nodes), degrees])
    root = Region(range(nodes), range(nodes), simple_edges(*np.argsort(order)[edges].T).T.copy())
    # Deep enough that a typical leaf's count is about ten times its noise.
    levels = int(np.clip(math.log(max(degrees.sum() * third / UNIT / 80, 1), 4), 1, MOST_LEVELS))
    leaves = _explore(root, levels, third // 2, stream.substream(1))
    placed = _arrange(leaves, third, stream.substream(2))
    return Release(Guarantee(setting.loss), simple_edges(*order[placed].T))


def _explore(root: Region, levels: int, epsilon: int, stream: RandomStream) -> list[Counted]:
    """The leaves and their noisy counts. Counts and splits get `epsilon` each."""
    growth = 2 ** (np.arange(levels + 1) / 3)
    budgets = (epsilon * growth / growth.sum()).astype(int).tolist()
    # A score can move either way, which doubles its cost.
    choice = ExponentialChoice(epsilon // levels // 2)
    total = add_noise(np.array([len(root.edges)]), budgets[0], stream.substream(0))
    leaves: list[Counted] = []
    level = [(root, float(total[0]))]
    for depth, budget in enumerate(budgets[1:], 1):
        parents: list[Counted] = []
        for region, count in level:
            settled = count < 4 * UNIT / budget or count >= DENSE * region.cells
            (leaves if settled or region.cells < 2 else parents).append((region, count))
        at_depth, numbers = stream.substream(depth), np.arange(len(parents))
        words = at_depth.substream(0).words(numbers, numbers).tolist()
        families = [_split(p, choice, word) for (p, _), word in zip(parents, words, strict=True)]
        true = np.array([len(child.edges) for family in families for child in family])
        noisy = iter(add_noise(true, budget, at_depth.substream(1)).tolist())
        level = []
        for (_, count), family in zip(parents, families, strict=True):
            level += zip(family, _summing_to(count, [next(noisy) for _ in family]), strict=True)
    return leaves + level


def _split(region: Region, choice: ExponentialChoice, word: int) -> list[Region]:
    """Favour the split whose densest and sparsest quarters differ most.

    Densities are in edges for each `unit` cells, and no quarter is smaller than that, so an edge
    moves one density, and with it the score, by at most 1.
    """
    points = itertools.product(SPLITS_IN_EIGHTHS, repeat=2)
    splits = [region.quarters(a, b) for a, b in points if a == b or region.rows != region.columns]
    unit = min(_cells(rows, columns) for split in splits for rows, columns, _ in split)
    densities = [
        [
            int(np.count_nonzero(holds)) * unit // _cells(rows, columns)
            for rows, columns, holds in split
        ]
        for split in splits
    ]
    scores = np.array([max(each) - min(each) for each in densities])
    chosen = splits[choice.pick(scores, word)]
    return [
        Region(rows, columns, region.ends.compress(holds, 1)) for rows, columns, holds in chosen
    ]


def _summing_to(total: float, noisy: list[int]) -> Floats:
    return norm_sub(np.array(noisy) + (total - sum(noisy)) / len(noisy))


def _arrange(leaves: list[Counted], epsilon: int, stream: RandomStream) -> Ints:
    """Fill each leaf to its count on average, favouring true edges as `tmf` does."""
    alike: dict[int, list[Counted]] = {}
    for region, count in leaves:
        if count >= 0.5:
            step = round(_STEPS_AN_OCTAVE * math.log2(count / region.cells))
            alike.setdefault(step, []).append((region, count))
    placed: list[Ints] = [np.empty((0, 2), np.int64)]
    for step, group in alike.items():
        regions, counts = zip(*group, strict=True)
        placed.append(_fill(regions, round(sum(counts)), epsilon, stream.substream(step)))
    return np.concatenate(placed)


def _fill(regions: tuple[Region, ...], count: int, epsilon: int, stream: RandomStream) -> Ints:
    for_stranger, for_edge = chances(epsilon, sum(region.cells for region in regions), count)
    true = np.concatenate([region.edges for region in regions])
    kept = true[stream.substream(0).tosses(for_edge, true[:, 0], true[:, 1])]

    top, left, height, width = np.array(
        [(r.rows.start, r.columns.start, len(r.rows), len(r.columns)) for r in regions]
    ).T
    at, places = scattered_ones(
        stream.substream(1), for_stranger, np.arange(len(top)), height * width
    )
    rows, columns = top[at] + places // width[at], left[at] + places % width[at]
    is_edge = np.isin(rows << 32 | columns, edge_keys(true), assume_unique=True)
    return np.concatenate([kept, np.column_stack([rows, columns])[(rows < columns) & ~is_edge]])
