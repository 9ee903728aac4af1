"""Formats with a record for each node and each edge: GML, GraphML, GEXF and node-link JSON."""

import json
import re
from dataclasses import replace
from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

lazy import networkx as nx

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, declared, labelled, pairs_of_names
from simulator.files.storage import Document, parsing

_GML_FIELD = re.compile(r'#.*|(?<!\w)([A-Za-z]\w*+)\s++(?:"([^"]*+)"|([^\s\[\]"#]++))')
_is_serial_id = re.compile(r"n\d+(::n\d+)*").fullmatch  # igraph's and yEd's


def read_gml(document: Document, hints: Hints) -> Listing:
    def as_text(field: re.Match[str]) -> str:
        """Or networkx would turn `007` into 7, and refuse bare words such as igraph's `NaN`."""
        if field[1] in (None, "directed"):
            return field[0]
        value = " ".join(map(str.strip, (field[3] or field[2]).split("\n")))
        return f'{field[1]} "{value}"'

    text = _GML_FIELD.sub(as_text, document.text)
    text = re.sub(r"(?m)^[^#\n]*?\bgraph\s*+\[", r"\g<0> multigraph 1 ", text, count=1)
    with parsing("GML"):
        g = nx.parse_gml(text, label=None)
    labels = [str(node.get("label") or node.get("name", "")) for node in g.nodes.values()]
    ends = [str(end) for edge in g.edges() for end in edge]
    weighted = any(values for *_, values in g.edges(data=True))
    return labelled(declared(list(map(str, g)), ends, g.is_directed(), weighted), labels)


def read_xml(document: Document, hints: Hints) -> Listing:
    """networkx invents undeclared nodes, and fails on attributes that are dropped here anyway."""
    root = _xml_tree(document)
    keys = {key.get("id"): key.get("attr.name", "").lower() for key in root.iter("key")}
    texts: dict[str | None, dict[str, str]] = {}
    for node in root.iter("node"):
        own = {keys.get(data.get("key"), ""): data.text or "" for data in node.findall("data")}
        own["yEd"] = node.findtext("data//NodeLabel", "")
        texts[node.get("id")] = node.attrib | own
    for data in root.iter("data"):  # What it holds is some program's, and no part of the graph.
        data.clear()
    if root.find(".//hyperedge") is not None:
        raise InputError("it has a hyperedge, which is not allowed")
    edges, graphs = list(root.iter("edge")), list(root.iter("graph"))
    try:
        ids = list(dict.fromkeys(node.attrib["id"] for node in root.iter("node")))
        ends = [edge.attrib[end] for edge in edges for end in ("source", "target")]
    except KeyError as missing:
        raise InputError(f"a node or an edge lacks the attribute {missing}") from None
    marks = "edgedefault", "defaultedgetype", "type", "directed"
    directed = any(x.get(mark) in ("directed", "true") for x in graphs + edges for mark in marks)
    weighted = any("weight" in edge.attrib or edge.find("data") is not None for edge in edges)
    listing = declared(ids, ends, directed, weighted)
    remarks = [f"Merged the file's {len(graphs):,} graphs into one."] * (len(graphs) > 1)
    for key in "name", "label", "yEd":
        named = labelled(listing, [texts[id_].get(key, "").strip() for id_ in ids])
        if named.aliases and all(map(_is_serial_id, ids)):
            remarks.append("Named the nodes by their names or labels, not their serial ids.")
            return replace(named, remarks=remarks)
        if named.aliases:
            return replace(listing, aliases=named.names, remarks=remarks)
    return replace(listing, remarks=remarks)


def _xml_tree(document: Document) -> Element:
    """With tags that have lost their prefixes."""

    def refuse_entity(*_: object) -> NoReturn:
        raise InputError("it declares an XML entity, which is not allowed")

    tree, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, fields: tree.start(tag.rpartition(":")[2], fields)
    parser.EndElementHandler, parser.CharacterDataHandler = tree.end, tree.data
    parser.EntityDeclHandler = refuse_entity
    with parsing("XML"):
        parser.Parse(document.text if document.encoding else document.data, True)
    if (root := tree.close()).tag.lower() not in ("graphml", "gexf"):
        raise InputError(f"this XML opens with <{root.tag[:60]}>, so it is not GraphML or GEXF")
    return root


def read_node_link(document: Document, hints: Hints) -> Listing:
    """As networkx, D3 and Cytoscape.js write it, or a bare list of edges."""
    with parsing("JSON"):
        graph = json.loads(document.text)
    graph = {"edges": graph} if isinstance(graph, list) else graph
    for wrapper in "elements", "graph":
        if isinstance(graph, dict) and "nodes" not in graph and "edges" not in graph:
            graph = graph.get(wrapper, graph)
    links = graph.get("edges", graph.get("links")) if isinstance(graph, dict) else None
    if not isinstance(links, list) or not isinstance(graph.get("nodes", []), list):
        raise InputError("JSON must be node-link data, with lists of `nodes` and `edges`")
    links = list(map(_fields, links))
    ends = [end for number, link in enumerate(links, 1) for end in _ends(link, number)]
    named, weighted = list(map(_name, ends)), any(len(link) > 2 for link in links)
    directed = graph.get("directed") if isinstance(graph.get("directed"), bool) else None
    if "nodes" not in graph:
        return Listing(*pairs_of_names(named), directed, weighted)
    nodes = [_fields(node) if isinstance(node, dict) else {"id": node} for node in graph["nodes"]]
    key = next((key for key in ("id", "key", "name") if all(key in node for node in nodes)), None)
    ids = [_name(node[key]) if key else str(number) for number, node in enumerate(nodes)]
    if set(named) - set(ids) and all(type(end) is int and 0 <= end < len(ids) for end in ends):
        named = [ids[end] for end in ends]  # Older D3 gives a node's place in the list.
    listing = declared(ids, named, directed, weighted)
    other = labelled(listing, [str(node.get("label", node.get("name", ""))) for node in nodes])
    return replace(listing, aliases=other.names) if other.aliases else listing


def _fields(item: Any) -> Any:
    """Cytoscape.js keeps an element's fields under `data`."""
    inner = item.get("data") if isinstance(item, dict) else None
    return inner | item if isinstance(inner, dict) else item


def _ends(link: Any, number: int) -> tuple[Any, Any]:
    match link:
        case {"source": a, "target": b} | {"from": a, "to": b} | [a, b] | [a, b, _]:
            if not any(isinstance(end, dict | None) for end in (a, b)):
                return a, b
    raise InputError(f"edge {number:,} needs a `source` and a `target`")


def _name(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)
