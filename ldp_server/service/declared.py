"""What an operator declares of a study's graph, by name, before the roster has an order."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ldp_client.core.epsilon import millionths
from ldp_client.transport.rosters import MAX_MEMBERS, MAX_NAME_BYTES
from ldp_client.transport.submissions import KEY_BYTES
from ldp_common.errors import InputError
from ldp_common.files import (
    CONTROL_CHARACTER,
    from_cell,
    read_limited,
    read_names,
    spelling,
    text_of,
)
from ldp_common.headings import is_names
from ldp_server.engine.attributes import Attributes
from ldp_server.export.edge_lists import NO_VALUE


@dataclass(frozen=True)
class Declared:
    public_labels: Mapping[str, str] | None = None
    label_set: Sequence[str] = ()
    label_epsilon: int = 0
    directed: bool = False
    items: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if bool(self.label_set) != bool(self.label_epsilon):
            raise InputError("private labels need both --label-set and --label-epsilon")
        if len(set(self.label_set)) < len(self.label_set) or "" in self.label_set:
            raise InputError("the label set has an empty or repeated label")
        if CONTROL_CHARACTER.search(
            "".join([*self.label_set, *(self.public_labels or {}).values()])
        ):
            raise InputError("a label holds a tab or another control character")

    @classmethod
    def read(
        cls,
        public_labels: Path | None,
        label_set: str | None,
        label_epsilon: str | None,
        directed: bool,
        items: Path | None,
        encoding: str | None,
    ) -> Declared:
        """From the options of `ldp-server start`."""
        return cls(
            None if public_labels is None else _read_labels(public_labels, encoding),
            [label.strip() for label in next(csv.reader([label_set or ""], skipinitialspace=True))],
            0 if label_epsilon is None else millionths(label_epsilon, "the label epsilon"),
            directed,
            None if items is None else list(dict.fromkeys(read_names(items, encoding))),
        )

    def keyed_items(self, members: Sequence[str]) -> list[tuple[str, bytes]]:
        """Items are on a study's roster, with keys that no invite holds."""
        if both := set(map(spelling, members)).intersection(map(spelling, self.items or ())):
            raise InputError(f"{min(both)!r} is both a member and an item")
        if long := [name for name in self.items or () if len(name.encode()) > MAX_NAME_BYTES]:
            raise InputError(f"the item {long[0][:60]!r} has a name of over {MAX_NAME_BYTES} bytes")
        if len(members) + len(self.items or ()) > MAX_MEMBERS:
            raise InputError(f"a study has at most {MAX_MEMBERS:,} members and items")
        return [(name, os.urandom(KEY_BYTES)) for name in self.items or ()]

    def over(self, roster: Sequence[str]) -> Attributes:
        listed = set(self.items or ())
        items = None if self.items is None else np.array([name in listed for name in roster])
        rest = self.label_epsilon, self.directed, items
        if self.public_labels is None:
            return Attributes(tuple(self.label_set), None, *rest)
        places = {spelling(name): place for place, name in enumerate(roster)}
        names = sorted(set(self.public_labels.values()) - NO_VALUE - {""})
        numbers, labels = {name: n for n, name in enumerate(names)}, np.full(len(roster), -1)
        for member, label in self.public_labels.items():
            if spelling(member) not in places:
                raise InputError(f"{member!r} has a public label, and is not a member")
            labels[places[spelling(member)]] = numbers.get(label, -1)
        return Attributes(tuple(names), labels, *rest)


def _read_labels(path: Path, encoding: str | None) -> dict[str, str]:
    """Two columns, with or without a header. The first line shows the separator."""
    labels: dict[str, str] = {}
    try:
        with path.open("rb") as stream:
            text = text_of(read_limited(stream), encoding)
        lines = [line.strip(" ") for line in text.split("\n") if line.strip() and line[:2] != "# "]
        delimiter = next((mark for mark in "\t,;" if mark in "".join(lines[:1])), " ")
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True)):
            member, label, *more = (from_cell(cell.strip()) for cell in [*row, ""])
            if any(more):
                raise InputError(f"the line of {member!r} holds more than a member and a label")
            if (number or not is_names(member)) and labels.setdefault(member, label) != label:
                raise InputError(f"{member!r} has two different labels")
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return labels


NOTHING_DECLARED = Declared()
