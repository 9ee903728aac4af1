"""The files that may be shared. They are made from the release and the roster alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ldp_server.engine.release import Release, member_table
from simulator.files import write_edges
from simulator.graph import Graph


def write_release(folder: Path, names: Sequence[str], release: Release) -> list[str]:
    """Write each part of the release, in roster order, and name the files."""
    written = ["synthetic.edges"]
    write_edges(folder / written[0], Graph(names, release.edges))
    for file, values in [
        ("communities.tsv", release.communities),
        ("degrees.tsv", release.degrees),
        ("synthetic-labels.tsv", release.labels),
    ]:
        if values is not None:
            (folder / file).write_bytes(member_table(names, values))
            written.append(file)
    return written
