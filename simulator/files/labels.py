"""Rosters, and a label for each node, such as its country or department."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from statistics import mode
from typing import NamedTuple

import numpy as np

from ldp_common import headings as usual
from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.files import folded, from_cell, names_in, spelling
from ldp_server.export.edge_lists import NO_VALUE
from simulator.files.columns import Column, column_number, columns_of, only
from simulator.files.layout import Layout, find_layout
from simulator.files.reading import MAX_NODES, counted, look_alikes
from simulator.files.sheets import is_table
from simulator.files.storage import Document, Readable, blaming
from simulator.files.table import Row, Table

NODE_SHEETS = "node|vert|member|roster|label|people"


class Labels(NamedTuple):
    """`values` has each node's label as it was given, or None."""

    values: Sequence[Hashable]
    notes: list[str]


def read_roster(
    source: Readable, encoding: str | None = None, nodes: Collection[str] = ()
) -> list[str]:
    """The distinct names. Of a table's columns of names, `nodes` picks the one that holds them."""
    with blaming(source):
        document = Document.read(source, encoding)
        text = Table.read(document, NODE_SHEETS).text if is_table(document) else document.text
        return list(dict.fromkeys(names_in(text, set(nodes).__contains__)))


def read_labels(source: Readable, names: Sequence[str]) -> Ints:
    """For each name, the rank of its label among the labels, or -1 if it has none."""
    return numbered(labels_in(source, [names]).values, None)[0]


def numbered(
    labels: Sequence[Hashable], label_set: Sequence[Hashable] | None
) -> tuple[Ints, Sequence[Hashable]]:
    """Each label's place in `label_set`, or -1 if it is missing; and the set that was used."""
    held = {label for label in set(labels) if str(label) and str(label) not in NO_VALUE}
    if label_set is None:
        label_set = sorted(held, key=lambda label: (len(str(label)), str(label), repr(label)))
    elif len(set(label_set)) < len(label_set) or "" in label_set or not label_set:
        raise InputError("the label set is empty, or has an empty or repeated label")
    elif strangers := sorted(map(repr, held.difference(label_set))):
        declared = ", ".join(map(repr, label_set))
        raise InputError(f"the label {strangers[0][:60]} is not in the label set: {declared}")
    place = {label: number for number, label in enumerate(label_set)}
    return np.array([place.get(label, -1) for label in labels], np.int64), label_set


def labels_in(
    source: Readable,
    namings: Sequence[Sequence[str]],
    column: str | int | None = None,
    encoding: str | None = None,
) -> Labels:
    """From a table with a row for each node, which it may call by any one of `namings`."""
    with blaming(source):
        table = Table.read(Document.read(source, encoding), NODE_SHEETS)
        layout = find_layout(table, None, [] if column is None else [column])
        known = set().union(*namings)
        for line, cells in table.comments:
            if cells[0].strip() in known:
                raise InputError(f"line {line} looks like a comment: put quotes round the name")
        layout = _with_header(layout, known)
        rows = [
            Row(line, [from_cell(cell if cell in known else cell.strip()) for cell in cells])
            for line, cells in layout.rows()
        ]
        columns = columns_of(layout.headings, [row.cells for row in rows])
        if len(columns) < 2:
            raise InputError("no line has both a node and a label")
        names, key = max(product(namings, columns), key=lambda c: len(c[1].names & set(c[0])))
        if column is not None:
            chosen = columns[column_number(column, layout.headings, len(columns))]
        else:
            width = len(layout.headings) or max(2, mode(len(row.cells) for row in rows))
            if wide := next((row for row in rows if len(row.cells) > width), None):
                raise InputError(
                    f"line {wide.line} has {len(wide.cells)} columns and not {width}: "
                    "put quotes round a name or a label that holds the separator"
                )
            chosen = _label_column([c for c in columns if c is not key and c.names])
        label_of: dict[str, Hashable] = {}
        for row, node, label in zip(rows, key.cells, chosen.cells, strict=True):
            if node and label and label_of.setdefault(node, label) != label:
                raise InputError(f"line {row.line} gives {node!r} a second, different label")
        values, notes = match_labels(label_of, names, "line")
    return Labels(values, [f"Read the labels from column {chosen.title}.", *notes])


def match_labels(label_of: Mapping[str, Hashable], names: Sequence[str], entry: str) -> Labels:
    """With a note on the entries that match no member, and the members that have no label."""
    members, respelt = set(names), {spelling(name): name for name in names}
    label_of = {
        name if name in members else respelt.get(spelling(name), name): label
        for name, label in label_of.items()
    }
    strangers = [name for name in label_of if name not in members]
    why = near_misses(strangers, names)
    if strangers and len(strangers) == len(label_of):
        raise InputError(f"no {entry} of the labels names a member of the graph{why}")
    values = [label_of.get(name) for name in names]
    notes = look_alikes(sorted({v for v in values if isinstance(v, str)}), "labels")
    if strangers:
        notes.append(f"{counted(len(strangers), entry)} of the labels matched no member{why}.")
    if missing := sum(str(value) in NO_VALUE for value in values):
        notes.append(f"Left {counted(missing, 'member')} unlabelled.")
    return Labels(values, notes)


def near_misses(strangers: Sequence[str], names: Sequence[str]) -> str:
    """The end of a sentence about `strangers`: an example, and the cause if it is spelling."""
    if not strangers:
        return ""
    spelt = {folded(name): name for name in names}
    near = [name for name in strangers if folded(name) in spelt]
    if not near:
        return f", such as {strangers[0][:60]!r}"
    example = f"{near[0][:60]!r} for {spelt[folded(near[0])][:60]!r}"
    return f"; in {len(near):,} the difference is only case or spacing, such as {example}"


def _with_header(layout: Layout, known: set[str]) -> Layout:
    """Here a header is also told by naming no member, and holding no label that others hold."""
    (line, first), *rest = layout.table.sample(MAX_NODES)
    if layout.after and not (first[0] in known and line == layout.after):
        return layout
    seen = known.union(*(row.cells for row in rest))
    if seen.isdisjoint(first) and set(map(folded, known)).isdisjoint(map(folded, first)):
        return replace(layout, after=line, headings=first)
    return replace(layout, after=0, headings=()) if layout.after else layout


def _label_column(others: list[Column]) -> Column:
    """The one column besides the nodes', not counting those that differ in every row."""
    classes = [column for column in others if not column.is_key]
    named = [column for column in classes if usual.is_class(column.heading)]
    return only([others, classes, named], others, "the labels", "--label-column")
