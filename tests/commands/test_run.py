import random
import re
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from ldp_server.engine.release import Guarantee, Release
from ldp_server.engine.roster import roster_order
from simulator.fleets.population import Keys
from simulator.methods import METHODS
from tests.commands.helpers import files_in, interrupt, result_in

QUICK = "run --transport memory --metrics none --method"
OUTPUTS = ["synthetic.edges", "communities.tsv", "degrees.tsv"]


def lines_of(path):
    return [line.split("\t") for line in Path(path).read_text(encoding="utf-8").splitlines()]


def test_with_no_options_it_runs_over_grpc_and_keeps_what_is_there(cli):
    Path("out").mkdir()
    done = cli("run")
    result = result_in("out-2")
    assert done.status == 0
    assert (result["method"], result["settings"]["transport"]) == ("cascade", "grpc")
    assert result["private"]
    assert result["wire_bytes_up"] > 0
    assert result["reports_missing"] == 0
    assert result["metrics"]["overall"] > 0
    assert "Community ARI" in done.out
    assert files_in("out") == {}
    assert set(files_in("out-2")) >= {"synthetic.edges", "result.json", "report.html"}


@pytest.mark.parametrize("method", ["cascade", "ldpgen", "rr", "tmf", "privgraph", "random"])
def test_each_kind_of_method_writes_a_graph_over_the_original_names(cli, friends, pairs, method):
    done = cli(f"{QUICK} {method} --epsilon 3 --out out", friends)
    result, edges = result_in("out"), lines_of("out/synthetic.edges")
    names = {name for pair in pairs for name in pair}
    assert done.status == 0
    assert friends.name in done.out
    assert {name for edge in edges for name in edge} <= names
    assert (result["nodes"], result["edges"]) == (len(names), len(edges))
    assert result["synthesis_cpu_seconds"] > 0
    assert (result["upload_bytes_mean"] > 0) == (METHODS[method].trust == "local")
    if METHODS[method].trust == "none":
        assert (result["private"], result["epsilon_edge"]) == (False, None)
        assert "reference line" in done.out
    else:
        assert 0 < result["epsilon_device"] <= result["epsilon_edge"] <= 3


@pytest.mark.parametrize(
    ("method", "accounting", "losses"),
    [
        ("ldpgen", "edge", (2, 1)),
        ("ldpgen", "device", (4, 2)),
        ("rr", "device", (2, 2)),
        ("tmf", "device", (2, 2)),
    ],
)
def test_both_losses_are_stated(cli, friends, method, accounting, losses):
    cli(f"{QUICK} {method} --epsilon 2 --accounting {accounting} --out out", friends)
    assert (result_in("out")["epsilon_edge"], result_in("out")["epsilon_device"]) == losses


def test_a_seed_gives_the_same_files_whatever_the_line_order_and_transport(cli, friends, pairs):
    shuffled = random.Random(0).sample(pairs, len(pairs))
    Path("other.tsv").write_text("".join(f"{v}\t{u}\n" for u, v in shuffled), encoding="utf-8")
    done = cli(f"{QUICK} ldpgen --seed 7 --out a", friends)
    cli(f"{QUICK} ldpgen --seed 7 --out b other.tsv --transport grpc --clients-per-connection 7")
    assert [files_in("a")[name] for name in OUTPUTS] == [files_in("b")[n] for n in OUTPUTS]
    assert result_in("a")["original"]["hash"] == result_in("b")["original"]["hash"]
    assert (result_in("a")["seeded"], result_in("a")["private"]) == (True, False)
    assert "seeded, so not private" in done.out
    assert "may be shared" not in done.out


def test_without_a_seed_runs_differ_and_the_key_is_not_written(cli, friends, monkeypatch):
    drawn, draw = [], Keys.of
    monkeypatch.setattr(Keys, "of", lambda seed: drawn.append(draw(seed)) or drawn[-1])
    cli(f"{QUICK} ldpgen --out a", friends)
    done = cli("run --transport memory --method ldpgen --out b", friends)
    assert files_in("a")["synthetic.edges"] != files_in("b")["synthetic.edges"]
    written, keys = b"".join([*files_in("b").values(), done.out.encode()]), drawn[1]
    for secret in [keys.master, keys.key("noise"), keys.key("aggregator")]:
        forms = [secret.hex(), str(int.from_bytes(secret)), repr(secret)]
        assert not any(form in written for form in [secret, *map(str.encode, forms)])


def test_lines_are_in_roster_order(cli, friends):
    cli(f"{QUICK} ldpgen --out out", friends)
    names = [name for name, _ in lines_of("out/degrees.tsv")]
    edges = [(names.index(u), names.index(v)) for u, v in lines_of("out/synthetic.edges")]
    assert roster_order(names).tolist() == list(range(len(names)))
    assert [name for name, _ in lines_of("out/communities.tsv")] == names
    assert edges == sorted(edges)
    assert all(u < v for u, v in edges)


def test_a_huge_epsilon_gives_back_the_true_edges_over_a_wider_roster(cli, friends, pairs):
    members = [f"Zoë {number}" for number in range(160)]
    Path("roster").write_text("\r\n".join([*members, ""]), encoding="utf-8-sig")
    assert cli(f"{QUICK} rr --epsilon 50 --roster roster --out out", friends).status == 0
    assert result_in("out")["nodes"] == 160
    assert set(map(frozenset, lines_of("out/synthetic.edges"))) == set(map(frozenset, pairs))


def test_labels_follow_their_nodes(cli):
    cliques = [(u, v) for u in range(36) for v in range(u) if u // 12 == v // 12]
    Path("cliques").write_text("".join(f"{u} {v}\n" for u, v in cliques))
    Path("labels").write_text("".join(f"{node} class{node // 12}\n" for node in range(36)))
    cli("run cliques --labels labels --method rr --epsilon 50 --transport memory --out out")
    assert result_in("out")["metrics"]["label_ari"] == 1


def test_only_a_method_that_protects_labels_releases_any(cli, friends):
    Path("labels").write_text("".join(f"Zoë {n},{'ab'[n % 2]}\n" for n in range(150)), "utf-8")
    done = cli(f"{QUICK} tricycle --labels labels --epsilon 50 --seed 1 --out a", friends)
    cli(f"{QUICK} tmf --labels labels --out b", friends)
    assert {label for _, label in lines_of("a/synthetic-labels.tsv")} == {"0", "1"}
    assert "one node's label" in done.out
    assert set(files_in("b")) == {"synthetic.edges", "result.json"}


def test_a_delta_is_stated(cli, friends, monkeypatch):
    release = Release(Guarantee(2, 1e-9), np.array([[0, 1]]))
    monkeypatch.setattr("simulator.central.tmf.synthesise", lambda *arguments: release)
    assert "ε = 2 with δ = 1e-09" in cli(f"{QUICK} tmf --out out", friends).out
    assert result_in("out")["delta"] == 1e-9


def test_a_method_that_needs_pytorch_says_so(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "dpgvae needs PyTorch" in cli("run --method dpgvae").err


def test_clients_that_sleep_take_longer_if_they_miss_wakes(cli):
    line = f"{QUICK} ldpgen --nodes 200 --seed 1"
    for out, option in enumerate(["", "--wake-every 1d", "--wake-every 24h --missed-wakes 0.5"]):
        cli(f"{line} {option} --out {out}")
    always, daily, missing = (result_in(out) for out in "012")
    assert (always["turnout"], always["visits_mean"], always["study_hours"]) == (1, 2, None)
    assert 24 < daily["study_hours"] < missing["study_hours"]
    assert daily["settings"]["wake_every"] == 24


@pytest.mark.parametrize(
    ("option", "least", "most"),
    [
        ("--one-sided 0.5", 0.7, 0.8),
        ("--liars 0.1", 0.9, 1.1),
        ("--liars 0.1 --attack everyone", 1.3, 9),
    ],
)
def test_the_clients_lists_follow_the_options(cli, option, least, most):
    cli(f"{QUICK} rr --nodes 200 --epsilon 50 --seed 1 {option} --out out")
    assert least < result_in("out")["edges"] / result_in("out")["original"]["edges"] < most


def test_dropouts_are_counted(cli):
    cli(f"{QUICK} dgg --nodes 200 --dropout 0.25 --out out")
    assert result_in("out")["reports_missing"] == 50


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--epsilon 0", "epsilon must be"),
        ("--epsilon -1", "epsilon must be"),
        ("--epsilon nan", "epsilon must be"),
        ("--epsilon two", "--epsilon"),
        ("--method magic", "choose from cascade"),
        ("--dropout 1", "dropout"),
        ("--dropout 0.1 --method tmf", "no clients"),
        ("--max-download 1MB --method tmf", "no download to cap"),
        ("--seed -1", "seed"),
        ("--liars 0.1 --attack shout", "attack must be one of swap"),
        ("--wake-every soon", "must be a time"),
        ("--wake-every 1d --method tmf", "no clients"),
        ("--missed-wakes 0.3", "give --wake-every"),
        ("--one-sided 2", "one sided must be"),
        ("--metrics structure,absent.py", "absent.py"),
        ("--clients-per-connection 0", "clients per connection"),
        ("--nodes 1", "at least 2"),
        ("--nodes 9000000 --method blink", "GiB"),
        ("--nodes 9000000 --method privgraph", "at most 250,000"),
        ("--no-header", "none was given"),
        ("--metrics none --draw", "need a report"),
        ("pair --nodes 10", "give them or a file"),
        ("pair --roster lonely", "lacks 1 of the graph's nodes, such as 'b'"),
        ("pair --roster absent", "absent"),
        ("pair --out pair/below", "not a folder"),
        ("pair --force", "needs --out"),
        ("absent", "no such file"),
        ("blank", "empty"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(cli, line, cause):
    for name, text in {"pair": "a b\n", "lonely": "a\n", "blank": ""}.items():
        Path(name).write_text(text)
    done = cli(f"run {line}")
    assert done.status == 2
    assert cause in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["blank", "lonely", "pair"]


def test_a_result_is_replaced_only_by_force_and_then_wholly(cli, friends):
    cli(f"{QUICK} ldpgen --out out", friends)
    Path("out/notes.txt").write_text("mine")
    before = files_in("out")
    refused = cli(f"{QUICK} tmf --out out", friends)
    assert (refused.status, files_in("out")) == (2, before)
    assert "--force" in refused.err
    assert cli(f"{QUICK} tmf --out out --force", friends).status == 0
    assert set(files_in("out")) == {"synthetic.edges", "result.json", "notes.txt"}


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt, 130), (OSError, 1)])
def test_a_forced_run_that_fails_late_keeps_the_old_result(
    cli, friends, monkeypatch, fault, status
):
    cli(f"{QUICK} ldpgen --out out", friends)
    before = files_in("out")

    def fail(*arguments):
        raise fault

    monkeypatch.setattr("simulator.cli.run.write_json", fail)
    assert cli(f"{QUICK} dgg --out out --force", friends).status == status
    assert files_in("out") == before


def test_ctrl_c_in_the_middle_of_a_study_ends_it_cleanly(tmp_path):
    line = "run --nodes 3000 --method ldpgen --clients-per-connection 1 --metrics none --out"
    status, errors = interrupt(
        [*line.split(), tmp_path], lambda process: psutil.Process(process.pid).num_fds() > 200
    )
    assert (status, errors, files_in(tmp_path)) == (130, "ldp-sim: interrupted.\n", {})


@pytest.mark.parametrize("method", ["cascade", "rr", "tmf"])
def test_one_edge_at_a_tiny_epsilon_still_gets_a_report(cli, method):
    Path("pair").write_text("a b\n")
    line = f"run pair --method {method} --epsilon 0.01 --transport memory --seed 2 --draw --out out"
    assert cli(line).status == 0
    assert "Degree distribution" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_run_states_what_a_group_of_edges_loses(cli, friends):
    said = cli(f"{QUICK} rr --epsilon 3 --group-size 2", friends).out
    assert "ε = 1.5 for an edge" in said
    assert "Any 2 edges together lose ε = 3." in said


def test_a_download_cap_is_shown_with_the_costs(cli):
    done = cli("run --nodes 100 --method dgg --transport memory --max-download 9KB")
    for text in (done.out, Path("out/report.html").read_text(encoding="utf-8")):
        assert re.search("Download cap.*9 kB", text)
