"""The costs that an experiment reports, and how they grow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from simulator.experiments.findings import Curve, curves, growth_rate, with_trust
from simulator.experiments.table import Row
from simulator.report.tables import seconds, size

COSTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "upload_bytes_mean": ("Upload per client", size),
    "download_bytes_mean": ("Download per client", size),
    "rounds": ("Rounds", "{:.3g}".format),
    "synthesis_cpu_seconds": ("Processor time", seconds),
    "memory_bytes": ("Memory", size),
}
TRAFFIC = ("upload_bytes_mean", "download_bytes_mean")
CLIENT_COSTS = (*TRAFFIC, "rounds", "epsilon_device")
LEAST_FITTED_MEMORY = 10e6  # a smaller need is partly met from what the process already holds


def cost_curves(rows: Sequence[Row], cost: str, along: str) -> dict[str, Curve]:
    """A method without clients has no traffic, which is not the same as little."""
    return curves(with_trust(rows, "local") if cost in CLIENT_COSTS else rows, cost, along)


def fitted_rate(curve: Curve, column: str) -> float | None:
    least = LEAST_FITTED_MEMORY if column == "memory_bytes" else 0
    return growth_rate({n: value for n, value in curve.items() if value.mean > least})


def growth(curve: Curve, column: str) -> str:
    """The fitted power of n, or nothing if there is too little to fit."""
    rate = fitted_rate(curve, column)
    return "" if rate is None else f"n^{rate:z.2f}"
