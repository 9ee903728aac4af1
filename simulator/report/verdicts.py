"""What a synthetic graph is good for, judged between the `random` and `exact` reference lines."""

from collections.abc import Mapping
from contextlib import suppress

from ldp_common.errors import InputError
from simulator.metrics import METRICS
from simulator.report.tables import Cell, Table, in_words, number_cell
lazy from simulator.runs.options import RunOptions
lazy from simulator.runs.results import Result, Scorer
lazy from simulator.runs.synthesis import run_method

type Scores = Mapping[str, float]

ASPECTS = {
    "Degrees": "degree",
    "Communities": "ari",
    "Triangles": "clustering",
    "Paths": "closeness",
    "Rankings": "ndcg",
}
VERDICTS = KEPT, PARTLY, LOST = "kept", "partly kept", "lost"
KEPT_SHARE, LOST_SHARE = 0.75, 0.25  # of the way from random to exact
NEGLIGIBLE = 0.02  # a difference in error that is within the noise of one trial
SMALL_ERROR = 0.1
MOST_EXACT_EDGES = 500_000  # above this, making `exact` would take about as long as the study
RULE = (
    "Kept: at least three quarters of the way from random, a random graph of the same size, to "
    "exact, the generator given the true statistics with no privacy. Lost: under a quarter of the "
    f"way. Where the two lines agree, an error up to {SMALL_ERROR} is kept."
)


def reference_scores(scorer: Scorer) -> dict[str, dict[str, float]]:
    """The structural scores of the reference lines on this graph, from a fixed seed."""
    assert scorer.evaluator is not None
    graph, scores = scorer.input_graph, {}
    for line in ["random", *["exact"] * (len(graph.graph.edges) <= MOST_EXACT_EDGES)]:
        with suppress(InputError):  # it cannot make this kind of graph
            edges = run_method(graph, RunOptions(line, seed=0)).release.edges
            scores[line] = scorer.evaluator.structure_scores(edges)
    return scores


def judge(scores: Scores, references: Mapping[str, Scores]) -> dict[str, Cell]:
    """A verdict on each aspect. Without `exact`, a perfect score stands in for it."""
    verdicts = {}
    for aspect, name in ASPECTS.items():
        if name in scores and name in references.get("random", {}):
            exact = _error(references["exact"], name) if "exact" in references else 0
            verdicts[aspect] = _verdict(
                _error(scores, name), _error(references["random"], name), exact
            )
    return verdicts


def _error(scores: Scores, name: str) -> float:
    return scores[name] if METRICS[name].better == "lower" else 1 - scores[name]


def _verdict(error: float, random: float, exact: float) -> Cell:
    if random - exact <= 2 * NEGLIGIBLE:
        verdict = KEPT if error <= SMALL_ERROR else PARTLY if error < 2 * SMALL_ERROR else LOST
        return Cell(verdict, "random does as well as exact")
    share = (random - error) / (random - exact)
    if share >= KEPT_SHARE or error - exact <= NEGLIGIBLE:
        return Cell(KEPT)
    return Cell(PARTLY if share >= LOST_SHARE else LOST)


def verdict_answer(result: Result) -> list[str]:
    verdicts = judge(result["metrics"], result.get("reference_metrics", {}))
    parts = [
        f"{verdict.capitalize()}: {in_words(aspects)}."
        for verdict in VERDICTS
        if (aspects := [name.lower() for name, cell in verdicts.items() if cell.text == verdict])
    ]
    return [" ".join(parts)] if parts else []


def verdict_table(result: Result) -> Table:
    references = result.get("reference_metrics", {})
    lines = {"This copy": result["metrics"]} | references
    rows: list[list[Cell | str]] = []
    for aspect, verdict in judge(result["metrics"], references).items():
        name = ASPECTS[aspect]
        measure = Cell(METRICS[name].title, f"{METRICS[name].better} is better")
        rows.append([aspect, verdict, measure, *(number_cell(s[name]) for s in lines.values())])
    note = "" if "exact" in references else " Here a perfect score stands in for exact."
    header = ["Aspect", "Verdict", "Measure", *lines]
    return Table("What the copy is good for", header, rows, RULE + note, "verdicts")
