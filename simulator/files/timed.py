"""Edge lists with a time on each row."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ldp_common import headings as usual
from ldp_common.arrays import Flags, Floats, Ints
from ldp_common.errors import InputError
from simulator.files.columns import Column, Pair, column_number, columns_of, only
from simulator.files.layout import Layout
from simulator.files.lists import EDGE_SHEETS, read_columns, read_ends
from simulator.files.reading import Hints, look_alikes
from simulator.files.storage import Document, Readable, blaming
from simulator.files.table import Table

# Unix seconds from 1989 to 2065. A number in this range, or 1,000 times it and so on, is a date.
_UNIX_RANGE = 6e8, 3e9
_DIGIT_DATE = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")  # 20240210, 202402100930
# Not 01/02/2024, whose day and month change places from country to country.
_OTHER_DATES = [
    day + time
    for day in ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
    for time in ("", " %H:%M:%S", " %H:%M")
]


@dataclass(frozen=True, eq=False)
class Times:
    """`numbers` are as written, with a written date as Unix seconds.

    `seconds` has the Unix seconds of each time that can be taken for a date, and NaN for the rest.
    """

    numbers: Floats
    seconds: Floats
    written_as_date: Flags

    @classmethod
    def of(cls, texts: Sequence[str]) -> Times:
        numbers = np.fromiter(map(_number, texts), float, len(texts))
        dated = ~np.isfinite(numbers)
        numbers[dated] = [_date(texts[row]) for row in np.flatnonzero(dated).tolist()]
        seconds = np.where(dated, numbers, np.nan)
        for per_second in 1, 1e3, 1e6, 1e9:
            scaled = numbers / per_second
            fits = ~dated & (_UNIX_RANGE[0] <= scaled) & (scaled < _UNIX_RANGE[1])
            seconds[fits] = scaled[fits]
        for row in np.flatnonzero(np.isnan(seconds) & (numbers > 1.9e7)).tolist():
            if _DIGIT_DATE.fullmatch(text := texts[row]):
                with suppress(InputError):
                    seconds[row] = _date(f"{text[:8]}T{text[8:] or '00'}")
        return cls(numbers, seconds, dated)

    def take(self, rows: Ints) -> Times:
        return Times(self.numbers[rows], self.seconds[rows], self.written_as_date[rows])


@dataclass(frozen=True, eq=False)
class Events:
    """Row `i` of `pairs` indexes `names`, and happened at time `i`."""

    names: Sequence[str]
    pairs: Ints
    times: Times
    notes: Sequence[str] = ()


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _date(text: str) -> float:
    """Unix seconds. A date with no zone is in UTC."""
    iso = text
    if parts := re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?: (?=\d:)()|(?!\d))", text):
        pad = " 0" * (parts[4] is not None)
        iso = f"{parts[1]}-{parts[2]:0>2}-{parts[3]:0>2}{pad}{text[parts.end() :]}"
    with suppress(ValueError, OverflowError):
        date = datetime.fromisoformat(iso.removesuffix(" UTC"))
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    for form in _OTHER_DATES:
        with suppress(ValueError):
            return (
                datetime.strptime(re.sub("[-, ]+", " ", text), form).replace(tzinfo=UTC).timestamp()
            )
    raise InputError(f"{text[:40]!r} is not a time: give a number, or a date like 2024-03-01")


def read_events(
    source: Readable,
    header: bool | None = None,
    time_column: str | int | None = None,
    columns: Sequence[str | int] | None = None,
    encoding: str | None = None,
) -> Events:
    """Columns are given by heading or by number from 1, and are worked out if they are None."""
    with blaming(source):
        table = Table.read(Document.read(source, encoding), EDGE_SHEETS)
        layout, ends, names, pairs = read_ends(table, Hints(header, columns), time_column)
        column = _time_column(layout, ends, time_column)
        texts, rows = read_columns(layout, [column])
        try:
            times = Times.of(texts).take(rows.ravel())
        except InputError:
            for line, cells in layout.rows():
                with blaming(f"line {line}"):
                    Times.of([cells[column].strip()])
            raise
    tail, head, time = map(layout.title, (*ends, column))
    note = f"Read the contacts from columns {tail} and {head}, and their times from {time}."
    return Events(names, pairs, times, [note, *look_alikes(names)])


def _time_column(layout: Layout, ends: Pair, chosen: str | int | None) -> int:
    if chosen is not None:
        if (column := column_number(chosen, layout.headings, layout.width)) in ends:
            raise InputError(f"column {chosen} holds names, not times")
        return column
    others = [c for c in columns_of(layout.headings, layout.sample()) if c.number not in ends]
    if not others:
        raise InputError("the rows have no times: each needs two names and a time")
    named = [column for column in others if usual.is_time(column.heading)]
    guesses = [named, list(filter(_holds_dates, others)), [] if layout.headings else others]
    return only(guesses, others, "the time", "--time-column").number


def _holds_dates(column: Column) -> bool:
    dated = column.is_dates or column.is_unix_times or all(map(_DIGIT_DATE.fullmatch, column.names))
    return dated and not usual.is_amount(column.heading)
