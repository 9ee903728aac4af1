import json
import shutil
from pathlib import Path

import pytest

from simulator.experiments.config import comparison_options
from simulator.experiments.grid import Experiment
from tests.commands.helpers import files_in, interrupt, result_in, rows_in
from tests.commands.in_process import studies_in_process, without_report  # noqa: F401


def untimed(path):
    return [row | {"synthesis_cpu_seconds": None} for row in rows_in(path)]


def test_results_hold_one_row_a_trial(comparison):
    rows = rows_in(comparison[0] / "results.csv")
    assert sorted((row["method"], row["epsilon"], row["trial"]) for row in rows) == [
        (method, epsilon, trial)
        for method in ("ldpgen", "rr", "tmf")
        for epsilon in ("1.0", "8.0")
        for trial in "12"
    ]
    assert {row["status"] for row in rows} == {"ok"}
    assert len({row["overall"] for row in rows}) == len(rows)
    references = rows_in(comparison[0] / "references.csv")
    assert {(row["trust"], row["epsilon"]) for row in references} == {("none", "")}
    assert [row["trial"] for row in references if row["method"] == "random"] == ["1", "2"]


def test_a_name_that_looks_like_a_formula_stays_text(comparison, friends):
    assert rows_in(comparison[0] / "results.csv")[0]["graph"] == f"'{friends.name}"


def test_run_repeats_any_trial_from_its_seed(cli, comparison, friends):
    row = next(r for r in reversed(rows_in(comparison[0] / "results.csv")) if r["method"] == "rr")
    cli(f"run --method rr --epsilon {row['epsilon']} --seed {row['seed']} --out out", friends)
    result = result_in("out")
    assert result["metrics"]["overall"] == float(row["overall"])
    assert result["original"]["hash"] == row["graph_hash"]


def test_a_finished_comparison_is_left_alone(cli, comparison):
    folder, arguments = comparison
    shutil.copytree(folder, "out")
    Path("out/results.csv").write_text("annotated by its owner")
    before = files_in("out")
    done = cli("", *arguments, "--out", "out")
    assert (done.status, files_in("out")) == (0, before)
    assert "already done" in done.out


@pytest.mark.parametrize(
    ("change", "cause"),
    [("--seed 6", "seed"), ("--dropout 0.1", "dropout"), ("--no-header", "graph")],
)
def test_another_experiment_is_not_mixed_into_the_folder(cli, comparison, change, cause):
    folder, arguments = comparison
    before = files_in(folder)
    done = cli("", *arguments, *change.split(), "--out", folder)
    assert (done.status, files_in(folder)) == (2, before)
    assert f"differs in its {cause};" in done.err


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "damaged"), ("[]", "damaged"), ('{"format_version": 99}', "later")]
)
def test_a_trial_that_cannot_be_read_is_named(cli, comparison, text, cause):
    shutil.copytree(comparison[0], "out")
    Path("out/trials/rr-e1.0-trial1.json").write_text(text)
    done = cli("", *comparison[1], "--out", "out")
    assert done.status == 2
    assert cause in done.err
    assert "rr-e1.0-trial1.json" in done.err


def test_an_interrupted_comparison_resumes_to_the_same_results(cli, tmp_path, studies, no_report):
    line = "compare --nodes 1000 --methods rr --epsilon 1 --trials 30 --seed 1 --metrics none"
    line += " --no-references --out"
    status, errors = interrupt(
        [*line.split(), tmp_path / "cut", "--workers", 2],
        lambda process: len(list(tmp_path.glob("cut/trials/*"))) >= 2,
    )
    kept = files_in("cut")
    assert status == 130
    assert errors.startswith("ldp-sim: interrupted. To resume")
    assert errors.count("\n") == 1
    assert 2 < len(kept) < 31
    assert all(json.loads(text) for text in kept.values())
    assert cli(f"{line} cut").status == cli(f"{line} whole --workers 1").status == 0
    assert kept.items() <= files_in("cut").items()
    assert untimed("cut/results.csv") == untimed("whole/results.csv")


def test_a_failed_cell_does_not_lose_the_rest_and_is_retried(cli, monkeypatch, studies):
    line = "compare --nodes 80 --methods blink,dgg --epsilon 1 --trials 1 --metrics none --out out"
    with monkeypatch.context() as patch:
        patch.setattr("ldp_server.protocols.blink.memory", lambda nodes, epsilon: 1e15)
        assert cli(f"{line} --methods blink").status == 2
        done = cli(line)
    failed, finished = rows_in("out/results.csv")
    assert (done.status, failed["status"], finished["status"]) == (1, "failed", "ok")
    assert "GiB" in failed["error"]
    assert "1 of blink's trials failed" in done.out
    assert "trials failed" in Path("out/report.html").read_text(encoding="utf-8")
    assert cli(line).status == 0
    assert rows_in("out/results.csv")[0]["status"] == "ok"
    assert rows_in("out/results.csv")[1] == finished


def test_force_starts_again(cli, comparison, studies):
    shutil.copytree(comparison[0], "out")
    line = "compare --nodes 50 --methods dgg --epsilon 1 --trials 1 --metrics none --no-references"
    assert cli(f"{line} --out out --force").status == 0
    assert {name for name in files_in("out") if not name.startswith("tables/")} == {
        "experiment.json",
        "report.html",
        "results.csv",
        "summary.csv",
        "trials/dgg-e1.0-trial1.json",
    }


def test_a_sweep_measures_each_size(sweep):
    small, large = rows_in(sweep / "results.csv")
    assert (small["nodes"], large["nodes"]) == ("200", "1600")
    assert small["graph_hash"] != large["graph_hash"]
    for cost in ("upload_bytes_mean", "memory_bytes"):
        assert float(small[cost]) < float(large[cost])


def test_the_command_line_overrides_the_file_which_overrides_the_preset(tmp_path):
    config = tmp_path / "experiment.toml"
    config.write_text('preset = "survey"\ngraph = "g.csv"\ntrials = 2\nseed = 1\nmethods = "rr"\n')
    experiment = Experiment.of(comparison_options({"seed": 9, "config": config}, None))
    assert experiment.source.graph == str(tmp_path / "g.csv")
    assert [experiment.as_json()[n] for n in ("methods", "trials", "seed")] == [["rr"], 2, 9]
    assert (len(experiment.epsilons), experiment.shared.accounting) == (12, "device")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("trails = 3", "'trails' is not a setting"),
        ('epsilon = [1, "2"]', "epsilon takes a number"),
        ("trials = true", "trials takes a whole number"),
        ("trials =", "not valid TOML"),
        ("methods = []", "at least one method"),
        ('transport = "post"', "transport must be one of"),
        ('preset = "mine"', "no preset"),
    ],
)
def test_a_faulty_config_is_refused(cli, text, cause):
    Path("experiment.toml").write_text(text)
    done = cli("compare --config experiment.toml")
    assert done.status == 2
    assert cause in done.err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("compare --methods rr --epsilon 1,0", "epsilon must be"),
        ("compare --methods rr --epsilon 1;2", "separated by commas"),
        ("compare --methods rr --trials 0", "trials"),
        ("compare --methods rr --trials 1000000", "limit"),
        ("compare --methods rr --workers 0", "--workers"),
        ("sweep --nodes 100,1", "node count"),
        ("sweep --nodes 100,50000000", "edges"),
        ("sweep --nodes 100,1000000 --metrics all", "task metrics"),
    ],
)
def test_a_hopeless_experiment_is_refused_before_any_trial(cli, line, cause):
    done = cli(line)
    assert (done.status, list(Path().iterdir())) == (2, [])
    assert cause in done.err


def test_an_experiment_stored_in_format_1_still_opens(cli):
    shutil.copytree(Path(__file__).with_name("format-1"), "out")
    Path("kite").write_text("a b\nb c\nc a\nc d\n")
    stored = json.loads(Path("out/trials/rr-e2.0-trial1.json").read_bytes())
    done = cli(
        "compare kite --methods rr --epsilon 2 --trials 1 --seed 1 --no-references --out out"
    )
    (row,) = rows_in("out/results.csv")
    assert "1 of 1 trials were already done" in done.out
    assert float(row["synthesis_cpu_seconds"]) == stored["synthesis_cpu_seconds"]
    assert Path("out/report.html").exists()


def test_a_download_cap_is_recorded_for_the_methods_that_have_clients(cli, studies):
    line = "--methods dgg,tmf --epsilon 1 --trials 1 --metrics none --no-references --workers 1"
    done = cli(f"compare --nodes 100 {line} --max-download 9KB")
    caps = {row["method"]: row["max_download"] for row in rows_in("out/results.csv")}
    assert caps == {"dgg": "9000", "tmf": ""}
    for text in (done.out, Path("out/report.html").read_text(encoding="utf-8")):
        assert "capped at 9 kB" in text
