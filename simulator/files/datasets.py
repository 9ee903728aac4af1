"""Public graphs by name, downloaded once from their publishers."""

from __future__ import annotations

import io
import os
import zlib
from pathlib import Path
from typing import NamedTuple

from ldp_common.errors import InputError
from ldp_common.files import MIB, read_limited
from simulator.files.storage import gunzip, replacing

CACHE_VARIABLE = "LDPGRAPH_CACHE"
MAX_DOWNLOAD = 64 * MIB
TIMEOUT_SECONDS = 30


class Dataset(NamedTuple):
    url: str
    credit: str


_SNAP = "https://snap.stanford.edu/data/"
DATASETS = {
    "facebook": Dataset(_SNAP + "facebook_combined.txt.gz", "McAuley and Leskovec, 2012"),
    "lastfm": Dataset(_SNAP + "lastfm_asia.zip", "Rozemberczki and Sarkar, 2020"),
    "github": Dataset(_SNAP + "git_web_ml.zip", "Rozemberczki, Allen and Sarkar, 2019"),
    "brightkite": Dataset(_SNAP + "loc-brightkite_edges.txt.gz", "Cho, Myers and Leskovec, 2011"),
}


def locate(source: str | Path) -> tuple[Path, list[str]]:
    """The file at `source` or, failing that, a copy of the data set so named, and its credit."""
    path = Path(source)
    name = str(source).lower()
    if name in DATASETS and not path.is_file():
        return _cached(name), [f"Data from SNAP: cite {DATASETS[name].credit}."]
    if not path.exists():
        raise InputError(f"no such file, and not one of the data sets {', '.join(DATASETS)}")
    return path, []


def _cached(name: str) -> Path:
    from platformdirs import user_cache_dir

    path = Path(os.environ.get(CACHE_VARIABLE) or user_cache_dir("ldpgraph"), f"{name}.edges")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        edges = _download(DATASETS[name].url)
        with replacing(path) as stream:
            stream.write(edges)
    return path


def _download(url: str) -> bytes:
    """The edge list in the archive at `url`. Its checksum exposes a broken transfer."""
    from http.client import HTTPException
    from urllib.request import urlopen
    from zipfile import BadZipFile, ZipFile

    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            archive = read_limited(response, lambda: MAX_DOWNLOAD)
        if not archive:
            raise InputError("the reply is empty")
        if not url.endswith(".zip"):
            return gunzip(archive)
        with ZipFile(io.BytesIO(archive)) as files:
            for member in files.namelist():
                if member.endswith("_edges.csv") and not member.startswith("__MACOSX"):
                    return read_limited(files.open(member), lambda: MAX_DOWNLOAD)
        raise InputError("it holds no edge list")
    except (OSError, EOFError, HTTPException, BadZipFile, zlib.error, InputError) as error:
        raise InputError(
            f"cannot download {url} ({error}). Fetch it yourself and give the edge list's path"
        ) from None
