"""NetworKit without the plotting libraries that it loads, which take nine tenths of its import."""

from __future__ import annotations

import functools
import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.abc import MetaPathFinder
from types import ModuleType

UNUSED = {"matplotlib", "networkx", "pandas", "seaborn"}  # all optional to NetworKit


class _HideUnused(MetaPathFinder):
    """Affects only the thread that made it, as another may be importing the same libraries."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name.partition(".")[0] in UNUSED and threading.get_ident() == self._thread:
            raise ModuleNotFoundError(name=name)


@functools.cache
def networkit() -> ModuleType:
    if "networkit" in sys.modules:
        return importlib.import_module("networkit")
    finder = _HideUnused()
    sys.meta_path.insert(0, finder)
    try:
        return importlib.import_module("networkit")
    finally:
        sys.meta_path.remove(finder)
        # Forgotten, so that a program that later imports NetworKit itself gets all of it.
        for name in list(sys.modules):
            if name.partition(".")[0] == "networkit":
                del sys.modules[name]


@contextmanager
def one_thread() -> Iterator[None]:
    """With more threads Louvain's result varies, and idle ones spin on a busy machine."""
    nk = networkit()
    threads = nk.getMaxNumberOfThreads()
    nk.setNumberOfThreads(1)
    try:
        yield
    finally:
        nk.setNumberOfThreads(threads)
