"""Which metrics a user asks for: a level of built-in ones, and any plug-ins."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal, get_args

from ldp_common.errors import InputError
from ldp_common.plugins import Plugin, PluginSpec, installed, is_file, load_plugin
from simulator.metrics.table import METRICS

type Level = Literal["none", "structure", "risk", "all"]  # each includes those before it
type MetricsSpec = Selection | PluginSpec | Sequence[PluginSpec]

LEVELS: tuple[Level, ...] = get_args(Level.__value__)
ENTRY_POINTS = "ldpgraph.metrics"
MOST_TASK_NODES = 500_000


@dataclass(frozen=True)
class Selection:
    level: Level
    plugins: tuple[Plugin, ...] = ()

    def __str__(self) -> str:
        named = (plugin.origin if plugin.source else plugin.name for plugin in self.plugins)
        return ",".join([self.level, *named])


def select_metrics(spec: MetricsSpec) -> Selection:
    """Read text like `structure,mine.py`, or a list of levels, files, entry points and functions.

    The structural metrics are always included, unless `spec` is `none`.
    """
    if isinstance(spec, Selection):
        return spec
    if isinstance(spec, str):
        spec = [item.strip() for item in spec.split(",")]
    items = list(spec) if isinstance(spec, Sequence) else [spec]
    if "none" in items and len(items) > 1:
        raise InputError("the metrics cannot be 'none' and also something else")
    levels = [level for level in LEVELS if level in items]
    plugins = tuple(_plugin(item) for item in items if item not in LEVELS)
    taken = set(METRICS)
    for plugin in plugins:
        if plugin.name in taken:
            raise plugin.error(f"must be renamed, as another score is called {plugin.name!r}")
        taken.add(plugin.name)
    return Selection(levels[-1] if levels else "structure", plugins)


def check_level(spec: MetricsSpec, nodes: int) -> None:
    """Refuse at once metrics that cannot be measured here, so that no study is run in vain."""
    if select_metrics(spec).level != "all":
        return
    if nodes > MOST_TASK_NODES:
        raise InputError(
            f"the task metrics take at most {MOST_TASK_NODES:,} nodes, not {nodes:,}: "
            "use the structural metrics"
        )
    if not find_spec("torch"):
        raise InputError(
            "the task metrics need PyTorch (the extra `learn`): install it with `pip install torch`"
        )


def _plugin(item: PluginSpec) -> Plugin:
    if isinstance(item, str) and not is_file(item) and item not in installed(ENTRY_POINTS):
        known = ", ".join([*LEVELS, *installed(ENTRY_POINTS)])
        raise InputError(f"metrics must be one of {known} or a .py file, not {item!r}")
    return load_plugin(item, "score", ENTRY_POINTS)
