"""The files that may be shared. They are made from the release and the roster alone."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ldp_server.release import Release
from simulator.files import write_edges
from simulator.graph import Graph


def write_release(folder: Path, names: Sequence[str], release: Release) -> list[str]:
    """Write each part of the release, in roster order, and name the files."""
    written = ["synthetic.edges"]
    write_edges(folder / written[0], Graph(names, release.edges))
    for file, values, form in [
        ("communities.tsv", release.communities, "d"),
        ("degrees.tsv", release.degrees, ".2f"),
        ("synthetic-labels.tsv", release.labels, "d"),
    ]:
        if values is not None:
            rows = zip(names, values.tolist(), strict=True)
            lines = "".join(f"{name}\t{value:{form}}\n" for name, value in rows)
            (folder / file).write_bytes(lines.encode())
            written.append(file)
    return written
