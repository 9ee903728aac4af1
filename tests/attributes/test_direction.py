"""Directed studies: the unit is an arc, from the device's counts to the release."""

import asyncio
import itertools
import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.epsilon import UNIT
from ldp_client.core.questions import Arcs, Counts, Plan, Study
from ldp_client.device import cli as client
from ldp_common.errors import InputError, MalformedError
from ldp_server.engine.answers import gather_answers
from simulator.fleets.population import Keys, Population
from tests.deploy.harness import NAMES, Deployment, until

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOTH = pytest.mark.parametrize("method", ["cascade", "curator"])
EXACT = {"epsilon": 30 * UNIT, "asked": np.ones(3, bool), "groups": np.zeros(3, int)}
QUESTIONS = Arcs(**EXACT), Arcs(**EXACT, mutual=True, oriented=True), Counts(**EXACT)
STUDY = Study("s", "cascade", 3, 1000 * UNIT, 1000 * UNIT, directed=True)


def counts_of(arcs, study=STUDY):
    plan = decode_plan(encode_plan(Plan("s", 1, QUESTIONS)), 3)
    [batch] = Population.of(study, np.array(arcs, int).reshape(-1, 2), Keys.of(0)).batches(3)
    return [answers.counts for answers in gather_answers([batch.answer(plan)], plan)]


def test_a_device_counts_arcs_out_in_and_mutual_and_contacts_once():
    arcs, mutual, plain = counts_of([(0, 1), (1, 0), (0, 2)])
    assert arcs.tolist() == [[2, 1], [1, 1], [0, 1]]
    assert mutual.sum() == 1
    assert plain.ravel().tolist() == [2, 1, 1]


def test_one_arc_moves_no_answer_by_more_than_it_is_charged():
    possible = list(itertools.permutations(range(3), 2))
    graphs = [frozenset(g) for size in range(7) for g in itertools.combinations(possible, size)]
    answers = {graph: counts_of(list(graph)) for graph in graphs}
    moves = [
        [np.abs(a - b).sum() for a, b in zip(answers[graph], answers[graph | {arc}], strict=True)]
        for graph, arc in itertools.product(graphs, possible)
    ]
    assert np.max(moves, axis=0).tolist() == [2, 1, 2]


def test_a_study_of_edges_cannot_ask_about_arcs():
    with pytest.raises(MalformedError, match="the terms are for edges"):
        counts_of([(0, 1)], replace(STUDY, directed=False))


def votes(mirrored, nodes=900):
    """A third of the members receive nearly all arcs, and some of those are returned."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(size=nodes)
    tails = rng.choice(nodes, 12 * nodes, p=activity / activity.sum())
    arcs = np.column_stack([tails, rng.integers(nodes // 3, size=len(tails))])
    graph = nx.empty_graph(nodes, nx.DiGraph)
    graph.add_edges_from([*arcs.tolist(), *arcs[rng.random(len(arcs)) < mirrored, ::-1].tolist()])
    return graph


@BOTH
@pytest.mark.parametrize("mirrored", [0, 0.4, 1])
def test_degrees_and_reciprocity_are_kept(method, mirrored):
    run = ldpgraph.simulate(votes(mirrored), 2, method, seed=1)
    scores = run.result["metrics"]
    assert isinstance(run.graph, nx.DiGraph)
    assert run.result["protects"] == "one arc"
    assert 1.99 < run.result["epsilon_edge"] <= 2
    assert max(scores["in_degree"], scores["out_degree"]) < 0.15
    assert scores["reciprocity_error"] < 0.05


@pytest.mark.parametrize("faults", [{"dropout": 0.3}, {"wake_every": 24}, {"transport": "grpc"}])
def test_direction_and_labels_go_together_in_a_real_fleet(faults):
    graph = votes(0.2, 450)
    labels = {node: node < 150 for node in graph}
    scores = ldpgraph.simulate(graph, 3, public_labels=labels, seed=0, **faults).result["metrics"]
    assert max(scores["in_degree"], scores["out_degree"]) < 0.25
    assert scores["homophily_error"] < 0.08


@BOTH
@pytest.mark.parametrize("epsilon", [0.001, 1000])
def test_extreme_directed_input(method, epsilon):
    for graph in nx.path_graph(2, nx.DiGraph), nx.complete_graph(12, nx.DiGraph):
        for options in {}, {"labels": {0: "a", 1: "b"}, "label_epsilon": 1}:
            copy = ldpgraph.synthesise(graph, epsilon, method, seed=0, **options)
            assert (len(copy), nx.number_of_selfloops(copy)) == (len(graph), 0)


def test_direction_is_refused_or_dropped_only_when_asked():
    graph = votes(0, 30)
    with pytest.raises(InputError, match="rr cannot keep direction"):
        ldpgraph.synthesise(graph, method="rr")
    assert not ldpgraph.synthesise(graph, method="rr", directed=False).is_directed()
    with pytest.raises(InputError, match="no direction to keep"):
        ldpgraph.synthesise(nx.path_graph(4), directed=True)


def test_a_comparison_scores_direction():
    trials = ldpgraph.compare(votes(0.3, 90), epsilon=[4], trials=1, references=False).trials
    assert [trial["method"] for trial in trials] == ["cascade", "curator"]
    assert trials[0]["reciprocity_error"] < 0.2


def test_direction_in_a_deployment(tmp_path, capsys):
    arcs = {("ana", "ben"), ("ben", "ana"), ("cho", "ana"), ("cho", "dev")}

    async def take_part(deployment, name, senders=True):
        (tmp_path / f"{name}.out").write_text("\n".join(b for a, b in arcs if a == name))
        (tmp_path / f"{name}.in").write_text("\n".join(a for a, b in arcs if b == name))
        line = f"run {tmp_path}/{name} --study s --neighbours {tmp_path}/{name}.out"
        return await deployment.command(line + f" --senders {tmp_path}/{name}.in" * senders, client)

    async def scenario(deployment):
        async with deployment.serving():
            assert await deployment.command("start DIR --study s --epsilon 500 --directed") == 0
            devices = [deployment.device(name, budget=500) for name in NAMES]
            assert await take_part(deployment, "ana", senders=False) != 0
            assert devices[0].status()["spent"] == 0
            for device, name in zip(devices[1:], NAMES[1:], strict=True):
                device.senders = [a for a, b in arcs if b == name]
            first = asyncio.create_task(take_part(deployment, "ana"))
            await until(lambda: deployment.progress().joined)
            await asyncio.gather(
                *(
                    d.take_part("s", [b for a, b in arcs if a == d.invite.member])
                    for d in devices[1:]
                )
            )
            assert await first == 0
            await deployment.ended()
            assert await deployment.command(f"export DIR --study s --release {tmp_path}/out") == 0

    with Deployment(tmp_path) as deployment:
        asyncio.run(scenario(deployment))
    lines = (tmp_path / "out/synthetic.edges").read_text().splitlines()
    assert {tuple(line.split()) for line in lines if line[0] != "#"} == arcs
    assert (
        json.loads((tmp_path / "out/release.json").read_text())["guarantee"]["protects"]
        == "one arc"
    )
    printed = capsys.readouterr()
    assert "give --senders too" in printed.err
    assert "(for one arc)" in printed.out


def test_a_copy_says_when_its_epsilon_is_for_an_arc():
    assert ldpgraph.synthesise(nx.path_graph(4, nx.DiGraph)).graph["protects"] == "one arc"
