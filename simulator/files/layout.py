"""Where an edge list's rows begin, and which two columns hold the names."""

from __future__ import annotations

import re
from dataclasses import dataclass

from simulator.files.table import Row, column_key, has_words_above_numbers, is_number

MAX_TITLE_ROWS = 10
MAX_NAMED_COLUMNS = 1000

_NOUN = "(?:node|vertex|user|person|actor|author|character|member|friend|name|id)"
_FIRST, _SECOND = (
    re.compile(f"{_NOUN}?(?:{roles}){_NOUN}{{0,2}}|{_NOUN}{{1,2}}[{marks}]|{others}").fullmatch
    for roles, marks, others in [
        ("source|src|from|start|sender|follower|ego|origin", "1a", f"{_NOUN}{{1,2}}|v1"),
        (
            "target|tgt|dst|dest|destination|to|end|receiver|recipient|followee|followed|alter",
            "2b",
            f"(?:friend|contact|neighbou?r){_NOUN}?|v2",
        ),
    ]
)
_BARE_NOUN = re.compile(f"{_NOUN}{{1,2}}").fullmatch


@dataclass(frozen=True)
class Layout:
    """`width` is the number of cells in the header or, without one, in the first row."""

    width: int
    columns: tuple[int, int] = (0, 1)
    header: Row | None = None
    titles: int = 0


def find_layout(sample: list[Row], header: bool | None) -> Layout:
    if header is not False:
        for titles, row in enumerate(sample[: MAX_TITLE_ROWS + 1]):
            if not all(_is_title(above, row) for above in sample[:titles]):
                continue
            if len(row.cells) > 1 and (header or _is_header(row, sample[titles + 1 :])):
                columns = named_columns(row.cells) or _first_two_named(row)
                return Layout(len(row.cells), columns, row, titles)
    return Layout(len(sample[0].cells))


def named_columns(cells: list[str]) -> tuple[int, int] | None:
    """The columns with the usual names for the two ends of an edge."""
    keys = [column_key(cell) for cell in cells[:MAX_NAMED_COLUMNS]]
    # In "id, source, target" the id is the edge's own, so a bare noun is the last choice.
    choices = sorted(range(len(keys)), key=lambda column: bool(_BARE_NOUN(keys[column])))
    first = next((column for column in choices if _FIRST(keys[column])), None)
    second = next((c for c in choices if c != first and _SECOND(keys[c])), None)
    return None if first is None or second is None else (first, second)


def _first_two_named(header: Row) -> tuple[int, int]:
    """The first two columns, not counting the row numbers that pandas and R put first."""
    numbered = len(header.cells) > 2 and not header.cells[0]
    return (1, 2) if numbered else (0, 1)


def _is_title(row: Row, header: Row) -> bool:
    """A lone cell, or prose above usual column names. Never a row that could be an edge."""
    if sum(map(bool, row.cells)) == 1:
        return True
    is_prose = len(row.cells) != len(header.cells) and not is_number(row.cells[0])
    return is_prose and named_columns(header.cells) is not None


def _is_header(row: Row, rest: list[Row]) -> bool:
    if (columns := named_columns(row.cells)) is None:
        return has_words_above_numbers(row, rest)
    # "node1, node2" above "node2, node3" is an edge.
    shapes = {_shape(row.cells[column]) for column in columns if _is_numbered(row.cells[column])}
    below = (cell for _, cells in rest if cells != row.cells for cell in cells[:2])
    return shapes.isdisjoint(map(_shape, below)) or has_words_above_numbers(row, rest)


def _is_numbered(cell: str) -> bool:
    return _shape(cell) != cell


def _shape(cell: str) -> str:
    return re.sub(r"(?<!\d)\d++$|(?<=[ _a-z])[A-Z]$|(?<=[ _])[a-z]$", "#", cell)
