"""A comparison's options, from a preset or a TOML file."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Any

from ldp_common.errors import InputError

PRESETS: dict[str, dict[str, Any]] = {
    # The edge-privacy grid of arXiv:2603.18779.
    "survey": {
        "methods": ["ldpgen", "tmf", "der", "privgraph", "tricycle", "cagmdp", "dpgvae", "dpggan"],
        "epsilon": [0.5, 0.75, 1, 1.5, 2, 3, 4.5, 6.5, 9, 12, 16, 20],
        "trials": 10,
        "accounting": "device",
        "metrics": "all",
    },
}

_KINDS: dict[str, list[type]] = {
    "text": [str],
    "a whole number": [int],
    "a number": [int, float],
    "true or false": [bool],
    "a size": [int, str],
}
_KEYS = {
    **dict.fromkeys(["graph", "format", "roster", "labels", "methods"], "text"),
    **dict.fromkeys(["preset", "accounting", "transport", "metrics"], "text"),
    **dict.fromkeys(
        ["nodes", "trials", "seed", "clients_per_connection", "group_size"], "a whole number"
    ),
    **dict.fromkeys(["epsilon", "dropout", "liars", "mean_degree"], "a number"),
    **dict.fromkeys(["header", "references"], "true or false"),
    "max_download": "a size",
}
_LISTS = ("methods", "epsilon")


def preset(name: str) -> dict[str, Any]:
    if name not in PRESETS:
        raise InputError(f"no preset is called {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]


def read_config(path: Path) -> dict[str, Any]:
    """Keys are the command's options. Paths are taken from the file's own folder."""
    from simulator.files import DATASETS
    from simulator.files.storage import blaming, read_bytes, text_of

    with blaming(path):
        try:
            table = tomllib.loads(text_of(read_bytes(path)))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"this is not valid TOML: {error}") from None
        options = dict(_checked(key.replace("-", "_"), value) for key, value in table.items())
    for key in options.keys() & {"roster", "labels"}:
        options[key] = path.parent / options[key]
    if "graph" in options:
        beside = path.parent / options["graph"]
        if beside.is_file() or options["graph"].lower() not in DATASETS:
            options["graph"] = str(beside)
    return options


def _checked(key: str, value: Any) -> tuple[str, Any]:
    if key not in _KEYS:
        raise InputError(f"{key!r} is not a setting; choose from {', '.join(sorted(_KEYS))}")
    values = value if key in _LISTS and isinstance(value, list) else [value]
    for item in values:
        if type(item) not in _KINDS[_KEYS[key]]:
            raise InputError(f"{key} takes {_KEYS[key]}, not {item!r}")
    return key, values if key in _LISTS else value
