"""Where a table's rows begin: below its titles, its header or a line of counts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ldp_common.errors import InputError
from ldp_common.files import MAX_TITLE_ROWS
from ldp_common.headings import column_key, could_be_header
from ldp_server.export.edge_lists import NO_VALUE
from simulator.files.columns import MAX_HEADINGS, is_date, is_index, named_ends
from simulator.files.table import SAMPLE_ROWS, Row, Table, is_count, is_number


@dataclass(frozen=True)
class Layout:
    """A table's rows lie below line `after`. `headings` is empty if the columns have none."""

    table: Table
    width: int
    after: int = 0
    headings: Sequence[str] = ()
    titles: int = 0
    has_header: bool = False  # Headings may also come from a comment.

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Less the header, which files joined end to end repeat."""
        return (row for row in self.table.rows(self.after) if row[1] != self.headings)

    def sample(self, size: int = SAMPLE_ROWS) -> list[list[str]]:
        return [list(map(str.strip, cells)) for _, cells in islice(self.rows(), size)]

    def title(self, column: int) -> str:
        return repr(self.headings[column] if self.headings else column + 1)


def find_layout(table: Table, header: bool | None, wanted: Sequence[str | int] = ()) -> Layout:
    """`wanted` holds columns that the user named, which shows the row that names them."""
    if not (sample := table.sample()):
        but = " but for comments (lines that start with # or %)" * bool(table.comments)
        raise InputError(f"the file is empty{but}")
    header = table.has_header if header is None else header
    if header is False:
        return Layout(table, len(sample[0].cells))
    if _opens_with_counts(table, sample, header):
        return Layout(table, len(sample[1].cells), sample[0].line, titles=1)
    names = {column_key(str(column)) for column in wanted if not str(column).isdecimal()}
    starts = list(_below_titles(sample))
    for titles in sorted(starts, key=lambda start: not named_ends(sample[start].cells)):
        line, cells = sample[titles]
        rest = [row.cells for row in sample[titles + 1 :] if row.cells != cells]
        if header or (names and names <= set(map(column_key, cells))) or _is_header(cells, rest):
            headings = [""] * _has_row_names(table, cells, rest) + cells
            return Layout(table, len(headings), line, headings, titles, has_header=True)
    titles = starts[0] if starts and " " in sample[0].cells[0] else 0  # A lone word may be a node.
    first, after = sample[titles], sample[titles - 1].line if titles else 0
    return Layout(table, len(first.cells), after, _commented_headings(table, first), titles)


def _below_titles(sample: list[Row]) -> Iterator[int]:
    """The rows that may be a header, since nothing above them could be an edge."""
    for start, (_, cells) in enumerate(sample[: MAX_TITLE_ROWS + 1]):
        if len(cells) > 1 and all(_is_title(above.cells, cells) for above in sample[:start]):
            yield start


def _is_title(cells: list[str], header: list[str]) -> bool:
    """A lone cell, or words above usual headings that do not fill the same columns."""
    if sum(map(bool, cells)) == 1:
        return True
    is_prose = (len(cells) != len(header) or not all(cells[:2])) and not is_number(cells[0])
    return is_prose and bool(named_ends(header))


def _is_header(cells: list[str], rest: list[list[str]]) -> bool:
    if len(cells) > 2 and is_index(cells[0]) and all(r[0] and not is_index(r[0]) for r in rest):
        return True
    if cells == list(map(str, range(len(cells)))):  # pandas numbers columns that have no names
        return len(rest) > 1 and not any(is_number(cell) for row in rest for cell in row[:2])
    below = {cell for row in rest for cell in row[:2]}
    if any(is_number(cell) or cell in below for cell in cells[:2] if cell):
        return False
    # "node1, node2" above "node3, node4" is an edge.
    numbered = {shape(cell) for cell in cells[:2] if shape(cell) != cell}
    if could_be_header(cells[:MAX_HEADINGS]) and numbered.isdisjoint(map(shape, below)):
        return True
    return any(
        _heads_figures(word, [row[column] for row in rest if column < len(row)])
        for column, word in enumerate(cells[:MAX_HEADINGS])
    )


def _heads_figures(word: str, below: list[str]) -> bool:
    """Whether a word tops a column of numbers or dates."""
    blanks = {"", "inf", "Inf", "Infinity", *NO_VALUE}
    values = set(below) - blanks
    is_word = any(map(str.isalpha, word)) and word not in blanks
    figures = [bool(is_number(cell) or is_date(cell)) for cell in (word, *values)]
    return is_word and bool(values) and not figures[0] and all(figures[1:])


def shape(name: str) -> str:
    """A name with `#` for the number or letter that ends it."""
    return re.sub(r"(?<!\d)\d++$|(?<=[ _a-z])[A-Z]$|(?<=[ _])[a-z]$", "#", name)


def _has_row_names(table: Table, header: list[str], rest: list[list[str]]) -> bool:
    """R's `write.table` opens each row with a name, quoted or counted from 1, and no heading."""
    names = [row[0] for row in rest]
    if any(len(row) != len(header) + 1 for row in rest) or len(set(names)) < len(names):
        return False
    counted = len(names) > 2 and names == list(map(str, range(1, len(names) + 1)))
    return counted or bool(names and re.match(r'\s*".*\n"\d+"', table.text))


def _commented_headings(table: Table, first: Row) -> list[str]:
    """Headings in the comment just above the rows, as in `# time source target`."""
    for line, cells in table.comments:
        if line == first.line - 1:
            cells = [cell for cell in (cells[0].lstrip("#%"), *cells[1:]) if cell]
            if len(cells) == len(first.cells) and could_be_header(cells):
                return list(map(str.strip, cells))
    return []


def _opens_with_counts(table: Table, sample: list[Row], header: bool | None) -> bool:
    """Whether the first row gives the numbers of nodes and edges, as in `6 7`."""
    first, rest = sample[0].cells, [row.cells for row in sample[1:]]
    if len(first) > 4 or len(rest) < 3 or not all(map(is_count, first)):
        return False
    lines = table.text.strip().count("\n")
    ids = [int(cell) for row in rest for cell in row[:2] if is_count(cell)]
    nodes, edges = int(first[0]), int(first[-1])
    if len(first) == 2 and nodes == lines != edges and {len(row) for row in rest} == {2}:
        nodes, edges = edges, nodes
    if max(ids, default=0) > nodes:
        return False
    if len(first) > 1 and nodes == lines and _lists_neighbours(first, rest):
        raise InputError("this is a METIS graph, which cannot be read; save it as an edge list")
    if len(first) == 1:
        return len({len(row) for row in rest}) == 1 and len(rest[0]) > 1
    if edges != lines or len(set(first[:-1])) > 1:
        return False
    if header is None and len(first) == len(rest[0]) and edges in ids:
        raise InputError(
            "the first row could be an edge, or the numbers of nodes and edges: "
            "give --no-header if it is an edge, or --header to skip it"
        )
    return True


def _lists_neighbours(counts: list[str], rows: list[list[str]]) -> bool:
    """Whether row `i` holds node `i`'s neighbours, with weights if `counts` has a third cell."""
    if len({len(row) for row in rows}) > 1 or len(rows[0]) != len(counts):
        return True
    neighbours = [int(cell) for cell in rows[0] if is_count(cell)]
    return all(1 < other <= len(rows) and "1" in rows[other - 1] for other in neighbours)
