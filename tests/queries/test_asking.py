import asyncio
import doctest
import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pytest

import ldpgraph
from ldp_client.core.questions import Study
from ldp_client.device import cli as client
from ldp_client.device.api import Device
from ldp_server import cli as server
from ldp_server.queries.answer import total_loss
from ldp_server.service.storage.verification import verify
from ldpgraph import BudgetError, InputError
from simulator import cli as simulator
from tests.deploy.harness import NAMES, Deployment

CLUB = nx.karate_club_graph()


@pytest.fixture
def deployment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Deployment(tmp_path) as made:
        yield made


def query(line):
    return server.main(["query", "home", *line.split()])


def test_the_guides_example_runs():
    page = Path(__file__).parents[2] / "docs/queries.md"
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried > failed == 0


def test_queries_share_one_budget_and_a_refusal_costs_nothing():
    analyst = ldpgraph.Analyst(CLUB, budget=1.5, seed=1)
    assert analyst.ask("degrees", 1).estimates != analyst.ask("degrees", 1).estimates
    with pytest.raises(BudgetError, match=r"costs up to 1, but only 0\.5"):
        analyst.ask("triangles", 1)
    with pytest.raises(BudgetError, match="none was allowed"):
        analyst.ask("edges", 0.1, delta=1e-9)
    analyst.ask("edges", 1)
    assert (analyst.spent, analyst.edge_loss) == (1.5, 3)


def test_the_simulator_shows_what_an_edge_has_lost_in_all(capsys):
    assert simulator.main(["query", "--nodes", "50", "--ask", "edges,degrees"]) == 0
    assert "an edge has lost 4. Each device has spent 2." in capsys.readouterr().out


def test_a_total_states_the_sum_of_the_deltas(capsys):
    assert (
        simulator.main(["query", "--nodes", "50", "--ask", "edges,edges", "--delta", "1e-6"]) == 0
    )
    assert capsys.readouterr().out.count("an edge has lost 4, with delta 2e-06.") == 2


def test_a_total_counts_both_arcs_of_an_edge():
    plain = Study("s", "edges", 9, 1_000_000, 500_000)
    assert total_loss([plain, replace(plain, directed=True)]) == (3, 0)


def test_only_answers_about_declared_members_are_private(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("members").write_text("ana\nben\ncho\nzoe\n")

    def asked(rows, *options):
        Path("friends.csv").write_text(rows)
        assert simulator.main(["query", "friends.csv", "--ask", "edges", "--json", *options]) == 0
        out, err = capsys.readouterr()
        answer = json.loads(out)
        assert ("this is a trial" in err) != answer["private"]
        return answer["asked"], answer["private"]

    without, with_zoe = "ana,ben\nben,cho\n", "ana,ben\nben,cho\nana,zoe\n"
    assert asked(without, "--roster", "members") == (4, True)
    assert asked(with_zoe, "--roster", "members") == (4, True)
    assert asked(with_zoe) == (4, False)
    assert asked(with_zoe, "--roster", "members", "--liars", "0.3") == (4, False)
    assert "roster=" in ldpgraph.Analyst(CLUB, 1).ask("edges", 1).trial
    assert ldpgraph.Analyst(CLUB, 1, roster=CLUB).ask("edges", 1).private


@pytest.mark.parametrize(
    ("statistic", "options", "cause"),
    [
        ("diameter", {}, "choose from"),
        ("triangles", {"delta": 1e-9}, "no use for a delta"),
        ("edges", {"groups": {"a": [1]}}, "takes no groups"),
        ("groups", {}, "1 to 64 groups"),
        ("groups", {"groups": {"a": []}}, "needs a member"),
        ("groups", {"groups": {"a": [99]}}, "not in the roster"),
        ("groups", {"groups": {"a": [1], "b": [2, 1]}}, "in two groups"),
    ],
)
def test_a_bad_query_is_refused_at_no_cost(statistic, options, cause):
    analyst = ldpgraph.Analyst(CLUB, budget=1)
    with pytest.raises(InputError, match=cause):
        analyst.ask(statistic, 1, **options)
    assert analyst.spent == 0


def test_the_simulator_answers_until_the_budget_runs_out(capsys):
    line = "query --nodes 50 --ask edges,edges,edges --epsilon 1 --budget 1.5 --delta 1e-6 --json"
    assert simulator.main([*line.split(), "--transport", "grpc"]) == 2
    out, err = capsys.readouterr()
    assert [json.loads(answer)["delta"] for answer in out.splitlines()] == [1e-6] * 2
    assert "of the budget of 1.5" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--nodes 50 --ask edges,triangles --delta 1e-6", "no use for a delta"),
        ("--nodes 50 --ask edges,groups --group strangers", "is not in the roster"),
        ("--nodes 50 --ask edges,groups --group absent", "absent: No such file"),
    ],
)
def test_no_answer_is_given_if_a_later_query_cannot_run(line, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("strangers").write_text("nobody\n")
    assert simulator.main(["query", *line.split()]) == 2
    out, err = capsys.readouterr()
    assert (out, cause in err) == ("", True)


async def test_a_deployed_query_draws_on_the_ledgers_of_studies(deployment, capsys):
    Path("early.txt").write_text("ana\nben\n")
    Path("late.txt").write_text("cho\ndev\n")
    assert query("--study q --ask groups --group early.txt --group late.txt --epsilon 60") == 0
    devices = [deployment.device(name, budget=31.5) for name in NAMES]
    async with deployment.serving():
        await deployment.take_part(devices, "q")
        assert await asyncio.to_thread(query, "--study q --json --wait") == 0
        found = json.loads(capsys.readouterr().out)["estimates"]
        assert {each["name"]: each["value"] for each in found} == {
            "within early": 1,
            "between early and late": 4,
            "within late": 1,
        }
        deployment.start("graph", "dgg", 2)
        await deployment.take_part(devices, "graph")
        query("--study more --ask triangles --epsilon 1 --deadline 0.2s")
        with pytest.raises(BudgetError, match=r"costs up to 1, but only 0\.5"):
            await devices[0].take_part("more", NAMES)
        assert await asyncio.to_thread(query, "--study more") == 1
    assert "budgets do not cover" in capsys.readouterr().err
    assert [device.status()["spent"] for device in devices] == [31] * 4
    assert server.main(["export", "home", "--study", "q", "--out", "q.edges"]) == 1
    assert "makes no graph" in capsys.readouterr().err
    verify(deployment.store)


async def test_a_device_accepts_a_delta_only_as_far_as_its_owner_allowed(deployment, capsys):
    def enroll(name, *delta):
        invite = str(deployment.invite(name))
        return client.main(["enroll", name, "--invite", invite, "--budget", "9", *delta])

    for name in NAMES:
        assert enroll(name, "--delta", "1.5e-6") == 0
    devices = [deployment.enter_context(Device(name)) for name in NAMES]
    for study in ("first", "second"):
        query(f"--study {study} --ask edges --epsilon 1 --delta 1e-6")
    async with deployment.serving():
        with pytest.raises(BudgetError, match="none was allowed"):
            await deployment.device("ana", state="pure").take_part("first", NAMES)
        await deployment.take_part(devices, "first")
        with pytest.raises(BudgetError, match="only 5e-07 is left"):
            await devices[0].take_part("second", NAMES)
        assert await asyncio.to_thread(query, "--study first --wait") == 0
    assert "with delta 1e-06" in capsys.readouterr().out
    assert [enroll("ana", "--delta", delta) for delta in ("2e-6", "0")] == [1, 1]
    assert enroll("ana") == 0
    spent = deployment.progress("first").epsilon_device
    assert devices[0].status() == {
        "budget": 9,
        "spent": spent,
        "delta": 1.5e-6,
        "delta_spent": 1e-6,
    }
