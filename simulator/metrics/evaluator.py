"""Scores any number of synthetic graphs against one original.

Every metric, built in or not, is a function from the two measured graphs to named scores.
"""

import math
import reprlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_common.plugins import Plugin
from simulator.metrics.attributes import direction_scores, label_scores, side_scores
from simulator.metrics.selection import MetricsSpec, check_level, select_metrics
from simulator.metrics.structure import Measured, Profile, Scores, errors, profile
from simulator.metrics.table import METRICS

if TYPE_CHECKING:
    import networkx as nx

# These are properties of one graph, so the original has a value of its own.
_OWN_VALUES = ("label_ari", "homophily", "reciprocity")


@dataclass(frozen=True, eq=False)
class Evaluation:
    scores: Scores  # ordered as in `METRICS`, with the plug-ins' last
    profile: Profile


class Evaluator:
    """Measures the original once, and can be pickled.

    `labels` is -1 where unknown, `arcs` has a row (tail, head) for each arc, and `sides` is 0 or 1.
    `original` is the original's profile. `baseline` holds its own result on each task and attack,
    and under `NAME_chance` what an attack scores without the synthetic graph.
    """

    def __init__(
        self,
        edges: Ints,
        nodes: int,
        level: MetricsSpec = "structure",
        labels: Ints | None = None,
        *,
        names: Sequence[Hashable] | None = None,
        arcs: Ints | None = None,
        sides: Ints | None = None,
    ) -> None:
        selection = select_metrics(level)
        check_level(selection, nodes)
        _check_labels(labels, nodes)
        self.original = profile(edges, nodes)
        self._truth = truth = Measured(self.original, labels, arcs, sides)
        self._metrics: list[Callable[[Measured, Measured], Scores]] = [_structure_scores]
        self._metrics += [label_scores, direction_scores, side_scores]
        own = label_scores(truth, truth) | direction_scores(truth, truth)
        self.baseline = {name: own[name] for name in _OWN_VALUES if name in own}
        # Imported late, as they load Numba and PyTorch.
        if selection.level == "all":
            from simulator.metrics.tasks import Tasks

            self._metrics.append(tasks := Tasks(truth))
            self.baseline |= tasks.baseline
        if selection.level in ("risk", "all"):
            from simulator.metrics.attacks import Attacks

            self._metrics.append(attacks := Attacks(truth))
            self.baseline |= attacks.baseline
        names = range(nodes) if names is None else names
        self._metrics += [partial(_plugin_scores, plugin, names) for plugin in selection.plugins]

    def evaluate(
        self,
        synthetic_edges: Ints,
        epsilon: float,
        *,
        labels: Ints | None = None,
        arcs: Ints | None = None,
        rerun: Callable[[Ints], Ints] | None = None,
    ) -> Evaluation:
        """`epsilon` is the whole loss for one edge: infinite for a method with no privacy.

        `labels` and `arcs` are the release's own, if it has any. `rerun` gives the edges that the
        same method releases for other true edges; the participation attack needs it.
        """
        if not epsilon >= 0:
            raise InputError(f"epsilon must be zero or more, not {epsilon}")
        synthetic = replace(
            self._truth,
            profile=profile(synthetic_edges, self.original.nodes),
            released_labels=labels,
            arcs=arcs,
            epsilon=epsilon,
            rerun=rerun,
        )
        scores: Scores = {}
        for metric in self._metrics:
            scores |= metric(self._truth, synthetic)
        in_order = {name: scores[name] for name in METRICS if name in scores}
        return Evaluation(in_order | scores, synthetic.profile)

    def structure_scores(self, synthetic_edges: Ints) -> Scores:
        """The structural scores alone, whatever else was selected."""
        return errors(self.original, profile(synthetic_edges, self.original.nodes))


def _structure_scores(original: Measured, synthetic: Measured) -> Scores:
    return errors(original.profile, synthetic.profile)


def _plugin_scores(plugin: Plugin, names: Sequence[Hashable], *graphs: Measured) -> Scores:
    # Each call gets graphs of its own, so a plug-in that edits them spoils no other score.
    value = plugin(*(_as_networkx(graph, names) for graph in graphs))
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise plugin.error(f"must return a finite number, not {reprlib.repr(value)}")
    return {plugin.name: float(value)}


def _as_networkx(graph: Measured, names: Sequence[Hashable]) -> nx.Graph:
    import networkx as nx

    made = nx.empty_graph(names, nx.Graph if graph.arcs is None else nx.DiGraph)
    pairs = graph.profile.edges if graph.arcs is None else graph.arcs
    made.add_edges_from((names[first], names[second]) for first, second in pairs.tolist())
    for attribute, values in [("label", graph.labels), ("bipartite", graph.sides)]:
        if values is not None:
            known = {names[node]: value for node, value in enumerate(values.tolist()) if value >= 0}
            nx.set_node_attributes(made, known, attribute)
    return made


def _check_labels(labels: Ints | None, nodes: int) -> None:
    if labels is not None and len(labels) != nodes:
        raise InputError(f"there are {len(labels):,} labels for {nodes:,} nodes")
    if labels is not None and len(np.unique(labels[labels >= 0])) < 2:
        raise InputError("the labels must put nodes in at least two classes")
