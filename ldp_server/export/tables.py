"""Tab-separated tables with a row for each member, safe to open in a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from ldp_common.arrays import Floats, Ints

# A spreadsheet runs a cell that starts with one of =+-@, and strips a leading double quote.
_NEEDS_MARK = re.compile(r"""'*\s*(?:[=@"]|[+-](?!\d+(?:\.\d+)?$))""")


def as_text(cell: str) -> str:
    """With a leading apostrophe if a spreadsheet could take it for a formula."""
    return f"'{cell}" if _NEEDS_MARK.match(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _NEEDS_MARK.match(cell) else cell


def numbers(values: Ints | Floats) -> list[str]:
    form = ".2f" if values.dtype.kind == "f" else "d"
    return [f"{value:{form}}" for value in values.tolist()]


def member_table(names: Sequence[str], *columns: Iterable[str]) -> bytes:
    """A line for each member: its name, then its cell in each column."""
    rows = zip(map(as_text, names), *columns, strict=True)
    return "".join("\t".join(row) + "\n" for row in rows).encode()
