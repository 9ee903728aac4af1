"""Edge lists, adjacency lists and Cytoscape's SIF."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse, islice

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.files import from_cell
from ldp_server.export.edge_lists import VERBATIM
from simulator.files import doubts
from simulator.files.columns import Pair, column_number, find_ends, named_ends
from simulator.files.layout import Layout, find_layout
from simulator.files.matrices import find_matrix
from simulator.files.reading import Hints, Listing, counted, indexed, pairs_of_names
from simulator.files.sides import check_not_nodes, with_sides
from simulator.files.storage import Document, lines_of
from simulator.files.table import Table, is_number

EDGE_SHEETS = "edge|link|tie|relation"
VERBATIM_OPENING = "# ldpgraph edges [12]:"


def read_edge_list(document: Document, hints: Hints) -> Listing:
    if re.match(VERBATIM_OPENING, document.opening):
        return Listing(*pairs_of_names(_verbatim_ends(document.text)), first_row="edge")
    table, directed, sides = Table.read(document, EDGE_SHEETS), None, hints.two_mode
    if konect := re.match(r"% *(sym|asym|bip)\b", document.opening):
        hints = Hints(bool(hints.header), hints.columns or (1, 2), trusted=True)
        directed = {"sym": False, "asym": True}.get(konect[1])
        sides = konect[1] == "bip" if sides is None else sides
    is_open = not (hints.trusted or hints.columns)  # to doubt about what kind of table it is
    if is_open and (matrix := find_matrix(table, hints)):
        return matrix
    layout, ends, names, pairs = read_ends(table, hints)
    listing = Listing(
        names,
        pairs,
        directed,
        weighted=table.attributes not in ("", "{}") or layout.width > 2,
        first_row="header" if layout.has_header else "edge",
        remarks=list(_remarks(layout, ends, names)),
    )
    kinds = [layout.headings[end] for end in ends] if layout.headings else []
    if is_open and not sides:
        check_not_nodes(listing, kinds)
    return with_sides(listing, kinds, bool(sides) if hints.trusted and not kinds else sides)


def read_ends(
    table: Table, hints: Hints, time: str | int | None = None
) -> tuple[Layout, Pair, list[str], Ints]:
    """Where the rows begin, the columns of the two ends, their names, and the rows as indices."""
    chosen = hints.columns
    layout = find_layout(table, hints.header, [*(chosen or ()), *([] if time is None else [time])])
    doubts.check_comments(layout)
    if not (hints.trusted or chosen):
        doubts.check_shape(layout)
    if hints.header is None and not hints.trusted:
        doubts.check_numbered_header(layout)
    headings = layout.headings
    if chosen is None and time is not None and layout.width == 3 and not named_ends(headings):
        chosen = sorted({1, 2, 3} - {column_number(time, headings, 3) + 1})
    ends = find_ends(headings, layout.width, layout.sample, chosen, trusted=hints.trusted)
    names, pairs = read_columns(layout, ends, hints.trusted)
    if not hints.trusted:
        doubts.check_ends(layout, ends, names, pairs)
        if hints.header is None and not layout.after:
            doubts.check_first_row(names, pairs)
    return layout, ends, names, pairs


def read_columns(
    layout: Layout, columns: Sequence[int], trusted: bool = False
) -> tuple[list[str], Ints]:
    """The distinct texts in `columns`, and each row as indices to them."""
    found = layout.table.encoded(layout.after, layout.width, columns) if layout.width > 1 else None
    if found is None or (layout.headings and layout.headings[columns[0]] in found[0]):
        found = indexed(_cells(layout, columns, trusted))
    texts, codes = found
    if "'" in "".join(texts):
        texts, places = indexed(map(from_cell, texts))
        codes = places[codes]
    return texts, codes.reshape(-1, len(columns))


def _cells(layout: Layout, columns: Sequence[int], trusted: bool) -> Iterator[str]:
    for line, cells in layout.rows():
        if len(cells) != layout.width and not trusted:
            doubts.check_width(layout, line, len(cells))
        for column in columns:
            if column >= len(cells) or not (cell := cells[column].strip()):
                raise doubts.ragged(layout, f"line {line} lacks a value in column {column + 1}")
            yield cell


def _remarks(layout: Layout, ends: Pair, names: list[str]) -> Iterator[str]:
    if layout.titles:
        yield f"Skipped {counted(layout.titles, 'row')} of titles or counts."
    if layout.has_header:
        tail, head = map(layout.title, ends)
        yield f"Read the first row as a header, and the edges from {tail} and {head}."
    else:
        yield f"Read the edges from columns {ends[0] + 1} and {ends[1] + 1}, with no header."
        if layout.table.text.startswith("0,1\n"):
            yield "Read the first row, 0,1, as an edge. If it is pandas' header, give --header."
    words = sorted(filterfalse(is_number, filterfalse(str.isdecimal, names)))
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
    doubts.check_brackets(listing.names)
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
