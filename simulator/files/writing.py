"""Edge lists that read back as they were written."""

import gzip
from contextlib import nullcontext
from pathlib import Path

from ldp_common.errors import InputError
from ldp_server.export.edge_lists import edge_list
from simulator.files.formats import format_of
from simulator.files.reading import check_names
from simulator.files.storage import Document, blaming, replacing, suffix_of
from simulator.graph import Graph


def write_edges(path: str | Path, graph: Graph) -> None:
    """Write two tab-separated names a line, gzipped if `path` ends in `.gz`.

    Isolated nodes are left out. A file already at `path` is replaced once the new one is whole.
    """
    path = Path(path)
    with blaming(path):
        check_names(graph.names)
        if (format := format_of(Document(b"", suffix_of(path)))) != "edges":
            raise InputError(f"an edge list under this name would be read as {format}; use .tsv")
        with (
            replacing(path) as file,
            gzip.GzipFile("", "wb", 1, file, mtime=0)
            if path.suffix.lower() == ".gz"
            else nullcontext(file) as stream,
        ):
            stream.writelines(edge_list(graph.names, graph.edges))
