"""Two-mode studies: members report on items, which have no devices."""

import asyncio
import json

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_client.core.epsilon import UNIT
from ldp_common.errors import InputError
from ldp_server.engine.attributes import Attributes
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from ldp_server.protocols.cascade import sides
from simulator.fleets.population import Keys, Population
from tests.deploy.harness import NAMES, Deployment

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOTH = pytest.mark.parametrize("method", ["cascade", "curator"])


def ratings(members=1200, items=300):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 0.8, members), rng.lognormal(0, 1.3, items)
    who, what = (rng.choice(len(w), 8 * members, p=w / w.sum()) for w in weights)
    graph = nx.empty_graph(members + items)
    nx.set_node_attributes(graph, {node: int(node >= members) for node in graph}, "bipartite")
    graph.add_edges_from(zip(who.tolist(), (members + what).tolist(), strict=True))
    return graph


def assert_keeps_sides(run, error=0.2):
    scores = run.result["metrics"]
    assert scores["inside_side"] == 0
    assert max(scores["first_side_degree"], scores["second_side_degree"]) < error


@BOTH
def test_each_side_keeps_its_degrees_and_popular_items_stay_popular(method):
    graph = ratings()
    run = ldpgraph.simulate(graph, 2, method, two_mode=True, seed=1)
    assert_keeps_sides(run)
    assert run.result["epsilon_edge"] == 2
    assert dict(run.graph.nodes("bipartite")) == dict(graph.nodes("bipartite"))
    top = max(graph, key=graph.degree)
    assert run.graph.degree(top) == pytest.approx(graph.degree(top), rel=0.25)
    # By degrees alone, an eighth of the edges would be true ones.
    assert np.mean([graph.has_edge(*edge) for edge in run.graph.edges]) > 0.18


@BOTH
def test_many_items_are_counted_in_groups(method, monkeypatch):
    monkeypatch.setattr(sides, "_CELLS", 0)
    run = ldpgraph.simulate(ratings(items=1500), 2, method, two_mode=True, seed=1)
    assert_keeps_sides(run, 0.3)


@pytest.mark.parametrize("faults", [{"dropout": 0.3}, {"wake_every": 24}, {"transport": "grpc"}])
def test_items_stay_in_a_study_without_joining_it(faults):
    run = ldpgraph.simulate(ratings(400, 60), 3, two_mode=True, seed=0, **faults)
    assert_keeps_sides(run, 0.25)
    assert sum(side for _, side in run.graph.nodes("bipartite")) == 60
    assert run.result["turnout"] > 0.8


def test_no_report_depends_on_an_edge_inside_a_side():
    attributes = Attributes(items=np.arange(6) > 2)
    study = design_study("s", PROTOCOLS["cascade"], 6, 2 * UNIT, attributes=attributes)

    def reports(edges):
        engine = Engine(study, PROTOCOLS["cascade"], 0, attributes)
        [batch] = Population.of(study, np.array(edges), Keys.of(0)).batches(6)
        for _ in range(2):
            engine.advance()
            engine.receive(sent := batch.answer(engine.rounds[-1].plan))
            assert sent.members.tolist() == [0, 1, 2]
            yield sent.data.to_bytes()

    assert list(reports([(0, 3)])) == list(reports([(0, 1), (0, 3), (4, 5)]))
    assert list(reports([(0, 3)])) != list(reports([(0, 3), (0, 4)]))


@BOTH
@pytest.mark.parametrize("epsilon", [0.001, 1000])
@pytest.mark.parametrize("sizes", [(2, 1), (2, 30), (30, 1), (9, 9)])
def test_extreme_two_mode_input(method, epsilon, sizes):
    graph = nx.complete_bipartite_graph(*sizes)
    copy = ldpgraph.synthesise(graph, epsilon, method, two_mode=True, seed=0)
    assert all(graph.has_edge(*edge) for edge in copy.edges)
    assert epsilon < 1 or len(copy.edges) >= 0.9 * len(graph.edges)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"items": [1, 3], "method": "ldpgen"}, "ldpgen cannot keep two sides"),
        ({"items": [2, 3]}, "inside a side: '.' and '.' are both"),
        ({"two_mode": True}, "no `bipartite`"),
        ({"items": [1, 3], "public_labels": [0, 0, 1, 1]}, "cannot keep public labels as well"),
    ],
)
def test_refusals_name_the_cause(options, complaint):
    with pytest.raises(InputError, match=complaint):
        ldpgraph.synthesise(nx.path_graph(4), **options)


def test_sides_that_come_from_the_rows_make_a_trial():
    rows, members = [("ana", "x"), ("ben", "x"), ("ben", "y")], ["ana", "ben", "cho"]
    trial = ldpgraph.synthesise(rows, two_mode=True, roster=[*members, "x", "y"])
    assert "items=" in trial.graph["why_not_private"]
    assert not ldpgraph.synthesise(rows, items=["x", "y"]).graph["private"]
    assert ldpgraph.synthesise(rows, two_mode=True, roster=members, items=[*"xyz"]).graph["private"]


def test_two_sides_in_a_deployment(tmp_path, capsys):
    seen = {"ana": ["x", "ben"], "ben": ["x", "y"], "cho": ["z"]}  # dev never joins
    (tmp_path / "films").write_text("x\ny\nz\nunseen\n")
    (tmp_path / "mixed").write_text("x\nana\n")

    async def scenario(deployment):
        command, start = (
            deployment.command,
            "start DIR --study s --epsilon 500 --deadline 1s --items",
        )
        assert await command(f"{start} {tmp_path}/mixed") != 0
        async with deployment.serving():
            assert await command(f"{start} {tmp_path}/films") == 0
            devices = {name: deployment.device(name, budget=500) for name in seen}
            await asyncio.gather(*(devices[name].take_part("s", seen[name]) for name in seen))
            assert (await deployment.ended()).turnout == 0.75
            assert await command(f"export DIR --study s --release {tmp_path}/out") == 0
            assert await command("verify DIR") == 0

    with Deployment(tmp_path, NAMES) as deployment:
        asyncio.run(scenario(deployment))
    lines = (tmp_path / "out/synthetic.edges").read_text().splitlines()
    assert {line for line in lines if line[0] != "#"} == {"ana\tx", "ben\tx", "ben\ty", "cho\tz"}
    record = json.loads((tmp_path / "out/release.json").read_text())
    assert (record["members"], record["turnout"]) == (7, 0.75)
    assert "'ana' is both a member and an item" in capsys.readouterr().err


@pytest.mark.parametrize("roster", [["ana", "ben"], ["ana", "ben", "x", "y", "z"]])
def test_a_roster_does_not_declare_the_sides_of_a_networkx_graph(tmp_path, roster):
    """With one more edge, z would be named in the release, or would change sides."""
    (tmp_path / "seen.txt").write_text("ana x\nben x\nben y\n")
    graph = ldpgraph.read_graph(tmp_path / "seen.txt", two_mode=True)
    trial = ldpgraph.synthesise(graph, two_mode=True, roster=roster)
    assert not trial.graph["private"] and "items=" in trial.graph["why_not_private"]
    assert ldpgraph.synthesise(graph, roster=roster, items=[*"xyz"]).graph["private"]


def test_a_file_that_lists_both_sides_declares_them(tmp_path):
    (tmp_path / "seen.net").write_text("*Vertices 5 2\n*Edges\n1 3\n2 3\n2 4\n")
    graph = ldpgraph.read_graph(tmp_path / "seen.net")
    assert ldpgraph.synthesise(graph, two_mode=True).graph["private"]
