import math
import pickle
import sys

import numpy as np
import pytest

from ldp_common.errors import InputError
from simulator.metrics import METRICS, Evaluator, check_level, select_metrics
from simulator.social import planted_graph

GRAPH, COMMUNITIES = planted_graph(60, 0)
EDGES = GRAPH.edges
COMPLETE = np.column_stack(np.triu_indices(60, 1))


@pytest.fixture(scope="module")
def with_tasks():
    pytest.importorskip("torch")
    evaluator = Evaluator(EDGES, 60, "all", COMMUNITIES, arcs=EDGES, sides=np.arange(60) % 2)
    return pickle.loads(pickle.dumps(evaluator))


def test_structure_needs_no_pytorch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    evaluation = pickle.loads(pickle.dumps(Evaluator(EDGES, 60))).evaluate(EDGES[::2], 1)
    assert {METRICS[name].group for name in evaluation.scores} == {"structure"}
    assert evaluation.profile.edge_count == len(EDGES[::2])
    with pytest.raises(InputError, match="pip install torch"):
        Evaluator(EDGES, 60, "all")


def test_label_agreement_ignores_unknown_nodes_and_the_numbering():
    labels = 10**15 * Evaluator(EDGES, 60).original.communities
    labels[::3] = -1
    evaluator = Evaluator(EDGES, 60, labels=labels)
    assert evaluator.baseline["label_ari"] == 1
    assert evaluator.evaluate(EDGES, 1).scores["label_ari"] == 1
    assert evaluator.evaluate(EDGES[:0], 1).scores["label_ari"] == 0


def test_a_copy_loses_nothing_and_hides_nothing(with_tasks):
    as_released = {"labels": COMMUNITIES, "arcs": EDGES, "rerun": lambda edges: edges}
    scores = with_tasks.evaluate(EDGES, math.inf, **as_released).scores
    assert list(scores) == list(METRICS)
    assert all(METRICS[k].bounds[0] <= v <= METRICS[k].bounds[1] for k, v in scores.items())
    assert scores["spread_error"] == scores["link_auroc_error"] == scores["node_f1_error"] == 0
    assert scores["seed_quality"] == scores["edge_guess"] == scores["edge_guess_bound"] == 1
    for name in with_tasks.baseline.keys() & scores.keys():
        assert with_tasks.baseline[name] == scores[name], name


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("edges", [EDGES[:0], EDGES[:1], COMPLETE], ids=["none", "one", "all"])
def test_useless_graphs_give_finite_scores(with_tasks, edges):
    scores = with_tasks.evaluate(edges, 1).scores
    assert np.isfinite(list(scores.values())).all()
    assert scores["link_auroc"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Evaluator(EDGES, 60, "some"), "not 'some'"),
        (lambda: check_level("all", 10**6), "at most 500,000 nodes"),
        (lambda: Evaluator(EDGES, 60, labels=COMMUNITIES[:5]), "5 labels for 60 nodes"),
        (lambda: Evaluator(EDGES, 60, labels=np.full(60, -1)), "two classes"),
        (lambda: Evaluator(EDGES, 60).evaluate(EDGES, math.nan), "epsilon"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


@pytest.mark.parametrize(
    ("edges", "labels", "cause"),
    [
        (EDGES[:9], None, "at least 10 edges"),
        (COMPLETE, None, "nearly complete"),
        (EDGES, np.arange(60) - 57, "10 labelled nodes, not 3"),
    ],
)
def test_too_little_to_split_is_refused(edges, labels, cause):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match=cause):
        Evaluator(edges, 60, "all", labels)


def test_plug_ins_get_named_graphs_of_their_own_and_add_scores(tmp_path):
    (file := tmp_path / "emptied.py").write_text(
        "def score(original, synthetic):\n"
        "    size = original.size()\n"
        "    original.clear()\n"
        "    return synthetic.size() / size\n"
    )

    def last_degree(original, synthetic):
        return original.degree["n59"] + len(synthetic) + original.nodes["n0"]["label"]

    names = [f"n{node}" for node in range(60)]
    evaluator = Evaluator(EDGES, 60, [file, last_degree], COMMUNITIES, names=names)
    file.unlink()
    scores = pickle.loads(pickle.dumps(evaluator)).evaluate(EDGES[:5], 1).scores
    assert list(scores.items())[-2:] == [
        ("emptied", 5 / len(EDGES)),
        ("last_degree", (EDGES == 59).sum() + 60 + COMMUNITIES[0]),
    ]
    assert "overall" in scores


@pytest.mark.parametrize("value", ["'high'", "None", "float('nan')", "[1]", "1j"])
def test_a_plug_in_that_returns_no_number_is_named(value, tmp_path):
    (tmp_path / "odd.py").write_text(f"def score(original, synthetic): return {value}")
    evaluator = Evaluator(EDGES, 60, f"structure, {tmp_path / 'odd.py'}")
    with pytest.raises(InputError, match=r"odd\.py must return a finite number"):
        evaluator.evaluate(EDGES, 1)


def test_a_selection_has_one_level_and_no_two_scores_of_one_name():
    def ari(original, synthetic):
        return 0

    assert str(select_metrics("risk,structure")) == "risk"
    for spec, cause in [(ari, "renamed"), ([len, len], "renamed"), ("none,all", "'none' and")]:
        with pytest.raises(InputError, match=cause):
            select_metrics(spec)
