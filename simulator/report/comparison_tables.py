"""The sentences and tables that sum up a comparison."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from simulator.experiments import findings
from simulator.experiments.findings import Winner, grouped, winners, with_trust
from simulator.experiments.rows import Row
from simulator.metrics import METRICS
from simulator.report import verdicts
from simulator.report.columns import (
    ATTRIBUTES,
    HEADLINE,
    TRAFFIC,
    contests,
    mean_cell,
    present,
    scores_in,
    title_of,
)
from simulator.report.tables import Cell, Table, in_words, number_cell, score, size

INTERVALS = (
    "Means over the trials, with 95% intervals. One trial, or trials that agree exactly, "
    "give no interval."
)
DEVICE_ACCOUNTING = (
    "ε is counted per device, as most papers count it. Where both ends report, an edge loses "
    "twice that, which favours those methods over central ones."
)
TWO_UNITS = (
    "ε per person hides all of one person's edges, and ε per edge only one of them. The first "
    "promises far more, so the two kinds are never ranked against each other."
)


def epsilons_of(rows: Sequence[Row]) -> list[float]:
    return sorted({row["epsilon"] for row in rows} - {None})


def middle_epsilon(rows: Sequence[Row]) -> float:
    epsilons = epsilons_of(rows)
    return epsilons[(len(epsilons) - 1) // 2]


def headline_scores(trials: Sequence[Row]) -> str:
    words = {
        "overall": "an overall error of {}",
        "ari": "a community ARI of {}",
        "modularity_kept": "a modularity kept of {}",
    }
    return in_words([words[n].format(mean_cell(trials, n).text) for n in present(trials, HEADLINE)])


def comparison_answer(rows: Sequence[Row]) -> list[str]:
    epsilon = middle_epsilon(rows)
    return [sentence for field in contests(rows) for sentence in _contest_answer(field, epsilon)]


def _contest_answer(rows: Sequence[Row], epsilon: float) -> list[str]:
    answer, best, cells = [], {}, grouped(rows, "method", "epsilon")
    for trust in ("local", "central"):
        field = with_trust(rows, trust)
        if winner := winners(field, "overall").get(epsilon):
            best[trust] = winner.method
            rank = "best" if len({row["method"] for row in field}) > 1 else "only"
            doubt = " The trials cannot separate it from another." * winner.close
            answer.append(
                f"At ε = {epsilon:g} the {rank} {trust} method is {winner.method}, "
                f"with {headline_scores(cells[winner.method, epsilon])}.{doubt}"
            )
    for (local, central), needs in findings.matches(rows, "overall").items():
        if local == best.get("local") and (need := needs.get(epsilon)):
            beyond = ", if it ever does" * (need.relation == "over")
            doubt = " At equal ε, the trials cannot separate the two." * need.close
            answer.append(
                f"To match the overall error of {central} at ε = {epsilon:g}, "
                f"{local} needs an ε of {need}{beyond}.{doubt}"
            )
    return answer


def warnings(rows: Sequence[Row]) -> list[str]:
    reasons = Counter((row["method"], row["error"]) for row in rows if row["error"])
    failures = [
        f"{count} of {name}'s trials failed: {why}" for (name, why), count in reasons.items()
    ]
    deltas = {row["method"]: row["delta"] for row in rows if row.get("delta")}
    weaker = [
        f"{name}'s guarantee is weaker: it has δ = {d:g} besides ε." for name, d in deltas.items()
    ]
    caps = {row["max_download"] for row in rows} - {None}
    capped = [f"Each client's download is capped at {size(cap)}, the roster aside." for cap in caps]
    units = [TWO_UNITS] * (len(contests(rows)) > 1)
    per_device = [DEVICE_ACCOUNTING] * (rows[0]["accounting"] == "device")
    return failures + weaker + capped + units + per_device


def score_table(rows: Sequence[Row], names: Sequence[str], title: str, name: str) -> Table:
    """One row for each method at each epsilon, and one column for each score."""
    table = [
        [_method_cell(trials), number_cell(epsilon, "{:g}".format)]
        + [mean_cell(trials, name) for name in names]
        for epsilon in [*epsilons_of(rows), None]
        for (_, at), trials in grouped(rows, "method", "epsilon").items()
        if at == epsilon and present(trials, names)
    ]
    header = ["Method", "ε", *map(title_of, names)]
    footnote = INTERVALS + f" Overall error: {METRICS['overall'].description}" * (
        "overall" in names
    )
    return Table(title, header, table, footnote, name, keys=2)


def with_yardsticks(table: Table, names: Sequence[str], own: Mapping[str, float]) -> Table:
    """A score table with rows for the true graph's own results and for chance, if it has any."""
    rows = [
        [Cell(title), Cell("-"), *(number_cell(own.get(name + suffix)) for name in names)]
        for title, suffix in [("true graph", ""), ("chance", "_chance")]
        if any(name + suffix in own for name in names)
    ]
    return replace(table, rows=[*table.rows, *rows])


def utility_table(rows: Sequence[Row]) -> Table:
    names = [*present(rows, [*HEADLINE, *ATTRIBUTES]), *scores_in(rows, "own")]
    return score_table(rows, names, "Utility", "utility")


def verdict_table(rows: Sequence[Row]) -> Table:
    """Empty without the reference lines."""
    epsilon = middle_epsilon(rows)

    def means(trials: Sequence[Row]) -> dict[str, float]:
        names = present(trials, list(verdicts.ASPECTS.values()))
        return {name: mean_cell(trials, name).numbers[0] for name in names}

    lines = grouped(with_trust(rows, "none"), "method")
    references = {name: means(trials) for (name,), trials in lines.items()}
    table = [
        [_method_cell(trials), *judged.values()]
        for trials in _cells_at(rows, epsilon)
        if len(judged := verdicts.judge(means(trials), references)) == len(verdicts.ASPECTS)
    ]
    title = f"What each copy is good for, at ε = {epsilon:g}"
    return Table(title, ["Method", *verdicts.ASPECTS], table, verdicts.RULE, "verdicts")


def best_table(rows: Sequence[Row]) -> Table:
    epsilons, table = epsilons_of(rows), []
    for field in contests(rows):
        for name in scores_in(field, "structure", "task"):
            if METRICS[name].better != "neither":
                best, local = winners(field, name), winners(with_trust(field, "local"), name)
                cells = [_best_cell(best.get(epsilon), local.get(epsilon)) for epsilon in epsilons]
                table.append([Cell(title_of(name), f"{METRICS[name].better} is better"), *cells])
    footnote = (
        "† The trials cannot separate it from another method: Welch's test at 5% fails, or "
        "there was one trial. Where a central method wins, the best local one is in brackets."
    )
    header = _header("Score", epsilons)
    return Table("The best method for each score", header, table, footnote, "best")


def match_table(rows: Sequence[Row]) -> Table:
    epsilons, table = epsilons_of(rows), []
    for field in contests(rows):
        for (local, central), needs in findings.matches(field, "overall").items():
            cells = [f"{needs[e]}{' †' * needs[e].close}" if e in needs else "-" for e in epsilons]
            table.append([f"{local}, to match {central}", *cells])
    return Table(
        "The ε that a local method needs to match a central one",
        _header("With the central method at", epsilons),
        table,
        "By mean overall error, interpolated between the values tried and never beyond them. "
        "† At equal ε, the trials cannot separate the two.",
        "matching-epsilon",
    )


def cost_table(rows: Sequence[Row]) -> Table:
    epsilon = middle_epsilon(rows)
    columns = present(rows, ["epsilon_edge", "epsilon_device", *TRAFFIC, "synthesis_cpu_seconds"])
    table = [
        [_method_cell(trials), *(mean_cell(trials, column) for column in columns)]
        for trials in _cells_at(rows, epsilon)
    ]
    header = ["Method", *("ε spent" if c == "epsilon_edge" else title_of(c) for c in columns)]
    footnote = "Bytes are for one device, over the whole study. A device fetches the roster once."
    return Table(f"Cost at ε = {epsilon:g}", header, table, footnote, "cost")


def _cells_at(rows: Sequence[Row], epsilon: float) -> list[list[Row]]:
    """Each private method's finished trials at one epsilon."""
    private = [row for row in rows if row["protects"] and row["epsilon"] == epsilon]
    return list(grouped(private, "method").values())


def _method_cell(trials: Sequence[Row]) -> Cell:
    return Cell(trials[0]["method"], trials[0]["trust"].replace("none", "reference"))


def _header(corner: str, epsilons: Sequence[float]) -> list[str]:
    return [corner, *(f"ε = {epsilon:g}" for epsilon in epsilons)]


def _best_cell(best: Winner | None, local: Winner | None) -> Cell:
    if best is None:
        return Cell("-")
    text = f"{best.method} {score(best.estimate.mean)}{' †' * best.close}"
    if local is None or local.method == best.method:
        return Cell(text)
    return Cell(text, f"{local.method} {score(local.estimate.mean)}")
