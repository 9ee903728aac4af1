"""What the report of each command shows, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ldp_common.arrays import Ints
from ldp_server.graphs.edges import adjacency
from simulator.experiments.findings import metrics_in, with_trust
from simulator.experiments.links import LINKS
from simulator.experiments.runner import Outcomes
from simulator.experiments.table import Row, rows_of
from simulator.metrics.structure import communities_of
from simulator.parallel.workers import Failure
from simulator.report import comparison_plots, comparison_tables, scaling, summaries, trends
from simulator.report.charts import Chart
from simulator.report.costs import COSTS, TRAFFIC
from simulator.report.page import Page, Section
from simulator.report.tables import graph_line, provenance
from simulator.runs.results import Result

LIKENESS = "Original beside synthetic"
INTERVALS = "Points are means over the trials, and bars are 95% intervals (none for one trial)."
REFERENCES = (
    "The reference lines are not private: exact is the generator fed exact statistics, "
    "and random is a random graph of the same size."
)
RISK = (
    "How well one simple attacker tells edges from non-edges in the output. It is a lower bound "
    "on the risk: a better attacker may exist. ε limits what the output adds about one edge, "
    "not what the rest of the graph gives away."
)


def run_page(result: Result, drawn: Mapping[str, Ints]) -> Page:
    """`drawn` holds the graphs to draw, the original first. It is empty unless the user asked."""
    charts = _likeness_charts([result]) + _drawing(drawn, result["nodes"])
    return Page(
        f"A synthetic graph by {result['method']}",
        graph_line(result["original"]),
        summaries.run_answer(result),
        summaries.run_warnings(result),
        [
            Section("Utility", tables=[summaries.score_table(result)]),
            Section(LIKENESS, charts=charts),
            Section("Cost", tables=[summaries.cost_table(result), summaries.rounds_table(result)]),
            Section("Settings", tables=[provenance(result)]),
        ],
    )


def comparison_page(
    manifest: Mapping[str, Any], outcomes: Outcomes, drawn: Mapping[str, Ints]
) -> Page:
    rows = rows_of(outcomes, manifest["original"])
    epsilon = comparison_tables.middle_epsilon(rows)
    examples = _first_trials(outcomes, epsilon)
    own = examples[0].get("original_metrics", {}) if examples else {}
    risks = [name for name in metrics_in(rows, "risk") if name != "edge_guess_bound"]
    traffic = TRAFFIC if metrics_in(with_trust(rows, "local"), "structure") else ()
    legend = INTERVALS + f" {REFERENCES}" * bool(with_trust(rows, "none"))
    return Page(
        "Methods compared",
        graph_line(manifest["original"]),
        comparison_tables.comparison_answer(rows),
        comparison_tables.warnings(rows),
        [
            Section(
                "Which method",
                tables=[comparison_tables.best_table(rows), comparison_tables.match_table(rows)],
            ),
            Section(
                "Error against ε",
                legend,
                [comparison_tables.overall_table(rows)],
                [trends.against_epsilon(rows, name) for name in metrics_in(rows, "structure")],
            ),
            Section(
                "Tasks",
                INTERVALS,
                charts=[
                    trends.against_epsilon(rows, n, own.get(n)) for n in metrics_in(rows, "task")
                ],
            ),
            Section("Risk", RISK, charts=[trends.risk_against_epsilon(rows, n) for n in risks]),
            Section(
                LIKENESS,
                f"The first trial of each method at ε = {epsilon:g}.",
                charts=_likeness_charts(examples) + _drawing(drawn, manifest["original"]["nodes"]),
            ),
            Section(
                "Bytes against utility",
                "Encoded messages for the whole study, as a lone device would pay them.",
                [comparison_tables.spending_table(rows)],
                [trends.bytes_against_error(rows, cost) for cost in traffic],
            ),
            Section("Settings", tables=[provenance(manifest)]),
        ],
    )


def sweep_page(manifest: Mapping[str, Any], outcomes: Outcomes, beyond: Sequence[int]) -> Page:
    """`beyond` holds the sizes to project to."""
    rows, settings = rows_of(outcomes, manifest["original"]), manifest["settings"]
    sections = []
    for epsilon in settings["epsilon"]:
        suffix = f"-e{epsilon:g}".replace(".", "_")
        for section in _sweep_sections([r for r in rows if r["epsilon"] == epsilon], beyond):
            charts = [replace(chart, name=chart.name + suffix) for chart in section.drawn]
            title = f"{section.title} at ε = {epsilon:g}"
            sections.append(replace(section, title=title, charts=charts))
    sampled = f"Samples of {manifest['original']['name']}"
    graphs = sampled if settings["mean_degree"] is None else "Generated social graphs"
    return Page(
        "Cost and utility against size",
        f"{graphs}, with {' / '.join(f'{size:,}' for size in settings['sizes'])} nodes.",
        scaling.sweep_answer(scaling.mildest(rows)),
        comparison_tables.warnings(rows),
        [
            *sections,
            Section("The graphs", tables=[scaling.graphs_table(outcomes)]),
            Section("Settings", tables=[provenance(manifest)]),
        ],
    )


def _sweep_sections(rows: Sequence[Row], beyond: Sequence[int]) -> list[Section]:
    """For the rows of one epsilon."""
    mild = scaling.mildest(rows)
    scores = [name for name in scaling.SCORES if any(name in row for row in mild)]
    text = (
        f"{INTERVALS} Every point is measured. Time and memory are those of the clients and the "
        "aggregator together, without start-up and metrics."
    ) + " These are the trials with the fewest dropouts and liars." * (len(mild) < len(rows))
    return [
        Section(
            "Growth",
            text,
            [
                scaling.growth_table(mild, rows[0]["epsilon"]),
                scaling.projection_table(mild, beyond),
            ],
            [trends.cost_against_size(mild, cost, beyond) for cost in COSTS]
            + [trends.score_against_size(mild, name) for name in scores],
        ),
        Section(
            "Links",
            tables=[scaling.link_table(mild)],
            charts=[trends.link_against_size(mild, column) for column in LINKS],
        ),
        Section(
            "Dropouts and liars",
            tables=[scaling.fault_table(rows)],
            charts=[
                trends.score_against_fault(rows, name, fault)
                for fault in scaling.FAULTS
                for name in scores
            ],
        ),
    ]


def _first_trials(outcomes: Outcomes, epsilon: float) -> list[Result]:
    firsts: dict[str, Result] = {}
    for trial, outcome in outcomes.items():
        wanted = trial.settings.epsilon == epsilon and not trial.reference
        if wanted and not isinstance(outcome, Failure):
            firsts.setdefault(trial.settings.method, outcome)
    return list(firsts.values())


def _likeness_charts(results: Sequence[Result]) -> list[Chart | None]:
    if not results or "portraits" not in results[0]:
        return []
    original = results[0]["portraits"]["original"]
    synthetic = {result["method"]: result["portraits"]["synthetic"] for result in results}
    return [
        comparison_plots.degree_chart(original, synthetic),
        comparison_plots.block_chart(original, synthetic),
    ]


def _drawing(graphs: Mapping[str, Ints], nodes: int) -> list[Chart | None]:
    if not graphs:
        return []
    edges = graphs["original"]
    return [comparison_plots.drawing(graphs, communities_of(edges, adjacency(edges, nodes)))]
