import json
import math
import shutil
import weakref
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from ldp_client.core.questions import Study
from simulator.experiments import runner as run_experiment
from simulator.experiments.grid import Experiment
from simulator.experiments.links import link_figures
from simulator.experiments.sampling import sample_of
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.report import scaling
from simulator.runs.input_graph import InputGraph, in_roster_order
from simulator.social import social_graph
from tests.commands.helpers import rows_in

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


def test_dropouts_and_liars_are_axes_of_the_local_methods_alone():
    options = {"methods": ["rr", "tmf"], "epsilon": [1], "trials": 1, "sizes": [50]}
    trials = Experiment.of(options | {"dropout": [0.1, 0], "liars": [0, 0.2]}).trials_at(50)
    assert [(t.settings.method, t.settings.dropout, t.settings.liars) for t in trials] == [
        *(("rr", dropout, liars) for dropout in (0, 0.1) for liars in (0, 0.2)),
        ("tmf", 0, 0),
    ]
    assert len({trial.name for trial in trials}) == 5
    # The name under which such a trial is already stored.
    assert Experiment.of(options | {"dropout": [0.1]}).trials_at(50)[0].name == "rr-n50-e1.0-trial1"


def test_a_sweep_of_a_real_graph_with_liars(cli, friends):
    study = "--epsilon 8 --seed 1 --transport memory"
    done = cli(f"sweep --nodes 100 --methods rr --liars 0,0.5 {study} --out out", friends)
    honest, lying = rows_in("out/results.csv")
    assert (done.status, honest["nodes"], lying["liars"]) == (0, "100", "0.5")
    assert float(lying["overall"]) > 2 * float(honest["overall"])
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "Overall error with liars" in page
    assert "Average clustering" in page
    assert "<b id=loose>" not in page
    assert "projected" not in page.lower()


def test_a_sweep_holds_one_generated_graph_besides_its_first(cli, monkeypatch):
    graphs, alive = [], []

    def run_tasks(work, tasks, workers, fresh):
        graphs.append(weakref.ref(work.args[0].input_graph.graph))
        alive.append(sum(graph() is not None for graph in graphs))
        yield from ((task, work(task)) for task in tasks)

    monkeypatch.setattr(run_experiment, "run_tasks", run_tasks)
    monkeypatch.setattr("simulator.report.page.write_report", lambda *arguments: None)
    done = cli("sweep --nodes 50,60,70,80 --methods rr --metrics none --transport memory")
    assert (done.status, alive) == (0, [1, 2, 2, 2])


def test_projections_are_labelled_and_stay_out_of_the_results(cli, sweep):
    shutil.copytree(sweep, "out")
    done = cli(f"{SWEEP} --project 1000000")
    assert "already done" in done.out
    for text in (done.out, Path("out/report.html").read_text(encoding="utf-8")):
        assert "Projected, not measured" in text
        assert "a model, not a measurement" in text
    assert rows_in("out/results.csv") == rows_in(sweep / "results.csv")


def test_a_projection_continues_the_fitted_power():
    rows = [
        {"method": "rr", "trust": "local", "nodes": n, "upload_bytes_mean": 3 * math.sqrt(n)}
        for n in (100, 400)
    ]
    found = scaling.projections(rows, "upload_bytes_mean", [10_000])
    assert found["rr"] == pytest.approx({400: 60, 10_000: 300})
    assert scaling.projections(rows[:1], "upload_bytes_mean", [10_000]) == {}


def test_a_projected_download_stops_at_the_cap():
    row = {"method": "cascade", "trust": "local", "max_download": 5000}
    rows = [row | {"nodes": n, "download_bytes_mean": n} for n in (100, 400)]
    found = scaling.projections(rows, "download_bytes_mean", [1000, 10_000])
    assert found["cascade"] == pytest.approx({400: 400, 1000: 1000, 10_000: 5000})


def test_a_cap_need_fit_only_the_sizes_that_are_swept(cli):
    cli("sweep --nodes 50 --methods ldpgen --max-download 6100 --metrics none --out capped")
    assert [row["status"] for row in rows_in("capped/results.csv")] == ["ok"]


def test_a_link_turns_bytes_and_exchanges_into_seconds():
    result = {"trust": "local", "nodes": 10, "per_round": [{"reported": 10}, {"reported": 5}]}
    figures = link_figures(result | {"upload_bytes_mean": 2500, "download_bytes_mean": 6250})
    assert figures["exchanges_mean"] == 5.5
    assert figures["modelled_seconds_nbiot"] == pytest.approx(1 + 2 + 5.5 * 1.5)


def test_a_sweep_stored_before_there_were_liars_still_opens(cli, sweep):
    shutil.copytree(sweep, "out")
    for path in Path("out").rglob("*.json"):
        record = json.loads(path.read_bytes())
        del record["settings"]["liars"]
        path.write_text(json.dumps(record))
    Path("out/report.html").touch()
    assert "2 of 2 trials were already done" in cli(SWEEP).out
    assert "differs in its liars" in cli(f"{SWEEP} --liars 0,0.1").err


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
