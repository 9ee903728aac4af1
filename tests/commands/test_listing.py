import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from simulator.cli import COMMANDS, _parser
from simulator.cli.display import show
from simulator.report.tables import Cell, Table
from tests.commands.helpers import LDP_SIM


def test_help_and_early_refusals_load_no_heavy_module():
    script = (
        "import sys; from simulator.cli import main;"
        "main(['run', '--epsilon', '0']); main(['compare', '--methods', 'magic']);"
        "print(*{'numpy', 'rich', 'grpc', 'matplotlib', 'networkx'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr.count("ldp-sim: error")) == ("\n", 2)


@pytest.mark.parametrize("command", ["", *(name for name in COMMANDS if name != "audit")])
def test_the_examples_in_the_help_parse(cli, command):
    examples = re.findall(r"^  ldp-sim (.*)", cli(f"{command} --help").out, re.MULTILINE)
    assert examples
    for example in examples:
        assert _parser().parse_args(shlex.split(example)).execute


def test_with_no_command_it_shows_the_help(cli):
    assert cli("") == (2, "", cli("--help").out)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --epsilon 1,2", "invalid float value: '1,2'"),
        ("run --methods=cascade", "unrecognised: --methods=cascade"),
        ("compare g.csv --epsilon 1 2 4", "2 4; join a list with commas"),
    ],
)
def test_a_mistyped_option_gets_its_cause_and_where_to_look(cli, line, cause):
    done = cli(line)
    error, pointer = done.err.splitlines()
    assert (done.status, cause in error) == (2, True)
    assert pointer == f"See `ldp-sim {line.split()[0]} --help`."


def test_inspect_says_what_was_dropped(cli):
    Path("g.csv").write_text("from,to\na,b\nb,a\nc,c\nb,c\n")
    facts = json.loads(cli("inspect g.csv --json").out)
    assert (facts["nodes"], facts["edges"], facts["dropped"]["self_loops"]) == (3, 2, 1)
    assert json.loads(cli("inspect g.csv --json --no-header").out)["nodes"] == 5
    assert "Dropped 1 self-loop." in cli("inspect g.csv").out


def test_methods_are_listed_with_their_trust(cli):
    listed = {method["name"]: method for method in json.loads(cli("methods --json").out)}
    trusts = [listed[name]["trust"] for name in ("ldpgen", "tmf", "random")]
    assert trusts == ["local", "central", "none"]
    assert listed["ldpgen"]["available"] is True
    assert re.search(r"cascade +local +one edge.*\n +default", cli("methods").out)


def test_a_summary_prints_on_a_terminal_without_unicode(tmp_path):
    line = "run --nodes 50 --method dgg --transport memory --metrics none --out"
    done = subprocess.run(
        [*LDP_SIM, *line.split(), tmp_path / "é"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"epsilon = 2 for an edge" in done.stdout


def test_a_wide_table_keeps_every_figure_whole_in_80_columns(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    header = ["Method", "Upload per client", "Download per client", "Rounds"]
    header += ["Processor time", "Memory", "Overall error"]
    show(
        Table(
            "Growth", header, [[Cell("cascade", "n = 100,000"), *[Cell("125 kB", "n^-0.07")] * 6]]
        )
    )
    out = capsys.readouterr().out
    assert [out.count(text) for text in ("n^-0.07", "125 kB", "n = 100,000", "Processor")] == [
        6,
        6,
        1,
        1,
    ]
