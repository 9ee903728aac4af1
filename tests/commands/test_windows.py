import json
from pathlib import Path

import pandas as pd
import pytest

import ldpgraph
from ldp_common.errors import InputError
from simulator.files.timed import read_events
from tests.commands.helpers import files_in

ROWS = [("ana", "ben", 10), ("cho", "ana", 19), ("ben", "ana", 20), ("dev", "eli", 40)]
WINDOWS = "windows rows.txt --roster names.txt --method rr --out out"


@pytest.fixture(autouse=True)
def files(cli):
    Path("names.txt").write_text("ana\nben\ncho\ndev\neli\nfay\n")
    Path("rows.txt").write_text("".join(f"{u} {v} {time}\n" for u, v, time in ROWS))


def edges_in(folder):
    lines = Path("out", folder, "synthetic.edges").read_text().splitlines()
    return sorted("-".join(sorted(line.split("\t"))) for line in lines)


def test_each_window_has_its_own_rows_and_a_share_of_the_budget(cli):
    assert cli(f"{WINDOWS} --boundaries 10,20,30,40 --epsilon 90 --seed 1").status == 0
    record = json.loads(Path("out/windows.json").read_text())
    assert (record["epsilon_pair"], record["epsilon_window"], record["private"]) == (90, 30, False)
    graphs = [edges_in(window["folder"]) for window in record["windows"]]
    assert graphs == [["ana-ben", "ana-cho"], ["ana-ben"], []]


def test_each_window_has_a_release_unless_the_run_is_a_trial(cli):
    cli(f"{WINDOWS} --boundaries 10,20,30 --epsilon 4")
    guarantee = json.loads(Path("out/window-2/release/release.json").read_text())["guarantee"]
    assert (guarantee["epsilon"], guarantee["group_size"]) == (2, 2)
    assert "leave out --seed" in cli(f"{WINDOWS} --boundaries 10,20,30 --seed 1 --force").out
    assert not list(Path("out").rglob("release"))


@pytest.mark.parametrize(
    "boundaries", ["2024-02-01,2024-03-01", "20240201,20240301", "1706745600,1709251200"]
)
def test_dates_count_however_they_are_written(cli, boundaries):
    times = "2024-02-10", "20240210", "1707523200", "1707523200000", "2024/2/10 9:30", "20240310"
    names = "ben", "cho", "dev", "eli", "fay", "ana"
    rows = (
        f"{'ana' if n != 'ana' else 'ben'},{n},{t}\n" for n, t in zip(names, times, strict=True)
    )
    Path("rows.txt").write_text("".join(rows))
    assert "Ignored 1 of the 6" in cli(f"{WINDOWS} --boundaries {boundaries} --epsilon 90").out
    assert edges_in("window-1") == [f"ana-{name}" for name in names[:5]]


def test_python_takes_rows_a_frame_or_a_file():
    frame = pd.DataFrame(ROWS, columns=["from", "to", "time"])
    for events in ROWS, frame, "rows.txt":
        (graph,) = ldpgraph.synthesise_windows(events, "names.txt", [15, 30], 90, "rr", seed=1)
        assert (len(graph), sorted(graph["ana"])) == (6, ["ben", "cho"])


def test_whether_there_is_a_result_does_not_show_that_a_row_was_in_time(cli):
    finished = cli(f"{WINDOWS} --boundaries 50,60")
    assert (finished.status, "every graph is noise" in finished.out) == (0, True)


@pytest.mark.parametrize("seed", ["--seed 2", ""])
def test_windows_with_the_same_edges_get_different_noise(cli, seed):
    # With too few edges, noise can leave every degree at 0 in both windows.
    rows = [f"{u} {v} {time}" for u in range(60) for v in range(u) for time in (1, 2)]
    Path("rows.txt").write_text("\n".join(rows))
    Path("names.txt").write_text("\n".join(map(str, range(200))))
    cli(f"{WINDOWS} --method dgg --boundaries 1,2,3 --epsilon 1 {seed}")
    assert len({Path(f"out/window-{n}/degrees.tsv").read_text() for n in (1, 2)}) == 2


def test_a_result_is_replaced_only_by_force_and_then_wholly(cli):
    cli(f"{WINDOWS} --boundaries 10,20,30,40")
    before = files_in("out")
    assert "already holds" in cli(f"{WINDOWS} --boundaries 10,50").err
    assert files_in("out") == before
    cli(f"{WINDOWS} --boundaries 10,50 --force")
    assert {name.split("/")[0] for name in files_in("out")} == {"window-1", "windows.json"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--boundaries 10", "give 2 to"),
        ("--boundaries 20,10", "must rise"),
        ("--boundaries 10,soon", "not a time"),
        ("--boundaries 2024-01-01,2024-02-01", "the time 10 is not one"),
        ("--boundaries 10,20,30 --epsilon 0.001", "each of 2 windows"),
        ("--boundaries 10,20 --columns 1,2 --time-column 2", "holds names"),
    ],
)
def test_bad_windows_are_refused(cli, options, cause):
    finished = cli(f"{WINDOWS} {options}")
    assert (finished.status, cause in finished.err, Path("out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("# messages\na b 86400\n", None),
        ("\ufeffDate,From,To,Words\r\n1970-01-02 00:00,a,b,7\r\n", None),
        ("a\tb\t1970-01-02T01:00+01:00\n", None),
        ("t,i,j\n86400,a,b\n", None),
        ("from,to,weight,opened\na,b,5,2 Jan 1970\n", "opened"),
        ("% konect\na b 1 86400\n", 4),
    ],
)
def test_times_read_the_same_however_they_were_saved(text, column):
    Path("saved").write_bytes(text.encode())
    events = read_events(Path("saved"), time_column=column)
    assert (events.names, events.times.numbers.tolist()) == (["a", "b"], [86400])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n", "no times"),
        ("1 2 1 86400\n", "--time-column"),
        ("from,to,weight\n1,2,3\n", "--time-column"),
        ("a b 2024-01-01 09:30\n", "--time-column"),
        ("1 2 5\n1 3\n", "line 2 has 2 columns"),
        ("1,2,5\n1,3,03/04/2024\n", "line 2: '03/04/2024' is not a time"),
    ],
)
def test_rows_without_a_clear_time_are_refused(text, cause):
    Path("saved").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_events(Path("saved"))
