"""From the pairs that a file lists to a simple graph, with an account of what was dropped."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal
from unicodedata import normalize

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_server.graphs.edges import simple_edges
from simulator.graph import Graph

MAX_NODES = 10_000_000
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Listing:
    """What a file lists: `pairs` index `names`, in any order, with loops and repeats.

    `Reading` explains the other fields.
    """

    names: Sequence[str]
    pairs: Ints
    directed: bool | None = None
    weighted: bool = False
    first_row: Literal["header", "edge"] | None = None
    remarks: Sequence[str] = ()
    declared: bool = False
    sides: Ints | None = None
    aliases: Sequence[str] | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """A graph, and how it differs from its source.

    Each listed pair is an edge, a self-loop or a repeat. A pair listed in both directions is a
    repeat, and sets `direction`, as does a file that declares itself directed. `weights` covers
    any value on an edge. `first_row` is None in formats that cannot have a header.
    """

    graph: Graph
    format: str
    arcs: Ints  # the pairs as listed, tail then head, with their loops and repeats
    directed: bool | None = None  # what the source says of itself, if it says
    declared: bool = False  # whether the nodes were listed apart from the edges
    sides: Ints | None = None  # 0 or 1 for each node of two-mode data
    aliases: Sequence[str] | None = None  # each node's other name, if it has an id and a label
    self_loops: int = 0
    repeats: int = 0
    direction: bool = False
    weights: bool = False
    first_row: Literal["header", "edge"] | None = None
    remarks: Sequence[str] = ()

    def notes(self) -> list[str]:
        notes = list(self.remarks)
        if self.self_loops:
            notes.append(f"Dropped {counted(self.self_loops, 'self-loop')}.")
        if self.repeats:
            notes.append(f"Dropped {counted(self.repeats, 'repeated edge')}.")
        if self.direction:
            notes.append("Dropped direction: a link either way is one edge.")
        if self.weights:
            notes.append("Dropped weights and any other values on the edges.")
        return notes

    def as_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "nodes": self.graph.nodes,
            "edges": len(self.graph.edges),
            "declared": self.declared,
            "sides": None if self.sides is None else np.bincount(self.sides, minlength=2).tolist(),
            "first_row": self.first_row,
            "dropped": {
                "self_loops": self.self_loops,
                "repeats": self.repeats,
                "direction": self.direction,
                "weights": self.weights,
            },
            "notes": self.notes(),
        }


def simplify(listing: Listing, format: str) -> Reading:
    check_names(listing.names)
    # Order of first appearance would carry the private edges into the node numbers.
    order = sorted(range(len(listing.names)), key=listing.names.__getitem__)
    order.sort(key=list(map(len, listing.names)).__getitem__)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    arcs = rank[listing.pairs]
    first, second = arcs.T
    edges = simple_edges(first, second)
    loops = int(np.count_nonzero(first == second))
    if not len(edges):
        raise InputError(f"the graph is empty: it has no edges{' but self-loops' * bool(loops)}")
    repeats = len(first) - loops - len(edges)
    names = [listing.names[node] for node in order]
    return Reading(
        Graph(names, edges),
        format,
        arcs,
        listing.directed,
        listing.declared,
        None if listing.sides is None else listing.sides[order],
        None if listing.aliases is None else [listing.aliases[node] for node in order],
        self_loops=loops,
        repeats=repeats,
        direction=listing.directed or (repeats > 0 and _distinct_arcs(first, second) > len(edges)),
        weights=listing.weighted,
        first_row=listing.first_row,
        remarks=[*listing.remarks, *_look_alikes(names)],
    )


def _look_alikes(names: Sequence[str]) -> list[str]:
    """A remark if two names differ only in spaces, in how accents are stored, or by a `.0`."""
    if "".join(names).encode().isalnum():
        return []
    spelling = {
        usual: name
        for name in names
        if not (name.isascii() and name.isalnum())
        and (usual := " ".join(normalize("NFKC", name).split()).removesuffix(".0")) != name
    }
    for name in names if spelling else ():
        if other := spelling.get(name):
            return [f"Kept {name!a} and {other!a} as two nodes, though they look alike."]
    return []


def _distinct_arcs(first: Ints, second: Ints) -> int:
    keys = np.sort((first.astype(np.int64) << 32 | second)[first != second])
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def indexed(ends: Iterable[str], nodes: Iterable[str] = ()) -> tuple[list[str], Ints]:
    """The names among `nodes` and `ends`, and `ends` taken two at a time as indices to them."""
    numbers = count()
    index = defaultdict(numbers.__next__, {name: next(numbers) for name in dict.fromkeys(nodes)})
    pairs = np.fromiter(map(index.__getitem__, ends), np.int64).reshape(-1, 2)
    return list(index), pairs


def labels_or_ids(labels: Sequence[str], ids: Sequence[str]) -> tuple[Sequence[str], list[str]]:
    """Names for a format with optional labels, and a remark if the labels cannot serve."""
    if all(labels) and len(set(labels)) == len(labels):
        return labels, []
    remark = "Named the nodes by their ids, because some labels are missing or repeated."
    return ids, [remark] if any(labels) else []


def check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"{nodes:,} nodes are more than the limit of {MAX_NODES:,}")


def check_names(names: Sequence[str]) -> None:
    """Refuse names that an edge list cannot hold."""
    check_size(len(names))
    if not all(names):
        raise InputError("a node has an empty name")
    if _UNWRITABLE.search("".join(names)):
        name = next(filter(_UNWRITABLE.search, names))
        raise InputError(
            f"the node name {name[:60]!r} holds a tab, a line break or another control character"
        )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
