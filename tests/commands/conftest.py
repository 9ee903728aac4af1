from typing import NamedTuple

import pytest

from simulator.cli import main
from simulator.social import social_graph


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `ldp-sim` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *arguments):
        try:
            status = main([*line.split(), *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return Finished(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def pairs():
    return [(f"Zoë {u}", f"Zoë {v}") for u, v in social_graph(150, 1).edges.tolist()]


@pytest.fixture(scope="session")
def friends(tmp_path_factory, pairs):
    """Its name is markup to a browser, a formula to a spreadsheet and a style to a terminal."""
    path = tmp_path_factory.mktemp("graph") / "=1+1 <b id=loose>[red].csv"
    path.write_text("source,target\n" + "".join(f"{u},{v}\n" for u, v in pairs), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def comparison(tmp_path_factory, friends):
    """The folder of a finished comparison, and the arguments that made it."""
    folder = tmp_path_factory.mktemp("comparison")
    line = "--methods ldpgen,rr,tmf --epsilon 1,8 --trials 2 --seed 5 --workers 1"
    arguments = ["compare", str(friends), *line.split()]
    assert main([*arguments, "--out", str(folder)]) == 0
    return folder, arguments


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    line = "sweep --nodes 1600,200 --methods rr --epsilon 1 --seed 1 --transport memory --workers 2"
    assert main([*line.split(), "--out", str(folder)]) == 0
    return folder
