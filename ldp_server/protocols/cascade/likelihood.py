"""The likelihood of a noisy answer given its rate, as tables, and the loops that read them.

A cell is one member's answer about one column: a group for counts, a member for bits. Its rate is

    weight of the member * volume of the column * affinity[member's block, column's label].

Each factor is rounded to a bin of equal width in its logarithm, so the rate's bin is their sum.
"""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solveh_banded
from scipy.special import gammaln

from ldp_common.arrays import Floats, Ints
from ldp_server.compiled import Indices, Matrix, Shorts, Singles, Unsigned, Vector, kernel
from ldp_server.protocols.cascade.config import CONFIG

HIGHEST_COUNT = 1023  # a higher count says no more about the block
_BIN_WIDTH = 0.125
_FACTOR_RANGE = 28.0  # of the logarithm of one factor, on either side of 0
_RATE_RANGE = (-14.0, 8.0)
_NEGLIGIBLE = 12.0  # a block this many nats behind the best has no chance


def log_bins(factors: Floats | float) -> Ints:
    logs = np.clip(np.log(np.maximum(factors, 1e-30)), -_FACTOR_RANGE, _FACTOR_RANGE)
    return np.rint((logs + _FACTOR_RANGE) / _BIN_WIDTH).astype(np.uint32)


@dataclass(frozen=True, eq=False)
class Channel:
    """How a true cell becomes an answer. Every answer at or below 0 is read as 0.

    `log_likelihood[0, bin]` is log P(0 | rate), and row c > 0 is log P(c | rate) / P(0 | rate).
    The answer c has the true cell as its mean once it is mapped to `zero + gains[c]`.
    """

    log_likelihood: Floats
    zero: float
    gains: Floats
    variance: float  # of that unbiased answer, where the true cell is 0
    is_count: bool = False


@functools.lru_cache(maxsize=4)
def count_channel(epsilon: float) -> Channel:
    """The true count is negative binomial, and two-sided geometric noise is added to it."""
    ratio, shape, (rates, bins) = np.exp(-epsilon), CONFIG.count_shape, _rates()
    true = np.arange(HIGHEST_COUNT + int(min(20 / epsilon, 2000)) + 1)[:, None]
    log_prior = gammaln(true + shape) - gammaln(true + 1) + true * np.log(rates / (rates + shape))
    prior = np.exp(log_prior - gammaln(shape) - shape * np.log1p(rates / shape)) + 1e-250
    # Convolve with ratio^|k|, whose inverse is tridiagonal.
    bands = np.outer([-ratio, 1 + ratio**2], np.ones(len(prior)))
    bands[1, [0, -1]] = 1
    likelihood = solveh_banded(bands, prior)[: HIGHEST_COUNT + 1]
    zero = -ratio / (1 - ratio)  # the mean of the noise's negative tail
    variance = ratio * (1 + ratio / (1 + ratio)) / (1 - ratio) ** 2
    gains = np.arange(1 << 16) - zero
    return Channel(_table(likelihood, bins), zero, gains, variance, is_count=True)


@functools.lru_cache(maxsize=4)
def bit_channel(epsilon: float) -> Channel:
    """The pair is an edge with probability min(rate, 0.95), and randomised response follows."""
    flip, (rates, bins) = 1 / (1 + np.exp(epsilon)), _rates()
    one = flip + (1 - 2 * flip) * np.minimum(rates, CONFIG.densest)
    scale = 1 / (1 - 2 * flip)
    table, variance = _table(np.array([1 - one, one]), bins), flip * (1 - flip) * scale**2
    return Channel(table, -flip * scale, np.array([0, scale]), variance)


def _rates() -> tuple[Floats, Ints]:
    """The distinct rates that are tabulated, and which of them each sum of three bins means."""
    logs = np.arange(3 * int(log_bins(np.inf)) + 1) * _BIN_WIDTH - 3 * _FACTOR_RANGE
    distinct, bins = np.unique(np.clip(logs, *_RATE_RANGE), return_inverse=True)
    return np.exp(distinct), bins


def _table(likelihood: Floats, bins: Ints) -> Floats:
    table = np.log(likelihood)
    table[1:] -= table[0]
    return np.ascontiguousarray(table[:, bins], np.float32)


@kernel
def zero_likelihoods(
    weight_bins: Unsigned,
    labels: Indices,
    volume_bins: Unsigned,
    repeats: Indices,
    link_offsets: Indices,
    link_blocks: Unsigned,
    link_bins: Unsigned,
    background_bin: int,
    table: Singles,
    totals: Singles,
) -> None:
    """Add to `totals[i, block]` the log-likelihood that a member in `weight_bins[i]` answers 0
    in every column, over that at the background affinity. A column stands for `repeats`."""
    for i in range(len(weight_bins)):
        for column in range(len(labels)):
            row, label = table[0, weight_bins[i] + volume_bins[column] :], labels[column]
            for link in range(link_offsets[label], link_offsets[label + 1]):
                gain = row[link_bins[link]] - row[background_bin]
                totals[i, link_blocks[link]] += repeats[column] * gain


@kernel
def add_likelihoods(
    fields: Singles,
    places: Indices,
    rows: Indices,
    weight_bins: Unsigned,
    zeros: Singles,
    first_bin: int,
    offsets: Indices,
    columns: Unsigned,
    values: Shorts,
    labels: Indices,
    volume_bins: Unsigned,
    link_offsets: Indices,
    link_blocks: Unsigned,
    link_bins: Unsigned,
    background_bin: int,
    table: Singles,
) -> None:
    """Add to `fields[places[i], block]` the log-likelihood of the answers in `rows[i]`, over that
    at the background affinity. Only the blocks linked to a positive cell's label are touched."""
    for i in range(len(rows)):
        field, row = fields[places[i]], rows[i]
        zero = zeros[weight_bins[row] - first_bin]
        for block in range(len(field)):
            field[block] += zero[block]
        for cell in range(offsets[row], offsets[row + 1]):
            column, value = columns[cell], min(values[cell], len(table) - 1)
            label, start = labels[column], weight_bins[row] + volume_bins[column]
            background = table[value, start + background_bin]
            for link in range(link_offsets[label], link_offsets[label + 1]):
                field[link_blocks[link]] += table[value, start + link_bins[link]] - background


@kernel
def draw_blocks(
    fields: Singles,
    communities: Indices,
    handicaps: Vector,
    uniforms: Vector,
    drawn: Indices,
    likeliest: Indices,
    summary: Matrix,
) -> None:
    """From each row of log-odds: one draw, and the likeliest block of the community whose
    probability most exceeds its handicap. `summary` gets that probability and the logarithm of
    the row's total."""
    contenders, odds = np.empty(fields.shape[1], np.int64), np.empty(fields.shape[1])
    masses = np.zeros(communities.max() + 1)
    for i in range(len(fields)):
        field, count, top = fields[i], 0, fields[i, 0]
        for block in range(len(field)):
            top = max(top, field[block])
        for block in range(len(field)):
            if field[block] > top - _NEGLIGIBLE:
                contenders[count], odds[count] = block, np.exp(field[block] - top)
                masses[communities[block]] += odds[count]
                count += 1
        total, best, most = odds[:count].sum(), 0, -np.inf
        remaining, drawn[i] = uniforms[i] * total, contenders[count - 1]
        for k in range(count):
            if 0 <= remaining < odds[k]:
                drawn[i] = contenders[k]
            remaining -= odds[k]
            community = communities[contenders[k]]
            score = masses[community] - handicaps[community] * total + 1e-6 * odds[k]
            if score > most:
                best, most = contenders[k], score
        likeliest[i], summary[i, 0] = best, masses[communities[best]] / total
        summary[i, 1] = top + np.log(total)
        for k in range(count):
            masses[communities[contenders[k]]] = 0


@kernel
def add_cell_totals(
    totals: Matrix,
    blocks: Indices,
    row_factors: Vector,
    offsets: Indices,
    columns: Unsigned,
    values: Shorts,
    labels: Indices,
    column_factors: Vector,
    gains: Vector,
) -> None:
    """Add each positive cell's gain, times its two factors, to `totals[block, label]`."""
    for row in range(len(blocks)):
        if blocks[row] >= 0:
            total = totals[blocks[row]]
            for cell in range(offsets[row], offsets[row + 1]):
                column = columns[cell]
                gain = gains[values[cell]] * column_factors[column]
                total[labels[column]] += gain * row_factors[row]


@kernel
def add_transpose(table: Matrix) -> None:
    """Add its transpose to the square at the left of `table`, in strips that fit the cache."""
    for strip in range(0, len(table), 32):
        for j in range(strip, len(table)):
            for i in range(strip, min(strip + 32, j + 1)):
                table[i, j] = table[j, i] = table[i, j] + table[j, i]


@kernel
def pooled_estimate(sums: Matrix, precision: Matrix, floor: float, z2: float) -> float:
    """`sums / precision` over the cells that are under sqrt(z2) standard errors above `floor`."""
    pooled, weight = 0.0, 1e-9
    for i in range(len(sums)):
        for j in range(sums.shape[1]):
            if max(sums[i, j] - floor * precision[i, j], 0.0) ** 2 < z2 * precision[i, j]:
                pooled += sums[i, j]
                weight += precision[i, j]
    return pooled / weight


@kernel
def shrink_estimates(
    sums: Matrix, precision: Matrix, background: float, z2: float, links: Matrix
) -> None:
    """Write to `links` each `sums / precision` that is z > sqrt(z2) standard errors above the
    background, keeping 1 - z2 / z^2 of its excess."""
    for i in range(len(sums)):
        for j in range(sums.shape[1]):
            excess = max(sums[i, j] - background * precision[i, j], 0.0)
            if excess**2 > z2 * precision[i, j]:
                links[i, j] = background + excess / precision[i, j] - z2 / excess
