"""Pajek networks. networkx's reader skips `*Edgeslist` and needs a label on every vertex."""

import re
from dataclasses import replace

import numpy as np

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, check_size, labelled
from simulator.files.storage import Document, lines_of

_LINKS = {"*edges", "*arcs", "*edgeslist", "*arcslist", "*matrix"}
_OTHER_DATA = {"*partition", "*vector", "*permutation", "*cluster", "*hierarchy"}
_VERTEX = re.compile(r'(\S+)\s*(?:"(.*?)"(?!\S)|(\S*))')
Lines = list[tuple[int, str]]


def read_pajek(document: Document, hints: Hints) -> Listing:
    def vertex(word: str) -> int:
        if not 1 <= int(word) <= nodes:
            raise ValueError(f"vertex {word} is not among the {nodes:,} declared")
        return int(word) - 1

    ((line, content), *vertices), *sections = _sections(document.text)
    if not (sizes := re.match(r"\*vertices\s+(\d{1,18})(?:\s+(\d{1,18}))?", content)):
        raise InputError(f"line {line} is not valid Pajek: it must be *Vertices and their number")
    check_size(nodes := int(sizes[1]))
    first_side = int(sizes[2]) if sizes[2] and int(sizes[2]) < nodes else 0
    labels, directed, weighted = [""] * nodes, False, False
    pairs: list[tuple[int, int]] = []
    try:
        for line, content in vertices:  # noqa: B007, since an error gives the line
            number, quoted, bare = _VERTEX.findall(content)[0]
            labels[vertex(number)] = quoted or bare
        for (line, content), *rows in sections:
            if (kind := content.split()[0]) not in _LINKS:
                raise ValueError(f"{kind} is not part of a single network")
            if kind == "*matrix":
                values = _matrix(rows, first_side or nodes, nodes - first_side)
                pairs += map(tuple, np.argwhere(values) + np.array([0, first_side]))
                weighted |= not np.isin(values, (0, 1)).all()
                continue
            for line, content in rows:  # noqa: B007
                tail, *heads = content.split()
                if not kind.endswith("list"):
                    if not heads:
                        raise ValueError("it is cut short")
                    heads, weighted = heads[:1], weighted or len(heads) > 1
                pairs += ((vertex(tail), vertex(head)) for head in heads)
                directed |= kind.startswith("*arcs")
    except ValueError as error:
        raise InputError(f"line {line} is not valid Pajek: {error}") from None
    ids, ends = list(map(str, range(1, nodes + 1))), np.array(pairs, np.int64).reshape(-1, 2)
    listing = labelled(Listing(ids, ends, directed, weighted, declared=True), labels)
    sides = (np.arange(nodes) >= first_side).astype(np.int8)
    return replace(listing, sides=sides) if first_side else listing


def _sections(text: str) -> list[Lines]:
    """Each starts with its `*` line. Titles, comments and a project's other data are left out."""
    sections: list[Lines] = []
    skipping = in_network = True
    for line, content in enumerate(map(str.strip, lines_of(text)), 1):
        if content.startswith("*"):
            kind = content.lower().split()[0]
            if kind == "*network" or kind in _OTHER_DATA:
                skipping, in_network = True, kind == "*network"
            elif not (skipping := kind == "*vertices" and not in_network):
                sections.append([(line, content.lower())])
        elif content and content[0] not in "%#" and not skipping:
            sections[-1].append((line, content))
    return sections or [[(1, "")]]


def _matrix(lines: Lines, rows: int, columns: int) -> np.ndarray:
    values = np.fromiter((word for _, content in lines for word in content.split()), float)
    if len(values) != rows * columns:
        raise ValueError(
            f"the matrix needs {rows:,} rows of {columns:,} numbers, but has {len(values):,} in all"
        )
    return values.reshape(rows, columns)
