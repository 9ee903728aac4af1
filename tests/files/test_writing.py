from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_common.errors import InputError
from ldp_server.graphs.edges import simple_edges
from simulator.files import read_graph, write_edges
from simulator.graph import Graph
from tests.files.helpers import named_edges

AWKWARD = [
    *["source", "target", "NA", "1", "007", "1 2", "a,b", "a;b", '"a"', 'a"b', "#a", "%a", "a # b"],
    *[" a", "a ", "\xa0", "\ufeffa", "a {}", "*Vertices 2", "<gexf", "graph [", "a\u2028b"],
    *["=1+1", "'=1", "-x", "(0", "0", "3", "name", "p edge 1 2", "2024-01-01"],
]
NAMES = st.sampled_from(AWKWARD) | st.text(
    st.characters(min_codepoint=32, codec="utf-8") | st.sampled_from(' ,;"#{}1'), min_size=1
)


def chain_of(names):
    nodes = np.arange(len(names))
    return Graph(names, simple_edges(nodes[:-1], nodes[1:]))


def assert_round_trip(path, graph):
    write_edges(path, graph)
    assert named_edges(read_graph(path).graph) == named_edges(graph)


def test_plain_names_give_bare_lines(tmp_path):
    write_edges(tmp_path / "out.tsv", chain_of(["Lee, Ann", "Zoë", "007"]))
    assert (tmp_path / "out.tsv").read_bytes() == "Lee, Ann\tZoë\nZoë\t007\n".encode()


def test_formulas_stay_text_and_read_back(tmp_path):
    graph = chain_of(["ann", "=cmd|calc!A1", "+x", "@a", "-1+1", "'=a", ' "=b"', "-5"])
    assert_round_trip(tmp_path / "out.tsv", graph)
    cells = (tmp_path / "out.tsv").read_text().partition("ann")[2].strip().replace("\n", "\t")
    assert {cell[0] for cell in cells.split("\t") if cell != "-5"} == {"'"}


def test_the_first_version_of_the_format_is_read_exactly_as_written(read):
    opening = "# ldpgraph edges 1: two tab-separated names a line, exactly as written\n"
    assert read(opening + "'=a\t#b\n").graph.names == ["#b", "'=a"]


def test_awkward_first_rows_read_back(tmp_path):
    for first, second in permutations(AWKWARD, 2):
        assert_round_trip(tmp_path / "out.tsv", chain_of([first, second]))
    assert_round_trip(tmp_path / "out.tsv", chain_of(["a" * 200_000, "b"]))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(NAMES, min_size=2, max_size=6, unique=True), st.sampled_from([0, 300]))
def test_any_names_read_back(tmp_path_factory, names, plain_before):
    plain = [str(10**6 + number) for number in range(plain_before)]
    assert_round_trip(tmp_path_factory.getbasetemp() / "out.tsv", chain_of(plain + names))


@pytest.mark.parametrize("names", ["012345678", "abcdefghi"])
def test_any_small_graph_reads_back(tmp_path, names):
    rng = np.random.default_rng(0)
    for _ in range(200):
        edges = simple_edges(*rng.integers(rng.integers(3, 10), size=(2, rng.integers(2, 12))))
        if len(edges):
            assert_round_trip(
                tmp_path / "out.tsv", Graph(rng.permutation([*names]).tolist(), edges)
            )


@pytest.mark.parametrize("names", ["0123456789", "abcdefghij", ["(a)-(b)", *"123456789"]])
def test_a_graph_that_looks_like_something_else_reads_back(tmp_path, names):
    stars = simple_edges(np.arange(8), 8 + np.arange(8) % 2)
    assert_round_trip(tmp_path / "out.tsv", Graph(list(names), stars))


@pytest.mark.parametrize("prefix", ["", "user "])
def test_many_blocks_gzipped_alike(tmp_path, prefix):
    graph = chain_of([f"{prefix}{number}" for number in range(20_000)])
    assert_round_trip(tmp_path / "a.tsv.gz", graph)
    write_edges(tmp_path / "b.tsv.gz", graph)
    assert (tmp_path / "a.tsv.gz").read_bytes() == (tmp_path / "b.tsv.gz").read_bytes()


def test_no_edges_give_an_empty_file(tmp_path):
    write_edges(tmp_path / "out.tsv", chain_of(["a"]))
    assert (tmp_path / "out.tsv").read_bytes() == b""


@pytest.mark.parametrize(("name", "node"), [("out.tsv", "a\nb"), ("out.gml", "a")])
def test_refusal_leaves_the_old_file(tmp_path, name, node):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=name):
        write_edges(tmp_path / name, chain_of([node, "c"]))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
