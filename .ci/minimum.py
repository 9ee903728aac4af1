"""Print each of the package's dependencies, pinned to the lowest version that it declares."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in project["dependencies"]:
    if not (match := re.fullmatch(r"([\w-]+)>=([\d.]+)(,<[\d.]+)?", requirement)):
        raise SystemExit(f"{requirement!r} declares no minimum version")
    print(f"{match[1]}=={match[2]}")
