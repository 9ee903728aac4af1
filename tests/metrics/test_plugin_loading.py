import pickle
import subprocess
import sys

import pytest

from ldp_common.errors import InputError
from ldp_common.plugins import installed, load_plugin

SOURCE = """
import dataclasses, random

@dataclasses.dataclass
class Box:
    value: int

LIMIT = 3

def score(number):
    return Box(number * random.Random(0).randint(2, 2)).value
"""


def load(spec):
    return load_plugin(spec, "score", "test.plugins")


def test_a_file_and_a_lambda_run_in_a_process_that_has_neither(tmp_path):
    (file := tmp_path / "random.py").write_text(SOURCE)
    plugins = [load(file), load(lambda number: number + 1)]
    assert [plugin.name for plugin in plugins] == ["random", "lambda"]
    assert plugins[0].get("LIMIT") == 3
    file.unlink()
    program = "import pickle, sys; print([f(5) for f in pickle.load(sys.stdin.buffer)])"
    printed = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(plugins))
    assert printed.strip() == b"[10, 6]"


def test_an_edited_file_is_read_again(tmp_path):
    (file := tmp_path / "mine.py").write_text(SOURCE)
    before = load(file)
    file.write_text("def score(number): return 0")
    assert (before(1), load(file)(1)) == (2, 0)
    assert before.digest != load(file).digest


@pytest.mark.parametrize("value", ["plugged", "plugged:score"])
def test_an_entry_point_names_a_module_or_a_function(value, tmp_path, monkeypatch):
    (tmp_path / "plugged.py").write_text(SOURCE)
    (info := tmp_path / "plugged-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugged\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[test.plugins]\ntwice = {value}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert installed("test.plugins") == ["twice"]
    assert pickle.loads(pickle.dumps(load("twice")))(4) == 8


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "mine.py: No such file"),
        ("def score(:", "mine.py raised SyntaxError.*line 1"),
        ("\nimport no_such_library", "mine.py raised ModuleNotFoundError at line 2"),
        ("score = 3", "mine.py must define a function called score"),
        ("def score(x):\n    return x / 0", "mine.py raised ZeroDivisionError at line 2"),
        ("def score(x):\n    raise SystemExit(0)", "mine.py raised SystemExit"),
        ("def score(): pass", "mine.py raised TypeError.*0 positional"),
    ],
)
def test_a_failure_names_the_file_and_the_cause(source, cause, tmp_path):
    if source:
        (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=cause):
        load(str(tmp_path / "mine.py"))(1)
