"""Text files as people save them, lists of names, and files that must be private and whole."""

import codecs
import csv
import io
import json
import os
import re
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import webencodings

from ldp_common.errors import InputError
from ldp_common.headings import is_names

MIB = 1 << 20
MAX_BYTES = 2000 * MIB
MAX_LINE_BYTES = 64 * MIB
MAX_TITLE_ROWS = 10
CONTROL_CHARACTER = re.compile("[\0-\x1f\x7f-\x9f\u2028\u2029]")
_NOT_TEXT = re.compile(r"""['\s]*+(?:["=@]|[-+](?!\d*+\.?\d*+$))""")


def read_limited(
    stream: IO[bytes] | io.BufferedIOBase, limit: Callable[[], int] = lambda: MAX_BYTES
) -> bytes:
    """All of a stream, unless what has been read passes `limit()` bytes or a line is too long."""
    whole, line_start, has_lines = io.BytesIO(), 0, True
    while block := stream.read(MIB):
        if not whole.tell():  # XML, JSON and archives may be one line of any length.
            has_lines = not re.match(rb"(?:\xef\xbb\xbf)?(?:[<{\[]|PK\x03|PAR1|\x93NUMPY)", block)
        if (line_end := max(block.rfind(b"\n"), block.rfind(b"\r"))) >= 0:
            line_start = whole.tell() + line_end
        whole.write(block)
        if whole.tell() > limit():
            raise InputError(f"it unpacks to more than the limit of {limit() // MIB:,} MiB")
        if has_lines and whole.tell() - line_start > MAX_LINE_BYTES:
            raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES // MIB} MiB")
    return whole.getvalue()


def text_of(data: bytes, encoding: str | None = None) -> str:
    """Text with line feeds. A byte-order mark gives its encoding, else `encoding`, else UTF-8."""
    name = encoding or "UTF-8"
    advice = "save the file as UTF-8, or give its --encoding, such as cp1252 or utf-16-le"
    try:
        "".encode(name)  # refuses codecs that are not for text
        text, _ = webencodings.decode(
            data, webencodings.Encoding(name, codecs.lookup(name)), "strict"
        )
    except LookupError:
        raise InputError(f"no encoding is called {name!r}") from None
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(f"line {line} is not {name} text; {advice}") from None
    if "\0" in text:
        raise InputError(f"it holds null characters, so it is not {name} text; {advice}")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_cell(text: str) -> str:
    """`text`, with a `'` in front if a spreadsheet would take it for a formula or a quotation."""
    return f"'{text}" if _NOT_TEXT.match(text) else text


def from_cell(cell: str) -> str:
    """The inverse of `as_cell`."""
    return cell[1:] if cell[:1] == "'" and _NOT_TEXT.match(cell) else cell


def read_names(path: Path, encoding: str | None = None) -> list[str]:
    """The names in a file, as `names_in` finds them."""
    try:
        with path.open("rb") as stream:
            return names_in(text_of(read_limited(stream), encoding))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def names_in(text: str, is_known: Callable[[str], bool] = lambda name: False) -> list[str]:
    """Names one to a line, or between commas, or in a JSON list, or in a table with a header.

    Of several columns headed as names, the one with the most known names is taken. The list may
    be private, so no error quotes it.
    """
    text = text.replace("\ufeff", "")  # Joined files keep their byte-order marks.
    text = re.sub(r"(?m)^(?:# |// |```|sep=).*", "", text).strip(" \n")
    rows = _json_rows(text) if re.match(r"""[\[{]\s*+["'{\d\]-]""", text) else _text_rows(text)
    columns = _name_columns(rows)
    if columns:
        known = [sum(map(is_known, set(column))) for column in columns]
        names, *rivals = (c for c, n in zip(columns, known, strict=True) if n == max(known))
        # One more edge could break the tie, and so decide which names a release holds.
        if max(known) and any(set(rival) != set(names) for rival in rivals):
            raise InputError("several of its columns could hold the members; keep only one")
    elif len(rows) > 1 and len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
        raise InputError(
            "it has several columns, and no header that says which holds the names. Head that "
            "column `name`, or write one name a line, in quotes if it holds a comma"
        )
    else:
        names = [name for row in rows for name in row]
    if CONTROL_CHARACTER.search("".join(names)):
        raise InputError("a name holds a tab or another control character")
    return [from_cell(name) for name in names if name]


def _text_rows(text: str) -> list[list[str]]:
    lines = [line.strip(" ") for line in text.split("\n") if line.strip()]
    delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in lines[:100]))
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        rows = list(map(_trimmed, reader))
    except csv.Error:
        raise InputError("it has an unclosed quote or an overlong name") from None
    if len(rows) != len(lines):
        raise InputError("a quote is not closed on its line")
    # A separator belongs to a name if few lines have one, or if it reads as in `Lee, Ann`.
    split = (line for line, row in zip(lines, rows, strict=True) if len(row) > 1)
    lists = sum(not re.fullmatch(r'[^,"]+, [^,"]+(, [JS]r\.?)?', line) for line in split)
    if 2 * lists < len(lines) and len(_header(rows)) < 2:
        rows = [[line] if len(row) > 1 else row for line, row in zip(lines, rows, strict=True)]
    return [row for row in rows if row]


def _trimmed(cells: Iterable[str]) -> list[str]:
    row = [cell.strip() for cell in cells]
    while row and not row[-1]:
        row.pop()
    return row


def _json_rows(text: str) -> list[list[str]]:
    try:
        items: Any = json.loads(text, parse_int=str)
    except ValueError, RecursionError:
        raise InputError("it starts like JSON but is not valid JSON") from None
    if isinstance(items, dict):
        lists = [value for value in items.values() if isinstance(value, list)]
        items = lists[0] if len(lists) == 1 else [None]
    if all(isinstance(item, str) for item in items):
        return [["name"], *([item.strip()] for item in items)]
    if all(isinstance(item, dict) for item in items):
        keys = [key for key in items[0] if all(isinstance(item.get(key), str) for item in items)]
        if _header([keys]):
            return [keys, *([item[key].strip() for key in keys] for item in items)]
    raise InputError("JSON must hold one list of names, or of objects that have a `name`")


def _header(rows: list[list[str]]) -> list[str]:
    """The row with a heading for names, if only titles are above it."""
    above_numbers = len(rows) > 3 and all(len(row) == 1 and row[0].isdecimal() for row in rows[1:])
    if above_numbers and len(rows[0]) == 1 and not re.search(r"\d", rows[0][0]):
        return rows[0]
    below_word = False  # which is a title only above a wider row
    for row in filter(None, rows[: MAX_TITLE_ROWS + 1]):
        if any(map(is_names, row)) and (len(row) > 1 or not below_word):
            return row
        if len(row) > 1 and all(row):
            break
        below_word |= " " not in row[-1]
    return []


def _name_columns(rows: list[list[str]]) -> list[list[str]]:
    header = _header(rows)
    if not header or (len(rows) == 1 and len(header) > 1):
        return []
    body = [row for row in rows[rows.index(header) :] if row != header]
    if any(len(row) > len(header) > 1 for row in body):
        raise InputError("a row has more cells than the header; quote names that hold a comma")
    if len(header) == 1:
        return [[name for row in body for name in row]]
    return [
        [row[column] for row in body if column < len(row)]
        for column, heading in enumerate(header)
        if is_names(heading)
    ]


def spelling(name: str) -> str:
    """The same for two names that differ only in how their accents are encoded."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """The same for two names that differ only in case, spacing or how accents are encoded."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_finder(roster: Sequence[str]) -> Callable[[str], int | None]:
    """Gives a name's place in `roster`. A `folded` name finds its member if it fits only one."""
    places: dict[str, int | None] = {}
    for place, name in enumerate(map(folded, roster)):
        places[name] = None if name in places else place
    return (places | {spelling(name): place for place, name in enumerate(roster)}).get


@dataclass(frozen=True)
class Match:
    """`places` ascend. `respelt` counts the names that matched only in another case or spacing."""

    places: list[int]
    respelt: int
    unmatched: list[str]

    def summary(self) -> str:
        """For the list's owner. It quotes no name."""
        matched, total = len(self.places), len(self.places) + len(self.unmatched)
        why = f" ({self.respelt:,} only by ignoring case or spacing)" * bool(self.respelt)
        return f"{matched:,} of {total:,} name{'s' * (total != 1)} matched a member{why}."


def match_names(names: Iterable[str], place_of: Callable[[str], int | None]) -> Match:
    """Find names in a roster, forgiving case and spacing.

    The aggregator chooses the roster. So a name has at most one place, or one contact would move
    two counts, and it takes the same lookups whether or not it is found.
    """
    exact: set[int] = set()
    respelt: set[int] = set()
    unmatched = []
    for name in dict.fromkeys(names):
        tidy = " ".join(name.split())
        spellings = name, tidy, tidy.lower(), tidy.title(), tidy.upper(), folded(name)
        places = [place_of(attempt) for attempt in dict.fromkeys(map(spelling, spellings))]
        if found := [place for place in places if place is not None]:
            (respelt if places[0] is None else exact).add(found[0])
        else:
            unmatched.append(name)
    return Match(sorted(exact | respelt), len(respelt - exact), unmatched)


def write_atomically(path: Path, data: bytes, replace: bool = True) -> None:
    """Only the owner can read the file, and it is on disk when this returns."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".unfinished-")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        if replace:
            draft.replace(path)
        else:
            _publish_new(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _publish_new(draft: Path, path: Path) -> None:
    """Raises `FileExistsError` rather than replace a file."""
    try:
        os.link(draft, path)
    except OSError:  # FAT has no hard links, so the name is claimed first and filled after.
        path.touch(0o600, exist_ok=False)
        draft.replace(path)
