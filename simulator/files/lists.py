"""Edge lists and adjacency lists."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ldp_client.arrays import Ints
from ldp_client.errors import InputError
from simulator.files.layout import Layout, find_layout, named_columns
from simulator.files.reading import Listing, counted, indexed
from simulator.files.storage import lines_of, text_of
from simulator.files.table import Row, Table, is_number

# Opens a written edge list whose names would otherwise pass for a header, a comment or quoting.
VERBATIM = "# ldpgraph edges 1: two tab-separated names a line, exactly as written\n"

_DELIMITER_NAMES = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}


def read_edge_list(data: bytes, header: bool | None = None, *, certain: bool = False) -> Listing:
    """Unless `certain` of the format, refuse rows that suggest an adjacency list or a matrix."""
    text = text_of(data)
    if text.startswith(VERBATIM):
        return Listing(*indexed(_verbatim_ends(text)), first_row="edge")
    table = Table.of(text)
    sample = table.sample()
    layout = find_layout(sample, header)
    body = sample[layout.titles + bool(layout.header) :]
    _check_comments(table, layout, body)
    if not certain:
        _check_not_matrix(table, layout, body)
    return Listing(
        *(_whole_numbers(table, layout) or indexed(_ends(table, layout, certain))),
        weighted=table.had_attributes or any(len(row.cells) > 2 for row in body),
        first_row="header" if layout.header else "edge",
        remarks=list(_remarks(layout)),
    )


def read_adjacency_list(data: bytes) -> Listing:
    nodes: list[str] = []
    ends: list[str] = []
    for line, cells in Table.of(text_of(data)).rows():
        node, *neighbours = map(str.strip, cells)
        if not node:
            raise InputError(f"line {line} does not start with a name")
        nodes.append(node := node.removesuffix(":"))
        ends.extend(chain.from_iterable((node, other) for other in neighbours if other))
    return Listing(*indexed(ends, nodes))


def _verbatim_ends(text: str) -> Iterator[str]:
    for line, content in enumerate(islice(lines_of(text), 1, None), 2):
        if content.count("\t") == 1:
            yield from content.split("\t")
        elif content:
            raise InputError(f"line {line} needs two names with one tab between them")


def _whole_numbers(table: Table, layout: Layout) -> tuple[list[str], Ints] | None:
    """The fast way, if each line starts with two numbers that are spelt as Python spells them."""
    if layout.columns != (0, 1) or layout.width < 2:
        return None
    skipped = layout.header.line if layout.header else 0
    body = table.text.split("\n", skipped)[-1].strip("\n") + "\n"
    spaced = table.delimiter == " "
    gap, margin = (" ++", " *+") if spaced else (re.escape(table.delimiter), "")
    number, value = "(?:[1-9][0-9]{0,17}+|0)", "[-+.0-9eE]++"
    values = f"(?:{gap}{value}){{{layout.width - 2}}}" if layout.width > 2 else ""
    if not re.fullmatch(rf"(?:{margin}{number}{gap}{number}{values}{margin}\n++)++", body):
        return None
    delimiter = None if spaced else table.delimiter
    ids = np.loadtxt(lines_of(body), np.int64, delimiter=delimiter, usecols=(0, 1), ndmin=2)
    if ids.max() < 4 * ids.size:  # Dense ids need no sort.
        used = np.bincount(ids.ravel()) > 0
        distinct, pairs = np.flatnonzero(used), (np.cumsum(used) - 1)[ids]
    else:
        distinct, pairs = np.unique(ids, return_inverse=True)
    return list(map(str, distinct.tolist())), pairs.reshape(-1, 2)


def _ends(table: Table, layout: Layout, certain: bool) -> Iterator[str]:
    first, second = layout.columns
    after, header = layout.header or (0, None)
    needed = max(layout.columns) + 1
    for line, cells in table.rows(after):
        if len(cells) < needed or not (
            (source := cells[first].strip()) and (target := cells[second].strip())
        ):
            separator = _DELIMITER_NAMES[table.delimiter]
            raise InputError(
                f"line {line} lacks a name: an edge needs two, separated by {separator} "
                "(for an adjacency list, use --format adjlist)"
            )
        if len(cells) != layout.width and not certain:
            _check_width(line, len(cells), layout)
        if header and source == header[first] and target == header[second]:
            continue  # Files joined end to end repeat their header.
        yield source
        yield target


def _check_width(line: int, width: int, layout: Layout) -> None:
    if width > layout.width or not layout.header:
        raise InputError(
            f"line {line} has {width} columns but the first row has {layout.width}. Put quotes "
            "round names that hold the separator, use --format adjlist for an adjacency list, "
            "or use --format edges to ignore the other columns"
        )


def _check_comments(table: Table, layout: Layout, body: list[Row]) -> None:
    """Refuse to drop a line such as `#python,#rust` from a list of worded names."""
    if body and all(is_number(row.cells[0]) for row in body):
        return
    for line, cells in table.comments:
        if layout.header and line < layout.header.line:
            continue
        if len(cells) == layout.width and cells[0][1:2].isalnum() and not named_columns(cells):
            raise InputError(
                f"line {line} could be a comment or an edge: put a space after "
                f"its {cells[0][0]} for a comment, or quotes round the name for an edge"
            )


def _check_not_matrix(table: Table, layout: Layout, body: list[Row]) -> None:
    if layout.width < 3 or (layout.header and named_columns(layout.header.cells)):
        return
    values = {cell for row in body[1:] for cell in row.cells[1:]}
    if not all(map(is_number, values)) or any(len(row.cells) != layout.width for row in body):
        return
    rows = sum(1 for _ in islice(table.rows(), layout.width + 2))
    binary = values <= {"0", "1"} and rows == layout.width
    if binary or (layout.width > 5 and abs(rows - layout.width) <= 1):
        raise InputError(
            "this looks like an adjacency matrix. List one edge a line, or use "
            "--format edges if the first two columns are names"
        )


def _remarks(layout: Layout) -> Iterator[str]:
    if layout.titles:
        yield f"Skipped {counted(layout.titles, 'title row')}."
    if layout.header:
        first, second = (layout.header.cells[column] for column in layout.columns)
        yield f"Read the first row as a header, and the edges from {first!r} and {second!r}."
    else:
        yield "Read the first row as an edge, not a header."
