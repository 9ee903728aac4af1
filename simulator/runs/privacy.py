"""The one rule for whether a run is private. Any other run is a trial, and makes no release."""

import re
from typing import TYPE_CHECKING

from ldp_server.engine.pacing import MIN_TURNOUT
from simulator.central.contract import CentralMethod

if TYPE_CHECKING:
    from simulator.runs.input_graph import InputGraph
    from simulator.runs.options import RunOptions


def why_trial(
    settings: RunOptions, input_graph: InputGraph | None = None, turnout: float = 1.0
) -> str | None:
    """One line on why the run is not private and how to make a release, or None if it is private.

    Without `input_graph`, the caller vouches that the members were declared.
    """
    method = settings.algorithm
    if method.trust == "none":
        return f"{method.name} is a reference line: its output is not private."
    if isinstance(method, CentralMethod) and method.plugin:
        return (
            f"{method.name} sees every edge and nothing checks its noise, so this is a trial. "
            "To make a release, use a local or a built-in method."
        )
    faults = []
    if input_graph is not None:
        if not input_graph.declared:  # then one edge can decide whether a name is in the output
            faults.append(("members taken from the edges", "list the members with --roster"))
        if input_graph.items is not None and not input_graph.items_declared:
            faults.append(("sides taken from the edges", "list the items with --items"))
        reads_labels = isinstance(method, CentralMethod) and method.reads_labels
        reads_labels |= settings.label_epsilon is not None
        if reads_labels and input_graph.labels is not None and not input_graph.labels_declared:
            faults.append(("labels taken from the members", "list the labels with --label-set"))
    if turnout < MIN_TURNOUT:  # a deployed study would still be waiting
        faults.append(("under half of the members joined", "lower --dropout"))
    if settings.liars:  # an invented list can depend on the true one, so an edge moves two pairs
        faults.append(("run with liars", "leave out --liars"))
    if settings.seed is not None:  # the seed gives the noise
        faults.append(("seeded", "leave out --seed"))
    if not faults:
        return None
    causes, remedies = (" and ".join(parts) for parts in zip(*faults, strict=True))
    return f"{causes.capitalize()}, so not private: this is a trial. To make a release, {remedies}."


def in_python(advice: str) -> str:
    """The same line, naming Python's arguments in place of the command's options."""
    return re.sub(r"--([a-z-]+)", lambda option: f"{option[1].replace('-', '_')}=", advice)
