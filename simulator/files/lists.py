"""Edge lists, adjacency lists and Cytoscape's SIF."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, filterfalse, islice

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.files import from_cell
from ldp_common.headings import could_be_header
from ldp_server.export.edge_lists import NO_VALUE, VERBATIM
from simulator.files.columns import Pair, are_two_kinds, column_number, find_ends, named_ends
from simulator.files.layout import Layout, find_layout, shape
from simulator.files.matrices import find_matrix
from simulator.files.reading import Hints, Listing, counted, indexed, pairs_of_names, two_mode
from simulator.files.storage import Document, lines_of
from simulator.files.table import Table, is_number

EDGE_SHEETS = "edge|link|tie|relation"
VERBATIM_OPENING = "# ldpgraph edges [12]:"
_DELIMITER_NAMES = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_KONECT = re.compile(r"% *(sym|asym|bip)\b")


def read_edge_list(document: Document, hints: Hints) -> Listing:
    if re.match(VERBATIM_OPENING, document.opening):
        return Listing(*pairs_of_names(_verbatim_ends(document.text)), first_row="edge")
    table = Table.read(document, EDGE_SHEETS)
    konect = _KONECT.match(document.opening)
    if konect:
        hints = replace(hints, columns=hints.columns or (1, 2), trusted=True)
        hints = replace(hints, header=bool(hints.header))
    elif not (hints.trusted or hints.columns) and (matrix := find_matrix(table, hints)):
        return matrix
    layout, ends = edge_layout(table, hints)
    names, pairs = read_columns(table, layout, ends, hints.trusted)
    check_ends(table, layout, hints, names, pairs)
    listing = Listing(
        names,
        pairs,
        directed={"sym": False, "asym": True}.get(konect[1]) if konect else None,
        weighted=table.attributes not in ("", "{}") or layout.width > 2,
        first_row="header" if layout.has_header else "edge",
        remarks=list(_remarks(layout, ends, names)),
    )
    kinds = [layout.headings[end] for end in ends] if layout.headings else []
    if hints.two_mode is None and (konect or (hints.trusted and not kinds)):
        return with_sides(listing, kinds, bool(konect and konect[1] == "bip"))
    return with_sides(listing, kinds, hints.two_mode)


def with_sides(listing: Listing, headings: Sequence[str], wanted: bool | None) -> Listing:
    """The listing with its sides kept apart, if that is `wanted`, or else if it has two."""
    if wanted is None:
        is_end = np.zeros((2, len(listing.names)), bool)
        is_end[0, listing.pairs[:, 0]] = is_end[1, listing.pairs[:, 1]] = True
        wanted = are_two_kinds(headings, listing.names, is_end)
        if not (wanted or is_end.all(axis=0).any()) and is_end.sum(axis=1).min() > 2:
            remark = "No name is in both columns, as in two-mode data or a table of labels."
            return replace(listing, remarks=[*listing.remarks, remark])
    if not wanted:
        return listing
    (tails, first), (heads, second) = (np.unique(c, return_inverse=True) for c in listing.pairs.T)
    sides = [[listing.names[node] for node in side.tolist()] for side in (tails, heads)]
    kinds = [re.sub(r".*_ID\((.+)\)$", r"\1", heading) for heading in headings]
    return two_mode(replace(listing, pairs=np.column_stack([first, second])), sides, kinds)


def edge_layout(table: Table, hints: Hints, time: str | int | None = None) -> tuple[Layout, Pair]:
    """Where the rows begin, and the columns of the two ends, given any column of times."""
    wanted = [*(hints.columns or ()), *([] if time is None else [time])]
    layout = find_layout(table, hints.header, wanted)

    def first_rows(size: int) -> list[list[str]]:
        return [row.cells for row in table.sample(size, layout.after) if row.cells != headings]

    headings = list(layout.headings)
    rows = first_rows(200)
    _check_comments(table, layout, rows)
    if not (hints.trusted or hints.columns):
        _check_shape(table, layout, rows)
    chosen = hints.columns
    if chosen is None and time is not None and layout.width == 3 and not named_ends(headings):
        chosen = sorted({1, 2, 3} - {column_number(time, headings, 3) + 1})
    return layout, find_ends(headings, layout.width, first_rows, chosen, trusted=hints.trusted)


def read_columns(
    table: Table, layout: Layout, columns: Sequence[int], trusted: bool = False
) -> tuple[list[str], Ints]:
    """The distinct texts in `columns`, and each row as indices to them."""
    found = table.encoded(layout.after, layout.width, columns) if layout.width > 1 else None
    if found is None or (layout.headings and layout.headings[columns[0]] in found[0]):
        found = indexed(_cells(table, layout, columns, trusted))
    texts, codes = found
    if "'" in "".join(texts):
        texts, places = indexed(map(from_cell, texts))
        codes = places[codes]
    return texts, codes.reshape(-1, len(columns))


def _cells(table: Table, layout: Layout, columns: Sequence[int], trusted: bool) -> Iterator[str]:
    headings, needed = list(layout.headings), max(columns) + 1
    for line, cells in table.rows(layout.after):
        if cells == headings:  # Files joined end to end repeat their header.
            continue
        if len(cells) != layout.width and not trusted:
            _check_width(table, layout, line, len(cells))
        if len(cells) < needed or not all(found := [cells[c].strip() for c in columns]):
            blank = next(c for c in columns if c >= len(cells) or not cells[c].strip())
            raise InputError(
                f"line {line} lacks a value in column {blank + 1}, with columns separated "
                f"by {_DELIMITER_NAMES[table.delimiter]}{_adjacency_advice(table, layout)}"
            )
        yield from found


def _check_width(table: Table, layout: Layout, line: int, width: int) -> None:
    """A row may lack its last cells, unless that could hide a name with a separator in it."""
    may_be_short = layout.headings or width == 1
    if width > layout.width or not may_be_short:
        raise InputError(
            f"line {line} has {width} columns but the first row has {layout.width}. Give every "
            f"row the same columns, with quotes round names that hold "
            f"{_DELIMITER_NAMES[table.delimiter]}{_adjacency_advice(table, layout)}"
        )


def _adjacency_advice(table: Table, layout: Layout) -> str:
    """Given only if the rows look like an adjacency list: each about a new node."""
    rows = [row.cells for row in table.sample()]
    nodes = {row[0].partition(":")[0] for row in rows}
    others = {cell for row in rows for cell in row[1:]}
    fits = not layout.after and len(nodes) == len(rows) and not nodes.isdisjoint(others)
    fits = fits and not any(is_number(cell) and not cell.isdecimal() for cell in others)
    return ". If each line is a node and then its neighbours, give --format adjlist" * fits


def _check_shape(table: Table, layout: Layout, rows: list[list[str]]) -> None:
    if table.attributes and any(len(row) > 2 for row in rows):
        raise InputError(
            "networkx wrote this with spaces both in the names and between them; "
            "write it again with delimiter='\\t'"
        )
    if layout.headings:
        return
    if len(rows) == 2 and len(rows[0]) == len(rows[1]) > 4:
        raise InputError("this has two long rows, like an edge_index; write one edge a line")
    for line, cells in table.sample(after=layout.after):
        if len(cells) != layout.width:
            _check_width(table, layout, line, len(cells))


def _check_comments(table: Table, layout: Layout, rows: list[list[str]]) -> None:
    """Refuse to drop a line such as `#python,#rust` from a list of worded names."""
    numbered = bool(rows) and all(is_number(row[0]) for row in rows)
    for line, cells in table.comments:
        if cells[0] in NO_VALUE:
            raise InputError(f"line {line} has the spreadsheet error {cells[0]} for a name")
        if numbered or line < layout.after:
            continue
        if len(cells) == layout.width and cells[0][1:2].isalnum() and not could_be_header(cells):
            raise InputError(
                f"line {line} could be a comment or an edge: put a space after "
                f"its {cells[0][0]} for a comment, or quotes round the name for an edge"
            )


def check_ends(table: Table, layout: Layout, hints: Hints, names: list[str], pairs: Ints) -> None:
    """Refuse names that are more likely missing values, pieces of names or a header."""
    if hints.trusted:
        return
    _check_brackets(names)
    _check_single(names, pairs)
    if missing := NO_VALUE.intersection(names):
        line, name = next(
            (line, cell.strip())
            for line, cells in table.rows(layout.after)
            for cell in cells
            if cell.strip() in missing
        )
        raise InputError(
            f"line {line} has {name}, a missing value, for a node. "
            "Remove the line, or give --format edges if that is a name"
        )
    if hints.header is None and not layout.after and _opens_with_strangers(names, pairs):
        first, second = (names[node][:60] for node in pairs[0])
        raise InputError(
            f"{first!r} and {second!r} are in the first row and no other. "
            "Give --header if they are headings, or --no-header if they are nodes"
        )


def _opens_with_strangers(names: list[str], pairs: Ints) -> bool:
    """Whether the first row joins two words that are unlike the rest, and nowhere else."""
    first = [names[node] for node in pairs[:1].ravel()]
    if len(pairs) < 5 or any(map(is_number, first)):
        return False
    if shape(first[0]) != first[0] and shape(first[0]) in {shape(names[n]) for n in pairs[1]}:
        return False
    alone = (np.bincount(pairs.ravel())[pairs] == 1).all(axis=1)
    return bool(alone[0] and alone[1:].mean() < 0.02)


def _check_single(names: list[str], pairs: Ints) -> None:
    """Refuse a column whose cells often hold a name of the other column, and something more."""
    columns = [[names[node] for node in column] for column in pairs[:1000].T.tolist()]
    for cells, others in (columns, columns[::-1]):
        known = set(others)
        pieces = ((cell, re.split(r"\s*[,;:|]\s*", cell)) for cell in cells)
        lists = [cell for cell, parts in pieces if parts[1:] and not known.isdisjoint(parts)]
        if len(lists) > 2 and 3 * len(lists) > len(cells):
            raise InputError(
                f"{lists[0][:60]!r} looks like more than one name, or a name and a mark. "
                "Write two bare names on each line"
            )


def _check_brackets(names: list[str]) -> None:
    for name in names[:200] + names[-200:]:
        if name[0] in "([{" and not re.search(r"[)\]}]", name):
            raise InputError(
                f"the name {name[:60]!r} looks like part of a tuple or a list. Write bare names, "
                "with quotes round any that holds a space or a comma"
            )


def _remarks(layout: Layout, ends: Pair, names: list[str]) -> Iterator[str]:
    if layout.titles:
        yield f"Skipped {counted(layout.titles, 'row')} of titles or counts."
    if layout.has_header:
        tail, head = (layout.headings[end] for end in ends)
        yield f"Read the first row as a header, and the edges from {tail!r} and {head!r}."
    else:
        yield f"Read the edges from columns {ends[0] + 1} and {ends[1] + 1}, with no header."
    words = sorted(filterfalse(is_number, filterfalse(str.isdecimal, names))) if names else []
    if 0 < 2 * len(words) < len(names):
        yield f"Kept {counted(len(words), 'worded name')} among numbers, such as {words[0]!r}."


def _verbatim_ends(text: str) -> Iterator[str]:
    escaped = text.lstrip().startswith(VERBATIM.strip())  # The first version did not escape.
    for line, content in enumerate(islice(lines_of(text), 1, None), 2):
        if content.count("\t") == 1:
            yield from map(from_cell, content.split("\t")) if escaped else content.split("\t")
        elif content:
            raise InputError(f"line {line} needs two names with one tab between them")


def read_adjacency_list(document: Document, hints: Hints) -> Listing:
    table = Table.of(re.sub(r"(?m)^([^\n:,]++): (?=.*,)", r"\1,", document.text))
    if not hints.trusted and (matrix := find_matrix(table, hints)):
        return matrix
    if table.attributes:
        raise InputError("this has attributes, like an edge list or a multiline adjacency list")
    listing = _stars((line, [c.strip() for c in cells]) for line, cells in table.rows())
    _check_brackets(list(listing.names))
    return listing


def read_sif(document: Document, hints: Hints) -> Listing:
    """A node, a relation and its targets on each line. Tabs separate them if there are any."""
    separator = "\t" if "\t" in document.text else None

    def rows() -> Iterator[tuple[int, list[str]]]:
        for line, content in enumerate(lines_of(document.text), 1):
            cells = [cell.strip() for cell in content.rstrip().split(separator)]
            if len(cells) == 2:
                raise InputError(f"line {line} needs a node, a relation and a target")
            if any(cells):
                yield line, cells[:1] + cells[2:]

    return _stars(rows())


def _stars(rows: Iterable[tuple[int, list[str]]]) -> Listing:
    """Each row is a node and its neighbours. A node may be there only for its edges' sake."""
    nodes: list[str] = []
    ends: list[str] = []
    for line, (node, *neighbours) in rows:
        if not (node := node.removesuffix(":")):
            raise InputError(f"line {line} does not start with a name")
        nodes.append(node)
        ends.extend(chain.from_iterable((node, other) for other in neighbours if other))
    return Listing(*pairs_of_names(ends, nodes))
