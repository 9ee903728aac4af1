"""GraphML and GEXF: both have `<node id>` and `<edge source target>`.

Streaming these two elements takes far less memory than networkx, which also fails on attributes
that are dropped here anyway.
"""

from __future__ import annotations

from typing import NoReturn
from xml.parsers import expat

from ldp_common.errors import InputError
from simulator.files.reading import Listing, indexed


def read_xml(data: bytes) -> Listing:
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
                    if len(attributes) > 2:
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
    return Listing(*indexed(ends, nodes), directed, weighted, remarks=remarks, declared=True)
