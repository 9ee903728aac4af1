"""Which two columns hold the ends of the edges, and whether they hold one kind of node or two.

Usual headings settle it. Otherwise the values do: the two ends share names, while an id, a time,
a weight or a relation shares none with them, or a few by chance. Doubt is an error.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress, filterfalse, zip_longest
from operator import eq

import numpy as np

from ldp_common import headings as usual
from ldp_common.arrays import Flags
from ldp_common.errors import InputError
from ldp_common.headings import column_key
from simulator.files.table import is_number

Pair = tuple[int, int]
Rows = Sequence[Sequence[str]]

MAX_HEADINGS = 100  # that are compared with the usual ones
MAX_COLUMNS = 30  # that are compared by their values
SAMPLE_SIZES = 1000, 100_000  # A sorted list of a million nodes shares few names in its first rows.
is_date = re.compile(
    r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d|\d\d?:\d\d"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{4}|[A-Z][a-z]{2,8} \d\d?, \d{4})(\D|$)"
).match
is_unix_time = re.compile(r"([6-9]|[12]\d)\d{8}(\d{3}){0,3}(\.\d*)?").fullmatch
_is_fraction = re.compile(r"[-+]?\d*[.,]0*[1-9]\d*").fullmatch


def column_number(column: str | int, headings: Sequence[str], width: int) -> int:
    """The index of a column that the user gave by its heading, or by its number from 1."""
    name = str(column)
    if name.isdecimal() and len(name) < 9 and 1 <= int(name) <= width:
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
    heading: str
    cells: Sequence[str]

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

    def shared(self, other: Column) -> int:
        """How many names are in both. A copy of a column shares none with it."""
        return len(self.names & other.names) * (2 * self.loops(other) < len(self.cells))

    def loops(self, other: Column) -> int:
        return sum(map(eq, self.cells, other.cells))


def columns_of(headings: Sequence[str], rows: Rows) -> list[Column]:
    cells = list(zip_longest(*(row[:MAX_HEADINGS] for row in rows), fillvalue=""))
    cells += [("",) * len(rows)] * (min(len(headings), MAX_HEADINGS) - len(cells))
    return list(map(Column, [*headings, *[""] * len(cells)], cells))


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
        if (ends := _by_values(columns)) == (0, 1) or len(rows) < size:
            break
    if ends or trusted:
        return ends or (0, 1)
    shown = "".join(f"\n  {' | '.join(row)[:150]}" for row in [headings, *rows[:3]] if row)
    if _is_node_table(columns) and all(
        usual.is_class(other.heading) or not other.shared(columns[0]) for other in columns[1:]
    ):
        raise InputError(
            f"this looks like a table of nodes, one to a row, and not of edges:{shown}\n"
            "Give the table of edges. This one can serve as the roster or the labels"
        )
    raise InputError(
        f"it is not clear which columns hold the two ends of an edge:{shown}\n"
        "If two of them do, give their headings or numbers as --columns A,B"
    )


def _by_values(columns: list[Column]) -> Pair | None:
    if len(columns) < 2:
        return 0, 1
    if _is_node_table(columns):
        return None
    indexed = bool(columns[1].heading) and not columns[0].heading  # by pandas or R
    possible = [c for c in range(indexed, len(columns))[:MAX_COLUMNS] if not columns[c].is_measure]
    if len(possible) == 2:
        return possible[0], possible[1]
    if len(possible) < 2:  # Names can look like fractions: 704.0001 is a paper's.
        return (0, 1) if len(columns) == 2 or columns[0].shared(columns[1]) else None
    shared = {(a, b): columns[a].shared(columns[b]) for a, b in combinations(possible, 2)}
    leading = possible[0], possible[1]
    if shared[leading]:
        return _unless_rivalled(columns, possible, shared)
    best, runner_up = sorted(shared, key=shared.__getitem__, reverse=True)[:2]
    linked = 20 * shared[best] >= max(len(columns[column].names) for column in best)
    if linked and shared[best] > 2 * shared[runner_up] and _may_pass_over(columns, best):
        return best
    return leading if _leads([columns[column] for column in possible], linked) else None


def _unless_rivalled(
    columns: list[Column], possible: list[int], shared: dict[Pair, int]
) -> Pair | None:
    """The first two columns, which share names, unless a later one could as well be an end."""
    first, second, third = (columns[column] for column in possible[:3])
    leading, following = (possible[0], possible[1]), (possible[1], possible[2])
    # Row numbers share much with numbered nodes, but then the next two columns share too.
    if _counts_up(first) and shared[following] and 3 * len(third.names) > len(second.names):
        are_few = 2 * len(second.names | third.names) < len(first.cells)
        return following if are_few and len(possible) == 3 else None
    for (a, b), count in shared.items():
        if a in leading and b not in leading and not _counts_up(columns[b]):
            # Small numbers meet by chance, and then in one row too, as the ends seldom do.
            is_cleaner = first.loops(second) > 1 > columns[a].loops(columns[b])
            by_chance = columns[b].is_numeric and not is_cleaner
            if count > shared[leading] * (2 if by_chance else 0.5):
                return None
    return leading


def _counts_up(column: Column) -> bool:
    start = column.cells[0]
    if len(column.cells) < 5 or not start.isdecimal() or len(start) > 18:
        return False
    return all(cell == str(number) for number, cell in enumerate(column.cells, int(start)))


def _may_pass_over(columns: list[Column], pair: Pair) -> bool:
    """Whether the columns before and between a pair have another evident use."""
    tail = columns[pair[0]]

    def is_evident(column: Column) -> bool:
        if column.is_numeric != tail.is_numeric:
            return column.is_numeric or len(column.names) == 1
        is_constant = len(column.names) == 1  # Before a key, it may be the centre of a star.
        is_id = column.is_key and len(column.cells) > 4
        return is_id or all(map(is_unix_time, column.names)) or (is_constant and not tail.is_key)

    between = columns[pair[0] + 1 : pair[1]]
    return all(c.is_measure or is_evident(c) for c in columns[: pair[0]]) and all(
        c.is_measure or not c.is_numeric or not tail.is_numeric for c in between
    )


def _leads(columns: list[Column], others_linked: bool) -> bool:
    """Whether the first two are the ends though they share no name, as in two-mode data."""
    first, second, *others = columns
    if usual.is_people(first.heading) and usual.is_things(second.heading):
        return True
    if not (first.is_numeric or second.is_numeric):
        return all(column.is_numeric or len(column.names) == 1 for column in others)
    if all(map(is_unix_time, first.names)) or not all(column.is_numeric for column in others):
        return False
    return len(first.cells) < 5 or not (first.is_key or others_linked)


def _is_node_table(columns: list[Column]) -> bool:
    """Whether each row opens with a new name, so headed, and no column links to another."""
    key, *others = columns[:MAX_COLUMNS]
    if not (key.is_key and usual.is_names(key.heading)):
        return False
    headings = [column.heading for column in columns]
    if any(map(usual.is_things, headings)) and any(map(usual.is_people, headings)):
        return False
    others = [column for column in others if not column.is_measure]
    by_chance = len(key.names) // 2 if key.is_numeric else 0
    return not any(key.shared(other) > by_chance for other in others) and not any(
        a.shared(b) > 2 for a, b in combinations(others, 2)
    )


def are_two_kinds(headings: Sequence[str], names: Sequence[str], is_end: Flags) -> bool:
    """Whether the ends' columns hold different kinds of node, as `userId` and `movieId` do.

    `is_end` has a row for each of the two columns, which says what names are in it.
    """
    spaces = {found[1] for h in headings if (found := re.search(r"_ID\((.+)\)$", h))}
    if spaces:  # Neo4j's
        return len(spaces) == 2
    shared = [names[node] for node in np.flatnonzero(is_end.all(axis=0))[:100]]
    if not headings:
        doubtful = _are_numbered_apart(names, is_end)
    elif _name_one_kind(*headings):
        return False
    else:
        things, people = (sum(map(test, headings)) for test in (usual.is_things, usual.is_people))
        if things and (things + people == 2 or not shared):
            return True
        are_ids = all(column_key(heading).endswith("id") for heading in headings)
        hinted = things or people or are_ids or _are_numbered_apart(names, is_end)
        doubtful = bool(hinted and shared and all(map(is_number, shared)))
    if doubtful:
        raise InputError(
            f"{min(shared)} is in both columns, which may each be numbered on their own. Give "
            "--two-mode if they hold two kinds of node, or --no-two-mode if they hold one"
        )
    return False


def _name_one_kind(tail: str, head: str) -> bool:
    first, second = (re.sub("s?(id|name|title)?$", "", column_key(h)) for h in (tail, head))
    return (
        first in second
        or second in first
        or bool(named_ends([tail, head]) or named_ends([head, tail]))
        or usual.are_paired(tail, head)
        or (usual.is_people(tail) and usual.is_people(head))
    )


def _are_numbered_apart(names: Sequence[str], is_end: Flags) -> bool:
    """Whether one column holds all the nodes, and the other most of the lowest numbers alone."""
    few, all_ = sorted(is_end, key=np.count_nonzero)
    if not (all_.all() and 10 <= few.sum() < 0.8 * len(names)):
        return False
    if not all(map(str.isdecimal, names)) or max(map(len, names)) > 18:
        return False
    return bool(0.8 * max(map(int, compress(names, few))) <= few.sum())
