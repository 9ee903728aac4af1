"""The lists that lying clients answer from. They follow the protocol in every other way."""

from collections.abc import Callable

import numpy as np

from ldp_common.arrays import Ints, Rows
from ldp_common.errors import InputError

FLOOD_SHARE = 0.1
CLIQUE_TARGETS = 5
MAX_INVENTED = 200_000_000  # contacts, over all liars


def _swap(lists: Rows, liars: Ints, nodes: int, rng: np.random.Generator) -> Rows:
    """Each true contact is swapped for a member drawn at random."""
    return Rows(rng.integers(nodes, size=len(lists.values)), lists.offsets)


def _everyone(lists: Rows, liars: Ints, nodes: int, rng: np.random.Generator) -> Rows:
    """Each liar lists the whole roster."""
    return _equal_rows(len(liars), nodes, lambda: np.arange(nodes))


def _flood(lists: Rows, liars: Ints, nodes: int, rng: np.random.Generator) -> Rows:
    """Each liar lists a random tenth of the roster."""
    size = round(FLOOD_SHARE * nodes)
    return _equal_rows(len(liars), size, lambda: rng.choice(nodes, size, replace=False))


def _clique(lists: Rows, liars: Ints, nodes: int, rng: np.random.Generator) -> Rows:
    """The liars list each other, and the same few chosen members."""
    listed = np.union1d(liars, rng.choice(nodes, min(CLIQUE_TARGETS, nodes), replace=False))
    return _equal_rows(len(liars), len(listed), lambda: listed)


ATTACKS = {"swap": _swap, "everyone": _everyone, "flood": _flood, "clique": _clique}


def with_liars(contacts: Rows, share: float, attack: str, rng: np.random.Generator) -> Rows:
    """Everyone's list, once a random `share` of the members have replaced theirs."""
    nodes = len(contacts)
    liars = np.flatnonzero(rng.permutation(nodes) < round(share * nodes))
    if not len(liars):
        return contacts
    invented = ATTACKS[attack](contacts.take(liars), liars, nodes, rng)
    rows = np.arange(nodes)
    rows[liars] = nodes + np.arange(len(liars))
    return Rows.stacked([contacts, invented]).take(rows)


def _equal_rows(count: int, size: int, row: Callable[[], Ints]) -> Rows:
    if count * size > MAX_INVENTED:
        raise InputError(
            f"{count:,} liars would list {count * size:,} contacts, over the limit of "
            f"{MAX_INVENTED:,}; ask for fewer liars or fewer nodes"
        )
    values = np.concatenate([row() for _ in range(count)], dtype=np.int32)
    return Rows.of_sizes(values, np.full(count, size))
