"""Which two columns hold the ends of the edges.

Usual headings settle it. Otherwise the values do: the two ends share names, while an id, a time,
a weight or a relation shares none with them, or a few by chance. Doubt is an error.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, count, filterfalse, takewhile, zip_longest
from operator import eq

from ldp_common import headings as usual
from ldp_common.errors import InputError
from ldp_common.headings import column_key
from simulator.files.table import is_count, is_number

Pair = tuple[int, int]
Rows = Sequence[Sequence[str]]

MAX_HEADINGS = 100  # that are compared with the usual ones
MAX_COLUMNS = 30  # that are compared by their values
SAMPLE_SIZES = 1000, 100_000  # A sorted list of a million nodes shares few names in its first rows.
NODE_TABLE = (
    "this looks like a table of nodes, one to a row, and not of edges. "
    "It can serve as the roster or the labels"
)
is_date = re.compile(
    r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d|\d\d?:\d\d"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{4}|[A-Z][a-z]{2,8} \d\d?, \d{4})(\D|$)"
).match
_is_unix_time = re.compile(r"([6-9]|[12]\d)\d{8}(\d{3}){0,3}(\.\d*)?").fullmatch
# What pandas, R and Parquet put above the names of the rows.
is_index = re.compile(r"|index|Unnamed: [\d.]+|(__index_)?level_0_*").fullmatch
_is_fraction = re.compile(r"[-+]?\d*[.,]0*[1-9]\d*").fullmatch


def column_number(column: str | int, headings: Sequence[str], width: int) -> int:
    """The index of a column that the user gave by its heading, or by its number from 1."""
    name = str(column)
    if is_count(name) and 1 <= int(name) <= width:
        return int(name) - 1
    for spelt in str, column_key:
        if spelt(name) in (known := list(map(spelt, headings))):
            return known.index(spelt(name))
    choices = f", or one of {', '.join(filter(None, headings[:MAX_COLUMNS]))}" * bool(headings)
    raise InputError(f"there is no column {name!r}: give a number from 1 to {width}{choices}")


def named_ends(headings: Sequence[str]) -> list[Pair]:
    """Pairs of columns with usual headings, best first. A bare `id` is the row's own."""
    keys = list(map(column_key, headings[:MAX_HEADINGS]))
    # `friend1, friend2, friend3` are a series and not a pair.
    columns = [c for c, key in enumerate(keys) if not (key and f"{key[:-1]}3" in keys)]
    tails = [c for c in columns if usual.is_tail(keys[c])]
    tails += [c for c in columns if usual.is_names(keys[c]) and keys[c] != "id"]
    heads = [c for c in columns if usual.is_head(keys[c])]
    return [(tail, head) for head in heads for tail in tails if tail != head]


@dataclass(frozen=True, eq=False)
class Column:
    number: int
    heading: str
    cells: Sequence[str]

    @property
    def title(self) -> str:
        return repr(self.heading or self.number + 1)

    @cached_property
    def names(self) -> set[str]:
        return set(self.cells) - {""}

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.names))

    @property
    def is_key(self) -> bool:
        return len(self.names) == len(self.cells) > 2

    @cached_property
    def is_dates(self) -> bool:
        worded = filterfalse(is_number, self.names)  # Some dates may be written as numbers.
        return not self.is_numeric and all(map(is_date, worded))

    @property
    def is_unix_times(self) -> bool:
        return all(map(_is_unix_time, self.names))

    @cached_property
    def is_measure(self) -> bool:
        """Whether it plainly holds something other than names."""
        return (
            usual.is_amount(self.heading)
            or usual.is_time(self.heading)
            or self.is_dates
            or (self.is_numeric and any(map(_is_fraction, self.names)))
            or 2 * self.cells.count("") > len(self.cells)
        )

    @cached_property
    def counts_rows(self) -> bool:
        """Whether it holds consecutive numbers, each once and in any order."""
        numbers = list(map(int, filter(is_count, self.names)))
        return 4 < len(numbers) == len(self.cells) == max(numbers) - min(numbers) + 1

    def shared(self, other: Column) -> int:
        """How many names are in both. A copy of a column shares none with it."""
        return len(self.names & other.names) * (2 * self.loops(other) < len(self.cells))

    def loops(self, other: Column) -> int:
        return sum(map(eq, self.cells, other.cells, strict=False))


def columns_of(headings: Sequence[str], rows: Rows) -> list[Column]:
    cells = list(zip_longest(*(row[:MAX_HEADINGS] for row in rows), fillvalue=""))
    cells += [("",) * len(rows)] * (min(len(headings), MAX_HEADINGS) - len(cells))
    return list(map(Column, count(), [*headings, *[""] * len(cells)], cells))


def only(guesses: list[list[Column]], among: list[Column], what: str, option: str) -> Column:
    """The first guess that is a single column."""
    for guess in guesses:
        if len(guess) == 1:
            return guess[0]
    titles = ", ".join(column.heading or str(column.number + 1) for column in among)
    raise InputError(
        f"it is not clear which column, if any, holds {what} ({titles}); give {option}"
    )


def find_ends(
    headings: Sequence[str],
    width: int,
    first_rows: Callable[[int], Rows],
    chosen: Sequence[str | int] | None = None,
    *,
    trusted: bool = False,
) -> Pair:
    """The tail's column and the head's. If the table is `trusted`, doubt means the first two."""
    if chosen is not None:
        numbers = [column_number(column, headings, width) for column in chosen]
        if len(numbers) != 2 or numbers[0] == numbers[1]:
            raise InputError("--columns takes two different columns, as in --columns 2,3")
        return numbers[0], numbers[1]
    if width < 3 and not headings:
        return 0, 1
    for size in SAMPLE_SIZES:
        rows = first_rows(size)
        columns = columns_of(headings, rows)
        if named := [(a, b) for a, b in named_ends(headings) if not columns[a].is_dates]:
            return next(((a, b) for a, b in named if columns[a].shared(columns[b])), named[0])
        if width < 3 or len(columns) < 3:
            return 0, 1
        indexes = sum(1 for _ in takewhile(is_index, headings)) if any(headings[-2:-1]) else 0
        possible = [column for column in columns[indexes:MAX_COLUMNS] if not column.is_measure]
        if len(possible) < 2:  # Names can look like fractions: 704.0001 is a paper's.
            possible = columns[:2] if columns[0].shared(columns[1]) else []
        ends = [column.number for column in _by_values(possible)]
        if ends == [0, 1] or len(rows) < size:
            break
    if ends or trusted:
        return (ends[0], ends[1]) if ends else (0, 1)
    shown = "".join(f"\n  {' | '.join(row)[:150]}" for row in [headings, *rows[:3]] if row)
    keys = [column for column in columns[:2] if column.is_key and usual.is_names(column.heading)]
    others = [column for column in possible if not column.counts_rows]
    linked = any(a.shared(b) > 2 for a, b in combinations(others, 2))
    if keys and not (linked and all(key.is_numeric for key in keys)):
        raise InputError(f"{NODE_TABLE}:{shown}")
    raise InputError(
        f"it is not clear which columns hold the two ends of an edge:{shown}\n"
        "If two of them do, give their headings or numbers as --columns A,B"
    )


def _by_values(columns: list[Column]) -> Sequence[Column]:
    """Of the columns that might hold names, the two ends, or none if that is not clear."""
    if len(columns) < 3:
        return columns
    first, second, third = columns[:3]
    rows = len(first.cells)
    if first.counts_rows and _could_be_ends(second, third):
        # The first numbers the rows, unless these are too few for that, as in a tree.
        recur = 3 * len(second.names | third.names) < 2 * rows or not second.is_numeric
        are_ends = recur and second.shared(third) and 20 * second.loops(third) < rows
        return _by_values(columns[1:]) if are_ends else ()
    if first.shared(second):
        return () if any(_rivals(other, first, second) for other in columns[2:]) else columns[:2]
    shared = {(a, b): a.shared(b) for a, b in combinations(columns, 2)}
    best, runner_up = sorted(shared, key=shared.__getitem__, reverse=True)[:2]
    linked = 20 * shared[best] >= max(len(column.names) for column in best)
    passed = (c for c in columns[: columns.index(best[1])] if c is not best[0])
    if linked and shared[best] > 2 * shared[runner_up] and all(_no_end(c, best[0]) for c in passed):
        return best
    # The first two may be the ends though they share no name, as in two-mode data.
    if usual.is_people(first.heading) and usual.is_things(second.heading):
        return first, second
    are_alone = all(column.is_numeric or len(column.names) == 1 for column in columns[2:])
    are_alike = first.is_numeric == second.is_numeric and not first.is_unix_times
    in_doubt = first.is_numeric and rows > 4 and (linked or first.is_key)
    return columns[:2] if are_alone and are_alike and not in_doubt else ()


def _could_be_ends(tail: Column, head: Column) -> bool:
    """A weight has far fewer values than the column before it."""
    if tail.shared(head):
        return 3 * len(head.names) > len(tail.names)
    are_numbers = tail.is_numeric and head.is_numeric and not head.is_unix_times
    return are_numbers and len(head.names) > len(tail.names)


def _rivals(other: Column, first: Column, second: Column) -> bool:
    """Whether a later column could as well be an end as one of the first two."""
    for end in first, second:
        # Small numbers meet by chance, and then in one row too, as the ends seldom do.
        is_cleaner = first.loops(second) > 1 > end.loops(other)
        by_chance = other.is_numeric and not is_cleaner and len(other.names) < 4 * len(first.names)
        if end.shared(other) > first.shared(second) * (2 if by_chance else 0.5):
            return not other.counts_rows
    return False


def _no_end(column: Column, tail: Column) -> bool:
    """Whether a column before or between the likely ends has another evident use."""
    is_constant = len(column.names) == 1  # Before a key, it may be the centre of a star.
    if column.number > tail.number:  # a relation or an attribute
        return not (column.is_numeric and tail.is_numeric) and (is_constant or not tail.counts_rows)
    if column.is_numeric != tail.is_numeric:
        return column.is_numeric or is_constant
    is_id = column.is_key and len(column.cells) > 4
    return is_id or column.is_unix_times or (is_constant and not tail.is_key)
