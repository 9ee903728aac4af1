"""How the columns of an experiment's rows are titled and printed, and how methods are named."""

from collections.abc import Sequence

from ldp_server.engine.release import Neighbours
from simulator.experiments.findings import estimate_of, with_trust
from simulator.experiments.rows import Row, score_names
from simulator.metrics import METRICS
from simulator.report.tables import (
    Cell,
    Format,
    amount,
    estimate_cell,
    hours,
    loss,
    number_cell,
    percent,
    score,
    seconds,
    size,
)

# `overall` barely notices lost communities, so it is never shown without the other two.
HEADLINE = ("overall", "ari", "modularity_kept")
# The main scores of labels, direction and two sides, which only some graphs have.
ATTRIBUTES = (
    "homophily_error",
    "label_mixing",
    "out_degree",
    "in_degree",
    "reciprocity_error",
    "first_side_degree",
    "second_side_degree",
)
TRAFFIC = ("upload_bytes_mean", "download_bytes_mean", "roster_bytes")
RESOURCES = ("synthesis_cpu_seconds", "memory_bytes")
ATTENDANCE = ("turnout", "visits_mean", "study_hours")

FIGURE_FORMATS: dict[str, tuple[str, Format]] = {
    "epsilon_edge": ("ε of an edge", loss),
    "epsilon_device": ("ε of a device", loss),
    "edges": ("Edges made", amount),
    "upload_bytes_mean": ("Upload", size),
    "download_bytes_mean": ("Download", size),
    "roster_bytes": ("Roster", size),
    "rounds": ("Rounds", amount),
    "turnout": ("Turnout", percent),
    "visits_mean": ("Visits", amount),
    "study_hours": ("Study length", hours),
    "synthesis_cpu_seconds": ("Processor time", seconds),
    "memory_bytes": ("Memory", size),
}
_OF_DEVICES = (*TRAFFIC, *ATTENDANCE, "rounds", "epsilon_device")
_UNITS = {
    Neighbours.EDGE.value: "edge",
    Neighbours.EDGE_OR_LABEL.value: "edge or label",
    Neighbours.PERSON.value: "person",
}


def title_of(column: str) -> str:
    if column in METRICS:
        return METRICS[column].title
    return FIGURE_FORMATS[column][0] if column in FIGURE_FORMATS else column


def format_of(column: str) -> Format:
    if column in METRICS:
        return score
    return FIGURE_FORMATS[column][1] if column in FIGURE_FORMATS else amount


def meaning_of(name: str) -> str:
    if name not in METRICS:
        return "A metric of your own."
    better = METRICS[name].better
    return METRICS[name].description + f" {better.capitalize()} is better." * (better != "neither")


def scores_in(rows: Sequence[Row], *groups: str) -> list[str]:
    """A plug-in's score is in the group "own"."""
    names = score_names(rows)
    return [name for name in names if (METRICS[name].group if name in METRICS else "own") in groups]


def having(rows: Sequence[Row], column: str) -> list[Row]:
    """A method without devices has no traffic, which is not the same as little."""
    rows = with_trust(rows, "local") if column in _OF_DEVICES else rows
    return [row for row in rows if row.get(column) is not None]


def present(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    return [column for column in columns if having(rows, column)]


def mean_cell(trials: Sequence[Row], column: str) -> Cell:
    estimate = estimate_of(having(trials, column), column)
    if column.startswith("epsilon_") and estimate:  # a guarantee is its worst case
        return number_cell(max(row[column] for row in having(trials, column)), loss)
    return estimate_cell(estimate, format_of(column))


def unit_of(protects: str) -> str:
    return _UNITS.get(protects, protects.removeprefix("one "))


def marked(rows: Sequence[Row]) -> list[Row]:
    """The rows to show. Unless every method protects one edge, each name states its unit."""
    units = {row["method"]: row["protects"] for row in rows if row["protects"]}
    if set(units.values()) <= {Neighbours.EDGE.value}:
        return list(rows)
    names = {method: f"{method} per {unit_of(unit)}" for method, unit in units.items()}
    return [row | {"method": names.get(row["method"], row["method"])} for row in rows]


def contests(rows: Sequence[Row]) -> list[list[Row]]:
    """The private methods that can be ranked together: a person's ε is not an edge's."""
    private = [row for row in rows if row["protects"]]
    parts = (
        [row for row in private if (row["protects"] == Neighbours.PERSON.value) == personal]
        for personal in (False, True)
    )
    return list(filter(None, parts))
