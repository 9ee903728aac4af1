"""Adding to a finished experiment, and plug-ins in one."""

import json
import shutil
from pathlib import Path

import pytest

from simulator.files import read_graph
from tests.commands.helpers import files_in, rows_in
from tests.commands.in_process import studies_in_process, without_report  # noqa: F401

RELEASED = Path(__file__).with_name("released")  # written by version 0.1.0
COMPARE = "compare --nodes 80 --out out"
FIRST = f"{COMPARE} --methods rr --epsilon 2 --trials 2 --no-references"
METRIC = "def score(original, synthetic):\n    return synthetic.number_of_edges() * {}\n"
METHOD = "from ldp_server.protocols.{} import step\n"


pytestmark = pytest.mark.usefixtures("studies", "no_report")


def results():
    return rows_in("out/results.csv")


@pytest.mark.parametrize(
    ("addition", "new"),
    [
        ("--methods rr,tmf", [("tmf", 2, 1), ("tmf", 2, 2)]),
        ("--methods tmf --trials 1", [("tmf", 2, 1)]),
        ("--epsilon 1", [("rr", 1, 1), ("rr", 1, 2)]),
        ("--trials 3", [("rr", 2, 3)]),
        ("--trials 1", []),
    ],
)
def test_an_addition_runs_only_what_is_new(cli, studies, addition, new):
    cli(FIRST)
    before, trials = results(), files_in("out/trials")
    assert cli(f"{COMPARE} {addition}").status == 0
    assert studies[2:] == new
    assert trials.items() <= files_in("out/trials").items()
    assert len(results()) == 2 + len(new)
    assert all(any(old["overall"] == row["overall"] for row in results()) for old in before)


def test_a_smaller_epsilon_does_not_repeat_the_reference_lines(cli, studies):
    cli(f"{FIRST} --trials 1 --references")
    cli(f"{COMPARE} --epsilon 1,2")
    assert [method for method, *_ in studies] == ["rr", "exact", "random", "rr"]


@pytest.mark.parametrize(("keeping", "runs"), [("--keep-graphs", 2), ("", 4)])
@pytest.mark.parametrize("level", ["none", "structure"])
def test_a_new_metric_scores_the_same_graphs(cli, studies, keeping, runs, level):
    Path("mine.py").write_text(METRIC.format(2))
    cli(f"{FIRST} {keeping} --metrics {level}")
    before = results()
    assert cli(f"{COMPARE} --metrics structure,mine.py").status == 0
    assert cli(f"{COMPARE} --metrics structure,mine.py").status == 0
    assert len(studies) == runs
    for old, new in zip(before, results(), strict=True):
        assert old.items() <= new.items()
        assert (float(new["mine"]), float(new["overall"]) > 0) == (2 * int(old["edges"]), True)


def test_graphs_can_be_kept_later_and_an_edited_one_is_not_trusted(cli, studies, friends):
    line = "compare --out out --methods rr --epsilon 2 --trials 1 --no-references"
    cli(line, friends)
    cli(f"{line} --keep-graphs", friends)
    path = Path("out/graphs/rr-e2.0-trial1.edges")
    kept, graph = path.read_bytes(), read_graph(path).graph
    assert (len(graph.edges), graph.names[0][:3]) == (int(results()[0]["edges"]), "Zoë")
    path.write_bytes(kept[: kept.rindex(b"Zo", 0, -12)])
    Path("mine.py").write_text(METRIC.format(1))
    cli(f"{line} --metrics mine.py", friends)
    assert (float(results()[0]["mine"]), path.read_bytes()) == (len(graph.edges), kept)
    assert json.loads(Path("out/trials/rr-e2.0-trial1.json").read_bytes())["private"] is False


def test_an_edited_plug_in_leaves_no_stale_figure(cli, studies):
    Path("idea.py").write_text(METHOD.format("dgg"))
    Path("mine.py").write_text(METRIC.format(1))
    line = f"{FIRST} --methods rr,idea.py --metrics mine.py --keep-graphs"
    cli(line)
    Path("idea.py").write_text(METHOD.format("rr"))
    Path("mine.py").write_text(METRIC.format(3))
    assert "1 trials gave a new graph" in cli(f"{line} --trials 1").out
    assert studies[4:] == [("idea", 2, 1)]
    tripled = [(r["method"], r["mine"] and float(r["mine"]) / int(r["edges"])) for r in results()]
    assert tripled == [("rr", 3), ("idea", 3), ("rr", "")]


def test_a_folder_shows_a_plug_ins_trials_and_never_runs_its_code(cli, studies):
    Path("idea.py").write_text(METHOD.format("dgg"))
    cli(f"{FIRST} --methods idea.py,rr --trials 1")
    Path("idea.py").write_text("raise SystemExit")
    assert cli(f"{COMPARE} --trials 2").status == 0
    assert [row["method"] for row in results()] == ["idea", "rr", "rr"]


def test_a_metric_that_fails_costs_no_stored_figure(cli):
    cli(FIRST)
    trials = files_in("out/trials")
    Path("mine.py").write_text(METRIC.format("1 / 0"))
    done = cli(f"{COMPARE} --metrics mine.py")
    assert (done.status, files_in("out/trials")) == (1, trials)
    assert "mine.py raised ZeroDivisionError at line 2" in done.out
    assert all(row["overall"] for row in results())


def test_a_metric_cannot_take_the_name_of_a_column(cli):
    Path("edges.py").write_text(METRIC.format(1))
    assert "edges.py must be renamed" in cli(f"{FIRST} --metrics edges.py").err


def test_other_public_labels_are_another_experiment(cli):
    line = "compare --methods cascade --epsilon 2 --trials 1 --out out --public-labels teams.csv"
    for teams, status in [("xxxyyy", 0), ("xyxyxy", 2)]:
        rows = (f"{node},{team}\n" for node, team in zip("abcdef", teams, strict=True))
        Path("teams.csv").write_text("".join(rows))
        done = cli(line, RELEASED / "bowtie")
        assert done.status == status
    assert "differs in its public labels" in done.err


def test_a_released_comparison_opens_whole_and_grows(cli, studies):
    shutil.copytree(RELEASED / "comparison", "out")
    stored = files_in("out/trials")
    assert "4 of 4 trials were already done" in cli("compare --out out", RELEASED / "bowtie").out
    done = cli("compare --out out --methods rr,tmf,dgg", RELEASED / "bowtie")
    assert (studies, "not all run by the same versions" in done.out) == ([("dgg", 2, 1)], True)
    assert stored.items() <= files_in("out/trials").items()
    old = json.loads(stored["rr-e2.0-trial1.json"])
    assert float(results()[0]["overall"]) == old["metrics"]["overall"]

    # Its unseeded graphs cannot be made again, so a new metric needs new trials.
    Path("mine.py").write_text(METRIC.format(1))
    cli("compare --out out --metrics mine.py", RELEASED / "bowtie")
    assert all(row["mine"] for row in results())
    assert json.loads(Path("out/trials/rr-e2.0-trial1.json").read_bytes())["earlier"] == [old]


def test_a_released_sweep_grows_in_sizes_and_conditions(cli, studies):
    shutil.copytree(RELEASED / "sweep", "out")
    stored = files_in("out/trials")
    Path("idea.py").write_text(METHOD.format("dgg"))
    assert cli("sweep --out out --nodes 40,60 --dropout 0,0.1").status == 0
    assert cli("sweep --out out --nodes 40 --dropout 0 --methods idea.py").status == 0
    assert (len(studies), stored.items() <= files_in("out/trials").items()) == (4, True)
    assert [(row["method"], row["nodes"], row["dropout"]) for row in results()] == [
        *(("rr", "40", "0.0"), ("rr", "40", "0.1"), ("idea", "40", "0.0")),
        *(("rr", "60", "0.0"), ("rr", "60", "0.1"), ("rr", "120", "0.1")),
    ]
    assert "differs in its kind" in cli("compare --nodes 60 --seed 1 --out out").err
