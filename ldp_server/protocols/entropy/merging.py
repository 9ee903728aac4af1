"""Merge the centres' groups, then move single nodes, each time to raise modularity.

Flipped bits fall evenly, so modularity's null model takes them out.
"""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse as sp

from ldp_common.arrays import Floats, Ints, Rows
from ldp_server.graphs.louvain import largest_first, louvain
from ldp_server.protocols.entropy.lists import ones_toward

MOST_COMMUNITIES = 64
REFINEMENTS = 12
LINKS_A_NODE = 16  # bounds Louvain's work, which flips would make quadratic
_UNPLACED = MOST_COMMUNITIES


def merge(lists: Rows, centre_of: Ints, rng: np.random.Generator) -> Ints:
    """Each node's community, numbered from 0."""
    labels = _merged_groups(lists, centre_of)
    moving = np.flatnonzero(labels == _UNPLACED)
    for _ in range(1 + REFINEMENTS):
        labels[moving] = _gains(lists, labels, moving).argmax(1)
        # Half at a time, or two nodes would swap places for ever.
        moving = np.flatnonzero(rng.random(len(labels)) < 0.5)
    return np.unique(labels, return_inverse=True)[1]


def _merged_groups(lists: Rows, centre_of: Ints) -> Ints:
    """Louvain on the largest groups. The members of any others are left unplaced."""
    nodes, ones = len(lists), len(lists.values)
    groups = largest_first(centre_of)
    # So many lone nodes would have that many links among themselves.
    most = round(nodes * math.sqrt(2 * LINKS_A_NODE * nodes / max(ones, 1)))
    count = min(int(groups.max()) + 1, most)
    placed = np.flatnonzero(groups < count)
    members = sp.csr_array(
        (
            np.ones(len(placed), np.float32),
            (groups[placed].astype(np.int32), placed.astype(np.int32)),
        ),
        (count, nodes),
    )
    matrix = sp.csr_matrix(
        (np.ones(ones, np.float32), lists.values.view(np.int32), lists.offsets), (nodes, nodes)
    )
    between = sp.triu(members @ matrix @ members.T).tocoo()
    weights = between.data / (1 + (between.row == between.col))
    merged = louvain(np.column_stack(between.coords), weights, count)
    return np.append(np.minimum(merged, MOST_COMMUNITIES - 1), _UNPLACED)[np.minimum(groups, count)]


def _gains(lists: Rows, labels: Ints, moving: Ints) -> Floats:
    """For each moving node, its ones toward each community, less those of chance."""
    ones, shares = lists.sizes[moving], lists.sizes / max(len(lists.values), 1)
    gains = ones_toward(moving, lists.offsets, lists.values, labels, _UNPLACED + 1)
    gains -= np.outer(ones, np.bincount(labels, shares, _UNPLACED + 1))
    gains[np.arange(len(moving)), labels[moving]] += ones * shares[moving]
    return gains[:, : labels[labels != _UNPLACED].max() + 1]
