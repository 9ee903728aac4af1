"""The simulator's pipeline, from a networkx graph to a networkx graph."""

import inspect
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx

from ldp_common.errors import InputError
from ldp_server.engine.release import Release
from ldp_server.export.release import among_joined, member_estimates
from ldp_server.graphs.edges import simple_arcs, simple_edges
from ldpgraph.graphs import as_input_graph
from simulator.files.convert import networkx_of, pairs_of
from simulator.methods import MethodSpec, list_methods
from simulator.metrics import MetricsSpec
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.outputs import write_run_release
from simulator.runs.privacy import in_python
from simulator.runs.results import Result, Scorer, evaluator_of
from simulator.runs.synthesis import Synthesis, check_fits, run_method

_GUARANTEE = ("method", "epsilon_edge", "epsilon_device", "delta", "private")


@dataclass(frozen=True, eq=False)
class Simulation:
    """`graph` is the synthetic graph. `result` is what `result.json` holds, and is not private."""

    graph: nx.Graph
    result: Result
    _run: tuple[InputGraph, RunOptions, Synthesis] = field(repr=False)

    def write_release(self, folder: str | PathLike[str], force: bool = False) -> dict[str, Any]:
        """Write the folder that may be shared, and return what its `release.json` holds."""
        if not self.result["private"]:
            raise InputError(self.result["why_not_private"])
        return write_run_release(Path(folder), *self._run, force)


def synthesise(
    graph: Any,
    epsilon: float = RunOptions.epsilon,
    method: MethodSpec = RunOptions.method,
    **options: Any,
) -> nx.Graph:
    """A synthetic graph on the same nodes. `options` are those of `simulate`."""
    return simulate(graph, epsilon, method, **options | {"metrics": "none"}).graph


def simulate(
    graph: Any,
    epsilon: float = RunOptions.epsilon,
    method: MethodSpec = RunOptions.method,
    **options: Any,
) -> Simulation:
    """Do what `ldp-sim run` does. `options` are the command's, like `roster=` and `seed=`.

    The result is private only if the members were declared, as by `roster=graph.nodes`.
    """
    reading, running = split_options(options)
    settings = RunOptions.among(
        {"transport": "memory", **running, "method": method, "epsilon": epsilon}
    )
    input_graph = as_input_graph(graph, **reading)
    check_fits(settings, input_graph.graph.nodes, input_graph)
    scorer = Scorer(input_graph, settings.selection)
    synthesis = run_method(input_graph, settings)
    result = scorer.score(settings, synthesis)
    nodes, release = among_joined(input_graph.objects, synthesis.release, synthesis.joined)
    synthetic = graph_of(release, nodes, input_graph.released_label_names)
    synthetic.graph.update({key: result[key] for key in _GUARANTEE})
    if release.arcs is not None:
        synthetic.graph["protects"] = result["protects"]
    if label_loss := result["epsilon_label"]:
        synthetic.graph["epsilon_label"] = label_loss
    if advice := result["why_not_private"]:
        synthetic.graph["why_not_private"] = result["why_not_private"] = in_python(advice)
    return Simulation(synthetic, result, (input_graph, settings, synthesis))


def evaluate(
    original: Any, synthetic: nx.Graph, metrics: MetricsSpec = "structure", labels: Any = None
) -> dict[str, float]:
    """Score any graph against the original. Nodes that it lacks count as isolated."""
    if not isinstance(synthetic, nx.Graph):
        raise InputError(f"expected a networkx graph, not {type(synthetic).__name__}")
    input_graph = as_input_graph(original, labels=labels)
    index = {node: number for number, node in enumerate(input_graph.objects)}
    if strangers := [node for node in synthetic if node not in index]:
        raise InputError(f"the synthetic graph's node {strangers[0]!r} is not in the original")
    evaluator = evaluator_of(input_graph, metrics)
    epsilon = synthetic.graph.get("epsilon_edge") or math.inf
    ends = pairs_of(synthetic, index).T
    arcs = simple_arcs(*ends) if synthetic.is_directed() else None
    return evaluator.evaluate(simple_edges(*ends), epsilon, arcs=arcs).scores


def methods() -> list[dict[str, Any]]:
    """What `ldp-sim methods --json` prints."""
    return list_methods()


def split_options(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that say how to read the graph, and those of the run. Any other is refused."""
    reading = list(inspect.signature(as_input_graph).parameters)[1:]
    running = [option.name for option in fields(RunOptions) if option.repr]
    if unknown := [name for name in options if name not in reading + running]:
        choices = ", ".join(sorted(reading + running))
        raise InputError(f"no option is called {unknown[0]!r}; choose from {choices}")
    return (
        {name: value for name, value in options.items() if name in reading},
        {name: value for name, value in options.items() if name in running},
    )


def graph_of(
    release: Release, nodes: Sequence[Hashable], label_names: Sequence[Hashable] = ()
) -> nx.Graph:
    # Nothing is copied from the original: its attributes, and even its order, are private.
    if release.arcs is None:
        graph = networkx_of(nodes, release.edges)
    else:
        graph = nx.empty_graph(nodes, nx.DiGraph)
        graph.add_edges_from((nodes[tail], nodes[head]) for tail, head in release.arcs.tolist())
    for name, values in member_estimates(release).items():
        nx.set_node_attributes(graph, dict(zip(nodes, values.tolist(), strict=True)), name)
    if release.sides is not None:
        sides = dict(zip(nodes, release.sides.tolist(), strict=True))
        nx.set_node_attributes(graph, sides, "bipartite")
    if release.labels is not None:
        drawn = zip(nodes, release.labels.tolist(), strict=True)
        nx.set_node_attributes(
            graph, {node: label_names[n] for node, n in drawn if n >= 0}, "label"
        )
    return graph
