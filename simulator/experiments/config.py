"""An experiment's options: the defaults, a folder's own, a preset, a TOML file and the user's."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ldp_common.errors import InputError
from ldp_common.files import text_of
from ldp_common.plugins import is_file
from simulator.experiments.grid import as_list
from simulator.methods import METHODS
from simulator.runs.options import RunOptions
lazy from simulator.files import DATASETS
lazy from simulator.files.storage import blaming, read_bytes

MANIFEST = "experiment.json"

COMPARISON: dict[str, Any] = {
    "methods": ["cascade", "ldpgen", "curator", "privgraph"],
    "epsilon": [1, 2, 4],
    "trials": 3,
    "transport": "memory",
    "references": True,
}
SWEEP: dict[str, Any] = {
    "sizes": [1000, 3000, 10000],
    "mean_degree": 20.0,
    "methods": [RunOptions.method],
    "epsilon": [RunOptions.epsilon],
    "trials": 1,
    "transport": RunOptions.transport,
}
# The two grids of arXiv:2603.18779. The second has our own method beside the survey's three.
_SURVEY = {"epsilon": [0.5, 0.75, 1, 1.5, 2, 3, 4.5, 6.5, 9, 12, 16, 20], "trials": 10}
PRESETS: dict[str, dict[str, Any]] = {
    "survey": {
        "methods": ["ldpgen", "tmf", "der", "privgraph", "tricycle", "cagmdp", "dpgvae", "dpggan"],
        "accounting": "device",
        "metrics": "all",
        **_SURVEY,
    },
    "survey-node": {
        "methods": ["jian", "privdpr", "privcom", "node-curator"],
        "metrics": "all",
        **_SURVEY,
    },
}

_KINDS: dict[str, list[type]] = {
    "text": [str],
    "a whole number": [int],
    "a number": [int, float],
    "true or false": [bool],
    "a size": [int, str],
    "a duration": [int, float, str],
}
_ATTRIBUTES = ("public_labels", "label_epsilon", "directed", "two_mode", "items")
_PATHS = ("roster", "labels", "public_labels", "items")
_LISTS = ("methods", "epsilon", "metrics", "label_set", "columns")
_KEYS = {
    **dict.fromkeys(["graph", "format", "encoding", "label_column", *_PATHS], "text"),
    **dict.fromkeys(["methods", "metrics", "label_set", "columns"], "text"),
    **dict.fromkeys(["preset", "accounting", "transport", "attack"], "text"),
    **dict.fromkeys(
        ["nodes", "trials", "seed", "clients_per_connection", "group_size"], "a whole number"
    ),
    **dict.fromkeys(["epsilon", "dropout", "liars", "mean_degree"], "a number"),
    **dict.fromkeys(["missed_wakes", "one_sided", "label_epsilon"], "a number"),
    **dict.fromkeys(
        ["header", "two_mode", "directed", "references", "keep_graphs"], "true or false"
    ),
    "max_download": "a size",
    "wake_every": "a duration",
}


def comparison_options(
    given: Mapping[str, Any], folder: Path | None, has_attributes: bool = False
) -> dict[str, Any]:
    """What is given overrides the file, the preset, the folder's settings and the defaults.

    With labels, direction or sides to keep, the default methods are those that can.
    """
    chosen = (read_config(Path(given["config"])) if "config" in given else {}) | dict(given)
    if (preset := chosen.get("preset")) not in (None, *PRESETS):
        raise InputError(f"no preset is called {preset!r}; choose from {', '.join(PRESETS)}")
    chosen = PRESETS.get(preset or "", {}) | chosen
    has_attributes |= any(chosen.get(name) for name in _ATTRIBUTES)
    defaults = COMPARISON | ({"methods": ["cascade", "curator"]} if has_attributes else {})
    return defaults | _stored_options(folder, chosen, sweep=False) | chosen


def sweep_options(given: Mapping[str, Any], folder: Path | None) -> dict[str, Any]:
    """With a graph, the default sizes depend on it, and are left out."""
    if "graph" in given and "mean_degree" in given:
        raise InputError("--mean-degree describes generated graphs: give it or a file")
    generated = ("sizes", "mean_degree") if "graph" in given else ()
    defaults = {name: value for name, value in SWEEP.items() if name not in generated}
    return defaults | _stored_options(folder, given, sweep=True) | dict(given)


def _stored_options(folder: Path | None, given: Mapping[str, Any], sweep: bool) -> dict[str, Any]:
    """The settings of the experiment in `folder`, without plug-ins: a folder never runs code."""
    try:
        stored = dict(json.loads((folder / MANIFEST).read_bytes())["settings"]) if folder else {}
        if not stored or bool(stored["sizes"]) != sweep:
            return {}
        plugins = [name for name in stored["methods"] if name not in METHODS]
        stored["metrics"] = stored["metrics"].partition(",")[0]
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}  # there is none, or it is damaged, which opening the folder reports
    if plugins == stored["methods"] and "methods" not in given:
        raise InputError(f"{folder} holds only the plug-in {plugins[0]}: give it in --methods")
    stored["methods"] = [name for name in stored["methods"] if name not in plugins]
    if "graph" in given:
        stored["mean_degree"] = None
    return stored


def read_config(path: Path) -> dict[str, Any]:
    """Keys are the command's options. Paths are taken from the file's own folder."""
    with blaming(path):
        try:
            table = tomllib.loads(text_of(read_bytes(path)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not valid TOML: {error}") from None
        options = dict(_checked(key.replace("-", "_"), value) for key, value in table.items())
    for key in options.keys() & _PATHS:
        options[key] = path.parent / options[key]
    for key in options.keys() & {"methods", "metrics"}:
        options[key] = [path.parent / x if is_file(x) else x for x in as_list(options[key])]
    if "graph" in options:
        beside = path.parent / options["graph"]
        if beside.is_file() or options["graph"].lower() not in DATASETS:
            options["graph"] = str(beside)
    return options


def _checked(key: str, value: Any) -> tuple[str, Any]:
    if key not in _KEYS:
        raise InputError(f"{key!r} is not a setting; choose from {', '.join(sorted(_KEYS))}")
    for item in value if key in _LISTS and isinstance(value, list) else [value]:
        if type(item) not in _KINDS[_KEYS[key]]:
            raise InputError(f"{key} takes {_KEYS[key]}, not {item!r}")
    return key, value
