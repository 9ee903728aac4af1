"""Signs that a table would be misread as an edge list. Each check raises an `InputError`."""

import re
from collections.abc import Sequence

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.headings import could_be_header
from ldp_server.export.edge_lists import NO_VALUE
from ldp_server.graphs.edges import simple_edges
from simulator.files.columns import Pair, columns_of
from simulator.files.layout import Layout, shape
from simulator.files.table import is_number

_SEPARATORS = {" ": "spaces", "\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars"}
_is_zero = re.compile(r"0(\.0*)?|false", re.IGNORECASE).fullmatch


def ragged(layout: Layout, problem: str) -> InputError:
    """It advises `--format adjlist` only if each row is about a new node."""
    rows = layout.sample()
    nodes = {row[0].partition(":")[0] for row in rows}
    others = {cell for row in rows for cell in row[1:]}
    fits = (
        not layout.after and all(nodes) and len(nodes) == len(rows) and not nodes.isdisjoint(others)
    )
    fits = fits and not any(is_number(cell) and not cell.isdecimal() for cell in others)
    return InputError(
        f"{problem}. Give every row the same columns, with quotes round names that hold "
        + _SEPARATORS[layout.table.delimiter]
        + ". If each line is a node and then its neighbours, give --format adjlist" * fits
    )


def check_width(layout: Layout, line: int, width: int) -> None:
    """A row may lack its last cells, unless that could hide a name with a separator in it."""
    if width > layout.width or (1 < width < layout.width and not layout.headings):
        problem = f"line {line} has {width} columns but the first row has {layout.width}"
        raise ragged(layout, problem)


def check_shape(layout: Layout) -> None:
    rows = layout.table.sample(after=layout.after)
    if layout.table.attributes and any(len(row.cells) > 2 for row in rows):
        raise InputError(
            "networkx wrote this with spaces both in the names and between them; "
            "write it again with delimiter='\\t'"
        )
    if not layout.headings:
        if len(rows) == 2 and len(rows[0].cells) == len(rows[1].cells) > 4:
            raise InputError("this has two long rows, like an edge_index; write one edge a line")
        for line, cells in rows:
            check_width(layout, line, len(cells))


def check_comments(layout: Layout) -> None:
    """Refuse to drop a line such as `#python,#rust` from a list of worded names."""
    numbered = {bool(is_number(row[0])) for row in layout.sample()} == {True}
    for line, cells in layout.table.comments:
        if cells[0] in NO_VALUE:
            raise InputError(f"line {line} has the spreadsheet error {cells[0]} for a name")
        fits = not numbered and line >= layout.after and len(cells) == layout.width
        if fits and cells[0][1:2].isalnum() and not could_be_header(cells):
            raise InputError(
                f"line {line} could be a comment or an edge: put a space after "
                f"its {cells[0][0]} for a comment, or quotes round the name for an edge"
            )


def check_numbered_header(layout: Layout) -> None:
    """pandas heads columns `0,1`, as many edge lists begin. Those go on from 0 or 1, or `2,3`."""
    table, rows = layout.table, layout.sample()
    if layout.after or table.delimiter not in ",;" or len(rows) < 5:
        return
    if rows[0] != list(map(str, range(layout.width))) or ["0", "1"] in rows[1:]:
        return
    has_cycle = len(rows) > len({cell for row in rows for cell in row})  # A path leaves 0 alone.
    lacks_zero = has_cycle and not re.search(r"\n0[,;]|[,;] ?0\n", table.text + "\n")
    goes_on = not {"0", "1"}.isdisjoint(rows[1]) or rows[1] == ["2", "3"]
    if layout.width > 2 or lacks_zero or not goes_on:
        raise InputError(
            "the first row numbers the columns, as pandas does. "
            "Give --header if it is a header, or --no-header if it is an edge"
        )


def check_first_row(names: list[str], pairs: Ints) -> None:
    """Refuse two words that are unlike the next two, and in no other row."""
    if len(pairs) < 5 or any(is_number(names[node]) for node in pairs[0]):
        return
    first, second = (names[node] for node in pairs[0])
    if shape(first) != first and shape(first) in {shape(names[node]) for node in pairs[1]}:
        return
    alone = (np.bincount(pairs.ravel())[pairs] == 1).all(axis=1)
    if alone[0] and alone[1:].mean() < 0.02:
        raise InputError(
            f"{first[:60]!r} and {second[:60]!r} are in the first row and no other. "
            "Give --header if they are headings, or --no-header if they are nodes"
        )


def check_ends(layout: Layout, ends: Pair, names: list[str], pairs: Ints) -> None:
    """Refuse pieces of names, lists of names, missing values, and rows that say "no edge"."""
    if layout.table.delimiter != "\t":
        check_brackets(names)
    tails, heads = ([names[node] for node in column] for column in pairs[:1000].T.tolist())
    for cells, others in (tails, set(heads)), (heads, set(tails)):
        marked = [cell for cell in cells if cell not in others and _holds(cell, others)]
        if len(marked) > 2 and 3 * len(marked) > len(cells):
            raise InputError(
                f"{marked[0][:60]!r} looks like more than one name, or a name and a mark such as "
                "`;` or `.0`. Write two bare names on each line"
            )
    if missing := NO_VALUE.intersection(names):
        found = ((line, cell.strip()) for line, cells in layout.rows() for cell in cells)
        line, name = next((line, cell) for line, cell in found if cell in missing)
        raise InputError(
            f"line {line} has {name}, a missing value, for a node. "
            "Remove the line, or give --format edges if that is a name"
        )
    if layout.width > 2:
        _check_melted(layout, ends, pairs, len(names) * (len(names) - 1) // 2)


def _check_melted(layout: Layout, ends: Pair, pairs: Ints, all_pairs: int) -> None:
    if not 6 < all_pairs <= len(pairs) or len(simple_edges(*pairs.T)) < all_pairs:
        return
    for column in columns_of((), layout.sample()):
        zeros = np.mean([bool(_is_zero(cell)) for cell in column.cells])
        if column.number not in ends and 0.25 < zeros < 1:
            raise InputError(
                f"every pair has a row, as in a melted matrix, and column {column.title} is often "
                "zero. Remove the rows that are no edges, or give --format edges if all are"
            )


def _holds(cell: str, names: set[str]) -> bool:
    """Whether a cell is one of `names` with something more, or several of them."""
    parts = re.split(r"\s*[,;:|]\s*|\.0$", cell)
    return not names.isdisjoint(parts) or names.issuperset(cell.split())


def check_brackets(names: Sequence[str]) -> None:
    for name in [*names[:200], *names[-200:]]:
        if re.fullmatch(r"\w*+[(\[{][^)\]}]*+", name):
            raise InputError(
                f"the name {name[:60]!r} looks like part of a tuple or a list. Write bare names, "
                "with quotes round any that holds a space or a comma"
            )
