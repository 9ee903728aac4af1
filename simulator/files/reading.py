"""From the pairs that a file lists to a simple graph, with an account of what was dropped."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Hints:
    """What the user said of a file. None leaves it to be worked out."""

    header: bool | None = None  # whether the first row names the columns
    columns: Sequence[str | int] | None = None  # the two ends, by heading or by number from 1
    two_mode: bool | None = None  # whether the two ends are different kinds of node
    trusted: bool = False  # The format was given, so signs of another one are ignored.

    def __post_init__(self) -> None:
        if isinstance(self.columns, str):
            object.__setattr__(self, "columns", list(map(str.strip, self.columns.split(","))))
        elif not isinstance(self.columns, Collection | None):
            raise InputError(f"columns must be two headings or numbers, not {self.columns!r}")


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
        if self.sides is not None:
            first, second = (
                self.graph.names[int(side.argmax())] for side in (1 - self.sides, self.sides)
            )
            notes.append(
                f"Two-mode data: kept {np.count_nonzero(self.sides == 0):,} nodes such as "
                f"{first!r} apart from {np.count_nonzero(self.sides):,} such as {second!r}."
            )
        dropped = {
            counted(self.self_loops, "self-loop"): self.self_loops,
            counted(self.repeats, "repeated edge"): self.repeats,
            "direction: a link either way is one edge": self.direction,
            "weights and any other values on the edges": self.weights,
        }
        return notes + [f"Dropped {what}." for what, any_ in dropped.items() if any_]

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
    if listing.declared:
        check_distinct(listing.names)
    if listing.sides is not None and np.equal(*listing.sides[listing.pairs].T).any():
        raise InputError("the graph is two-mode, but an edge joins two nodes of one side")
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
        remarks=[*listing.remarks, *look_alikes(names)],
    )


def look_alikes(names: Sequence[str], kind: str = "nodes") -> list[str]:
    """A remark if two names differ only in case, spaces, how accents are stored, or a `.0`."""
    text = "\n".join([*names, ""])
    plain = normalize("NFKC", text).casefold().replace(" ", "")
    plain = plain.replace(".0\n", "\n").replace(".\n", "\n")
    if plain != text and len(set(keys := plain.split("\n")[:-1])) < len(names):
        first: dict[str, str] = {}
        for key, name in zip(keys, names, strict=False):
            if (other := first.setdefault(key, name)) != name:
                return [f"Kept {other!a} and {name!a} as two {kind}, though they look alike."]
    return []


def _distinct_arcs(first: Ints, second: Ints) -> int:
    keys = np.sort((first.astype(np.int64) << 32 | second)[first != second])
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))


def indexed[Key: Hashable](
    texts: Iterable[Key], known: Iterable[Key] = ()
) -> tuple[list[Key], Ints]:
    """The distinct texts, starting with those `known`, and each of `texts` as an index to them."""
    numbers = count()
    index = defaultdict(numbers.__next__, {name: next(numbers) for name in dict.fromkeys(known)})
    codes = np.fromiter(map(index.__getitem__, texts), np.int64)
    return list(index), codes


def pairs_of_names(ends: Iterable[str], nodes: Iterable[str] = ()) -> tuple[list[str], Ints]:
    """The names among `nodes` and `ends`, and `ends` taken two at a time as indices to them."""
    names, codes = indexed(ends, nodes)
    return names, codes.reshape(-1, 2)


def declared(ids: list[str], ends: list[str], directed: bool | None, weighted: bool) -> Listing:
    """For a format that must declare each node once."""
    check_distinct(ids)
    known, pairs = pairs_of_names(ends, ids)
    if len(known) > len(ids):
        raise InputError(f"an edge ends at {known[len(ids)][:60]!r}, which is not a declared node")
    return Listing(ids, pairs, directed, weighted, declared=True)


def check_distinct(ids: Sequence[str]) -> None:
    if len(set(ids)) < len(ids):
        raise InputError(f"two nodes are called {Counter(ids).most_common(1)[0][0][:60]!r}")


def labelled(listing: Listing, labels: list[str]) -> Listing:
    """With the labels for names and the ids for aliases, if the labels can serve as names."""
    if all(labels) and len(set(labels)) == len(labels) and not _UNWRITABLE.search("".join(labels)):
        return replace(listing, names=labels, aliases=listing.names)
    remark = "Named the nodes by their ids, because some labels are missing or repeated."
    return replace(listing, remarks=[remark] * any(labels))


def two_mode(listing: Listing, sides: Sequence[Sequence[str]], kinds: Sequence[str]) -> Listing:
    """For `pairs` whose columns each index one of `sides`.

    If a name is on both sides, every name gets its kind in front: `user:7` and `movie:7`.
    """
    if not set(sides[0]).isdisjoint(sides[1]):
        kinds = kinds if len(set(filter(None, kinds))) == 2 else ["left", "right"]
        sides = [[f"{kind}:{n}" for n in side] for kind, side in zip(kinds, sides, strict=True)]
    return replace(
        listing,
        names=[*sides[0], *sides[1]],
        pairs=listing.pairs + np.array([0, len(sides[0])]),
        sides=np.repeat(np.array([0, 1], np.int8), list(map(len, sides))),
    )


def check_size(nodes: int) -> None:
    if nodes > MAX_NODES:
        raise InputError(f"{nodes:,} nodes are more than the limit of {MAX_NODES:,}")


def check_names(names: Sequence[str]) -> None:
    """Refuse names that an edge list cannot hold."""
    check_size(len(names))
    if not all(names):
        raise InputError("a node has an empty name")
    if not (text := "".join(names)).isprintable() and _UNWRITABLE.search(text):
        name = next(filter(_UNWRITABLE.search, names))
        raise InputError(
            f"the node name {name[:60]!r} holds a tab, a line break or another control character"
        )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
