"""Matrices: Matrix Market, NumPy's and SciPy's files, and a grid of numbers in a table.

A square matrix is an adjacency matrix. Any other has one kind of node in its rows and another in
its columns. A zero is no edge, even if it is stored.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.io import mminfo, mmread
lazy from scipy.sparse import coo_array, csr_array, load_npz

from ldp_common.errors import InputError
from ldp_common.files import from_cell
from ldp_common.headings import column_key
from ldp_server.export.edge_lists import NO_VALUE
from simulator.files.columns import named_ends
from simulator.files.reading import Hints, Listing, check_size, two_mode
from simulator.files.storage import Document, parsing
from simulator.files.table import Table, is_number

_BLANKS = {"", *NO_VALUE}


def from_matrix(
    matrix: Any, hints: Hints, start: int = 0, rows: Sequence[str] = (), columns: Sequence[str] = ()
) -> Listing:
    """From a dense or sparse matrix. Nodes that have no names are numbered from `start`."""
    check_size(max(matrix.shape))
    height, width = matrix.shape
    entries = coo_array(matrix)
    present = (entries.data != 0) & ~np.isnan(entries.data)
    pairs = np.column_stack(entries.coords)[present]
    weighted = bool((entries.data[present] != 1).any())
    rows = rows or list(map(str, range(start, start + height)))
    listing = Listing(rows, pairs, weighted=weighted, declared=True)
    if height != width and hints.two_mode is False:
        raise InputError(f"one kind of node needs a square matrix, not {height:,} by {width:,}")
    if height != width or hints.two_mode:
        columns = columns or list(map(str, range(start, start + width)))
        return two_mode(listing, [rows, columns], ["row", "column"])
    keys = np.sort(pairs.astype(np.int64) @ [[1 << 32, 1], [1, 1 << 32]], axis=0)
    if np.array_equal(*keys.T):
        return replace(listing, pairs=pairs[pairs[:, 0] >= pairs[:, 1]], directed=False)
    return replace(listing, directed=True)


def read_matrix_market(document: Document, hints: Hints) -> Listing:
    # Some of Network Repository's files open with one % for two, or put one before the sizes.
    text = re.sub(r"\A\s*%+", "%%", document.text).rstrip() + "\n"
    sizes = re.match(r"(?:%.*\n)*?(%+) *\d+ +\d+ +(\d+) *\n(?!%)", text)
    if sizes and sizes[2] == str(text.count("\n", sizes.end())):
        text = text[: sizes.start(1)] + text[sizes.end(1) :]
    data = text.encode()
    with parsing("Matrix Market"):
        rows, columns, entries, *_ = mminfo(io.BytesIO(data))
        check_size(max(rows, columns))
        if not 0 < entries <= len(data):
            raise InputError(f"it declares {entries:,} entries, so it is empty or cut short")
        return from_matrix(mmread(io.BytesIO(data)), hints, start=1)


def read_sparse(document: Document, hints: Hints) -> Listing:
    with parsing("a matrix from scipy.sparse.save_npz"):
        if "format.npy" not in document.members:
            raise ValueError(f"it holds {', '.join(document.members)[:200] or 'no arrays'}")
        matrix = load_npz(io.BytesIO(document.data))
        check_size(max(matrix.shape))
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy's compiled loops trust the indices.
        return from_matrix(matrix, hints)


def _are_entries(cells: list[str]) -> bool:
    return all(cell in _BLANKS or is_number(cell) for cell in map(str.strip, set(cells)))


def _key(name: str) -> str:
    """R heads columns `V1`, `X7` or `Ann.Lee` where the rows say `1`, `7` or `Ann Lee`."""
    return re.sub(r"^[vx](?=\d+$)", "", column_key(name))


def _numbers(cells: list[str]) -> Any:
    return np.array(["0" if c.strip() in _BLANKS else c.replace(",", ".") for c in cells], float)


class Grid(NamedTuple):
    """A table of numbers below line `after`. Its rows and its columns may each have names."""

    table: Table
    after: int
    columns: list[str]
    has_row_names: bool
    width: int

    @classmethod
    def of(cls, table: Table) -> Grid:
        if not (sample := table.sample(30)):
            raise InputError("the file is empty")
        while len(sample) > 1 and len(sample[0].cells) == 1:  # titles
            sample = sample[1:]
        (line, top), firsts = sample[0], [row.cells[0] for row in sample[1:]]
        longest, named = max(len(row.cells) for row in sample), not _are_entries(firsts)
        is_mirrored = not top[0] or (top[1:] == firsts and not _are_entries(top[:1]))
        is_numbered = len(top) > 2 and top == list(map(str, range(len(top))))  # by pandas
        if _are_entries(top[1:]) and not (is_mirrored or is_numbered):
            return cls(table, line - 1, [], named, longest - named)
        if longest > len(top):  # R leaves out the corner.
            return cls(table, line, top, True, len(top))
        named = named or not top[0] or top[1:] == firsts
        return cls(table, line, top[named:], named, len(top) - named)

    def listing(self, hints: Hints) -> Listing:
        names, rows = [], []
        shortest = self.width * (self.table.delimiter == " ")  # Other rows may end in empty cells.
        for number, (line, cells) in enumerate(self.table.rows(self.after), 1):
            names.append(from_cell(cells.pop(0).strip()) if self.has_row_names else str(number))
            if not (shortest <= len(cells) <= self.width and _are_entries(cells)):
                raise InputError(f"line {line} of the matrix needs {self.width:,} numbers")
            rows.append(_numbers(cells))
        if not rows:
            raise InputError("the matrix has no rows")
        columns, places = list(map(from_cell, self.columns)), np.arange(self.width)
        if columns and not self.has_row_names and len(names) == len(columns):
            names = columns
        elif columns and self.has_row_names and not hints.two_mode:
            if order := _rows_of(columns, names):
                places = np.array(order)
            elif len(set(names) & set(columns)) * 2 > min(len(names), len(columns)):
                raise InputError("the matrix has names in its rows or columns that the other lacks")
            else:
                hints = replace(hints, two_mode=True)
        found = [np.flatnonzero(row) for row in rows]
        values, starts = (
            np.hstack(list(map(np.take, rows, found, strict=True))),
            np.cumsum([0, *map(len, found)]),
        )
        matrix = csr_array((values, places[np.hstack(found)], starts), (len(names), self.width))
        listing = from_matrix(matrix, hints, 1, names, columns)
        return replace(listing, remarks=["Read the table as a matrix."])


def _rows_of(columns: list[str], rows: list[str]) -> list[int]:
    """The row that has each column's name, if the rows and the columns name the same nodes."""
    for spelt in str, _key:
        place = {spelt(name): number for number, name in enumerate(rows)}
        if len(place) == len(rows) and sorted(place) == sorted(map(spelt, columns)):
            return [place[spelt(name)] for name in columns]
    return []


def read_grid(document: Document, hints: Hints) -> Listing:
    return Grid.of(Table.read(document, "matrix")).listing(hints)


def find_matrix(table: Table, hints: Hints) -> Listing | None:
    """The table as a matrix if it plainly is one, and None if it plainly is not."""
    if len(table.sample(3)) < 3 or (grid := Grid.of(table)).width < 3 or named_ends(grid.columns):
        return None
    body = [row.cells for row in table.sample(30, grid.after)]
    values = [cells[grid.has_row_names :][: grid.width] for cells in body]
    if not body or not all(map(_are_entries, values)):
        return None
    if grid.has_row_names and {_key(cells[0]) for cells in body} <= set(map(_key, grid.columns)):
        return grid.listing(hints)
    if not grid.columns and any(len(row) != grid.width for row in values):
        return None
    numbers = np.array([_numbers(row + [""] * (grid.width - len(row))) for row in values])
    square = sum(1 for _ in islice(table.rows(grid.after), grid.width + 1)) == grid.width
    binary, corner = bool(np.isin(numbers, (0, 1)).all()), numbers[:, : len(numbers)]
    if grid.has_row_names and grid.columns:
        unheaded = not table.sample(1, grid.after - 1)[0].cells[0]
        plain, doubtful = binary and unheaded, unheaded and not is_number(body[0][0])
    else:
        plain = square and (binary or np.array_equal(corner, corner.T))
        sparse = grid.width > 3 and float((numbers[:, :2] == 0).mean(axis=0).min()) >= 0.25
        doubtful = binary or sparse or (square and (grid.width > 5 or not corner.diagonal().any()))
    if doubtful and not plain:
        raise InputError(
            "this looks like a matrix and not a list of edges. If each number says whether its "
            "row and its column are joined, give --format matrix"
        )
    return grid.listing(hints) if plain else None
