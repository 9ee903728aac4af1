import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.experiments.findings import MeanInterval, estimate_of, matching_epsilon, winners
from simulator.methods import METHODS
from simulator.report import comparison_tables, verdicts
from simulator.report.columns import marked
from simulator.report.tables import Cell, estimate_cell, loss, size
from simulator.runs.graph_summary import graph_summary


def curve(points):
    return {x: MeanInterval(mean) for x, mean in points.items()}


def rows(metric, **cells):
    return [
        {"method": method, "trust": METHODS[method].trust, "epsilon": epsilon, metric: value}
        | {"protects": None if method == "random" else "one edge"}
        for method, by_epsilon in cells.items()
        for epsilon, values in by_epsilon.items()
        for value in values
    ]


def test_an_interval_is_students():
    values = [0.2, 0.25, 0.4, 0.31]
    estimate = MeanInterval.of(values)
    expected = scipy.stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert estimate.interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize("values", [[0.2], [1.0, 1.0, 1.0]])
def test_trials_that_show_no_spread_claim_no_certainty(values):
    assert estimate_cell(MeanInterval.of(values)).note == ""
    assert not MeanInterval.of(values).is_apart_from(MeanInterval.of([0.0, 0.0]))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(0, 10**5), min_size=2, max_size=5, unique=True))
def test_a_printed_interval_is_in_the_scores_range_and_never_a_point(steps):
    for name in ("ari", "modularity_kept", "ndcg"):
        cell = estimate_cell(estimate_of([{name: step / 10**5} for step in steps], name))
        low, high = map(float, cell.note.split(" to "))
        assert (0 if name == "ndcg" else -0.5) <= low <= cell.numbers[0] <= high <= 1
        assert low < high


def test_two_estimates_are_apart_when_welch_says_so():
    rng, verdicts_seen = np.random.default_rng(0), set()
    for _ in range(60):
        one, other = rng.normal(0, 1, 3).tolist(), rng.normal(3, 2, 5).tolist()
        apart = MeanInterval.of(one).is_apart_from(MeanInterval.of(other))
        assert apart == (scipy.stats.ttest_ind(one, other, equal_var=False).pvalue < 0.05)
        verdicts_seen.add(apart)
    assert verdicts_seen == {True, False}


def test_a_match_within_the_noise_says_so():
    found = rows("overall", rr={1: [0.1, 0.3]}, tmf={1: [0.2, 0.4]})
    assert comparison_tables.comparison_answer(found)[-1].endswith(
        "the trials cannot separate the two."
    )
    assert comparison_tables.match_table(found).rows == [["rr, to match tmf", "at most 1 †"]]


def test_a_winner_is_marked_when_the_trials_cannot_tell():
    found = {"rr": {1: [0.1, 0.101], 2: [0.1, 0.3], 4: [0.1]}}
    found["dgg"] = {1: [0.5, 0.501], 2: [0.2, 0.4], 4: [0.9]}
    best = winners(rows("overall", **found), "overall")
    assert [(w.method, w.close) for w in best.values()] == [("rr", False), *[("rr", True)] * 2]
    assert winners(rows("ari", **found), "ari")[1].method == "dgg"


@pytest.mark.parametrize(
    ("points", "metric", "expected"),
    [
        ({1: 0.4, 4: 0.2}, "overall", "about 2"),
        ({1: 0.2, 4: 0.4}, "ari", "about 2"),
        ({1: 0.3, 4: 0.2}, "overall", "at most 1"),
        ({1: 0.5, 4: 0.4}, "overall", "over 4"),
        ({1: 0.2, 2: 0.4, 8: 0.2}, "overall", "about 4"),  # one lucky point is no match
    ],
)
def test_the_matching_epsilon(points, metric, expected):
    assert str(matching_epsilon(curve(points), MeanInterval(0.3), metric)) == expected


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=6), st.floats(0, 1), st.floats(0, 1))
def test_a_harder_target_needs_no_less_and_nothing_is_extrapolated(errors, one, other):
    points = curve(dict(enumerate(errors, 1)))
    hard, easy = (
        matching_epsilon(points, MeanInterval(t), "overall") for t in sorted([one, other])
    )
    assert 1 - 1e-9 <= easy.epsilon <= hard.epsilon + 1e-9 <= len(errors) + 2e-9


def test_the_answer_names_the_best_of_each_kind_and_the_match():
    found = rows(
        "overall",
        rr={1: [0.4] * 4, 4: [0.2] * 4},
        dgg={1: [0.5] * 4, 4: [0.5] * 4},
        tmf={1: [0.3] * 4, 4: [0.1] * 4},
        random={1: [0.0] * 4},
    )
    assert comparison_tables.comparison_answer(found) == [
        "At ε = 1 the best local method is rr, with an overall error of 0.400.",
        "At ε = 1 the only central method is tmf, with an overall error of 0.300.",
        "To match the overall error of tmf at ε = 1, rr needs an ε of about 2.",
    ]
    assert comparison_tables.best_table(found).rows[0][1] == Cell("tmf 0.300", "rr 0.400")
    assert comparison_tables.match_table(found).rows[0] == ["rr, to match tmf", "about 2", "over 4"]


def test_two_units_of_privacy_are_marked_and_never_ranked_together():
    found = rows("overall", rr={1: [0.4]}, tmf={1: [0.3]})
    assert marked(found) == found
    person = {"method": "mine", "overall": 0.1, "protects": "all of one person's edges"}
    mixed = marked([*found, found[1] | person])
    names = [row[0].text for row in comparison_tables.utility_table(mixed).cells]
    assert names == ["rr per edge", "tmf per edge", "mine per person"]
    best = [row[1].text for row in comparison_tables.best_table(mixed).cells]
    assert best == ["tmf per edge 0.300 †", "mine per person 0.100"]
    assert "mine" not in str(comparison_tables.match_table(mixed).rows)


@pytest.mark.parametrize(
    ("name", "copy", "random", "exact", "verdict"),
    [
        ("degree", 0.2, 0.9, 0.1, "kept"),
        ("degree", 0.5, 0.9, 0.1, "partly kept"),
        ("degree", 0.8, 0.9, 0.1, "lost"),
        ("ari", 0.55, 0.0, 0.6, "kept"),
        ("ari", 0.55, 0.0, None, "partly kept"),
        ("ari", 0.01, 0.0, 0.01, "lost"),  # not kept just because exact loses it too
        ("closeness", 0.03, 0.02, 0.04, "kept"),
    ],
)
def test_a_verdict_is_judged_between_the_reference_lines(name, copy, random, exact, verdict):
    lines = {"random": {name: random}} | ({} if exact is None else {"exact": {name: exact}})
    assert [cell.text for cell in verdicts.judge({name: copy}, lines).values()] == [verdict]


def test_a_loss_is_short_and_never_understated():
    assert list(map(loss, [1.92963, 1.921, 2, 0.1 + 0.2, 1000])) == ["1.93"] * 2 + [
        "2",
        "0.3",
        "1000",
    ]


def test_sizes_never_fall_into_scientific_notation():
    assert list(map(size, [999, 999.7, 999_700, 1.5e9])) == ["999 B", "1 kB", "1 MB", "1.5 GB"]


def test_a_graph_summary_has_block_densities_only_for_blocks_too_large_to_show_an_edge():
    clique = [(u, v) for v in range(10) for u in range(v)]
    edges, communities = np.array([*clique, (0, 10), (20, 21)]), np.repeat([0, 1, 2], [10, 10, 2])
    drawn = graph_summary(edges, communities)
    assert drawn["block_densities"] == [[1, 0.01], [0.01, 0]]
    at_or_above = dict(zip(drawn["degrees"], drawn["nodes_at_or_above"], strict=True))
    assert (at_or_above[1], at_or_above[9], at_or_above[10]) == (13, 10, 1)
