"""Tab-separated tables with a row for each member, safe to open in a spreadsheet."""

from collections.abc import Iterable, Sequence

from ldp_common.arrays import Floats, Ints
from ldp_common.files import as_cell


def numbers(values: Ints | Floats) -> list[str]:
    form = ".2f" if values.dtype.kind == "f" else "d"
    return [f"{value:{form}}" for value in values.tolist()]


def member_table(names: Sequence[str], *columns: Iterable[str]) -> bytes:
    """A line for each member: its name, then its cell in each column."""
    rows = zip(map(as_cell, names), *columns, strict=True)
    return "".join("\t".join(row) + "\n" for row in rows).encode()
