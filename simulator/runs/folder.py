"""The output folder: checked before any work, and filled only with whole files."""

import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ldp_common.errors import InputError

# All that the commands write. `--force` replaces these and nothing else in the folder.
OURS = re.compile(
    r"(window-\d+/)?(synthetic\.edges|(communities|degrees|synthetic-labels)\.tsv"
    r"|release/(synthetic\.edges|members\.tsv|release\.(json|html)))"
    r"|(result|experiment|windows)\.json|report\.html|(results|references|summary)\.csv"
    r"|figures/ldp-[^/]+\.(svg|pdf)|tables/ldp-[^/]+\.(csv|tex)"
    r"|trials/[^/]+-trial\d+\.json|graphs/[^/]+-trial\d+\.edges"
)
_SUBFOLDERS = "release", "figures", "tables", "trials", "graphs", "window-*"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(f"cannot write results into {path}: {nearest} is not a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"cannot write results into {path}: {nearest} is not writable")

    @classmethod
    def unused(cls) -> Folder:
        """`out`, or the first of `out-2`, `out-3`... that does not exist."""
        names = itertools.chain(["out"], (f"out-{number}" for number in itertools.count(2)))
        return cls(next(Path(name) for name in names if not os.path.lexists(name)))

    def results(self) -> list[Path]:
        globs = "*", *(f"{name}/*" for name in _SUBFOLDERS), "window-*/release/*"
        found = [path for glob in globs for path in self.path.glob(glob)]
        return sorted(p for p in found if OURS.fullmatch(p.relative_to(self.path).as_posix()))

    def check_empty(self) -> None:
        if held := dict.fromkeys(path.relative_to(self.path).parts[0] for path in self.results()):
            raise InputError(
                f"{self.path} already holds a result ({', '.join(held)}); "
                "choose another --out, or pass --force to replace it"
            )

    def clear(self) -> None:
        for path in self.results():
            path.unlink()
            with suppress(OSError):  # the user's own files may be in it
                for parent in path.relative_to(self.path).parents[:-1]:
                    (self.path / parent).rmdir()

    @contextmanager
    def filling(self, force: bool) -> Iterator[Path]:
        """`staging` for a whole result, which replaces an earlier one only by `force`."""
        with self.staging() as scratch:
            yield scratch
            if force:
                self.clear()
            self.check_empty()  # another run may have finished here in the meantime

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A scratch folder whose files move into this one if the block ends without an error."""
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=self.path) as scratch:
            yield Path(scratch)
            files = [path for path in Path(scratch).rglob("*") if path.is_file()]
            # JSON records go last, innermost first, so that finding one means the rest is there.
            for file in sorted(files, key=lambda path: (path.suffix == ".json", -len(path.parts))):
                target = self.path / file.relative_to(scratch)
                target.parent.mkdir(parents=True, exist_ok=True)
                file.replace(target)


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")
