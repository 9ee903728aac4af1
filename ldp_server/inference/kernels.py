"""The inner loops of inference.

A count's likelihood is read from a table by the count and the rung of its rate on a ladder of
equal ratios, so multiplying two rates is adding their rungs.
"""

from __future__ import annotations

import numpy as np

from ldp_server.compiled import (
    Cube,
    Indices,
    Matrix,
    Pairs,
    Unsigned,
    UnsignedMatrix,
    Vector,
    kernel,
)

# A friend with more friends than this says little about a pair, at a quadratic cost.
_BUSIEST = 500


@kernel
def sum_by_cell(classes: Indices, blocks: Indices, values: Vector, totals: Matrix) -> None:
    """Add each member's value to `totals[class, block]`."""
    for u in range(len(values)):
        totals[np.uint32(classes[u]), np.uint32(blocks[u])] += values[u]


@kernel
def add_count_likelihoods(
    fields: Matrix,
    members: Indices,
    member_rungs: Unsigned,
    offsets: Indices,
    columns: Unsigned,
    values: Unsigned,
    column_rungs: UnsignedMatrix,
    table: Matrix,
) -> None:
    """Add to `fields[i, block]` the log-likelihood of the counts of `members[i]`."""
    for i in range(len(members)):
        u, field = members[i], fields[i]
        for cell in range(offsets[u], offsets[u + 1]):
            row, rungs = table[values[cell], member_rungs[u] :], column_rungs[columns[cell]]
            for block in range(len(field)):
                field[block] += row[rungs[block]]


@kernel
def sum_count_tables(
    blocks: Indices,
    member_rungs: Unsigned,
    offsets: Indices,
    columns: Unsigned,
    values: Unsigned,
    column_rungs: UnsignedMatrix,
    tables: Cube,
    by_column: Cube,
    by_member: Matrix,
) -> None:
    """Total each cell's entries in `tables`: the first three by (column, block), and the
    first and last by member."""
    for u in range(len(blocks)):
        block = blocks[u]
        for cell in range(offsets[u], offsets[u + 1]):
            column = columns[cell]
            entry = tables[values[cell], member_rungs[u] + column_rungs[column, block]]
            for k in range(3):
                by_column[column, block, k] += entry[k]
            by_member[u, 0] += entry[0]
            by_member[u, 1] += entry[3]


@kernel
def sweep_blocks(
    fields: Matrix,
    members: Indices,
    uniforms: Vector,
    blocks: Indices,
    weights: Vector,
    affinity: Matrix,
    offsets: Indices,
    neighbours: Unsigned,
    cohorts: Indices,
    coverage: Matrix,
    loads: Matrix,
    flip: float,
    beliefs: Matrix,
) -> None:
    """Draw each member's block given all the others (Gibbs sampling), adding up the odds.

    A bit is 1 at the rate `flip + (1 - 2 flip) * rate`. `loads[cohort, block]` is the sum of
    the rates over the pairs with a bit, for a member of weight 1, and is kept current.
    """
    count = len(affinity)
    signal, temper = 1 - 2 * flip, 1 / (1 - flip)
    batch = int(600 / np.log(2 + 1e3 / flip))
    odds, product = np.empty(count), np.empty(count)
    for i in range(len(members)):
        u, cohort, old = members[i], cohorts[members[i]], blocks[members[i]]
        weight, gain = weights[u], weights[u] * signal / flip
        for block in range(count):
            others = loads[cohort, block] - coverage[cohort, cohort] * weight * affinity[old, block]
            odds[block] = fields[i, block] - temper * signal * weight * others
        # A logarithm costs many multiplications, so take one for as many as a float can hold.
        for start in range(offsets[u], offsets[u + 1], batch):
            end = min(start + batch, offsets[u + 1])
            product[:] = 1
            for at in range(start, end, 3):  # three at a time hides the loop's overhead
                a, b = neighbours[at], neighbours[min(at + 1, end - 1)]
                c = neighbours[min(at + 2, end - 1)]
                pull_a, pull_b = gain * weights[a], gain * weights[b] * (at + 1 < end)
                pull_c = gain * weights[c] * (at + 2 < end)
                of_a, of_b, of_c = np.uint32(blocks[a]), np.uint32(blocks[b]), np.uint32(blocks[c])
                for block in range(count):
                    product[block] *= (
                        (1 + pull_a * affinity[of_a, block])
                        * (1 + pull_b * affinity[of_b, block])
                        * (1 + pull_c * affinity[of_c, block])
                    )
            for block in range(count):
                odds[block] += temper * np.log(product[block])

        top, total = -1e300, 0.0
        for block in range(count):
            top = max(top, odds[block])
        for block in range(count):
            odds[block] = np.exp(max(odds[block] - top, -40.0))
            total += odds[block]
        new, remaining = count - 1, uniforms[i] * total
        for block in range(count):
            beliefs[i, block] += odds[block] / total
            if 0 <= remaining < odds[block]:
                new = block
            remaining -= odds[block]

        blocks[u] = new
        if new != old and offsets[u + 1] > offsets[u]:
            for other in range(len(coverage)):
                for block in range(count):
                    change = affinity[new, block] - affinity[old, block]
                    loads[other, block] += coverage[other, cohort] * weight * change


@kernel
def sum_ones(
    ones: Pairs,
    blocks: Indices,
    weights: Vector,
    affinity: Matrix,
    flip: float,
    by_blocks: Matrix,
    by_member: Vector,
) -> None:
    """Total the chance that each 1 is due to an edge: by pair of blocks and by member."""
    background = flip / (1 - 2 * flip)
    for i in range(len(ones)):
        u, v = ones[i, 0], ones[i, 1]
        rate = weights[u] * weights[v] * affinity[blocks[u], blocks[v]]
        chance = rate / (rate + background)
        by_blocks[blocks[u], blocks[v]] += chance
        by_member[u] += chance
        by_member[v] += chance


@kernel
def find_close_pairs(
    offsets: Indices,
    neighbours: Unsigned,
    chances: Vector,
    bars: Vector,
    pairs: Pairs,
    shared: Vector,
) -> int:
    """Write each pair u < v whose expected common neighbours reach `bars[u] * bars[v]`, while
    there is room, and say how many there were. Rows must ascend."""
    row, touched, found = np.zeros(len(bars)), np.empty(len(bars) + 1, np.int64), 0
    for u in range(len(bars)):
        count = 0
        for first in range(offsets[u], offsets[u + 1]):
            w = neighbours[first]
            if offsets[w + 1] - offsets[w] > _BUSIEST:
                continue
            for second in range(offsets[w + 1] - 1, offsets[w] - 1, -1):
                v = neighbours[second]
                if v <= u:
                    break
                touched[count] = v
                count += row[v] == 0
                row[v] += chances[first] * chances[second]
        for v in touched[:count]:
            if row[v] >= bars[u] * bars[v] and found < len(shared):
                pairs[found, 0], pairs[found, 1], shared[found] = u, v, row[v]
                found += 1
            row[v] = 0
    return found
