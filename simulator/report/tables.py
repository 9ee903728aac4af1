"""Tables and figures as plain text, which the terminal and the page each set in their own way."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

SEEDED = "Seeded, so not private: anyone who has the seed can remove the noise."


class Cell(NamedTuple):
    text: str
    note: str = ""


@dataclass(frozen=True)
class Table:
    """The first cell of each row names it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell | str]]
    footnote: str = ""

    @property
    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


def score(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 100 else f"{value:,.0f}"


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def size(count: float) -> str:
    for unit, scale in [("GB", 1e9), ("MB", 1e6), ("kB", 1e3)]:
        if count >= 0.9995 * scale:
            return f"{count / scale:.3g} {unit}"
    return f"{count:.0f} B"


def graph_line(original: Mapping[str, Any]) -> str:
    return f"{original['name']}: {original['nodes']:,} nodes, {original['edges']:,} edges."


def provenance(record: Mapping[str, Any]) -> Table:
    """From a run's result or an experiment's manifest."""
    original = record["original"]
    facts = {name.replace("_", " "): value for name, value in record["settings"].items()}
    if not (facts.get("sizes") and facts.get("mean degree")):  # else it is one of many generated
        facts |= {"graph": graph_line(original), "graph hash": original["hash"]}
    facts |= {"reading": " ".join(original["notes"])}
    facts |= {"versions": [f"{name} {number}" for name, number in record["versions"].items()]}
    rows = [
        [name, f"{value:,} bytes" if name == "max download" else _setting(value)]
        for name, value in facts.items()
        if value not in (None, "", []) and value is not False
    ]
    return Table("Settings", [], rows)


def _setting(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_setting, value))
    if isinstance(value, float):
        return f"{value:.12g}"
    return "yes" if value is True else str(value)
