"""A run's synthetic graph and estimates as files. Only its `release` folder may be shared."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ldp_server.engine.release import Release
from ldp_server.export.release import write_release
from ldp_server.export.tables import member_table, numbers
from simulator.files import write_edges
from simulator.graph import Graph
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.synthesis import Synthesis


def write_outputs(folder: Path, names: Sequence[str], release: Release) -> None:
    """The graph and a table for each estimate, in roster order. A trial has these too."""
    write_edges(folder / "synthetic.edges", Graph(names, release.links))
    for file, values in [
        ("communities.tsv", release.communities),
        ("degrees.tsv", release.degrees),
        ("synthetic-labels.tsv", release.labels),
    ]:
        if values is not None:
            (folder / file).write_bytes(member_table(names, numbers(values)))


def write_run_release(
    folder: Path,
    input_graph: InputGraph,
    settings: RunOptions,
    synthesis: Synthesis,
    force: bool = False,
) -> dict[str, Any]:
    """The release of a private run."""
    return write_release(
        folder,
        input_graph.graph.names,
        synthesis.release,
        method=settings.method,
        trust=settings.algorithm.trust,
        epsilon_device=synthesis.figures["epsilon_device"],
        group_size=settings.group_size,
        joined=synthesis.joined,
        label_set=list(map(str, input_graph.released_label_names)),
        force=force,
    )
