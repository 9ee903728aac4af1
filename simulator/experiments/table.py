"""An experiment's outcomes as tidy rows, one a trial."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from simulator.experiments.grid import Trial
from simulator.experiments.links import link_figures
from simulator.experiments.runner import Outcomes
from simulator.methods import METHODS
from simulator.parallel.workers import Failure
from simulator.runs.results import Result

Row: TypeAlias = dict[str, Any]

_FIGURES = (
    "epsilon_edge",
    "epsilon_device",
    "delta",
    "edges",
    "rounds",
    "upload_bytes_mean",
    "download_bytes_mean",
    "synthesis_cpu_seconds",
    "memory_bytes",
)


def rows_of(outcomes: Outcomes, original: dict[str, Any]) -> list[Row]:
    """`original` describes the subject; in a sweep of generated graphs, the first of them."""
    return [_row(trial, outcome, original) for trial, outcome in outcomes.items()]


def write_tables(folder: Path, outcomes: Outcomes, original: dict[str, Any]) -> None:
    """Reference lines have a file of their own, so that `results.csv` is the grid asked for."""
    for name, reference in [("results.csv", False), ("references.csv", True)]:
        part = {trial: value for trial, value in outcomes.items() if trial.reference == reference}
        if part:
            _write_csv(folder / name, rows_of(part, original))


def _row(trial: Trial, outcome: Result | Failure, original: dict[str, Any]) -> Row:
    settings = trial.settings
    row = {
        "graph": original["name"],
        "nodes": trial.size or original["nodes"],
        "method": settings.method,
        "trust": METHODS[settings.method].trust,
        "epsilon": None if trial.reference else settings.epsilon,
        "accounting": settings.accounting,
        "group_size": settings.group_size,
        "dropout": settings.dropout,
        "liars": settings.liars,
        "max_download": settings.max_download,
        "trial": trial.number,
        "seed": settings.seed,
    }
    if isinstance(outcome, Failure):
        return row | {"status": "failed", "error": outcome.reason}
    return (
        row
        | {"status": "ok", "error": None}
        | {name: outcome[name] for name in _FIGURES if name in outcome}
        | link_figures(outcome)
        | outcome["metrics"]
        | {
            "original_edges": outcome["original"]["edges"],
            "graph_hash": outcome["original"]["hash"],
        }
    )


def _write_csv(path: Path, rows: Sequence[Row]) -> None:
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns))
        writer.writeheader()
        writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _cell(value: Any) -> Any:
    """Unless it starts with a letter, a spreadsheet may take text for a formula or a number."""
    return f"'{value}" if isinstance(value, str) and not value[:1].isalpha() else value
