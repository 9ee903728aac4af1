"""Formats that a library parses: Matrix Market, GML, GraphML and GEXF."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from typing import NoReturn
from xml.parsers import expat

import numpy as np

from ldp_client.errors import InputError
from simulator.files.convert import listing_of
from simulator.files.reading import Listing, check_size, indexed, labels_or_ids
from simulator.files.storage import text_of


def read_matrix_market(data: bytes) -> Listing:
    from scipy.io import mminfo, mmread
    from scipy.sparse import coo_array

    # Network Repository's files open with one % where the standard has two.
    data = re.sub(r"\A\s*%+", "%%", text_of(data)).encode() + b"\n"
    if b"\0" in data:
        raise InputError("not valid Matrix Market: the file holds a null character")
    try:
        rows, columns, entries, _, field, symmetry = mminfo(io.BytesIO(data))
        check_size(max(rows, columns))
        if rows != columns:
            raise ValueError(f"a graph needs a square matrix, not {rows:,} by {columns:,}")
        if entries > len(data):
            raise ValueError(f"the file is too short for the {entries:,} entries it declares")
        matrix = coo_array(mmread(io.BytesIO(data)) if entries else (1, 1))
    except (ValueError, OverflowError) as error:
        raise InputError(f"cannot read the matrix: {error}") from None
    pairs = np.column_stack(matrix.coords)
    directed = symmetry == "general"
    return Listing(
        list(map(str, range(1, rows + 1))),
        pairs if directed else pairs[pairs[:, 0] >= pairs[:, 1]],  # SciPy adds the mirror image.
        directed,
        weighted=field != "pattern",
    )


def read_gml(data: bytes) -> Listing:
    import networkx as nx

    # networkx refuses repeated edges outside a multigraph, and text that is not ASCII.
    text = re.sub(r"(?m)^([^\"#\n]*?\bgraph\s*\[)", r"\1 multigraph 1 ", text_of(data), count=1)
    try:
        graph = nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), label=None)
    except Exception as error:  # Malformed GML raises half a dozen built-in errors.
        raise InputError(f"not valid GML: {str(error)[:200]}") from None
    listing = listing_of(graph)
    labels = [str(label) for _, label in graph.nodes(data="label", default="")]
    names, remarks = labels_or_ids(labels, listing.names)
    return replace(listing, names=names, remarks=remarks)


def read_xml(data: bytes) -> Listing:
    """GraphML or GEXF: both have `<node id>` and `<edge source target>`.

    Streaming these two elements takes far less memory than networkx, which also fails on
    attributes that are dropped here anyway.
    """
    nodes: list[str] = []
    ends: list[str] = []
    directions: set[str | None] = set()
    weight_keys: set[str | None] = set()
    weighted = False
    graphs = 0
    parser = expat.ParserCreate()

    def refuse(cause: str) -> NoReturn:
        raise InputError(f"line {parser.CurrentLineNumber} {cause}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal weighted, graphs
        try:
            match tag.rpartition(":")[2]:
                case "node":
                    nodes.append(attributes["id"])
                case "edge":
                    ends.extend((attributes["source"], attributes["target"]))
                    directions.update((attributes.get("type"), attributes.get("directed")))
                    weighted |= "weight" in attributes
                case "graph":
                    graphs += 1
                    directions.update(map(attributes.get, ("edgedefault", "defaultedgetype")))
                case "key" if attributes.get("for") == "edge":
                    weight_keys.add(attributes["id"])
                case "data":
                    weighted |= attributes.get("key") in weight_keys
                case "hyperedge":
                    refuse("has a hyperedge; an edge must join two nodes")
        except KeyError as missing:
            refuse(f"has a <{tag}> without the attribute {missing}")

    parser.StartElementHandler = start
    parser.EntityDeclHandler = lambda *_: refuse("declares an XML entity, which is not allowed")
    try:
        parser.Parse(data, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"not valid XML: {error}") from None
    directed = not directions.isdisjoint({"directed", "true"})
    remarks = [f"Merged the file's {graphs:,} graphs into one."] if graphs > 1 else []
    return Listing(*indexed(ends, nodes), directed, weighted, remarks=remarks)
