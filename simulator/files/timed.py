"""Edge lists with a time on each row."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ldp_common.arrays import Floats, Ints
from ldp_common.errors import InputError
from simulator.files.layout import Layout, find_layout
from simulator.files.lists import check_comments
from simulator.files.plain import read_plain
from simulator.files.reading import indexed
from simulator.files.storage import blaming, read_bytes, text_of
from simulator.files.table import Table, column_key

_TIME_COLUMNS = {"time", "timestamp", "ts", "date", "datetime", "unixts", "when"}


@dataclass(frozen=True, eq=False)
class Events:
    """Row `i` of `pairs` indexes `names`, and happened at `times[i]`."""

    names: list[str]
    pairs: Ints
    times: Floats


def moment(text: str) -> float:
    """A number as it is, or an ISO date as Unix seconds. A date with no zone is in UTC."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    with suppress(ValueError, OverflowError):
        date = datetime.fromisoformat(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    raise InputError(f"{text[:40]!r} is not a time: give a number, or a date like 2024-03-01")


def read_events(path: Path, header: bool | None = None, time_column: int | None = None) -> Events:
    """`time_column` counts from 1. Without it, the header must name one or there must be three."""
    with blaming(path):
        table = Table.of(text_of(read_bytes(path)))
        if not (sample := table.sample()):
            raise InputError("the file has no rows")
        layout = find_layout(sample, header)
        check_comments(table, layout, sample[layout.titles + bool(layout.header) :])
        column = _time_column(layout, time_column)
        return _plain_events(table, layout, column) or _events_by_row(table, layout, column)


def _plain_events(table: Table, layout: Layout, time_column: int) -> Events | None:
    ends = read_plain(table, layout, layout.columns)
    if ends and (times := read_plain(table, layout, [time_column])):
        texts, rows = times
        with suppress(InputError):  # reading by row names the line
            return Events(*ends, np.array(list(map(moment, texts)))[rows.ravel()])
    return None


def _events_by_row(table: Table, layout: Layout, time_column: int) -> Events:
    columns, times = (*layout.columns, time_column), []

    def ends() -> Iterator[str]:
        after, titles = layout.header or (0, None)
        for line, cells in table.rows(after):
            if cells == titles:  # Files joined end to end repeat their header.
                continue
            values = [cells[column].strip() for column in columns if column < len(cells)]
            if len(values) < 3 or not all(values) or len(cells) > layout.width:
                raise InputError(f"line {line} needs two names and a time, as in the first row")
            try:
                times.append(moment(values.pop()))
            except InputError as error:
                raise InputError(f"line {line}: {error}") from None
            yield from values

    return Events(*indexed(ends()), np.array(times))


def _time_column(layout: Layout, chosen: int | None) -> int:
    others = [column for column in range(layout.width) if column not in layout.columns]
    if chosen is not None:
        if chosen - 1 not in others:
            raise InputError(f"column {chosen} holds names, or is not among the {layout.width}")
        return chosen - 1
    if not others:
        raise InputError("the rows have no times: each needs two names and a time")
    if layout.header:
        titles = layout.header.cells
        others = [c for c in others if column_key(titles[c]) in _TIME_COLUMNS] or others
    if len(others) > 1:
        raise InputError(f"there are {layout.width} columns; say which has the time: --time-column")
    return others[0]
