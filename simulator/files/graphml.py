"""GraphML and GEXF: both have `<node id>` and `<edge source target>`.

Streaming these two elements takes far less memory than networkx, which also fails on attributes
that are dropped here anyway.
"""

from __future__ import annotations

import re
from typing import NoReturn
from xml.parsers import expat

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, declared_pairs, unique_or_none
from simulator.files.storage import Document, parsing

_NAME_KEYS = "name", "label", "NodeLabel"  # The last is yEd's element.
_is_serial_id = re.compile(r"n\d+(::n\d+)*").fullmatch  # igraph's and yEd's


def read_xml(document: Document, hints: Hints) -> Listing:
    scan = _Scan()
    with parsing("XML"):
        scan.parser.Parse(document.text if document.encoding else document.data, True)
    ids = list(dict.fromkeys(scan.nodes))
    pairs = declared_pairs(scan.ends, ids)
    found = ([texts.get(id_, "").strip() for id_ in ids] for texts in scan.names.values())
    names, aliases = ids, next(filter(None, map(unique_or_none, found)), None)
    remarks = [f"Merged the file's {scan.graphs:,} graphs into one."] * (scan.graphs > 1)
    if aliases and all(map(_is_serial_id, ids)):
        names, aliases = aliases, ids
        remarks.append("Named the nodes by their names or labels, not their serial ids.")
    directed = not scan.directions.isdisjoint({"directed", "true"})
    return Listing(
        names, pairs, directed, scan.weighted, remarks=remarks, declared=True, aliases=aliases
    )


class _Scan:
    def __init__(self) -> None:
        self.nodes: list[str] = []
        self.ends: list[str] = []
        self.names: dict[str, dict[str, str]] = {key: {} for key in _NAME_KEYS}
        self.directions: set[str | None] = set()
        self.weighted, self.graphs = False, 0
        self._prefix = ""
        self._edge_keys: set[str | None] = set()
        self._name_keys: dict[str | None, str] = {}
        self._open: list[str | None] = []  # in <data>: the kind of name that each level holds
        self.parser = expat.ParserCreate()
        self.parser.StartElementHandler = self._root
        self.parser.EntityDeclHandler = lambda *_: self._refuse("declares an XML entity")

    def _refuse(self, cause: str) -> NoReturn:
        raise InputError(f"line {self.parser.CurrentLineNumber} {cause}, which is not allowed")

    def _root(self, tag: str, attributes: dict[str, str]) -> None:
        prefix, colon, name = tag.rpartition(":")
        if name.lower() not in ("graphml", "gexf"):
            raise InputError(f"this XML opens with <{tag[:60]}>, so it is not GraphML or GEXF")
        self._prefix, self.parser.StartElementHandler = prefix + colon, self._start

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        try:
            match tag.removeprefix(self._prefix):
                case "edge":
                    self.ends += attributes["source"], attributes["target"]
                    if len(attributes) > 2:
                        self.directions.update(map(attributes.get, ("type", "directed")))
                        self.weighted |= "weight" in attributes
                case "node":
                    self.nodes.append(attributes["id"])
                    if "label" in attributes:
                        self.names["label"][attributes["id"]] = attributes["label"]
                case "data":
                    self.weighted |= attributes.get("key") in self._edge_keys
                    self._open.append(self._name_keys.get(attributes.get("key")))
                    self._follow_data(True)
                case "graph":
                    self.graphs += 1
                    self.directions.update(map(attributes.get, ("edgedefault", "defaultedgetype")))
                case "key" if attributes.get("for") == "edge":
                    self._edge_keys.add(attributes["id"])
                case "key" if attributes.get("for") == "node":
                    kind = attributes.get("attr.name", "").lower()
                    self._name_keys[attributes["id"]] = kind
                case "hyperedge":
                    self._refuse("has a hyperedge")
        except KeyError as missing:
            self._refuse(f"has a <{tag}> without the attribute {missing}")

    def _follow_data(self, inside: bool) -> None:
        """Whatever is inside `<data>` belongs to some program, and is no part of the graph."""
        self.parser.StartElementHandler = self._enter if inside else self._start
        self.parser.EndElementHandler = self._leave if inside else None
        self.parser.CharacterDataHandler = self._text if inside else None

    def _enter(self, tag: str, attributes: dict[str, str]) -> None:
        self._open.append("NodeLabel" if tag.endswith(":NodeLabel") else None)

    def _leave(self, tag: str) -> None:
        self._open.pop()
        if not self._open:
            self._follow_data(False)

    def _text(self, text: str) -> None:
        if self.nodes and (names := self.names.get(self._open[-1] or "")) is not None:
            names[self.nodes[-1]] = (names.get(self.nodes[-1], "") + text)[:10_000]
