"""docs/attributes.md is run as written."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from simulator import cli

PAGE = (Path(__file__).parents[2] / "docs/attributes.md").read_text(encoding="utf-8")


def test_each_example_makes_a_release_that_names_its_unit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.S)).splitlines():
        if line.startswith("ldp-sim"):
            assert cli.main(shlex.split(line)[1:]) == 0
        else:
            subprocess.run(["bash", "-c", line], check=True)

    def guarantee(name):
        return json.loads(Path(name, "release/release.json").read_text())["guarantee"]

    assert guarantee("public")["protects"] == "one edge"
    assert "\tblue\n" in Path("public/release/members.tsv").read_text()
    assert guarantee("private")["label_epsilon"] == 3
    assert "3 for one member's label" in Path("private/release/release.html").read_text()
    assert guarantee("directed")["protects"] == "one arc"
    assert "alien\t" in (members := Path("two-mode/release/members.tsv").read_text())
    assert members.count("\titem\n") == 3
