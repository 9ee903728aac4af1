"""The table of formats, and the choice among them."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ldp_common.errors import InputError
from ldp_server.export.edge_lists import VERBATIM
from simulator.files.datasets import locate
from simulator.files.gml import read_gml
from simulator.files.graphml import read_xml
from simulator.files.lists import read_adjacency_list, read_edge_list
from simulator.files.matrix_market import read_matrix_market
from simulator.files.pajek import read_pajek
from simulator.files.reading import Listing, Reading, simplify
from simulator.files.storage import blaming, read_bytes


class Format(NamedTuple):
    """`opening` is a pattern for how such a file starts, whatever it is called."""

    read: Callable[[bytes], Listing]
    suffixes: tuple[str, ...] = ()
    opening: bytes | None = None


_XML_PROLOGUE = rb"(?:<[?!][^>]*+>\s*+)*+"
FORMATS = {
    "edges": Format(read_edge_list, opening=re.escape(VERBATIM.strip().encode())),
    "adjlist": Format(read_adjacency_list, (".adjlist", ".adj")),
    "mtx": Format(read_matrix_market, (".mtx",), rb"%%?MatrixMarket"),
    "pajek": Format(read_pajek, (".net", ".paj"), rb"(?:%[^\r\n]*+\s*+)*+\*(?:vertices|network)\s"),
    "gml": Format(read_gml, (".gml",), rb'(?:(?:#|creator\s+"|version )[^\r\n]*+\s*+)*+graph\s*\['),
    "graphml": Format(read_xml, (".graphml", ".xml"), _XML_PROLOGUE + rb"<graphml"),
    "gexf": Format(read_xml, (".gexf",), _XML_PROLOGUE + rb"<gexf"),
}


def read_graph(
    source: str | Path, *, header: bool | None = None, format: str | None = None
) -> Reading:
    """Read a file or a named data set as a simple undirected graph.

    `header` says whether an edge list's first row names its columns, and `format` is a key of
    `FORMATS`. Each is worked out from the file if it is None.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    with blaming(source):
        path, credit = locate(source)
        data = read_bytes(path)
        chosen = format or format_of(path, data)
        if chosen == "edges":
            listing = read_edge_list(data, header, certain=format is not None)
        elif header:
            raise InputError(f"--header applies to edge lists, and this was read as {chosen}")
        else:
            listing = FORMATS[chosen].read(data)
        return simplify(replace(listing, remarks=[*credit, *listing.remarks]), chosen)


def format_of(path: Path, data: bytes) -> str:
    start = data[: 1 << 16].removeprefix(codecs.BOM_UTF8).lstrip()
    for name, format in FORMATS.items():
        if format.opening and re.match(format.opening, start, re.IGNORECASE):
            return name
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".json", ".jsonl", ".dot", ".gv", ".html"):
        raise InputError(f"{suffix} is not a format that can be read: {', '.join(FORMATS)}")
    return next((name for name, format in FORMATS.items() if suffix in format.suffixes), "edges")
