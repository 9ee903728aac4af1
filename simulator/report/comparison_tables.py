"""What a comparison came to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from simulator.experiments import findings
from simulator.experiments.findings import MeanInterval, Winner, curves, winners, with_trust
from simulator.experiments.table import Row
from simulator.metrics import METRICS
from simulator.report.costs import COSTS, cost_curves
from simulator.report.tables import Cell, Table, score, size

DEVICE_ACCOUNTING = (
    "ε is counted per device, as most papers count it. Where both ends report, an edge loses "
    "twice that, which favours those methods over central ones."
)


def epsilons_of(rows: Sequence[Row]) -> list[float]:
    return sorted({row["epsilon"] for row in rows} - {None})


def middle_epsilon(rows: Sequence[Row]) -> float:
    epsilons = epsilons_of(rows)
    return epsilons[(len(epsilons) - 1) // 2]


def comparison_answer(rows: Sequence[Row]) -> list[str]:
    epsilon, answer, best = middle_epsilon(rows), [], {}
    for trust in ("local", "central"):
        field = with_trust(rows, trust)
        if winner := winners(field, "overall").get(epsilon):
            best[trust] = winner.method
            rank = "best" if len({row["method"] for row in field}) > 1 else "only"
            doubt = ", though the trials cannot separate it from another" * winner.close
            answer.append(
                f"At ε = {epsilon:g} the {rank} {trust} method is {winner.method}, "
                f"with an overall error of {with_margin(winner.estimate)}{doubt}."
            )
    for (local, central), needs in findings.matches(rows, "overall").items():
        if local == best.get("local") and (need := needs.get(epsilon)):
            beyond = ", if it ever does" * (need.relation == "over")
            doubt = " At equal ε, the trials cannot separate the two." * need.close
            answer.append(
                f"To match {central} at ε = {epsilon:g}, "
                f"{local} needs an ε of {need}{beyond}.{doubt}"
            )
    return answer


def warnings(rows: Sequence[Row]) -> list[str]:
    reasons = Counter((row["method"], row["error"]) for row in rows if row["status"] == "failed")
    failures = [
        f"{count} of {name}'s trials failed: {why}" for (name, why), count in reasons.items()
    ]
    deltas = {row["method"]: row["delta"] for row in rows if row.get("delta")}
    weaker = [
        f"{name}'s guarantee is weaker: it has δ = {d:g} besides ε." for name, d in deltas.items()
    ]
    caps = {row["max_download"] for row in rows} - {None}
    capped = [f"Each client's download is capped at {size(cap)}, the roster aside." for cap in caps]
    return failures + weaker + capped + [DEVICE_ACCOUNTING] * (rows[0]["accounting"] == "device")


def best_table(rows: Sequence[Row]) -> Table:
    epsilons, table = epsilons_of(rows), []
    for name in findings.metrics_in(rows, "structure", "task"):
        if METRICS[name].better != "neither":
            best = winners(with_trust(rows, "local", "central"), name)
            local = winners(with_trust(rows, "local"), name)
            cells = [_best_cell(best.get(epsilon), local.get(epsilon)) for epsilon in epsilons]
            table.append([Cell(METRICS[name].title, f"{METRICS[name].better} is better"), *cells])
    footnote = (
        "† The trials cannot separate it from another method: Welch's test at 5% fails, or "
        "there was one trial. Where a central method wins, the best local one is beneath it."
    )
    return Table("The best method for each task", _header("Task", epsilons), table, footnote)


def match_table(rows: Sequence[Row]) -> Table:
    epsilons, table = epsilons_of(rows), []
    for (local, central), needs in findings.matches(rows, "overall").items():
        cells = [f"{needs[e]}{' †' * needs[e].close}" if e in needs else "-" for e in epsilons]
        table.append([f"{local}, to match {central}", *cells])
    return Table(
        "The ε that a local method needs to match a central one",
        _header("With the central method at", epsilons),
        table,
        "By mean overall error, interpolated between the values tried and never beyond them. "
        "† At equal ε, the trials cannot separate the two.",
    )


def overall_table(rows: Sequence[Row]) -> Table:
    epsilons = epsilons_of(rows)
    table: list[list[Cell | str]] = [
        [Cell(method, trust), *(with_margin(curve.get(epsilon)) for epsilon in epsilons)]
        for trust in ("local", "central")
        for method, curve in curves(with_trust(rows, trust), "overall", "epsilon").items()
    ]
    table += [
        [Cell(method, "reference"), *[score(level)] * len(epsilons)]
        for method, level in findings.reference_levels(rows, "overall").items()
    ]
    footnote = "Mean over the trials, with its 95% interval. Lower is better."
    return Table("Overall error", _header("Method", epsilons), table, footnote)


def spending_table(rows: Sequence[Row]) -> Table:
    epsilon = middle_epsilon(rows)
    rows = [row for row in with_trust(rows, "local", "central") if row["epsilon"] == epsilon]
    columns = {
        "epsilon_edge": ("ε of an edge", "{:.4g}".format),
        "epsilon_device": ("ε of a device", "{:.4g}".format),
    } | {name: cost for name, cost in COSTS.items() if name != "memory_bytes"}
    found = {name: cost_curves(rows, name, "epsilon") for name in columns}
    table = [
        [method]
        + [
            form(found[name][method][epsilon].mean) if method in found[name] else "-"
            for name, (_, form) in columns.items()
        ]
        for method in found["epsilon_edge"]
    ]
    header = ["Method", *(title for title, _ in columns.values())]
    return Table(f"Cost at ε = {epsilon:g}", header, table)


def _header(corner: str, epsilons: Sequence[float]) -> list[str]:
    return [corner, *(f"ε = {epsilon:g}" for epsilon in epsilons)]


def _best_cell(best: Winner | None, local: Winner | None) -> Cell:
    if best is None:
        return Cell("-")
    text = f"{best.method} {score(best.estimate.mean)}{' †' * best.close}"
    if local is None or local.method == best.method:
        return Cell(text)
    return Cell(text, f"{local.method} {score(local.estimate.mean)}")


def with_margin(estimate: MeanInterval | None) -> str:
    if estimate is None:
        return "-"
    return score(estimate.mean) + (
        "" if estimate.margin is None else f" ± {score(estimate.margin)}"
    )
