"""An experiment's finished trials on disk, one file each, so that it can resume and grow."""

import itertools
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ldp_common.arrays import Ints
from ldp_common.errors import InputError
from ldp_server.graphs.edges import simple_edges
from simulator.experiments.config import MANIFEST
from simulator.experiments.grid import CONDITIONS, Experiment, Trial, TrialKey, as_list, in_order
from simulator.experiments.trial import Finished, array_hash
from simulator.files import read_graph, write_edges
from simulator.graph import Graph
from simulator.metrics.selection import LEVELS, select_metrics
from simulator.runs.folder import Folder, write_json
from simulator.runs.input_graph import InputGraph, places_in
from simulator.runs.options import RunOptions
from simulator.runs.results import FORMAT_VERSION, NOTICE, Result
from simulator.versions import versions

# A failed trial has its "settings", "original", "trust" and "error", and no "metrics".
type Outcomes = dict[TrialKey, Result]

_LISTS = ("methods", "epsilon", "sizes")
_GREATEST = ("trials", "references", "keep_graphs")


class TrialStore:
    """The folder's trials. Nothing is changed until `begin`.

    `manifest` describes the stored experiment and the new one together.
    """

    def __init__(
        self, folder: Folder, experiment: Experiment, input_graph: InputGraph, force: bool
    ) -> None:
        self.folder, self.remade = folder, 0
        plugins = select_metrics(experiment.shared.selection).plugins
        self._plugins = {plugin.name: plugin.digest for plugin in plugins}
        public = input_graph.public_labels
        public_hash = None if public is None else array_hash(public)
        self.manifest: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "settings": experiment.as_json(),
            "method_digests": {m.name: m.digest for m in experiment.methods if m.digest},
            "metric_digests": self._plugins,
            "original": input_graph.description | {"public_labels_hash": public_hash},
            "versions": versions(),
        }
        self._stems: dict[TrialKey, str] = {}
        self._taken: set[str] = set()
        self._results: Outcomes = {}
        self._begun, self._fresh = False, force or not (folder.path / MANIFEST).exists()
        if not self._fresh:
            with _reading(folder.path / MANIFEST) as stored:
                self._extend(stored)
            self._read_trials()
        elif not force:
            folder.check_empty()

    def begin(self) -> None:
        if not self._begun:
            with self.folder.staging() as scratch:
                write_json(scratch / MANIFEST, self.manifest)
                if self._fresh:
                    self.folder.clear()
            self._begun = True

    def find(self, key: TrialKey) -> Result | None:
        """Without what a plug-in gave before it was edited."""
        result = self._results.get(key)
        digest = self.manifest["method_digests"].get(key.method)
        if result is None or result.get("method_digest") != digest:
            return None
        current = self.manifest["metric_digests"]
        stale = {n for n, own in result.get("metric_digests", {}).items() if own != current.get(n)}
        return result | {"metrics": {n: v for n, v in result["metrics"].items() if n not in stale}}

    def outcomes(self) -> Outcomes:
        return {key: result for key in self._results if (result := self.find(key))}

    def is_done(self, trial: Trial) -> bool:
        """Whether it is stored with every score that is wanted, and with its graph if that is."""
        if (result := self.find(trial.key)) is None:
            return False
        return (
            LEVELS.index(_level(result["settings"])) >= LEVELS.index(_level(vars(trial.settings)))
            and self._plugins.keys() <= result["metrics"].keys()
            and (not self.manifest["settings"]["keep_graphs"] or self._graph_file(trial).exists())
        )

    def kept_edges(self, trial: Trial, graph: Graph) -> Ints | None:
        """The trial's synthetic graph, if its file holds all that the metrics need."""
        result = self.find(trial.key)
        if result and result.get("edges_suffice") and self._graph_file(trial).exists():
            with suppress(InputError):  # the graph is made again
                kept = read_graph(self._graph_file(trial), header=False, format="edges").graph
                edges = simple_edges(*places_in(graph.names, kept.names)[kept.edges].T)
                return edges if array_hash(edges) == result.get("synthetic_hash") else None
        return None

    def keep(self, trial: Trial, finished: Finished) -> None:
        """New scores join those of the same graph. Another graph's record moves to "earlier"."""
        # Digests are this process's, as a worker may not see a function's source.
        digest = self.manifest["method_digests"].get(trial.key.method)
        result = finished.result | {"method_digest": digest, "metric_digests": self._plugins}
        before, stem = self.find(trial.key), self._stem(trial)
        if before and before.get("synthetic_hash") == result["synthetic_hash"]:
            result = _with_new_scores(before, result)
        elif replaced := self._results.get(trial.key):
            result["earlier"] = [*replaced.pop("earlier", []), replaced]
            self.remade += 1
        with self.folder.staging() as scratch:
            if finished.graph is not None:
                (scratch / "graphs").mkdir()
                write_edges(scratch / "graphs" / f"{stem}.edges", finished.graph)
            write_json(scratch / "trials" / f"{stem}.json", result)
        self._results[trial.key] = result

    def outdates(self, name: str) -> bool:
        """Whether the folder's file of this name is missing, or older than some trial."""
        path, trials = self.folder.path / name, self.folder.path.glob("trials/*.json")
        return not path.exists() or any(t.stat().st_mtime > path.stat().st_mtime for t in trials)

    def _extend(self, stored: dict[str, Any]) -> None:
        # A setting that is newer than the stored experiment had its default value.
        before = RunOptions().as_json() | {"keep_graphs": False} | stored["settings"]
        now = self.manifest["settings"]
        axes = CONDITIONS if now["sizes"] else ()
        growing = {*_LISTS, *_GREATEST, *axes, "metrics"}
        changed = [name for name in now if name not in growing and before.get(name) != now[name]]
        for name in stored["original"] | (original := self.manifest["original"]):
            if name.endswith("hash") and stored["original"].get(name) != original.get(name):
                changed.append(name.removesuffix("hash").rstrip("_") or "graph")
        if bool(before["sizes"]) != bool(now["sizes"]):
            changed = ["kind (a sweep or a comparison)"]
        if changed:
            raise InputError(
                f"{self.folder.path} already holds an experiment that differs in its "
                f"{', '.join(changed).replace('_', ' ')}; "
                "choose another --out, or pass --force to replace it"
            )
        for name in (*_LISTS, *axes):
            values = in_order([*as_list(before.get(name)), *as_list(now[name])])
            now[name] = values if name in _LISTS or values[1:] else values[0]
        now |= {name: max(before[name], now[name]) for name in _GREATEST}
        now["metrics"] = _joined_metrics(before, now)
        for name in ("method_digests", "metric_digests"):
            self.manifest[name] = stored.get(name, {}) | self.manifest[name]

    def _read_trials(self) -> None:
        settings = self.manifest["settings"]
        for path in sorted(self.folder.path.glob("trials/*.json")):
            if number := re.search(r"-trial(\d+)$", path.stem):
                with _reading(path) as result:
                    size = result["original"]["nodes"] if settings["sizes"] else None
                    reference = result["method"] not in settings["methods"]
                    key = TrialKey.of(result["settings"], int(number[1]), size, reference)
                    self._stems[key], self._results[key] = path.stem, result
                    self._taken.add(path.stem.casefold())
                    self.find(key)  # so that a record without scores is refused here

    def _graph_file(self, trial: Trial) -> Path:
        return self.folder.path / "graphs" / f"{self._stem(trial)}.edges"

    def _stem(self, trial: Trial) -> str:
        """A name for the trial's files. It is only a label: a record's settings identify it."""
        if (key := trial.key) not in self._stems:
            parts = {"n": key.size, "e": trial.settings.epsilon}
            parts |= dict(zip(CONDITIONS, key.conditions, strict=True))
            words = [key.method, *(f"{mark[0]}{value}" for mark, value in parts.items() if value)]
            name = re.sub(r"[^\w.+-]", "_", "-".join(words))
            stems = (f"{name}{'_' * count}-trial{key.number}" for count in itertools.count())
            self._stems[key] = next(stem for stem in stems if stem.casefold() not in self._taken)
            self._taken.add(self._stems[key].casefold())
        return self._stems[key]


def stored_nodes(folder: Folder) -> int | None:
    """The size of the graph that identifies the folder's experiment, if it holds one."""
    if not (folder.path / MANIFEST).exists():
        return None
    with _reading(folder.path / MANIFEST) as manifest:
        return manifest["original"]["nodes"]


def _level(settings: Mapping[str, Any]) -> Any:
    return settings["metrics"].partition(",")[0]


def _joined_metrics(*settings: Mapping[str, Any]) -> str:
    plugins = (name for each in settings for name in each["metrics"].split(",")[1:])
    return ",".join([max(map(_level, settings), key=LEVELS.index), *dict.fromkeys(plugins)])


def _with_new_scores(before: Result, new: Result) -> Result:
    """The first run's costs and scores stand."""
    merged = before | {"portraits": new.get("portraits", before.get("portraits"))}
    for name in ("metrics", "original_metrics"):
        merged[name] = new.get(name, {}) | before.get(name, {})
    merged["metric_digests"] = before["metric_digests"] | new["metric_digests"]
    metrics = _joined_metrics(before["settings"], new["settings"])
    return merged | {"settings": before["settings"] | {"metrics": metrics}}


@contextmanager
def _reading(path: Path) -> Iterator[dict[str, Any]]:
    """Gives the file's record. A part that the block finds missing is blamed on the file."""
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of ldpgraph")
        yield record
    except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError:
        raise InputError(
            f"{path} is damaged or is not ldpgraph's; remove it, or pass --force to start again"
        ) from None
