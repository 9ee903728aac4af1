"""Tables and numbers as plain text, which the terminal, the page and the files each lay out."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from simulator.experiments.findings import MeanInterval

type Format = Callable[[float], str]

MOST_COLUMNS = 8  # what fits across A4


class Cell(NamedTuple):
    """`numbers` is what a CSV file gets: the exact value, then any interval's two ends."""

    text: str
    note: str = ""
    numbers: tuple[float, ...] = ()


@dataclass(frozen=True)
class Table:
    """The first `keys` cells of each row name it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    footnote: str = ""
    name: str = "table"
    keys: int = 1

    @property
    def stem(self) -> str:
        """Of its files. The prefix keeps them apart from the user's own."""
        return f"ldp-{self.name}"

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]

    def pieces(self, most_columns: int = MOST_COLUMNS) -> list[Table]:
        """The table cut into parts that each fit across a page, and each name the rows."""
        width = most_columns - self.keys
        return [
            Table(
                self.title,
                [*self.header[: self.keys], *self.header[start : start + width]],
                [[*row[: self.keys], *row[start : start + width]] for row in self.rows],
            )
            for start in range(self.keys, len(self.rows[0]), width)
        ]


def score(value: float) -> str:
    return f"{value:z.3f}" if abs(value) < 100 else f"{value:,.0f}"


def amount(value: float) -> str:
    """Three significant digits, or the whole number."""
    return f"{value:.3g}" if abs(value) < 100 else f"{value:,.0f}"


def loss(epsilon: float) -> str:
    """To three digits, rounded up so that a loss is never understated."""
    return f"{float(Context(3, ROUND_CEILING).create_decimal(f'{epsilon:.9g}')):g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def seconds(value: float) -> str:
    return f"{amount(value)} s"


def hours(value: float) -> str:
    return f"{amount(value)} h"


def size(count: float) -> str:
    for unit, scale in [("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3)]:
        if count >= 0.9995 * scale:
            return f"{amount(count / scale)} {unit}"
    return f"{count:.0f} B"


def number_cell(value: float | None, form: Format = score, note: str = "") -> Cell:
    return Cell("-") if value is None else Cell(form(value), note, (value,))


def estimate_cell(estimate: MeanInterval | None, form: Format = score) -> Cell:
    """A mean with its interval."""
    if estimate is None or estimate.interval is None:
        return number_cell(estimate.mean if estimate else None, form)
    low, high = estimate.interval
    if form is score:  # rounded outward, so that a narrow interval never prints as a point
        low, high = math.floor(low * 1000) / 1000, math.ceil(high * 1000) / 1000
    note = f"{form(low)} to {form(high)}" if form(low) != form(high) else ""
    return Cell(form(estimate.mean), note, (estimate.mean, *estimate.interval))


def inline(cell: Cell) -> str:
    return f"{cell.text} ({cell.note})" if cell.note else cell.text


def in_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def graph_line(original: Mapping[str, Any]) -> str:
    return f"{original['name']}: {original['nodes']:,} nodes, {original['edges']:,} edges."


def provenance(record: Mapping[str, Any]) -> Table:
    """From a run's result or an experiment's manifest."""
    original = record["original"]
    facts = {name.replace("_", " "): value for name, value in record["settings"].items()}
    if not (facts.get("sizes") and facts.get("mean degree")):  # else it is one of many generated
        facts |= {"graph": graph_line(original), "graph hash": original["hash"]}
    if not facts.get("liars"):
        facts.pop("attack", None)
    facts |= {"reading": " ".join(original["notes"])}
    facts |= {"versions": [f"{name} {number}" for name, number in record["versions"].items()]}
    rows = [
        [name, f"{value:,} bytes" if name == "max download" else _setting(value)]
        for name, value in facts.items()
        if value not in (None, "", []) and value is not False
    ]
    return Table("Settings", [], rows, name="settings")


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_setting, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return "yes" if value is True else "none" if value is None else str(value)
