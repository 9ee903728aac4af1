"""Which columns are the ends: the right two, or a question, and never another graph."""

import numpy as np
import pytest

from ldp_common.errors import InputError
from simulator.social import social_graph
from tests.files.helpers import named_edges

EDGES = social_graph(40, 1, 8).edges.tolist()


def table(header, row, edges=EDGES):
    """In `row`, u and v are numbered ends, U and V worded ones, and the rest other columns."""
    rng, lines = np.random.default_rng(0), [header] * bool(header)
    for i, (u, v) in enumerate(edges):
        values = {
            "U": f"{chr(97 + u % 26)}{chr(97 + u // 26)}x",
            "V": f"{chr(97 + v % 26)}{chr(97 + v // 26)}x",
            "stars": rng.integers(1, 6),
            "share": f"{rng.random():.3f}",
            "unix": 1_700_000_000 + 20 * (i // 3),
            "date": f"2024-01-{1 + i % 28:02}",
            "kind": rng.choice(["likes", "knows", "hates"]),
            "Cu": "ABC"[u % 3],
            "Cv": "ABC"[v % 3],
        }
        lines.append(row.format(i=i + 1, u=u, v=v, **values))
    return "\n".join(lines)


def truth(read, row):
    return named_edges(read(table("", "{U} {V}" if "U" in row else "{u} {v}")).graph)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{u} {v} {stars}"),
        ("", "{u} {v} {share} {unix}"),
        ("", "{u},{v},{unix},{unix}"),
        ("", "{u} {v} {Cu} {Cv}"),
        ("", "{unix} {u} {v} {Cu} {Cv}"),
        ("", "{i},{u},{v}"),
        ("", "{date},{U},{V},{stars}"),
        ("", "{U}\t{kind}\t{V}"),
        ("", "{u} -- {v}"),
        ("", "e {u} {v}"),
        ("", "{stars},{U},{V}"),
        ("", "{U},{Cu},{V},{Cv}"),
        ("0,1", "{U},{V}"),
        (",0,1", "{i},{u},{v}"),
        ("index,0,1", "{i},{u},{v}"),
        (",Unnamed: 0,0,1", "{i},{i},{u},{v}"),
        ("no,who,whom,times", "{i},{U},{V},{stars}"),
        ("weight,p,q", "{stars},{u},{v}"),
        ("u,v,start,end", "{u},{v},{unix},{unix}9"),
        ("p,q,from,to", "{u},{v},{date},{date}"),
        ("src_host,dst_host", "{U},{V}"),
        ("source,user,friend", "web,{U},{V}"),
        ("user_name,user_id,friend_id", "{stars}x,{u},{v}"),
        ("", "{U} -> {V} {stars}"),
        ("protein1 protein2", "{U} {V}"),
        ("user_id,friend_id", "{u},{v}"),
        ("paper_id,cited_paper_id", "{u},{v}"),
        ('"from" "to"', '"{i}" "{U}" "{V}"'),
        (",,Looks\nVertex 1,Vertex 2,Colour", "{U},{V},"),
        (f"40 {len(EDGES)}", "{u} {v}"),
        (f"40 40 {len(EDGES)}", "{u} {v}"),
        ("40", "{u} {v}"),
    ],
)
def test_the_ends_are_found(read, header, row):
    assert named_edges(read(table(header, row)).graph) == truth(read, row)


@pytest.mark.parametrize(
    ("header", "row", "option", "answer"),
    [
        ("", "{stars} {u} {v}", "--columns", {"columns": [2, 3]}),
        ("", "{kind},{U},{V}", "--columns", {"columns": ["2", "3"]}),
        ("aa,bb,cc", "{kind},{U},{V}", "--columns", {"columns": ["BB", "cc"]}),
        ("0,1,2", "{u},{v},{share}", "--header", {"header": True}),
        ("mentor,mentee", "{U},{V}", "--header", {"header": True}),
        ("user,follows", "{u},{v}", "--no-two-mode", {"two_mode": False}),
        ("name,friend1,friend2,friend3", "{U},{V},{V},{V}", "--columns", {"columns": [1, 2]}),
        ("lender_id,borrower_id", "{u},{v}", "--no-two-mode", {"two_mode": False}),
    ],
)
def test_doubt_is_a_question_that_an_option_answers(read, header, row, option, answer):
    with pytest.raises(InputError, match=option):
        read(table(header, row))
    assert named_edges(read(table(header, row), **answer).graph) == truth(read, row)


def test_a_weight_is_not_taken_for_an_end_when_the_ends_share_no_name(read):
    star, two_mode = [(0, n) for n in range(1, 9)], [(n % 4, 100 + n % 7) for n in range(20)]
    for edges in star, two_mode:
        with pytest.raises(InputError, match=r"(?s)0 \| 1(00)? \|.*--columns"):
            read(table("", "{u} {v} {stars}", edges))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Id,Label,team\n0,Ann,red\n1,Bo,red\n2,Cy,blue\n", "table of nodes"),
        ("Id,Label\nAnn,Ann\nBo,Bo\nCy,Cy\n", "table of nodes"),
        ("name,age\nAnn,30\nBo,41\nCy,30\n", "table of nodes"),
        ("id,target\n" + "".join(f"{n},{n % 2}\n" for n in range(20)), "table of nodes"),
        ("Ann Lee Bo Day {}\nBo Day Cy Eke {}\n", "spaces both in the names"),
        ("node,community\n0,0\n1,0\n2,1\n3,1\n", "table of nodes"),
        ("a\tb,c\nb\ta,c\nc\ta,b\n", "more than one name"),
        ("id,name,age\n0,Ann,30\n1,Bo,41\n2,Cy,30\n", "table of nodes"),
        ("edge(0,1).\nedge(1,2).\n", "part of a tuple"),
        ("1,2.0\n2,3.0\n3,1.0\n", "a name and a mark"),
        ("name,friends\na,b c\nb,a c\nc,a b\n", "more than one name"),
        ("(0, 1)\n(1, 2)\n", "part of a tuple"),
        ("0,1,0,2,3\n1,2,2,3,4\n", "two long rows"),
        ("1 2 0.5\n2 3\n", "line 2 has 2 columns"),
    ],
)
def test_what_is_no_edge_list_is_refused_and_no_option_is_offered(read, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(text)
    assert " --" not in str(refusal.value)


def test_columns_that_are_numbered_apart_are_not_merged_unasked(read):
    text = "".join(f"{n % 30} {7 * n % 12}\n" for n in range(45))
    with pytest.raises(InputError, match="--two-mode"):
        read(text)
    assert [read(text, two_mode=wanted).graph.nodes for wanted in (True, False)] == [42, 30]


def test_ratings_with_no_header_are_not_merged_unasked(read):
    rng = np.random.default_rng(0)
    rated = np.argwhere(rng.random((60, 70)) < 0.05)
    with pytest.raises(InputError, match="--two-mode"):
        read(table("", "{u}\t{v}\t{stars}\t{unix}", rated))
    assert read(table("", "{u} {v}", rng.integers(60, size=(200, 2)))).sides is None


@pytest.mark.parametrize(
    "row", ["{U},{kind}", "{kind},{U}", "{u} {stars}", "{u},{U}", "{U} {U}son"]
)
def test_labels_with_no_header_are_not_a_graph_unasked(read, row):
    text = table("", row, [(n, n) for n in range(30)])
    with pytest.raises(InputError, match=r"table of nodes.*--columns"):
        read(text)
    assert read(text, columns=[1, 2], two_mode=True).sides is not None


@pytest.mark.parametrize("row", ["{u},{v}", "{v},{u}", "{U},{V}", "{V},{U}"])
@pytest.mark.parametrize("parent", [lambda n: 0, lambda n: n - 1, lambda n: (n - 1) // 3])
def test_a_tree_is_no_table_of_labels(read, row, parent):
    assert read(table("", row, [(parent(n), n) for n in range(1, 30)])).graph.nodes == 30


def test_pandas_header_is_told_from_an_edge_by_what_follows(read):
    for start in 1, 2:
        with pytest.raises(InputError, match=r"as pandas does.*--header"):
            read(table("0,1", "{u},{v}", np.add(EDGES, start)))
    reading = read("0,1\n0,2\n1,2\n2,3\n3,4\n")
    assert (len(reading.graph.edges), "give --header" in reading.notes()[1]) == (5, True)


def test_a_relation_is_not_taken_for_the_centre_of_a_star(read):
    with pytest.raises(InputError, match="--columns"):
        read(table("", "{u},knows,9{v}9"))


def test_a_melted_matrix_is_not_a_complete_graph(read):
    rows = [f"{u},{v},{int(abs(u - v) == 1)}" for u in range(6) for v in range(6)]
    with pytest.raises(InputError, match="melted matrix"):
        read("\n".join(["Var1,Var2,Freq", *rows]))


@pytest.mark.parametrize("columns", [[1], [1, 1], [0, 1], ["from", "nowhere"]])
def test_columns_must_be_two_that_exist(read, columns):
    with pytest.raises(InputError, match="column"):
        read("from,to\na,b\n", columns=columns)
