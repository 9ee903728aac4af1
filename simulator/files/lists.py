"""Edge lists and adjacency lists."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, filterfalse, islice

from ldp_common.errors import InputError
from ldp_server.export.edge_lists import NO_VALUE, VERBATIM
from simulator.files.layout import Layout, find_layout, named_columns
from simulator.files.plain import read_plain
from simulator.files.reading import Listing, counted, indexed
from simulator.files.storage import lines_of, text_of
from simulator.files.table import Row, Table, is_number

_DELIMITER_NAMES = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}


def read_edge_list(data: bytes, header: bool | None = None, *, certain: bool = False) -> Listing:
    """Unless `certain` of the format, refuse rows that suggest an adjacency list or a matrix."""
    text = text_of(data)
    if text.startswith(VERBATIM):
        return Listing(*indexed(_verbatim_ends(text)), first_row="edge")
    table = Table.of(text)
    sample = table.sample()
    if not sample:
        cause = (
            "holds only comments (lines that start with # or %)" if table.comments else "is blank"
        )
        raise InputError(f"the graph is empty: the file {cause}")
    layout = find_layout(sample, header)
    body = sample[layout.titles + bool(layout.header) :]
    check_comments(table, layout, body)
    if not certain:
        _check_not_matrix(table, layout, body)
    plain = read_plain(table, layout, layout.columns)
    names, pairs = plain or indexed(_ends(table, layout, certain))
    strays = _words_among_numbers(names)
    if not certain:
        _check_not_missing(table, layout, strays)
    return Listing(
        names,
        pairs,
        weighted=table.had_attributes or any(len(row.cells) > 2 for row in body),
        first_row="header" if layout.header else "edge",
        remarks=list(_remarks(layout, strays)),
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


def check_comments(table: Table, layout: Layout, body: list[Row]) -> None:
    """Refuse to drop a line such as `#python,#rust` from a list of worded names."""
    numbered = bool(body) and all(is_number(row.cells[0]) for row in body)
    for line, cells in table.comments:
        if cells[0] in NO_VALUE:
            raise InputError(f"line {line} has the spreadsheet error {cells[0]} for a name")
        if numbered or (layout.header and line < layout.header.line):
            continue
        if len(cells) == layout.width and cells[0][1:2].isalnum() and not named_columns(cells):
            raise InputError(
                f"line {line} could be a comment or an edge: put a space after "
                f"its {cells[0][0]} for a comment, or quotes round the name for an edge"
            )


def _words_among_numbers(names: list[str]) -> list[str]:
    words = list(filterfalse(is_number, filterfalse(str.isdecimal, names)))
    return sorted(words) if 2 * len(words) < len(names) else []


def _check_not_missing(table: Table, layout: Layout, strays: list[str]) -> None:
    """Refuse to join every row that says `NA` to one node of that name."""
    if missing := {name for name in strays if name.upper() in NO_VALUE}:
        for line, cells in table.rows():
            for column in layout.columns:
                if column < len(cells) and (name := cells[column].strip()) in missing:
                    raise InputError(
                        f"line {line} has {name}, a missing value, among numbered nodes. "
                        "Remove the line, or use --format edges if that is a name"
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


def _remarks(layout: Layout, strays: list[str]) -> Iterator[str]:
    if layout.titles:
        yield f"Skipped {counted(layout.titles, 'title row')}."
    if layout.header:
        first, second = (layout.header.cells[column] for column in layout.columns)
        yield f"Read the first row as a header, and the edges from {first!r} and {second!r}."
    else:
        yield "Read the first row as an edge, not a header."
    if strays:
        yield f"Kept {counted(len(strays), 'worded name')} among numbers, such as {strays[0]!r}."
