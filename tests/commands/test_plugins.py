"""A user's own method: docs/plugins.md is run as written, and a broken plug-in is named."""

import doctest
import pickle
import re
import sys
import tomllib
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_server.engine.contract import Protocol
from ldp_server.protocols import cascade, find_protocol
from ldp_server.protocols.common import degree_question
from ldp_server.release import Guarantee, Release
from simulator.methods import find_method
from simulator.runs.options import RunOptions
from tests.commands.helpers import result_in, rows_in

PAGE = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
QUICK = "run --nodes 30 --transport memory --metrics none --out out --method"
IMPORTS = """import sys, numpy as np
from ldp_client.core.questions import Counts
from ldp_server.engine.contract import RollingRound
from ldp_server.engine.release import Guarantee, Neighbours, Release
from ldp_server.protocols.common import degree_question
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def page_files(cli, monkeypatch):
    for block in blocks("python"):
        Path(block.split()[1]).write_text(block)
    monkeypatch.syspath_prepend(Path.cwd())
    yield
    for block in blocks("python"):
        sys.modules.pop(Path(block.split()[1]).stem, None)


def write_step(first="state, [degree_question(n, setting.epsilon // 2)]", last="G, [[0, 1]]"):
    Path("idea.py").write_text(
        f"{IMPORTS}def step(setting, state, history):\n"
        "    n, G = setting.nodes, Guarantee(setting.loss)\n"
        f"    return (state, Release({last})) if history else ({first})\n"
    )


def test_the_page_runs_as_written(cli, page_files):
    for line in "".join(blocks("sh")).replace("\\\n", "").splitlines():
        done = cli(line.removeprefix("ldp-sim"))
        assert done.status == 0, done
    mine = result_in("mine")
    assert (mine["method"], mine["private"], mine["epsilon_edge"]) == ("degrees_only", True, 2)
    assert mine["edges"] == pytest.approx(mine["original"]["edges"], rel=0.15)
    rows = {row["method"]: row for row in rows_in("comparison/results.csv")}
    assert [rows[name]["trust"] for name in ("degrees_only", "noisy_count")] == ["local", "central"]
    assert float(rows["degrees_only"]["largest_degree"]) > float(
        rows["noisy_count"]["largest_degree"]
    )
    test = doctest.DocTestParser().get_doctest(blocks("pycon")[0], {}, "plugins.md", None, 0)
    assert doctest.DocTestRunner().run(test) == (0, 5)


def test_the_pages_entry_point_names_a_method_for_simulator_and_aggregator(cli, page_files):
    ((group, points),) = tomllib.loads(blocks("toml")[0])["project"]["entry-points"].items()
    Path("mine-1.dist-info").mkdir()
    Path("mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    lines = [f"{name} = {module}" for name, module in (points | {"broken": "absent"}).items()]
    Path("mine-1.dist-info/entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
    with Path("degrees_only.py").open("a") as file:
        line = re.search(r"`(METHOD = .*?)`", PAGE)[1]
        file.write(f"from ldp_server.engine.contract import Protocol\n{line}\n")

    assert (find_protocol("degrees_only").max_rounds, find_protocol("degrees_only").ends) == (1, 2)
    assert cli(f"{QUICK} degrees_only --accounting device").status == 0
    assert result_in("out")["epsilon_edge"] == 4
    listed = {method["name"]: method for method in ldpgraph.methods()}
    assert (listed["degrees_only"]["available"], listed["broken"]["available"]) == (True, False)
    assert "No module named 'absent'" in listed["broken"]["summary"]


@pytest.mark.parametrize("options", [{}, {"wake_every": "24h", "dropout": 0.2}])
def test_a_built_in_method_gives_the_same_graph_as_a_plug_in(options):
    graph = ldpgraph.social_graph(200)
    built_in, plugged = (
        ldpgraph.synthesise(graph, method=method, seed=1, **options)
        for method in ("cascade", cascade.step)
    )
    assert list(built_in.edges) == list(plugged.edges)


def test_a_table_line_finds_its_module_by_name():
    line = Protocol("rr", "any summary", max_rounds=1, ends=1)
    assert len(ldpgraph.synthesise(nx.path_graph(9), 50, line).edges) == 8


def test_a_pickled_method_needs_no_file_and_an_edit_changes_its_digest(cli):
    write_step()
    sent = pickle.dumps(settings := RunOptions("idea.py"))
    write_step(last="G, [[1, 2]]")
    assert find_method("idea.py").digest != settings.algorithm.digest
    Path("idea.py").unlink()
    synthetic = ldpgraph.synthesise(nx.path_graph(4), method=pickle.loads(sent).algorithm)
    assert list(synthetic.edges) == [tuple(synthetic)[:2]]


def test_a_closure_can_be_pickled_and_its_edges_are_put_in_order():
    edges = [(2, 1), (0, 1), (1, 2)]

    def idea(setting, state, history):
        release = Release(Guarantee(setting.loss / 2), edges)
        return state, release if history else [degree_question(setting.nodes, setting.epsilon // 4)]

    method = pickle.loads(pickle.dumps(sent := find_method(idea)))
    assert (method, method.digest) == (sent, sent.digest)
    result = ldpgraph.simulate(nx.path_graph(4), method=method, metrics="none").result
    assert (result["method"], result["edges"], result["epsilon_edge"]) == ("idea", 2, 1)


def test_a_functions_digest_follows_the_values_that_it_reads(monkeypatch):
    def digests(share):
        monkeypatch.setitem(globals(), "QUICK", share)
        functions = lambda *_: share, lambda *_, share=share: share, lambda *_: QUICK
        return [find_method(function).digest for function in functions]

    assert digests(0.1) == digests(0.1)
    assert set(digests(0.1)).isdisjoint(digests(0.2))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"first": "1 / 0"}, "raised ZeroDivisionError at line 8"),
        ({"first": "sys.exit(0)"}, "raised SystemExit"),
        ({"first": "("}, "SyntaxError"),
        ({"first": "None"}, "must return (state, questions)"),
        ({"first": "state, ['degrees']"}, "not a list of str"),
        ({"first": "state, []"}, "no questions"),
        ({"first": "state, Release(G, [])"}, "before it asked anything"),
        (
            {"first": "state, [Counts(epsilon=1, asked=np.r_[:n] < 9, groups=np.r_[:n])]"},
            "must ask every member",
        ),
        ({"first": "{'a': {}}, [degree_question(n, 1)]"}, "plain arrays"),
        ({"first": "state, [degree_question(n, setting.epsilon)]"}, "would cost an edge 4"),
        ({"first": "state, [degree_question(n, 0.5)]"}, "millionths"),
        ({"first": "state, [degree_question(n + 1, 1)]"}, "shape (30,)"),
        ({"first": "state, RollingRound([degree_question(n, 1)], 0)"}, "quota"),
        ({"last": "G, [[0, n]]"}, "must lie from 0 to 29"),
        ({"last": "G, [[-1, 1]]"}, "must lie from 0 to 29"),
        ({"last": "G, [[1, 1]]"}, "to itself"),
        ({"last": "G, [[0.5, 1]]"}, "must be integers"),
        ({"last": "G, [0, 1, 2]"}, "shape (any, 2)"),
        ({"last": "G, None"}, "the edges must be"),
        ({"last": "G, [], degrees=np.full(n, np.nan)"}, "finite"),
        ({"last": "G, [], communities=[0]"}, "communities must be"),
        ({"last": "2.0, []"}, "starts with a Guarantee"),
        ({"last": "Guarantee(0.1), []"}, "guarantee is false"),
        ({"last": "Guarantee(setting.epsilon), []"}, "use Guarantee(setting.loss)"),
        ({"last": "Guarantee(2, 0.1), []"}, "delta 0.1"),
        ({"last": "Guarantee(2, 0, Neighbours.PERSON), []"}, "claims to protect all of"),
    ],
)
def test_a_broken_protocol_is_named_with_the_cause_and_nothing_is_written(cli, fault, cause):
    write_step(**fault)
    done = cli(f"{QUICK} idea.py")
    assert (done.status, done.err.count("idea.py") > 0, Path("out").exists()) == (2, True, False)
    assert cause in done.err


@pytest.mark.parametrize("command", ["run --nodes 30 --metrics none", "audit"])
def test_overspending_is_named_over_the_network_and_in_the_audit(cli, command):
    write_step("state, [degree_question(n, setting.epsilon)]")
    assert "idea.py: round 1 of idea would cost" in cli(f"{command} --method idea.py").err


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("idea.py", "steps = 1", "must define a function called step or synthesise"),
        ("rr.py", "def step(): ...", "name of the built-in method rr"),
        ("idea.py", "def synthesise(*_): return [[0, 1]]", "must return a Release"),
        ("idea.py", "def synthesise(*_): return Release(Guarantee(9), [])", "the budget is 2"),
    ],
)
def test_a_file_that_is_no_method_is_refused(cli, name, text, cause):
    Path(name).write_text(IMPORTS + text)
    done = cli(f"{QUICK} {name}")
    assert (done.status, name in done.err, cause in done.err) == (2, True, True)


def test_a_central_plug_in_makes_no_release_and_cannot_alter_the_truth():
    def copy(setting, edges, stream):
        release = Release(Guarantee(setting.loss), edges.copy())
        edges[:] = np.array([0, 1])
        return release

    graph = nx.path_graph(6)
    run = ldpgraph.simulate(graph, method=copy, roster=graph.nodes, metrics="none")
    honest = ldpgraph.simulate(graph, method="tmf", metrics="none")
    assert run.result["original"]["hash"] == honest.result["original"]["hash"]
    assert (run.result["trust"], run.result["private"]) == ("central", False)
