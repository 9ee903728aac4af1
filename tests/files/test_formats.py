import gzip

import networkx as nx
import pytest

from ldp_common.errors import InputError
from simulator.files import from_networkx, read_graph, read_labels, to_networkx
from tests.files.helpers import named_edges, pairs

MTX = "%%MatrixMarket matrix coordinate pattern symmetric\n"
# Each is the path 1-2-3 beside the isolated node 4.
FILES = {
    "a.mtx": MTX + "% note\n4 4 2\n2 1\n3 2\n",
    "b.mtx": "%MatrixMarket matrix coordinate real general\n4 4 2\n1 2 .5\n3 2 4",
    "c.mtx": "%%MatrixMarket matrix array integer symmetric\n4 4\n" + "\n".join("0100010000"),
    "a.NET": "*Vertices 4\n*Edgeslist\n2 1 3\n",
    "b.net": '% note\n*vertices 4\n1 "x"\n2 "x"\n*arcs\n1 2 1.5\n*edges\n2 3 1\n',
    "c.net": "*Vertices 4\n*Matrix\n0 1 0 0\n0 0 1 0\n0 0 0 0\n0 0 0 0\n",
    "a.gml": 'Creator "é"\ngraph\n[\n'
    + "".join(f"node [ id {n} ]\n" for n in "1234")
    + "".join(f"edge [ source {u} target {v} ]\n" for u, v in ["12", "23", "12"])
    + "]\n",
    "a.graphml": '<graphml><graph><node id="4"/><edge source="1" target="2"/>'
    '<edge source="2" target="3"/></graph></graphml>',
    "a.gexf": '<?xml version="1.0"?>\n<gexf><graph><nodes><node id="4"/></nodes><edges>'
    '<edge source="1" target="2"/><edge source="2" target="3"/></edges></graph></gexf>',
    "a.adjlist": "2 1 3\n4\n",
}


@pytest.mark.parametrize("name", FILES)
def test_formats_keep_isolated_nodes(read, name):
    windows = "\ufeff" + FILES[name].replace("\n", "\r\n")
    for reading in read(FILES[name], name), read(gzip.compress(windows.encode()), name + ".gz"):
        assert reading.graph.names == ["1", "2", "3", "4"]
        assert named_edges(reading.graph) == pairs("1 2", "2 3")


@pytest.mark.parametrize("name", [name for name in FILES if "adjlist" not in name])
def test_content_tells_the_format(read, name):
    assert read(FILES[name], "download.txt").format == read(FILES[name], name).format != "edges"


@pytest.mark.parametrize("format", ["gml", "graphml", "gexf", "pajek"])
@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_what_networkx_writes(tmp_path, format, kind):
    g = kind()
    g.add_weighted_edges_from([("Zoë B", "007", 2.0), ("007", "a&b", 1.0), ("a&b", "a&b", 1.0)])
    getattr(nx, f"write_{format}")(g, tmp_path / "graph")
    reading = read_graph(tmp_path / "graph")
    assert named_edges(reading.graph) == named_edges(from_networkx(g).graph)
    assert (reading.format, reading.self_loops, reading.repeats) == (format, 1, 0)
    assert (reading.direction, reading.weights) == (g.is_directed(), True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.mtx", MTX + "4000000000 4000000000 1\n2 1\n", "more than the limit"),
        ("a.mtx", MTX + "4 4 9000000000\n2 1\n", "too short"),
        ("a.mtx", MTX + "4 5 1\n2 1\n", "square"),
        ("a.mtx", MTX + "4 4 1\n9 1\n", "Line 3"),
        ("a.mtx", MTX + "4 4 0\n", "empty"),
        ("a.net", "*Vertices 4000000000\n", "more than the limit"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "line 3.*vertex 3"),
        ("a.net", "*Vertices 2\n*Edges\n1\n", "line 3 is cut short"),
        ("a.gml", "graph [ node [ id 1 ]", "not valid GML"),
        ("a.gml", "graph [" + " a [" * 5000, "not valid GML"),
        ("a.gml", "graph [\n node [ id ]\n]", "line 2"),
        ("a.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "two nodes have the id 1"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "ends at 2"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 ] ]", "edge has no 'target'"),
        ("a.gml", "graph [ ] graph [ ]", "one graph, not 2"),
        ("a.graphml", "<graphml>\n<graph>", "not valid XML.*line 2"),
        ("a.graphml", '<graphml>\n<edge source="a"/></graphml>', "line 2.*'target'"),
        ("a.gexf", '<!DOCTYPE gexf [<!ENTITY a "aaaa">]><gexf>&a;</gexf>', "entity"),
        ("a.json", '{"nodes": [], "links": []}', "not a format"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_get_their_cause(read, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, name)


def test_gml_takes_names_from_the_nodes_own_labels(read):
    reading = read(
        """graph [ # a comment ]
        edge [ target 2 source 1 graphics [ source 3 ] ]
        node [ id 1 label "a [#]&amp;
               b" LabelGraphics [ label "no" edge [ source 1 target 3 ] ] ]
        node [ label "R&D" id 2 ] node [ id 3 label 007 ] ]""",
        "yed.gml",
    )
    assert reading.graph.names == ["007", "R&D", "a [#]& b"]
    assert reading.graph.edges.tolist() == [[1, 2]]


def test_networkx_round_trip():
    g = nx.MultiDiGraph([(10, 2), (2, 10), (2, (1, "a"))])
    g.add_node("alone")
    reading = from_networkx(g)
    assert (reading.repeats, reading.direction, reading.weights) == (1, True, False)
    assert nx.utils.graphs_equal(to_networkx(reading.graph), nx.relabel_nodes(nx.Graph(g), str))


def test_both_ends_of_a_networkx_edge_share_attributes_of_its_own():
    g = to_networkx(from_networkx(nx.path_graph(3)).graph)
    g.edges["0", "1"]["weight"] = 2
    assert dict(g["1"]) == {"0": {"weight": 2}, "2": {}}


@pytest.mark.parametrize(
    ("edges", "cause"),
    [([(1, "1")], "1 and '1'"), ([("a\tb", 1)], "tab"), ([("", 1)], "empty name"), ([], "empty")],
)
def test_networkx_graphs_that_cannot_be_named(edges, cause):
    with pytest.raises(InputError, match=cause):
        from_networkx(nx.Graph(edges))


@pytest.mark.parametrize(
    "text",
    [
        "a 10\nb 9\nd 10\n",
        "id,country\r\nd,UK\r\nb,FR\r\nc,\r\na,UK\r\nz,US",
        "a\tN Z\nb\tA\nd\tN Z",
    ],
)
def test_labels(tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels", list("abcd")).tolist() == [1, 0, -1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x 1\n", "no line"), ("a 1\na 2\n", "line 2.*second"), ("a,Ann,1\n", "line 1 has 3 columns")],
)
def test_bad_labels(tmp_path, text, cause):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "labels", ["a"])
