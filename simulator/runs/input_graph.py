"""The true graph as a study meets it: over the roster, in the roster's order."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ldp_common.arrays import Flags, Ints
from ldp_common.errors import InputError
from ldp_common.files import spelling
from ldp_server.engine.roster import roster_order
from ldp_server.graphs.edges import simple_arcs, simple_edges
from simulator.files import read_graph
from simulator.files.labels import Labels, labels_in, near_misses, numbered, read_roster
from simulator.files.reading import Reading, check_names
from simulator.graph import Graph
from simulator.runs.source import DEFAULT_NODES, Source
from simulator.social import social_graph


@dataclass(frozen=True, eq=False)
class InputGraph:
    """A label is an index into its names, or -1 for none.

    Only what was declared is public. Members or label names that were taken from private rows
    make a run a trial.
    """

    name: str
    graph: Graph
    labels: Ints | None = None
    notes: Sequence[str] = ()
    declared: bool = False
    label_names: Sequence[Hashable] = ()
    labels_declared: bool = False
    public_labels: Ints | None = None
    public_label_names: Sequence[Hashable] = ()
    originals: Sequence[Hashable] | None = None
    aliases: Sequence[str] | None = None
    arcs: Ints | None = None  # if direction is to be kept; `graph` is then their union
    items: Flags | None = None  # if two sides are to be kept, the one that has no devices
    items_declared: bool = False

    @classmethod
    def of(
        cls,
        name: str,
        reading: Reading,
        roster: Sequence[str] | None = None,
        directed: bool = False,
    ) -> InputGraph:
        """Over `roster`, which may add isolated members and may use the nodes' aliases."""
        names, aliases = reading.graph.names, reading.aliases
        if (
            roster is not None
            and aliases
            and _strangers(roster, names) > _strangers(roster, aliases)
        ):
            names, aliases = aliases, names
        members = names if roster is None else roster
        order = roster_order(members)
        members = [members[member] for member in order.tolist()]
        places = np.argsort(order) if roster is None else places_in(members, names)
        if aliases:
            alias_at = dict(zip(places.tolist(), aliases, strict=True))
            aliases = [alias_at.get(place, "") for place in range(len(members))]
        graph = Graph(members, simple_edges(*places[reading.graph.edges].T))
        declared = reading.declared or roster is not None
        arcs = None
        if directed:
            if reading.directed is False:
                raise InputError(
                    f"{name} says that it is undirected, so it has no direction to keep"
                )
            arcs = simple_arcs(*places[reading.arcs].T)
            repeats = reading.repeats - len(arcs) + len(graph.edges)
            reading = replace(reading, direction=False, repeats=repeats)
        return cls(name, graph, None, reading.notes(), declared, aliases=aliases, arcs=arcs)

    @property
    def has_attributes(self) -> bool:
        return any(kept is not None for kept in (self.public_labels, self.arcs, self.items))

    @property
    def links(self) -> Ints:
        return self.graph.edges if self.arcs is None else self.arcs

    @property
    def objects(self) -> Sequence[Hashable]:
        """The nodes as the caller gave them, in roster order."""
        return self.graph.names if self.originals is None else self.originals

    @property
    def released_label_names(self) -> Sequence[Hashable]:
        """What the labels of a release stand for. No method releases both kinds."""
        return self.label_names if self.public_labels is None else self.public_label_names

    def labelled(self, labels: Labels, label_set: Sequence[Hashable] | None) -> InputGraph:
        numbers, names = numbered(labels.values, label_set)
        known, notes = label_set is not None, [*self.notes, *labels.notes]
        return replace(self, labels=numbers, label_names=names, labels_declared=known, notes=notes)

    def publicly_labelled(self, labels: Labels) -> InputGraph:
        if strangers := [note for note in labels.notes if "matched no member" in note]:
            raise InputError(
                f"public labels are for members only. {strangers[0]} "
                "If they are members with no edge, list the members with --roster"
            )
        numbers, names = numbered(labels.values, None)
        notes = [*self.notes, *labels.notes]
        return replace(self, public_labels=numbers, public_label_names=names, notes=notes)

    def two_sided(self, reading: Reading, items: Sequence[str] | None) -> InputGraph:
        """With the `items` that the user listed, or else the second side of what was read."""
        names, declared = self.graph.names, items is not None
        if items is None:
            if reading.sides is None:
                raise InputError(f"{self.name} does not say which nodes are items: give --items")
            by_alias = reading.aliases and reading.graph.names[0] not in names
            listed = reading.aliases if by_alias and reading.aliases else reading.graph.names
            items = list(compress(listed, reading.sides.tolist()))
            declared = reading.declared and len(names) == reading.graph.nodes
        is_item = np.bincount(places_in(names, items), minlength=len(names)) > 0
        if len(inside := self.graph.edges[np.equal(*is_item[self.graph.edges].T)]):
            first, second = (names[node] for node in inside[0].tolist())
            kind = "items" if is_item[inside[0, 0]] else "members"
            raise InputError(
                f"an edge lies inside a side: {first!r} and {second!r} are both {kind}"
            )
        return replace(self, items=is_item, items_declared=declared)

    def among(self, kept: Flags) -> InputGraph:
        """The members that are `kept`, with every edge among them."""
        members = np.flatnonzero(kept).tolist()

        def inside(pairs: Ints) -> Ints:
            return (np.cumsum(kept) - 1)[pairs[kept[pairs[:, 0]] & kept[pairs[:, 1]]]]

        return replace(
            self,
            graph=Graph([self.graph.names[member] for member in members], inside(self.graph.edges)),
            arcs=None if self.arcs is None else inside(self.arcs),
            labels=None if self.labels is None else self.labels[kept],
            public_labels=None if self.public_labels is None else self.public_labels[kept],
            items=None if self.items is None else self.items[kept],
            originals=self.originals and [self.originals[member] for member in members],
            aliases=self.aliases and [self.aliases[member] for member in members],
        )

    @property
    def namings(self) -> list[Sequence[str]]:
        """What a file of labels may call the members."""
        return [self.graph.names, *filter(None, [self.aliases])]

    @cached_property
    def description(self) -> dict[str, Any]:
        """The hashes are the same whatever the format and line order of the files."""
        names = "\n".join(self.graph.names).encode()
        return {
            "name": self.name,
            "nodes": self.graph.nodes,
            "edges": len(self.graph.edges),
            "hash": _hash(self.graph.edges, names),
            "labels_hash": None if self.labels is None else _hash(self.labels),
            **({} if self.arcs is None else {"arcs_hash": _hash(self.arcs)}),
            **({} if self.items is None else {"sides_hash": _hash(self.items.astype(int))}),
            "notes": list(self.notes),
        }


def input_graph_of(
    name: str,
    reading: Reading,
    roster: Sequence[str] | None,
    items: Sequence[str] | None,
    directed: bool | None,
    two_mode: bool | None,
) -> InputGraph:
    """Only the user's options, and no guess of a reader, make a study directed or two-mode."""
    declared = reading.declared or roster is not None
    if items is not None:
        members = reading.graph.names if roster is None else roster
        roster = list({spelling(name): name for name in [*items, *members]}.values())
    if two_mode or items is not None:  # from member to item is no direction to lose
        reading = replace(reading, direction=False)
    found = replace(InputGraph.of(name, reading, roster, bool(directed)), declared=declared)
    return found.two_sided(reading, items) if two_mode or items is not None else found


def load_input_graph(source: Source, seed: int | None) -> InputGraph:
    """`seed` picks the generated graph. With none it is always the same, so runs compare."""
    if source.graph is None:
        nodes = DEFAULT_NODES if source.nodes is None else source.nodes
        name, graph = "generated social graph", social_graph(nodes, seed or 0, source.mean_degree)
        reading = Reading(graph, "generated", graph.edges, directed=False, declared=True)
    else:
        # A file's name need not be valid text, and the results must be.
        name = Path(source.graph).name.encode(errors="replace").decode()
        reading = read_graph(source.graph, **source.reading)
    roster = None
    if source.roster is not None:
        roster = read_roster(source.roster, source.encoding, reading.graph.names)
    items = None
    if source.items is not None:
        items = read_roster(source.items, source.encoding, reading.graph.names)
    loaded = input_graph_of(name, reading, roster, items, source.directed, source.two_mode)
    if source.labels is not None:
        labels = labels_in(source.labels, loaded.namings, source.label_column, source.encoding)
        loaded = loaded.labelled(labels, source.label_set)
    if source.public_labels is not None:
        column = None if source.labels else source.label_column
        labels = labels_in(source.public_labels, loaded.namings, column, source.encoding)
        loaded = loaded.publicly_labelled(labels)
    return loaded


def in_roster_order(graph: Graph) -> Graph:
    order = roster_order(graph.names)
    names = [graph.names[node] for node in order.tolist()]
    return Graph(names, simple_edges(*np.argsort(order)[graph.edges].T))


def places_in(members: Sequence[str], names: Sequence[str]) -> Ints:
    """Each name's place in the roster."""
    check_names(members)
    index = {name: number for number, name in enumerate(members)}
    places = np.fromiter((index.get(name, -1) for name in names), np.int64, len(names))
    if len(lost := np.flatnonzero(places < 0)):  # Their accents may be stored another way.
        index = {spelling(name): number for number, name in enumerate(members)}
        places[lost] = [index.get(spelling(names[node]), -1) for node in lost.tolist()]
    if strangers := [names[node] for node in np.flatnonzero(places < 0).tolist()]:
        why = near_misses(strangers, members)
        raise InputError(f"the roster lacks {len(strangers):,} of the graph's nodes{why}")
    return places


def _strangers(members: Sequence[str], names: Sequence[str]) -> int:
    return len(set(names).difference(members))


def _hash(numbers: Ints, prefix: bytes = b"") -> str:
    digest = hashlib.sha256(prefix)
    digest.update(np.ascontiguousarray(numbers, "<i8").data)
    return f"sha256:{digest.hexdigest()}"
