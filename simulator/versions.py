"""The versions that a result depends on."""

import functools
import platform
from importlib.metadata import version


@functools.cache
def versions() -> dict[str, str]:
    packages = ["ldpgraph", "numpy", "scipy", "numba", "scikit-network"]
    return {"python": platform.python_version()} | {name: version(name) for name in packages}
