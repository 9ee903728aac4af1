"""Public and private labels: the mechanism, the ledger, the table, and whole runs."""

import asyncio
import json
import math
import sqlite3
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_client.core.codec.plans import decode_plan, encode_plan
from ldp_client.core.epsilon import UNIT
from ldp_client.core.labels import Label, randomised_labels, truthful_share
from ldp_client.core.questions import Plan, Study
from ldp_client.core.responder import Responder
from ldp_client.device import cli as client
from ldp_client.device.api import Device
from ldp_client.device.ledger import Ledger
from ldp_common.arrays import Rows
from ldp_common.database import StoreError
from ldp_common.errors import BudgetError, InputError, MalformedError
from ldp_server.engine.attributes import Attributes
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from simulator.fleets.memory import run_in_memory
from simulator.fleets.population import Keys, Population
from tests.deploy.harness import Deployment, execute
from tests.deploy.test_upgrade import unpack
from tests.methods.helpers import planted, stream

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
BOTH = pytest.mark.parametrize("method", ["cascade", "curator"])
STUDY = Study("s", "cascade", 4, UNIT, UNIT, label_set=("a", "b"), label_epsilon=UNIT)


def teams(inside, across, size=600):
    """Too sparse for a study to find the teams without their labels."""
    graph = nx.planted_partition_graph(4, size, inside / size, across / size / 3, seed=0)
    nx.set_node_attributes(graph, {node: "abcd"[node // size] for node in graph}, "team")
    return graph


def test_randomised_labels_have_the_stated_odds_and_a_bad_label_is_uniform():
    members = np.arange(100_000)
    for label, odds in [(2, [1, 1, math.e, 1]), (-1, [1] * 4), (7, [1] * 4)]:
        answers = randomised_labels(np.full(len(members), label), 4, UNIT, members, stream())
        assert np.bincount(answers) / len(members) == pytest.approx(
            np.divide(odds, sum(odds)), abs=0.006
        )


@pytest.mark.parametrize("choices", [2, 7, 4096])
@pytest.mark.parametrize("epsilon", [0.001, 3, 30])
def test_rounding_is_toward_more_noise(choices, epsilon):
    share = truthful_share(int(epsilon * UNIT), choices)
    assert 0.999 * epsilon < math.log1p(share * choices / (1 - share)) <= epsilon


def test_a_device_answers_only_the_label_question_of_its_terms():
    def plan(**change):
        label = Label(epsilon=UNIT, asked=np.ones(4, bool), groups=np.zeros(4, int), choices=2)
        return decode_plan(encode_plan(Plan("s", 1, (replace(label, **change),))), 4)

    def device(study):
        return Responder(study, np.arange(1), Rows.of_bytes([b""]), noisy_labels=np.ones(1, int))

    assert device(STUDY).answer(plan()).data.values.tolist() == [1, 2]
    plain = replace(STUDY, label_set=(), label_epsilon=0)
    for study, asked in [(STUDY, plan(choices=3)), (STUDY, plan(epsilon=2)), (plain, plan())]:
        with pytest.raises(MalformedError, match="a label that the terms do not"):
            device(study).answer(asked)


def test_a_label_is_randomised_once_and_charged_to_its_own_budget(tmp_path):
    Ledger.create(path := tmp_path / "ledger", 5 * UNIT, 0)
    ledger = Ledger(path)
    with pytest.raises(BudgetError, match="--label-budget"):
        ledger.noisy_label(STUDY, "a")
    ledger.set_label_budget(UNIT)
    answers = {ledger.noisy_label(replace(STUDY, name=f"s{n}"), "ab"[n % 2]) for n in range(20)}
    assert len(answers) == 1
    assert (ledger.balance().label_spent, ledger.balance().spent) == (UNIT, 0)
    with pytest.raises(BudgetError, match="0 of the label budget"):
        ledger.noisy_label(replace(STUDY, label_set=("b", "a")), "a")
    with pytest.raises(BudgetError, match="never rise"):
        ledger.set_label_budget(2 * UNIT)
    execute(path, "DELETE FROM labels")
    with pytest.raises(StoreError, match="checksum"):
        ledger.balance()
    ledger.close()


def test_a_format_1_ledger_keeps_its_accounts_and_takes_a_label_budget(tmp_path):
    unpack("stopped-study", tmp_path)
    path = min(tmp_path.glob("*/ledger.sqlite"))
    before = execute(path, "SELECT study, spent FROM accounts")
    with pytest.raises(sqlite3.OperationalError):
        execute(path, "SELECT * FROM labels")
    ledger = Ledger(path)
    ledger.set_label_budget(UNIT)
    ledger.noisy_label(replace(STUDY, epsilon_device=0), "a")
    assert [(a.study, a.spent) for a in ledger.balance().accounts.values()] == before != []
    ledger.close()


@BOTH
@pytest.mark.parametrize(("inside", "across"), [(6, 1), (0.3, 7)])
def test_public_labels_mix_as_in_the_true_graph(method, inside, across):
    graph = teams(inside, across)
    run = ldpgraph.simulate(graph, 2, method, public_labels="team", seed=1)
    assert run.result["metrics"]["homophily_error"] < 0.04
    assert run.result["metrics"]["degree"] < 0.15
    assert dict(run.graph.nodes("label")) == dict(graph.nodes("team"))
    if inside > across:
        assert len({(data["label"], data["community"]) for _, data in run.graph.nodes.items()}) == 4


@BOTH
def test_private_labels_keep_their_shares_and_mixing(method):
    graph = teams(10, 2)
    options = {"labels": "team", "label_set": "a,b,c,d,unused", "label_epsilon": 3}
    run = ldpgraph.simulate(graph, 2, method, seed=1, **options)
    assert run.result["metrics"]["homophily_error"] < 0.08
    assert run.result["metrics"]["label_shares"] < 0.1
    assert run.result["epsilon_label"] == 3
    assert 0.55 < np.mean([graph.nodes[n]["team"] == x for n, x in run.graph.nodes("label")]) < 0.9


@pytest.mark.parametrize("relevant", [True, False])
def test_only_relevant_labels_get_a_second_count_and_guide_the_blocks(relevant):
    graph, blocks = planted([0.04] * 3, 300, across=0.002)
    attributes = Attributes(("a", "b", "c"), blocks if relevant else np.arange(900) % 3)
    study = design_study("s", PROTOCOLS["cascade"], 900, 2 * UNIT, attributes=attributes)
    engine = Engine(study, PROTOCOLS["cascade"], 0, attributes)
    states = []
    population = Population.of(study, graph.edges, Keys.of(0))
    run_in_memory(engine, population, on_progress=lambda engine: states.append(engine.state))
    assert ("follow_up" in states[-1]) == (states[-1]["group_pull"] > 0.3) == relevant
    assert 1.99 * UNIT < engine.accountant.edge_loss() <= 2 * UNIT


@BOTH
@pytest.mark.parametrize("epsilon", [0.001, 1000])
@pytest.mark.parametrize("graph", [nx.path_graph(3), nx.complete_graph(20), nx.star_graph(40)])
def test_extreme_input_with_labels(method, epsilon, graph):
    labels = {node: node % 2 for node in list(graph)[1:]}
    for options in {"public_labels": labels}, {"labels": labels, "label_epsilon": epsilon}:
        assert len(ldpgraph.synthesise(graph, epsilon, method, seed=0, **options)) == len(graph)


@pytest.mark.parametrize("faults", [{"dropout": 0.3}, {"wake_every": 24}, {"transport": "grpc"}])
def test_labels_survive_a_real_fleet(faults):
    options = {"labels": "team", "label_epsilon": 4, "seed": 0}
    run = ldpgraph.simulate(teams(14, 2, 200), 3, **options, **faults)
    assert run.result["metrics"]["homophily_error"] < 0.1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"method": "ldpgen", "public_labels": "team"}, "ldpgen cannot keep public labels"),
        ({"method": "tmf", "labels": "team", "label_epsilon": 1}, "tmf cannot keep private labels"),
        ({"method": "tricycle", "labels": "team", "label_epsilon": 1}, "above the label epsilon"),
        ({"label_epsilon": 1}, "--labels, which was not given"),
        ({"labels": "team", "label_set": "a,b", "label_epsilon": 1}, "'c' is not in the label set"),
        ({"public_labels": {0: "a", 1: "b", "zed": "a"}}, "no member, such as 'zed'"),
        ({"labels": "team", "label_epsilon": 1, "public_labels": "team"}, "one label a member"),
    ],
)
def test_refusals_name_the_cause(options, complaint):
    with pytest.raises(InputError, match=complaint):
        ldpgraph.synthesise(teams(5, 1, 10), **options)


def test_an_undeclared_label_set_makes_a_trial_and_labels_alone_only_score():
    graph = teams(5, 1, 10)
    private = ldpgraph.synthesise(graph, roster=graph.nodes, labels="team", label_epsilon=1)
    assert "label_set=" in private.graph["why_not_private"]
    scored = ldpgraph.synthesise(graph, roster=graph.nodes, labels="team")
    assert scored.graph["private"]
    assert not nx.get_node_attributes(scored, "label")


def released_labels(folder):
    header, *rows = (line.split("\t") for line in (folder / "members.tsv").read_text().splitlines())
    return {row[0]: row[header.index("label")] for row in rows}


def test_both_kinds_of_label_in_a_deployment(tmp_path, capsys):
    labels = {"ana": "x", "ben": "y", "cho": "x", "dev": "undeclared"}
    (tmp_path / "teams.csv").write_text("name,team\nana,x\nben,y\ncho,x\n")
    (tmp_path / "stranger.csv").write_text("ana,x\nzed,y\n")

    async def scenario(deployment):
        command, start = deployment.command, "start DIR --epsilon 1 --study"
        assert await command(f"{start} bad --public-labels {tmp_path}/stranger.csv") != 0
        assert "'zed' has a public label" in capsys.readouterr().err
        async with deployment.serving():
            for study, options in [
                ("public", f"--public-labels {tmp_path}/teams.csv"),
                ("private", "--label-set x,y --label-epsilon 20"),
            ]:
                assert await command(f"{start} {study} {options}") == 0
                devices = [deployment.device(name) for name in labels]
                for device, label in zip(devices, labels.values(), strict=True):
                    device.label = label
                    with Device.enroll(
                        device.state, deployment.invite(device.invite.member), 3, label_budget=20
                    ):
                        pass
                await deployment.take_part(devices, study)
                await deployment.ended(study)
                assert (
                    await command(f"export DIR --study {study} --release {tmp_path}/{study}") == 0
                )
            assert await command(f"status {tmp_path}/ana", client) == 0
            assert await command("verify DIR") == 0

    with Deployment(tmp_path) as deployment:
        asyncio.run(scenario(deployment))
    assert released_labels(tmp_path / "public") == labels | {"dev": ""}
    private = released_labels(tmp_path / "private")
    assert private == labels | {"dev": private["dev"]} and private["dev"] in "xy"
    assert (
        json.loads((tmp_path / "private/release.json").read_text())["guarantee"]["label_epsilon"]
        == 20
    )
    printed = capsys.readouterr().out
    assert "one of 'x', 'y'" in printed
    assert "label budget 20, spent 20 (for one label)" in printed


@pytest.mark.parametrize(
    "options",
    [{"public_labels": "team"}, {"labels": "team", "label_set": [0, 1], "label_epsilon": 3}],
)
def test_having_a_released_label_does_not_depend_on_having_an_edge(options):
    graph, teams = nx.path_graph(5), {member: member % 2 for member in range(6)}
    nx.set_node_attributes(graph, teams, "team")  # which skips member 5, who has no edge
    with pytest.raises(InputError, match="lacks 1 of the roster's members, such as '5'"):
        ldpgraph.synthesise(graph, roster=range(6), **options)
    assert ldpgraph.synthesise(graph, roster=range(6), labels="team").graph["private"]
    graph.add_node(5, team=1)
    assert ldpgraph.synthesise(graph, roster=range(6), **options).graph["private"]
