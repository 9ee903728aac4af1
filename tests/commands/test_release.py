"""A release exists only when its guarantee is true, and holds nothing else."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import ldpgraph
from ldp_common.errors import InputError
from ldp_common.files import from_cell
from ldp_server.engine.release import Guarantee, Release
from ldp_server.export.edge_lists import VERBATIM
from ldp_server.export.release import FILES, write_release
from ldp_server.export.verdict import uses
from tests.commands.helpers import files_in, result_in

QUICK = "run --transport memory --metrics none --out out"
NAMES = ["=cmd|calc!A1", "<script>alert(1)</script>", "absent", "Zoë", "suspect", "-1"]
FULL = Release(
    Guarantee(2.0),
    np.array([[0, 1], [1, 2], [3, 5]]),
    communities=np.array([0, 0, 2, 1, 1, 1]),
    degrees=np.full(6, 20.0),
    confidence=np.linspace(0.5, 1, 6),
    degree_intervals=np.tile([19.0, 21.0], (6, 1)),
    edge_count=np.array([60.0, 57.0, 63.0]),
    modularity=np.array([0.5, 0.45, 0.55]),
    suspects=np.array([4]),
)


def members_in(folder):
    with Path(folder, "members.tsv").open(encoding="utf-8", newline="") as file:
        return {from_cell(row.pop("member")): row for row in csv.DictReader(file, delimiter="\t")}


@pytest.fixture
def ring(cli):
    Path("ring").write_text("".join(f"m{n} m{(n + 1) % 40}\n" for n in range(40)))
    Path("members").write_text("".join(f"m{n}\n" for n in range(40)))
    Path("labels").write_text("".join(f"m{n} {'ab'[n % 2]}\n" for n in range(40)))
    nx.write_graphml(nx.cycle_graph(40), "ring.graphml")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("ring --method dgg", "--roster"),
        ("ring --method dgg --roster members", None),
        ("ring.graphml --method dgg", None),
        ("--nodes 40 --method tmf", None),
        ("--nodes 40 --method dgg --seed 1", "leave out --seed"),
        ("--nodes 40 --method dgg --liars 0.1 --attack flood", "leave out --liars"),
        ("--nodes 40 --method random", "reference line"),
        ("ring --roster members --labels labels --method tmf", None),
        ("ring --roster members --labels labels --method tricycle", "--label-set"),
        ("ring --roster members --labels labels --label-set a,b,c --method tricycle", None),
        ("ring --method dgg --seed 1", "--roster and leave out --seed"),
    ],
)
def test_only_a_private_run_makes_a_release(cli, ring, line, remedy):
    done, private = cli(f"{QUICK} {line}"), remedy is None
    assert (done.status, result_in("out")["private"]) == (0, private)
    assert set(files_in("out/release")) == (set(FILES) if private else set())
    assert ("may be shared" in done.out) == private
    assert private or remedy in done.out.splitlines()[-1]


def test_a_trial_that_replaces_a_private_run_takes_its_release_away(cli, ring):
    cli(f"{QUICK} ring --method dgg --roster members")
    assert cli(f"{QUICK} ring --method dgg --force").status == 0
    assert not Path("out/release").exists()


def test_a_release_is_not_written_among_other_files(cli, ring):
    Path("out/release").mkdir(parents=True)
    Path("out/release/true.edges").write_text("a b\n")
    assert "holds true.edges" in cli(f"{QUICK} ring --method dgg --roster members --force").err


def test_released_labels_are_named_from_the_declared_set(cli, ring):
    labels = "--labels labels --label-set c,b,a"
    cli(f"{QUICK} ring --roster members {labels} --method tricycle --epsilon 500")
    assert {row["label"] for row in members_in("out/release").values()} == {"a", "b"}


def test_those_who_never_join_are_in_no_output_and_no_score(cli, ring):
    cli("run ring --roster members --method rr --epsilon 50 --dropout 0.25 --out out")
    result, joined = result_in("out"), members_in("out/release")
    assert (result["turnout"], result["nodes"], len(joined)) == (0.75, 30, 30)
    assert set(
        re.findall(r"\bm\d+\b", b" ".join(files_in("out/release").values()).decode())
    ) == set(joined)
    lines = Path("out/synthetic.edges").read_text().removeprefix(VERBATIM)
    assert set(lines.split()) <= set(joined)
    among = [n for n in range(40) if {f"m{n}", f"m{(n + 1) % 40}"} <= set(joined)]
    assert result["original_edges_joined"] == len(among)
    assert result["metrics"]["density"] == pytest.approx(abs(result["edges"] / len(among) - 1))


def test_python_follows_the_same_rule(tmp_path):
    ring = nx.cycle_graph(20)
    trial = ldpgraph.simulate(ring, method="dgg", metrics="none")
    assert not trial.graph.graph["private"]
    assert "roster=" in trial.graph.graph["why_not_private"]
    with pytest.raises(InputError, match="roster="):
        trial.write_release(tmp_path / "trial")
    run = ldpgraph.simulate(ring, np.int64(2), "dgg", metrics="none", roster=range(21))
    assert run.write_release(tmp_path / "release")["members"] == 21
    assert [path.name for path in tmp_path.iterdir()] == ["release"]


def test_the_files_hold_the_estimates_of_those_who_joined(tmp_path):
    joined = np.array(NAMES) != "absent"
    record = write_release(tmp_path, NAMES, FULL, method="m", joined=joined)
    files, members = files_in(tmp_path), members_in(tmp_path)
    assert json.loads(files["release.json"]) == record
    assert record["modularity"] == {"value": 0.5, "low": 0.45, "high": 0.55}
    assert (record["guarantee"]["epsilon"], record["turnout"]) == (2, 5 / 6)
    assert list(members) == [name for name in NAMES if name != "absent"]
    assert list(members["Zoë"]) == [
        "community",
        "confidence",
        "degree",
        "degree_low",
        "degree_high",
    ]
    assert list(members["Zoë"].values()) == ["1", "0.80", "20.00", "19.00", "21.00"]
    edges = ldpgraph.read_graph(tmp_path / "synthetic.edges").edges
    assert set(map(frozenset, edges)) == {frozenset(NAMES[:2]), frozenset(["Zoë", "-1"])}
    assert not any(b"absent" in text for text in files.values())
    assert b"\n=" not in files["members.tsv"]
    assert b"&lt;script" in files["release.html"]
    assert not re.search(rb"<script|https?:", files["release.html"])

    write_release(
        tmp_path / "other", NAMES, replace(FULL, suspects=None), method="m", joined=joined
    )
    assert files_in(tmp_path / "other") == files


def test_a_release_is_replaced_only_by_force(tmp_path):
    write_release(tmp_path, NAMES, FULL, method="old")
    with pytest.raises(InputError, match="--force"):
        write_release(tmp_path, NAMES, FULL, method="new")
    write_release(tmp_path, NAMES, Release(Guarantee(1.0), FULL.edges), method="new", force=True)
    assert members_in(tmp_path) == {name: {} for name in NAMES}


@pytest.mark.parametrize(
    ("change", "purpose", "usable"),
    [
        ({}, "Communities", "yes"),
        ({"modularity": np.array([0.3, 0.2, 0.4])}, "Communities", "roughly"),
        ({"modularity": np.array([0.4, 0.02, 0.8])}, "Communities", "no"),
        ({"communities": np.zeros(6, int)}, "Communities", "no"),
        ({"modularity": None}, "Communities", "unknown"),
        ({}, "Density", "yes"),
        ({"edge_count": np.array([0.0, 0, 90])}, "Density", "no"),
        ({}, "Members' degrees", "yes"),
        ({"degree_intervals": np.tile([14.0, 26], (6, 1))}, "Members' degrees", "roughly"),
        ({}, "Single edges", "no"),
    ],
)
def test_the_verdict_follows_the_intervals(change, purpose, usable):
    assert {use.purpose: use.usable for use in uses(replace(FULL, **change))}[purpose] == usable
