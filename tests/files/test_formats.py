import gzip
import io
import re
from zipfile import ZIP_DEFLATED, ZipFile

import networkx as nx
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse as sp

from ldp_common.errors import InputError
from simulator.files import from_networkx, read_graph, to_networkx
from tests.files.helpers import named_edges, pairs

MTX = "%%MatrixMarket matrix coordinate pattern symmetric\n"
NODES = "".join(f'<node id="{n}"/>' for n in "1234")
EDGES = '<edge source="1" target="2"/><edge source="2" target="3"/>'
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
    "a.graphml": f"<graphml><graph>{NODES}{EDGES}</graph></graphml>",
    "b.graphml": '<graphml><key id="k" for="node" attr.name="name"/><graph>'
    + "".join(f'<node id="n{n}"><data key="k">{n}<node id="x"/></data></node>' for n in "1234")
    + EDGES.replace('="', '="n')
    + "</graph></graphml>",
    "c.graphml": "<graphml><graph>"
    + "".join(
        f'<node id="n{n}"><data key="d"><y:S><y:NodeLabel>{n}</y:NodeLabel><x:node id="x"/></y:S>'
        "</data></node>"
        for n in "1234"
    )
    + EDGES.replace('="', '="n')
    + "</graph></graphml>",
    "a.gexf": f'<?xml version="1.0"?>\n<gexf><graph><nodes>{NODES}</nodes>'
    f"<edges>{EDGES}</edges></graph></gexf>",
    "d.mtx": MTX + "%4 4 2\n2 1\n3 2\n",
    "e.mtx": MTX.replace("pattern", "real") + "4 4 3\n2 1 1\n3 2 1\n4 1 0\n",
    "d.paj": "A title\n*Network n\n*Vertices 4\n*Edges\n1 2\n2 3\n*Partition p\n*Vertices 4\n1\n",
    "a.json": '{"nodes": [{"id": 1}, {"id": 2}, {"id": 3}, {"id": 4}],'
    '"links": [{"source": 1, "target": 2}, {"source": 2, "target": 3}]}',
    "b.json": '{"nodes": [{"name": "1"}, {"name": "2"}, {"name": "3"}, {"name": "4"}],'
    '"links": [{"source": 0, "target": 1}, {"source": 1, "target": 2}]}',
    "a.csv": ",3,2,1,4\n1,0,1,0,0\n2,1,0,1,0\n3,,1\n4,0,0,0,0\n",
    "b.csv": '"","V1","V2","V3","V4"\n"1",0,5,0,0\n"2",0,0,1,0\n"3",0,0,0,0\n"4",0,0,0,0\n',
    "a.adj": "0 2 0 0\n2 0 3 0\n0 3 0 0\n0 0 0 0\n",
    "a.sif": "2 pp 1 3\n4\n",
    "a.adjlist": "2 1 3\n4\n",
}


@pytest.mark.parametrize("name", FILES)
def test_formats_keep_isolated_nodes(read, name):
    windows = "\ufeff" + FILES[name].replace("\n", "\r\n")
    for reading in read(FILES[name], name), read(gzip.compress(windows.encode()), name + ".gz"):
        assert reading.graph.names == ["1", "2", "3", "4"]
        assert named_edges(reading.graph) == pairs("1 2", "2 3")
        # A line about one node may be there only because it has an edge.
        assert reading.declared == (name not in ("a.adjlist", "a.sif"))


@pytest.mark.parametrize("name", [n for n in FILES if not re.search("adj|sif|csv", n)])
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
        ("a.mtx", MTX + "4 4 9000000000\n2 1\n", "cut short"),
        ("a.net", "*Vertices 3\n*Matrix\n0 1 0\n1 0 0\n", "needs 3 rows of 3"),
        ("a.net", "*Vertices 3 2\n*Edges\n1 2\n", "two nodes of one side"),
        ("a.graphml", f"<graphml>{EDGES}</graphml>", "'1', which is not a declared node"),
        ("a.xml", f"<network>{NODES}{EDGES}</network>", "not GraphML"),
        ("a.csv", ",a,b,c\na,0,1,0\nb,1,0,1\n", "names in its rows or columns"),
        ("a.txt", "c note\np edge 2 1\ne 1 2\n", "DIMACS"),
        ("a.txt", "4 3\n2\n1 3\n2 4\n3\n", "METIS"),
        ("a.txt", "4 4\n2 4\n1 3\n2 4\n1 3\n", "METIS"),
        ("a.txt", "dl n=2\ndata:\n0 1\n1 0\n", "DL"),
        ("a.txt", "(a)-[:KNOWS]->(b)\n(b)-[:KNOWS]->(c)\n", "Cypher"),
        ("a.txt", "INSERT INTO edges VALUES (1,2);\n", "SQL"),
        ("a.txt", "nodedef>name\na\n", "GDF"),
        ("a.txt", "1 Ann\n2 Bo\n#\n1 2\n", "TGF"),
        ("a.txt", "// note\ndigraph {\na -> b\n}", "DOT"),
        ("a.adjlist", "# by networkx\na 1\nb {}\nb 0\n", "multiline"),
        ("a.mtx", MTX + "4 4 1\n9 1\n", "Line 3"),
        ("a.mtx", MTX + "4 4 0\n", "empty"),
        ("a.net", "*Vertices 4000000000\n", "more than the limit"),
        ("a.net", "*Vertices 2\n*Edges\n1 3\n", "line 3.*vertex 3"),
        ("a.net", "*Vertices 2\n*Edges\n1\n", "line 3 .*cut short"),
        ("a.gml", "graph [ node [ id 1 ]", "as GML"),
        ("a.gml", "graph [" + " a [" * 5000, "as GML"),
        ("a.gml", "graph [\n node [ id ]\n]", "expected"),
        ("a.gml", "graph [ node [ id 1 ] node [ id 1 ] ]", "'1' is duplicated"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target '2'"),
        ("a.gml", "graph [ node [ id 1 ] edge [ source 1 ] ]", "has no 'target'"),
        ("a.gml", "graph [ ] graph [ ]", "more than one graph"),
        ("a.graphml", "<graphml>\n<graph>", "as XML.*line 2"),
        ("a.graphml", '<graphml>\n<edge source="a"/></graphml>', "lacks the attribute 'target'"),
        ("a.gexf", '<!DOCTYPE gexf [<!ENTITY a "aaaa">]><gexf>&a;</gexf>', "entity"),
        ("a.json", '{"nodes": [], "links": []}', "no edges"),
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


def test_gml_values_that_networkx_alone_would_refuse(read):
    nodes = 'node [ id 1 label "é" x NaN ] node [ id 2 label Bo y -Inf note "" ]'
    reading = read(f"graph [ Creator Gephi directed 0 {nodes} edge [ source 1 target 2 ] ]")
    assert (reading.graph.names, reading.directed) == (["é", "Bo"], False)


def test_networkx_round_trip():
    g = nx.MultiDiGraph([(10, 2), (2, 10), (2, (1, "a"))])
    g.add_node("alone")
    reading = from_networkx(g)
    assert (reading.repeats, reading.direction, reading.weights) == (1, True, False)
    assert nx.utils.graphs_equal(to_networkx(reading.graph), nx.relabel_nodes(nx.Graph(g), str))


@pytest.mark.parametrize(
    ("edges", "cause"),
    [([(1, "1")], "1 and '1'"), ([("a\tb", 1)], "tab"), ([("", 1)], "empty name"), ([], "empty")],
)
def test_networkx_graphs_that_cannot_be_named(edges, cause):
    with pytest.raises(InputError, match=cause):
        from_networkx(nx.Graph(edges))


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


def parquet(**columns):
    return saved(lambda file: pq.write_table(pa.table(columns), file))


def test_binary_files(read):
    rows = [["My survey"], [], ["Source", "Target"], [0, 1.0], [1, 2]]
    for content in (
        workbook(Nodes=[["Id"], [0]], Edges=rows),
        parquet(tags=[[1], []], p=[0, 1], q=["1", "2"]),
        saved(lambda file: sp.save_npz(file, sp.csr_array(np.eye(3, k=1)))),
    ):
        assert named_edges(read(content, "download").graph) == pairs("0 1", "1 2")
    with pytest.raises(InputError, match=r"several sheets \(May, June\)"):
        read(workbook(May=rows, June=rows))


def test_binary_bombs_are_refused(read):
    def zipped(file):
        with ZipFile(file, "w", ZIP_DEFLATED) as archive:
            archive.writestr("format.npy", bytes(30 << 20))

    repeated = pa.DictionaryArray.from_arrays(np.zeros(50_000, np.int32), ["a" * 10_000])
    for content in saved(zipped), parquet(source=repeated, target=repeated):
        with pytest.raises(InputError, match="unpacks to more than"):
            read(content)


def test_arcs_are_kept_as_listed(read):
    reading = read("% asym\nc a\na c\nb a\n")
    assert (reading.directed, reading.arcs.tolist()) == (True, [[2, 0], [0, 2], [1, 0]])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("% bip\n1 1\n1 2\n2 3\n", {}),
        ("userId,movieId,rating\n1,1,5\n1,2,3\n2,3,1\n", {}),
        (":START_ID(A),:END_ID(B)\n1,1\n1,2\n2,3\n", {}),
        ("1 1\n1 2\n2 3\n", {"two_mode": True}),
        ("*Vertices 5 2\n*Matrix\n1 1 0\n0 0 1\n", {}),
        (MTX.replace("symmetric", "general") + "2 3 3\n1 1\n1 2\n2 3\n", {}),
        (",x,y,z\na,1,1,0\nb,0,0,1\n", {}),
        ("1 1 0\n0 0 1\n", {"format": "matrix"}),
    ],
)
def test_two_sides_stay_apart(read, text, options):
    reading = read(text, **options)
    assert sorted(reading.sides) == [0, 0, 1, 1, 1]
    assert reading.sides[reading.arcs].tolist() == [[0, 1]] * 3
