"""Fit a block model to bits and counts together, by stochastic EM."""

from __future__ import annotations

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_server.inference import kernels
from ldp_server.inference.blocks import BlockModel
from ldp_server.inference.count_tables import column_rungs, count_tables, member_rungs
from ldp_server.inference.evidence import Evidence
from ldp_server.inference.shrinkage import shrunk_affinity, shrunk_hub_chances

_STEP = 0.6
_RESOLUTION = 2.0  # only blocks that plainly belong together share a community
_EVEN_SHARES = 0.3


class Fit:
    """Improves a model in place."""

    def __init__(self, model: BlockModel, evidence: Evidence, rng: np.random.Generator) -> None:
        self.model, self.evidence, self.rng = model, evidence, rng
        counts, bits = evidence.counts, evidence.bits
        rows = 1 << int(counts.values.max(initial=31)).bit_length()
        self.tables = count_tables(counts.epsilon, rows)
        has_bits = bits.coverage.sum(axis=1)[bits.cohorts] > 0
        self.seen = (has_bits | (counts.columns.sizes > 0)) & (model.weights > 0)
        self.typical_affinity = model.affinity

    def run(self, members: Ints, iterations: int, sweeps: int = 1) -> None:
        """Refit these members' blocks and weights, and the parameters."""
        model = self.model
        beliefs = np.zeros((len(members), model.count))
        for iteration in range(iterations):
            if iteration == iterations // 3:
                beliefs[:] = 0  # the first draws still remember the start
            self._draw_blocks(members, sweeps, beliefs)
            self.update_parameters(members)

        model.communities = model.grouped(self.seen, _RESOLUTION)
        beliefs /= beliefs.sum(axis=1, keepdims=True)
        together = beliefs @ (model.communities[:, None] == model.communities).astype(float)
        model.likeliest[members] = (together + beliefs / 1000).argmax(axis=1)
        model.confidence[members] = together.max(axis=1)

    def update_parameters(self, members: Ints) -> None:
        model = self.model
        bit_blocks, bit_members = self._bit_statistics()
        count_blocks, count_members = self._count_statistics()

        expected, found = (bit_members + count_members)[members].T
        shape, rate = model.weight_priors[:, members]
        model.weights[members] = (shape + found) / (rate + expected / model.weights[members])

        # The next members resemble these most, and everyone somewhat; no block dies out.
        these = np.bincount(model.blocks[members], minlength=model.count)
        everyone = np.bincount(model.blocks[self.seen], minlength=model.count)
        sizes = these + everyone / 5 + _EVEN_SHARES * (len(members) + 1) / model.count
        model.shares = sizes / sizes.sum()

        mean, self.typical_affinity = shrunk_affinity(model, self.seen, *bit_blocks + count_blocks)
        model.affinity += _STEP * (np.minimum(mean, 5 * model.affinity) - model.affinity)
        model.rescale(self.seen)
        signs, flip = self.evidence.hubs.signs[self.seen], self.evidence.bits.flip
        model.hub_chances = shrunk_hub_chances(signs, model.blocks[self.seen], model.count, flip)

    def _column_volumes(self) -> Floats:
        counts = self.evidence.counts
        return counts.shares @ self.model.volumes(counts.classes, counts.shares.shape[1])

    def _cells(self, column_volumes: Floats) -> tuple[Ints, ...]:
        counts = self.evidence.counts
        return (
            member_rungs(self.model.weights),
            counts.columns.offsets,
            counts.columns.values,
            counts.values,
            column_rungs(column_volumes @ self.model.affinity),
        )

    def _draw_blocks(self, members: Ints, sweeps: int, beliefs: Floats) -> None:
        model, bits, hubs = self.model, self.evidence.bits, self.evidence.hubs
        signs = hubs.signs[members]
        one = bits.flip + (1 - 2 * bits.flip) * model.hub_chances
        fields = np.log(model.shares) + (signs > 0) @ np.log(one) + (signs < 0) @ np.log1p(-one)
        cells = self._cells(self._column_volumes())
        kernels.add_count_likelihoods(fields, members, *cells, self.tables.log_likelihood)
        loads = bits.coverage @ model.volumes(bits.cohorts, len(bits.coverage)) @ model.affinity
        for _ in range(sweeps):
            kernels.sweep_blocks(
                fields,
                members,
                self.rng.random(len(members)),
                model.blocks,
                model.weights,
                model.affinity,
                bits.neighbours.offsets,
                bits.neighbours.values,
                bits.cohorts,
                bits.coverage,
                loads,
                bits.flip,
                beliefs,
            )

    def _bit_statistics(self) -> tuple[Floats, Floats]:
        """By pair of blocks: the edges expected, and the score and information of the log
        affinity. By member: the edges expected, and their posterior mean."""
        model, bits = self.model, self.evidence.bits
        found, by_member = np.zeros((model.count, model.count)), np.zeros(len(model.blocks))
        kernels.sum_ones(
            bits.ones, model.blocks, model.weights, model.affinity, bits.flip, found, by_member
        )
        signal, own = 1 - 2 * bits.flip, np.diag(bits.coverage)
        volumes, squares = (model.volumes(bits.cohorts, len(own), power) for power in (1, 2))
        expected = (volumes.T @ bits.coverage @ volumes - np.diag(own @ squares)) * model.affinity
        expected = np.maximum(expected, 0)
        typical = (squares.T @ bits.coverage @ squares) * model.affinity**2 / (expected + 1e-12)
        score = (found + found.T - signal * expected) / (1 - bits.flip)
        information = signal * expected * typical / (typical + bits.flip / signal) / (1 - bits.flip)

        loads = (bits.coverage @ volumes @ model.affinity)[bits.cohorts, model.blocks]
        loads -= own[bits.cohorts] * model.weights * np.diag(model.affinity)[model.blocks]
        return (
            np.array([expected, score, information]),
            np.column_stack([signal * model.weights * loads, by_member]),
        )

    def _count_statistics(self) -> tuple[Floats, Floats]:
        """As `_bit_statistics`."""
        model, volumes = self.model, self._column_volumes()
        by_column = np.zeros((len(volumes), model.count, 3))
        by_member = np.zeros((len(model.blocks), 2))
        kernels.sum_count_tables(
            model.blocks, *self._cells(volumes), self.tables.moments, by_column, by_member
        )
        rates = volumes @ model.affinity + 1e-30
        by_blocks = (by_column.T / rates.T) @ volumes * model.affinity
        return by_blocks + by_blocks.transpose(0, 2, 1), by_member
