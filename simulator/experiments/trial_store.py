"""An experiment's finished trials on disk, one file each, so that it can resume."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ldp_common.errors import InputError
from simulator.experiments.grid import Experiment, Trial
from simulator.runs.folder import Folder, write_json
from simulator.runs.input_graph import InputGraph
from simulator.runs.options import RunOptions
from simulator.runs.results import FORMAT_VERSION, NOTICE, Result, versions

MANIFEST = "experiment.json"


class TrialStore:
    """Opening it refuses a folder that holds other results. Only `begin` changes the folder."""

    def __init__(
        self, folder: Folder, experiment: Experiment, input_graph: InputGraph, force: bool
    ) -> None:
        self.folder = folder
        self.manifest = {
            "format_version": FORMAT_VERSION,
            "notice": NOTICE,
            "settings": experiment.as_json(),
            "original": input_graph.description,
            "versions": versions(),
        }
        self._begun = not force and (folder.path / MANIFEST).exists()
        if self._begun:
            self._check_same(_read(folder.path / MANIFEST))
        elif not force:
            folder.check_empty()

    def begin(self) -> None:
        if not self._begun:
            with self.folder.staging() as scratch:
                write_json(scratch / MANIFEST, self.manifest)
                self.folder.clear()
            self._begun = True

    def find(self, trial: Trial) -> Result | None:
        path = self.folder.path / _file_of(trial)
        return _read(path) if self._begun and path.exists() else None

    def keep(self, trial: Trial, result: Result) -> None:
        with self.folder.staging() as scratch:
            write_json(scratch / _file_of(trial), result)

    def outdates(self, name: str) -> bool:
        """Whether the folder's file of this name is missing, or older than some trial."""
        path, trials = self.folder.path / name, self.folder.path.glob("trials/*.json")
        return not path.exists() or any(t.stat().st_mtime > path.stat().st_mtime for t in trials)

    def _check_same(self, stored: dict[str, Any]) -> None:
        before, now = _identity(stored), _identity(self.manifest)
        if changed := [key for key in now if before.get(key) != now[key]]:
            raise InputError(
                f"{self.folder.path} already holds an experiment that differs in its "
                f"{', '.join(changed)}; choose another --out, or pass --force to replace it"
            )


def _identity(manifest: dict[str, Any]) -> dict[str, Any]:
    original = manifest["original"]
    # A setting that is newer than the stored experiment had its default value.
    settings = RunOptions().as_json() | manifest["settings"]
    return settings | {"graph": original["hash"], "labels": original["labels_hash"]}


def _file_of(trial: Trial) -> Path:
    return Path("trials", f"{trial.name}.json")


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later release of ldpgraph")
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
        raise InputError(
            f"{path} is damaged or is not ldpgraph's; remove it, or pass --force to start again"
        ) from None
    return record
