"""Edge lists that read back as they were written."""

from __future__ import annotations

import csv
import gzip
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from ldp_client.arrays import Rows, chunks, ranges
from ldp_client.errors import InputError
from simulator.files.formats import format_of
from simulator.files.layout import Layout, find_layout
from simulator.files.lists import VERBATIM
from simulator.files.reading import check_names
from simulator.files.storage import MIB, blaming, replacing
from simulator.files.table import NO_VALUE, SAMPLE_ROWS, Table
from simulator.graph import Graph

# In names joined by line feeds: a start that is not read literally, or an end that is trimmed.
_AWKWARD = re.compile(r'\n(?:[\s"#%\ufeff]|(?<=\s\n))')


def write_edges(path: str | Path, graph: Graph) -> None:
    """Write two tab-separated names a line, gzipped if `path` ends in `.gz`.

    Isolated nodes are left out. A file already at `path` is replaced once the new one is whole.
    """
    path = Path(path)
    with blaming(path):
        check_names(graph.names)
        if (format := format_of(path, b"")) != "edges":
            raise InputError(f"an edge list under this name would be read as {format}; use .tsv")
        with (
            replacing(path) as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0)
            if path.suffix.lower() == ".gz"
            else nullcontext(file) as stream,
        ):
            if not _reads_plainly(path, graph):
                stream.write(VERBATIM.encode())
            for block in _blocks(graph):
                stream.write(block)


def _blocks(graph: Graph) -> Iterator[bytes]:
    names = Rows.of_bytes([f"{name}\t".encode() for name in graph.names])
    for part in chunks(names.sizes[graph.edges].sum(axis=1), MIB // 8):
        ends = graph.edges[part].ravel()
        sizes = names.offsets[ends + 1] - names.offsets[ends]
        block = names.values[ranges(names.offsets[ends], sizes)]
        block[np.cumsum(sizes)[1::2] - 1] = ord("\n")
        yield block.tobytes()


def _reads_plainly(path: Path, graph: Graph) -> bool:
    """Whether the reader would take the bare lines for what they are."""
    if _AWKWARD.search("\n".join(["", *graph.names, ""])):
        return False
    if not NO_VALUE.isdisjoint(map(str.upper, graph.names)):
        return False
    if not len(graph.edges):
        return True
    first = graph.edges[:SAMPLE_ROWS].tolist()
    start = "".join(f"{graph.names[u]}\t{graph.names[v]}\n" for u, v in first)
    table = Table.of(start)
    return (
        max(map(len, graph.names)) < csv.field_size_limit()
        and table.delimiter == "\t"
        and format_of(path, start.encode()) == "edges"
        and find_layout(table.sample(), None) == Layout(width=2)
    )
