"""The table of formats, and the choice among them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ldp_common.errors import InputError
from simulator.files.datasets import locate
from simulator.files.lists import VERBATIM_OPENING, read_adjacency_list, read_edge_list, read_sif
from simulator.files.matrices import read_grid, read_matrix_market, read_sparse
from simulator.files.pajek import read_pajek
from simulator.files.reading import Hints, Listing, Reading, simplify
from simulator.files.records import read_gml, read_node_link, read_xml
from simulator.files.sheets import is_table
from simulator.files.storage import Document, Readable, blaming


class Format(NamedTuple):
    """`opening` is a pattern for how such a file starts, whatever it is called."""

    read: Callable[[Document, Hints], Listing]
    suffixes: str = ""
    opening: str = ""


_XML_PROLOGUE = r"(?:<[?!][^>]*+>\s*+)*+<(?:\w+:)?"
FORMATS = {
    "edges": Format(read_edge_list, opening=VERBATIM_OPENING),
    "adjlist": Format(read_adjacency_list, ".adjlist .adj"),
    "sif": Format(read_sif, ".sif"),
    "matrix": Format(read_grid),
    "mtx": Format(read_matrix_market, ".mtx", r"%%?MatrixMarket"),
    "npz": Format(read_sparse, ".npz"),
    "pajek": Format(
        read_pajek, ".net .paj", r"(?:%.*+\s*+)*+(?:.*+\s*+){0,3}?\*(?:vertices\s+\d|network\s)"
    ),
    "gml": Format(read_gml, ".gml", r'(?:(?:#|creator\s+"|version ).*+\s*+)*+graph\s*\['),
    "graphml": Format(read_xml, ".graphml .xml", _XML_PROLOGUE + "graphml"),
    "gexf": Format(read_xml, ".gexf", _XML_PROLOGUE + "gexf"),
    "json": Format(read_node_link, ".json .cyjs", r'\{\s*"|\[\s*[\[{]'),
}
# The suffixes and openings of formats that are refused, lest they be taken for edge lists.
UNREAD = {
    "DIMACS": (".dimacs", r"(?:c\b.*+\s*+)*+p +[a-z]+ +\d+ +\d+ *\n"),
    "METIS": (".metis", ""),
    "UCINET's DL": (".dl", r"dl[\s,]+(?:n[rcm]?|format) *="),
    "GDF": (".gdf", "nodedef>"),
    "TGF": (".tgf", r"(?:\d++(?: ++[^\d\s].*+)?\n)++# *+\n\d"),
    "Graphviz's DOT": (
        ".dot .gv",
        r"(?:(?://|#).*+\s*+|/\*[^*]*+\*/\s*+)*+(?:strict )?(?:di)?graph\b[^{\n]*+\s*+\{(?!['}])",
    ),
    "networkx's multiline adjacency list": (
        "",
        r"(?:#.*+\s*+)*+(?:\S++ 0\n)*+\S++ \d++\n\S++ \{.*\}\n",
    ),
    "Cytoscape's edge table": (".eda", r"(?!.*\bsource\b).*\binteraction\b.*+\n.*\S \([\w ]+\) \S"),
    "Cypher": (".cypher .cql", r"(?:.*+\n){0,50}?(?![#%]).*\)<?-(?:\[[^\]\n]{0,200}+\])?->?\("),
    "SQL": (".sql", r"(?:--.*+\s*+)*+(?:insert into|create table) .*\("),
    "LEDA": (".gw .lgr", r"(?:#.*+\s*+)*+LEDA\.GRAPH"),
    "LGL": (".lgl", ""),
    "VNA": (".vna", r"\*node (?:data|properties)"),
    "graph6": (".g6 .s6", ">>(?:graph|sparse)6<<"),
    "JSON Lines": (".jsonl .ndjson", ""),
    "HTML": (".html .htm", r"<!doctype html|<html"),
    "an old Excel or OpenDocument workbook": (".xls .ods", ""),
    "a program's own binary data": (".npy .pkl .pickle .gpickle .rds .rdata .mat .pt", ""),
    "an archive (unpack it)": (".tar .tgz .7z .rar .zst", ""),
}


def read_graph(
    source: Readable,
    *,
    header: bool | None = None,
    format: str | None = None,
    columns: Sequence[str | int] | None = None,
    encoding: str | None = None,
    two_mode: bool | None = None,
) -> Reading:
    """Read a file or a named data set as a simple undirected graph.

    `format` is a key of `FORMATS`, and `Hints` explains the rest. Each is worked out from the
    file if it is None, except for `encoding`, which is never guessed.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    with blaming(source):
        found, credit = locate(source)
        document = Document.read(found, encoding)
        chosen = format or format_of(document)
        if chosen != "edges" and (header or columns):
            option = "--header" if header else "--columns"
            raise InputError(f"{option} applies to edge lists, and this was read as {chosen}")
        hints = Hints(header, columns, two_mode, trusted=format is not None)
        listing = FORMATS[chosen].read(document, hints)
        if two_mode and listing.sides is None:
            raise InputError(f"this {chosen} file does not say which side each node is on")
        return simplify(replace(listing, remarks=[*credit, *listing.remarks]), chosen)


def format_of(document: Document) -> str:
    """By how the file starts, or else by its suffix."""
    if is_table(document):
        return "edges"
    if "format.npy" in document.members:
        return "npz"
    opening = document.opening
    signs = {name: format[1:] for name, format in FORMATS.items()} | UNREAD
    found = [n for n, (_, start) in signs.items() if start and re.match(start, opening, re.I)]
    found += [n for n, (suffixes, _) in signs.items() if document.suffix in suffixes.split()]
    name = found[0] if found else None
    if name is None and document.members:
        raise InputError("this is a zip archive; unpack it, and give the file of edges")
    if name in UNREAD:
        raise InputError(
            f"this is {name}, which cannot be read; save it as an edge list or GraphML"
        )
    return name or "edges"
