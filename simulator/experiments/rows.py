"""An experiment's outcomes as tidy rows, one a trial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ldp_server.engine.release import Neighbours
from simulator.experiments.grid import CONDITIONS, TrialKey
from simulator.experiments.links import LINKS, link_figures
from simulator.metrics import METRICS

if TYPE_CHECKING:
    from simulator.experiments.trial_store import Outcomes
    from simulator.runs.results import Result

type Row = dict[str, Any]

# The columns that are the same for all trials of one cell of the grid.
CELL = (
    *("graph", "nodes", "method", "trust", "protects", "epsilon", "accounting", "group_size"),
    *CONDITIONS,
    "max_download",
)
FIGURES = (
    *("epsilon_edge", "epsilon_device", "delta", "edges", "rounds"),
    *("upload_bytes_mean", "download_bytes_mean", "roster_bytes"),
    *("turnout", "visits_mean", "study_hours", "synthesis_cpu_seconds", "memory_bytes"),
    *("exchanges_mean", *LINKS),
)
# Every other column is a score.
RESERVED = {*CELL, *FIGURES, "trial", "trials", "seed", "status", "error"}
RESERVED |= {"original_edges", "graph_hash"}


def rows_of(outcomes: Outcomes, graph: str) -> list[Row]:
    return [_row(key, result, graph) for key, result in outcomes.items()]


def score_names(rows: Sequence[Row]) -> list[str]:
    """The built-in scores in their own order, and then the plug-ins'."""
    found = dict.fromkeys(name for row in rows for name in row if name not in RESERVED)
    return list(dict.fromkeys(name for name in METRICS if name in found) | found)


def _row(key: TrialKey, result: Result, graph: str) -> Row:
    settings, finished = result["settings"], "metrics" in result
    # The first release recorded no unit, as it had only one.
    unit = result.get("protects", Neighbours.EDGE.value)
    row = {
        "graph": graph,
        "nodes": result["original"]["nodes"],
        "method": key.method,
        "trust": result["trust"],
        "protects": unit if finished and result["trust"] != "none" else None,
        "epsilon": key.epsilon,
        "accounting": settings["accounting"],
        "group_size": settings.get("group_size", 1),
        **dict(zip(CONDITIONS, key.conditions, strict=True)),
        "max_download": settings.get("max_download"),
        "trial": key.number,
        "seed": settings["seed"],
        "status": "ok" if finished else "failed",
        "error": result.get("error"),
    }
    if not finished:
        return row
    figures, original = result | link_figures(result), result["original"]
    return (
        row
        | {name: figures[name] for name in FIGURES if name in figures}
        | result["metrics"]
        | {"original_edges": original["edges"], "graph_hash": original["hash"]}
    )
