"""Rows of cells from delimited text: the part that edge lists and label files share."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from ldp_common.errors import InputError
from ldp_server.export.edge_lists import NO_VALUE
from simulator.files.storage import lines_of

SAMPLE_ROWS = 200
is_number = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?").fullmatch

_COMMENT = re.compile(r"\n[ \t]*+([#%][^\n]*)")
_QUOTED = re.compile(r'"[^"]*"')
_SPACED_NUMBERS = re.compile(r"\s*\d+ +\d+(\s|$)")
# What may follow the names on a line of spaces: networkx's attributes, or a comment.
_TAIL = re.compile(r" (\{['\"].*|\{\} *|#( .*)?)$", re.MULTILINE)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Text with its comments blanked, so that lines keep their numbers."""

    text: str
    delimiter: str
    comments: list[Row]
    had_attributes: bool

    @classmethod
    def of(cls, text: str) -> Table:
        pieces = _COMMENT.split("\n" + text) if "#" in text or "%" in text else ["\n" + text]
        text = "\n".join(pieces[::2])[1:]
        delimiter = _delimiter(text)
        comments, line = [], 0
        for before, comment in zip(pieces[::2], pieces[1::2], strict=False):
            line += before.count("\n") + 1
            cells = comment.split() if delimiter == " " else comment.split(delimiter)
            comments.append(Row(line, cells))
        had_attributes = delimiter == " " and "{" in text and " {'" in text
        if delimiter == " ":
            text = text.replace("\t", " ")
            if "{" in text or "#" in text:
                text = _TAIL.sub("", text)
        return cls(text, delimiter, comments, had_attributes)

    def rows(self, after: int = 0) -> Iterator[tuple[int, list[str]]]:
        """Each row below line `after` that holds something, less its empty last cells."""
        lines: Iterator[str] = islice(lines_of(self.text), after, None)
        if '"' in self.text:  # A line break within quotes is part of the cell.
            lines = map("{}\n".format, lines)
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

    def sample(self) -> list[Row]:
        first = islice(self.rows(), SAMPLE_ROWS)
        return [Row(line, [cell.strip() for cell in cells]) for line, cells in first]


def _delimiter(text: str) -> str:
    """The first delimiter that most lines hold. Names often have spaces and commas in them."""
    lines = [_QUOTED.sub("q", line) for line in islice(filter(str.strip, lines_of(text)), 50)]

    def most(found: Iterator[object]) -> bool:
        return 2 * sum(map(bool, found)) > len(lines)

    if most(map(_SPACED_NUMBERS.match, lines)) or most(map(_TAIL.search, lines)):
        return " "
    if any(" " in line for line in lines) and all(map(is_number, " ".join(lines).split())):
        return "," if most("," in line for line in lines) else " "
    for delimiter in "\t;,|":
        if most(delimiter in line.strip(" ") for line in lines):
            return delimiter
    return next((mark for mark in "\t;,|" if lines and mark in lines[0]), " ")


def column_key(cell: str) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", cell).casefold()


def has_words_above_numbers(first: Row, rest: list[Row]) -> bool:
    """Whether a row of words tops a column that holds only numbers."""
    body = [cells for _, cells in rest if cells != first.cells]
    names = {cell for cells in body for cell in cells[:2] if cell}
    if any(is_number(cell) or cell in names for cell in first.cells[:2]):
        return False
    for column, word in enumerate(first.cells):
        below = [cells[column] for cells in body if len(cells) > column and cells[column]]
        is_word = any(map(str.isalpha, word)) and not is_number(word)
        if is_word and word.upper() not in NO_VALUE and below and all(map(is_number, below)):
            return True
    return False
