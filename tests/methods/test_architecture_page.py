"""The example of docs/architecture.md is a working protocol."""

import re
from pathlib import Path
from types import SimpleNamespace

from ldp_server.engine.contract import Protocol
from ldp_server.protocols import PROTOCOLS
from tests.methods.helpers import assert_simple, finished_study, planted


def test_the_example_protocol_runs(monkeypatch):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text(encoding="utf-8")
    module, entry = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(module, names)
    protocol = eval(entry, {"Protocol": Protocol})
    vars(protocol)["module"] = SimpleNamespace(**names)
    monkeypatch.setitem(PROTOCOLS, protocol.name, protocol)

    graph, _ = planted([0.2, 0.2], 100)
    edges = finished_study(protocol.name, graph, 4).release.edges
    assert_simple(edges, graph.nodes)
    assert 0.9 < len(edges) / len(graph.edges) < 1.1
