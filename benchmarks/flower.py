"""CPU for each client message, against Flower's simulation engine: the table of docs/scale.md.

    python benchmarks/flower.py DATA [--flower PYTHON]

PYTHON, by default $FLOWER_PYTHON, is the interpreter of another environment that holds
`flwr[simulation]` and `psutil`. DATA holds email-eu-core.edges.gz and facebook.edges.gz.
Needs Linux, with `unshare` and `ip`. Exits with 1 if a target is missed.
"""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from common import finish, parser_for, show_heading, show_row

from ldp_client.core.epsilon import millionths
from ldp_server.engine.rounds import Engine, Step, design_study
from ldp_server.protocols import PROTOCOLS
from simulator.fleets import over_grpc
from simulator.fleets.fleet import Fleet
from simulator.fleets.memory import run_in_memory
from simulator.fleets.network import run_over
from simulator.fleets.population import Keys, Population
from simulator.graph import Graph
from simulator.runs.input_graph import load_input_graph
from simulator.runs.source import Source

STUDIES = [("facebook", "ldpgen"), ("email-eu-core", "cascade")]
MOST_OTHER_WORK = 0.25
TRIALS = 3  # of ours, whose median counts; Flower's one takes a minute or more

HERE = Path(__file__).resolve().parent
# Its own process ids too, so that all of Ray's processes can be counted, and none is left behind.
CONFINED = [
    *["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"],
    *["sh", "-c", 'ip link set lo up && exec "$@"', "sh"],
]
SILENT = {
    "FLWR_TELEMETRY_ENABLED": "0",
    "FLWR_DISABLE_UPDATE_CHECK": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and seek no route
}


@dataclass(frozen=True)
class Spent:
    """CPU seconds before the first question, and from then until the last reply."""

    setting_up: float
    messages: float

    @property
    def total(self) -> float:
        return self.setting_up + self.messages


@dataclass(frozen=True)
class Recording:
    """A finished study. Both sides ask its questions again, so neither pays for inference."""

    graph: Graph
    engine: Engine
    population: Population

    @classmethod
    def of(cls, graph: Graph, method: str) -> Recording:
        study = design_study("study", PROTOCOLS[method], graph.nodes, millionths(2))
        engine = Engine(study, PROTOCOLS[method], seed=0)
        population = Population.of(study, graph.edges, Keys.of(0))
        run_in_memory(engine, population)
        return cls(graph, engine, population)


class Replay(Engine):
    def __init__(self, recorded: Engine) -> None:
        super().__init__(recorded.study, recorded.protocol, recorded.seed)
        self._outcomes = [*(past.encoded for past in recorded.rounds), recorded.release]
        self.stepped_at: list[float] = []

    def next_step(self) -> Step:
        self.stepped_at.append(time.process_time())
        return Step({}, self._outcomes[len(self.rounds)])


def rounds_of(engine: Engine) -> list[tuple[bytes, dict[int, bytes]]]:
    """Each plan, with each member's report."""
    rounds = []
    for past in engine.rounds:
        reports = {}
        for batch in past.batches:
            reports.update(zip(batch.members.tolist(), batch.data.to_bytes(), strict=True))
        rounds.append((past.encoded, reports))
    return rounds


class Way(NamedTuple):
    name: str
    run: Callable[[Fleet], object]
    clients_per_connection: int | None
    target: int | None


WAYS = [
    Way("a connection each", over_grpc.run, 1, 20),
    Way("the same through a device's library", partial(run_over, over_grpc.transport), 1, None),
    Way("batched", over_grpc.run, None, 500),
]


def ours(recording: Recording, way: Way) -> Spent:
    engine, names = Replay(recording.engine), recording.graph.names
    started = time.process_time()
    population = replace(recording.population)  # without the losses that it has worked out
    way.run(Fleet.of(engine, population, names, way.clients_per_connection, lambda engine: None))
    if rounds_of(engine) != rounds_of(recording.engine):
        sys.exit("our clients did not send the recorded reports")
    return Spent(engine.stepped_at[0] - started, engine.stepped_at[-1] - engine.stepped_at[0])


def flowers(recording: Recording, python: str) -> tuple[str, Spent]:
    """Flower's version, and what it spent."""
    known = {
        "study": recording.engine.study,
        "contacts": recording.population.contacts,
        "noise_key": recording.population.noise_key,
        "rounds": rounds_of(recording.engine),
    }
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "recording").write_bytes(pickle.dumps(known))
        # Without this file, Ray asks cloud metadata addresses where it is, telemetry or not.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        environment = SILENT | {
            # Flower polls while it waits, so workers that gave way to others would cost it more.
            "RAY_worker_niceness": "0",
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "PATH": os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]),
            "PYTHONPATH": os.pathsep.join(map(str, [HERE / "peers", HERE.parent])),
        }
        command = [*CONFINED, python, "-c", "import flower_app; flower_app.main()"]
        try:
            subprocess.run(command, env=environment, cwd=home, capture_output=True, check=True)
        except FileNotFoundError:
            sys.exit("Flower was not run: confining it needs Linux's `unshare`")
        except subprocess.CalledProcessError as error:
            sys.exit(f"Flower could not be confined, or failed:\n{error.stderr.decode()[-2000:]}")
        version, (started, asked, answered) = json.loads((home / "outcome").read_text())
    return version, Spent(asked - started, answered - asked)


def busy_seconds() -> float:
    """Of the whole machine."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def compare(data: Path, graph: str, method: str, python: str) -> Iterator[str]:
    """Print a table, and yield each miss."""
    input_graph = load_input_graph(Source(graph=str(data / f"{graph}.edges.gz")), seed=0)
    recording = Recording.of(input_graph.graph, method)
    count = sum(len(reports) for _, reports in rounds_of(recording.engine))
    before = busy_seconds()
    version, flower = flowers(recording, python)
    others = 1 - flower.total / (busy_seconds() - before)

    def show(name: str, spent: Spent) -> None:
        figures = [
            f"{seconds / count * 1e3:.3g} | {flowers_seconds / seconds:,.0f}"
            for seconds, flowers_seconds in [
                (spent.messages, flower.messages),
                (spent.total, flower.total),
            ]
        ]
        show_row(name, *figures)

    title = f"`{method}` on {graph}: {input_graph.graph.nodes:,} clients, {count:,} messages"
    show_heading(title, "ms a message", "times less", "with set-up", "times less")
    show(f"Flower {version}", flower)
    for way in WAYS:
        trials = [ours(recording, way) for _ in range(TRIALS if way.target else 1)]
        spent = sorted(trials, key=lambda each: each.messages)[len(trials) // 2]
        show(way.name, spent)
        if way.target and flower.messages < way.target * spent.messages:
            yield f"on {graph}, {way.name} is not {way.target} times cheaper"
    if others > MOST_OTHER_WORK:
        print(f"\nOther work took {others:.0%} of the CPU, which disturbs these figures.")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--flower", default=os.environ.get("FLOWER_PYTHON"), metavar="PYTHON")
    options = parser.parse_args()
    if not (python := shutil.which(options.flower or "")):
        parser.error("name the Python of an environment that holds flwr[simulation] and psutil")
    python = str(Path(python).absolute())
    finish(miss for study in STUDIES for miss in compare(options.data, *study, python))


if __name__ == "__main__":
    main()
