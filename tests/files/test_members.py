"""Rosters, neighbours files and labels, and what counts as declared."""

import io
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import ldpgraph
from ldp_common.errors import InputError
from ldp_common.files import match_names, name_finder, names_in, write_atomically
from ldpgraph.graphs import as_input_graph
from simulator.runs.input_graph import load_input_graph
from simulator.runs.source import Source
from tests.files.helpers import named_edges, pairs
from tests.files.test_formats import FILES

PATH = [(0, 1), (1, 2), (2, 3), (3, 4)]


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load an input graph from the texts of its files."""
    monkeypatch.chdir(tmp_path)

    def load(graph="a b\nb c\nc d\n", **options):
        Path("graph").write_text(graph)
        for name in options.keys() & {"roster", "labels"}:
            Path(name).write_text(options[name])
            options[name] = Path(name)
        return load_input_graph(Source("graph", **options), None)

    return load


def labels_of(found):
    held = zip(found.objects, found.labels.tolist(), strict=True)
    return {node: found.label_names[label] for node, label in held if label >= 0}


@pytest.mark.parametrize(
    "text",
    [
        "ben,cho",
        "ben; cho;\n",
        '["ben", "cho"]',
        '{"contacts": [{"name": "ben", "age": 3}, {"name": "cho"}]}',
        'Name\n"ben"\n"cho"\n',
        "# my friends\nben,\ncho,\n",
        "Our club\n\nmember\nben\nmember\ncho\n",
        "team\tuser_id\nred\tben\n\nred\tcho\n",
    ],
)
def test_lists_as_people_write_them(text):
    assert names_in(text) == ["ben", "cho"]


def test_any_word_above_numbers_is_a_heading():
    assert names_in("Matrikel\n7\n8\n9") == ["7", "8", "9"]


@pytest.mark.parametrize("text", ["Lee, Ann\nDay, Bo", "a;b\nc\nd", "user1\nuser2", "[x] a\nb"])
def test_odd_names_stay_whole(text):
    assert names_in(text) == text.split("\n")


@pytest.mark.parametrize("text", ["secret,red\nben,blue", '["secret"', '"secret\nben', "secret\1"])
def test_a_doubtful_list_is_refused_without_quoting_it(text):
    with pytest.raises(InputError) as refusal:
        names_in(text)
    assert "secret" not in str(refusal.value)


def test_matching_forgives_case_and_spacing_but_not_doubt():
    roster = name_finder(["ana", "Ben Day", "cho", "dev", "McKay", "Mckay "])
    match = match_names(["Ana", "ben  day", "cho", "cho dev", "dev", "MCKAY"], roster)
    assert (match.places, match.unmatched) == ([0, 1, 2, 3], ["cho dev", "MCKAY"])
    assert match.summary() == "4 of 6 names matched a member (2 only by ignoring case or spacing)."


@pytest.mark.parametrize("contact", ["Ann Lee", "Lee, Ann", "ann;lee"])
def test_one_contact_is_never_two_members(contact):
    assert match_names([contact], name_finder(["Ann", "Lee"])).places == []


def test_an_edge_cannot_choose_the_column_of_a_roster(load):
    roster = "id,name\n1,2\n2,3\n3,4\n"
    assert sorted(load("2 3\n3 4\n", roster=roster).objects) == ["2", "3", "4"]
    with pytest.raises(InputError, match="several of its columns"):
        load("2 3\n", roster=roster)


def test_a_new_file_needs_no_hard_links(tmp_path, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr("os.link", refuse)
    write_atomically(tmp_path / "key", b"first", replace=False)
    with pytest.raises(FileExistsError):
        write_atomically(tmp_path / "key", b"second", replace=False)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"first"]


def test_a_roster_declares_the_members(load):
    found = load(roster="Id,Label\n1,a\n2,b\n3,c\n4,d\n5,e\n")
    assert (load().declared, found.declared, sorted(found.objects)) == (False, True, [*"abcde"])
    with pytest.raises(InputError, match=r"lacks 2 .*case or spacing, such as 'a' for 'A'"):
        load(roster="A\nb\nc\n")


def test_accents_match_however_they_are_stored(load):
    found = load("Zoe\u0308 b\n", roster="Zo\xeb\nb\n", labels="Zoe\u0308,x\nb,x\n")
    assert (len(found.graph.edges), labels_of(found)) == (1, {"Zo\xeb": "x", "b": "x"})


def test_a_node_may_go_by_its_id_or_its_label(load):
    assert labels_of(load(FILES["b.graphml"], labels="n1,x\nn2,y\n")) == {"1": "x", "2": "y"}
    assert "n5" in load(FILES["b.graphml"], roster="n1\nn2\nn3\nn4\nn5").objects


@pytest.mark.parametrize(
    "text",
    [
        "a UK\nb FR\nd UK\n",
        "id,country\r\nd,UK\r\nb,FR\r\nc,\r\na,UK",
        "who;where\na;UK\nb;FR\nc;NA\nd;UK",
        "Id,Label,land\n0,a,UK\n1,b,FR\n2,c,NaN\n3,d,UK",
        "UK,a\nFR,b\nUK,d",
    ],
)
def test_labels_as_people_save_them(load, text):
    found = load(labels=text)
    assert (labels_of(found), found.labels_declared) == ({"a": "UK", "b": "FR", "d": "UK"}, False)
    assert "matched no member" not in " ".join(found.notes)


def test_labels_are_numbered_by_the_declared_set(load):
    found = load(labels="a,EU\nb,NA\nc,None\n", label_set="SA, NA,EU")
    assert (found.label_names, found.labels_declared) == (("SA", "NA", "EU"), True)
    assert labels_of(found) == {"a": "EU", "b": "NA"}


def test_lines_that_match_no_member_are_counted(load):
    notes = " ".join(load(labels="A,x\nb,y\nz,x\n").notes)
    assert "2 lines of the labels matched no member; in 1 the difference is only case" in notes


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x 1\ny 1\n", {}, "no line"),
        ("a 1\na 2\n", {}, "line 2.*second"),
        ("a,x\nb,x\nc,y,z\n", {}, "line 3 has 3 columns"),
        ("id,p,q\na,x,y\nb,x,y\n", {}, r"\(p, q\); give --label-column"),
        ("id,p,q\na,x,y\nb,x,y\n", {"label_column": "q", "label_set": "x"}, "'y' is not in"),
        ("a,x\n", {"label_set": "x,x"}, "repeated"),
    ],
)
def test_bad_labels(load, text, options, cause):
    with pytest.raises(InputError, match=cause):
        load(labels=text, **options)


@pytest.mark.parametrize(
    ("data", "declared"),
    [
        (nx.Graph(PATH), False),
        (PATH, False),
        (nx.Graph(PATH).edges, False),
        (np.array(PATH, np.uint8).T, False),
        (np.column_stack([PATH, [0.5] * 4]), False),
        (pd.DataFrame(PATH), False),
        (pd.DataFrame([(9, *edge) for edge in PATH], columns=["n", "source", "target"]), False),
        (sp.eye_array(5, k=1), True),
        (np.eye(5, k=1), True),
        (nx.to_pandas_adjacency(nx.Graph(PATH[::-1])), True),
    ],
)
def test_what_a_notebook_has(data, declared):
    found = as_input_graph(data, labels=pd.Series(["x", None, "y"]))
    assert named_edges(found.graph) == pairs("0 1", "1 2", "2 3", "3 4")
    assert (found.declared, labels_of(found)) == (declared, {0: "x", 2: "y"})
    assert sorted(as_input_graph(data, roster=np.arange(6)).objects) == list(range(6))


def test_a_networkx_graph_is_declared_only_while_it_has_the_declared_nodes():
    assert not as_input_graph(ldpgraph.read_graph(io.StringIO("a b\n"))).declared
    listed = ldpgraph.read_graph(io.BytesIO(FILES["a.gml"].encode()))
    for graph in listed, ldpgraph.social_graph(np.int16(200), 8, np.int64(1)):
        assert as_input_graph(graph).declared
        graph.add_edge("1", "zoe")
        assert not as_input_graph(graph).declared
        assert as_input_graph(graph, roster=graph.nodes).declared


def test_labels_from_an_attribute_or_a_table():
    club = nx.karate_club_graph()
    clubs = nx.get_node_attributes(club, "club")
    for labels in "club", pd.DataFrame({"id": clubs.keys(), "club": clubs.values()}):
        assert labels_of(as_input_graph(club, labels=labels)) == clubs


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (7, {}, "not int"),
        ([1, 2], {}, "tuple or a list"),
        ([], {}, "empty"),
        ([([1], 2)], {}, "hashable"),
        (pd.DataFrame({"from": [1, 2], "to": [2, None]}), {}, "row 1 has nan"),
        (np.arange(9).reshape(3, 3), {}, "could be a matrix"),
        (nx.Graph(PATH), {"labels": "club"}, "no node has the attribute"),
        (PATH, {"labels": {0: [1]}}, "not one value"),
        (PATH, {"labels": {0: 1}, "label_set": 5}, "must list"),
        (PATH, {"columns": 5}, "two headings"),
        (PATH, {"roster": 5}, "collection"),
    ],
)
def test_bad_python_input_gets_its_cause(data, options, cause):
    with pytest.raises(InputError, match=cause):
        as_input_graph(data, **options)
