import doctest
import json
from datetime import date, datetime
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from tests.commands.helpers import result_in


def test_the_documented_examples_run():
    assert doctest.testmod(ldpgraph) == (0, 4)
    for name in "python.md", "windows.md":
        page = Path(__file__).parents[2] / "docs" / name
        outcome = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
        assert outcome.failed == 0 < outcome.attempted


def test_nodes_come_back_as_they_were_and_nothing_else_does():
    graph = nx.grid_2d_graph(5, 6)
    graph.add_node("alone", secret=1)
    graph.graph["secret"] = graph.edges[(0, 0), (0, 1)]["secret"] = 1
    synthetic = ldpgraph.synthesise(graph, 50, "rr", roster=graph.nodes)
    assert set(synthetic) == set(graph)
    assert set(map(frozenset, synthetic.edges)) == set(map(frozenset, graph.edges))
    assert "secret" not in repr([synthetic.graph, synthetic.nodes.data(), synthetic.edges.data()])
    assert (synthetic.graph["epsilon_edge"], synthetic.graph["private"]) == (50, True)


def test_the_order_of_the_input_leaves_no_trace():
    club = nx.karate_club_graph()
    one, other = (
        ldpgraph.synthesise(graph, method="ldpgen", seed=1)
        for graph in (club, nx.Graph(list(club.edges)[::-1]))
    )
    assert list(one.nodes.data()) == list(other.nodes.data())
    assert list(one.edges) == list(other.edges)
    assert set(one.nodes[0]) == {"community", "degree"}
    assert not one.graph["private"]


def test_synthetic_labels_are_the_callers_own():
    club = nx.karate_club_graph()
    synthetic = ldpgraph.synthesise(
        club, 50, "tricycle", labels=dict(club.nodes.data("club")), seed=1
    )
    assert {label for _, label in synthetic.nodes.data("label")} == {"Mr. Hi", "Officer"}


def test_numpy_numbers_are_taken_and_the_result_is_plain_json():
    numbers = {"seed": np.int64(1), "group_size": np.int32(2), "dropout": np.float32(0.25)}
    result = ldpgraph.simulate(
        nx.path_graph(9), np.float32(4), "dgg", metrics="none", **numbers
    ).result
    assert json.loads(json.dumps(result))["settings"].items() >= numbers.items()


def test_a_group_of_edges_shares_epsilon():
    assert ldpgraph.synthesise(nx.path_graph(9), 6, "rr", group_size=3).graph["epsilon_edge"] == 2


def test_it_agrees_with_the_command(cli, friends):
    cli("run --method ldpgen --seed 3 --transport memory --out out", friends)
    graph = ldpgraph.read_graph(friends)
    simulation = ldpgraph.simulate(graph, method="ldpgen", seed=3)
    written = ldpgraph.read_graph("out/synthetic.edges")
    assert set(map(frozenset, simulation.graph.edges)) == set(map(frozenset, written.edges))
    assert simulation.result["metrics"] == result_in("out")["metrics"]
    assert ldpgraph.evaluate(graph, written) == result_in("out")["metrics"]


def test_windows_agree_with_the_command(cli):
    rows = [(n, (n + day) % 40, datetime(2024, 1, day, 9)) for n in range(40) for day in (1, 2, 5)]
    Path("rows.csv").write_text("".join(f"{u},{v},{time}\n" for u, v, time in rows))
    Path("names").write_text("\n".join(map(str, range(41))))
    days = [date(2024, 1, day) for day in (1, 3, 6)]
    options = f"--method rr --epsilon 8 --seed 1 --boundaries {','.join(map(str, days))}"
    cli(f"windows rows.csv --roster names --out out {options}")
    graphs = ldpgraph.synthesise_windows(iter(rows), range(41), days, 8, "rr", seed=1)
    for number, graph in enumerate(graphs, 1):
        written = nx.read_edgelist(f"out/window-{number}/synthetic.edges", nodetype=int)
        assert set(graph) == set(range(41)) and nx.utils.edges_equal(graph.edges, written.edges)
    assert [(g.graph["end"], g.graph["epsilon_window"]) for g in graphs] == [
        (days[1], 4),
        (days[2], 4),
    ]


def test_evaluate_takes_labels_and_an_edgeless_graph():
    cliques = nx.caveman_graph(3, 8)
    labels = {node: f"cave {node // 8}" for node in cliques if node % 8}
    assert ldpgraph.evaluate(cliques, cliques, labels=labels)["label_ari"] == 1
    assert ldpgraph.evaluate(cliques, nx.Graph())["density"] == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda g: ldpgraph.synthesise(g, 0), "epsilon"),
        (lambda g: ldpgraph.synthesise(g, method="magic"), "magic"),
        (lambda g: ldpgraph.synthesise(g, seed=1.5), "seed"),
        (lambda g: ldpgraph.synthesise(nx.empty_graph(3)), "empty"),
        (lambda g: ldpgraph.evaluate(g, nx.path_graph(9)), "node 4 is not in the original"),
        (lambda g: ldpgraph.synthesise_windows(g.edges, g, [0, 1]), "two nodes and a time"),
        (lambda g: ldpgraph.synthesise(g, sead=1), "no option is called 'sead'"),
        (lambda g: ldpgraph.synthesise(g, dropout="0.1"), "dropout must be"),
        (lambda g: ldpgraph.synthesise(g, method=3), "a file, a function or a name"),
        (lambda g: ldpgraph.evaluate(g, [(0, 1)]), "networkx graph, not list"),
        (
            lambda g: ldpgraph.synthesise_windows([(0, 9, 0)], g, [0, 1]),
            "lacks 1 of the graph's nodes",
        ),
        (lambda g: ldpgraph.synthesise_windows([], g, [0, 1], method="tmf"), "tmf"),
    ],
)
def test_bad_input_is_an_input_error(call, cause):
    with pytest.raises(ldpgraph.InputError, match=cause):
        call(nx.path_graph(4))
