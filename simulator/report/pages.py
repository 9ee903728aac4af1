"""What the report of each command shows, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ldp_common.arrays import Ints
from simulator.experiments.findings import with_trust
from simulator.experiments.rows import Row
from simulator.metrics import profile
from simulator.report import comparison_plots, comparison_tables, summaries, sweep_tables, verdicts
from simulator.report.charts import Chart, Styles, line_styles
from simulator.report.columns import ATTENDANCE, HEADLINE, RESOURCES, TRAFFIC, present, scores_in
from simulator.report.comparison_tables import (
    epsilons_of,
    middle_epsilon,
    score_table,
    with_yardsticks,
)
from simulator.report.page import Page, Section
from simulator.report.tables import graph_line, provenance
from simulator.report.trends import Trends
from simulator.runs.results import Result

if TYPE_CHECKING:
    from simulator.experiments.trial_store import Outcomes

BESIDE = "Original beside synthetic"
TRUST = (
    "Local: each member's device adds its own noise, so nobody sees a true edge. "
    "Central: a trusted curator sees every edge, and adds noise before publishing. "
    "A smaller ε is more private."
)
BARS = "Points are means over the trials, and bars are 95% intervals."
REFERENCES = (
    "The reference lines are not private: exact is the generator given the true statistics, "
    "and random is a random graph of the same size."
)
RISK = (
    "Edge-level privacy bounds only the edge guess; the other attacks show what it does not hide. "
    "Each is what one simple attacker achieves, and a better one may exist."
)


def run_page(result: Result, drawn: Mapping[str, Ints]) -> Page:
    """`drawn` holds the graphs to draw, the original first. It is empty unless the user asked."""
    charts = _beside({result["method"]: result}, line_styles([result]))
    verdict_table = verdicts.verdict_table(result)
    return Page(
        f"A synthetic graph by {result['method']}",
        graph_line(result["original"]),
        summaries.run_answer(result),
        [] if result["private"] else [result["why_not_private"]],
        [
            Section(verdict_table.title, tables=[verdict_table]),
            Section(BESIDE, charts=charts + _drawing(drawn, result["original"]["nodes"])),
            Section("Scores", tables=[summaries.score_table(result)]),
            Section("Attacks", RISK, [summaries.attack_table(result)]),
            Section(
                "Cost",
                tables=[summaries.cost_table(result), summaries.rounds_table(result)],
            ),
            Section("Settings", tables=[provenance(result)]),
        ],
        f"This is a {result['trust']} method. {TRUST}" * (result["trust"] != "none"),
        "Only the folder release/ may be shared." * result["private"],
    )


def comparison_page(
    manifest: Mapping[str, Any], outcomes: Outcomes, rows: Sequence[Row], drawn: Mapping[str, Ints]
) -> Page:
    """`rows` has one row for each of `outcomes`, in the same order."""
    epsilon, trends = middle_epsilon(rows), Trends(rows, line_styles(rows))
    examples: dict[str, Result] = {}
    own: dict[str, float] = {}
    for row, result in zip(rows, outcomes.values(), strict=True):
        own |= result.get("original_metrics", {})
        if row["epsilon"] == epsilon and result.get("portraits"):
            examples.setdefault(row["method"], result)

    def section(title: str, text: str, names: Sequence[str]) -> Section:
        table = with_yardsticks(score_table(rows, names, title, title.lower()), names, own)
        return Section(title, text, [table], [trends.against_epsilon(name, own) for name in names])

    leading = [*present(rows, HEADLINE), *scores_in(rows, "own")]
    structure = [name for name in scores_in(rows, "structure") if name not in leading]
    attacks = [name for name in scores_in(rows, "risk") if name != "edge_guess_bound"]
    legend = BARS + f" {REFERENCES}" * bool(with_trust(rows, "none"))
    verdict_table = comparison_tables.verdict_table(rows)
    choices = [comparison_tables.best_table(rows), comparison_tables.match_table(rows)]
    return Page(
        "Methods compared",
        graph_line(manifest["original"]),
        comparison_tables.comparison_answer(rows),
        comparison_tables.warnings(rows),
        [
            Section(verdict_table.title, tables=[verdict_table]),
            section("Utility", legend, leading),
            Section("Which method", tables=choices),
            section("Structure", "", structure),
            section("Tasks", "", scores_in(rows, "task")),
            section("Attacks", RISK, attacks),
            Section(
                BESIDE,
                f"The first trial of each method at ε = {epsilon:g}.",
                charts=_beside(examples, trends.styles)
                + _drawing(drawn, manifest["original"]["nodes"]),
            ),
            Section(
                "Cost",
                tables=[comparison_tables.cost_table(rows)],
                charts=[trends.score_against_bytes(n, c) for c in TRAFFIC[:2] for n in HEADLINE],
            ),
            Section("Settings", tables=[provenance(manifest)]),
        ],
        TRUST,
    )


def sweep_page(
    manifest: Mapping[str, Any], outcomes: Outcomes, rows: Sequence[Row], beyond: Sequence[int]
) -> Page:
    """`beyond` holds the sizes to project to."""
    settings, styles, sections = manifest["settings"], line_styles(rows), []
    for epsilon in epsilons_of(rows):
        suffix = f"-e{epsilon:g}"
        for section in _sweep_sections(
            [r for r in rows if r["epsilon"] == epsilon], styles, beyond
        ):
            charts = [replace(chart, name=chart.name + suffix) for chart in section.drawn]
            title = f"{section.title} at ε = {epsilon:g}"
            sections.append(replace(section, title=title, charts=charts))
    sampled = f"Samples of {manifest['original']['name']}"
    graphs = sampled if settings["mean_degree"] is None else "Generated social graphs"
    return Page(
        "Utility and cost against size",
        f"{graphs}, with {' / '.join(f'{size:,}' for size in settings['sizes'])} nodes.",
        sweep_tables.sweep_answer(rows, beyond),
        comparison_tables.warnings(rows),
        [
            *sections,
            Section("The graphs", tables=[sweep_tables.graphs_table(outcomes)]),
            Section("Settings", tables=[provenance(manifest)]),
        ],
        TRUST,
    )


def _sweep_sections(rows: Sequence[Row], styles: Styles, beyond: Sequence[int]) -> list[Section]:
    """For the rows of one epsilon."""
    mild = sweep_tables.mildest(rows)
    trends, scores = Trends(mild, styles), [*present(rows, HEADLINE), *scores_in(rows, "own")]
    mildest = " These are the trials under the mildest conditions." * (len(mild) < len(rows))
    costs = [*TRAFFIC, *RESOURCES, "visits_mean"]
    return [
        Section(
            "Utility",
            f"{BARS}{mildest}",
            [sweep_tables.utility_table(mild), sweep_tables.projection_table(mild, beyond)],
            [trends.against_size(name) for name in scores],
        ),
        Section(
            "Cost",
            tables=[sweep_tables.resource_table(mild), sweep_tables.link_table(mild)],
            charts=[trends.cost_against_size(cost, beyond) for cost in costs],
        ),
        Section(
            "Imperfect devices",
            tables=[sweep_tables.condition_table(rows)],
            charts=[
                chart
                for condition in sweep_tables.CONDITION_FORMATS
                for name in [*scores, *ATTENDANCE * (condition == "wake_every")]
                for chart in Trends(rows, styles).against_condition(name, condition)
            ],
        ),
    ]


def _beside(results: Mapping[str, Result], styles: Styles) -> list[Chart | None]:
    if not results:
        return []
    original = next(iter(results.values()))["portraits"]["original"]
    graphs = {"original": original} | {m: r["portraits"]["synthetic"] for m, r in results.items()}
    return [comparison_plots.degree_chart(graphs, styles), comparison_plots.block_chart(graphs)]


def _drawing(graphs: Mapping[str, Ints], nodes: int) -> list[Chart | None]:
    if not graphs:
        return []
    return [comparison_plots.drawing(graphs, profile(graphs["original"], nodes).communities)]
