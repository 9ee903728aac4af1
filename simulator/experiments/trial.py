"""One trial, in a worker's process: its study, its memory and its scores."""

import hashlib
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import psutil

from ldp_common.arrays import Ints
from ldp_common.errors import LdpError
from ldp_server.engine.release import Guarantee, Release
from ldp_server.export.release import among_joined
from simulator.experiments.grid import Trial
from simulator.graph import Graph
from simulator.runs.input_graph import load_input_graph
from simulator.runs.results import Result, Scorer
from simulator.runs.source import Source
from simulator.runs.synthesis import Synthesis, run_method

MEMORY_SAMPLE_SECONDS = 0.005
WARM_UP_NODES = 200
NO_RELEASE = "An experiment records the seed of each trial, and makes no release."


@dataclass(frozen=True, eq=False)
class Job:
    """Every trial runs from a recorded seed, so that its graph can be made again."""

    trial: Trial
    seed: int
    return_graph: bool
    kept: tuple[Ints, float | None] | None = None  # its edges and an edge's loss, to score only


class Finished(NamedTuple):
    result: Result
    graph: Graph | None


def run_job(scorer: Scorer, job: Job, *, warm_up: bool = False) -> Finished:
    settings = job.trial.settings
    if job.kept is not None:
        edges, loss = job.kept
        synthesis = Synthesis(Release(Guarantee(loss or math.inf), edges), {"turnout": 1})
        return Finished(scorer.score(settings, synthesis) | _identity(synthesis), None)
    if warm_up:
        # What a process loads and compiles for its first study is not the trial's cost.
        with suppress(LdpError):  # settings made for another graph need not fit this one
            small = load_input_graph(Source(nodes=WARM_UP_NODES), None)
            run_method(small, replace(settings, max_download=None, label_epsilon=None))
    with _resident_sizes() as sizes:
        synthesis = run_method(scorer.input_graph, replace(settings, seed=job.seed))
    result = scorer.score(settings, synthesis) | _identity(synthesis)
    result |= {"private": False, "why_not_private": NO_RELEASE, "replay_seed": job.seed}
    result |= {"memory_bytes": max(sizes) - sizes[0]} if job.trial.key.size else {}
    names, release = among_joined(
        scorer.input_graph.graph.names, synthesis.release, synthesis.joined
    )
    return Finished(result, Graph(names, release.links) if job.return_graph else None)


def array_hash(numbers: Ints) -> str:
    return hashlib.sha256(np.ascontiguousarray(numbers, "<i8").tobytes()).hexdigest()


def _identity(synthesis: Synthesis) -> Result:
    """The graph's hash, and whether its edges alone are enough to score it again."""
    release = synthesis.release
    suffice = synthesis.joined is None and release.labels is None and release.links is release.edges
    return {"synthetic_hash": array_hash(synthesis.release.links), "edges_suffice": suffice}


@contextmanager
def _resident_sizes() -> Iterator[list[int]]:
    """This process's memory, sampled from the start of the block to its end."""
    process, finished = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def sample() -> None:
        while not finished.wait(MEMORY_SAMPLE_SECONDS):
            sizes.append(process.memory_info().rss)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield sizes
    finally:
        finished.set()
        sampler.join()
        sizes.append(process.memory_info().rss)
