import re
import shutil
import weakref
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from ldp_client.core.questions import Study
from simulator.experiments import runner
from simulator.experiments.grid import Experiment
from simulator.experiments.links import link_figures
from simulator.experiments.projection import FORMS, project
from simulator.experiments.sampling import sample_of
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.report import sweep_tables
from simulator.runs.input_graph import InputGraph, in_roster_order
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from simulator.social import social_graph
from tests.commands.helpers import rows_in
from tests.commands.in_process import studies_in_process, without_report  # noqa: F401

SWEEP = "sweep --nodes 1600,200 --methods rr --epsilon 1 --seed 1 --transport memory --out out"


def named(graph):
    network = nx.empty_graph(graph.names)
    network.add_edges_from((graph.names[u], graph.names[v]) for u, v in graph.edges.tolist())
    return network


def test_a_sample_is_an_induced_subgraph_that_keeps_the_clustering():
    whole = InputGraph("whole", in_roster_order(social_graph(2000, 1, 12)))
    sample, network = sample_of(whole, 250, 3), named(whole.graph)
    part, target = named(sample.graph), nx.average_clustering(network)
    assert len(part) == 250
    assert nx.utils.graphs_equal(part, network.subgraph(part))
    assert nx.average_clustering(part) == pytest.approx(target, abs=0.03)
    assert nx.average_clustering(network.subgraph(whole.graph.names[:250])) < target / 2
    assert sample.graph.names == in_roster_order(sample.graph).names
    assert sample.description == sample_of(whole, 250, 3).description


@pytest.mark.parametrize("edges", [[(0, 1)], [(node, node + 1) for node in range(99)]])
@pytest.mark.parametrize("size", [2, 99])
def test_a_graph_that_hardly_burns_is_still_sampled(edges, size):
    whole = InputGraph("thin", Graph(list(map(str, range(100))), np.array(edges)))
    assert sample_of(whole, size, None).graph.nodes == size


def test_only_the_liars_lists_are_false():
    study, edges = Study("s", "rr", 400, 1, 1), social_graph(400, 1).edges
    true, mixed = (Population.of(study, edges, Keys.of(1), liars=s).contacts for s in (0, 0.25))
    assert sum(not np.array_equal(true[u], mixed[u]) for u in range(400)) == 100


def test_conditions_are_axes_of_the_local_methods_alone():
    options = {"methods": ["rr", "tmf"], "epsilon": [1], "trials": 1, "sizes": [50]}
    axes = {"liars": [0.2, 0], "attack": ["swap", "flood"], "wake_every": ["1d", "always", "24h"]}
    cells = [trial.settings for trial in Experiment.of(options | axes).trials_at(50)]
    assert [(cell.method, cell.liars, cell.attack, cell.wake_every) for cell in cells] == [
        *(
            ("rr", liars, attack, hours)
            for liars, attack in [(0, "swap"), (0.2, "swap"), (0.2, "flood")]
            for hours in (None, 24)
        ),
        ("tmf", 0, "swap", None),
    ]


def test_a_sweep_of_a_real_graph_with_liars(cli, friends, studies):
    study = "--epsilon 8 --seed 1 --transport memory"
    done = cli(f"sweep --nodes 100 --methods rr --liars 0,0.5 {study} --out out", friends)
    honest, lying = rows_in("out/results.csv")
    assert (done.status, honest["nodes"], lying["liars"]) == (0, "100", "0.5")
    assert float(lying["overall"]) > 2 * float(honest["overall"])
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Overall error with liars (swap)" in page
    assert "Average clustering" in page
    assert "<b id=loose>" not in page
    assert "projected" not in page.lower()


def test_a_sweep_holds_one_generated_graph_besides_its_first(cli, monkeypatch, no_report):
    graphs, alive = [], []

    def run_tasks(work, tasks, workers, fresh):
        graphs.append(weakref.ref(work.args[0].input_graph.graph))
        alive.append(sum(graph() is not None for graph in graphs))
        yield from ((task, work(task)) for task in tasks)

    monkeypatch.setattr(runner, "run_tasks", run_tasks)
    done = cli("sweep --nodes 50,60,70,80 --methods rr --metrics none --transport memory")
    assert (done.status, alive) == (0, [1, 2, 2, 2])


def test_projections_are_labelled_and_stay_out_of_the_results(cli, sweep):
    shutil.copytree(sweep, "out")
    done = cli(f"{SWEEP} --project 5000000")
    assert "already done" in done.out
    for text in (done.out, Path("out/report.html").read_text(encoding="utf-8")):
        assert "Projected, not measured" in text
        assert "5,000,000" in text
        assert "a model, not a measurement" in text
    assert rows_in("out/results.csv") == rows_in(sweep / "results.csv")


@pytest.mark.parametrize(
    ("method", "nodes"), [("cascade", 6000), ("ldpgen", 20_000), ("rr", 4000), ("dgg", 20_000)]
)
def test_a_projection_from_small_sizes_covers_a_larger_measured_one(method, nodes):
    settings = RunOptions(method, seed=3, transport="memory")
    figures = {
        n: run_method(InputGraph("", in_roster_order(social_graph(n, 3, 10))), settings).figures
        for n in (200, 400, 800, nodes)
    }
    truth = figures.pop(nodes)
    for cost in ("upload_bytes_mean", "download_bytes_mean", "roster_bytes"):
        found = project({n: each[cost] for n, each in figures.items()}, FORMS[cost], nodes)
        assert found.low <= truth[cost] <= found.high < 20 * truth[cost]
        assert 0.4 < found.value / truth[cost] < 2.5


def test_a_fixed_part_does_not_hide_linear_growth():
    measured = {n: 900 + 0.8 * n for n in (100, 200, 400)}
    for cost in ("download_bytes_mean", "upload_bytes_mean"):
        found = project(measured, FORMS[cost], 10**6)
        assert found.low < found.value == pytest.approx(800_900)
    assert project({100: 900}, FORMS["download_bytes_mean"], 10**6) is None
    assert project({100: 1e3, 200: 1e8}, FORMS["memory_bytes"], 10**6) is None


def test_a_projected_download_stops_at_the_cap():
    row = {"method": "cascade", "trust": "local", "max_download": 5000}
    rows = [row | {"nodes": n, "download_bytes_mean": n} for n in (100, 400)]
    found = sweep_tables.projections(rows, "download_bytes_mean", [1000, 100_000])["cascade"]
    assert (found[1000].value, found[100_000]) == (pytest.approx(1000), (5000, 5000, 5000))


def test_the_answer_leads_with_utility_and_has_the_roster_and_a_million(cli, sweep):
    shutil.copytree(sweep, "out")
    utility, cost, projected = cli(SWEEP).out.splitlines()[1:4]
    assert all(words in utility for words in ("overall error", "community ARI", "modularity kept"))
    assert "fetches a roster of" in cost
    assert projected.startswith("Projected to 1,000,000 nodes, a device sends")


def test_attacks_and_waking_are_swept(cli, studies, no_report):
    axes = "--liars 0.1 --attack swap,everyone --wake-every always,24h --metrics none"
    done = cli(f"sweep --nodes 100 --methods ldpgen --seed 1 --transport memory {axes} --out out")
    swap, sleeping, everyone, _ = sorted(
        rows_in("out/results.csv"), key=lambda row: (row["attack"] != "swap", row["wake_every"])
    )
    assert int(everyone["edges"]) > int(swap["edges"])
    assert 24 < float(sleeping["study_hours"]) < 24 * 6
    assert (float(sleeping["turnout"]), float(sleeping["visits_mean"]) > 1.5) == (1, True)
    assert "liars 10% (everyone), wakes every 24 h" in done.out


def test_a_cap_need_fit_only_the_sizes_that_are_swept(cli, studies, no_report):
    line = "sweep --nodes 50 --methods ldpgen --metrics none --out capped --max-download"
    cli(line, re.search(r"at least ([\d,]+)", cli(line, 1).err)[1].replace(",", ""))
    assert [row["status"] for row in rows_in("capped/results.csv")] == ["ok"]


def test_a_link_turns_bytes_and_exchanges_into_seconds():
    result = {"trust": "local", "original": {"nodes": 10}, "roster_bytes": 3125}
    result |= {"per_round": [{"reported": 10}, {"reported": 5}]}
    figures = link_figures(result | {"upload_bytes_mean": 2500, "download_bytes_mean": 6250})
    assert figures["exchanges_mean"] == 6.5
    assert figures["modelled_seconds_nbiot"] == pytest.approx(1 + 2 + 1 + 6.5 * 1.5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kite --nodes 3,5", "too few for a sample of 5"),
        ("kite --mean-degree 3", "--mean-degree"),
        ("kite --project 4", "above the largest"),
        ("--nodes 100 --project 1000", "two measured sizes"),
        ("--liars 0,1", "liars must be"),
        ("--dropout 0,nan", "dropout must be"),
        ("--scheduler none://unused --workers 2", "give it or --scheduler"),
    ],
)
def test_a_faulty_sweep_is_refused(cli, line, cause):
    Path("kite").write_text("a b\nb c\nc a\nc d\n")
    done = cli(f"sweep {line}")
    assert (done.status, Path("out").exists()) == (2, False)
    assert cause in done.err
