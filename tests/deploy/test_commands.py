import ast
import json
import os
import re
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from ldp_client.device import cli as client
from ldp_client.transport.invites import Invite
from ldp_common.errors import InputError
from ldp_common.files import read_names
from ldp_server import cli as server
from tests.deploy.harness import NAMES, free_port, opened

ROOT = Path(__file__).parents[2]


def test_the_deployment_guide_runs_as_written(tmp_path, capsys):
    steps = re.findall(r"```bash\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    script = "".join(steps).replace("7443", str(free_port()))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with subprocess.Popen(
        ["bash", "-euc", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdout=(tmp_path / "output").open("w"),
        start_new_session=True,
    ) as shell:
        try:
            assert shell.wait(300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    balance = json.loads((tmp_path / "output").read_text().splitlines()[-1])
    assert 1.5 < balance["spent"] <= 2 < balance["budget"]
    for line in (tmp_path / "friends.edges").read_text().splitlines():
        assert len(set(line.split("\t")) & set(NAMES)) == 2
    log = [json.loads(line) for line in (tmp_path / "server.log").read_text().splitlines()]
    assert [line["event"] for line in log[-2:]] == ["study released", "stopped"]
    assert json.loads((tmp_path / "friends/release.json").read_text())["turnout"] == 1
    assert server.main(["status", str(tmp_path / "home"), "--json"]) == 0
    [study] = json.loads(capsys.readouterr().out)["studies"]
    assert (study["state"], study["rounds"][1]["reported"]) == ("done", 4)


@pytest.mark.parametrize(
    "saved", [b"\xef\xbb\xbfana\r\nb c\r\n", b"ana\rb c", b"\n ana \n\n\xef\xbb\xbfb c\t\n\n"]
)
def test_names_read_the_same_however_they_were_saved(tmp_path, saved):
    (tmp_path / "names").write_bytes(saved)
    assert read_names(tmp_path / "names") == ["ana", "b c"]


@pytest.mark.parametrize("saved", ["secret".encode("utf-16-le"), b"secr\xe9t"])
def test_an_unreadable_list_is_refused_without_quoting_it(tmp_path, saved):
    (tmp_path / "names").write_bytes(saved)
    with pytest.raises(InputError, match="UTF-8") as refusal:
        read_names(tmp_path / "names")
    assert "secr" not in str(refusal.value)


def test_any_name_gets_its_own_invite_inside_the_folder(tmp_path, monkeypatch):
    names = ["../up", "..", "a/b", "a%2Fb", "'; DROP TABLE members; --", "#+", "007", "Zoë"]
    monkeypatch.chdir(tmp_path)
    Path("roster").write_text("\n".join(names), "utf-8")
    assert server.main(["init", "home", "--roster", "roster"]) == 0
    assert server.main(["invite", "home", "--out", "out"]) == 0
    assert sorted(Invite.read(path).member for path in Path("out").iterdir()) == sorted(names)


@pytest.mark.parametrize(
    ("program", "line", "cause"),
    [
        (server, "init home --roster pair", "not empty"),
        (server, "init new --roster twice", "'ana' would be in the roster 2 times"),
        (server, "init new --roster empty", "at least 2"),
        (server, "init new --roster absent", "No such file"),
        (server, "init new --roster pair --address nowhere", "HOST:PORT"),
        (server, "init new --roster pair --address 0.0.0.0:1", "--listen"),
        (server, "init new --roster pair --broker http://localhost", "mqtt://"),
        (server, "status new", "ldp-server init"),
        (server, "start home --study s --epsilon 1", "already a study"),
        (server, "start home --study t --epsilon nan", "epsilon must be"),
        (server, "start home --study t --epsilon 1 --method magic", "choose from"),
        (server, "start home --study t --epsilon 1 --deadline 0", "deadline"),
        (server, "start home --study t --epsilon 1 --max-download 1KB", "cap of at least"),
        (server, "start home --study t --epsilon 1 --max-download lots", "a size"),
        (server, "export home --study t --out new", "no study called"),
        (server, "export home --study s --out new", "serve` is not running"),
        (server, "export home --study s", "--release FOLDER"),
        (server, "start home --study t --epsilon 1 --min-turnout 0", "a turnout is"),
        (server, "close home --study s", "no round is open"),
        (server, "pause home --study t", "no study called"),
        (server, "backup home --out home", "not empty"),
        (server, "add home --member ana", "2 times"),
        (server, "revoke home --member ana --member zed", "nobody was revoked"),
        (server, "verify home --checkpoint 1:" + "0" * 64, "rewritten"),
        (client, "enroll new --invite pair --budget 1", "damaged"),
        (client, "enroll new --invite home/card.json --budget 1", "damaged"),
        (client, "status new", "not enrolled"),
        (client, "run ana --neighbours pair --study s --transport mqtt", "broker"),
        (client, "run ana --neighbours pair --study s --timeout 0.05", "gave up"),
        (client, "leave ana --study s", "has not joined"),
    ],
)
def test_bad_input_gets_its_cause_and_changes_nothing(
    deployment, monkeypatch, capsys, program, line, cause
):
    monkeypatch.chdir(deployment.folder)
    for name, text in {"pair": "ana\nben", "twice": "ana\nben\nana", "empty": ""}.items():
        Path(name).write_text(text)
    deployment.start(method="dgg")
    deployment.device("ana")
    assert program.main(line.split()) == 1
    assert cause in capsys.readouterr().err
    assert not Path("new").exists()
    assert deployment.start("next", "dgg").study.nodes == len(NAMES)


async def test_export_does_not_wait_for_reports_unless_asked(deployment, capsys):
    deployment.start()
    async with deployment.serving() as aggregator:
        await opened(aggregator)
        home, out = str(deployment.home.folder), str(deployment.folder / "out")
        assert server.main(["export", home, "--study", "s", "--out", out]) == 1
    assert "0 of 4 reports in round 1" in capsys.readouterr().err


def test_the_client_imports_only_what_its_wheel_declares():
    project = tomllib.loads((ROOT / "packaging/client/pyproject.toml").read_text())["project"]
    imported = {
        (node.module if isinstance(node, ast.ImportFrom) else node.names[0].name).split(".")[0]
        for path in [*(ROOT / "ldp_client").rglob("*.py"), *(ROOT / "ldp_common").rglob("*.py")]
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    needs = sum(project["optional-dependencies"].values(), project["dependencies"])
    declared = {need.partition(">")[0].replace("protobuf", "google") for need in needs}
    # Only the simulator's workers need cloudpickle, and it is imported late.
    assert (
        imported - sys.stdlib_module_names - {"ldp_client", "ldp_common", "cloudpickle"} == declared
    )
