"""Tables as CSV and as LaTeX. In both, a user's text stays text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from simulator.report.tables import Cell, Table

LINE, PARAGRAPH = 79, 38  # digits across an article's page, and across a column that wraps

# Only what LaTeX has without any package.
_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    **{character: f"{{{character}}}" for character in "[]*`"},
    **{"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", '"': "''"},
    **{"<": "$<$", ">": "$>$", "|": "$|$"},
    **{"ε": r"$\varepsilon$", "δ": r"$\delta$", "†": r"\dag{}"},
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def rows_as_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return _csv([list(columns), *([row.get(name) for name in columns] for row in rows)])


def table_as_csv(table: Table) -> str:
    """Numbers are exact, in bytes, seconds or hours. Intervals and notes get their own columns."""
    columns: list[list[Any]] = []
    titles = table.header or ["Name", "Value"]
    for title, cells in zip(titles, zip(*table.cells, strict=True), strict=True):
        blank = [cell.text == "-" for cell in cells]
        values = [cell.numbers[0] if cell.numbers else cell.text for cell in cells]
        columns.append([title, *(None if b else v for b, v in zip(blank, values, strict=True))])
        if any(cell.numbers[1:] for cell in cells):
            ends = [cell.numbers[1:] or (None, None) for cell in cells]
            columns += map(list, zip((f"{title} low", f"{title} high"), *ends, strict=True))
        if any(notes := [None if cell.numbers[1:] else cell.note or None for cell in cells]):
            columns.append([f"{title} note", *notes])
    return _csv(zip(*columns, strict=True))


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def _as_text(value: Any) -> Any:
    """Unless it starts with a letter, a spreadsheet may take text for a formula or a number."""
    return f"'{value}" if isinstance(value, str) and not value[:1].isalpha() else value


def table_as_latex(table: Table) -> str:
    r"""A `table` environment for `\input`."""
    lines = [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"]
    lines += [rf"\caption{{{_escaped(f'{table.title}. {table.footnote}'.strip())}}}"]
    cuts = [table.pieces(most) for most in range(len(table.rows[0]), table.keys, -1)]
    fitting = (cut for cut in cuts if all(sum(_widths(piece)) <= LINE for piece in cut))
    for piece in next(fitting, cuts[-1]):
        wrapped = r"p{0.45\linewidth}"
        layout = "".join(wrapped if width == PARAGRAPH else "l" for width in _widths(piece))
        lines += [r"\smallskip", rf"\begin{{tabular}}{{{layout}}}", r"\hline"]
        if piece.header:
            lines += [_latex_row(map(Cell, piece.header)), r"\hline"]
        lines += [*map(_latex_row, piece.cells), r"\hline", r"\end{tabular}\par"]
    return "\n".join([*lines, r"\end{table}", ""])


def _widths(table: Table) -> list[float]:
    """Of each column, in digits, with its padding. A wider one is wrapped."""

    def width(cell: Cell) -> float:
        text, note = (
            sum(0.6 if c in " .,()-il" else 1 for c in part) for part in (cell.text, cell.note)
        )
        return 2 + text + 0.95 * (note and note + 2)

    rows = [*table.cells, *filter(None, [list(map(Cell, table.header))])]
    return [min(max(map(width, cells)), PARAGRAPH) for cells in zip(*rows, strict=True)]


def _latex_row(cells: Iterable[Cell]) -> str:
    def latex(cell: Cell) -> str:
        note = rf" {{\scriptsize({_escaped(cell.note)})}}" if cell.note else ""
        return _escaped(cell.text) + note

    return " & ".join(map(latex, cells)) + r" \\"


def _escaped(text: str) -> str:
    """A character that plain LaTeX cannot set is written as its code point."""

    def escape(character: str) -> str:
        parts = unicodedata.normalize("NFD", character)
        if character in _LATEX or " " <= character <= "~":
            return _LATEX.get(character, character)
        if parts[0].isascii() and parts[1:] in _ACCENTS:
            return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
        return f"(U+{ord(character):04X})"

    escaped = "".join(map(escape, unicodedata.normalize("NFC", text)))
    escaped = re.sub(r"([0-9a-f]{16})(?=[0-9a-f]{16})", r"\1\\allowbreak{}", escaped)  # a hash
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", escaped).replace("--", "-{}-")
