"""GML. networkx's reader is twenty times slower, and refuses repeated edges and accents."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator

from ldp_common.errors import InputError
from simulator.files.reading import Hints, Listing, declared_pairs, labelled_listing
from simulator.files.storage import Document

_GAP = r"(?:\s++|[#].*+)*+"
_VALUE = r'"[^"]*+"|[^\s\[\]"#]++'
_TOKEN = re.compile(
    rf"""{_GAP}(?:
        (?P<bare_edge> edge\s*+\[\s*+source\s++(\d++)\s++target\s++(\d++)\s*+\] )
        | (?P<key>[A-Za-z_]\w*+) {_GAP} (?: (?P<open>\[) | (?P<value>{_VALUE}) )
        | (?P<close>\]) | (?P<stray>\S) | \Z
    )""",
    re.VERBOSE,
)


def read_gml(document: Document, hints: Hints) -> Listing:
    ids: list[str] = []
    labels: list[str] = []
    ends: list[str] = []
    graphs, directed, weighted = 0, False, False
    try:
        for kind, fields in _records(document.text, ends):
            if kind == "graph":
                graphs, directed = graphs + 1, fields.get("directed", "0") != "0"
            elif kind == "node":
                ids.append(fields["id"])
                labels.append(fields.get("label") or fields.get("name", ""))
            elif kind == "edge":
                ends += fields["source"], fields["target"]
                weighted |= not fields.keys() <= {"source", "target", "key"}
    except KeyError as missing:
        raise InputError(f"not valid GML: one {kind} has no {missing}") from None
    if graphs != 1:
        raise InputError(f"not valid GML: the file must hold one graph, not {graphs}")
    return labelled_listing(ids, labels, declared_pairs(ends, ids), directed, weighted)


def _records(text: str, ends: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The name and fields of the graph, and of each list directly in it.

    An edge with nothing but two numbers, as most are, goes straight into `ends`.
    """
    inside: list[tuple[str, dict[str, str]]] = [("", {})]
    for token in _TOKEN.finditer(text):
        match token.lastgroup:
            case "bare_edge":
                if _is_graph(inside):
                    ends += token.group(2, 3)
            case "value":
                inside[-1][1][token["key"]] = _unquoted(token["value"])
            case "open":
                inside[-1][1][token["key"]] = ""
                inside.append((token["key"], {}))
            case "close" if len(inside) > 1:
                if _is_graph(inside):
                    yield inside.pop()
                elif (record := inside.pop())[0] != "graph" and _is_graph(inside):
                    yield record
            case "close" | "stray":
                line = text.count("\n", 0, token.end()) + 1
                raise InputError(f"not valid GML: line {line} needs a key and then a value")
    if len(inside) > 1:
        raise InputError(f"not valid GML: the file ends inside `{inside[-1][0][:60]} [`")


def _is_graph(inside: list[tuple[str, dict[str, str]]]) -> bool:
    return len(inside) == 2 and inside[1][0] == "graph"


def _unquoted(value: str) -> str:
    if value[0] != '"':
        return value
    joined = " ".join(map(str.strip, value.split("\n")))[1:-1]
    return re.sub(r"&#?\w++;", lambda entity: html.unescape(entity[0]), joined)
