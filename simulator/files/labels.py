"""A label for each node, such as its country or department."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_server.export.edge_lists import NO_VALUE
from simulator.files.storage import blaming, read_bytes, text_of
from simulator.files.table import Table


def read_labels(path: str | Path, names: Sequence[str]) -> Ints:
    """For each name, the rank of its label among the labels, or -1 if it has none."""
    return numbered(label_texts(path, names), None)[0]


def numbered(
    labels: Sequence[Hashable], label_set: Sequence[Hashable] | None
) -> tuple[Ints, Sequence[Hashable]]:
    """Each label's place in `label_set`, or -1 if it is missing; and the set that was used."""
    held = {label for label in set(labels) if not _is_missing(label)}
    if label_set is None:
        label_set = sorted(held, key=lambda label: (len(str(label)), str(label), repr(label)))
    elif strangers := sorted(map(repr, held.difference(label_set))):
        declared = ", ".join(map(repr, label_set))
        raise InputError(f"the label {strangers[0][:60]} is not in the label set: {declared}")
    place = {label: number for number, label in enumerate(label_set)}
    return np.array([place.get(label, -1) for label in labels], np.int64), label_set


def _is_missing(label: Hashable) -> bool:
    return str(label).upper() in NO_VALUE or str(label) in ("", "NaT")


def label_texts(path: str | Path, names: Sequence[str]) -> list[str]:
    """For each name, its label, which is empty if it has none.

    Each line holds a node and its label. A line about anything outside `names` is skipped, and
    so is a header.
    """
    with blaming(path):
        label_of = _label_of(Table.of(text_of(read_bytes(Path(path)))), set(names))
        if not label_of:
            raise InputError("no line starts with a node of the graph and gives it a label")
    return [label_of.get(name, "") for name in names]


def _label_of(table: Table, names: set[str]) -> dict[str, str]:
    for line, cells in table.comments:
        if cells[0].strip() in names:
            raise InputError(f"line {line} looks like a comment: put quotes round the node's name")
    label_of: dict[str, str] = {}
    for line, cells in table.rows():
        node = cells[0] if cells[0] in names else cells[0].strip()
        if node not in names or len(cells) == 1:
            continue
        if len(cells) > 2:
            raise InputError(
                f"line {line} has {len(cells)} columns: keep only the node and its label, "
                "with quotes round a label that holds the separator"
            )
        label = cells[1].strip()
        if label_of.setdefault(node, label) != label:
            raise InputError(f"line {line} gives {node!r} a second, different label")
    return label_of
