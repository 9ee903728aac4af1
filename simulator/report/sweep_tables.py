"""The sentences and tables that sum up a sweep. Each table is of one epsilon."""

from collections.abc import Sequence

from simulator.experiments.findings import curves, grouped, with_trust
from simulator.experiments.grid import CONDITIONS
from simulator.experiments.links import LINKS
from simulator.experiments.projection import FORMS, Projection, project
from simulator.experiments.rows import Row
from simulator.experiments.trial_store import Outcomes
from simulator.report.columns import (
    ATTENDANCE,
    HEADLINE,
    RESOURCES,
    TRAFFIC,
    format_of,
    having,
    mean_cell,
    present,
    scores_in,
    title_of,
)
from simulator.report.comparison_tables import INTERVALS, headline_scores, middle_epsilon
from simulator.report.tables import (
    Cell,
    Format,
    Table,
    amount,
    hours,
    in_words,
    inline,
    number_cell,
    percent,
    seconds,
)

# The conditions that are numbers. An interval of 0 between wakes is a device that is always on.
CONDITION_FORMATS: dict[str, tuple[str, Format]] = {
    "dropout": ("Dropouts", percent),
    "liars": ("Liars", percent),
    "wake_every": ("Wakes every", lambda gap: hours(gap) if gap else "always on"),
    "missed_wakes": ("Missed wakes", percent),
    "one_sided": ("One-sided edges", percent),
}
_SPENDING = {
    "upload_bytes_mean": "a device sends {}",
    "download_bytes_mean": "receives {}",
    "roster_bytes": "fetches a roster of {}",
    "synthesis_cpu_seconds": "the study takes {} of processor time",
    "memory_bytes": "{} of memory",
}


def mildest(rows: Sequence[Row], varying: str | None = None) -> list[Row]:
    """Each method's rows under the mildest conditions that it met, with any value of `varying`."""
    fixed = [n for n in CONDITIONS if n != varying and (n, varying) != ("attack", "liars")]
    found = []
    for kept in grouped(rows, "method").values():
        for name in fixed:
            least = min((row[name] for row in kept), key=lambda value: (value is not None, value))
            kept = [row for row in kept if row[name] in (None, least)]
        found += kept
    return found


def at_largest(rows: Sequence[Row]) -> list[Row]:
    """The local methods' finished rows, at the largest size that any of them finished."""
    finished = [row for row in with_trust(rows, "local") if row["status"] == "ok"]
    nodes = max((row["nodes"] for row in finished), default=0)
    return [row for row in finished if row["nodes"] == nodes]


def sweep_answer(rows: Sequence[Row], beyond: Sequence[int]) -> list[str]:
    """For each method: utility and cost at the largest size, and the furthest projection."""
    answer, epsilon = [], middle_epsilon(rows)
    rows = mildest([row for row in rows if row["epsilon"] == epsilon])
    for (method,), own in grouped([r for r in rows if r["status"] == "ok"], "method").items():
        sizes = grouped(own, "nodes")
        (smallest,), (largest,) = min(sizes), max(sizes)
        first, last = sizes[smallest,], sizes[largest,]
        sentence = f"At {largest:,} nodes and ε = {epsilon:g}, {method} has "
        sentence += f"{headline_scores(last)}." if having(last, "overall") else "not been scored."
        if smallest < largest and having(first, "ari"):
            sentence += f" At {smallest:,} nodes its ARI is {mean_cell(first, 'ari').text}."
        measured = {cost: mean_cell(last, cost).text for cost in present(last, list(FORMS))}
        answer += [sentence, f"At that size, {_spending(measured)}."]
        projected = {
            cost: inline(_projection_cell(found[method][beyond[-1]], cost))
            for cost in FORMS
            if method in (found := projections(own, cost, beyond))
        }
        if projected:
            answer.append(f"Projected to {beyond[-1]:,} nodes, {_spending(projected)}.")
    if answer and len({row["nodes"] for row in rows}) < 2:
        answer.append("To project the costs to a million nodes, give --nodes a second size.")
    return answer


def _spending(costs: dict[str, str]) -> str:
    parts = [
        [_SPENDING[c].format(costs[c]) for c in costs if c in part] for part in (TRAFFIC, RESOURCES)
    ]
    return "; ".join(map(in_words, filter(None, parts)))


def utility_table(rows: Sequence[Row]) -> Table:
    columns = [*HEADLINE, *scores_in(rows, "own"), *TRAFFIC]
    footnote = f"{INTERVALS} Bytes are for one device, which fetches the roster once."
    return _by_size(rows, columns, "Utility and a device's cost", footnote, "utility")


def resource_table(rows: Sequence[Row]) -> Table:
    footnote = (
        "Time and memory are the devices' and the aggregator's, without start-up and metrics."
    )
    columns = [*RESOURCES, "rounds", *ATTENDANCE]
    return _by_size(rows, columns, "The whole study's cost", footnote, "cost")


def _by_size(
    rows: Sequence[Row], columns: Sequence[str], title: str, footnote: str, name: str
) -> Table:
    columns = present(rows, columns)
    table: list[list[Cell | str]] = [
        [method, _nodes_cell(nodes), *(mean_cell(trials, column) for column in columns)]
        for (method,), own in grouped(rows, "method").items()
        for (nodes,), trials in grouped(own, "nodes").items()
        if present(trials, columns)
    ]
    return _table(rows, title, ["Method", "Nodes", *map(title_of, columns)], table, footnote, name)


def projections(
    rows: Sequence[Row], cost: str, sizes: Sequence[int]
) -> dict[str, dict[int, Projection]]:
    """For each method with enough measurements, its cost at each of `sizes`."""
    rows = having(rows, cost)
    found: dict[str, dict[int, Projection]] = {}
    caps = [row["max_download"] for row in rows if cost == "download_bytes_mean"]
    cap = min(filter(None, caps), default=float("inf"))
    for method, curve in curves(rows, cost, "nodes").items():
        measured = {nodes: point.mean for nodes, point in curve.items()}
        for nodes in sizes:
            if cost in FORMS and (projected := project(measured, FORMS[cost], nodes)):
                capped = Projection(*(min(value, cap) for value in projected))
                found.setdefault(method, {})[nodes] = capped
    return found


def projection_table(rows: Sequence[Row], sizes: Sequence[int]) -> Table:
    found = {cost: each for cost in FORMS if (each := projections(rows, cost, sizes))}
    table = [
        [Cell(method), _nodes_cell(nodes)]
        + [_projection_cell(each.get(method, {}).get(nodes), cost) for cost, each in found.items()]
        for method in dict.fromkeys(method for each in found.values() for method in each)
        for nodes in sizes
    ]
    footnote = (
        "Each cost is a fixed part and a part that grows in a known way, both fitted to the "
        "measured sizes. The range allows for error in both; measuring a larger size narrows it. "
        "Utility cannot be projected."
    )
    header = ["Method", "Nodes", *map(title_of, found)]
    return _table(rows, "Projected, not measured,", header, table, footnote, "projected")


def _projection_cell(projected: Projection | None, cost: str) -> Cell:
    if projected is None:
        return Cell("-")
    value, low, high = (format_of(cost)(float(f"{number:.2g}")) for number in projected)
    return Cell(value, f"{low} to {high}" if low != high else "", projected)


def link_table(rows: Sequence[Row]) -> Table:
    table: list[list[Cell | str]] = [
        [method, _nodes_cell(nodes)]
        + [number_cell(mean_cell(trials, column).numbers[0], seconds) for column in LINKS]
        for (method, nodes), trials in grouped(at_largest(rows), "method", "nodes").items()
    ]
    assumed = "; ".join(
        f"{link.title} {link.up / 1e6:g} up, {link.down / 1e6:g} down, {link.round_trip:g} s"
        for link in LINKS.values()
    )
    footnote = (
        "Measured bytes, the roster included, over an assumed rate, plus one round trip for each "
        "exchange. It leaves out framing, lost packets and waiting for other devices. "
        f"Assumed Mbit/s and round trips: {assumed}."
    )
    header = ["Method", "Nodes", *(link.title for link in LINKS.values())]
    title = "A new device's time on the link (a model, not a measurement)"
    return _table(rows, title, header, table, footnote, "links")


def condition_table(rows: Sequence[Row]) -> Table:
    """Empty unless the sweep tried its devices under more than one set of conditions."""
    largest = at_largest(rows)
    varied = [name for name in CONDITIONS if len({row[name] for row in largest}) > 1]
    columns = present(largest, [*HEADLINE, *ATTENDANCE])
    table: list[list[Cell | str]] = [
        [method, _conditions_text(trials[0], varied), *(mean_cell(trials, c) for c in columns)]
        for (method, *_), trials in grouped(largest, "method", *varied).items()
        if varied
    ]
    title = f"Under each condition, with {largest[0]['nodes'] if largest else 0:,} nodes"
    header = ["Method", "Devices", *map(title_of, columns)]
    return _table(rows, title, header, table, INTERVALS, "conditions")


def _conditions_text(row: Row, varied: Sequence[str]) -> str:
    words = []
    for name, (title, form) in CONDITION_FORMATS.items():
        if row[name] and (name in varied or (name == "liars" and "attack" in varied)):
            attack = f" ({row['attack']})" * (name == "liars")
            words.append(f"{title.lower()} {form(row[name])}{attack}")
    return ", ".join(words) or "baseline"


def graphs_table(outcomes: Outcomes) -> Table:
    graphs = {
        key.size or 0: each["original"] for key, each in outcomes.items() if "metrics" in each
    }
    table: list[list[Cell | str]] = [
        [
            _nodes_cell(nodes)._replace(note=" ".join(graph["notes"])),
            number_cell(graph["edges"], amount),
            number_cell(2 * graph["edges"] / nodes, amount),
        ]
        for nodes, graph in graphs.items()
    ]
    return Table("The graphs", ["Nodes", "Edges", "Mean degree"], table, name="graphs")


def _nodes_cell(nodes: int) -> Cell:
    return number_cell(nodes, amount)


def _table(
    rows: Sequence[Row],
    title: str,
    header: Sequence[str],
    table: Sequence[Sequence[Cell | str]],
    footnote: str,
    name: str,
) -> Table:
    epsilon = rows[0]["epsilon"]
    return Table(f"{title} at ε = {epsilon:g}", header, table, footnote, f"{name}-e{epsilon:g}", 2)
