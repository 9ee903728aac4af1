import bz2
import gzip
import io
import lzma
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldp_common.errors import InputError
from simulator.files import read_graph
from tests.files.helpers import named_edges, pairs

PATH = pairs("1 2", "2 3")
FLAWED = ["", '"open']
CELLS = [*"0123" * 4, "03", "10", "é", "a b", '"q"', '"a,b"', *FLAWED]
PEOPLE = {frozenset(["Ann Lee", "Bo"]), frozenset(["Bo", "Cy, Jr."])}


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3",
        "1\t2\r\n2\t3\r\n",
        "1,2\r2,3\r",
        "\ufeff1;2\n2;3\n",
        "1|2\n2|3\n",
        "  1   2 \n\n 2\t3\n\n",
        "1, 2\n2 , 3\n",
        '"1" "2"\n"2" "3"\n',
        '# a "comment\n% another\n1 2\n#4 5\n2 3 # why\n',
        "1,2,,\n,,,\n2,3,,\n",
        "1 2 {}\n2 3 {'weight': 1, 'kind': 'a b'}\n",
        "1 2 0,5\n2 3 1,5\n",
        "1;2;0,5\n2;3;1,5\n",
        "1 2\t0.5\n2 3\t1e-3\n",
        "Our club\n\n1\t2\n2\t3\n",
        "# (tail)->(head)\n1 2\n2 3\n",
        "1::2::5\n2::3::4\n",
        "1 -> 2\n2->3\n",
        "# time source target\n9 1 2\n9 2 3\n",
        "1 2\n2 3\n".encode("utf-16"),
        bz2.compress(b"1 2\n2 3\n"),
        lzma.compress(b"1 2\n2 3\n"),
    ],
)
def test_files_as_people_save_them(read, text):
    reading = read(text)
    assert named_edges(reading.graph) == PATH
    assert reading.first_row == "edge"


@pytest.mark.parametrize(
    "text",
    [
        "Source,Target\n1,2\n2,3\n",
        "left right\n1 2\n2 3\n",
        "id,source,target\n7,1,2\n8,2,3\n",
        "weight,to,from\n7,1,2\n8,2,3\n",
        ",left,right\n0,1,2\n1,2,3\n",
        "My network,\n\nnode_1,node_2\n1,2\n2,3\n",
        "Exported on a Monday\nfrom to\n1 2\n2 3\n",
        "| from | to |\n|---|:---|\n| 1 | 2 |\n| 2 | 3 |\n",
        "sep=;\nfrom;to\n1;2\n2;3\n",
        "from,to\n1,2\nfrom,to\n2,3\n",
        'from,to,note\n1,2,"two\nlines"\n2,3\n',
    ],
)
def test_headers(read, text):
    reading = read(text)
    assert named_edges(reading.graph) == PATH
    assert reading.first_row == "header"
    assert "as a header" in " ".join(reading.notes())


@pytest.mark.parametrize(
    "text",
    [
        'Ann Lee,Bo\nBo,"Cy, Jr."\n',
        "Ann Lee\tBo\nBo\tCy, Jr.\n",
        "From;To\nAnn Lee;Bo\nBo;Cy, Jr.\n",
        '"Ann Lee" Bo\nBo "Cy, Jr."\n',
        'who,whom,times\nAnn Lee,Bo,1\nBo,"Cy, Jr.",2\n',
    ],
)
def test_worded_names(read, text):
    assert named_edges(read(text).graph) == PEOPLE


@pytest.mark.parametrize(
    "text", ["node1 node2\nnode2 node3\n", "user_a user_b\nuser_c user_d\n", "a b NA\nb c 1\n"]
)
def test_first_edge_is_not_taken_for_a_header(read, text):
    assert len(read(text).graph.edges) == 2


def test_header_option_overrides_the_guess(read):
    assert named_edges(read("from to\nto x\n", header=False).graph) == pairs("from to", "to x")
    assert named_edges(read("p q\na b\n", header=True).graph) == pairs("a b")


@pytest.mark.parametrize(
    "name", ["007", "+7", "7.0", "-0", "1e3", str(2**64 + 1), "9" * 18, "\u0667"]
)
def test_names_are_text(read, name):
    assert named_edges(read(f"7 1\n{name} 1\n").graph) == pairs("7 1", f"{name} 1")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1,2\n2.0,3\n", "'2' and '2.0' as two nodes"),
        ("Ann,Bo\nBo,ANN\n", "'ANN' and 'Ann' as two nodes"),
        ("Zo\xeb,a\nZoe\u0308,a\n", "look alike"),
        ("1,2\n2,3\nTotal,2\n", "1 worded name among numbers, such as 'Total'"),
    ],
)
def test_suspicious_names_are_pointed_out(read, text, note):
    assert note in read(text).notes()[-1]


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([",", ", ", "\t", " ", ";"]),
)
def test_large_files_read_like_small_ones(read, rows, delimiter):
    def outcome():
        try:
            graph = read("\n".join(map(delimiter.join, rows)), columns=[1, 2]).graph
        except InputError:
            return None
        return graph.names, graph.edges.tolist()

    by_row = outcome()
    with mock.patch("simulator.files.table.LARGE_TEXT", 0):
        by_arrow = outcome()
    # Only Arrow forgives a flaw in a column that is not read.
    assert by_arrow == by_row or (by_row is None and any(row[2] in FLAWED for row in rows))


def test_what_was_dropped_is_counted(read):
    reading = read("1 2 5\n2 1 5\n1 2 5\n3 3 1\n")
    assert reading.graph.names == ["1", "2", "3"]
    dropped = {"self_loops": 1, "repeats": 2, "direction": True, "weights": True}
    assert reading.as_json().items() >= {"nodes": 3, "edges": 1, "dropped": dropped}.items()
    assert len(reading.notes()) == 5
    assert not read("1 2\n1 2\n").direction


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.tuples(*[st.integers(0, 12) | st.integers(0, 2**65)] * 2)))
def test_numbering_ignores_quotes_and_line_order(read, edges):
    edges.append((0, 1))
    bare = read("".join(f"{u} {v}\n" for u, v in edges)).graph
    quoted = read("".join(f'"{v}","{u}"\n' for u, v in reversed(edges))).graph
    assert bare.names == quoted.names == [str(n) for n in sorted({n for e in edges for n in e})]
    assert bare.edges.tolist() == quoted.edges.tolist()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        ("source,target\n", "empty"),
        ("1 1\n", "but self-loops"),
        ("# c\n1 2\n\n3\n", "line 4 lacks a value"),
        ("a,b\n,c\n", "line 2 lacks a value in column 1"),
        ("1 2 3 4\n2 3\n", "line 2 has 2 columns.*--format adjlist"),
        ("from,to\nLee, Ann,Bo\n", "line 2 has 3 columns"),
        ('a,b\n"c,d\ne,f\n', "line 2 has a misplaced quote"),
        ('a,b\n"c\nd",e\n', "line break"),
        ("a,b\nc\td,e\nf,g\n", "holds a tab"),
        ("from,to\na,b\n#rust,#go\n", "line 3 could be a comment or an edge"),
        ("1,2\n2,3\nNaN,3\n", "line 3 has NaN, a missing value"),
        ("1,2\n2,3\n#N/A,3\n", "line 3 has the spreadsheet error"),
        ("ann,bo\nbo,NA\n", "line 2 has NA, a missing value"),
        ("a b\nJosé c\n".encode("cp1252"), "line 2 is not UTF-8"),
        ("a b\n".encode("utf-16-le"), "not UTF-8"),
        (gzip.compress(b"1 2\n" * 99)[:-9], "cut short"),
        (b"PK\x03\x04", "zip archive"),
    ],
)
def test_bad_files_get_their_cause(read, content, cause):
    with pytest.raises(InputError, match=f"graph.txt: .*{cause}"):
        read(content)


def test_format_option_settles_ragged_rows(read):
    assert named_edges(read("1 2 3\n2 3\n", format="edges").graph) == PATH
    assert len(read("1 2 3\n2 3\n", format="adjlist").graph.edges) == 3
    with pytest.raises(InputError, match="unknown format"):
        read("1 2\n", format="xls")


@pytest.mark.parametrize("library", [gzip, bz2, lzma])
def test_a_bomb_is_refused(read, library):
    with pytest.raises(InputError, match="unpacks to more than"):
        read(library.compress(b"\n" * 2**20) * 100)


def test_an_endless_line_is_refused_without_being_read_whole():
    class Endless(io.RawIOBase):
        served = 0

        def read(self, size):
            self.served += size
            return b"a" * size

    with pytest.raises(InputError, match="a line is longer"):
        read_graph(stream := Endless())
    assert stream.served < 70 << 20


def test_an_encoding_is_given_and_never_guessed(read):
    saved = "Zoë,Bo\n".encode("cp1252")
    assert named_edges(read(saved, encoding="cp1252").graph) == pairs("Zoë Bo")
    for encoding, cause in (None, "--encoding"), ("zlib", "no encoding is called"):
        with pytest.raises(InputError, match=cause):
            read(saved, encoding=encoding)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match=r"no such file.*facebook"):
        read_graph(tmp_path / "absent")
    with pytest.raises(InputError, match=tmp_path.name):
        read_graph(tmp_path)
