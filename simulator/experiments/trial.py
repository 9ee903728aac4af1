"""One trial, in a worker's process: its study, its memory and its scores."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import psutil

from simulator.experiments.grid import Trial
from simulator.runs.input_graph import load_input_graph
from simulator.runs.results import Result, Scorer
from simulator.runs.source import Source
from simulator.runs.synthesis import synthesise

MEMORY_SAMPLE_SECONDS = 0.005
WARM_UP_NODES = 200


def run_first_trial(scorer: Scorer, trial: Trial) -> Result:
    """What a process loads and compiles for its first study must not count as the trial's cost."""
    uncapped = replace(trial.settings, max_download=None)  # the cap may not fit this other roster
    synthesise(load_input_graph(Source(nodes=WARM_UP_NODES), None).graph, uncapped)
    return run_trial(scorer, trial)


def run_trial(scorer: Scorer, trial: Trial) -> Result:
    input_graph, settings = scorer.input_graph, trial.settings
    study = partial(synthesise, input_graph.graph, settings, labels=input_graph.labels)
    if trial.size is None:
        return scorer.score(settings, study())
    with _resident_sizes() as sizes:
        synthesis = study()
    return scorer.score(settings, synthesis) | {"memory_bytes": max(sizes) - sizes[0]}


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
