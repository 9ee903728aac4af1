import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from tests.commands.helpers import rows_in
from tests.commands.in_process import studies_in_process, without_report  # noqa: F401

NOTEBOOK = Path(__file__).parents[2] / "examples" / "compare.ipynb"
CLUB = nx.karate_club_graph()


def test_python_gives_the_commands_rows_and_writes_nothing(cli, comparison, friends, studies):
    graph = ldpgraph.read_graph(friends)
    found = ldpgraph.compare(graph, ["rr", "tmf"], np.array([8, 1]), 2, seed=5, references=False)
    written = [row for row in rows_in(comparison[0] / "results.csv") if row["method"] != "ldpgen"]
    assert [row["overall"] for row in found.trials] == [float(row["overall"]) for row in written]
    assert list(found.trials[0]) == list(written[0])
    first, overall = found.summary[0], [row["overall"] for row in found.trials[::4]]
    assert (first["method"], first["epsilon"], first["trials"]) == ("rr", 1, 2)
    assert first["overall_low"] < first["overall"] == np.mean(overall) < first["overall_high"]
    assert list(Path().iterdir()) == []


def test_a_sweep_samples_a_graph_and_shows_its_progress(studies, capsys):
    found = ldpgraph.sweep(CLUB, "dgg", nodes=[17, 34], transport="memory", metrics="none")
    assert [(row["nodes"], row["turnout"]) for row in found.trials] == [(17, 1), (34, 1)]
    assert "2 of 2 trials" in capsys.readouterr().err
    assert "Projected to 1,000,000" in repr(found)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epsilon": []}, "at least one epsilon"),
        ({"trails": 2}, "no option is called 'trails'"),
        ({"dropout": [0, 0.1]}, "a sweep takes several"),
        ({"keep_graphs": True}, "needs out"),
        ({"methods": [lambda *_: 1, lambda *_: 2]}, "two methods are called lambda"),
        ({"metrics": [lambda *_: 1 / 0]}, "every trial failed: .* ZeroDivisionError"),
    ],
)
def test_a_faulty_call_is_refused(studies, options, cause):
    grid = {"methods": ["rr"], "epsilon": 1, "trials": 1, "references": False}
    with pytest.raises(ldpgraph.LdpError, match=cause):
        ldpgraph.compare(CLUB, **grid | options)


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import ldpgraph\n"
        "def step(*arguments):\n"
        "    from ldp_server.protocols import dgg\n"
        "    return dgg.step(*arguments)\n"
        "graph = ldpgraph.social_graph(50, seed=1)\n"
        "found = ldpgraph.compare(graph, [step], 1, 1, metrics='none', references=False)\n"
        "print([(row['method'], row['status']) for row in found.trials])\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=300)
    assert done.stdout == "[('step', 'ok')]\n", done.stderr


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbclient.execute(nbformat.read(NOTEBOOK, 4), cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    compared, pivoted, figure, swept = (output.data for output in outputs if "data" in output)
    assert "the best local method is" in compared["text/html"]
    assert compared["text/html"].count("<img") == 3
    assert "privgraph" in pivoted["text/plain"]
    assert "tmf (central)" in figure["image/svg+xml"]
    assert "Projected to 1,000,000 nodes" in swept["text/html"]
    assert not any("Warning" in output.get("text", "") for output in outputs)
