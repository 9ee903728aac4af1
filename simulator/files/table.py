"""Rows of cells, from delimited text, a workbook or Parquet."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.compute as pc
lazy from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from simulator.files.reading import indexed
from simulator.files.sheets import is_table, parquet_text, sheet_text
from simulator.files.storage import Document, lines_of

SAMPLE_ROWS = 200
LARGE_TEXT = 1 << 19  # Below this, importing Arrow takes longer than it saves.
is_number = re.compile(r"[-+]?(\d++([.,]\d*+)?|\.\d++)([eE][-+]?\d++)?").fullmatch
is_count = re.compile(r"\d{1,18}").fullmatch

_COMMENT = re.compile(r"\n[ \t]*+([#%][^\n]*)")
_RULE = re.compile(r"(?m)^(?=.*---)[-+|: ]++$")  # below a header in Markdown or from psql
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"\s*\d+ +\d+(\s|$)")
_ARROW = re.compile(r"<?-{1,2}>|→|(?<= )--(?= )")
_WEIGHTED_ARROW = re.compile(r"^\S+ +[<>-]+ +\S+ +[-.\d]+$")
# What may follow the names on a line of spaces: networkx's attributes, or a comment.
_TAIL = re.compile(r" (\{['\"].*|\{\} *|#( .*)?)$", re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Text with its comments blanked, so that lines keep their numbers."""

    text: str
    delimiter: str = ","
    comments: Sequence[Row] = ()
    attributes: str = ""  # the first of networkx's dictionaries, which are cut off the rows
    has_header: bool | None = None

    @classmethod
    def read(cls, document: Document, sheet_titles: str) -> Table:
        if not is_table(document):
            return cls.of(document.text)
        if document.members:
            return cls(sheet_text(document, sheet_titles))
        return cls(parquet_text(document), has_header=True)

    @classmethod
    def of(cls, text: str) -> Table:
        if "\ufeff" in text:  # Joined files keep their byte-order marks.
            text = text.replace("\n\ufeff", "\n")
        if rule := _RULE.search(text, 0, 10_000):
            text = text.replace(f"\n{rule[0]}\n", "\n\n")
        pieces = [text]
        if "#" in text or "%" in text:
            pieces = _COMMENT.split("\n" + text)
            text = "\n".join(pieces[::2])[1:]
        if (delimiter := _delimiter(text)) == "->":
            text, delimiter = _ARROW.sub("\t", text.replace("\t", " ")), "\t"
        elif re.match(r"\d+(::[\d.]+){2,}\n", text):  # MovieLens
            text, delimiter = text.replace("::", "\t"), "\t"
        lines = accumulate(before.count("\n") + 1 for before in pieces[:-1:2])
        cells = (comment.split(None if delimiter == " " else delimiter) for comment in pieces[1::2])
        attributes = None
        if delimiter == " ":
            text = text.replace("\t", " ")
            if "{" in text or "#" in text:
                attributes = re.search(r" \{['\"]", text) or re.search(r" \{\}", text)
                text = _TAIL.sub("", text)
        return cls(
            text,
            delimiter,
            [*map(Row, lines, cells, strict=False)],
            attributes[0][1:] if attributes else "",
        )

    def rows(self, after: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row below line `after` that holds something, less its empty last cells."""
        lines: Iterator[str] = islice(lines_of(self.text), after, None)
        if '"' in self.text:  # A line break within quotes is part of the cell.
            lines = (line.rstrip(" ") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = after + 1
        try:
            for cells in reader:
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield line, cells
                line = after + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"line {line} has a misplaced quote or an overlong cell ({error})"
            ) from None

    def sample(self, size: int = SAMPLE_ROWS, after: int = 0) -> list[Row]:
        first = islice(self.rows(after), size)
        return [Row(line, [cell.strip() for cell in cells]) for line, cells in first]

    def encoded(
        self, after: int, width: int, columns: Sequence[int]
    ) -> tuple[list[str], Ints] | None:
        """The distinct texts in `columns` below line `after`, and each row as indices to them.

        This is the fast way, by Arrow. It gives None for a small table, and for one with a ragged
        row, an empty cell or a quote that `rows` might read otherwise.
        """
        if len(self.text) < LARGE_TEXT:
            return None

        body = self.text.split("\n", after)[-1].encode()
        titles = list(map(str, range(width)))
        chosen = [titles[column] for column in columns]
        try:
            table = read_csv(
                pa.BufferReader(body),
                ReadOptions(use_threads=False, column_names=titles),
                ParseOptions(delimiter=self.delimiter),
                ConvertOptions(
                    include_columns=chosen, column_types=dict.fromkeys(chosen, "string")
                ),
            )
        except pa.ArrowInvalid:
            return None
        if not len(table) or (b'"' in body and len(table) != _filled_lines(body)):
            return None
        texts, codes = _dictionary(pa.chunked_array([c for x in table.columns for c in x.chunks]))
        if texts != (trimmed := list(map(str.strip, texts))):
            texts, places = indexed(trimmed)
            codes = places[codes]
        if not all(texts) or '"' in "".join(texts):
            return None
        return texts, codes.reshape(len(columns), -1).T


def _filled_lines(text: bytes) -> int:
    return re.sub(rb"\n\n+", b"\n", text).strip(b"\n").count(b"\n") + 1


def _dictionary(cells: Any) -> tuple[list[str], Ints]:
    """The distinct texts, by length and then text, which saves `simplify` its sort.

    Arrow's own `to_numpy` would import pandas, if it is installed.
    """
    sizes = pc.binary_length(cells)
    if pc.max(sizes).as_py() < 10 and pc.all(pc.ascii_is_decimal(cells)).as_py():
        # Small whole numbers index an array, which is three times as fast as hashing them.
        numbers: Any = np.from_dlpack(cells.cast("int32").combine_chunks())
        if numbers.max() < 4 * len(numbers):
            counts = np.bincount(numbers)
            texts = list(map(str, np.flatnonzero(counts).tolist()))
            digits = np.fromiter(map(len, texts), np.int64) @ counts[counts > 0]
            if digits == pc.sum(sizes).as_py():  # or else some number has leading zeros
                return texts, (np.cumsum(counts > 0, dtype=np.int32) - 1)[numbers]
    encoded = cells.dictionary_encode().combine_chunks()
    order = pc.sort_indices(encoded.dictionary)
    order = order.take(pc.sort_indices(pc.utf8_length(encoded.dictionary).take(order)))
    ranks = np.argsort(np.from_dlpack(order)).astype(np.int32)
    codes: Any = np.from_dlpack(encoded.indices)
    return encoded.dictionary.take(order).to_pylist(), ranks[codes]


def _delimiter(text: str) -> str:
    """The first delimiter that most lines hold. Names often have spaces and commas in them."""
    first = islice(filter(str.strip, lines_of(text)), 50)
    lines = [_QUOTED.sub("q", line[:10_000]) for line in first]

    def most(found: Iterator[object]) -> bool:
        return 2 * sum(map(bool, found)) > len(lines)

    if most(map(_SPACED_NUMBERS.match, lines)) or most(map(_TAIL.search, lines)):
        return " "
    if any(" " in line for line in lines) and all(map(is_number, " ".join(lines).split())):
        return "," if most("," in line for line in lines) else " "
    for delimiter in "\t;,|":
        if most(delimiter in line.strip(" ") for line in lines):
            return delimiter
    if most(map(_ARROW.search, lines)) and not most(map(_WEIGHTED_ARROW.search, lines)):
        return "->"
    return next((mark for mark in "\t;,|" if lines and mark in lines[0]), " ")
