"""A cap on each device's download holds, or the study is refused before it begins."""

import re
from dataclasses import replace

import numpy as np
import pytest

from ldp_common.errors import InputError, MalformedError
from ldp_server.engine.downloads import byte_count
from ldp_server.engine.rounds import Engine, design_study
from ldp_server.protocols import PROTOCOLS
from simulator.fleets.memory import run_in_memory
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import run_method
from simulator.social import social_graph
from tests.methods.helpers import finished_study, study_of

GRAPH = social_graph(1200, 0, mean_degree=20)


def least_cap(method, nodes):
    with pytest.raises(InputError, match="needs a download cap of at least") as refusal:
        design_study("simulation", PROTOCOLS[method], nodes, 10**6, max_download=1)
    return int(re.search(r"at least ([\d,]+)", str(refusal.value))[1].replace(",", ""))


@pytest.mark.parametrize("method", PROTOCOLS)
def test_the_least_cap_holds_through_a_broker(method):
    cap = least_cap(method, GRAPH.nodes)
    settings = RunOptions(method, 4, seed=0, transport="mqtt", dropout=0.1, max_download=cap)
    synthesis = run_method(InputGraph("test", GRAPH), settings)
    assert 0 < synthesis.figures["download_bytes_max"] <= cap
    assert len(synthesis.release.edges)


@pytest.mark.parametrize("epsilon", [1, 12])
def test_cascade_shrinks_its_core_to_fit_a_small_cap(epsilon):
    graph = social_graph(20_000, 0, mean_degree=10)
    cap = least_cap("cascade", graph.nodes)
    settings = RunOptions(
        "cascade", epsilon, seed=0, transport="mqtt", dropout=0.2, max_download=cap
    )
    synthesis = run_method(InputGraph("test", graph), settings)
    assert cap / 3 < synthesis.figures["download_bytes_max"] <= cap
    among_joined = synthesis.joined[graph.edges].all(axis=1).sum()
    assert len(synthesis.release.edges) == pytest.approx(among_joined, rel=0.1)


def test_a_cap_with_room_to_spare_changes_nothing():
    free, capped = (finished_study("cascade", GRAPH, 2, cap=cap) for cap in (0, 10**6))
    assert np.array_equal(free.release.edges, capped.release.edges)


def test_the_engine_refuses_a_plan_that_breaks_the_cap():
    engine, population = study_of("ldpgen", GRAPH, 4)
    engine = Engine(replace(engine.study, max_download=1000), engine.protocol, 0)
    with pytest.raises(MalformedError, match=r"round 2 .* cap of 1,000 bytes"):
        run_in_memory(engine, population)


@pytest.mark.parametrize(
    ("size", "count"),
    [("256KB", 256_000), ("256 kB", 256_000), ("1.5MiB", 1_572_864), ("900", 900), (900, 900)],
)
def test_sizes_are_read_as_people_write_them(size, count):
    assert byte_count(size) == RunOptions(max_download=size).max_download == count


@pytest.mark.parametrize("size", ["", "0", "0.1", "-5KB", "lots", "256 Kbit", "1e9", 0, True])
def test_other_sizes_are_refused(size):
    with pytest.raises(InputError, match="a download cap is a size"):
        RunOptions(max_download=size)
