"""Graphs from DataFrames, arrays and matrices, by the rules that read a table in a file."""

import io
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from simulator.files.columns import find_ends
from simulator.files.convert import Nodes, by_name
from simulator.files.matrices import from_matrix
from simulator.files.reading import Hints, Listing, Reading, indexed, simplify
from simulator.files.sides import check_not_nodes, with_sides


def is_file(source: object) -> bool:
    return isinstance(source, str | PathLike) or callable(getattr(source, "read", None))


def is_frame(source: object) -> bool:
    """Whether it is a pandas DataFrame. pandas need not be installed."""
    return hasattr(type(source), "iloc") and hasattr(type(source), "columns")


def frame_as_file(frame: Any) -> io.StringIO:
    """As CSV, with its index and its header if they are more than numbering."""
    has_index = frame.index.name is not None or frame.index.dtype.kind != "i"
    has_header = frame.columns.dtype.kind != "i"
    return io.StringIO(frame.to_csv(index=has_index, header=has_header))


def from_arrays(data: Any, hints: Hints) -> tuple[Reading, Nodes]:
    """From a SciPy matrix, a DataFrame, or an array or list of edges."""
    if hasattr(data, "tocoo"):
        return _from_matrix(data, hints)
    if is_frame(data):
        same_axes = data.shape[0] == data.shape[1] > 2 and set(data.columns) == set(data.index)
        if same_axes and list(data.columns) == list(range(len(data))):
            return from_arrays(data.to_numpy(), hints)  # Both axes may be mere numbering.
        if same_axes:
            return _from_adjacency_frame(data, hints)
        if hints.columns and all(column in data.columns for column in hints.columns):
            places = [list(data.columns).index(column) + 1 for column in hints.columns]
            hints = replace(hints, columns=places)
        headings = [heading if isinstance(heading, str) else "" for heading in data.columns]
        columns = [data.iloc[:, number].to_numpy() for number in range(len(headings))]
        return _from_columns(columns, headings if any(headings) else [], hints)
    rows = _as_array(data)
    if not hints.columns and rows.shape[1] > 2:
        if len(rows) == 2 and rows.shape[1] > 3:  # an edge_index
            rows = rows.T
        elif _is_matrix(rows, hints):
            return _from_matrix(rows, hints)
    return _from_columns(list(rows.T), [], hints)


def _from_adjacency_frame(frame: Any, hints: Hints) -> tuple[Reading, Nodes]:
    try:
        matrix = frame[list(frame.index)].to_numpy(float)
    except TypeError, ValueError:
        raise InputError("a table with the same names on both axes must hold numbers") from None
    nodes = by_name(frame.index.tolist())
    return simplify(from_matrix(matrix, hints, 0, list(nodes), list(nodes)), "matrix"), nodes


def _as_array(data: Any) -> Any:
    if hasattr(data, "__array__"):
        rows = np.asarray(data)
    elif isinstance(data, Iterable) and not isinstance(data, dict | bytes):
        listed = list(data)
        if not all(isinstance(row, tuple | list | np.ndarray) for row in listed):
            raise InputError("each edge must be a tuple or a list of two nodes")
        if len(widths := set(map(len, listed))) > 1:
            raise InputError(f"the edges have from {min(widths)} to {max(widths)} values each")
        cells = np.fromiter(chain.from_iterable(listed), object)
        rows = cells.reshape(len(listed), max(widths, default=2))
    else:
        raise InputError(
            "expected a networkx graph, a table of edges, a SciPy matrix or a file, "
            f"not {type(data).__name__}"
        )
    if rows.ndim != 2:
        raise InputError(f"an array of edges needs two dimensions, not {rows.ndim}")
    return rows


def _is_matrix(rows: Any, hints: Hints) -> bool:
    if rows.dtype == object and not all(isinstance(x, int | float) for x in rows.flat):
        return False
    if rows.dtype.kind not in "biufO":
        return False
    square, binary = len(rows) == rows.shape[1], np.isin(rows, (0, 1)).all()
    if (binary and (square or hints.two_mode)) or (square and np.array_equal(rows, rows.T)):
        return True
    if square or binary:
        raise InputError(
            "this array could be a matrix or a list of edges: give scipy.sparse.coo_array(array) "
            "for a matrix, or columns=(1, 2) for edges"
        )
    return False


def _from_matrix(matrix: Any, hints: Hints) -> tuple[Reading, Nodes]:
    if matrix.ndim != 2:
        raise InputError(f"a matrix needs two dimensions, not {matrix.ndim}")
    reading = simplify(from_matrix(matrix.astype(float), hints), "matrix")
    return reading, {name: int(name) for name in reading.graph.names if name.isdecimal()}


def _from_columns(columns: list[Any], headings: list[str], hints: Hints) -> tuple[Reading, Nodes]:
    if len(columns) < 2:
        raise InputError(f"an edge needs two columns, not {len(columns)}")

    def first_rows(size: int) -> list[tuple[str, ...]]:
        return list(zip(*(map(str, column[:size]) for column in columns), strict=True))

    ends = find_ends(headings, len(columns), first_rows, hints.columns)
    tails, heads = (_whole(columns[end]) for end in ends)
    codes: Ints
    if tails.dtype == heads.dtype and tails.dtype.kind in "iu":
        values, codes = np.unique(np.concatenate([tails, heads]), return_inverse=True)
        found = values.tolist()
    else:
        try:
            found, codes = indexed(chain(tails.tolist(), heads.tolist()))
        except TypeError as error:
            raise InputError(f"a node must be hashable ({error})") from None
    pairs = codes.reshape(2, -1).T
    for number, node in enumerate(found):
        if not isinstance(node, str) and str(node) in ("None", "nan", "<NA>", "NaT"):
            row = (pairs == number).any(axis=1).argmax()
            raise InputError(f"row {row:,} has {node}, a missing value, for a node")
    nodes, kinds = by_name(found), [headings[end] for end in ends] if headings else []
    tail, head = (repr(headings[end] if headings else end + 1) for end in ends)
    remark = f"Read the edges from columns {tail} and {head}."
    listing = Listing(list(nodes), pairs, weighted=len(columns) > 2, remarks=[remark])
    if kinds and not (hints.columns or hints.two_mode):
        check_not_nodes(listing, kinds)
    return simplify(with_sides(listing, kinds, hints.two_mode), "table"), nodes


def _whole(column: Any) -> Any:
    """A weight in the same array turns numbered nodes into floats, and this turns them back."""
    if column.dtype.kind == "f" and (np.abs(column) < 2**53).all() and not (column % 1).any():
        return column.astype(np.int64)
    return column
