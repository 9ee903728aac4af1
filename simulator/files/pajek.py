"""Pajek networks. networkx's reader skips `*Edgeslist` and needs a label on every vertex."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, check_size, labelled_listing
from simulator.files.storage import Document, lines_of

_LINKS = {"*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"}
_OTHER_DATA = {"*partition", "*vector", "*permutation", "*cluster", "*hierarchy"}
_LABEL = re.compile(r'\s*\S+\s+(?:"(.*?)"(?!\S)|(\S+))')


def read_pajek(document: Document, hints: Hints) -> Listing:
    network = _Network()
    for line, content, words in _lines(document.text):
        try:
            if words[0][0] == "*":
                network.open(words)
            else:
                network.add(content, words)
        except IndexError:
            raise InputError(f"line {line} is cut short: a number is missing") from None
        except ValueError as error:
            raise InputError(f"line {line} is not valid Pajek: {error}") from None
    network.check_matrix()
    nodes = len(network.labels)
    pairs = np.array(network.ends, np.int64).reshape(-1, 2)
    ids = list(map(str, range(1, nodes + 1)))
    listing = labelled_listing(ids, network.labels, pairs, network.directed, network.weighted)
    if not network.first_side:
        return listing
    return replace(listing, sides=(np.arange(nodes) >= network.first_side).astype(np.int8))


def _lines(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """The lines of the network, without titles, comments and a project's other data."""
    skipping = in_network = True
    for line, content in enumerate(lines_of(text), 1):
        if not (words := content.split()) or words[0][0] in "%#":
            continue
        if words[0][0] == "*":
            words[0] = words[0].lower()
            if words[0] == "*network" or words[0] in _OTHER_DATA:
                skipping, in_network = True, words[0] == "*network"
                continue
            skipping = words[0] == "*vertices" and not in_network
        if not skipping:
            yield line, content, words


@dataclass
class _Network:
    labels: list[str] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    first_side: int = 0  # the number of vertices in it, if there are two sides
    section: str = ""
    entries: int = 0  # of the open matrix, so far
    directed: bool = False
    weighted: bool = False

    def open(self, words: list[str]) -> None:
        self.check_matrix()
        self.section, self.entries = words[0], 0
        if self.section == "*vertices" and not self.labels:
            check_size(int(words[1]))
            self.labels = [""] * int(words[1])
            self.first_side = int(words[2]) if words[2:] and words[2].isdecimal() else 0
            if self.first_side >= len(self.labels):
                self.first_side = 0
        elif self.section not in _LINKS or not self.labels:
            raise ValueError(f"{words[0]} is not part of a single network")

    def add(self, content: str, words: list[str]) -> None:
        if self.section in ("*edges", "*arcs"):
            self.ends += self._vertex(words[0]), self._vertex(words[1])
            self.weighted |= len(words) > 2
        elif self.section == "*vertices":
            label = _LABEL.match(content)
            self.labels[self._vertex(words[0])] = (label[1] or label[2] or "") if label else ""
        elif self.section == "*matrix":
            values = np.array(words, float)
            self.weighted |= not np.isin(values, (0, 1)).all()
            for place in (self.entries + np.flatnonzero(values)).tolist():
                row, column = divmod(place, len(self.labels) - self.first_side)
                self.ends += row, self.first_side + column
            self.entries += len(values)
        else:
            for word in words[1:]:
                self.ends += self._vertex(words[0]), self._vertex(word)
        self.directed |= self.section in ("*arcs", "*arcslist")

    def check_matrix(self) -> None:
        rows, columns = self.first_side or len(self.labels), len(self.labels) - self.first_side
        if self.section == "*matrix" and self.entries != rows * columns:
            raise InputError(
                f"the matrix needs {rows:,} rows of {columns:,} numbers, "
                f"but has {self.entries:,} numbers in all"
            )

    def _vertex(self, word: str) -> int:
        if not 1 <= (number := int(word)) <= len(self.labels):
            raise ValueError(f"vertex {word} is not among the {len(self.labels):,} declared")
        return number - 1
